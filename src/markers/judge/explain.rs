//! Says why an assertion failed, and when one held only narrowly.

use bstr::ByteSlice;

use super::fault::MarkerFault;
use super::finding::{Demand, Finding};
use super::nearest::{self, SampledLines, shown};
use super::saved::SavedBoot;
use super::verdict::BootFacts;
use super::{commands, echo, measured, unread};
use crate::markers::cases::Cases;
use crate::markers::logs::{ByLog, Log, TIMED_OUT};
use crate::markers::matching::file::LogFile;
use crate::markers::measures::MeasureFault;
use crate::markers::set::{Check, Marker, Relation, Sense};
use crate::support::error::{Context, Result};

const MATCHES_SHOWN: u64 = 3;
const CONTEXT_LINES: u64 = 2;

pub(crate) struct Explainer<'a> {
    boot: &'a SavedBoot<'a>,
    samples: ByLog<Option<SampledLines>>,
}

impl<'a> Explainer<'a> {
    pub(crate) fn new(boot: &'a SavedBoot<'a>) -> Self {
        Self { boot, samples: ByLog::default() }
    }

    /// `earlier` are the findings of the assertions above it.
    pub(crate) fn explain(
        &mut self,
        index: usize,
        fault: MarkerFault,
        earlier: &[Finding],
        finding: &mut Finding,
    ) -> Result<()> {
        let set = self.boot.set;
        let lines = &mut finding.explanation;
        match (&set.assertions[index].check, fault) {
            (Check::Status { written, .. }, _) => lines.extend(wrong_status(self.boot.status(), *written)),
            (Check::File { logs: [log], .. }, MarkerFault::EmptyLog) => {
                lines.push(format!("the {log} log is empty"))
            }
            (Check::File { .. }, MarkerFault::EmptyLog) => {
                lines.push("each of these logs is empty".to_owned())
            }
            (Check::Cases(cases), MarkerFault::Cases) => {
                lines.extend(self.boot.report(index, cases)?.explanation())
            }
            (Check::File { logs, .. } | Check::Cases(Cases { logs, .. }), _) => lines.push(absent(logs)),
            (check @ (Check::Command(_) | Check::Output(_) | Check::Measure(_)), MarkerFault::NoLog) => {
                lines.push(absent(check.logs()))
            }
            (Check::Command(_) | Check::Output(_), _) => {
                commands::explain(self.boot, index, fault, earlier, finding)?
            }
            (Check::Measure(rule), _) => match (&self.boot.measured(index, rule)?.1, rule.command) {
                (Some(MeasureFault::NoMatch), Some(command))
                    if command >= self.boot.dialogue()?.exchanges.len() =>
                {
                    finding.demand = Demand::Unreached;
                    finding.explanation.push("its command did not run".to_owned());
                }
                (fault, _) => fault.iter().for_each(|fault| measured::explain(rule, fault, finding)),
            },
            (Check::Marker(marker), _) if marker.is_power_cut() => {
                lines.push("the power was not cut: the boot ended before it got this far".to_owned());
            }
            (Check::Marker(marker), MarkerFault::Count(count)) => {
                self.wrong_count(index, marker, count, finding)?
            }
            (Check::Marker(marker), MarkerFault::NotAfter(log, line)) => {
                self.not_after(index, marker, log, line, finding)?
            }
            (Check::Marker(_), MarkerFault::Unreached(before)) => {
                lines.push(format!("it follows {}, which has no match on this log", set.location(before)));
            }
            (Check::Marker(marker), _) => lines.push(absent(marker.target.logs)),
        }
        if set.marker(index).is_some_and(|marker| marker.sense.is_step() && !marker.is_power_cut()) {
            finding.explanation.extend(echo::never_entered(self.boot, index)?);
        }
        if finding.demand != Demand::Absence {
            finding.explanation.extend(unread::scrolled_by(self.boot, index)?);
        }
        if let Some(deadline) = set.assertions[index].within.filter(|_| self.boot.status() == TIMED_OUT) {
            let start = deadline.after.map_or("the start".to_owned(), |step| set.location(step).to_string());
            finding.explanation.push(format!("it had to be met within {} s of {start}", deadline.seconds));
        }
        Ok(())
    }

    /// A warning, where a `forbid` holds only because something small is in the way.
    pub(crate) fn narrow_escape(&mut self, index: usize) -> Result<Option<String>> {
        let boot = self.boot;
        let Some(marker) = boot.set.marker(index).filter(|marker| marker.sense.bounds() == (0..=0)) else {
            return Ok(None);
        };
        // A built-in set spells each sign as its software prints it, and is not the user's to edit.
        if boot.set.places.is_built_in(boot.set.assertions[index].line) {
            return Ok(None);
        }
        for (log, search) in boot.searches(marker) {
            if let Some(miss) = self.sample(log, search.log)?.near_miss(marker, 0, boot.matching)? {
                return Ok(Some(format!(
                    "{}: `{}` holds only because of {} on {log} log line {}: {}",
                    boot.set.location(index),
                    boot.set.assertions[index].directive,
                    miss.obstacles(),
                    search.log.shown_line_at(miss.offset)?,
                    shown(&miss.line),
                )));
            }
        }
        Ok(None)
    }

    fn wrong_count(
        &mut self,
        index: usize,
        marker: &Marker,
        count: u64,
        finding: &mut Finding,
    ) -> Result<()> {
        finding.explanation.push(match marker.sense {
            Sense::Count(comparison, number) => {
                let found = if count == 1 { "1 line matches".into() } else { format!("{count} lines match") };
                format!("{found}; the count must be {} {number}", wording(comparison))
            }
            Sense::Forbid => "a forbidden line appears".to_owned(),
            Sense::Require | Sense::Then => "no line matches".to_owned(),
        });
        for (log, search) in self.boot.searches(marker) {
            if self.boot.count(index, log)? > 0 {
                // One line in context says more than several, and spares reading the rest of the log.
                let (limit, around) = match marker.sense.bounds().end() {
                    0 => (1, CONTEXT_LINES),
                    _ => (MATCHES_SHOWN.min(count), 0),
                };
                quote(log, search.log, &self.boot.matches(index, log, 0, limit)?, around, finding)?;
            }
        }
        if count < *marker.sense.bounds().start() {
            let closest = self.closest(marker, None, count == 0, &mut finding.nearest)?;
            finding.explanation.extend(closest);
        }
        Ok(())
    }

    fn not_after(
        &mut self,
        index: usize,
        marker: &Marker,
        log: Log,
        line: u64,
        finding: &mut Finding,
    ) -> Result<()> {
        let Some(search) = self.boot.search(log, marker.target.form) else { return Ok(()) };
        let shown_line = search.log.shown_line(line)?;
        let before = self.boot.set.location(marker.predecessor(log).unwrap_or(index));
        finding
            .explanation
            .push(format!("no line matches after {log} log line {shown_line}, which satisfied {before}"));
        let earlier = self.boot.matches(index, log, 0, 1)?;
        if !earlier.is_empty() {
            finding.explanation.push("it matches too early".to_owned());
            quote(log, search.log, &earlier, 0, finding)?;
        }
        let from = search.log.start_of(line + 1).cannot("read", &search.log.path)?.offset();
        finding.nearest = Some((log, shown_line));
        let closest = self.closest(marker, Some((log, from)), earlier.is_empty(), &mut finding.nearest)?;
        finding.explanation.extend(closest);
        Ok(())
    }

    /// A line that all but matches or else, if `any_likeness` will do, the most similar one. It goes into `place`.
    fn closest(
        &mut self,
        marker: &Marker,
        from: Option<(Log, u64)>,
        any_likeness: bool,
        place: &mut Option<(Log, u64)>,
    ) -> Result<Vec<String>> {
        let boot = self.boot;
        let mut lines = Vec::new();
        let mut similar = Vec::new();
        for (log, search) in boot.searches(marker) {
            let from = from.filter(|(on, _)| *on == log).map_or(0, |(_, offset)| offset);
            let sample = self.sample(log, search.log)?;
            if let Some(miss) = sample.near_miss(marker, from, boot.matching)? {
                let number = search.log.shown_line_at(miss.offset)?;
                *place = Some((log, number));
                return Ok(vec![
                    format!(
                        "{log} log line {number} would match but for {}: {}",
                        miss.obstacles(),
                        shown(&miss.line)
                    ),
                    format!("help: {}", miss.remedies(log)),
                ]);
            }
            if let Some((offset, line)) = sample.cut_in_two(marker, from) {
                let number = search.log.shown_line_at(offset)?;
                *place = Some((log, number));
                return Ok(vec![
                    format!(
                        "{log} log line {number} begins so, but another message has cut it in two: {}",
                        shown(line)
                    ),
                    "help: have the guest print whole lines under a lock, or match a shorter part".into(),
                ]);
            }
            lines.extend(
                (search.log.size == 0 && marker.target.logs != Log::TEXT)
                    .then(|| format!("the {log} log is empty")),
            );
            similar.extend(sample.most_similar(marker, from).map(|likeness| (likeness, log, search.log)));
        }
        let best = similar.into_iter().max_by_key(|(likeness, ..)| likeness.score);
        if let Some((likeness, log, file)) = best.filter(|_| any_likeness) {
            let number = file.shown_line_at(likeness.offset)?;
            *place = Some((log, number));
            lines.push(format!("the nearest is {log} log line {number}: {}", shown(&likeness.line)));
            lines.extend(nearest::difference(&marker.pattern, &likeness.line, boot.matching)?);
        }
        lines.extend(marker.pattern.foreign_escape().map(|advice| format!("help: {advice}")));
        Ok(lines)
    }

    fn sample(&mut self, log: Log, file: &LogFile) -> Result<&SampledLines> {
        Ok(match &mut self.samples[log as usize] {
            Some(sample) => sample,
            unread => unread.insert(SampledLines::of(file).cannot("read", &file.path)?),
        })
    }
}

fn absent(logs: &[Log]) -> String {
    match logs {
        [log] => format!("the {log} log does not exist"),
        [_, _] => "neither log exists".to_owned(),
        _ => "the machine has no console".to_owned(),
    }
}

fn wrong_status(status: u8, written: bool) -> Vec<String> {
    let meaning = if status == TIMED_OUT { ": the boot timed out" } else { "" };
    let mut lines = vec![format!("the exit status is {status}{meaning}")];
    let help = match status {
        TIMED_OUT => "help: if the guest never ends by itself, add `stop-after 0.5`",
        _ => "help: list the statuses that pass after `exit-status`",
    };
    lines.extend((!written).then(|| help.to_owned()));
    lines
}

fn wording(comparison: Relation) -> &'static str {
    match comparison {
        Relation::Equal => "exactly",
        Relation::NotEqual => "other than",
        Relation::AtLeast => "at least",
        Relation::Above => "above",
        Relation::AtMost => "at most",
        Relation::Below => "below",
    }
}

/// Adds matching lines to the finding, each with the lines around it.
fn quote(log: Log, file: &LogFile, matches: &[u64], around: u64, finding: &mut Finding) -> Result<()> {
    finding.explanation.push(format!("in the {log} log:"));
    for &matched in matches {
        finding.matches.push((log, file.shown_line(matched)?));
        for line in matched.saturating_sub(around)..=matched + around {
            let start = file.start_of(line).cannot("read", &file.path)?.offset();
            let bytes = file.bytes(start, nearest::LINE_BYTES).cannot("read", &file.path)?;
            if !bytes.is_empty() {
                let text = &bytes[..bytes.find_byteset(b"\n\0").unwrap_or(bytes.len())];
                let mark = if line == matched { '>' } else { ' ' };
                let text = shown(text.strip_suffix(b"\r").unwrap_or(text));
                finding.explanation.push(format!("{mark} {:>5} | {text}", file.shown_line(line)?));
            }
        }
    }
    Ok(())
}
