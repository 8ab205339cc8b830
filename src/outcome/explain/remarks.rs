//! What is said of an outcome whatever its verdict.

use std::time::Duration;

use super::words::doubt_text;
use crate::run::judge::{Attempt, Outcome, Verdict};
use crate::run::record::{HostNeed, Miss, Passage};
use crate::run::test::Kind;

pub(crate) fn duration(attempt: &Attempt) -> Duration {
    Duration::from_millis(attempt.record.ended.saturating_sub(attempt.record.started))
}

/// The time that this run spent on its attempts.
pub(crate) fn time_spent(outcome: &Outcome) -> Duration {
    if outcome.is_reused() && outcome.criteria.kind != Kind::Script {
        Duration::ZERO
    } else {
        outcome.attempts.iter().map(duration).sum()
    }
}

/// What sets an outcome apart from one plain boot, in a word or two.
pub(crate) fn remarks(outcome: &Outcome) -> Vec<String> {
    let attempts = outcome.attempts.len();
    let passes = outcome.attempts.iter().filter(|attempt| attempt.verdict.is_pass()).count();
    let remarks = [
        (outcome.criteria.kind == Kind::Script).then(|| "script test".into()),
        outcome.is_reused().then(|| "reused".into()),
        outcome.is_resumed().then(|| "resumed".into()),
        outcome.stopped_early().then(|| "stopped early".into()),
        (attempts > 1).then(|| format!("{passes} of {attempts} attempts passed")),
    ];
    remarks.into_iter().flatten().collect()
}

fn elsewhere(need: &HostNeed) -> String {
    let reason = match need {
        HostNeed::HardLinks => {
            return "ran in a mounted copy, because it writes to a file with a second name".into();
        }
        HostNeed::RealPath { path } => {
            return format!("ran alone in the real tree, because it uses {} by that path", path.display());
        }
        HostNeed::Network => "it reaches for the outside network".into(),
        HostNeed::TapDevice => "it uses a tap device or a bridge".into(),
        HostNeed::Privileges { program } | HostNeed::Containers { program } => format!("it calls {program}"),
        HostNeed::Unknown => "it failed three times in its view, and passed three times outside".into(),
    };
    format!("ran alone on the host, because {reason}")
}

/// Why each of the test's boots was not reused, where one could have been.
pub(crate) fn misses(outcome: &Outcome) -> impl Iterator<Item = String> {
    let boots = outcome.attempts.iter().take(1).flat_map(|attempt| &attempt.record.boots);
    boots.filter_map(|boot| match (&boot.miss, &boot.unsaved) {
        (Some(Miss::NothingSaved) | None, Some(reason)) => Some(reason.clone()),
        (Some(Miss::NothingSaved), None) => Some("no pass of it is saved".into()),
        (Some(Miss::HasFailed), _) => Some("this boot has failed".into()),
        (Some(Miss::Command), _) => {
            Some("its command, its timeout, what is typed or QEMU itself has changed".into())
        }
        (Some(Miss::Environment), _) => Some("the environment has changed, and a wrapper starts QEMU".into()),
        (Some(Miss::Input { name }), _) => Some(format!("{name} has changed")),
        (None, None) => None,
    })
}

/// Whole lines on how it ran.
pub(crate) fn notes(outcome: &Outcome) -> Vec<String> {
    let mut notes = Vec::new();
    if let Some(Attempt { record, fault, doubts, .. }) = outcome.attempts.last() {
        notes.extend(record.needs_host.iter().map(elsewhere));
        notes.extend(
            record
                .left_a_crowd
                .then(|| "ran again alone, because the host was busy when it ran out of time".into()),
        );
        notes.extend(record.stayed_in_view.then(|| {
            "not tried outside its view, since it needs the project's own path; `alone = true` runs it there".into()
        }));
        notes.extend(
            record.boot().and_then(|boot| boot.unsaved.as_ref()).map(|why| format!("never reused: {why}")),
        );
        if let Some(Passage::Cold { reason }) = record.boot().and_then(|boot| boot.checkpoint.as_ref()) {
            notes.push(format!("booted cold: {reason}"));
        } else if outcome.attempts.len() > 1
            && outcome.attempts[0].record.boot().is_some_and(|boot| boot.is_resumed())
        {
            notes.push("booted cold: it failed after resuming from its checkpoint".into());
        }
        let has_booted = record.boots.iter().any(|boot| boot.started);
        let is_a_host_test =
            outcome.criteria.kind == Kind::Script && !has_booted && fault.is_none() && doubts.is_empty();
        match outcome.criteria.tool {
            _ if !is_a_host_test || outcome.verdict == Verdict::Skipped => {}
            Some(_) => notes.push("a host test: it booted nothing".into()),
            None => notes.push("a host test: it does not name QEMU, and booted nothing".into()),
        }
    }
    notes.extend_from_slice(&outcome.notes);
    notes.extend(outcome.excuse().map(|reason| format!("expected to fail: {reason}")));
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
