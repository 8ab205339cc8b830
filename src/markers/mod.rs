//! Marker sets: the grammar, the asserter and the mutation gate.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::Result;

/// The status of a boot that a timeout ended.
pub(crate) const TIMED_OUT: u8 = 124;

/// How grep is run, and what counts as the guest's first sign of life.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Matching {
    pub(crate) locale: String,
    pub(crate) startup: Option<String>,
}

/// A path that does not exist is a log that does not exist.
#[derive(Clone, Debug)]
pub(crate) struct Logs {
    pub(crate) kernel: PathBuf,
    pub(crate) terminal: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Log {
    Kernel,
    Terminal,
}

#[derive(Clone, Debug)]
pub(crate) struct MarkerSet {}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Judgement {
    /// Decided before any marker is read; `assertions` is then empty.
    pub(crate) stalled: bool,
    /// Every assertion, `exit-status` included, in the set's order.
    pub(crate) assertions: Vec<Finding>,
    pub(crate) warnings: Vec<String>,
}

/// How one assertion fared. Its strings hold raw log text: whoever shows them escapes them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Finding {
    /// `FILE:LINE`
    pub(crate) location: String,
    pub(crate) directive: String,
    pub(crate) comment: Option<String>,
    pub(crate) held: bool,
    /// Why it failed, on as many lines as that takes. Empty if it held.
    pub(crate) explanation: Vec<String>,
    /// The first few lines that matched (from 1), where finding them cost nothing or the assertion failed.
    pub(crate) matches: Vec<(Log, u64)>,
}

impl Judgement {
    pub(crate) fn passed(&self) -> bool {
        !self.stalled && !self.assertions.is_empty() && self.assertions.iter().all(|finding| finding.held)
    }

    /// Every failed assertion with its comment and explanation, then the warnings. Raw log text, as in [`Finding`].
    pub(crate) fn describe(&self) -> Vec<String> {
        todo!()
    }
}

/// What a running boot should do next.
#[derive(Debug, PartialEq)]
pub(crate) enum Cue {
    /// Type this on the kernel's serial port; the newline is included.
    Send(String),
    /// Everything required has appeared. Given once.
    Complete,
    /// A forbidden line has appeared, so the set can no longer pass. Given once.
    Doomed,
}

/// Follows growing logs. It only steers: the verdict always comes from [`MarkerSet::judge`].
pub(crate) struct Watcher {}

impl Watcher {
    /// Cheap when the logs have not grown, and never reads a complete line twice.
    pub(crate) fn poll(&mut self) -> Result<Vec<Cue>> {
        todo!()
    }
}

impl MarkerSet {
    /// Checks the grammar and starts no process. `origin` names the set in messages.
    pub(crate) fn parse(text: &str, origin: &str) -> Result<Self> {
        todo!()
    }

    pub(crate) fn load(path: &Path) -> Result<Self> {
        todo!()
    }

    /// Has grep confirm the regular expressions of all these sets, with very few processes when all are valid.
    pub(crate) fn check_patterns(sets: &[&Self], matching: &Matching) -> Result<()> {
        todo!()
    }

    /// `None` accepts any status.
    pub(crate) fn statuses(&self) -> Option<&[u8]> {
        todo!()
    }

    /// Seconds.
    pub(crate) fn timeout(&self) -> Option<f64> {
        todo!()
    }

    /// Seconds.
    pub(crate) fn stop_after(&self) -> Option<f64> {
        todo!()
    }

    pub(crate) fn sends(&self) -> bool {
        todo!()
    }

    /// Whether a marker needs this log to exist.
    pub(crate) fn needs(&self, log: Log) -> bool {
        todo!()
    }

    /// The directives alone: equal for two sets that differ only in comments, spacing and witnesses.
    pub(crate) fn canonical(&self) -> String {
        todo!()
    }

    /// An invalid regular expression is an error with file, line and caret, never a verdict.
    pub(crate) fn judge(&self, logs: &Logs, status: u8, matching: &Matching) -> Result<Judgement> {
        todo!()
    }

    /// The first `limit` lines that each assertion matches, in the order of [`Judgement::assertions`].
    pub(crate) fn locate(
        &self,
        logs: &Logs,
        matching: &Matching,
        limit: usize,
    ) -> Result<Vec<Vec<(Log, u64)>>> {
        todo!()
    }

    pub(crate) fn watcher(&self, logs: &Logs, matching: &Matching) -> Watcher {
        todo!()
    }
}

/// Whether a boot timed out before the guest's first sign of life.
pub(crate) fn stalled(kernel_log: &Path, status: u8, matching: &Matching) -> Result<bool> {
    todo!()
}

/// grep's complaint about an extended regular expression, if it has one.
pub(crate) fn check_regex(pattern: &str) -> Result<(), String> {
    todo!()
}
