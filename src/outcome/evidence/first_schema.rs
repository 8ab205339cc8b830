//! Reads a `judged` line of schema 1, which kept an attempt's conclusions and only some of its record.
//!
//! What it left out is filled in so that the judge comes to the markers, and to the recipe's status.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

use crate::markers::{Judgement, Log, Logs};
use crate::run::judge::{Attempt, Fault, Outcome, Verdict};
use crate::run::record::{Boot, Ending, Mishap, Program, Record};
use crate::run::test::{Criteria, Kind, MarkerRole};

#[derive(Deserialize)]
pub(super) struct FirstOutcome {
    target: String,
    kind: Kind,
    verdict: Verdict,
    fault: Option<FirstFault>,
    build_log: Option<PathBuf>,
    attempts: Vec<FirstAttempt>,
    reused: bool,
    markers: Option<(String, String)>,
    qemu: Option<Program>,
    accelerator: Option<String>,
    inputs: BTreeMap<String, String>,
    probed: BTreeMap<String, String>,
    expected_failure: Option<String>,
    #[serde(default)]
    markers_are_lifted: bool,
}

#[derive(Deserialize)]
struct FirstAttempt {
    verdict: Verdict,
    status: Option<u8>,
    ending: Ending,
    fault: Option<FirstFault>,
    judgement: Option<Judgement>,
    recipe_status: Option<u8>,
    kernel_log: Option<PathBuf>,
    joined_log: Option<PathBuf>,
    terminal_log: Option<PathBuf>,
    screen_log: Option<PathBuf>,
    machine_log: Option<PathBuf>,
}

#[derive(Deserialize)]
struct FirstFault {
    cause: String,
    summary: String,
}

impl From<&FirstFault> for Fault {
    fn from(FirstFault { cause, summary }: &FirstFault) -> Self {
        match cause.as_str() {
            "command" | "harness" | "crash" => Self::Recipe,
            _ => Self::Mishap(Mishap::Error { message: summary.clone(), help: Vec::new() }),
        }
    }
}

impl FirstOutcome {
    pub(super) fn into_outcome(self) -> Outcome {
        let criteria = Criteria {
            kind: self.kind,
            markers: self.markers.clone(),
            marker_role: match self.markers {
                Some(_) if !self.markers_are_lifted => MarkerRole::ReplacesChecks,
                _ => MarkerRole::Explains,
            },
            expects_timeout: true,
            expected_failure: self.expected_failure.clone(),
            ..Criteria::default()
        };
        Outcome {
            verdict: self.verdict,
            fault: self.fault.as_ref().map(Fault::from),
            attempts: self.attempts.iter().map(|attempt| self.attempt(attempt)).collect(),
            build_log: self.build_log,
            ..Outcome::new(&self.target, criteria)
        }
    }

    fn attempt(&self, old: &FirstAttempt) -> Attempt {
        let is_of_one_boot =
            self.kind == Kind::Proof || self.accelerator.is_some() || !self.probed.is_empty();
        let kernel = if is_of_one_boot { &old.kernel_log } else { &old.joined_log };
        let logs = [
            (Log::Kernel, kernel),
            (Log::Terminal, &old.terminal_log),
            (Log::Screen, &old.screen_log),
            (Log::Machine, &old.machine_log),
        ];
        let logs = Logs::from_iter(logs.into_iter().filter_map(|(log, path)| Some((log, path.clone()?))));
        let boot = Boot {
            started: true,
            status: old.status,
            ending: old.ending,
            logs: logs.clone(),
            reused: self.reused,
            described: self.qemu.clone(),
            inputs: self.inputs.clone(),
            ..Boot::default()
        };
        let unrecorded = if is_of_one_boot { old.verdict.is_pass().then_some(0) } else { old.status };
        let record = Record {
            is_of_one_boot,
            recipe_status: old.recipe_status.or(unrecorded),
            boots: vec![boot],
            joined: logs,
            probes: self.probed.clone(),
            ..Record::default()
        };
        Attempt {
            verdict: old.verdict,
            fault: old.fault.as_ref().map(Fault::from),
            judgement: old.judgement.clone().filter(|_| self.markers.is_some()),
            ..Attempt::unjudged(record)
        }
    }
}
