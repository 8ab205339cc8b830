//! A finished run, as every report sees it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::outcome::evidence::Seal;
use crate::outcome::explain::Explained;
use crate::run::events::Edge;
use crate::run::judge::Outcome;
use crate::support::error::Exit;

pub(super) struct FinishedRun {
    pub(super) project_folder: PathBuf,
    pub(super) seal: Seal,
    /// In the order of their targets. Their paths lead into the evidence folder.
    pub(super) results: Vec<Explained>,
    pub(super) edges: Vec<Edge>,
    /// The targets that were running when the run ended.
    pub(super) cut_off: BTreeSet<String>,
    pub(super) is_verbose: bool,
    pub(super) place: Vec<String>,
}

impl FinishedRun {
    pub(super) fn outcomes(&self) -> impl Iterator<Item = &Outcome> {
        self.results.iter().map(|result| &result.outcome)
    }

    /// Relative to the project, where it lies inside.
    pub(super) fn shown(&self, path: &Path) -> String {
        path.strip_prefix(&self.project_folder).unwrap_or(path).display().to_string()
    }

    /// Why a run in which nothing failed does not pass.
    pub(super) fn emptiness(&self) -> Option<&'static str> {
        (self.seal.qualification.has_tested_nothing() && self.seal.exit != Exit::Passed).then_some(match self
            .results
            .is_empty()
        {
            true => "nothing ran, so nothing is proved: the selection or shard holds no test",
            false => "nothing is proved: every test of the selection or shard was skipped",
        })
    }
}
