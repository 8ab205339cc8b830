//! `--junit`

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use bstr::ByteSlice;
use chrono::DateTime;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestRerun, TestSuite};

use super::failures::whereabouts;
use super::finished::FinishedRun;
use crate::markers::{Case, CaseVerdict};
use crate::outcome::explain::{Explained, boot_lines, duration, time_spent, warnings};
use crate::run::judge::{Attempt, Outcome, Verdict};
use crate::run::test::Kind;
use crate::support::error::{Context, Result};
use crate::support::files;
use crate::support::text::{tail, visible};

const LOG_LINES: usize = 100;

pub(super) fn render(run: &FinishedRun) -> Result<String> {
    let qualification = &run.seal.qualification;
    let time = Duration::from_millis(qualification.ended.saturating_sub(qualification.started));
    let mut suite = TestSuite::new("bootproof");
    suite.set_time(time).add_property(("run_id", qualification.run_id.as_str()));
    suite.timestamp = DateTime::from_timestamp_millis(qualification.started.cast_signed()).map(Into::into);
    for result @ Explained { outcome, .. } in &run.results {
        suite.add_test_case(case(run, result));
        suite
            .add_test_cases(outcome.deciding().into_iter().flat_map(|attempt| guest_cases(outcome, attempt)));
    }
    for (target, skipped) in &run.seal.plan.skipped {
        let mut status = TestCaseStatus::skipped();
        status.set_message(visible(&format!("{}: {}", skipped.reason, skipped.detail)));
        status.set_description(visible(&skipped.remedy));
        suite.add_test_case(named(target, "skipped", status));
    }
    if let Some(why) = run.emptiness() {
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status.set_message(why);
        suite.add_test_case(named("selection", "run", status));
    }
    let mut report = Report::new("bootproof");
    report.set_time(time).add_test_suite(suite);
    report.to_string().context(|| "cannot write the JUnit report".into())
}

fn named(name: &str, class: &str, status: TestCaseStatus) -> TestCase {
    let mut case = TestCase::new(visible(name), status);
    case.set_classname(format!("bootproof.{class}"));
    case
}

fn text(lines: &[String]) -> String {
    lines.iter().map(|line| visible(line)).collect::<Vec<_>>().join("\n")
}

fn case(run: &FinishedRun, result @ Explained { outcome, .. }: &Explained) -> TestCase {
    let class = match outcome.criteria.kind {
        Kind::Proof => "proofs",
        Kind::Script => "delegated",
        Kind::Benchmark => "benchmarks",
    };
    let mut case = named(&outcome.target, class, status(run, result));
    case.set_time(time_spent(outcome));
    let marks = [
        ("reused", outcome.is_reused()),
        ("stopped-early", outcome.stopped_early()),
        ("flaky", outcome.verdict == Verdict::Flaky),
    ];
    case.add_properties(marks.into_iter().filter(|(_, applies)| *applies).map(|(name, _)| (name, "true")));
    let weaknesses = run.seal.plan.weaknesses.get(&outcome.target).into_iter().flatten();
    for warning in warnings(outcome).into_iter().chain(weaknesses.map(ToString::to_string)) {
        case.add_property(("warning", visible(&warning).as_str()));
    }
    for boot in outcome.deciding().map(|attempt| boot_lines(&attempt.record)).unwrap_or_default() {
        case.add_property(("boot", visible(&boot).as_str()));
    }
    let judgement = outcome.deciding().and_then(|attempt| attempt.judgement.as_ref());
    for measure in judgement.iter().flat_map(|judgement| &judgement.measures) {
        case.add_property((visible(&format!("measure.{}", measure.name)), measure.value.to_string()));
    }
    if let Some(attempt) = outcome.deciding().filter(|_| !outcome.verdict.is_pass()) {
        let end_of = |path: &Path| text(&tail(path, LOG_LINES)).into();
        case.system_out = attempt.record.measurements().map(end_of);
        case.system_err = attempt.record.boot().and_then(|boot| boot.stderr.as_deref()).map(end_of);
    }
    case
}

fn status(run: &FinishedRun, Explained { outcome, diagnosis, attempts }: &Explained) -> TestCaseStatus {
    let mut status = TestCaseStatus::success();
    if let Some(expected) = expected_failure(outcome) {
        return expected;
    }
    if outcome.verdict == Verdict::Skipped {
        return TestCaseStatus::skipped();
    }
    if let Some(diagnosis) = diagnosis {
        status = TestCaseStatus::non_success(NonSuccessKind::Failure);
        status
            .set_type(diagnosis.cause.to_string())
            .set_message(visible(&diagnosis.headline))
            .set_description(text(&[diagnosis.whole(), whereabouts(run, outcome)].concat()));
    }
    for (index, (attempt, diagnosis)) in outcome.attempts.iter().zip(attempts).enumerate() {
        let Some(diagnosis) = diagnosis.as_ref().filter(|_| outcome.deciding_index() != Some(index)) else {
            continue;
        };
        let mut rerun = TestRerun::new(NonSuccessKind::Failure);
        rerun
            .set_time(duration(attempt))
            .set_type(diagnosis.cause.to_string())
            .set_message(visible(&diagnosis.headline))
            .set_description(text(&diagnosis.whole()));
        status.add_rerun(rerun);
    }
    status
}

/// JUnit has no verdict for it, so it is shown as skipped, as pytest does.
fn expected_failure(outcome: &Outcome) -> Option<TestCaseStatus> {
    let reason = outcome.excuse()?;
    let mut status = TestCaseStatus::skipped();
    status.set_message(visible(&format!("expected failure: {reason}")));
    Some(status)
}

/// The cases that a guest reported, each with its own lines of the log.
fn guest_cases(outcome: &Outcome, attempt: &Attempt) -> Vec<TestCase> {
    let mut logs = HashMap::new();
    let mut own_lines = |case: &Case| {
        let log = attempt.record.logs().path(case.log)?;
        // A log past the limit of what is read whole is still in the evidence.
        let lines = logs.entry(log).or_insert_with(|| {
            Vec::from_iter(
                files::read_bytes(log)
                    .unwrap_or_default()
                    .lines()
                    .map(|line| line.to_str_lossy().into_owned()),
            )
        });
        let own = lines.get(case.first_line.saturating_sub(1) as usize..case.last_line as usize)?;
        Some(text(&own[own.len().saturating_sub(LOG_LINES)..]))
    };
    let cases = attempt.judgement.iter().flat_map(|judgement| &judgement.cases).map(|case| {
        let mut status = match case.verdict {
            CaseVerdict::Passed => TestCaseStatus::success(),
            CaseVerdict::Skipped => TestCaseStatus::skipped(),
            CaseVerdict::Failed => {
                expected_failure(outcome).unwrap_or(TestCaseStatus::non_success(NonSuccessKind::Failure))
            }
        };
        case.detail.iter().for_each(|detail| _ = status.set_message(visible(detail)));
        let lines = own_lines(case);
        // Most viewers show a failure's text, and hide its output.
        lines.iter().filter(|_| case.failed()).for_each(|lines| _ = status.set_description(lines.as_str()));
        let mut shown = named(&case.name, &format!("cases.{}", visible(&outcome.target)), status);
        shown.system_out = lines.map(Into::into);
        shown
    });
    cases.collect()
}
