//! What `record` does alike for a proof and for a script test: reading a boot, and checking the set that it has made.

use std::path::Path;

use crate::markers::record::RecordedBoot;
use crate::markers::{Log, Logs, MarkerSet};
use crate::project::Project;
use crate::run::judge::Attempt;
use crate::support::error::{Error, Exit, Result};
use crate::support::files;
use crate::support::text::printable;

const OUTPUT_LINES: usize = 10;

pub(super) fn sample(logs: &Logs, status: Option<u8>, seconds: f64) -> Result<RecordedBoot> {
    let read = |log: Option<&Path>| -> Result<String> {
        Ok(String::from_utf8_lossy(&log.map(files::read_bytes).transpose()?.unwrap_or_default()).into_owned())
    };
    let others = Log::TEXT
        .into_iter()
        .filter(|log| ![Log::Kernel, Log::Screen].contains(log) && !logs.repeats(*log, &Log::TEXT));
    Ok(RecordedBoot {
        consoles: others.map(|log| read(logs.path(log))).collect::<Result<_>>()?,
        serial: read(logs.path(Log::Kernel))?,
        screen: read(logs.path(Log::Screen))?,
        is_monitored: logs.path(Log::Machine).is_some(),
        status,
        seconds,
    })
}

/// `output` is what shows the reason, such as the end of a failed build.
pub(super) fn refusal(target: &str, reason: &str, output: &[String]) -> Error {
    let mut message = printable(&format!("{target} cannot be recorded: {reason}"));
    let end = &output[output.len().saturating_sub(OUTPUT_LINES)..];
    for line in end.iter().filter(|line| !reason.contains(line.as_str())) {
        message += &format!("\n  {}", printable(line));
    }
    Error::new(message).exiting(Exit::Failed)
}

/// A set is written only if it passes the boots that it came from, and the gate.
pub(super) fn confirm(
    project: &Project,
    attempts: &[Attempt],
    set: &MarkerSet,
) -> Result<Result<(), String>> {
    let matching = project.settings.matching();
    for attempt in attempts {
        let judgement =
            set.judge(attempt.record.logs(), attempt.record.status().unwrap_or_default(), &matching)?;
        if !judgement.passed() {
            return Ok(Err(format!("the set would fail its own boot: {}", judgement.describe().join(" "))));
        }
    }
    Ok(set.audit(&matching)?.failures.first().map_or(Ok(()), |remark| Err(remark.message.clone())))
}
