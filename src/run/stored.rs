//! A test's latest outcome, which the boot edge leaves for the assert edge, and one run for the next.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::judge::{Outcome, Verdict};
use super::record::{Moment, Record};
use super::test::{Graph, Test};
use crate::markers::Log;
use crate::support::clock::now;
use crate::support::error::Result;
use crate::support::folders::{read_json, write_json_afresh};

const FILE: &str = "outcome.json";

/// In a job's folder: the last pass, and the one before it. Each holds its [`guest_logs`], under their indexes.
pub(crate) const PASSES: [&str; 2] = ["last-pass", "pass-before"];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredOutcome {
    pub(crate) outcome: Outcome,
    /// Set by the assert edge: the directives that gave the outcome its verdict.
    pub(crate) judged_by: Option<String>,
    /// When its edge began.
    pub(crate) saved_at: Moment,
}

impl StoredOutcome {
    pub(crate) fn new(outcome: Outcome) -> Self {
        Self { outcome, judged_by: None, saved_at: now() }
    }

    pub(crate) fn of(graph: &Graph, target: &str) -> Option<Self> {
        read_json(&graph.job_folder(&Graph::slug(target)).join(FILE)).ok()
    }

    pub(crate) fn file(test: &Test) -> PathBuf {
        test.file(FILE)
    }

    pub(crate) fn save(&self, test: &Test) -> Result<()> {
        write_json_afresh(&Self::file(test), self)
    }
}

/// What the guest printed, each log with the number of its boot: one for a proof, and one for each boot of a script.
pub(crate) fn guest_logs(record: &Record) -> Vec<(usize, PathBuf)> {
    let boots = record.boots.iter().enumerate();
    let boots = boots.filter(|(index, _)| record.boot_index().is_none_or(|only| only == *index));
    let logs = boots.filter_map(|(index, boot)| {
        let mut logs =
            Log::ALL.into_iter().filter(|log| *log != Log::Machine).filter_map(|log| boot.logs.path(log));
        let with_text = logs.find(|log| log.metadata().is_ok_and(|log| log.len() > 0));
        Some((index + 1, with_text.or(boot.logs.path(Log::Kernel))?.to_owned()))
    });
    logs.collect()
}

/// Whether a target passed last time, and how many milliseconds its last attempt took.
pub(crate) fn last_boot(graph: &Graph, target: &str) -> Option<(bool, u64)> {
    let outcome = StoredOutcome::of(graph, target)?.outcome;
    let took =
        outcome.attempts.last().map_or(0, |last| last.record.ended.saturating_sub(last.record.started));
    Some((outcome.verdict == Verdict::Passed, took))
}
