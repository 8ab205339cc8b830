//! One run of a test.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::boot::{Boot, Ending};
use super::mishap::Mishap;
use super::need::HostNeed;
use crate::markers::{Log, Logs, TIMED_OUT};
use crate::suite::ToolVerdict;

/// Both lie in the attempt's folder.
pub(crate) const REPORT_FILE: &str = "report.json";
pub(crate) const OUTPUT_LOG: &str = "output.log";

/// Milliseconds since the Unix epoch.
pub(crate) type Moment = u64;

/// The keeper begins it, with paths relative to the attempt's folder, and the edge completes it. It then holds no
/// secret, and neither does make's output or QEMU's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Record {
    pub(crate) started: Moment,
    pub(crate) ended: Moment,
    pub(crate) host: String,
    /// The registry's launch, or else the command that ran.
    pub(crate) argv: Vec<String>,
    /// The test is about one boot, as a proof is. Otherwise it is about its command, which may boot any number.
    pub(crate) is_of_one_boot: bool,
    /// Of make, or of the command. `None` if the keeper ended it.
    pub(crate) recipe_status: Option<u8>,
    /// What ctest or Meson has reported of the test.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) tool_verdict: Option<ToolVerdict>,
    pub(crate) timed_out: bool,
    /// What make, or the command, printed.
    pub(crate) output: Option<PathBuf>,
    pub(crate) mishap: Option<Mishap>,
    /// Each start of QEMU, in order. Questions such as `-version` are not among them.
    pub(crate) boots: Vec<Boot>,
    /// Where markers read a command's boots: each kind of log of all of them, as one.
    pub(crate) joined: Logs,
    /// The test asked QEMU a question.
    pub(crate) probed: bool,
    /// A QEMU may have run without a stand-in.
    pub(crate) out_of_sight: bool,
    /// The registry's QEMU, if nothing was launched and this host lacks it.
    pub(crate) missing_program: Option<String>,
    /// In a keeper's record, why its view will not do. In a complete one, why the test ran outside its view.
    pub(crate) needs_host: Option<HostNeed>,
    /// Something in its view called a port on which nothing listens there.
    pub(crate) called_a_closed_port: bool,
    /// It could not be tried outside its view, because it needs the project's real path.
    pub(crate) stayed_in_view: bool,
    /// Milliseconds from the start of make to its first launch, for a test that builds in its view.
    pub(crate) build_time: u64,
    /// Milliseconds that its processes ran, and that its QEMUs waited for a processor.
    pub(crate) processor_time: u64,
    pub(crate) time_in_queue: u64,
    /// It failed among other tests for want of a processor, and this run was made alone.
    pub(crate) left_a_crowd: bool,
    /// A launch was ended, or joined by another, while it waited for its replay.
    pub(crate) broke_off_a_replay: bool,
    /// What this host answered to the probes of the registry's launch.
    pub(crate) probes: BTreeMap<String, String>,
    /// The test's own logs and reports, and the files that `keep` names.
    pub(crate) exports: Vec<PathBuf>,
    /// The limits that a benchmark's figures are past, as its reducer names them.
    pub(crate) broken_gates: Vec<String>,
    /// The variables whose values were withheld from a launch.
    pub(crate) secret_variables: BTreeSet<String>,
}

impl Record {
    /// Of the boot that a proof is about. A prerequisite may boot a machine of its own.
    pub(crate) fn boot_index(&self) -> Option<usize> {
        let matching = self.boots.iter().rposition(|boot| boot.difference.is_none());
        matching.or(self.boots.len().checked_sub(1)).filter(|_| self.is_of_one_boot)
    }

    pub(crate) fn boot(&self) -> Option<&Boot> {
        self.boot_index().map(|index| &self.boots[index])
    }

    /// What markers read.
    pub(crate) fn logs(&self) -> &Logs {
        self.boot().map_or(&self.joined, |boot| &boot.logs)
    }

    /// The log that holds a benchmark's figures.
    pub(crate) fn measurements(&self) -> Option<&Path> {
        if self.is_of_one_boot { self.logs().path(Log::Kernel) } else { self.output.as_deref() }
    }

    /// Of a proof's boot, or else of the command.
    pub(crate) fn ending(&self) -> Ending {
        match self.boot() {
            Some(boot) => boot.ending,
            None if self.timed_out && !self.is_of_one_boot => Ending::TimedOut,
            None => Ending::Exited,
        }
    }

    /// Of a proof's boot, or else of the command, as `timeout` would give it. `None` for a proof without a boot.
    pub(crate) fn status(&self) -> Option<u8> {
        match self.boot() {
            Some(boot) if boot.ending == Ending::Exited => boot.status,
            Some(_) => Some(TIMED_OUT),
            None if self.is_of_one_boot => None,
            None => self.recipe_status.or(Some(TIMED_OUT)),
        }
    }
}
