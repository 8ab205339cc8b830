//! The run as the page holds it. Users' text is already spelled out by `visible`, and is not yet escaped.

use std::collections::HashMap;

use serde::Serialize;

use super::focus::FocusedLine;
use super::images::{self, Image};
use super::logs::{Marked, Output, SizeLimits};
use super::timeline::{self, Bar};
use crate::markers::Finding;
use crate::outcome::explain::{
    Diagnosis, Explained, duration, named_logs, notes, remarks, time_spent, told_findings, warnings,
};
use crate::outcome::report::finished::FinishedRun;
use crate::registry::Reason;
use crate::run::judge::{Attempt, Outcome, Verdict};
use crate::run::record::Ending;
use crate::run::test::Kind;
use crate::support::error::Result;
use crate::support::text::{clipped, visible};

const LONGEST_LINE: usize = 2000;

#[derive(Serialize)]
pub(super) struct PageData {
    slots: Vec<Vec<Bar>>,
    pub(super) results: Vec<ShownResult>,
    skipped: Vec<ShownSkip>,
    /// Each is a target, and one of its checks that cannot fail.
    weaknesses: Vec<[String; 2]>,
}

#[derive(Serialize)]
struct ShownSkip {
    target: String,
    reason: Reason,
    detail: String,
    remedy: String,
}

#[derive(Serialize)]
pub(super) struct ShownResult {
    pub(super) target: String,
    kind: Kind,
    verdict: Verdict,
    /// With its builds.
    milliseconds: u128,
    remarks: Vec<String>,
    /// `None` unless it fails the run.
    pub(super) headline: Option<String>,
    pub(super) advice: Vec<String>,
    /// The run ended before it was judged.
    pub(super) unfinished: bool,
    pub(super) notes: Vec<String>,
    command: String,
    harness: Option<String>,
    /// The index of the attempt that gave the verdict.
    pub(super) deciding: Option<usize>,
    pub(super) attempts: Vec<ShownAttempt>,
    /// What make printed, where nothing was attempted.
    pub(super) build: Option<Output>,
    plots: Vec<Image>,
    pub(super) screenshots: Vec<Image>,
}

#[derive(Serialize)]
pub(super) struct ShownAttempt {
    verdict: Verdict,
    status: Option<u8>,
    ending: Ending,
    milliseconds: u128,
    /// Why it failed, and then the advice.
    failure: Vec<String>,
    /// Each is a name and its value.
    measures: Vec<(String, f64)>,
    pub(super) assertions: Vec<ShownAssertion>,
    pub(super) cases: Vec<ShownCase>,
    #[serde(flatten)]
    pub(super) output: Output,
}

#[derive(Serialize)]
pub(super) struct ShownAssertion {
    pub(super) held: bool,
    pub(super) directive: String,
    pub(super) location: String,
    comment: Option<String>,
    pub(super) explanation: Vec<String>,
    /// The line that a click on it leads to.
    #[serde(flatten)]
    place: Option<FocusedLine>,
}

/// One of the tests that a guest runs and reports in its log.
#[derive(Serialize)]
pub(super) struct ShownCase {
    pub(super) name: String,
    /// `passed`, `failed` or `skipped`.
    pub(super) verdict: &'static str,
    #[serde(flatten)]
    pub(super) place: FocusedLine,
}

impl ShownCase {
    pub(super) fn failed(&self) -> bool {
        self.verdict == "failed"
    }
}

impl PageData {
    pub(super) fn of(run: &FinishedRun) -> Result<Self> {
        let (plan, budget) = (&run.seal.plan, SizeLimits::of(run));
        let skipped = plan.skipped.iter().map(|(target, skipped)| ShownSkip {
            target: visible(target),
            reason: skipped.reason,
            detail: visible(&skipped.detail),
            remedy: visible(&skipped.remedy),
        });
        let weaknesses = (plan.weaknesses.iter()).flat_map(|(target, found)| {
            found.iter().map(|check| [visible(target), visible(&check.to_string())])
        });
        let mut busy = HashMap::new();
        for edge in &run.edges {
            *busy.entry(edge.label.as_str()).or_default() += edge.ended.saturating_sub(edge.started);
        }
        Ok(Self {
            slots: timeline::slots(run),
            results: run.results.iter().map(|one| result(run, budget, &busy, one)).collect::<Result<_>>()?,
            skipped: skipped.collect(),
            weaknesses: weaknesses.collect(),
        })
    }
}

/// `busy` holds the milliseconds that each target's own edges took.
fn result(
    run: &FinishedRun,
    budget: SizeLimits,
    busy: &HashMap<&str, u64>,
    Explained { outcome, diagnosis, attempts }: &Explained,
) -> Result<ShownResult> {
    let build = outcome
        .build_log
        .as_deref()
        .map(|log| Marked::build(log, diagnosis.as_ref()).read(run, budget.failed));
    let attempts = outcome.attempts.iter().zip(attempts);
    let attempts = attempts.map(|(tried, failure)| attempt(run, budget, outcome, tried, failure.as_ref()));
    let argv =
        outcome.boot().map(|boot| &boot.argv).or(outcome.attempts.last().map(|last| &last.record.argv));
    let busy = busy.get(outcome.target.as_str()).copied().unwrap_or_default();
    Ok(ShownResult {
        target: visible(&outcome.target),
        kind: outcome.criteria.kind,
        verdict: outcome.verdict,
        milliseconds: time_spent(outcome).as_millis().max(busy.into()),
        remarks: remarks(outcome),
        headline: diagnosis.as_ref().map(|diagnosis| visible(&diagnosis.headline)),
        advice: lines(diagnosis.iter().flat_map(told)),
        unfinished: outcome.is_unfinished(),
        notes: lines(notes(outcome).iter().chain(&warnings(outcome))),
        command: visible(
            &shlex::try_join(argv.into_iter().flatten().map(String::as_str)).unwrap_or_default(),
        ),
        harness: outcome.criteria.harness.as_deref().map(visible),
        deciding: outcome.deciding_index(),
        attempts: attempts.collect::<Result<_>>()?,
        build: build.transpose()?,
        plots: images::plots(run, outcome)?,
        screenshots: images::screenshots(run, outcome, budget.screenshot)?,
    })
}

/// What follows a headline, and no log or assertion holds.
fn told(diagnosis: &Diagnosis) -> impl Iterator<Item = &String> {
    diagnosis.code.lines.iter().chain(&diagnosis.advice)
}

fn cases(attempt: &Attempt) -> Vec<ShownCase> {
    let logs = named_logs(attempt);
    let cases = attempt.judgement.iter().flat_map(|judgement| &judgement.cases).filter_map(|case| {
        let log = logs.iter().find(|log| Some(log.path) == attempt.record.logs().path(case.log))?;
        let place = FocusedLine { log: visible(&log.name), line: case.last_line };
        Some(ShownCase { name: visible(&case.name), verdict: case.verdict.word(), place })
    });
    cases.collect()
}

fn attempt(
    run: &FinishedRun,
    budget: SizeLimits,
    outcome: &Outcome,
    attempt: &Attempt,
    diagnosis: Option<&Diagnosis>,
) -> Result<ShownAttempt> {
    let cases = cases(attempt);
    let places = cases.iter().map(|case| case.place.clone()).collect();
    let marked = Marked::attempt(run, outcome, attempt, diagnosis, places)?;
    let findings = told_findings(attempt);
    let measures = attempt.judgement.iter().flat_map(|judgement| &judgement.measures);
    Ok(ShownAttempt {
        verdict: attempt.verdict,
        status: attempt.record.status(),
        ending: attempt.record.ending(),
        milliseconds: duration(attempt).as_millis(),
        failure: lines(
            diagnosis.iter().flat_map(|failure| [&failure.headline].into_iter().chain(told(failure))),
        ),
        measures: measures.map(|measure| (visible(&measure.name), measure.value)).collect(),
        assertions: findings
            .iter()
            .zip(&marked.places)
            .map(|(found, at)| assertion(found, at.clone()))
            .collect(),
        cases,
        output: marked.read(run, budget.for_verdict(attempt.verdict))?,
    })
}

fn assertion(finding: &Finding, place: Option<FocusedLine>) -> ShownAssertion {
    ShownAssertion {
        held: finding.held,
        directive: visible(&finding.directive),
        location: visible(&finding.location.to_string()),
        comment: finding.comment.as_deref().map(visible),
        explanation: lines(&finding.explanation),
        place,
    }
}

fn lines<'a>(texts: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    texts.into_iter().map(|text| visible(&clipped(text, LONGEST_LINE))).collect()
}
