//! What a test gets when it starts QEMU, or one of the few other programs that bootproof must know of.
//!
//! A stand-in is a file of two lines: one that has the kernel start `bootproof stand-in`, and its [`Instructions`] as JSON.
//! So it needs nothing from the environment, and works under any name.

mod emulator;
mod install;
mod instructions;
pub(crate) mod protocol;
mod timeout;

use std::convert::Infallible;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

pub(crate) use emulator::is_bookkeeping;
pub(crate) use install::StandIns;
pub(crate) use instructions::COMMAND;
use instructions::{Instructions, StandInRole};
use protocol::{Channel, Request};
use regex::Regex;

pub(crate) use timeout::{TimeoutChange, time_left};

use crate::host::trace::report_file_calls;
use crate::support::error::{Context, Result};
use crate::support::files;

/// Returns only if the real program could not be started. `words` are the stand-in's path and its arguments.
pub(crate) fn act(mut words: impl Iterator<Item = OsString>) -> Result<Infallible> {
    let path = PathBuf::from(words.next().unwrap_or_default());
    let text = files::read_text(&path)?;
    let part: Instructions =
        serde_json::from_str(text.lines().nth(1).unwrap_or_default()).cannot("read", &path)?;
    let (mut arguments, program) = (Vec::from_iter(words), part.find_program()?);
    let mut command = Command::new(&program);
    command.arg0(&part.program);
    match &part.role {
        StandInRole::Emulator { shown } => {
            let name = if part.program.contains('/') && shown.is_none() {
                part.program.as_ref()
            } else {
                name_of(&path)
            };
            return emulator::act(&part, &program, shown.as_deref(), name, arguments);
        }
        StandInRole::Timeout { change, takes_alarms } => {
            return timeout::act(&program, arguments, *change, *takes_alarms).cannot("start", &program);
        }
        StandInRole::Entry { fence } => {
            match fence {
                Some(fence) => fence.raise()?,
                None => ask_to_be_traced(&part.room)?,
            }
            let program = PathBuf::from(arguments.remove(0));
            return Err(Command::new(&program).args(arguments).exec()).cannot("start", &program);
        }
        StandInRole::Shell { arguments: flags, from, to } => match &arguments[..] {
            [flag, script] if flag == "-c" => {
                let script =
                    script.to_str().map_or(script.clone(), |script| redirected(script, from, to).into());
                arguments = flags.iter().map(OsString::from).chain([script]).collect();
            }
            // The recipe has called `$(SHELL)` itself.
            _ => _ = command.args(flags.iter().take_while(|word| !word.starts_with('-'))),
        },
        StandInRole::HostOnly { arguments: needy, need } => {
            if needy.is_empty()
                || arguments.iter().any(|word| needy.iter().any(|needy| word == needy.as_str()))
            {
                let mut keeper = Channel::connect(&part.room)?;
                keeper.send(&Request::NeedsHost(need.clone()), &[])?;
                // The keeper ends the test, and never answers.
                keeper.receive::<()>()?;
            }
        }
    }
    Err(command.args(arguments).exec()).cannot("start", &program)
}

/// On a host that forbids tracing, the test runs without.
fn ask_to_be_traced(room: &Path) -> Result<()> {
    let mut keeper = Channel::connect(room)?;
    keeper.send(&Request::Follow, &[])?;
    if keeper.receive::<bool>()?.0 {
        report_file_calls().context(|| "cannot have the test traced".into())?;
    }
    Ok(())
}

/// The kernel tells a script only its path. One that lies on the `PATH` was most likely called by its name.
fn name_of(path: &Path) -> &OsStr {
    let search = std::env::var_os("PATH").unwrap_or_default();
    let is_on_the_path = std::env::split_paths(&search).any(|folder| Some(&*folder) == path.parent());
    path.file_name().filter(|_| is_on_the_path).unwrap_or(path.as_os_str())
}

/// A bare name is replaced only in front of an option, so that `pkill qemu-system-arm` keeps its meaning.
fn redirected(script: &str, from: &str, to: &str) -> String {
    let after = if from.contains('/') { r#"$|[\s;'")]"# } else { r#"['"]?[\s\\]+-"# };
    let word = Regex::new(&format!(r#"(^|[\s;&|('"`=]){}({after})"#, regex::escape(from)));
    word.map_or_else(|_| script.into(), |word| word.replace_all(script, format!("${{1}}{to}${{2}}")).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_words_that_start_the_program_are_redirected() {
        assert_eq!(redirected("./q -m 1; a/./q; './q' x", "./q", "/s"), "/s -m 1; a/./q; '/s' x");
        assert_eq!(
            redirected("env -i q \\\n -m 1; pkill q; echo q ran", "q", "/s"),
            "env -i /s \\\n -m 1; pkill q; echo q ran"
        );
    }
}
