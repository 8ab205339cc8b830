//! A test as ctest or Meson lists it, and what either can say of it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::folder::{BuildFolder, SuiteTool};

pub(crate) struct ListedTest {
    /// What it runs, and what the tests before it run.
    pub(crate) commands: Vec<ListedCommand>,
    pub(crate) is_disabled: bool,
    pub(crate) call: ToolCall,
}

#[derive(Clone)]
pub(crate) struct ListedCommand {
    pub(crate) words: Vec<String>,
    pub(crate) directory: PathBuf,
}

/// How the tool is made to run one test.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ToolCall {
    pub(crate) folder: BuildFolder,
    /// The tool's own name for it, which other tests may have too.
    pub(crate) name: String,
    /// The arguments that select it, with the tests that must run before it.
    pub(super) selection: Vec<String>,
    /// How many tests of its name those select.
    pub(super) namesakes: usize,
    /// The name and the timeout in seconds of each selected test that has one.
    pub(super) timeouts: Vec<(String, f64)>,
    /// No other test may run beside it.
    pub(crate) is_serial: bool,
    /// No test that has one of these may run beside it.
    pub(crate) locks: BTreeSet<String>,
}

impl ToolCall {
    /// The command with which a user would run it.
    pub(crate) fn by_hand(&self) -> Vec<String> {
        let start: &[&str] = match self.folder.tool {
            SuiteTool::Ctest => &["ctest", "--test-dir", &self.folder.name],
            SuiteTool::Meson => &["meson", "test", "-C", &self.folder.name],
        };
        start.iter().map(|word| (*word).to_owned()).chain(self.selection.clone()).collect()
    }

    /// The seconds that the tool's own timeouts allow.
    pub(crate) fn allowance(&self) -> f64 {
        // A test setup of Meson's may multiply them, and it does not tell by how much.
        let most_factor = if self.folder.tool == SuiteTool::Meson { 100.0 } else { 1.0 };
        self.timeouts.iter().map(|(_, seconds)| seconds * most_factor).sum()
    }

    /// The seconds after which the tool ends the test itself.
    pub(crate) fn own_timeout(&self) -> Option<f64> {
        self.timeouts.iter().find(|(name, _)| *name == self.name).map(|(_, seconds)| *seconds)
    }
}

/// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ToolVerdict {
    Passed,
    /// Meson's word for a test with `should_fail` that failed. ctest calls such a test passed.
    FailedAsExpected,
    Skipped,
    /// It could not be run, as when its fixture has failed.
    NotRun,
    TimedOut,
    /// It passed, though it has `should_fail`.
    PassedUnexpectedly,
    Failed,
}

/// The entries of a tool's report, sorted by whose they are.
#[derive(Default)]
pub(super) struct Reported {
    pub(super) own: Vec<ToolVerdict>,
    /// Of the fixtures and the other tests that ran with it.
    pub(super) others: Vec<ToolVerdict>,
}
