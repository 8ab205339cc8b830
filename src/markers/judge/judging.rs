//! Judges saved logs against a set, and finds the lines that reports show.

use std::ops::Range;
use std::path::Path;

use super::explain::Explainer;
use super::finding::{Demand, Finding, Judgement, Measure};
use super::saved::{SavedBoot, has_started};
use super::verdict::{self, BootFacts, SetJudgement};
use super::{commands, echo, unread};
use crate::markers::cases::Case;
use crate::markers::logs::{Log, Logs, TIMED_OUT};
use crate::markers::matching::file::LogFile;
use crate::markers::matching::grep::Matching;
use crate::markers::measures;
use crate::markers::set::{Check, MarkerSet, Sense};
use crate::support::error::Result;

impl MarkerSet {
    /// An invalid regular expression is an error with file, line and caret, never a verdict.
    pub(crate) fn judge(&self, logs: &Logs, status: u8, matching: &Matching) -> Result<Judgement> {
        let boot = SavedBoot::open(self, logs, status, matching)?;
        let SetJudgement::Judged(faults) = verdict::decide(self, &boot)? else {
            return Ok(Judgement { stalled: true, ..Judgement::default() });
        };
        let mut explainer = Explainer::new(&boot);
        let mut judgement = Judgement::default();
        for (index, (assertion, fault)) in self.assertions.iter().zip(faults).enumerate() {
            let mut finding = Finding {
                location: self.location(index),
                directive: assertion.directive.clone(),
                comment: assertion.comment.clone(),
                held: fault.is_none(),
                explanation: Vec::new(),
                matches: Vec::new(),
                demand: demand(self, &assertion.check),
                nearest: None,
            };
            match fault {
                Some(fault) => explainer.explain(index, fault, &judgement.assertions, &mut finding)?,
                None => {
                    judgement.warnings.extend(explainer.narrow_escape(index)?);
                    judgement.warnings.extend(unread::on_another_console(&boot, index)?);
                    judgement.warnings.extend(echo::met_by_echo(&boot, index)?);
                }
            }
            judgement.assertions.push(finding);
        }
        for (index, rule) in self.measures() {
            let values =
                boot.measured(index, rule)?.0.iter().filter_map(|reading| measures::number(&reading.text));
            judgement.measures.extend(values.map(|value| Measure { name: rule.name.clone(), value }));
        }
        if !self.commands.is_empty() {
            judgement.cases = commands::cases(&boot, &judgement.assertions)?;
        }
        for (index, cases) in self.cases().filter(|(_, cases)| !boot.existing(cases.logs).is_empty()) {
            judgement.cases.extend_from_slice(&boot.report(index, cases)?.cases);
        }
        Case::make_names_unique(&mut judgement.cases);
        Ok(judgement)
    }

    /// The first `limit` lines that each assertion matches, in the order of [`Judgement::assertions`].
    pub(crate) fn locate(
        &self,
        logs: &Logs,
        matching: &Matching,
        limit: usize,
    ) -> Result<Vec<Vec<(Log, u64)>>> {
        let boot = SavedBoot::open(self, logs, 0, matching)?;
        let mut located = vec![Vec::new(); self.assertions.len()];
        for (index, marker) in self.markers() {
            for (log, search) in boot.searches(marker) {
                for line in boot.find_in(search, marker, log, 0, (limit - located[index].len()) as u64)? {
                    located[index].push((log, search.log.shown_line(line)?));
                }
            }
        }
        for (index, rule) in self.measures() {
            located[index].extend(
                boot.measured(index, rule)?.0.iter().take(limit).map(|reading| (reading.log, reading.line)),
            );
        }
        for (command, exchange) in boot.dialogue()?.exchanges.iter().enumerate() {
            located[self.index_of_command(command)].push((Log::Kernel, *exchange.echo.start()));
            for (index, pattern) in self.output_steps(command) {
                let lines =
                    pattern.matcher(matching).lines(&exchange.text(), matching)?.into_iter().take(limit);
                located[index].extend(lines.map(|line| (Log::Kernel, exchange.output[line as usize].number)));
            }
        }
        Ok(located)
    }

    /// Whether a boot timed out before the guest's first sign of life.
    pub(crate) fn stalled(&self, logs: &Logs, status: u8, matching: &Matching) -> Result<bool> {
        Ok(status == TIMED_OUT && !SavedBoot::open(self, logs, status, matching)?.started()?)
    }

    /// A piece of `line`, of at most `length` bytes, that the assertion matches. Grep gives no columns, so
    /// overlapping pieces are searched as lines. A match of more than half of `length` may not be found.
    pub(crate) fn matching_piece(
        &self,
        assertion: usize,
        line: &[u8],
        length: usize,
        matching: &Matching,
    ) -> Result<Option<Range<usize>>> {
        let Some(marker) = self.marker(assertion) else { return Ok(None) };
        let starts = (0..line.len()).step_by(length / 2);
        let pieces: Vec<_> = starts.map(|start| start..line.len().min(start + length)).collect();
        let mut text = Vec::new();
        for piece in &pieces {
            let seen = marker.target.form.of(&line[piece.clone()]);
            // Grep would end a line at a NUL, and the pieces would lose their numbers.
            text.extend(seen.into_iter().map(|byte| if byte == 0 { b' ' } else { byte }));
            text.push(b'\n');
        }
        let found = marker.pattern.matcher(matching).lines(&text, matching)?;
        Ok(found.first().and_then(|&index| pieces.get(index as usize)).cloned())
    }
}

/// Whether a boot that has no set timed out before the guest's first sign of life.
pub(crate) fn stalled(kernel_log: Option<&Path>, status: u8, matching: &Matching) -> Result<bool> {
    matching.check_locale()?;
    let Some(kernel_log) = kernel_log else { return Ok(false) };
    Ok(status == TIMED_OUT && !has_started(LogFile::open(kernel_log)?.iter(), matching)?)
}

fn demand(set: &MarkerSet, check: &Check) -> Demand {
    match check {
        Check::Status { .. } => Demand::Status,
        Check::Cases(_) => Demand::Cases,
        Check::Command(number) => {
            Demand::Command { command: set.commands[*number].text.clone(), status: None }
        }
        Check::Output(step) => Demand::Output {
            command: set.commands[step.command].text.clone(),
            pattern: step.pattern.text.clone(),
        },
        Check::Measure(rule) => Demand::Measure { name: rule.name.clone(), value: None },
        Check::Marker(marker) if marker.sense == Sense::Forbid => Demand::Absence,
        Check::Marker(marker) if marker.sense.is_step() && !marker.is_power_cut() => Demand::Line {
            pattern: marker.pattern.text.clone(),
            log: marker.target.logs[0],
            is_in_order: marker.sense == Sense::Then,
        },
        Check::File { .. } | Check::Marker(_) => Demand::Other,
    }
}
