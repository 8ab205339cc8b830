//! Checks that a recorded verdict follows from its logs, and from the boots that the journal shows.

use std::collections::HashMap;

use super::journal::broken;
use crate::markers::{Judgement, Matching};
use crate::run::events::Event;
use crate::run::judge::{Judge, Outcome, Verdict};
use crate::run::record::Ending;
use crate::run::test::Kind;
use crate::support::error::Result;

#[derive(Clone, Copy, PartialEq)]
enum BootState {
    Launching,
    Running { pid: u32 },
    Exited { status: u8 },
}

/// The boots of the targets that have no verdict yet.
#[derive(Default)]
pub(super) struct Audit(HashMap<String, HashMap<u32, BootState>>);

impl Audit {
    pub(super) fn follow(&mut self, event: &Event) -> Result<()> {
        let (target, attempt, before, after) = match *event {
            Event::Launching { ref target, attempt, .. } => (target, attempt, None, BootState::Launching),
            Event::Running { ref target, attempt, pid } => {
                (target, attempt, Some(BootState::Launching), BootState::Running { pid })
            }
            Event::Exited { ref target, attempt, pid, status } => {
                (target, attempt, Some(BootState::Running { pid }), BootState::Exited { status })
            }
            _ => return Ok(()),
        };
        if self.0.entry(target.clone()).or_default().insert(attempt, after) != before {
            return Err(broken(format!("attempt {attempt} of {target} skips or repeats a state")));
        }
        Ok(())
    }

    /// The outcome's paths must lead to its logs.
    pub(super) fn check(&mut self, outcome: &Outcome, matching: &Matching) -> Result<()> {
        let boots = self.0.remove(&outcome.target).unwrap_or_default();
        let refuse = |why: &str| Err(broken(format!("the verdict of {} {why}", outcome.target)));
        // A failure needs no support, and a set that does not parse may be the reason for it.
        let claims = outcome
            .attempts
            .iter()
            .filter(|attempt| !attempt.verdict.is_failure() || attempt.judgement.is_some());
        let set = claims.clone().next().map(|_| outcome.criteria.marker_set()).transpose()?.flatten();
        let judge = Judge { criteria: &outcome.criteria, set: set.as_ref(), matching };
        for attempt in claims {
            let (again, record) = (judge.try_attempt(attempt.record.clone())?, &attempt.record);
            if let Some(recorded) = &attempt.judgement
                && !again.judgement.is_some_and(|found| agree(&found, recorded))
            {
                return refuse("is not what its markers give on its logs");
            }
            if attempt.verdict.is_failure()
                || (attempt.verdict, again.verdict) == (Verdict::Skipped, Verdict::Skipped)
            {
                continue;
            }
            if again.verdict != Verdict::Passed || attempt.fault.is_some() {
                return refuse("rests on an attempt that did not pass");
            }
            let was_seen = |state: &BootState| match *state {
                BootState::Exited { status } => {
                    record.ending() != Ending::Exited || record.status().is_none_or(|own| own == status)
                }
                _ => false,
            };
            if outcome.criteria.kind == Kind::Proof && !outcome.is_reused() && !boots.values().any(was_seen) {
                return refuse("rests on a boot that the journal does not show");
            }
        }
        let mut again = outcome.clone();
        again.conclude();
        // The first records called a pass after a stall a plain pass.
        let has_only_stalled = outcome.attempts.iter().all(|attempt| attempt.verdict != Verdict::Failed);
        let follows = again.verdict == outcome.verdict
            || again.verdict.is_pass() && outcome.verdict.is_pass() && has_only_stalled;
        if follows || outcome.verdict.is_failure() {
            Ok(())
        } else {
            refuse("does not follow from its attempts")
        }
    }
}

/// The wording of explanations may change between versions, so it is not compared.
fn agree(found: &Judgement, recorded: &Judgement) -> bool {
    let held =
        |judgement: &Judgement| judgement.assertions.iter().map(|finding| finding.held).collect::<Vec<_>>();
    let cases = |judgement: &Judgement| {
        Vec::from_iter(judgement.cases.iter().map(|case| (case.name.clone(), case.verdict)))
    };
    found.stalled == recorded.stalled
        && held(found) == held(recorded)
        && cases(found) == cases(recorded)
        && found.measures == recorded.measures
}
