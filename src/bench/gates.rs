//! Judges whether a log is complete, and whether its state counts and their growth are within their limits.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Serialize;

use super::growth::{MIN_SPAN, Series};
use super::log::VerifierLog;
use super::profile::{Limits, Positive};
use super::program::{ProgramKey, VerifiedProgram};
use super::settings::Gate;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum GateResult {
    Holds,
    Broken,
    NotJudged,
}

#[derive(Debug, Serialize)]
pub(super) struct GateFinding {
    pub(super) verdict: GateResult,
    /// What the gate required, or why it required nothing.
    pub(super) detail: String,
    /// Each line names a program that breaks the gate.
    pub(super) broken: Vec<String>,
    /// What the gate had to pass over.
    pub(super) unjudged: Vec<String>,
    pub(super) notes: Vec<String>,
}

impl GateFinding {
    pub(super) fn judged(detail: impl Into<String>, broken: impl IntoIterator<Item = String>) -> Self {
        let broken: Vec<String> = broken.into_iter().collect();
        let verdict = if broken.is_empty() { GateResult::Holds } else { GateResult::Broken };
        Self { verdict, detail: detail.into(), broken, unjudged: Vec::new(), notes: Vec::new() }
    }

    pub(super) fn not_judged(reason: impl Into<String>) -> Self {
        Self { verdict: GateResult::NotJudged, ..Self::judged(reason, None) }
    }

    /// Makes the gate required, so that anything which it could not judge breaks it.
    pub(super) fn require(&mut self) {
        if self.verdict == GateResult::NotJudged && self.unjudged.is_empty() {
            self.unjudged.push(self.detail.clone());
        }
        self.broken.extend(self.unjudged.drain(..).map(|reason| format!("required, but {reason}")));
        if !self.broken.is_empty() {
            self.verdict = GateResult::Broken;
        }
    }
}

pub(super) fn whole_log(log: &VerifierLog) -> GateFinding {
    let empty = log.programs.is_empty().then(|| {
        "the log has no measurement: no cost line, Criterion result or match of a `pattern`".to_owned()
    });
    GateFinding::judged("has measurements, and none is cut off", log.faults.iter().cloned().chain(empty))
}

pub(super) fn loads(log: &VerifierLog) -> GateFinding {
    GateFinding::judged("none failed", log.failed_loads.clone())
}

pub(super) fn self_tests(log: &VerifierLog) -> GateFinding {
    if log.self_tests.is_empty() {
        return GateFinding::not_judged("the log has no self-test");
    }
    let failed = log.self_tests.iter().filter(|(_, passed)| !passed);
    GateFinding::judged(
        format!("{} run", log.self_tests.len()),
        failed.map(|(name, _)| format!("{name} FAIL")),
    )
}

pub(super) fn sizes(
    programs: &[VerifiedProgram],
    declared: Option<&BTreeMap<String, Vec<u64>>>,
) -> GateFinding {
    let declared: Vec<ProgramKey> = (declared.into_iter().flatten())
        .flat_map(|(shape, sizes)| {
            sizes.iter().map(|&size| ProgramKey { shape: shape.clone(), size: Some(size) })
        })
        .collect();
    if declared.is_empty() {
        return GateFinding::not_judged("no sizes are declared");
    }
    let measured: BTreeSet<ProgramKey> = programs.iter().map(VerifiedProgram::key).collect();
    let missing = declared.iter().filter(|key| !measured.contains(key));
    GateFinding::judged(
        format!("{} declared", declared.len()),
        missing.map(|key| format!("{key} is declared, but missing from the log")),
    )
}

pub(super) fn states(programs: &[VerifiedProgram], limits: &Limits) -> GateFinding {
    let mut rules = Vec::new();
    rules.extend(limits.profile.height.map(|height| format!("states <= ({height} + 1) * insns")));
    rules.extend(limits.heights.iter().map(|(shape, height)| format!("height {height} for {shape}")));
    rules.extend(limits.profile.max_states.map(|most| format!("at most {most} states")));
    if rules.is_empty() {
        return GateFinding::not_judged(format!("the {} profile has no bound on states", limits.name));
    }
    if programs.iter().all(|program| program.states.is_none()) {
        return GateFinding::not_judged("the log has no states");
    }
    GateFinding::judged(
        rules.join("; "),
        programs.iter().filter_map(|program| too_many_states(program, limits)),
    )
}

fn too_many_states(program: &VerifiedProgram, limits: &Limits) -> Option<String> {
    let (states, insns) = (program.states?, program.insns?);
    if let Some(height) = limits.height(program.shape()) {
        let bound = (u128::from(height) + 1) * u128::from(insns);
        if u128::from(states) > bound {
            return Some(format!("{program} has {states} states, over ({height} + 1) * {insns} = {bound}"));
        }
    }
    let most = limits.profile.max_states.filter(|&most| states > most)?;
    Some(format!("{program} has {states} states, over the limit of {most}"))
}

pub(super) fn growth(series: &[Series], limits: &Limits) -> GateFinding {
    let Some(Positive(limit)) = limits.profile.max_exponent else {
        return GateFinding::not_judged(format!("the {} profile has no max_exponent", limits.name));
    };
    let gated = || series.iter().filter(|series| series.metric.is_verifier_cost() && !series.unrelated);
    if gated().all(|series| series.fit.is_none()) {
        return GateFinding::not_judged(format!("no shape has costs at sizes a factor of {MIN_SPAN} apart"));
    }
    let broken = gated().filter_map(|Series { shape, metric, points, fit, .. }| {
        let exponent =
            fit.map(|fit| fit.exponent.max(fit.tail_exponent)).filter(|&steepest| steepest > limit)?;
        let (size, cost) = points.last()?;
        Some(format!(
            "{shape}: {metric} grows as size^{exponent:.2}, over {limit}, to {cost:.0} at size {size}"
        ))
    });
    let unfitted: BTreeSet<&str> =
        gated().filter(|series| series.fit.is_none()).map(|series| series.shape.as_str()).collect();
    let unrelated = series.iter().any(|series| series.unrelated);
    GateFinding {
        notes: unrelated
            .then(|| "unlabelled programs are no shape, and are not fitted".into())
            .into_iter()
            .collect(),
        unjudged: unfitted.iter().map(|shape| format!("{shape} has too few sizes to fit")).collect(),
        ..GateFinding::judged(format!("exponent <= {limit}"), broken)
    }
}

impl fmt::Display for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
