//! The assert edge: reduces a benchmark's logs, concludes the outcome, and hands it on.

use std::fs;

use crate::bench;
use crate::markers::MarkerSet;
use crate::run::events::{Event, Events, Stage};
use crate::run::judge::{Attempt, Judge, Outcome, Verdict};
use crate::run::record::Record;
use crate::run::reuse::{BootStore, Reuse};
use crate::run::stored::{PASSES, StoredOutcome, guest_logs};
use crate::run::test::Task;
use crate::run::test::locks::{self, Mode};
use crate::support::clock::now;
use crate::support::error::{Context, Error, Result};
use crate::support::folders::{empty_folder, read_json, remove, share};

/// Returns the outcome where no `run` is there to report it.
pub(super) fn edge(task: &Task) -> Result<Option<Outcome>> {
    if task.graph.deferred_folder().join(&task.slug).exists() {
        return Ok(None);
    }
    let _lock = locks::job(task)?;
    // Only a benchmark's reducer does enough work to disturb another benchmark.
    let _turn = task.job.bench.as_ref().map(|_| locks::turn(&task.graph, Mode::Shared)).transpose()?;
    let (started, set) = (now(), task.marker_set()?);
    let mut stored: StoredOutcome = read_json(&StoredOutcome::file(task))?;
    let outcome = &mut stored.outcome;
    if let Some(settings) = &task.job.bench {
        reduce(task, set.as_ref(), settings, outcome)?;
    }
    outcome.conclude();
    keep_one_screenshot(outcome);
    let passes = Vec::from_iter(outcome.attempts.iter().filter(|attempt| attempt.verdict.is_pass()));
    for pass in &passes[passes.len().saturating_sub(PASSES.len())..] {
        keep_as_last_pass(task, &pass.record)?;
    }
    stored.judged_by = Some(set.map(|set| set.canonical()).unwrap_or_default());
    stored.save(task)?;
    let mut outcome = stored.outcome;
    if let Err(error) = settle_saved_boots(task, &outcome) {
        outcome.notes.push(format!("not cached: {}", error.message()));
    }

    if !task.setup.observed {
        return Ok(Some(outcome));
    }
    let events = Events::of(&task.graph, &task.setup);
    let stage = if task.job.bench.is_some() { Stage::Reduce } else { Stage::Assert };
    events.edge_ended(stage, &task.job.target, started)?;
    events.send(&Event::Judged(Box::new(outcome))).map(|()| None)
}

/// A pass is kept, and any failure removes the passes of that launch, wherever they are.
fn settle_saved_boots(task: &Task, outcome: &Outcome) -> Result<()> {
    let cache = task.setup.policy.cache.as_deref();
    let store = BootStore::open(Reuse::Off, &task.graph.work_folder(), &task.file(""), cache)?;
    for attempt in &outcome.attempts {
        if outcome.verdict == Verdict::Flaky {
            store.drop_checkpoints(&attempt.record.boots)?;
        }
        match attempt.verdict {
            Verdict::Passed if outcome.verdict == Verdict::Passed => {
                store.enter_pass(&attempt.record.boots)?
            }
            Verdict::Passed => {}
            _ => store.enter_failure(&attempt.record.boots)?,
        }
    }
    Ok(())
}

/// Only the picture of the boot that failed the test is worth its space.
fn keep_one_screenshot(outcome: &mut Outcome) {
    let deciding = outcome.deciding().filter(|attempt| !attempt.verdict.is_pass());
    outcome.artifacts.extend(deciding.and_then(|attempt| attempt.record.boot()?.screenshot.clone()));
    let boots = outcome.attempts.iter_mut().flat_map(|attempt| &mut attempt.record.boots);
    boots.for_each(|boot| boot.screenshot = None);
}

/// For `bootproof log --diff`. A reused boot is no second pass, so it does not displace the one before.
fn keep_as_last_pass(task: &Task, record: &Record) -> Result<()> {
    let [last, before] = PASSES.map(|name| task.file(name));
    if last.exists() && !record.boot().is_some_and(|boot| boot.reused) {
        remove(&before)?;
        fs::rename(&last, &before).cannot("write", &before)?;
    }
    empty_folder(&last)?;
    let mut logs = guest_logs(record).into_iter().enumerate();
    logs.try_for_each(|(index, (_, log))| share(&log, &last.join(index.to_string())))
}

/// Gates every measurement that ran to its end. The figures shown are those of the first to fail, or the last.
fn reduce(
    task: &Task,
    set: Option<&MarkerSet>,
    settings: &bench::BenchSettings,
    Outcome { criteria, attempts, notes, artifacts, .. }: &mut Outcome,
) -> Result<()> {
    let (out, judge) = (task.file("reduction"), Judge { criteria, set, matching: &task.setup.matching });
    for attempt in attempts.iter_mut().filter(|attempt| attempt.verdict == Verdict::Passed) {
        empty_folder(&out)?;
        let Attempt { record, .. } = attempt;
        let log = record.measurements().ok_or_else(|| Error::new("the boot left no kernel log to reduce"));
        let reduce = |log| bench::reduce_edge(&task.job.target, log, settings, &task.graph.project, &out);
        record.broken_gates = match log.and_then(reduce) {
            Ok(reduction) => {
                (*notes, *artifacts) = (reduction.summary, reduction.artifacts);
                reduction.broken
            }
            Err(error) => error.lines(),
        };
        if !record.broken_gates.is_empty() {
            *attempt = judge.attempt(record.clone());
            break;
        }
    }
    Ok(())
}
