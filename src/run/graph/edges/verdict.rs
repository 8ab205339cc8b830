//! The assert edge: reduces a benchmark's logs, concludes the outcome, and hands it on.

use std::fs;

use crate::bench;
use crate::markers::MarkerSet;
use crate::run::events::{Event, Events, Stage};
use crate::run::judge::{Attempt, Judge, Outcome, Verdict};
use crate::run::record::Record;
use crate::run::reuse::{BootStore, Reuse};
use crate::run::stored::{PASSES, StoredOutcome, guest_logs};
use crate::run::test::Test;
use crate::run::test::locks::{self, Mode};
use crate::support::clock::now;
use crate::support::error::{Context, Error, Result};
use crate::support::folders::{empty_folder, read_json, remove, share};

/// Returns the outcome where no `run` is there to report it.
pub(super) fn edge(test: &Test) -> Result<Option<Outcome>> {
    if test.graph.deferred_folder().join(&test.slug).exists() {
        return Ok(None);
    }
    let _lock = locks::job(test)?;
    // Only a benchmark's reducer does enough work to disturb another benchmark.
    let _turn = test.job.bench.as_ref().map(|_| locks::turn(&test.graph, Mode::Shared)).transpose()?;
    let (started, set) = (now(), test.marker_set()?);
    let mut stored: StoredOutcome = read_json(&StoredOutcome::file(test))?;
    let outcome = &mut stored.outcome;
    if let Some(settings) = &test.job.bench {
        reduce(test, set.as_ref(), settings, outcome)?;
    }
    outcome.conclude();
    keep_one_screenshot(outcome);
    let passes = Vec::from_iter(outcome.attempts.iter().filter(|attempt| attempt.verdict.is_pass()));
    for pass in &passes[passes.len().saturating_sub(PASSES.len())..] {
        keep_as_last_pass(test, &pass.record)?;
    }
    stored.judged_by = Some(set.map(|set| set.canonical()).unwrap_or_default());
    stored.save(test)?;
    let mut outcome = stored.outcome;
    if let Err(error) = settle_saved_boots(test, &outcome) {
        outcome.notes.push(format!("not cached: {}", error.message()));
    }

    if !test.setup.observed {
        return Ok(Some(outcome));
    }
    let events = Events::of(&test.graph, &test.setup);
    let stage = if test.job.bench.is_some() { Stage::Reduce } else { Stage::Assert };
    events.edge_ended(stage, &test.job.target, started)?;
    events.send(&Event::Judged(Box::new(outcome))).map(|()| None)
}

/// A pass is kept, and any failure removes the passes of that launch, wherever they are.
fn settle_saved_boots(test: &Test, outcome: &Outcome) -> Result<()> {
    let cache = test.setup.policy.cache.as_deref();
    let store = BootStore::open(Reuse::Off, &test.graph.work_folder(), &test.file(""), cache)?;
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
fn keep_as_last_pass(test: &Test, record: &Record) -> Result<()> {
    let [last, before] = PASSES.map(|name| test.file(name));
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
    test: &Test,
    set: Option<&MarkerSet>,
    settings: &bench::BenchSettings,
    Outcome { criteria, attempts, notes, artifacts, .. }: &mut Outcome,
) -> Result<()> {
    let (out, judge) = (test.file("reduction"), Judge { criteria, set, matching: &test.setup.matching });
    for attempt in attempts.iter_mut().filter(|attempt| attempt.verdict == Verdict::Passed) {
        empty_folder(&out)?;
        let Attempt { record, .. } = attempt;
        let log = record.measurements().ok_or_else(|| Error::new("the boot left no kernel log to reduce"));
        let reduce = |log| bench::reduce_edge(&test.job.target, log, settings, &test.graph.project, &out);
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
