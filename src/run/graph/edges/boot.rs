//! The boot edge: makes a test's attempts, here or through a launcher, and records them.

use std::path::Path;
use std::process::Command;

use super::retries;
use crate::host::process::{ChildRole, Ended, Supervised, this_program};
use crate::host::view::Isolation;
use crate::run::build::changes::Changes;
use crate::run::events::{Event, Stage};
use crate::run::events::{EventFollower, Events};
use crate::run::execute::attempt::Attempts;
use crate::run::judge::{Judge, Outcome};
use crate::run::record::Mishap;
use crate::run::stored::StoredOutcome;
use crate::run::test::{Task, locks};
use crate::support::clock::now;
use crate::support::error::{Error, Result};
use crate::support::folders::remove;

pub(super) fn edge(task: &Task) -> Result<()> {
    let _lock = locks::job(task)?;
    let events = Events::of(&task.graph, &task.setup);
    if let Some((mishap, log)) = Changes::of(&task.graph)?.fault_of(&task.job.target) {
        return fail(task, mishap.clone(), log);
    }
    match &task.setup.policy.launcher {
        Some(launcher) if task.job.proof().is_some() => through_launcher(task, launcher, &events),
        _ => run_here(task, &events),
    }
}

/// On the host that the launcher chose. The edge that started the launcher holds the job's lock.
pub(super) fn launched(mut task: Task) -> Result<()> {
    task.setup.isolation = Isolation::on_this_host(&task.graph.project)?;
    run_here(&task, &Events::Printed)
}

fn through_launcher(task: &Task, launcher: &str, events: &Events) -> Result<()> {
    let log = task.file("launcher.log");
    let launch = || {
        let words = shlex::split(launcher).unwrap_or_default();
        let (program, arguments) = words.split_first().ok_or_else(|| Error::new("the launcher is empty"))?;
        let mut command = Command::new(program);
        command.args(arguments).arg(this_program()?).args(["edge", "-C"]).arg(&task.graph.project);
        command.args(["launched", &task.graph.name, &task.slug]).args(task.graph.work_flag());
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
    fail(task, mishap, &log)
}

/// For a test that gets no attempt.
fn fail(task: &Task, mishap: Mishap, log: &Path) -> Result<()> {
    let outcome = Outcome::new(&task.job.target, task.criteria());
    StoredOutcome::new(outcome.with_mishap(mishap, log.exists().then(|| log.to_owned()))).save(task)
}

fn run_here(task: &Task, events: &Events) -> Result<()> {
    let (criteria, set, started) = (task.criteria(), task.marker_set()?, now());
    let judge = Judge { criteria: &criteria, set: set.as_ref(), matching: &task.setup.matching };
    let mut stored = StoredOutcome::new(Outcome::new(&task.job.target, criteria.clone()));
    let mut attempts = Attempts::new(task, events)?;
    [StoredOutcome::file(task), task.file("attempts")].iter().try_for_each(|earlier| remove(earlier))?;
    if let Err(error) =
        retries::attempts(task, judge, &mut stored.outcome.attempts, |number| attempts.make(number))
    {
        stored.outcome = stored.outcome.with_mishap(Mishap::from(&error), None);
    }
    stored.save(task)?;
    let stage = if task.job.proof().is_some() { Stage::Boot } else { Stage::Script };
    events.edge_ended(stage, &task.job.target, started)
}
