//! The words for each fault and each doubt.

use serde::Serialize;

use crate::host::packages::installing;
use crate::run::judge::{Alarm, Doubt, Fault};
use crate::run::record::{Ending, Interruption, Mishap, Record};
use crate::run::test::Criteria;
use crate::run::test::Difference;
use crate::suite::ToolVerdict;

/// A fault's kind, as programs read it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Cause {
    Markers,
    Stall,
    ImageBuild,
    Command,
    Harness,
    Launch,
    QemuError,
    NoBoot,
    Killed,
    LogCap,
    UnexpectedPass,
    Crash,
    Gate,
    Unfinished,
}

impl std::fmt::Display for Cause {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

pub(super) const HUNG: &str = "the guest hung until its timeout";

pub(super) fn cause(fault: &Fault, criteria: &Criteria) -> Cause {
    match fault {
        Fault::Mishap(Mishap::Error { .. } | Mishap::KeeperKilled | Mishap::LauncherFailed { .. })
        | Fault::MissingProgram { .. }
        | Fault::ForbiddenLineLost => Cause::Launch,
        Fault::Mishap(Mishap::LogPastCap { .. } | Mishap::LogNotWritten { .. } | Mishap::DiskFull { .. }) => {
            Cause::LogCap
        }
        Fault::Mishap(Mishap::SharedBuildFailed { .. }) | Fault::Build | Fault::IgnoredBuild { .. } => {
            Cause::ImageBuild
        }
        Fault::Mishap(Mishap::Unfinished { .. }) => Cause::Unfinished,
        Fault::Killed { .. } => Cause::Killed,
        Fault::NeverStarted { .. } => Cause::QemuError,
        Fault::NoBoot { .. } => Cause::NoBoot,
        Fault::Recipe if criteria.harness.is_some() => Cause::Harness,
        Fault::Recipe | Fault::Endless => Cause::Command,
        Fault::Crash(_) | Fault::Hang => Cause::Crash,
        Fault::Stall => Cause::Stall,
        Fault::Markers => Cause::Markers,
        Fault::Gate => Cause::Gate,
        Fault::UnexpectedPass => Cause::UnexpectedPass,
    }
}

/// What was found, on one line. `record` is empty for a fault of no one attempt.
pub(super) fn summary(fault: &Fault, criteria: &Criteria, record: &Record) -> String {
    match fault {
        Fault::Mishap(mishap) => mishap_text(mishap),
        Fault::MissingProgram { name } => format!("cannot find the program `{name}`"),
        Fault::Build => recipe_text(criteria, record),
        Fault::Recipe => match &criteria.harness {
            Some(harness) if !record.timed_out => {
                format!("{harness} or its recipe failed: {}", recipe_text(criteria, record))
            }
            _ => recipe_text(criteria, record),
        },
        Fault::IgnoredBuild { line } => format!("a build failed before the launch: {line}"),
        Fault::Killed { signal, .. } => {
            format!(
                "QEMU was killed by {}",
                signal_hook::low_level::signal_name(*signal).unwrap_or("a signal")
            )
        }
        Fault::NeverStarted { .. } => "QEMU did not start the machine".into(),
        Fault::NoBoot { refused: Some(_) } => "it passed, but QEMU did not start the machine".into(),
        Fault::NoBoot { .. } if record.is_of_one_boot => "make passed, but QEMU was never started".into(),
        Fault::NoBoot { .. } => "it passed, but no machine was started".into(),
        Fault::Endless => "QEMU did not end, and the recipe gives it no timeout".into(),
        Fault::Crash(alarm) => alarm_text(*alarm),
        Fault::Hang => HUNG.into(),
        Fault::Stall if record.ending() == Ending::Halted => "the guest showed no sign of life".into(),
        Fault::Stall => "it timed out before the guest showed a sign of life".into(),
        Fault::Markers => "its markers failed".into(),
        Fault::ForbiddenLineLost => {
            "the boot was ended for a forbidden line that its log does not show".into()
        }
        Fault::Gate => record.broken_gates.first().cloned().unwrap_or_default(),
        Fault::UnexpectedPass => {
            format!(
                "it passed, but is expected to fail: {}",
                criteria.expected_failure.as_deref().unwrap_or_default()
            )
        }
    }
}

/// What there is to add to the summary, such as a remedy.
pub(super) fn advice(fault: &Fault, record: &Record) -> Vec<String> {
    match fault {
        Fault::Mishap(Mishap::Error { help, .. }) => help.clone(),
        Fault::MissingProgram { name } => vec![format!("help: {}", installing(name))],
        Fault::Gate => record.broken_gates.iter().skip(1).cloned().collect(),
        Fault::UnexpectedPass => vec!["help: remove its `expect_failure` from bootproof.toml".into()],
        _ => Vec::new(),
    }
}

fn recipe_text(criteria: &Criteria, record: &Record) -> String {
    let program = if criteria.is_command { "the command" } else { "make" };
    let program = criteria.tool.map_or(program, |tool| tool.program());
    let setting = if criteria.time_limit.is_its_own { "timeout" } else { "delegated_timeout" };
    let seconds = criteria.time_limit.seconds;
    match (record.recipe_status, &criteria.harness) {
        (Some(status), _) if criteria.tool.is_some() => match record.tool_verdict {
            Some(ToolVerdict::NotRun) => format!("{program} could not run it"),
            Some(ToolVerdict::TimedOut) => format!("{program} says that it timed out"),
            Some(ToolVerdict::PassedUnexpectedly) => {
                format!("{program} says that it passed, but should fail")
            }
            Some(_) => format!("{program} says that it failed"),
            None => format!("{program} exited with status {status}, and gave no verdict on it"),
        },
        (Some(status), _) => format!("{program} exited with status {status}"),
        (None, Some(harness)) if record.timed_out => format!("{harness} did not end within {seconds} s"),
        (None, _) if record.timed_out => format!("{program} timed out after {seconds} s (`{setting}`)"),
        (None, _) => format!("{program} was ended"),
    }
}

fn mishap_text(mishap: &Mishap) -> String {
    match mishap {
        Mishap::Error { message, .. } => message.clone(),
        Mishap::LogPastCap { name, cap } => {
            format!("{name} grew past the cap of {cap} bytes (`max_log_bytes`)")
        }
        Mishap::LogNotWritten { error } => format!("a log could not be written whole: {error}"),
        Mishap::DiskFull { file } => {
            format!("a log could not be written whole: the disk of {} is full", file.display())
        }
        Mishap::KeeperKilled => "the test's keeper was killed".into(),
        Mishap::LauncherFailed { status: Some(status) } => {
            format!("the launcher exited with status {status}")
        }
        Mishap::LauncherFailed { status: None } => "the launcher ended before the boot did".into(),
        Mishap::SharedBuildFailed { status: Some(status) } => format!("make exited with status {status}"),
        Mishap::SharedBuildFailed { status: None } => "make was ended".into(),
        Mishap::Unfinished { interruption } => match interruption {
            Interruption::NinjaEnded { status } => {
                format!("Ninja ended with status {status} before it was judged")
            }
            Interruption::FailFast => "the run stopped at the first failure, before it was judged".into(),
            Interruption::Signal { .. } => "the run was interrupted before it was judged".into(),
        },
    }
}

pub(super) fn alarm_text(alarm: Alarm) -> String {
    match alarm {
        Alarm::Panic => "the guest reported a panic to QEMU".into(),
        Alarm::Reset => "the guest reset the machine, by a triple fault or a reboot".into(),
        Alarm::Loop { resets } => {
            format!("the guest is in a reboot loop, as after a triple fault: it reset {resets} times")
        }
    }
}

pub(super) fn doubt_text(doubt: &Doubt, record: &Record) -> String {
    match doubt {
        Doubt::Alarm(alarm) => alarm_text(*alarm),
        Doubt::LaunchDiffers => {
            let word =
                |word: &Option<String>| word.as_ref().map_or("nothing".into(), |word| format!("`{word}`"));
            let place = record.boot().and_then(|boot| boot.difference.as_ref()).map(
                |Difference { real, expected }| {
                    format!(": it has {} where the registry has {}", word(real), word(expected))
                },
            );
            format!("the real launch differs from the registry's{}", place.unwrap_or_default())
        }
        Doubt::IgnoredBuild { line } => {
            format!("the recipe ignored a failed build, so an old image may have booted: {line}")
        }
        Doubt::OutOfSight if record.is_of_one_boot => "its boot was out of sight".into(),
        Doubt::OutOfSight => "no boot was seen, but one may have been out of sight".into(),
        Doubt::Unread { boot } => {
            format!("boot {} has no serial log, so the markers did not read it", boot + 1)
        }
        Doubt::LiftedMarkerFails { directive } => {
            format!("the recipe passed, though `{directive}`, as read from it, fails")
        }
    }
}
