//! Finds out whether a failure is the view's fault, for the kinds of fault that nothing shows directly.

use crate::run::judge::{Attempt, Fault, Verdict};
use crate::run::record::Ending;

/// Where the test runs after its first failure: `true` is outside its view. It must pass each time there and fail
/// each time inside. A test that fails at random does that once in 32 times at most, and one that fails by turns, or
/// only at first, never does.
pub(super) const TRIALS: [bool; 5] = [true, true, false, false, true];

/// Whether the first trial is worth its time. It is not where the guest's own log explains the failure.
pub(super) fn may_be_the_views_fault(attempt: &Attempt) -> bool {
    let record = &attempt.record;
    let is_cut = record.mishap.is_some() || record.boots.iter().any(|boot| boot.mishap.is_some());
    if attempt.verdict == Verdict::Passed || is_cut || record.missing_program.is_some() {
        return false;
    }
    if !record.boots.iter().any(|boot| boot.started) {
        return !matches!(attempt.fault, Some(Fault::NoBoot { refused: None }));
    }
    // A shell gives these to a program that it cannot start.
    let has_run = !matches!(record.status(), Some(126 | 127));
    // Something outside the test has ended a proof's QEMU.
    let is_killed = record.boot().is_some_and(|boot| boot.killed_by.is_some());
    if is_killed || matches!(attempt.fault, Some(Fault::Killed { .. })) {
        return false;
    }
    let is_the_guests = attempt.verdict == Verdict::Stalled
        || record.ending() != Ending::Exited && record.recipe_status.is_none_or(|status| status == 0)
        || record.is_of_one_boot
            && has_run
            && attempt.judgement.as_ref().is_some_and(|judgement| !judgement.passed());
    record.called_a_closed_port || (!is_the_guests && record.recipe_status.is_some_and(|status| status != 0))
}

/// A test that fails in two ways is flaky.
pub(super) fn fail_alike(one: &Attempt, other: &Attempt) -> bool {
    let way = |attempt: &Attempt| {
        let record = &attempt.record;
        (
            attempt.verdict,
            attempt.fault.as_ref().map(std::mem::discriminant),
            record.recipe_status,
            record.boots.len(),
        )
    };
    way(one) == way(other)
}
