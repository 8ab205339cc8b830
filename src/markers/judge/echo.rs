//! Notices where a boot showed only the guest's echo of what was typed. Nothing here affects a verdict.

use bstr::ByteSlice;

use super::nearest::shown;
use super::saved::SavedBoot;
use crate::markers::logs::Log;
use crate::markers::matching::form::LogForm;
use crate::markers::set::{Action, Echo, Sense};
use crate::support::error::{Context, Result};

/// How much of a log is read for one echo: room for the longest typed text, and a prompt.
const ECHO_BYTES: usize = 8 << 10;
/// How many of the lines that a count matched are looked at.
const COUNTED_LINES: u64 = 100;

/// A warning, where a marker that held was met by an echo.
pub(super) fn met_by_echo(boot: &SavedBoot<'_>, index: usize) -> Result<Option<String>> {
    for Echo { input, text, log } in Echo::meeting(boot.set, index, boot.matching)? {
        for line in satisfying_lines(boot, index, log)? {
            let Some((number, rest)) = text_from(boot, log, line)? else { continue };
            let found = rest.split(|byte| b"\n\0".contains(byte)).next().unwrap_or_default();
            if found.trim_end().ends_with(text.trim_end().as_bytes()) {
                return Ok(Some(format!(
                    "{}: `{}` is met by the echo of what {} typed, on {log} log line {number}: {}",
                    boot.set.location(index),
                    boot.set.assertions[index].directive,
                    boot.set.location_of_line(input.line),
                    shown(found),
                )));
            }
        }
    }
    Ok(None)
}

/// Advice for a step that failed, where the guest did nothing with the line that `send` typed just before it.
pub(super) fn never_entered(boot: &SavedBoot<'_>, index: usize) -> Result<Option<String>> {
    let set = boot.set;
    let before = set.assertions[..index].iter().rposition(|step| !step.check.step_logs().is_empty());
    let input = set.inputs.iter().rfind(|input| input.after == before);
    // The step that it waited for was the answer to any earlier line.
    let is_first = set
        .inputs
        .iter()
        .all(|other| other.after >= before || !matches!(other.action, Action::Send(_) | Action::Run(_)));
    let Some((input, step)) = input.zip(before).filter(|_| set.enter.is_none() && is_first) else {
        return Ok(None);
    };
    let Action::Send(text) = &input.action else { return Ok(None) };
    let Some(&prompt) = satisfying_lines(boot, step, Log::Kernel)?.first() else { return Ok(None) };
    let Some((_, rest)) = text_from(boot, Log::Kernel, prompt)? else { return Ok(None) };
    let rest = rest.trim_end();
    Ok((!rest.contains(&b'\n') || rest.ends_with(text.trim_end().as_bytes())).then(|| {
        format!(
            "help: the guest did not answer the `send` at {}; if its Enter is a carriage return, add `enter cr`",
            set.location_of_line(input.line)
        )
    }))
}

/// The line that satisfied a step on this log, or the first lines that a count matched.
fn satisfying_lines(boot: &SavedBoot<'_>, index: usize, log: Log) -> Result<Vec<u64>> {
    let Some(marker) = boot.set.marker(index).filter(|marker| marker.target.logs.contains(&log)) else {
        return Ok(Vec::new());
    };
    if matches!(marker.sense, Sense::Count(..)) {
        return boot.matches(index, log, 0, COUNTED_LINES);
    }
    Ok(Vec::from_iter(boot.step_line(index, log)?))
}

/// An editor's number for the line, and the plain text from its start on.
fn text_from(boot: &SavedBoot<'_>, log: Log, line: u64) -> Result<Option<(u64, Vec<u8>)>> {
    let Some(file) = boot.search(log, LogForm::Plain).map(|search| search.log) else { return Ok(None) };
    let bytes = file.start_of(line).and_then(|start| file.bytes(start.offset(), ECHO_BYTES));
    Ok(Some((file.shown_line(line)?, LogForm::Plain.of(&bytes.cannot("read", &file.path)?))))
}
