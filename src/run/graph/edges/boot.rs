//! The boot edge: makes a test's attempts, here or through a launcher, and records them.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use super::retries;
use crate::host::process::{ChildRole, Ended, Supervised, this_program};
use crate::host::view::{Isolation, Scratch, can_fence};
use crate::run::build::{BuildFailure, Builder, foundations};
use crate::run::events::{Event, Stage};
use crate::run::events::{EventFollower, Events};
use crate::run::execute::attempt::Attempts;
use crate::run::judge::{Judge, Outcome};
use crate::run::record::{HostNeed, Mishap};
use crate::run::stored::StoredOutcome;
use crate::run::test::{Foundation, Test, locks};
use crate::support::clock::now;
use crate::support::error::{Error, Result};
use crate::support::folders::{keep_only, remove, write_json};

pub(super) fn edge(test: &Test) -> Result<()> {
    let _lock = locks::job(test)?;
    let events = Events::of(&test.graph, &test.setup);
    remove(&test.graph.deferred_folder().join(&test.slug))?;
    match &test.setup.policy.launcher {
        Some(launcher) if test.job.proof().is_some() => through_launcher(test, launcher, &events),
        _ => run_here(test, &events, None),
    }
}

/// On the host that the launcher chose. The edge that started the launcher holds the job's lock.
pub(super) fn launched(mut test: Test) -> Result<()> {
    (test.setup.isolation, test.setup.can_fence) = (Isolation::on_this_host(&test.setup.tree)?, can_fence());
    run_here(&test, &Events::Printed, None)?;
    Scratch::of(&test.graph.project).map(Scratch::tidy)
}

/// Once the other tests have ended.
pub(super) fn deferred(test: &Test, need: HostNeed) -> Result<()> {
    let _lock = locks::job(test)?;
    run_here(test, &Events::of(&test.graph, &test.setup), Some(need))
}

fn through_launcher(test: &Test, launcher: &str, events: &Events) -> Result<()> {
    let log = test.file("launcher.log");
    let launch = || {
        let words = shlex::split(launcher).unwrap_or_default();
        let (program, arguments) = words.split_first().ok_or_else(|| Error::new("the launcher is empty"))?;
        let mut command = Command::new(program);
        command.args(arguments).arg(this_program()?).args(["edge", "-C"]).arg(&test.graph.project);
        command.args(["launched", &test.graph.name, &test.slug]).args(test.graph.work_flag());
        // Steps inside one Slurm allocation each take a whole node unless they are told not to.
        if std::env::var_os("SLURM_JOB_ID").is_some() {
            command.env("SLURM_EXACT", "1");
        }
        let running = Supervised::start(&mut command, ChildRole::Tool, &log)?;
        let mut tail = EventFollower::open(&log)?;
        // A launcher may lose the status, so only the edge's last event shows that the record is this run's.
        let mut finished = false;
        let mut relay = || -> Result<()> {
            while let Some(event) = tail.next()? {
                finished = matches!(event, Event::Edge(_));
                events.send(&event)?;
            }
            Ok(())
        };
        let ended = running.wait(|| relay().map(|()| false))?;
        relay()?;
        Ok((ended, finished))
    };
    let mishap = match launch() {
        Ok((Ended::Exited(0), true)) => return Ok(()),
        Ok((Ended::Exited(status @ 1..), _)) => Mishap::LauncherFailed { status: Some(status) },
        Ok(_) => Mishap::LauncherFailed { status: None },
        Err(error) => Mishap::from(&error),
    };
    fail(test, mishap, &log)
}

/// For a test that gets no attempt.
fn fail(test: &Test, mishap: Mishap, log: &Path) -> Result<()> {
    let outcome = Outcome::new(&test.job.target, test.criteria());
    StoredOutcome::new(outcome.with_mishap(mishap, log.exists().then(|| log.to_owned()))).save(test)
}

fn run_here(test: &Test, events: &Events, deferred: Option<HostNeed>) -> Result<()> {
    let builder = Builder::new(&test.graph, &test.setup)?;
    let (foundations, started) = (foundations(&builder, test)?, now());
    match foundations {
        Ok(foundations) => attempt(test, events, &foundations, deferred)?,
        Err(BuildFailure { mishap, log }) => fail(test, mishap, &log)?,
    }
    let stage = if test.job.proof().is_some() { Stage::Boot } else { Stage::Script };
    events.edge_ended(stage, &test.job.target, started)
}

fn attempt(
    test: &Test,
    events: &Events,
    foundations: &[Foundation; 2],
    deferred: Option<HostNeed>,
) -> Result<()> {
    let (criteria, set) = (test.criteria(), test.marker_set()?);
    let judge = Judge { criteria: &criteria, set: set.as_ref(), matching: &test.setup.matching };
    let mut stored = StoredOutcome::new(Outcome::new(&test.job.target, criteria.clone()));
    let mut attempts = Attempts::new(test, events, judge, foundations, deferred)?;
    remove(&StoredOutcome::file(test))?;
    keep_only(&test.file("attempts"), &BTreeSet::from(["1".into()]))?;
    match retries::attempts(test, &mut stored.outcome.attempts, |number| attempts.make(number)) {
        // A failure that came before stands, whatever the test has needed since.
        Ok(false) if stored.outcome.attempts.iter().all(|attempt| attempt.verdict.is_pass()) => {
            return write_json(&test.graph.deferred_folder().join(&test.slug), &attempts.need);
        }
        Ok(_) => {}
        Err(error) => stored.outcome = stored.outcome.with_mishap(Mishap::from(&error), None),
    }
    stored.save(test)
}
