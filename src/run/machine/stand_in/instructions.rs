//! What a stand-in's file holds, and how the stand-in finds the real program.

use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::timeout::TimeoutChange;
use crate::host::view::Fence;
use crate::run::record::HostNeed;
use crate::support::error::{Error, Result};

/// The first argument that makes bootproof a stand-in.
pub(crate) const COMMAND: &str = "stand-in";

/// The folder of a room that goes first on the test's `PATH`.
pub(super) const BIN: &str = "bin";

#[derive(Serialize, Deserialize)]
pub(super) struct Instructions {
    /// The scratch folder of the test, where its keeper listens.
    pub(super) room: PathBuf,
    /// Where the test sees the project.
    pub(super) project: PathBuf,
    /// The real program. A name without a slash is looked for on the `PATH`.
    pub(super) program: String,
    /// The `PATH` to look on, in the place of the test's, which may lead back to this stand-in through a wrapper.
    pub(super) search: Option<OsString>,
    pub(super) role: StandInRole,
}

#[derive(Serialize, Deserialize)]
pub(super) enum StandInRole {
    /// Has the keeper record the boot. `shown` is the path that reports give the program, where that is another.
    Emulator {
        shown: Option<PathBuf>,
    },
    Timeout {
        change: TimeoutChange,
        takes_alarms: bool,
    },
    /// Starts its arguments behind the fence, or without one under the keeper's trace.
    Entry {
        fence: Option<Fence>,
    },
    /// The recipe's shell, with these arguments. It puts the path `to` in the place of the word `from`.
    Shell {
        arguments: Vec<String>,
        from: String,
        to: String,
    },
    /// A program that cannot work in a view: always, or when it has one of these arguments.
    HostOnly {
        arguments: Vec<String>,
        need: HostNeed,
    },
}

pub(super) fn search_path() -> OsString {
    std::env::var_os("PATH").unwrap_or_else(|| "/bin:/usr/bin".into())
}

impl Instructions {
    pub(super) fn find_program(&self) -> Result<PathBuf> {
        if self.program.contains('/') {
            return Ok(self.program.clone().into());
        }
        let search = self.search.clone().unwrap_or_else(search_path);
        let found = which::which_in_all(&self.program, Some(search), ".").into_iter().flatten();
        found.into_iter().find(|path| !path.starts_with(&self.room)).ok_or_else(|| {
            Error::new(format!("cannot find the program `{}`", self.program))
                .remedy(crate::host::packages::installing(&self.program))
        })
    }
}
