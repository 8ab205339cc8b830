//! Puts one set through the gate.

use super::examples::Effort;
use super::mutants::{self, ExpectedFault, Mutant};
use super::pool::Pool;
use super::remark::Remark;
use super::synthetic::Synthetic;
use super::{hollow, lint, solve};
use crate::markers::judge::verdict::{self, BootFacts, SetJudgement};
use crate::markers::matching::grep::Matching;
use crate::markers::set::MarkerSet;
use crate::support::error::Result;

/// What the gate found in one set. It passes if there is no failure.
#[derive(Debug, Default)]
pub(crate) struct GateFindings {
    pub(crate) assertions: usize,
    /// How many were judged.
    pub(crate) mutants: usize,
    pub(crate) failures: Vec<Remark>,
    pub(crate) warnings: Vec<Remark>,
}

pub(super) type Asserter<'a> = &'a dyn Fn(&MarkerSet, &dyn BootFacts) -> Result<SetJudgement>;

impl MarkerSet {
    pub(crate) fn audit(&self, matching: &Matching) -> Result<GateFindings> {
        audit(self, matching, &verdict::decide)
    }
}

pub(super) fn audit(set: &MarkerSet, matching: &Matching, asserter: Asserter<'_>) -> Result<GateFindings> {
    MarkerSet::check_patterns(&[set], matching)?;
    let (pool, solution) = synthesise(set, matching)?;
    let mut audit = GateFindings { assertions: set.assertions.len(), ..GateFindings::default() };
    audit.failures = lint::defects(set, &pool);
    audit.warnings = lint::oddities(set, &pool);
    match solution {
        // Without a report and a session that hold, there is no accepted boot to break.
        Ok(_)
            if !pool.shell.defects.is_empty()
                || pool.trials.values().any(|trial| trial.samples.is_empty()) => {}
        Ok(accepted) => {
            for mutant in mutants::of(set, &pool, &accepted) {
                audit.mutants +=
                    usize::from(matches!(mutant.expected, ExpectedFault::Fails(_) | ExpectedFault::Stalls));
                let verdict = asserter(set, &mutant.boot.observe(&pool))?;
                audit.failures.extend(misjudged(set, &mutant, &verdict));
            }
        }
        Err(conflict) => {
            let remark = conflict.remark(set);
            if audit.failures.iter().all(|defect| defect.location != remark.location) {
                audit.failures.push(remark);
            }
        }
    }
    audit.warnings.extend(hollow::echoes(set, matching)?);
    if audit.failures.is_empty() {
        audit.warnings.extend(hollow::firmware(set, matching)?);
    }
    audit.warnings.sort_by(|left, right| left.location.cmp(&right.location));
    audit.failures.sort_by(|left, right| left.location.cmp(&right.location));
    Ok(audit)
}

/// Most sets need only a few lines for each marker.
pub(super) fn synthesise(
    set: &MarkerSet,
    matching: &Matching,
) -> Result<(Pool, Result<Synthetic, solve::Conflict>)> {
    let mut pool = Pool::new(set, matching)?;
    let mut solution = solve::accepted_boot(set, &pool);
    if solution.is_err() || set.markers().any(|(index, _)| pool.lines_matching(index).is_empty()) {
        pool.add_examples(Effort::Thorough, matching)?;
        pool.add_shared_lines(matching)?;
        solution = solve::accepted_boot(set, &pool);
    }
    Ok((pool, solution))
}

fn misjudged(set: &MarkerSet, mutant: &Mutant, verdict: &SetJudgement) -> Option<Remark> {
    let faults = match verdict {
        SetJudgement::Stalled => None,
        SetJudgement::Judged(faults) => Some(faults),
    };
    let failed = |index: usize| faults.map(|faults| faults[index].is_some());
    let (index, finding) = match mutant.expected {
        ExpectedFault::Passes => {
            ((0..set.assertions.len()).find(|&index| failed(index) != Some(false))?, "does not hold")
        }
        ExpectedFault::Holds(index) if failed(index) != Some(false) => (index, "does not hold"),
        ExpectedFault::Fails(index) if failed(index) != Some(true) => (index, "does not fail"),
        ExpectedFault::Stalls if faults.is_some() => (0, "is judged, and no stall is reported,"),
        _ => return None,
    };
    let remedy = "the asserter is at fault, not the set: please report this";
    Some(Remark::on(set, index, format!("{finding} with {}", mutant.change), Some(remedy)))
}
