//! The rules that turn what a boot printed into a verdict. Saved logs and the gate's mutants both go through them.

use super::dialogue::Dialogue;
use super::fault::MarkerFault;
use crate::markers::cases::Cases;
use crate::markers::logs::{ByLog, Log, TIMED_OUT};
use crate::markers::measures::MeasureRule;
use crate::markers::set::{Check, Marker, MarkerSet, Sense};
use crate::support::error::Result;

/// What the rules ask about a boot. A marker is named by its index among the assertions.
pub(crate) trait BootFacts {
    fn status(&self) -> u8;

    /// Whether the log is empty; `None` if it does not exist.
    fn is_empty(&self, log: Log) -> Option<bool>;

    /// Those of these logs that exist.
    fn existing(&self, logs: &[Log]) -> Vec<Log> {
        logs.iter().copied().filter(|log| self.is_empty(*log).is_some()).collect()
    }

    /// Whether the logs show the guest's first sign of life.
    fn started(&self) -> Result<bool>;

    /// How many lines of an existing log match. For `require` and `forbid`, 1 may stand for more.
    fn count(&self, marker: usize, log: Log) -> Result<u64>;

    /// The first line of an existing log that matches, from line `from` on.
    fn find(&self, marker: usize, log: Log, from: u64) -> Result<Option<u64>>;

    /// Whether an existing log has a whole report with no failed case.
    fn cases_hold(&self, index: usize, cases: &Cases) -> Result<bool>;

    /// Whether the logs have a number for this rule, and none out of its bounds.
    fn measure_holds(&self, index: usize, rule: &MeasureRule) -> Result<bool>;

    fn dialogue(&self) -> Result<&Dialogue>;

    /// The first line of the kernel log that comes after this command. `None` if the command never ended.
    fn after_command(&self, command: usize) -> Result<Option<u64>>;
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum SetJudgement {
    Stalled,
    /// For each assertion, why it failed.
    Judged(Vec<Option<MarkerFault>>),
}

pub(crate) fn decide(set: &MarkerSet, boot: &dyn BootFacts) -> Result<SetJudgement> {
    if set.can_stall() && boot.status() == TIMED_OUT && !boot.started()? {
        return Ok(SetJudgement::Stalled);
    }
    let mut steps = Steps { boot, lines: vec![[None; Log::ALL.len()]; set.assertions.len()] };
    let faults = set.assertions.iter().enumerate().map(|(index, assertion)| match &assertion.check {
        Check::Status { accepted, .. } => {
            Ok((!accepted.contains(&boot.status())).then_some(MarkerFault::Status))
        }
        check if !check.logs().is_empty() && boot.existing(check.logs()).is_empty() => {
            Ok(Some(MarkerFault::NoLog))
        }
        Check::File { logs, nonempty } => {
            let has_text = logs.iter().any(|log| boot.is_empty(*log) == Some(false));
            Ok((*nonempty && !has_text).then_some(MarkerFault::EmptyLog))
        }
        Check::Command(_) | Check::Output(_) => Ok(boot.dialogue()?.fault(index)),
        Check::Measure(rule) => Ok((!boot.measure_holds(index, rule)?).then_some(MarkerFault::Measure)),
        Check::Cases(cases) => Ok((!boot.cases_hold(index, cases)?).then_some(MarkerFault::Cases)),
        Check::Marker(marker) => {
            let logs = boot.existing(marker.target.logs);
            if logs.is_empty() {
                return Ok(Some(MarkerFault::NoLog));
            }
            if marker.sense == Sense::Then {
                return steps.follow(set, index, marker, &logs);
            }
            let count = logs.iter().map(|&log| boot.count(index, log)).sum::<Result<u64>>()?;
            Ok((!marker.sense.accepts(count)).then_some(MarkerFault::Count(count)))
        }
    });
    faults.collect::<Result<_>>().map(SetJudgement::Judged)
}

/// The line that satisfied each `then` so far, on each log.
struct Steps<'a> {
    boot: &'a dyn BootFacts,
    lines: Vec<ByLog<Option<u64>>>,
}

impl Steps<'_> {
    fn follow(
        &mut self,
        set: &MarkerSet,
        index: usize,
        marker: &Marker,
        logs: &[Log],
    ) -> Result<Option<MarkerFault>> {
        let mut fault = MarkerFault::Unreached(marker.follows[0].1);
        for &(log, before) in marker.follows.iter().filter(|(log, _)| logs.contains(log)) {
            let from = match (set.marker(before), set.assertions[before].check.command()) {
                (_, Some(command)) => self.boot.after_command(command)?,
                (Some(Marker { sense: Sense::Require, .. }), _) => {
                    self.boot.find(before, log, 0)?.map(|line| line + 1)
                }
                _ => self.lines[before][log as usize].map(|line| line + 1),
            };
            if let Some(from) = from {
                self.lines[index][log as usize] = self.boot.find(index, log, from)?;
                fault = MarkerFault::NotAfter(log, from.saturating_sub(1));
            }
        }
        Ok((self.lines[index] == [None; Log::ALL.len()]).then_some(fault))
    }
}
