//! What kept a test from being run, or recorded, to its end.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::support::error::Error;

/// No verdict on the boots can mend one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "mishap", rename_all = "kebab-case")]
pub(crate) enum Mishap {
    /// An error of bootproof's own, with the lines that follow its message.
    Error {
        message: String,
        help: Vec<String>,
    },
    LogPastCap {
        name: String,
        cap: u64,
    },
    /// `error` is the system's.
    LogNotWritten {
        error: String,
    },
    DiskFull {
        file: PathBuf,
    },
    KeeperKilled,
    /// `None` if it ended well, but before the boot did.
    LauncherFailed {
        status: Option<u8>,
    },
    /// `None` if make was ended.
    SharedBuildFailed {
        status: Option<u8>,
    },
    Unfinished {
        interruption: Interruption,
    },
}

/// Why a run ended before each of its tests had a verdict.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Interruption {
    NinjaEnded { status: u8 },
    FailFast,
    Signal { number: i32 },
}

impl Mishap {
    /// Cuts a log that is too long, and says so.
    pub(crate) fn cut_at_cap(log: &Path, cap: u64) -> Option<Self> {
        fs::metadata(log).ok().filter(|file| file.len() > cap)?;
        // The verdict is a failure whether or not the space can be given back.
        let _ = File::options().write(true).open(log).and_then(|file| file.set_len(cap));
        Some(Self::LogPastCap { name: log.file_name()?.display().to_string(), cap })
    }
}

impl From<&Error> for Mishap {
    fn from(error: &Error) -> Self {
        let mut lines = error.lines();
        Self::Error { message: lines.remove(0), help: lines }
    }
}
