//! The assert edge: judges a job's record, reduces a benchmark's, and announces the outcome.

use std::path::Path;

use crate::bench;
use crate::outcome::event::{Cause, Event, Fault, Kind, Outcome, Stage, Verdict};
use crate::outcome::evidence::is_pass;
use crate::run::judge::{attempt as judge, retries};
use crate::run::record::{LAST_PASS, Record, fault_from, guest_logs};
use crate::run::reuse::{SAVED_FOLDER, SharedCache};
use crate::run::test::Task;
use crate::run::test::events::Events;
use crate::run::test::locks::{self, Mode};
use crate::support::clock::now;
use crate::support::error::{Error, Exit, Result};
use crate::support::folders::{empty_folder, read_json, share};
use crate::support::output::say;
use crate::support::text::printable;

pub(super) fn edge(task: &Task) -> Result<Exit> {
    let _locks = [locks::job(task)?, locks::turn(&task.graph, Mode::Shared)?];
    let started = now();
    let mut record: Record = read_json(&Record::file(task))?;
    let outcome = &mut record.outcome;
    outcome
        .attempts
        .iter_mut()
        .skip(record.attempts_judged)
        .for_each(|attempt| judge::attempt(task, attempt));
    if let Some(settings) = &task.job.bench {
        reduce(task, settings, outcome)?;
    }
    if outcome.fault.is_none() {
        outcome.verdict = retries::verdict(&outcome.attempts, task.setup.policy.repeat.is_some());
    }
    // Where the markers explain a failure, make's output is no more than one of the test's logs.
    if outcome.fault.is_none() && outcome.attempts.iter().all(|attempt| attempt.fault.is_none()) {
        outcome.exports.extend(outcome.build_log.take());
    }
    let has_passed = is_pass(outcome.verdict);
    outcome.artifacts.retain(|file| !has_passed || !is_our_screenshot(task, file));
    if has_passed {
        keep_as_last_pass(task, outcome)?;
    }
    expect_failure(outcome);
    record.attempts_judged = outcome.attempts.len();
    record.judged_by = Some(task.marker_set()?.map(|set| set.canonical()).unwrap_or_default());
    record.save(task)?;
    let is_new_pass = record.outcome.verdict == Verdict::Passed && !record.outcome.reused;
    if let Some(cache) = task.setup.policy.cache.as_ref().filter(|_| is_new_pass)
        && let Err(error) = SharedCache::open(cache).and_then(|cache| cache.publish(&task.file(SAVED_FOLDER)))
    {
        record.outcome.notes.push(format!("not cached: {}", error.message()));
    }

    if !task.setup.observed {
        return Ok(announce(&record.outcome));
    }
    let events = Events::of(&task.graph, &task.setup);
    let stage = if task.job.bench.is_some() { Stage::Reduce } else { Stage::Assert };
    events.edge_ended(stage, &task.job.target, started)?;
    events.send(&Event::Judged(Box::new(record.outcome))).map(|()| Exit::Passed)
}

fn is_our_screenshot(task: &Task, file: &Path) -> bool {
    file.ends_with("screen.png") && file.parent().and_then(Path::parent) == Some(&task.file("attempts"))
}

/// For `bootproof log --diff`.
fn keep_as_last_pass(task: &Task, outcome: &Outcome) -> Result<()> {
    let folder = task.file(LAST_PASS);
    empty_folder(&folder)?;
    let mut logs = guest_logs(outcome).into_iter().enumerate();
    logs.try_for_each(|(index, (_, log))| share(&log, &folder.join(index.to_string())))
}

/// Turns the verdict round, where the settings expect a failure.
fn expect_failure(outcome: &mut Outcome) {
    let Some(reason) = &outcome.expected_failure else { return };
    if is_pass(outcome.verdict) {
        let summary = format!("it passed, but is expected to fail: {reason}");
        let detail = vec!["help: remove its `expect_failure` from bootproof.toml".into()];
        (outcome.verdict, outcome.fault) =
            (Verdict::Failed, Some(Fault { cause: Cause::UnexpectedPass, summary, detail }));
    } else if outcome.is_excusable() {
        outcome.verdict = Verdict::ExpectedFailure;
        outcome.notes.push(format!("expected to fail: {reason}"));
    }
}

/// Gates every measurement that ran to its end. The figures shown are those of the first to fail, or the last.
fn reduce(task: &Task, settings: &bench::BenchSettings, outcome: &mut Outcome) -> Result<()> {
    let out = task.file("reduction");
    for attempt in outcome.attempts.iter_mut().filter(|attempt| attempt.verdict == Verdict::Passed) {
        empty_folder(&out)?;
        let log =
            attempt.kernel_log.as_ref().ok_or_else(|| Error::new("the boot left no kernel log to reduce"));
        attempt.fault = match log
            .and_then(|log| bench::reduce_edge(&task.job.target, log, settings, &task.graph.project, &out))
        {
            Ok(bench::Reduction { summary, broken, artifacts }) => {
                (outcome.notes, outcome.artifacts) = (summary, artifacts);
                let mut broken = broken.into_iter();
                broken.next().map(|summary| Fault { cause: Cause::Gate, summary, detail: broken.collect() })
            }
            Err(error) => Some(fault_from(Cause::Gate, &error)),
        };
        if attempt.fault.is_some() {
            attempt.verdict = Verdict::Failed;
            break;
        }
    }
    Ok(())
}

/// Under plain Ninja, which shows what an edge prints.
fn announce(outcome: &Outcome) -> Exit {
    let mut lines = if outcome.kind == Kind::Benchmark { outcome.notes.clone() } else { Vec::new() };
    let exit = match outcome.verdict {
        Verdict::Passed | Verdict::Flaky | Verdict::ExpectedFailure => Exit::Passed,
        Verdict::Failed => Exit::Failed,
        Verdict::Stalled => Exit::Stalled,
    };
    if exit != Exit::Passed {
        let attempt = outcome.attempts.last();
        lines.push(format!(
            "{} {}",
            outcome.target,
            if exit == Exit::Stalled { "stalled" } else { "failed" }
        ));
        if let Some(fault) = outcome.fault.as_ref().or(attempt.and_then(|attempt| attempt.fault.as_ref())) {
            lines.push(fault.summary.clone());
            lines.extend(fault.detail.iter().map(|line| format!("  {line}")));
        }
        lines.extend(
            attempt.iter().filter_map(|attempt| attempt.judgement.as_ref()).flat_map(|j| j.describe()),
        );
        let logs = attempt
            .into_iter()
            .flat_map(|attempt| [&attempt.kernel_log, &attempt.terminal_log, &attempt.stderr]);
        lines.extend(logs.chain([&outcome.build_log]).flatten().map(|log| format!("log: {}", log.display())));
    }
    lines.iter().for_each(|line| say!("{}", printable(line)));
    exit
}
