//! `--json`

use std::path::Path;

use serde_json::{Value, json};

use super::finished::FinishedRun;
use crate::markers::Log;
use crate::outcome::explain::{
    Cause, Diagnosis, Explained, blamed_output, doubts, notes, time_spent, warnings,
};
use crate::qemu;
use crate::run::judge::Attempt;
use crate::run::record::{Boot, Record};
use crate::support::text::inert_json;

/// The version of this document's format.
const SCHEMA: u32 = 1;

pub(super) fn render(run: &FinishedRun) -> String {
    let (plan, qualification) = (&run.seal.plan, &run.seal.qualification);
    let document = json!({
        "schema": SCHEMA,
        "run_id": qualification.run_id,
        "passed": qualification.passed,
        "exit": run.seal.exit as u8,
        "counts": qualification.counts,
        "covers_registry": qualification.covers_registry,
        "shard": plan.shard,
        "commit": qualification.origin.commit,
        "evidence": path(&run.seal.folder),
        "digest": run.seal.digest,
        "results": Value::from_iter(run.results.iter().map(result)),
        "skipped": plan.skipped,
        "weaknesses": plan.weaknesses,
    });
    inert_json(&format!("{document:#}"))
}

fn path(path: impl AsRef<Path>) -> Value {
    path.as_ref().to_string_lossy().into()
}

fn result(Explained { outcome, diagnosis, attempts }: &Explained) -> Value {
    let (criteria, deciding, latest) = (&outcome.criteria, outcome.deciding(), outcome.boot());
    let judgement = deciding.and_then(|attempt| attempt.judgement.as_ref());
    let (last, build_log) = (outcome.attempts.last().map(|last| &last.record), blamed_output(outcome));
    let unblamed_output = last.filter(|record| record.is_of_one_boot && build_log.is_none());
    let exports = last.into_iter().flat_map(|record| &record.exports);
    let real_argv = latest.filter(|boot| boot.difference.is_some()).map(|boot| &boot.argv);
    json!({
        "target": outcome.target,
        "kind": criteria.kind,
        "verdict": outcome.verdict,
        "seconds": time_spent(outcome).as_secs_f64(),
        "reused": outcome.is_reused(),
        "resumed": outcome.is_resumed(),
        "stopped_early": outcome.stopped_early(),
        "failure": diagnosis.as_ref().map(failure),
        "warnings": warnings(outcome),
        "notes": notes(outcome),
        "markers": criteria.markers.as_ref().map(|(name, _)| name),
        "harness": criteria.harness,
        "argv": real_argv.or(last.map(|record| &record.argv)).unwrap_or(&Vec::new()),
        "accelerator": latest.map(|boot| qemu::usage(&boot.argv[1..]).accelerator),
        "attempts": Value::from_iter(outcome.attempts.iter().zip(attempts).map(attempt)),
        "build_log": build_log.map(path),
        "artifacts": Value::from_iter(outcome.artifacts.iter().map(path)),
        "boots": deciding.map_or(json!([]), |attempt| boots(&attempt.record)),
        "cases": judgement.map_or(&[][..], |judgement| &judgement.cases),
        "measures": judgement.map_or(&[][..], |judgement| &judgement.measures),
        "exports": Value::from_iter(exports.chain(unblamed_output.and_then(|record| record.output.as_ref())).map(path)),
        "replaced": criteria.replaced,
        "expected_failure": criteria.expected_failure,
    })
}

fn failure(diagnosis: &Diagnosis) -> Value {
    let line = diagnosis.line.as_ref().map(
        |line| json!({ "log": line.log, "file": path(&line.path), "number": line.number, "text": line.text }),
    );
    json!({
        "cause": diagnosis.cause,
        "headline": diagnosis.headline,
        "summary": diagnosis.summary,
        "detail": diagnosis.detail(),
        "log_line": line,
        "location": diagnosis.code.location,
        "frames": diagnosis.code.frames,
    })
}

fn attempt((attempt, diagnosis): (&Attempt, &Option<Diagnosis>)) -> Value {
    let record = &attempt.record;
    let log = |log| record.logs().path(log).map(path);
    let fault =
        diagnosis.as_ref().filter(|diagnosis| !matches!(diagnosis.cause, Cause::Markers | Cause::Stall));
    json!({
        "verdict": attempt.verdict,
        "started": record.started,
        "ended": record.ended,
        "host": record.host,
        "status": record.status(),
        "ending": record.ending(),
        "recipe_status": record.recipe_status,
        "kernel_log": record.measurements().map(path),
        "joined_log": record.joined.path(Log::Kernel).map(path),
        "terminal_log": log(Log::Terminal),
        "screen_log": log(Log::Screen),
        "machine_log": log(Log::Machine),
        "stderr": record.boot().and_then(|boot| boot.stderr.as_ref()).map(path),
        "boots": boots(record),
        "fault": fault.map(failure),
        "judgement": attempt.judgement,
        "warnings": doubts(attempt),
    })
}

fn boots(record: &Record) -> Value {
    let boot = |boot: &Boot| {
        let mut shown = json!({
            "argv": boot.argv,
            "status": boot.status,
            "started": boot.started,
            "machine": boot.machine,
            "kernel_log": null,
            "terminal_log": null,
            "stderr": boot.stderr.as_ref().map(path),
        });
        boot.logs.iter().for_each(|(log, file)| shown[format!("{log}_log")] = path(file));
        shown
    };
    record.boots.iter().map(boot).collect()
}
