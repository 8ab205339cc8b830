//! Gives one attempt its verdict, from its recipe's own and from its markers.

use crate::markers::{self, Judgement};
use crate::outcome::event::{Attempt, Cause, Ending, Verdict};
use crate::run::record::fault_from;
use crate::run::test::{MarkerRole, Task};
use crate::support::error::{Error, Result};

/// Whether the recipe's own failure is all that is wrong, so that the logs may explain it.
fn is_open_to_markers(attempt: &Attempt) -> bool {
    attempt
        .fault
        .as_ref()
        .is_none_or(|fault| matches!(fault.cause, Cause::Command | Cause::Harness | Cause::Crash))
}

pub(crate) fn stalled(task: &Task, attempt: &Attempt) -> Result<bool> {
    match (&attempt.kernel_log, attempt.status) {
        (Some(log), Some(status)) if task.job.proof().is_some() && is_open_to_markers(attempt) => {
            Ok(task.marker_set()?.is_none_or(|set| set.can_stall())
                && markers::stalled(Some(log), status, &task.setup.matching)?)
        }
        _ => Ok(false),
    }
}

pub(crate) fn attempt(task: &Task, attempt: &mut Attempt) {
    attempt.verdict = decide(task, attempt).unwrap_or_else(|error| {
        attempt.fault = Some(fault_from(Cause::Launch, &error));
        Verdict::Failed
    });
}

fn decide(task: &Task, attempt: &mut Attempt) -> Result<Verdict> {
    let Some(status) = attempt.status.filter(|_| is_open_to_markers(attempt)) else {
        return Ok(Verdict::Failed);
    };
    let by_the_recipe = if attempt.fault.is_none() { Verdict::Passed } else { Verdict::Failed };
    let is_proof = task.job.proof().is_some();
    let Some(set) = task.marker_set()?.filter(|_| is_proof || attempt.joined_log.is_some()) else {
        if !stalled(task, attempt)? {
            return Ok(by_the_recipe);
        }
        (attempt.fault, attempt.judgement) =
            (None, Some(Judgement { stalled: true, ..Judgement::default() }));
        return Ok(Verdict::Stalled);
    };
    let judgement = set.judge(&attempt.logs(), status, &task.setup.matching)?;
    let verdict = match (judgement.stalled, judgement.passed()) {
        (true, _) => Verdict::Stalled,
        (_, true) if attempt.ending == Ending::FailedEarly => {
            return Err(Error::new("the boot was ended for a forbidden line that its log does not show"));
        }
        (_, true) => by_the_recipe,
        // Reading a recipe explains it, and only running it judges it.
        (_, false)
            if task.job.marker_role == MarkerRole::Explains
                && by_the_recipe == Verdict::Passed
                && matches!(attempt.ending, Ending::Exited | Ending::TimedOut) =>
        {
            let failed = judgement.assertions.iter().filter(|finding| !finding.held);
            let doubts = failed.map(|finding| {
                format!("the recipe passed, though `{}`, as read from it, fails", finding.directive)
            });
            attempt.warnings.extend(doubts.filter(|_| !attempt.boots.is_empty()));
            return Ok(Verdict::Passed);
        }
        (_, false) => Verdict::Failed,
    };
    if !judgement.passed() && is_proof {
        // The markers say more than make's status does.
        attempt.fault = None;
    }
    attempt.judgement = Some(judgement);
    Ok(verdict)
}
