//! What stays the same for every launch of one attempt.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::stand_in::StandIns;
use crate::host::process::family::GRACE;
use crate::host::view::View;
use crate::markers::{Log, MarkerSet};
use crate::run::test::{ExpectedLaunch, MarkerRole, Test};

/// Which boot waits for gdb, and where.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum GdbStub {
    /// A proof's, on this port. It then has the terminal, and no timeout.
    Port(u16),
    /// A script's boot of this number, on a socket that can be reached from outside its view.
    Socket { boot: usize },
}

#[derive(Clone)]
pub(crate) struct Scene<'a> {
    pub(crate) test: &'a Test,
    /// The registry's launch, for a proof whose probes could be answered.
    pub(crate) expected: Option<&'a ExpectedLaunch>,
    pub(crate) gdb: Option<GdbStub>,
    pub(crate) set: Option<&'a MarkerSet>,
    pub(crate) view: &'a View,
    pub(crate) stand_ins: &'a StandIns,
    /// The attempt's scratch folder.
    pub(crate) room: &'a Path,
    /// It leads out of the view, to the real folder.
    pub(crate) attempt_folder: PathBuf,
    /// So does this.
    pub(crate) inspections_folder: PathBuf,
    pub(crate) scrutiny: Scrutiny,
}

/// How much is spent on seeing where a guest fails.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Scrutiny {
    /// Nothing, until a boot is about to time out or to be ended.
    #[default]
    Usual,
    /// The test has just failed, and may end its QEMU without notice. So a guest that falls silent is looked at too.
    Close,
    /// The run has no verdict. It ends at the first reset, with a log of what led to that.
    Reset,
}

impl Scene<'_> {
    pub(crate) fn is_debugged(&self) -> bool {
        self.gdb.is_some()
    }

    pub(crate) fn gdb_socket(&self) -> PathBuf {
        self.room.join("gdb")
    }

    pub(crate) fn cuts_power(&self) -> bool {
        self.test.job.proof().is_some() && self.set.is_some_and(|set| set.power_cycles() > 0)
    }

    /// The logs besides the serial ports that the markers read. Each costs time, so no other is recorded,
    /// unless a checkpoint may be shared with markers that do read it.
    pub(crate) fn other_logs(&self) -> Vec<Log> {
        [Log::Screen, Log::Machine]
            .into_iter()
            .filter(|log| self.set.is_some_and(|set| set.reads(*log) || set.has_checkpoint()))
            .collect()
    }
    /// Seconds after which the recipe's own `timeout` ends a proof's QEMU.
    pub(crate) fn recipe_timeout(&self) -> Option<f64> {
        let expected =
            self.expected.filter(|expected| expected.recipe_timeout > 0.0 && !self.is_debugged())?;
        Some(self.test.setup.policy.scaled(expected.timeout))
    }

    /// Whether the recipe has a `timeout`, and its verdict counts.
    pub(crate) fn needs_the_recipes_timeout(&self) -> bool {
        self.recipe_timeout().is_some() && self.test.job.marker_role != MarkerRole::ReplacesChecks
    }

    /// Seconds after which we end it. The recipe's `timeout` goes first, so that the recipe sees what it expects.
    pub(crate) fn limit(&self) -> Option<f64> {
        self.test.job.proof().filter(|_| !self.is_debugged())?;
        let own = self.expected.map(|expected| self.test.setup.policy.scaled(expected.timeout));
        let after_the_recipes = self.recipe_timeout().map(|timeout| timeout + GRACE.as_secs_f64());
        Some(after_the_recipes.or(own).unwrap_or(self.test.command_timeout()))
    }
}
