//! One start of QEMU.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::mishap::Mishap;
use crate::markers::Logs;
use crate::run::test::Difference;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Boot {
    pub(crate) argv: Vec<String>,
    pub(crate) program: PathBuf,
    /// The same, with its version and digest. `None` for one that existed only in the view.
    pub(crate) described: Option<Program>,
    /// The program is a script around QEMU.
    pub(crate) is_script: bool,
    /// Where it first differs from the registry's launch.
    pub(crate) difference: Option<Difference>,
    /// How many bytes make had printed before it.
    pub(crate) output_before: u64,
    /// The line with which a make of the recipe's own gave up before it.
    pub(crate) failed_make: Option<String>,
    /// QEMU built the machine. Of a program that has no monitor, this is taken for granted unless it failed mutely.
    pub(crate) started: bool,
    /// A monitor told whether it started.
    pub(crate) was_monitored: bool,
    /// One line for each `reset`, `shutdown CAUSE` and `panic` that the monitor told of.
    pub(crate) machine: Vec<String>,
    pub(crate) ending: Ending,
    /// As a shell would give it.
    pub(crate) status: Option<u8>,
    /// As `wait` gives it.
    pub(crate) wait_status: i32,
    /// It was ended at the limit that we gave it, and the recipe has none of its own.
    pub(crate) outlived_our_limit: bool,
    /// The signal that ended it, if neither we nor the recipe can have sent that.
    pub(crate) killed_by: Option<i32>,
    pub(crate) logs: Logs,
    pub(crate) stdout: Option<PathBuf>,
    pub(crate) stderr: Option<PathBuf>,
    pub(crate) screenshot: Option<PathBuf>,
    /// Why a log is not whole.
    pub(crate) mishap: Option<Mishap>,
    /// The SHA-256 of each file that it read, by the name that the launch gives it.
    pub(crate) inputs: BTreeMap<String, String>,
    pub(crate) reused: bool,
    /// Why it was not saved.
    pub(crate) unsaved: Option<String>,
    /// Why no saved boot could stand for it.
    pub(crate) miss: Option<Miss>,
    /// What its passes are filed under, whether or not this one was saved.
    pub(crate) reuse_key: Option<String>,
    /// The number under which the test's folder holds its manifest.
    pub(crate) saved_as: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) checkpoint: Option<Passage>,
    /// The file with its [`Inspection`](super::Inspection), where a failure or `--coverage` has called for one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) inspection: Option<PathBuf>,
    /// The same, of a second boot that was made to see why this one reset.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) inquest: Option<PathBuf>,
}

/// How a boot has passed its set's checkpoint.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "passage", rename_all = "kebab-case")]
pub(crate) enum Passage {
    /// It started cold, and was saved there.
    Saved,
    /// It started from the checkpoint that is filed under this key.
    Resumed { key: String },
    /// It started cold, and could not be saved or resumed.
    Cold { reason: String },
    /// Saving or loading has cost it its run, which is made again cold.
    Spoilt { reason: String },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "miss", rename_all = "kebab-case")]
pub(crate) enum Miss {
    NothingSaved,
    HasFailed,
    /// The command differs, or something else that shapes the boot and is no file.
    Command,
    Environment,
    Input {
        name: String,
    },
}

impl Boot {
    pub(crate) fn is_resumed(&self) -> bool {
        matches!(self.checkpoint, Some(Passage::Resumed { .. }))
    }

    /// Each file that it has left, with the name that such a file has.
    pub(crate) fn files_mut(&mut self) -> Vec<(String, &mut PathBuf)> {
        let logs = self.logs.iter_mut().map(|(log, path)| (format!("{log}.log"), path));
        let others = [
            ("stderr.log", &mut self.stderr),
            ("stdout.log", &mut self.stdout),
            ("screen.png", &mut self.screenshot),
        ];
        logs.chain(others.into_iter().filter_map(|(name, path)| Some((name.into(), path.as_mut()?))))
            .collect()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Ending {
    #[default]
    Exited,
    TimedOut,
    /// `stop-after` ended it once everything required had appeared.
    StoppedEarly,
    /// A forbidden line ended it.
    FailedEarly,
    /// Every processor had halted with its interrupts off, and the boot could no longer pass.
    Halted,
    LogCap,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Program {
    pub(crate) path: PathBuf,
    pub(crate) sha256: String,
    pub(crate) version: String,
}
