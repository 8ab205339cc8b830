//! How bootproof calls make.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::locks::RUNNING_IN;
use crate::host::process::{ChildRole, Ended, Supervised};
use crate::project::{Overrides, Project, makeflags};
use crate::support::error::{Context, Error, Result};
use crate::support::folders::end_of;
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

/// Has make take phony targets as just made: it does not run them again, and what depends on them is out of date.
pub(crate) fn take_as_made<'a>(make: &mut Command, targets: impl IntoIterator<Item = &'a String>) {
    for target in targets {
        make.args([format!("--old-file={target}"), format!("--new-file={target}")]);
    }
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
    let folder = tempfile::tempdir().context(|| "cannot create a temporary folder".into())?;
    let log = folder.path().join("make.log");
    let is_flooding = || Ok(log.metadata().is_ok_and(|log| log.len() > project.settings.max_log_bytes));
    if Supervised::start(make.arg("--").args(names), ChildRole::Tool, &log)?.wait(is_flooding)?
        == Ended::Exited(0)
    {
        return Ok(());
    }
    let printed = String::from_utf8_lossy(&end_of(&log, 8 << 10)).into_owned();
    let reason = printable(printed.lines().last().unwrap_or_default());
    Err(Error::new(format!("make cannot generate {}: {reason}", names.join(", ")))
        .remedy("run make to see why"))
}
