//! What the judge can find.

use serde::{Deserialize, Serialize};

use crate::run::record::{Boot, Mishap};

/// The firmware of a PC answers one reset with two more, so only this many show that the guest keeps resetting.
const RESETS_OF_A_LOOP: usize = 7;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Verdict {
    Passed,
    /// Passed on a retry after a failure. No attempt has this verdict.
    Flaky,
    Failed,
    Stalled,
    /// It failed, as the settings said that it would. No attempt has this verdict.
    ExpectedFailure,
    /// ctest or Meson has skipped it. That is no pass, and no failure.
    Skipped,
}

impl Verdict {
    pub(crate) fn is_pass(self) -> bool {
        matches!(self, Self::Passed | Self::Flaky)
    }

    /// Whether it makes a run fail.
    pub(crate) fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::Stalled)
    }
}

/// Why a test, or one attempt at it, did not pass. A `boot` is an index into the record's boots.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Fault {
    Mishap(Mishap),
    MissingProgram {
        name: String,
    },
    /// make failed before it launched anything.
    Build,
    /// A make of the recipe's own failed with this line, and the recipe went on to the launch.
    IgnoredBuild {
        line: String,
    },
    Killed {
        boot: usize,
        signal: i32,
    },
    NeverStarted {
        boot: usize,
    },
    /// The recipe passed without a machine. QEMU may have refused to start one.
    NoBoot {
        refused: Option<usize>,
    },
    /// make, or the command, failed or timed out.
    Recipe,
    /// QEMU ran until our limit, and under make nothing would have ended it.
    Endless,
    /// A benchmark that nothing checks has restarted.
    Crash(Alarm),
    /// Such a benchmark has timed out.
    Hang,
    Stall,
    /// The judgement says which.
    Markers,
    /// The boot was ended for a forbidden line, and yet its logs pass.
    ForbiddenLineLost,
    /// The record says which.
    Gate,
    UnexpectedPass,
}

impl Fault {
    /// Whether the guest may be to blame. Only then can its logs explain the fault, or `expect_failure` excuse it.
    pub(super) fn may_be_the_guests(&self) -> bool {
        matches!(
            self,
            Self::Recipe | Self::Endless | Self::Crash(_) | Self::Hang | Self::Stall | Self::Markers
        )
    }

    /// Whether a build failed. Trying again could then boot what it left half made.
    pub(crate) fn is_of_a_build(&self) -> bool {
        matches!(
            self,
            Self::Build | Self::IgnoredBuild { .. } | Self::Mishap(Mishap::SharedBuildFailed { .. })
        )
    }
}

/// What casts doubt on a pass, and may be the true cause of a failure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Doubt {
    Alarm(Alarm),
    /// The boot's record says where.
    LaunchDiffers,
    IgnoredBuild {
        line: String,
    },
    /// No boot was seen, but one may have started behind our back.
    OutOfSight,
    /// A script's boot has no log that its markers could read.
    Unread {
        boot: usize,
    },
    /// The recipe passed, though a marker that was lifted from it fails.
    LiftedMarkerFails {
        directive: String,
    },
}

/// What the monitor saw of a guest that may have crashed. Some guests reset on purpose.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Alarm {
    Panic,
    Reset,
    Loop { resets: usize },
}

impl Alarm {
    pub(crate) fn of(boot: &Boot) -> Option<Self> {
        let count = |wanted: &str| boot.machine.iter().filter(|event| *event == wanted).count();
        match (count("panic"), count("reset"), count("shutdown guest-reset")) {
            (1.., ..) => Some(Self::Panic),
            (_, resets @ RESETS_OF_A_LOOP.., _) => Some(Self::Loop { resets }),
            (_, 0, 0) => None,
            _ => Some(Self::Reset),
        }
    }
}
