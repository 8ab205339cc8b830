//! How bootproof calls make, and the other builds that run in the project itself.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::locks::RUNNING_IN;
use crate::host::process::{ChildRole, Ended, Supervised};
use crate::project::{Overrides, Project, makeflags};
use crate::suite::{self, BuildFolder};
use crate::support::error::{Context, Error, Exit, Result};
use crate::support::folders::end_of;
use crate::support::output::note;
use crate::support::text::printable;

/// make as the user would call it in `folder`, even where bootproof itself runs under make. `makefiles` are those
/// of `-f`.
pub(crate) fn command(folder: &Path, makefiles: &[PathBuf], variables: &Overrides) -> Command {
    let mut make = in_folder("make", folder);
    for makefile in makefiles {
        make.arg("-f").arg(makefile);
    }
    make.args(variables.iter().map(|(name, value)| format!("{name}={value}")));
    make
}

/// A program that may call make, with nothing of an outer make's that could change a verdict.
pub(crate) fn in_folder(program: &str, folder: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(folder).env("PWD", folder).env(RUNNING_IN, folder);
    command.env("MAKEFLAGS", makeflags::passed_on());
    for inherited in ["GNUMAKEFLAGS", "MFLAGS", "MAKELEVEL"] {
        command.env_remove(inherited);
    }
    command
}

/// A name as a rule must write it.
pub(crate) fn spell(name: &str) -> String {
    let mut spelled = String::new();
    for character in name.chars() {
        match character {
            '$' => spelled.push_str("$$"),
            '=' => spelled.push_str("$(strip =)"),
            ';' => spelled.push_str(r"$(strip \;)"),
            ' ' | ':' | '#' => spelled.extend(['\\', character]),
            _ => spelled.push(character),
        }
    }
    spelled
}

/// Has make bring generated makefiles up to date, as it would before reading them.
pub(crate) fn remake_makefiles(project: &Project, names: &[String]) -> Result<()> {
    let mut make = command(&project.folder, &project.named_makefiles, &project.make_variables());
    let Some(printed) = failure_of(project, make.arg("--").args(names))? else { return Ok(()) };
    let reason = printable(printed.lines().last().unwrap_or_default());
    Err(Error::new(format!("make cannot generate {}: {reason}", names.join(", ")))
        .remedy("run make to see why"))
}

pub(crate) fn run_build_command(project: &Project) -> Result<()> {
    let Some(script) = &project.settings.build else { return Ok(()) };
    note!("Running the `build` command.");
    let mut shell = in_folder("/bin/sh", &project.folder);
    // A make that it starts must take the run's variables as the tests' makes do, over its Makefile's own.
    let variables = project.make_variables();
    shell.arg("-c").arg(&script.0).env("MAKEFLAGS", makeflags::with(&variables)).envs(variables);
    build(project, &mut shell, "the `build` command", "mend the build, or `build` in bootproof.toml")
}

pub(crate) fn update_build_folder(project: &Project, folder: &BuildFolder) -> Result<()> {
    let what = format!("the build in `{}`", printable(&folder.name));
    suite::bring_up_to_date(folder, |program, arguments| {
        build(project, in_folder(program, &project.folder).args(arguments), &what, "mend the build")
    })
}

fn build(project: &Project, command: &mut Command, what: &str, remedy: &str) -> Result<()> {
    let Some(printed) = failure_of(project, command)? else { return Ok(()) };
    let lines = String::from_iter(printed.lines().map(|line| format!("\n  {}", printable(line))));
    Err(Error::new(format!("{what} failed, so no test ran{lines}")).remedy(remedy).exiting(Exit::Failed))
}

/// Runs a command in the project itself. If it fails, returns the end of what it printed.
fn failure_of(project: &Project, command: &mut Command) -> Result<Option<String>> {
    let folder = tempfile::tempdir().context(|| "cannot create a temporary folder".into())?;
    let log = folder.path().join("output.log");
    let is_flooding = || Ok(log.metadata().is_ok_and(|log| log.len() > project.settings.max_log_bytes));
    let ended = Supervised::start(command, ChildRole::Tool, &log)?.wait(is_flooding)?;
    Ok((ended != Ended::Exited(0)).then(|| String::from_utf8_lossy(&end_of(&log, 4 << 10)).into_owned()))
}
