//! Gives one attempt its verdict, from its recipe's own and from its markers.

use serde::{Deserialize, Serialize};

use super::boots;
use super::finding::{Doubt, Fault, Verdict};
use crate::markers::{self, Judgement, Log, MarkerSet, Matching};
use crate::run::record::{Ending, Mishap, Record};
use crate::run::test::{Criteria, MarkerRole};
use crate::suite::ToolVerdict;
use crate::support::error::Result;

/// A record, and what was found in it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Attempt {
    pub(crate) verdict: Verdict,
    /// `None` for a pass, and for a skip.
    pub(crate) fault: Option<Fault>,
    pub(crate) doubts: Vec<Doubt>,
    /// What the markers gave, where they had a say.
    pub(crate) judgement: Option<Judgement>,
    pub(crate) record: Record,
}

impl Attempt {
    /// It has failed until it is judged.
    pub(crate) fn unjudged(record: Record) -> Self {
        Self { verdict: Verdict::Failed, fault: None, doubts: Vec::new(), judgement: None, record }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Judge<'a> {
    pub(crate) criteria: &'a Criteria,
    /// The criteria's marker set.
    pub(crate) set: Option<&'a MarkerSet>,
    pub(crate) matching: &'a Matching,
}

impl Judge<'_> {
    /// A log that cannot be read is a fault like any other.
    pub(crate) fn attempt(self, record: Record) -> Attempt {
        self.try_attempt(record.clone()).unwrap_or_else(|error| Attempt {
            fault: Some(Fault::Mishap(Mishap::from(&error))),
            ..Attempt::unjudged(record)
        })
    }

    pub(crate) fn try_attempt(self, record: Record) -> Result<Attempt> {
        let mut attempt = Attempt::unjudged(record);
        attempt.fault = boots::examine(self.criteria, self.set, &attempt.record, &mut attempt.doubts);
        if attempt.record.tool_verdict == Some(ToolVerdict::Skipped)
            && !matches!(attempt.fault, Some(Fault::Mishap(_)))
        {
            return Ok(Attempt { verdict: Verdict::Skipped, ..Attempt::unjudged(attempt.record) });
        }
        if attempt.fault.as_ref().is_none_or(Fault::may_be_the_guests) {
            self.read_logs(&mut attempt)?;
        }
        if attempt.fault.is_none() && !attempt.record.broken_gates.is_empty() {
            attempt.fault = Some(Fault::Gate);
        }
        attempt.verdict = match attempt.fault {
            None => Verdict::Passed,
            Some(Fault::Stall) => Verdict::Stalled,
            Some(_) => Verdict::Failed,
        };
        Ok(attempt)
    }

    fn read_logs(self, Attempt { record, fault, doubts, judgement, .. }: &mut Attempt) -> Result<()> {
        let (Some(status), logs) = (record.status(), record.logs()) else { return Ok(()) };
        let Some(set) = self.set else {
            if markers::stalled(logs.path(Log::Kernel), status, self.matching)? {
                *fault = Some(Fault::Stall);
            }
            return Ok(());
        };
        // A script that failed before any boot has left the markers nothing to add.
        if fault.is_some() && record.boots.is_empty() {
            return Ok(());
        }
        let found = set.judge(logs, status, self.matching)?;
        let ran_its_course = matches!(record.ending(), Ending::Exited | Ending::TimedOut);
        if found.stalled {
            *fault = Some(Fault::Stall);
        } else if found.passed() {
            if record.ending() == Ending::FailedEarly {
                *fault = Some(Fault::ForbiddenLineLost);
            }
        } else if self.criteria.marker_role == MarkerRole::Explains && fault.is_none() && ran_its_course {
            // Reading a recipe explains it, and only running it judges it.
            let failed = found.assertions.into_iter().filter(|finding| !finding.held);
            doubts.extend(failed.map(|finding| Doubt::LiftedMarkerFails { directive: finding.directive }));
            return Ok(());
        } else if record.is_of_one_boot || fault.is_none() {
            // A proof's markers say more than make's status does.
            *fault = Some(Fault::Markers);
        }
        *judgement = Some(found);
        Ok(())
    }
}
