//! Parses the fields that say what to look for, and in which logs.

use super::fields::Fields;
use crate::markers::logs::Log;
use crate::markers::matching::form::LogForm;
use crate::markers::matching::pattern::{Pattern, PatternKind};
use crate::markers::matching::regex::RegexDialect;
use crate::markers::set::LogSelector;
use crate::support::error::Result;

/// The characters that writing out a pattern's intervals may add. grep's time grows with the cube of them.
const MAX_EXPANSION: u64 = 1024;

const TARGETS: &[(&str, LogSelector)] = &[
    ("kernel", LogSelector { logs: &[Log::Kernel], form: LogForm::Raw }),
    ("kernel-clean", LogSelector { logs: &[Log::Kernel], form: LogForm::Clean }),
    ("kernel-plain", LogSelector { logs: &[Log::Kernel], form: LogForm::Plain }),
    ("terminal", LogSelector { logs: &[Log::Terminal], form: LogForm::Raw }),
    ("either", LogSelector { logs: &Log::SERIAL, form: LogForm::Raw }),
    ("debugcon", LogSelector { logs: &[Log::Debugcon], form: LogForm::Plain }),
    ("screen", LogSelector { logs: &[Log::Screen], form: LogForm::Raw }),
    ("any", LogSelector { logs: &Log::TEXT, form: LogForm::Plain }),
    ("machine", LogSelector { logs: &[Log::Machine], form: LogForm::Raw }),
];
const KINDS: &[(&str, (PatternKind, bool))] = &[
    ("line", (PatternKind::Line, false)),
    ("text", (PatternKind::Text, false)),
    ("regex", (PatternKind::Regex(RegexDialect::Extended), false)),
    ("basic", (PatternKind::Regex(RegexDialect::Basic), false)),
    ("line-i", (PatternKind::Line, true)),
    ("text-i", (PatternKind::Text, true)),
    ("regex-i", (PatternKind::Regex(RegexDialect::Extended), true)),
    ("basic-i", (PatternKind::Regex(RegexDialect::Basic), true)),
];

pub(super) fn target(fields: &mut Fields<'_>) -> Result<LogSelector> {
    fields.choice("target", TARGETS)
}

/// For a directive to which the form of a log makes no difference, so that the three kernel targets are alike.
pub(super) fn logs(fields: &mut Fields<'_>) -> Result<&'static [Log]> {
    fields.choice("log", TARGETS).map(|target| target.logs)
}

/// A match kind and a pattern.
pub(super) fn pattern(fields: &mut Fields<'_>) -> Result<Pattern> {
    let (kind, fold) = fields.choice("match kind", KINDS)?;
    within_limit(Pattern { kind, fold, text: fields.quoted()?.to_owned() }, fields)
}

/// An extended regular expression, with no match kind before it.
pub(super) fn expression(fields: &mut Fields<'_>) -> Result<Pattern> {
    let text = fields.quoted().map_err(|error| match fields.clone().word() {
        Some("regex" | "text" | "line") => error.remedy("leave the match kind out: it is always `regex`"),
        _ => error,
    })?;
    within_limit(Pattern::extended(text), fields)
}

fn within_limit(pattern: Pattern, fields: &Fields<'_>) -> Result<Pattern> {
    if pattern.text.contains('{')
        && pattern
            .reading()
            .is_some_and(|reading| reading.tree.size() > pattern.text.len() as u64 + MAX_EXPANSION)
    {
        return Err(fields
            .error(format!("the intervals are past the limit of {MAX_EXPANSION} repeated characters"))
            .remedy("use smaller intervals, or + in their place"));
    }
    Ok(pattern)
}
