//! How many attempts a job gets, and what they add up to.

use super::attempt as judge;
use crate::outcome::event::{Attempt, Cause, Outcome, Verdict};
use crate::run::record::Record;
use crate::run::test::Task;
use crate::support::error::Result;
use crate::support::folders::remove;

/// Calls `run` with 1, 2 and so on. An attempt is judged here only where its verdict decides about another.
pub(crate) fn attempts(
    task: &Task,
    record: &mut Record,
    mut run: impl FnMut(u32, &mut Outcome) -> Result<Attempt>,
) -> Result<()> {
    remove(&task.file("attempts"))?;
    let (mut stall_retries, mut retries) = (task.setup.stall_retries, task.setup.policy.retries);
    for number in 1.. {
        let mut attempt = run(number, &mut record.outcome)?;
        let again = match task.setup.policy.repeat {
            // A build that fails once and passes the next time has still failed.
            _ if attempt.fault.as_ref().is_some_and(|fault| fault.cause == Cause::ImageBuild) => false,
            Some(times) => number < times,
            // In the real tree a retry would boot whatever a failed build has left there.
            None if task.job.alone && attempt.boots.is_empty() => false,
            None => {
                let stall_is_retried = stall_retries > 0 && judge::stalled(task, &attempt)?;
                let budget = if stall_is_retried { &mut stall_retries } else { &mut retries };
                *budget > 0 && {
                    *budget -= 1;
                    judge::attempt(task, &mut attempt);
                    record.attempts_judged += 1;
                    attempt.verdict != Verdict::Passed
                }
            }
        };
        record.outcome.attempts.push(attempt);
        if !again {
            break;
        }
    }
    Ok(())
}

pub(crate) fn verdict(attempts: &[Attempt], repeated: bool) -> Verdict {
    let any = |verdict| attempts.iter().any(|attempt| attempt.verdict == verdict);
    match attempts.last().map(|attempt| attempt.verdict) {
        Some(Verdict::Passed) if !repeated && (any(Verdict::Failed) || any(Verdict::Stalled)) => {
            Verdict::Flaky
        }
        // A stall on a retry does not excuse the failure before it.
        Some(_) if any(Verdict::Failed) => Verdict::Failed,
        Some(_) if repeated && any(Verdict::Stalled) => Verdict::Stalled,
        last => last.unwrap_or(Verdict::Failed),
    }
}
