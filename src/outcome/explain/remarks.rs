//! What is said of an outcome whatever its verdict.

use std::time::Duration;

use super::words::doubt_text;
use crate::run::judge::{Attempt, Outcome, Verdict};
use crate::run::test::Kind;

pub(crate) fn duration(attempt: &Attempt) -> Duration {
    Duration::from_millis(attempt.record.ended.saturating_sub(attempt.record.started))
}

/// The time that this run spent on its attempts.
pub(crate) fn time_spent(outcome: &Outcome) -> Duration {
    if outcome.is_reused() { Duration::ZERO } else { outcome.attempts.iter().map(duration).sum() }
}

/// What sets an outcome apart from one plain boot, in a word or two.
pub(crate) fn remarks(outcome: &Outcome) -> Vec<String> {
    let attempts = outcome.attempts.len();
    let passes = outcome.attempts.iter().filter(|attempt| attempt.verdict.is_pass()).count();
    let remarks = [
        (outcome.criteria.kind == Kind::Script).then(|| "script test".into()),
        outcome.is_reused().then(|| "reused".into()),
        outcome.stopped_early().then(|| "stopped early".into()),
        (attempts > 1).then(|| format!("{passes} of {attempts} attempts passed")),
    ];
    remarks.into_iter().flatten().collect()
}

/// Whole lines on how it ran.
pub(crate) fn notes(outcome: &Outcome) -> Vec<String> {
    let mut notes = Vec::new();
    if let Some(Attempt { record, fault, doubts, .. }) = outcome.attempts.last() {
        notes.extend(
            record.needs_host.iter().map(|need| format!("ran alone on the host, because {}", need.reason)),
        );
        notes.extend(
            record.boot().and_then(|boot| boot.unsaved.as_ref()).map(|why| format!("never reused: {why}")),
        );
        let has_booted = record.boots.iter().any(|boot| boot.started);
        if outcome.criteria.kind == Kind::Script && !has_booted && fault.is_none() && doubts.is_empty() {
            notes.push("a host test: it does not name QEMU, and booted nothing".into());
        }
    }
    notes.extend_from_slice(&outcome.notes);
    let excuse =
        outcome.criteria.expected_failure.iter().filter(|_| outcome.verdict == Verdict::ExpectedFailure);
    notes.extend(excuse.map(|reason| format!("expected to fail: {reason}")));
    notes
}

/// The doubts about a pass: the markers', and the judge's.
pub(crate) fn warnings(outcome: &Outcome) -> Vec<String> {
    let Some(attempt) = outcome.deciding().filter(|_| outcome.verdict.is_pass()) else { return Vec::new() };
    let of_markers = attempt.judgement.iter().flat_map(|judgement| judgement.warnings.clone());
    of_markers.chain(doubts(attempt)).collect()
}

pub(crate) fn doubts(attempt: &Attempt) -> Vec<String> {
    attempt.doubts.iter().map(|doubt| doubt_text(doubt, &attempt.record)).collect()
}
