//! Readies a view for one test: hides what is not the test's, puts the stand-ins in, and gives its command.

use std::fs::{self, File};
use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

use super::plan::AttemptPlan;
use crate::host::view::{Isolation, View};
use crate::project::Overrides;
use crate::run::build::changes::Hidden;
use crate::run::machine::stand_in::StandIns;
use crate::run::test::{MarkerRole, Task, Work, make};
use crate::support::error::{Context, Result};
use crate::support::folders::remove;

/// These run a container, which sees the host's files and not the view's.
pub(super) const CONTAINER_TOOLS: [&str; 2] = ["docker", "podman"];
const CONTAINER_VERBS: [&str; 5] = ["run", "exec", "start", "compose", "create"];

pub(super) struct Preparation {
    pub(super) stand_ins: StandIns,
    /// Takes the place of the recipe's own shell, where only that can put a stand-in before its QEMU.
    shell: Option<PathBuf>,
    /// Tells whether a real QEMU that no stand-in covers has been opened.
    tripwire: Option<OwnedFd>,
}

impl Preparation {
    /// While this process may still mount.
    pub(super) fn new(task: &Task, brief: &AttemptPlan, view: &View, room: &Path) -> Result<Self> {
        let mut stage = Self { stand_ins: StandIns::new(room, view)?, shell: None, tripwire: None };
        let stand_ins = &mut stage.stand_ins;
        match task.job.proof().zip(brief.expected.as_ref()) {
            Some((proof, expected)) => {
                // In a copy, the recipe spells the project's folder as the copy's.
                let program = expected.argv[0]
                    .replace(&*task.graph.project.to_string_lossy(), &view.project.to_string_lossy());
                if !stand_ins.emulator(&program)? || task.job.habits.sets_path {
                    stage.shell = Some(stand_ins.redirecting_shell(&proof.shell, &program)?);
                }
                if !stand_ins.covers_one_binary() || stage.shell.is_some() {
                    stand_ins.every_emulator()?;
                }
            }
            None => {
                stand_ins.every_emulator()?;
                let named = task.job.habits.emulators.iter().filter(|word| word.contains('/'));
                named.into_iter().try_for_each(|program| stand_ins.emulator(program).map(drop))?;
            }
        }
        let timeouts = brief.expected.as_ref().map(|expected| (expected.recipe_timeout, expected.timeout));
        let replacement = timeouts.filter(|(recipes, ours)| *recipes > 0.0 && recipes != ours);
        if brief.gdb_port.is_some() {
            stand_ins.timeout(None, None)?;
        } else if replacement.is_some() || task.setup.policy.timeout_scale.is_some() {
            stand_ins.timeout(Some(task.setup.policy.scaled(1.0)), replacement)?;
        }
        if view.isolation.has_namespaces() {
            ["sudo", "doas"].iter().try_for_each(|name| stand_ins.host_only(name, &[]))?;
        }
        if view.isolation != Isolation::InPlace && brief.gdb_port.is_none() {
            CONTAINER_TOOLS.iter().try_for_each(|name| stand_ins.host_only(name, &CONTAINER_VERBS))?;
        }
        // Closing one takes the kernel several milliseconds, and a proof's launch is known anyway.
        if task.job.proof().is_none() && stand_ins.uncovered().next().is_some() {
            stage.tripwire = tripwire(stand_ins.uncovered());
        }
        Ok(stage)
    }

    /// Whether a QEMU may have been started without a stand-in.
    pub(super) fn may_have_missed_a_boot(&self, task: &Task) -> bool {
        let was_opened = match &self.tripwire {
            Some(tripwire) => rustix::io::ioctl_fionread(tripwire).is_ok_and(|bytes| bytes > 0),
            None => task.job.proof().is_none() && self.stand_ins.uncovered().next().is_some(),
        };
        // A QEMU that the test builds, or finds by a path that it works out, has no stand-in.
        let is_unknown = |word: &&String| !self.stand_ins.knows(word);
        let is_worked_out = |word: &String| word.contains('$') || Path::new(word).is_file();
        let mut paths = task.job.habits.emulators.iter().filter(|word| word.contains('/')).filter(is_unknown);
        was_opened || paths.any(is_worked_out) || (task.job.proof().is_none() && task.job.habits.sets_path)
    }

    /// make with the test's goal, or its command.
    pub(super) fn command(&self, task: &Task, view: &View, hidden: &Hidden) -> Result<Command> {
        hidden.undo(&task.graph, view)?;
        let mut command = match &task.job.work {
            Work::Shell(script) => {
                let mut shell = make::in_folder("/bin/sh", &view.project);
                shell.arg("-c").arg(view.respelled(script)).envs(variables(task, view));
                shell
            }
            Work::Boot(_) | Work::Make => self.make(task, view, hidden)?,
        };
        // A variable such as `GITHUB_WORKSPACE` would lead out of a copy.
        for (name, value) in std::env::vars_os() {
            let respelled = view.respelled(&value);
            if respelled != value && command.get_envs().all(|(set, _)| set != name) {
                command.env(name, respelled);
            }
        }
        command.env("PATH", view.respelled(self.stand_ins.search_path()));
        // The view's mount would hide a repository that begins above the project.
        if view.isolation.has_namespaces() && !view.project.join(".git").exists() {
            command.env("GIT_DISCOVERY_ACROSS_FILESYSTEM", "1");
        }
        Ok(command)
    }

    fn make(&self, task: &Task, view: &View, hidden: &Hidden) -> Result<Command> {
        let (job, goal) = (&task.job, &task.job.habits.goal);

        let in_view = |file: &PathBuf| {
            file.strip_prefix(&task.graph.project).map_or(file.clone(), |rest| view.project.join(rest))
        };
        let mut make = make::command(
            &view.project,
            &Vec::from_iter(task.setup.makefiles.iter().map(in_view)),
            &variables(task, view),
        );
        if !hidden.rebuilds && view.isolation != Isolation::InPlace {
            make::take_as_made(&mut make, &job.already_made);
        }
        if view.isolation == Isolation::Copy {
            make.args(
                job.habits.sources_of_shared_outputs.iter().map(|source| format!("--new-file={source}")),
            );
        }
        // A file or a folder with the goal's name could make it up to date, and a pass of nothing.
        match view.private(Path::new(goal)) {
            Some(file) if file.is_file() && job.habits.goal_is_a_product => remove(&file)?,
            _ if view.project.join(goal).exists() => {
                _ = make.arg(format!("--eval=.PHONY: {}", make::spell(goal)))
            }
            _ => {}
        }
        if let Some((proof, shell)) = job.proof().zip(self.shell.as_ref()) {
            let target = make::spell(proof.reenters.last().map_or(goal, |reentry| &reentry.target));
            make.arg(format!("--eval={target}: private override SHELL := {}", shell.display()));
            make.arg(format!("--eval={target}: private override .SHELLFLAGS := -c"));
        }
        let harness = job.proof().filter(|_| job.marker_role == MarkerRole::ReplacesHarness);
        if let Some(harness) = harness.and_then(|proof| view.private(Path::new(proof.harness.as_ref()?))) {
            excuse(&harness)?;
        }
        make.args(["--", goal]);
        Ok(make)
    }
}

fn variables(task: &Task, view: &View) -> Overrides {
    let respelled = |value| view.respelled(value).to_string_lossy().into_owned();
    task.variables().into_iter().map(|(name, value)| (name, respelled(value))).collect()
}

/// Replaces a harness whose marker file the assert edge reads itself. One that cannot run is left to fail.
fn excuse(harness: &Path) -> Result<()> {
    let Ok(original) = which::which(harness).map(fs::metadata) else { return Ok(()) };
    remove(harness)?;
    let write = || {
        let mut file = File::options().write(true).create_new(true).mode(0o755).open(harness)?;
        file.write_all(b"#!/bin/sh\n")?;
        file.set_modified(original?.modified()?)
    };
    write().cannot("write", harness)
}

fn tripwire<'a>(mut programs: impl Iterator<Item = &'a PathBuf>) -> Option<OwnedFd> {
    let tripwire = inotify::init(CreateFlags::CLOEXEC).ok()?;
    let is_watched = |program: &PathBuf| inotify::add_watch(&tripwire, program, WatchFlags::OPEN).is_ok();
    programs.all(is_watched).then_some(tripwire)
}
