//! `qualification.json`: what a run's outcomes add up to. Recording and verifying compute it alike.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::worktree;
use crate::run::events::Planned;
use crate::run::judge::{Outcome, Verdict};
use crate::run::record::Moment;
use crate::run::test::{Kind, Shard};
use crate::support::error::{Error, Exit, Result};
use crate::support::files;

/// What made a record, and from what.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Provenance {
    pub(crate) bootproof: String,
    /// `None` outside a git repository.
    pub(crate) commit: Option<String>,
    /// A tracked file differs from the commit.
    pub(crate) dirty: bool,
    /// A digest of those differences. It is absent outside a git repository, and from the records of version 0.1.0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) changes_sha256: Option<String>,
}

impl Provenance {
    pub(super) fn of(folder: &Path) -> Self {
        let git = duct::cmd!(
            "git",
            "--no-optional-locks",
            "status",
            "--porcelain=v2",
            "--branch",
            "--no-ahead-behind",
            "-uno"
        );
        let status = git.dir(folder).stdin_null().stderr_null().read().unwrap_or_default();
        let commit = status.lines().find_map(|line| line.strip_prefix("# branch.oid "));
        Self {
            bootproof: env!("CARGO_PKG_VERSION").into(),
            commit: commit.filter(|commit| *commit != "(initial)").map(str::to_owned),
            dirty: status.lines().any(|line| !line.starts_with('#')),
            changes_sha256: worktree::changes(folder),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Counts {
    /// Of every kind, flaky ones included.
    pub(crate) passed: usize,
    /// Of every kind, stalls included.
    pub(crate) failed: usize,
    /// Whether they passed or failed.
    #[serde(rename = "delegated")]
    pub(crate) script_tests: usize,
    pub(crate) skipped: usize,
    pub(crate) stalled: usize,
    pub(crate) flaky: usize,
    pub(crate) reused: usize,
    pub(crate) stopped_early: usize,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(crate) expected_failures: usize,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            passed,
            failed,
            script_tests,
            skipped,
            stalled,
            flaky,
            reused,
            stopped_early,
            expected_failures,
        } = *self;
        let expected = if expected_failures == 1 { "expected failure" } else { "expected failures" };
        write!(f, "{passed} passed, {failed} failed, {skipped} skipped")?;
        [
            (script_tests, if script_tests == 1 { "script test" } else { "script tests" }),
            (stalled, "stalled"),
            (flaky, "flaky"),
            (reused, "reused"),
            (stopped_early, "stopped early"),
            (expected_failures, expected),
        ]
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .try_for_each(|(count, name)| write!(f, ", {count} {name}"))
    }
}

/// One target's verdict, and what it rests on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Standing {
    kind: Kind,
    pub(crate) verdict: Verdict,
    reused: bool,
    stopped_early: bool,
    qemu_sha256: Option<String>,
    markers_sha256: Option<String>,
    inputs: BTreeMap<String, String>,
    probed: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Qualification {
    schema: u32,
    pub(crate) run_id: String,
    pub(crate) passed: bool,
    /// Every target of the registry was planned; in a run of benchmarks, every benchmark.
    pub(crate) covers_registry: bool,
    pub(crate) counts: Counts,
    #[serde(flatten)]
    pub(crate) origin: Provenance,
    pub(crate) started: Moment,
    pub(crate) ended: Moment,
    registry_sha256: String,
    globs: Vec<String>,
    shard: Option<Shard>,
    overrides: BTreeMap<String, String>,
    pub(crate) targets: BTreeMap<String, Standing>,
}

impl Qualification {
    pub(super) fn begin(schema: u32, run_id: &str, origin: Provenance, plan: &Planned) -> Self {
        Self {
            schema,
            run_id: run_id.to_owned(),
            passed: false,
            covers_registry: !plan.targets.is_empty()
                && plan.all_targets.iter().all(|target| plan.targets.contains_key(target)),
            counts: Counts { skipped: plan.skipped.len(), ..Counts::default() },
            origin,
            started: plan.started,
            ended: plan.started,
            registry_sha256: plan.registry_sha256.clone(),
            globs: plan.globs.clone(),
            shard: plan.shard,
            overrides: BTreeMap::new(),
            targets: BTreeMap::new(),
        }
    }

    pub(super) fn enter(&mut self, plan: &Planned, outcome: &Outcome) -> Result<()> {
        let (Outcome { target, verdict, .. }, kind, boot) = (outcome, &outcome.criteria.kind, outcome.boot());
        if plan.targets.get(target) != Some(kind) {
            return Err(Error::new(format!("{target} was judged but not planned")));
        }
        let (reused, stopped_early) = (outcome.is_reused(), outcome.stopped_early());
        let standing = Standing {
            kind: *kind,
            verdict: *verdict,
            reused,
            stopped_early,
            qemu_sha256: boot.and_then(|boot| boot.described.as_ref()).map(|qemu| qemu.sha256.clone()),
            markers_sha256: outcome.criteria.markers.as_ref().map(|(_, text)| files::sha256(text)),
            inputs: boot.map(|boot| boot.inputs.clone()).unwrap_or_default(),
            probed: outcome.attempts.last().map(|last| last.record.probes.clone()).unwrap_or_default(),
        };
        if self.targets.insert(target.clone(), standing).is_some() {
            return Err(Error::new(format!("{target} was judged twice")));
        }
        let counts = &mut self.counts;
        counts.passed += usize::from(verdict.is_pass());
        counts.failed += usize::from(verdict.is_failure());
        counts.expected_failures += usize::from(*verdict == Verdict::ExpectedFailure);
        counts.skipped += usize::from(*verdict == Verdict::Skipped);
        counts.script_tests += usize::from(*kind == Kind::Script);
        counts.stalled += usize::from(*verdict == Verdict::Stalled);
        counts.flaky += usize::from(*verdict == Verdict::Flaky);
        counts.reused += usize::from(reused);
        counts.stopped_early += usize::from(stopped_early);
        Ok(())
    }

    /// Schema 1 left the script tests out of those that passed.
    pub(super) fn as_stored(&self) -> Self {
        let is_left_out =
            |test: &&Standing| self.schema == 1 && test.kind == Kind::Script && test.verdict.is_pass();
        let passed = self.counts.passed - self.targets.values().filter(is_left_out).count();
        Self { counts: Counts { passed, ..self.counts }, ..self.clone() }
    }

    /// Whether it has no target, or only such as were skipped when their turn came.
    pub(crate) fn has_tested_nothing(&self) -> bool {
        self.targets.values().all(|standing| standing.verdict == Verdict::Skipped)
    }

    /// Gives the run's verdict, once every planned target has its own.
    pub(super) fn close(&mut self, plan: &Planned, ended: Moment) -> Result<Exit> {
        if let Some(target) = plan.targets.keys().find(|target| !self.targets.contains_key(*target)) {
            return Err(Error::new(format!("{target} was planned but never judged")));
        }
        let exit = match self.counts {
            _ if self.has_tested_nothing() => Exit::Failed,
            Counts { failed: 0, .. } => Exit::Passed,
            Counts { failed, stalled, .. } if failed == stalled => Exit::Stalled,
            _ => Exit::Failed,
        };
        (self.ended, self.overrides) = (ended, plan.overrides.clone());
        self.passed = exit == Exit::Passed;
        Ok(exit)
    }
}
