//! A test's verdict: what its attempts add up to.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::attempt::Attempt;
use super::finding::{Fault, Verdict};
use crate::run::record::{Boot, Ending, Mishap};
use crate::run::test::Criteria;
use crate::suite::ToolVerdict;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub(crate) target: String,
    #[serde(flatten)]
    pub(crate) criteria: Criteria,
    pub(crate) verdict: Verdict,
    /// A fault of no one attempt, such as a failed shared build.
    pub(crate) fault: Option<Fault>,
    /// The output that shows that fault.
    pub(crate) build_log: Option<PathBuf>,
    /// In order.
    pub(crate) attempts: Vec<Attempt>,
    /// Further files to keep with the evidence, such as a benchmark's table and its plot.
    pub(crate) artifacts: Vec<PathBuf>,
    /// Lines worth showing whatever the verdict, such as a benchmark's figures.
    pub(crate) notes: Vec<String>,
}

impl Outcome {
    /// It has failed until it is concluded.
    pub(crate) fn new(target: &str, criteria: Criteria) -> Self {
        let (fault, build_log, attempts, artifacts, notes) = Default::default();
        let (target, verdict) = (target.to_owned(), Verdict::Failed);
        Self { target, criteria, verdict, fault, build_log, attempts, artifacts, notes }
    }

    pub(crate) fn with_mishap(self, mishap: Mishap, build_log: Option<PathBuf>) -> Self {
        Self { fault: Some(Fault::Mishap(mishap)), build_log, ..self }
    }

    /// Gives it its verdict, once each attempt has its own.
    pub(crate) fn conclude(&mut self) {
        self.fault.take_if(|fault| *fault == Fault::UnexpectedPass);
        self.verdict = match (self.sum(), &self.criteria.expected_failure) {
            _ if self.fault.is_some() => Verdict::Failed,
            (Verdict::Skipped, _) => Verdict::Skipped,
            (Verdict::Passed, _) if self.has_failed_as_its_tool_expects() => Verdict::ExpectedFailure,
            (sum, Some(_)) if sum.is_pass() => {
                self.fault = Some(Fault::UnexpectedPass);
                Verdict::Failed
            }
            (_, Some(_)) if self.is_excusable() => Verdict::ExpectedFailure,
            (sum, _) => sum,
        };
    }

    fn sum(&self) -> Verdict {
        let any = |verdict| self.attempts.iter().any(|attempt| attempt.verdict == verdict);
        match self.attempts.last().map(|attempt| attempt.verdict) {
            None => Verdict::Failed,
            Some(_) if !any(Verdict::Failed) && !any(Verdict::Stalled) => {
                if any(Verdict::Skipped) {
                    Verdict::Skipped
                } else {
                    Verdict::Passed
                }
            }
            Some(Verdict::Passed) if !self.criteria.is_repeated => Verdict::Flaky,
            // A stall on a retry does not excuse the failure before it.
            Some(_) if any(Verdict::Failed) => Verdict::Failed,
            Some(_) => Verdict::Stalled,
        }
    }

    fn has_failed_as_its_tool_expects(&self) -> bool {
        self.attempts.iter().any(|attempt| attempt.record.tool_verdict == Some(ToolVerdict::FailedAsExpected))
    }

    /// Why its failure was expected, if that is its verdict.
    pub(crate) fn excuse(&self) -> Option<&str> {
        let reason = self.criteria.expected_failure.as_deref().unwrap_or("it has `should_fail`");
        (self.verdict == Verdict::ExpectedFailure).then_some(reason)
    }

    /// Whether the guest itself failed, which is all that `expect_failure` may excuse.
    fn is_excusable(&self) -> bool {
        let is_the_guests = |attempt: &Attempt| {
            attempt.fault.as_ref().is_none_or(Fault::may_be_the_guests)
                && attempt.record.boots.last().is_some_and(|boot| boot.started)
        };
        !self.attempts.is_empty() && self.attempts.iter().all(is_the_guests)
    }

    /// The index of the attempt that gave it its verdict.
    pub(crate) fn deciding_index(&self) -> Option<usize> {
        let is_excused = self.verdict == Verdict::ExpectedFailure;
        let decides =
            |attempt: &Attempt| attempt.verdict == self.verdict || is_excused && !attempt.verdict.is_pass();
        self.attempts.iter().rposition(decides).or(self.attempts.len().checked_sub(1))
    }

    pub(crate) fn deciding(&self) -> Option<&Attempt> {
        self.deciding_index().map(|index| &self.attempts[index])
    }

    /// A proof's latest boot.
    pub(crate) fn boot(&self) -> Option<&Boot> {
        self.attempts.iter().rev().find_map(|attempt| attempt.record.boot())
    }

    pub(crate) fn is_reused(&self) -> bool {
        let of_a_script =
            self.attempts.last().filter(|last| !last.record.is_of_one_boot).map(|last| &last.record.boots);
        self.boot().is_some_and(|boot| boot.reused)
            || of_a_script.is_some_and(|boots| !boots.is_empty() && boots.iter().all(|boot| boot.reused))
    }

    pub(crate) fn is_resumed(&self) -> bool {
        self.boot().is_some_and(Boot::is_resumed)
    }

    pub(crate) fn stopped_early(&self) -> bool {
        self.attempts.iter().any(|attempt| attempt.record.ending() == Ending::StoppedEarly)
    }

    /// Whether the run ended before it was judged.
    pub(crate) fn is_unfinished(&self) -> bool {
        matches!(self.fault, Some(Fault::Mishap(Mishap::Unfinished { .. })))
    }
}
