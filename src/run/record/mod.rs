//! What one edge leaves for the next.

pub(crate) mod observed;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::outcome::event::{Attempt, Cause, Ending, Fault, Kind, Moment, Outcome, Verdict};
use crate::run::test::{Graph, MarkerRole, Task};
use crate::support::clock::now;
use crate::support::error::{Error, Result};
use crate::support::folders::{end_of, read_json, write_json_afresh};

const RECORD_FILE: &str = "record.json";

/// In a job's folder. It holds the [`guest_logs`] of the last pass, each under its index.
pub(crate) const LAST_PASS: &str = "last-pass";

/// A target's latest boots or runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Record {
    pub(crate) outcome: Outcome,
    /// Set by the assert edge: the directives that gave the outcome its verdict.
    pub(crate) judged_by: Option<String>,
    /// How many of the attempts, from the first, have their verdict.
    pub(crate) attempts_judged: usize,
    /// When its edge began.
    pub(crate) saved_at: Moment,
}

impl Record {
    pub(crate) fn new(task: &Task) -> Self {
        let outcome = Outcome {
            markers: task.job.markers.clone(),
            harness: task.harness().map(str::to_owned),
            replaced: match task.job.marker_role {
                MarkerRole::ReplacesChecks | MarkerRole::ReplacesHarness => task.job.habits.checks.clone(),
                MarkerRole::Explains | MarkerRole::Adds => Vec::new(),
            },
            markers_are_lifted: task.job.markers.is_some() && task.job.marker_role == MarkerRole::Explains,
            expected_failure: task.job.expected_failure.clone(),
            ..Outcome::failed(&task.job.target, task.job.kind, None)
        };
        Self { outcome, judged_by: None, attempts_judged: 0, saved_at: now() }
    }

    pub(crate) fn file(task: &Task) -> PathBuf {
        task.file(RECORD_FILE)
    }

    pub(crate) fn save(&self, task: &Task) -> Result<()> {
        write_json_afresh(&Self::file(task), self)
    }
}

/// What the guest printed in the last attempt, each log with a heading: one for a proof, and one for each boot of
/// any other test.
pub(crate) fn guest_logs(outcome: &Outcome) -> Vec<(String, PathBuf)> {
    let Some(attempt) = outcome.attempts.last() else { return Vec::new() };
    let logs: Vec<(String, Option<&PathBuf>)> = match outcome.kind {
        Kind::Delegated => {
            let boots = attempt.boots.iter().zip(1..);
            boots
                .map(|(boot, number)| {
                    (format!("boot {number}: {}", boot.argv.join(" ")), boot.kernel_log.as_ref())
                })
                .collect()
        }
        Kind::Proof | Kind::Benchmark => {
            let has_text = |log: &&PathBuf| log.metadata().is_ok_and(|log| log.len() > 0);
            let with_text = [&attempt.kernel_log, &attempt.screen_log, &attempt.terminal_log]
                .into_iter()
                .flatten()
                .find(has_text);
            vec![(outcome.target.clone(), with_text.or(attempt.kernel_log.as_ref()))]
        }
    };
    logs.into_iter().filter_map(|(heading, log)| Some((heading, log?.clone()))).collect()
}

/// A target's record in this graph.
pub(crate) fn last_record(graph: &Graph, target: &str) -> Option<Record> {
    read_json(&graph.job_folder(&Graph::slug(target)).join(RECORD_FILE)).ok()
}

/// Whether a target passed last time, and how many milliseconds its last attempt took.
pub(crate) fn last_boot(graph: &Graph, target: &str) -> Option<(bool, u64)> {
    let Record { outcome, .. } = last_record(graph, target)?;
    let took = outcome.attempts.last().map_or(0, |attempt| attempt.ended.saturating_sub(attempt.started));
    Some((outcome.verdict == Verdict::Passed, took))
}

/// An attempt that begins now. It has failed until something judges otherwise.
pub(crate) fn new_attempt() -> Attempt {
    Attempt {
        verdict: Verdict::Failed,
        started: now(),
        ended: now(),
        host: rustix::system::uname().nodename().to_string_lossy().into_owned(),
        status: None,
        ending: Ending::Exited,
        kernel_log: None,
        terminal_log: None,
        stderr: None,
        fault: None,
        judgement: None,
        recipe_status: None,
        boots: Vec::new(),
        joined_log: None,
        screen_log: None,
        machine_log: None,
        warnings: Vec::new(),
    }
}

pub(crate) fn fault_from(cause: Cause, error: &Error) -> Fault {
    let detail = error.to_string().lines().skip(1).map(str::to_owned).collect();
    Fault { cause, summary: error.message().lines().next().unwrap_or_default().to_owned(), detail }
}

/// A fault that the last lines of `output` show.
pub(crate) fn fault_in(cause: Cause, summary: String, output: &Path) -> Fault {
    let end = end_of(output, 8 << 10);
    let mut detail: Vec<_> =
        String::from_utf8_lossy(&end).lines().rev().take(30).map(str::to_owned).collect();
    detail.reverse();
    Fault { cause, summary, detail }
}
