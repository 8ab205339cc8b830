//! Readies a view for one test: puts the stand-ins in, and gives its command.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::plan::AttemptPlan;
use crate::host::view::Isolation;
use crate::run::machine::GdbStub;
use crate::run::machine::site::Site;
use crate::run::machine::stand_in::{StandIns, TimeoutChange};
use crate::run::test::{MarkerRole, Test, Work, make};
use crate::suite;
use crate::support::error::{Context, Result};
use crate::support::folders::remove;

/// Returns what takes the place of the recipe's own shell, where only that can put a stand-in before its QEMU.
pub(super) fn install(
    test: &Test,
    plan: &AttemptPlan<'_>,
    stand_ins: &mut StandIns,
) -> Result<Option<PathBuf>> {
    let mut shell = None;
    match test.job.proof().zip(plan.expected.as_ref()) {
        Some((proof, expected)) => {
            let program = stand_ins.spelled_inside(&expected.argv[0], &test.graph.project);
            if !stand_ins.emulator(&program)? || test.job.hints.sets_path {
                shell = Some(stand_ins.redirecting_shell(&proof.shell, &program)?);
            }
            if !stand_ins.covers_one_binary() || shell.is_some() {
                stand_ins.every_emulator()?;
            }
        }
        None => {
            stand_ins.every_emulator()?;
            let mut named = test.job.hints.emulators.iter().filter(|word| word.contains('/'));
            named.try_for_each(|program| stand_ins.emulator(program).map(drop))?;
        }
    }
    let timeouts = plan.expected.as_ref().map(|expected| (expected.recipe_timeout, expected.timeout));
    stand_ins.timeout(TimeoutChange {
        scale: test.setup.policy.timeout_scale,
        replacement: timeouts.filter(|(recipes, ours)| *recipes > 0.0 && recipes != ours),
        is_lifted: matches!(plan.gdb, Some(GdbStub::Port(_))),
    })?;
    Ok(shell)
}

/// make with the test's goal, or its command.
pub(super) fn command(
    test: &Test,
    site: &Site<'_>,
    plan: &AttemptPlan<'_>,
    shell: Option<&Path>,
) -> Result<Command> {
    let (job, view, goal) = (&test.job, &site.view, &test.job.hints.goal);
    if let Work::Shell(script) = &job.work {
        let mut shell = make::in_folder("/bin/sh", &view.project);
        return site.guarded(shell.arg("-c").arg(script).envs(site.variables(&test.variables())));
    }
    if let Work::Tool(call) = &job.work {
        let words =
            suite::command_line(call, site.room, plan.gdb.map(|_| 0.0).or(test.setup.policy.timeout_scale))?;
        let mut tool = make::in_folder(&words[0], &view.project);
        return site.guarded(tool.args(&words[1..]).envs(test.variables()));
    }
    test.makefiles_to_generate()
        .iter()
        .filter_map(|name| view.private(name.as_ref()))
        .try_for_each(|file| remove(&file))?;
    let mut make = site.make(&test.variables(), plan.foundation, "")?;
    if view.isolation == Isolation::Copy {
        make.args(job.hints.sources_of_shared_outputs.iter().map(|source| format!("--new-file={source}")));
    }
    // A file or a folder with the goal's name could make it up to date, and a pass of nothing.
    match view.private(Path::new(goal)) {
        Some(file) if file.is_file() && job.hints.goal_is_a_product => remove(&file)?,
        _ if view.project.join(goal).exists() => {
            _ = make.arg(format!("--eval=.PHONY: {}", make::spell(goal)))
        }
        _ => {}
    }
    if let Some((proof, shell)) = job.proof().zip(shell) {
        let target = make::spell(proof.reenters.last().map_or(goal, |reentry| &reentry.target));
        make.arg(format!("--eval={target}: private override SHELL := {}", shell.display()));
        make.arg(format!("--eval={target}: private override .SHELLFLAGS := -c"));
    }
    let harness = job.proof().filter(|_| job.marker_role == MarkerRole::ReplacesHarness);
    if let Some(harness) = harness.and_then(|proof| view.private(Path::new(proof.harness.as_ref()?))) {
        excuse(&harness)?;
    }
    site.guarded(make.args(["--", goal]))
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
