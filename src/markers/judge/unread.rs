//! Notices text that a marker could not see: on a console that it does not read, or on a screen that scrolled too fast.

use super::nearest::{LINE_BYTES, shown};
use super::saved::SavedBoot;
use crate::markers::logs::{CUT_LINE, Log};
use crate::markers::matching::form::LogForm;
use crate::markers::matching::pattern::{Pattern, PatternKind};
use crate::markers::matching::search::Search;
use crate::markers::set::Sense;
use crate::support::error::{Context, Result};

/// A warning, where a `forbid` holds though its text stands on another console.
pub(super) fn on_another_console(boot: &SavedBoot<'_>, index: usize) -> Result<Option<String>> {
    let set = boot.set;
    let forbid = set
        .marker(index)
        .filter(|marker| marker.sense == Sense::Forbid && marker.target.logs != [Log::Machine]);
    let Some(marker) = forbid else { return Ok(None) };
    let is_read =
        |log: Log| marker.target.logs.iter().any(|read| boot.logs.path(*read) == boot.logs.path(log));
    // A set that asks for the text on that console knows that it is there.
    let is_wanted = |log: Log| {
        set.markers().any(|(_, other)| other.pattern == marker.pattern && other.target.logs.contains(&log))
    };
    for (log, file) in boot.consoles(&Log::TEXT).filter(|(log, _)| !is_read(*log) && !is_wanted(*log)) {
        let search = Search { log: file, form: LogForm::Plain, matching: boot.matching };
        for line in search.find(&marker.pattern, 0, set.power_cycles() as u64 + 1)? {
            let bytes = file.start_of(line).and_then(|start| file.bytes(start.offset(), LINE_BYTES));
            let text = LogForm::Plain.of(&bytes.cannot("read", &file.path)?);
            let text = text.split(|byte| b"\n\0".contains(byte)).next().unwrap_or_default();
            if text != CUT_LINE.as_bytes() {
                return Ok(Some(format!(
                    "{}: `{}` holds, but `any` would match {log} log line {}: {}",
                    set.location(index),
                    set.assertions[index].directive,
                    file.shown_line(line)?,
                    shown(text)
                )));
            }
        }
    }
    Ok(None)
}

/// The screen's log has an empty line wherever one look had no row in common with the one before.
pub(super) fn scrolled_by(boot: &SavedBoot<'_>, index: usize) -> Result<Option<String>> {
    let reads_it = boot.set.assertions[index].check.logs().contains(&Log::Screen);
    let Some(search) = boot.search(Log::Screen, LogForm::Raw).filter(|_| reads_it) else { return Ok(None) };
    let empty = Pattern { kind: PatternKind::Line, fold: false, text: String::new() };
    let Some(&gap) = search.find(&empty, 0, 1)?.first() else { return Ok(None) };
    let line = search.log.shown_line(gap)?;
    Ok(Some(format!(
        "lines may have scrolled by unseen, first at screen log line {line}; a serial port loses none"
    )))
}
