//! The boot edge: makes a test's attempts, here or through a launcher, and records them.

use std::process::Command;

use crate::host::process::{ChildRole, Ended, Supervised, this_program};
use crate::host::view::Isolation;
use crate::outcome::event::{Cause, Event, Stage};
use crate::run::build::changes::Changes;
use crate::run::execute::attempt::Attempts;
use crate::run::judge::retries;
use crate::run::record::{Record, fault_from, fault_in};
use crate::run::test::events::{EventFollower, Events};
use crate::run::test::{Task, locks};
use crate::support::clock::now;
use crate::support::error::{Error, Result};
use crate::support::folders::remove;

pub(super) fn edge(task: &Task) -> Result<()> {
    let _lock = locks::job(task)?;
    let events = Events::of(&task.graph, &task.setup);
    if let Some((fault, log)) = Changes::of(&task.graph)?.fault_of(&task.job.target) {
        let mut record = Record::new(task);
        (record.outcome.fault, record.outcome.build_log) =
            (Some(fault.clone()), log.exists().then(|| log.clone()));
        return record.save(task);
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
    let fault = match launch() {
        Ok((Ended::Exited(0), true)) => return Ok(()),
        Ok((Ended::Exited(status @ 1..), _)) => {
            fault_in(Cause::Launch, format!("the launcher exited with status {status}"), &log)
        }
        Ok(_) => fault_in(Cause::Launch, "the launcher ended before the boot did".into(), &log),
        Err(error) => fault_from(Cause::Launch, &error),
    };
    let mut record = Record::new(task);
    record.outcome.fault = Some(fault);
    record.save(task)
}

fn run_here(task: &Task, events: &Events) -> Result<()> {
    let (mut record, started) = (Record::new(task), now());
    let mut attempts = Attempts::new(task, events)?;
    remove(&Record::file(task))?;
    if let Err(error) = retries::attempts(task, &mut record, |number, outcome| attempts.make(number, outcome))
    {
        record.outcome.fault = Some(fault_from(Cause::Launch, &error));
    }
    record.save(task)?;
    let stage = if task.job.proof().is_some() { Stage::Boot } else { Stage::Delegated };
    events.edge_ended(stage, &task.job.target, started)
}
