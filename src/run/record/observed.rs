//! What a keeper has seen of one attempt.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::host::view::Isolation;
use crate::outcome::event::{Boot, Ending, Fault, Program};

/// Both lie in the attempt's folder.
pub(crate) const REPORT_FILE: &str = "report.json";
/// What make, or the command, printed.
pub(crate) const OUTPUT_LOG: &str = "output.log";

/// Paths are relative to the attempt's folder.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct KeeperReport {
    /// `None` if the keeper ended make.
    pub(crate) recipe_status: Option<u8>,
    pub(crate) timed_out: bool,
    /// A failure that no verdict on the boots can mend, such as a cut log.
    pub(crate) fault: Option<Fault>,
    pub(crate) needs_host: Option<HostNeed>,
    pub(crate) launches: Vec<Observed>,
    /// The test asked QEMU a question, such as `-version`.
    pub(crate) probed: bool,
    /// A QEMU may have run without a stand-in.
    pub(crate) out_of_sight: bool,
    /// The logs and reports that the test wrote in the project.
    pub(crate) exports: Vec<PathBuf>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct HostNeed {
    /// A clause such as "it calls sudo".
    pub(crate) reason: String,
    pub(crate) isolation: Isolation,
}

/// One launch of QEMU.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Observed {
    pub(crate) boot: Boot,
    pub(crate) program: PathBuf,
    /// The same, with its version and digest. `None` for one that existed only in the view.
    pub(crate) described: Option<Program>,
    pub(crate) is_script: bool,
    /// How it differs from the registry's launch.
    pub(crate) difference: Option<String>,
    /// How many bytes make had printed before it.
    pub(crate) output_before: u64,
    pub(crate) ending: Ending,
    /// As `wait` gives it.
    pub(crate) wait_status: i32,
    /// It was ended at the limit that we gave it, and the recipe has none of its own.
    pub(crate) outlived_our_limit: bool,
    /// The signal that ended it, if neither we nor the recipe can have sent that.
    pub(crate) killed_by: Option<i32>,
    /// A monitor told whether it started.
    pub(crate) was_monitored: bool,
    pub(crate) stdout: Option<PathBuf>,
    pub(crate) screen_log: Option<PathBuf>,
    pub(crate) machine_log: Option<PathBuf>,
    pub(crate) screenshot: Option<PathBuf>,
    pub(crate) fault: Option<Fault>,
    pub(crate) inputs: BTreeMap<String, String>,
    pub(crate) reused: bool,
    /// Why it was not saved.
    pub(crate) unsaved: Option<String>,
}
