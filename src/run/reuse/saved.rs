//! A saved boot's manifest: what the boot depended on, how it ended, and the digests of what it wrote.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::pace::Pace;
use super::trace::PathState;
use crate::markers::StepsMet;
use crate::run::machine::control::MachineHistory;
use crate::run::record::{Boot, Moment};
use crate::support::error::{Context, Result};
use crate::support::files;
use crate::support::folders::remove;

/// In a job's folder: the manifest of its last boot, whatever the verdict was.
pub(crate) const LAST_BOOT: &str = "last-boot";

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Saved {
    pub(super) key: String,
    /// The digests that the key is made of, which tell why another differs.
    pub(super) command: String,
    pub(super) named_inputs: BTreeMap<String, String>,
    /// By general name.
    pub(super) inputs: BTreeMap<String, PathState>,
    /// A digest of the whole environment, unless the program proved to be QEMU itself. A wrapper may read anything.
    pub(super) environment: Option<String>,
    /// The digest of each file that the boot changed, by its general name.
    pub(super) outputs: BTreeMap<String, String>,
    /// The digest of each log, by its name.
    pub(super) logs: BTreeMap<String, String>,
    pub(super) boot: Boot,
    /// How long QEMU ran.
    pub(super) seconds: f64,
    /// When a script's boot printed.
    pub(super) pace: Pace,
    /// For a script's boot: those in which it last passed.
    pub(super) circumstances: Option<String>,
    /// When a verdict first vouched for it.
    pub(super) passed_at: Option<Moment>,
    /// Only a checkpoint has one.
    pub(super) machine: Option<SavedMachine>,
    /// Why the checkpoint that was saved for these inputs did not load.
    pub(super) refusal: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct SavedMachine {
    /// The digest of what QEMU has written of its memory and its devices.
    pub(super) state: String,
    pub(super) steps: StepsMet,
    pub(super) history: MachineHistory,
    /// How long the boot took to get there, less its wait for a processor.
    pub(super) seconds: f64,
}

impl Saved {
    pub(super) fn files(&self) -> impl Iterator<Item = &String> {
        self.outputs
            .values()
            .chain(self.logs.values())
            .chain(self.machine.iter().map(|machine| &machine.state))
    }

    /// Two passes of one launch have one name if they met the same files. A scratch file has a new name each time.
    pub(super) fn name(&self) -> String {
        let present = Vec::from_iter(self.inputs.iter().filter(|(_, state)| state.exists()));
        files::sha256(format!("{:?}", (present, &self.environment)))
    }

    /// The first line is the digest of the rest.
    pub(super) fn write(&self, path: &Path) -> Result<()> {
        let text = serde_json::to_string(self).cannot("write", path)?;
        remove(path)?;
        fs::write(path, format!("{}\n{text}", files::sha256(&text))).cannot("write", path)
    }

    /// `None` unless the manifest is there and whole.
    pub(super) fn read(path: &Path) -> Option<Self> {
        let text = fs::read_to_string(path).ok()?;
        let (digest, text) = text.split_once('\n')?;
        serde_json::from_str(text).ok().filter(|_| files::sha256(text) == digest)
    }
}
