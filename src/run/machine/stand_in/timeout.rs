//! The stand-in for `timeout`. It changes the duration, and lets a boot be ended early whatever `timeout` the host has.

use std::convert::Infallible;
use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};
use signal_hook::consts::{SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::host::process::{end_like, family};
use crate::registry::seconds;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct TimeoutChange {
    /// Multiplies the duration, after the first of `replacement` has become the second.
    pub(crate) scale: Option<f64>,
    pub(crate) replacement: Option<(f64, f64)>,
    /// The command runs with no timeout at all, and so keeps the terminal.
    pub(crate) is_lifted: bool,
}

/// Without `takes_alarms`, this process stays as the real program's parent, and takes them for it.
pub(super) fn act(
    real: &Path,
    mut arguments: Vec<OsString>,
    change: TimeoutChange,
    takes_alarms: bool,
) -> io::Result<Infallible> {
    let mut command = Command::new(real);
    command.arg0("timeout");
    let Some((index, duration)) = duration_among(&arguments).filter(|(index, _)| index + 1 < arguments.len())
    else {
        return Err(command.args(arguments).exec());
    };
    if change.is_lifted {
        return Err(Command::new(&arguments[index + 1]).args(&arguments[index + 2..]).exec());
    }
    let changed = change.replacement.filter(|(from, _)| *from == duration).map_or(duration, |(_, to)| to);
    let changed = changed * change.scale.unwrap_or(1.0);
    if changed != duration {
        arguments[index] = changed.to_string().into();
    }
    if takes_alarms {
        return Err(command.args(arguments).exec());
    }

    nix::sys::prctl::set_name(c"timeout")?;
    let mut signals = Signals::new([SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGTERM])?;
    let (mut child, mut has_expired) = (command.args(&arguments).spawn()?, false);
    let process = family::children(&family::this_process());
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        match signals.forever().next() {
            Some(SIGALRM) => {
                has_expired = true;
                family::signal(&timed_by(&process), Signal::SIGTERM);
            }
            Some(SIGCHLD) | None => {}
            Some(other) => family::signal(&process, Signal::try_from(other).unwrap_or(Signal::SIGTERM)),
        }
    };
    if has_expired
        && !arguments[..index].iter().any(|word| word == "-p" || word.as_encoded_bytes().starts_with(b"--p"))
    {
        // The real program knows best which status it gives when its time is up.
        let mut expiry = Command::new(real);
        expiry.arg0("timeout").args(&arguments[..index]).args(["0.05", "sleep", "10"]).stdin(Stdio::null());
        return Err(expiry.exec());
    }
    end_like(status)
}

/// The processes of the command. busybox's `timeout` becomes the command, and the others start it.
fn timed_by(timeout: &[PathBuf]) -> Vec<PathBuf> {
    let mut all = Vec::from_iter(timeout.iter().flat_map(|process| family::with_descendants(process)));
    let is_the_timeout = |word: &String| word.rsplit('/').next() == Some("timeout");
    all.retain(|process| !family::command_line(process).iter().take(2).any(is_the_timeout));
    all
}

/// Until this process ends its command, if it is a `timeout`.
pub(crate) fn time_left(process: &Path) -> Option<Duration> {
    let words = family::command_line(process);
    let (_, arguments) =
        words.split_first().filter(|(name, _)| name.rsplit('/').next() == Some("timeout"))?;
    let (_, seconds) = duration_among(&Vec::from_iter(arguments.iter().map(OsString::from)))?;
    let limit = Duration::try_from_secs_f64(seconds).ok().filter(|limit| !limit.is_zero())?;
    Some(limit.saturating_sub(family::age(process)?))
}

/// The index and the value of the argument of `timeout` that is its duration.
fn duration_among(arguments: &[OsString]) -> Option<(usize, f64)> {
    let mut is_value = false;
    for (index, word) in arguments.iter().enumerate() {
        let text = word.to_str()?;
        if !std::mem::take(&mut is_value) {
            match text.strip_prefix('-') {
                None => return seconds(text).map(|duration| (index, duration)),
                Some(long) if long.starts_with('-') => {
                    is_value = long[1..].starts_with(['k', 's']) && !long.contains('=');
                }
                Some(letters) => {
                    is_value = letters.find(['k', 's']).is_some_and(|at| at + 1 == letters.len())
                }
            }
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_duration_is_found_behind_any_options() {
        for line in
            ["5s q 7", "-k 2 5 q", "-vk 2 -s 9 5 q", "--kill 2 --signal=9 5 q", "-k2 --foreground -- 5 q"]
        {
            let words = Vec::from_iter(line.split(' ').map(OsString::from));
            assert_eq!(duration_among(&words).map(|(_, duration)| duration), Some(5.0), "{line}");
        }
    }
}
