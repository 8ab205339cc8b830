//! Keeps a test that runs in a copy away from the real files, with Landlock, which needs no privileges.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope,
    path_beneath_rules,
};
use serde::{Deserialize, Serialize};

use crate::support::error::{Context, Result};
use crate::support::folders::entries;

/// The first version that governs truncation. An older kernel enforces as much of it as it knows.
const VERSION: ABI = ABI::V3;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Fence {
    /// Nothing in these may be read, run or written. Landlock can only allow, so nothing new can be made in the
    /// folders above them either.
    pub(crate) closed: BTreeSet<PathBuf>,
    /// These may be read and run all the same.
    pub(crate) readable: Vec<PathBuf>,
    /// Other tests run beside this one, so it may signal only its own processes.
    pub(crate) has_neighbours: bool,
}

pub(crate) fn can_fence() -> bool {
    // The first version forbids every rename between folders.
    let required = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    required.handle_access(AccessFs::from_all(ABI::V2)).and_then(Ruleset::create).is_ok()
}

/// Landlock does not say when it has refused something, but the program that was refused mostly does.
pub(crate) fn tells_of_a_refusal(log: &Path) -> bool {
    super::copy::holds(log, &memchr::memmem::Finder::new("Permission denied"))
}

impl Fence {
    /// Whether a path without symbolic links is out of bounds.
    pub(crate) fn bars(&self, path: &Path, is_written: bool) -> bool {
        path.ancestors().any(|above| self.closed.contains(above))
            && (is_written || !self.readable.iter().any(|open| path.starts_with(open)))
    }

    /// For this process and all that it starts.
    pub(crate) fn raise(&self) -> Result<()> {
        let above = BTreeSet::from_iter(self.closed.iter().flat_map(|place| place.ancestors().skip(1)));
        // A rule for a link would open whatever it leads to.
        let beside = above.iter().flat_map(|folder| entries(folder));
        let beside = beside.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()));
        let open = beside
            .map(|entry| entry.path())
            .filter(|path| !above.contains(&**path) && !self.bars(path, true));
        let raise = || {
            let ruleset = Ruleset::default().handle_access(AccessFs::from_all(VERSION))?;
            let ruleset = if self.has_neighbours { ruleset.scope(Scope::Signal)? } else { ruleset };
            ruleset
                .create()?
                .add_rules(path_beneath_rules(["/"], AccessFs::ReadDir))?
                .add_rules(path_beneath_rules(open, AccessFs::from_all(VERSION)))?
                .add_rules(path_beneath_rules(&self.readable, AccessFs::from_read(VERSION)))?
                .restrict_self()
        };
        raise().map(drop).context(|| "cannot keep the test away from the real tree".into())
    }
}
