//! Which of an attempt's failed markers is the cause, and which are only its effects.

use bstr::ByteSlice;

use super::lines::QuotedLine;
use super::logs::Shelf;
use super::words::{HUNG, alarm_text};
use crate::markers::{Case, Demand, Finding, Judgement, Log};
use crate::run::judge::{Attempt, Doubt};
use crate::run::record::{Ending, Record};

/// The cause of a failure in plain words, and the line that shows it. Without one, the guest's last line does.
#[derive(Default)]
pub(super) struct Lead {
    pub(super) words: Option<String>,
    pub(super) line: Option<QuotedLine>,
    /// The index of the script's boot that printed the line.
    pub(super) boot: Option<usize>,
    /// The line is one that a good guest never prints.
    pub(super) is_an_alarm: bool,
}

fn findings(attempt: &Attempt) -> impl Iterator<Item = &Finding> {
    attempt.judgement.iter().flat_map(|judgement| &judgement.assertions)
}

/// A boot that we ended early has a timeout's status, which says nothing of the guest. Nor does a command that
/// was never reached.
fn is_telling(attempt: &Attempt, finding: &Finding) -> bool {
    finding.demand != Demand::Unreached
        && (attempt.record.ending() != Ending::FailedEarly || finding.demand != Demand::Status)
}

pub(super) fn failed_findings(attempt: &Attempt) -> impl Iterator<Item = &Finding> {
    findings(attempt).filter(|finding| !finding.held && is_telling(attempt, finding))
}

pub(super) fn failed_cases(attempt: &Attempt) -> impl Iterator<Item = &Case> {
    attempt.judgement.iter().flat_map(|judgement| &judgement.cases).filter(|case| case.failed())
}

/// The first failed finding on a command or a measure. It quotes the lines that it is about.
pub(super) fn failed_command(attempt: &Attempt) -> Option<&Finding> {
    failed_findings(attempt).find(|finding| {
        matches!(
            finding.demand,
            Demand::Command { .. } | Demand::Prompt { .. } | Demand::Output { .. } | Demand::Measure { .. }
        )
    })
}

/// Whether a proof timed out although it should have ended. Some guests never end, and their markers allow it.
pub(crate) fn hung(attempt: &Attempt) -> bool {
    matches!(attempt.record.ending(), Ending::TimedOut | Ending::Halted)
        && !findings(attempt).any(|finding| finding.held && finding.demand == Demand::Status)
}

/// Every finding, in the set's order, with what only the whole record can add to its explanation.
pub(crate) fn told_findings(attempt: &Attempt) -> Vec<Finding> {
    let shelf = Shelf(super::logs::named_logs(attempt));
    let tell = |mut finding: Finding| {
        match (&finding.demand, attempt.record.ending()) {
            _ if finding.held => {}
            (Demand::Status, Ending::Halted) => {
                finding.explanation = vec!["the guest halted, so QEMU would never have ended".into()];
            }
            (Demand::Status, Ending::FailedEarly) => {
                finding.explanation = vec!["the boot was ended early, so it has no status of its own".into()];
            }
            (Demand::Absence, _) => {
                let boot = finding.matches.first().and_then(|&place| boot_of(&attempt.record, &shelf, place));
                finding
                    .explanation
                    .extend(boot.map(|boot| format!("that line comes from boot {}", boot + 1)));
            }
            _ => {}
        }
        finding
    };
    findings(attempt).cloned().map(tell).collect()
}

/// The lines on each failed marker, and then the warnings.
pub(super) fn describe(attempt: &Attempt) -> Vec<Vec<String>> {
    let mut failed = told_findings(attempt);
    failed.retain(|finding| !finding.held && is_telling(attempt, finding));
    // A panic is the cause, and the lines that are missing after it are the effect.
    failed.sort_by_key(|finding| finding.demand != Demand::Absence);
    let alone =
        failed.into_iter().map(|finding| Judgement { assertions: vec![finding], ..Judgement::default() });
    let warnings = attempt.judgement.iter().flat_map(|judgement| &judgement.warnings);
    let warnings =
        warnings.map(|warning| Judgement { warnings: vec![warning.clone()], ..Judgement::default() });
    alone.chain(warnings).map(|part| part.describe()).collect()
}

pub(super) fn summary(attempt: &Attempt) -> String {
    let failed = match Vec::from_iter(failed_findings(attempt))[..] {
        [only] => format!("`{}` failed", only.directive),
        ref several => format!("{} of {} assertions failed", several.len(), findings(attempt).count()),
    };
    match attempt.record.ending() {
        Ending::TimedOut => failed + ", and the boot timed out",
        Ending::FailedEarly => failed + ", so the boot was ended early",
        _ => failed,
    }
}

/// The index of the boot that a line of a script's joined log came from.
fn boot_of(record: &Record, shelf: &Shelf<'_>, (log, number): (Log, u64)) -> Option<usize> {
    let mut end = 0;
    record.boots.iter().filter(|_| !record.is_of_one_boot).position(|boot| {
        end += shelf.get(boot.logs.path(log)).map_or(0, |part| part.length());
        number <= end
    })
}

/// In the order in which one fault leads to the next: a panic halts the guest, and then lines go missing.
pub(super) fn lead(attempt: &Attempt, shelf: &Shelf<'_>) -> Option<Lead> {
    let record = &attempt.record;
    let at = |place: (Log, u64)| Lead {
        words: None,
        line: shelf.get(record.logs().path(place.0)).and_then(|log| log.line(place.1)),
        boot: boot_of(record, shelf, place),
        is_an_alarm: false,
    };
    let forbids = failed_findings(attempt).filter(|finding| finding.demand == Demand::Absence);
    let places = forbids.filter_map(|finding| finding.matches.first().copied());
    // A crash trips many markers, and its first line names the cause.
    let earliest = places.reduce(|one, other| if one.0 == other.0 && other.1 < one.1 { other } else { one });
    let forbidden = earliest.and_then(|place| {
        let lead = at(place);
        let who = if place.0 == Log::Machine { "the machine reported" } else { "the guest printed" };
        let boot = lead.boot.map_or_else(String::new, |boot| format!(" in boot {}", boot + 1));
        Some(Lead {
            words: Some(format!("{who} `{}`{boot}", lead.line.as_ref()?.text)),
            is_an_alarm: true,
            ..lead
        })
    });
    let place = |finding: &Finding| finding.matches.first().copied().or(finding.nearest);
    let of_finding = |finding: &Finding| {
        Some(Lead { words: Some(unmet_demand(finding)?), ..place(finding).map(at).unwrap_or_default() })
    };
    // A command is a case too, and its finding says more than its name.
    let command = failed_command(attempt).and_then(of_finding);
    let case = failed_cases(attempt).next().filter(|_| command.is_none()).map(|case| {
        let words = match failed_cases(attempt).count() - 1 {
            0 => format!("the case {} failed", case.name),
            others => format!("the case {} failed, and {others} more", case.name),
        };
        Lead { words: Some(words), ..at((case.log, verdict_line(case, record, shelf))) }
    });
    // The name of the case says where to look, whatever the guest printed during it or after it.
    let said = forbidden.into_iter().chain(command).chain(case).reduce(|forbidden, case| Lead {
        words: forbidden.words.zip(case.words).map(|(forbidden, case)| format!("{forbidden}; {case}")),
        ..forbidden
    });
    let unmet = || failed_findings(attempt).find_map(of_finding);
    said.or_else(|| stuck(attempt).map(|words| Lead { words: Some(words), ..Lead::default() }))
        .or_else(unmet)
        .or_else(|| behind_the_status(attempt, shelf))
        .or_else(|| failed_findings(attempt).find_map(place).map(at))
}

/// The last of a case's lines that names it. Those after it only add detail.
fn verdict_line(case: &Case, record: &Record, shelf: &Shelf<'_>) -> u64 {
    let name = case.name.rsplit('/').next().unwrap_or_default();
    let names_it =
        |number, line: &[u8]| (case.first_line..=case.last_line).contains(&number) && line.contains_str(name);
    let named = shelf.get(record.logs().path(case.log)).and_then(|log| log.last(names_it));
    named.map_or(case.last_line, |line| line.number)
}

fn stuck(attempt: &Attempt) -> Option<String> {
    let alarm = attempt.doubts.iter().find_map(|doubt| match doubt {
        Doubt::Alarm(alarm) => Some(alarm_text(*alarm)),
        _ => None,
    });
    alarm.or(match attempt.record.ending() {
        Ending::Halted => Some("the guest halted with its interrupts off, so it was not waited for".into()),
        _ => (attempt.record.is_of_one_boot && hung(attempt)).then(|| HUNG.into()),
    })
}

/// What a marker has waited for in vain.
fn unmet_demand(finding: &Finding) -> Option<String> {
    match &finding.demand {
        Demand::Line { pattern, log: Log::Machine, .. } => {
            Some(format!("the machine never reported '{pattern}'"))
        }
        Demand::Line { pattern, is_in_order: false, .. } => {
            Some(format!("the guest never printed '{pattern}'"))
        }
        Demand::Line { pattern, .. } => Some(format!("the guest never went on to print '{pattern}'")),
        Demand::Command { command, status: Some(status) } => {
            Some(format!("`{command}` ended with status {status}"))
        }
        Demand::Command { command, .. } => Some(format!("`{command}` gave no result")),
        Demand::Prompt { after: Some(command), .. } => {
            Some(format!("the prompt never came back after `{command}`"))
        }
        Demand::Prompt { prompt, .. } => Some(format!("the guest never waited at the prompt '{prompt}'")),
        Demand::Output { command, pattern } => Some(format!("`{command}` did not print '{pattern}'")),
        Demand::Measure { name, value: Some(value) } => {
            Some(format!("{name} is {value}, which is out of bounds"))
        }
        Demand::Measure { name, .. } => Some(format!("the guest gave no number for {name}")),
        Demand::Status | Demand::Absence | Demand::Cases | Demand::Unreached | Demand::Other => None,
    }
}

/// An exit status says that one of the guest's tests failed, but not which, and its line may be far from the last.
fn behind_the_status(attempt: &Attempt, shelf: &Shelf<'_>) -> Option<Lead> {
    failed_findings(attempt).find(|finding| finding.demand == Demand::Status)?;
    let line = shelf.guests(attempt.record.boot()?)?.announced_failure()?;
    Some(Lead {
        words: Some(format!("the guest printed `{}`", line.text)),
        line: Some(line),
        boot: None,
        is_an_alarm: true,
    })
}
