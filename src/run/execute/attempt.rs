//! Makes one attempt: takes the locks, has a keeper run the test in a view, and fetches the keeper's report.

use std::collections::BTreeSet;
use std::path::Path;

use super::complete::complete;
use super::plan::AttemptPlan;
use super::{emulator, keeper};
use crate::host::process::{ChildRole, Ended, Supervised};
use crate::host::view::Isolation;
use crate::project::Overrides;
use crate::qemu;
use crate::qemu::secrets::{self, MASK, Secrets};
use crate::qemu::size::busy_processors;
use crate::run::build::changes::{Changes, RealTreeRun, Snapshot};
use crate::run::events::{Event, Events};
use crate::run::judge::Verdict;
use crate::run::record::{HostNeed, Mishap, REPORT_FILE, Record};
use crate::run::reuse::{Reuse, SAVED_FOLDER};
use crate::run::stored::StoredOutcome;
use crate::run::test::locks::{self, Mode};
use crate::run::test::{ExpectedLaunch, attempt_folder};
use crate::run::test::{Kind, MarkerRole, Task, Work, make};
use crate::support::clock::now;
use crate::support::error::{Error, Result};
use crate::support::folders::{empty_folder, read_json, remove};
use crate::template::probe::Prober;

pub(crate) struct Attempts<'a> {
    task: &'a Task,
    events: &'a Events,
    /// What the next keeper is told.
    brief: AttemptPlan,
    /// Why the test has left its view for the host.
    on_host: Option<HostNeed>,
    /// The markers are not those that judged the last boot, which explains a replay that fails.
    markers_changed: bool,
    /// How many processors its boots can keep busy.
    width: usize,
}

impl<'a> Attempts<'a> {
    pub(crate) fn new(task: &'a Task, events: &'a Events) -> Result<Self> {
        let isolation = task.job.isolation(task.setup.isolation);
        let earlier = StoredOutcome::of(&task.graph, &task.job.target);
        let markers = task.marker_set()?.map(|set| set.canonical()).unwrap_or_default();
        let markers_changed =
            earlier.as_ref().and_then(|record| record.judged_by.as_ref()).is_some_and(|set| *set != markers);
        let expected = expected(task);
        // What a script will launch is known only from its last run.
        let last_boots = earlier
            .iter()
            .flat_map(|record| record.outcome.attempts.last())
            .flat_map(|attempt| &attempt.record.boots);
        let widest = || last_boots.map(|boot| busy_processors(&boot.argv[1..])).max().unwrap_or(1);
        let width = expected.as_ref().map_or_else(widest, |expected| busy_processors(expected.arguments()));
        let reuse = reuse(task, earlier, markers_changed)?;
        let brief = AttemptPlan { isolation, expected, reuse, gdb_port: None };
        Ok(Self { task, events, brief, on_host: None, markers_changed, width })
    }

    pub(crate) fn make(&mut self, number: u32) -> Result<Record> {
        let (task, argv, mut first_pid) = (self.task, self.publishable_command(), None);
        let (target, folder) = (|| task.job.target.clone(), task.file(&attempt_folder(number)));
        let mut record = loop {
            let record =
                self.keep(number, &folder, |pid| match first_pid.replace(first_pid.unwrap_or(pid)) {
                    Some(_) => Ok(()),
                    None => {
                        self.events.send(&Event::Launching {
                            target: target(),
                            attempt: number,
                            argv: argv.clone(),
                        })?;
                        self.events.send(&Event::Running { target: target(), attempt: number, pid })
                    }
                })?;
            if !self.must_run_again(&record)? {
                break record;
            }
        };
        self.brief.reuse = if self.brief.reuse == Reuse::Off { Reuse::Off } else { Reuse::SaveOnly };
        for boot in record.boots.iter_mut().filter(|_| task.job.proof().is_some()) {
            boot.described = emulator::describe(task, &boot.program);
        }
        (record.argv, record.needs_host) = (argv, self.on_host.clone());
        complete(&mut record, task, self.brief.expected.as_ref(), &folder)?;
        let (pid, status) = (first_pid.unwrap_or_default(), record.status().unwrap_or(u8::MAX));
        self.events.send(&Event::Exited { target: target(), attempt: number, pid, status })?;
        Ok(record)
    }

    /// It is announced before any launch has shown which variables hold secrets, so the run's are all withheld.
    fn publishable_command(&self) -> Vec<String> {
        let task = self.task;
        match (&task.job.work, &self.brief.expected) {
            (Work::Shell(script), _) => {
                let (mut script, words) = (script.clone(), shlex::split(script).unwrap_or_default());
                Secrets::of([&words[..]]).only_secrets().mask().inspect(|mask| mask.cover(&mut script));
                vec!["/bin/sh".into(), "-c".into(), script]
            }
            (_, Some(expected)) => secrets::publishable(&expected.argv),
            (_, None) => {
                let withheld = task.setup.variables.keys().map(|name| (name.clone(), MASK.into()));
                let variables = withheld.chain(task.job.habits.variables.clone()).collect();
                let mut make = make::command(&task.graph.project, &task.setup.makefiles, &variables);
                let words = make.args(["--", &task.job.habits.goal]).get_args();
                ["make".into()].into_iter().chain(words.map(|word| word.to_string_lossy().into())).collect()
            }
        }
    }

    /// None of these is a retry: in each, the first run was no fair try.
    fn must_run_again(&mut self, report: &Record) -> Result<bool> {
        if let Some(need) = report.needs_host.as_ref().filter(|need| need.isolation != self.brief.isolation) {
            (self.brief.isolation, self.brief.reuse) = (need.isolation, Reuse::Off);
            self.on_host = Some(need.clone());
            return remove(&self.task.file(SAVED_FOLDER)).map(|()| true);
        }
        // The recipe may look at something that a replay does not give it, so only a real boot may fail it.
        let is_doubtful = report.boots.iter().any(|launch| launch.reused)
            && report.recipe_status != Some(0)
            && !self.markers_changed
            && self.task.job.marker_role != MarkerRole::ReplacesChecks;
        if is_doubtful {
            self.brief.reuse = Reuse::SaveOnly;
        }
        Ok(is_doubtful)
    }

    fn keep(&self, number: u32, folder: &Path, announce: impl FnOnce(u32) -> Result<()>) -> Result<Record> {
        let (task, isolation) = (self.task, self.brief.isolation);
        let is_alone = task.job.runs_alone(isolation) || self.on_host.is_some();
        // Under plain Ninja or a launcher, the slots are not ours to count.
        let counts_slots = task.setup.observed && task.setup.policy.launcher.is_none();
        let _slots =
            counts_slots.then(|| locks::slots(&task.graph, self.width, task.setup.jobs)).transpose()?;
        let _turn = locks::turn(&task.graph, if is_alone { Mode::Exclusive } else { Mode::Shared })?;
        let sharing = self.brief.expected.as_ref().filter(|_| !isolation.has_namespaces());
        let ports = sharing.map(|expected| qemu::usage(expected.arguments()).locks).unwrap_or_default();
        let _ports = locks::host(&BTreeSet::from_iter(ports))?;
        empty_folder(folder)?;
        let before = (isolation == Isolation::InPlace).then(|| Snapshot::of(&task.graph.project));

        let role = if isolation.has_namespaces() { ChildRole::Contained } else { ChildRole::Script };
        let log = folder.join("keeper.log");
        let started = now();
        let running = Supervised::fork(role, &log, || keeper::keep(task, number, &self.brief))?;
        announce(running.pid())?;
        let ended = running.wait(|| Ok(false))?;
        let ended_at = now();

        // Something that the test has mounted or made immutable only costs space.
        let _ = remove(&keeper::room(task)?);
        before.map(|before| record_change(task, &before)).transpose()?;
        let report = read_json(&folder.join(REPORT_FILE)).ok().filter(|_| ended == Ended::Exited(0));
        let record = match report {
            Some(record) => [REPORT_FILE, "keeper.log"]
                .iter()
                .try_for_each(|name| remove(&folder.join(name)))
                .map(|()| record)?,
            None => Record { mishap: Some(Mishap::KeeperKilled), output: Some(log), ..Record::default() },
        };
        Ok(Record { started, ended: ended_at, ..record })
    }
}

/// For a test that ran in the project itself, where no view could undo the builds of the tests before it.
fn record_change(task: &Task, before: &Snapshot) -> Result<()> {
    let after = Snapshot::of(&task.graph.project);
    let mut change = RealTreeRun::between(before, &after, [task.job.target.clone()].into());
    change.recipes.clone_from(&task.job.habits.contested);
    let earlier = Changes::of(&task.graph)?;
    change.record(&task.graph)?;
    match earlier.foreign_build(&change) {
        Some((file, test)) => {
            Err(Error::new(format!("it ran in the real tree, and make kept {file} as {test} had built it"))
                .remedy("give each of the two its own build folder"))
        }
        None => Ok(()),
    }
}

/// The registry's launch on this host. A probe may fail because only the test's own build makes what it reads.
pub(crate) fn expected(task: &Task) -> Option<ExpectedLaunch> {
    let Work::Boot(registry) = &task.job.work else { return None };
    let (overrides, prober) = (Overrides::new(), Prober::new(&task.graph.project));
    let mut expected =
        ExpectedLaunch::from(registry.resolver(&task.job.target, &overrides, &prober).ok()?.launch().ok()?);
    expected.timeout = task.job.timeout.unwrap_or(expected.timeout);
    Some(expected)
}

/// The job's own saved boot serves if it passed at the first try, or failed under markers that have changed since.
fn reuse(task: &Task, earlier: Option<StoredOutcome>, markers_changed: bool) -> Result<Reuse> {
    let policy = &task.setup.policy;
    // The cache may hold a lucky pass of the very boot that has just failed.
    let has_failed = earlier.as_ref().is_some_and(|record| {
        record
            .outcome
            .attempts
            .iter()
            .any(|attempt| attempt.verdict != Verdict::Passed && !attempt.record.boots.is_empty())
    });
    let serves = earlier.is_some_and(|StoredOutcome { outcome, judged_by, .. }| match outcome.verdict {
        Verdict::Passed => judged_by.is_some(),
        Verdict::Failed => {
            markers_changed && outcome.attempts.iter().all(|attempt| attempt.verdict == Verdict::Failed)
        }
        Verdict::Flaky | Verdict::Stalled | Verdict::ExpectedFailure => false,
    });
    let reuse = match () {
        () if task.job.kind != Kind::Proof || policy.repeat.is_some() => Reuse::Off,
        () if policy.fresh => Reuse::SaveOnly,
        () if serves => Reuse::FromAnywhere,
        () if has_failed => Reuse::SaveOnly,
        () => Reuse::FromCache,
    };
    if reuse != Reuse::FromAnywhere {
        // Otherwise a run that saves nothing would lend its verdict to a boot that it never judged.
        remove(&task.file(SAVED_FOLDER))?;
    }
    Ok(reuse)
}
