//! The stand-in for QEMU. It asks the keeper what to do, and then becomes the real program, so that the test finds
//! the process id, the signals and the status that it expects.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{dup2_stderr, dup2_stdin, dup2_stdout};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::install::is_binary;
use super::instructions::Instructions;
use super::protocol::{Channel, Direction, Farewell, Launching, Request, StandardStream, Start};
use crate::host::process::{end_like, family, pid_of, spawn_dependent};
use crate::host::trace::{Depth, report_file_calls};
use crate::qemu::monitor;
use crate::support::error::{Context, Result};
use crate::support::files;

/// make and the shell set these for their own use, and they differ from run to run.
const BOOKKEEPING: [&str; 10] = [
    "MAKEFLAGS",
    "MFLAGS",
    "MAKELEVEL",
    "MAKE_RESTARTS",
    "MAKE_TERMOUT",
    "MAKE_TERMERR",
    "PWD",
    "OLDPWD",
    "SHLVL",
    "_",
];

pub(crate) fn is_bookkeeping(variable: &str) -> bool {
    BOOKKEEPING.contains(&variable) || variable.starts_with("BOOTPROOF_")
}

pub(super) fn act(
    part: &Instructions,
    executable: &Path,
    shown: Option<&Path>,
    name: &OsStr,
    arguments: Vec<OsString>,
) -> Result<Infallible> {
    let directory = std::env::current_dir().context(|| "cannot find the current folder".into())?;
    let device = |path| fs::metadata(path).map(|file| file.rdev()).ok();
    let argv = [name].into_iter().chain(arguments.iter().map(OsString::as_os_str));
    let launching = Launching {
        process: family::this_process(),
        argv: argv.map(|word| word.to_string_lossy().into()).collect(),
        executable: directory.join(executable),
        shown: directory.join(shown.unwrap_or(executable)),
        is_script: !is_binary(executable),
        is_fed: device("/proc/self/fd/0") != device("/dev/null"),
        qemu_environment: environment(part, |name| {
            name == "TZ" || ["QEMU_", "LD_"].iter().any(|s| name.starts_with(s))
        }),
        whole_environment: environment(part, |name| !is_bookkeeping(name)),
        directory,
    };
    let mut keeper = Channel::connect(&part.room)?;
    keeper.send(&Request::Launch(launching), &[io::stdout().as_fd(), io::stderr().as_fd()])?;
    match keeper.receive()? {
        (Direction::Replay { wait_status, timeout }, streams) => {
            replay(streams, timeout).context(|| "cannot replay a saved boot".into())?;
            end_like(ExitStatus::from_raw(wait_status))
        }
        (Direction::Start(start), streams) => {
            let arguments = start
                .arguments
                .as_ref()
                .map_or(arguments, |edited| edited.iter().map(OsString::from).collect());
            let program = RealEmulator { executable, name, arguments };
            if start.stays {
                return stay(&program, start, streams, keeper).cannot("start", executable);
            }
            let (mut command, _inherited) = program.command(&start, streams).cannot("prepare", executable)?;
            if start.depth == Some(Depth::Files) {
                // The keeper saves no boot whose start it has not seen reported.
                let _ = report_file_calls();
            }
            Err(command.exec()).cannot("start", executable)
        }
    }
}

/// The same in every view, wherever that lies.
fn environment(Instructions { room, project, .. }: &Instructions, counts: impl Fn(&str) -> bool) -> String {
    let mut variables: BTreeMap<_, _> =
        std::env::vars_os().filter(|(n, _)| counts(&n.to_string_lossy())).collect();
    if let Some(search) = variables.get_mut(OsStr::new("PATH")) {
        let theirs = std::env::split_paths(search).filter(|folder| !folder.starts_with(room));
        *search = std::env::join_paths(theirs).unwrap_or_default();
    }
    let text = format!("{variables:?}").replace(&*project.to_string_lossy(), "{project}");
    files::sha256(text.replace(&*room.to_string_lossy(), "{room}"))
}

struct RealEmulator<'a> {
    executable: &'a Path,
    name: &'a OsStr,
    arguments: Vec<OsString>,
}

impl RealEmulator<'_> {
    /// Makes the streams this process's own. Also returns the descriptors that must stay open until the start.
    fn command(&self, start: &Start, streams: Vec<OwnedFd>) -> io::Result<(Command, Vec<OwnedFd>)> {
        let (mut command, mut inherited) = (Command::new(self.executable), Vec::new());
        command.arg0(self.name).args(&self.arguments);
        for (stream, descriptor) in start.streams.iter().zip(streams) {
            match stream {
                StandardStream::Stdin => dup2_stdin(descriptor)?,
                StandardStream::Stdout => dup2_stdout(descriptor)?,
                StandardStream::Stderr => dup2_stderr(descriptor)?,
                StandardStream::Monitor => {
                    fcntl(&descriptor, FcntlArg::F_SETFD(FdFlag::empty()))?;
                    let arguments =
                        Vec::from_iter(self.arguments.iter().map(|word| word.to_string_lossy().into_owned()));
                    command.args(monitor::connection(&arguments, descriptor.as_raw_fd()));
                    command.args(start.is_held.then_some("-S"));
                    inherited.push(descriptor);
                }
            }
        }
        Ok((command, inherited))
    }
}

fn replay(streams: Vec<OwnedFd>, timeout: Option<PathBuf>) -> io::Result<()> {
    let outputs = [io::stdout().as_fd().try_clone_to_owned()?, io::stderr().as_fd().try_clone_to_owned()?];
    for (saved, output) in streams.into_iter().zip(outputs) {
        // QEMU, too, goes on when its reader has left.
        let _ = io::copy(&mut File::from(saved), &mut File::from(output));
    }
    if let Some(timeout) = timeout {
        let mut signals = Signals::new([SIGTERM, SIGINT, SIGHUP])?;
        family::signal(&[timeout], Signal::SIGALRM);
        signals.forever().next();
    }
    Ok(())
}

/// Runs the program as a child, and again after each power cut.
fn stay(
    program: &RealEmulator<'_>,
    mut start: Start,
    mut streams: Vec<OwnedFd>,
    mut keeper: Channel,
) -> io::Result<Infallible> {
    let mut signals = Signals::new([SIGTERM, SIGINT, SIGHUP, SIGCHLD])?;
    loop {
        let (mut command, inherited) = program.command(&start, streams)?;
        let mut child = spawn_dependent(&mut command)?;
        drop(inherited);
        let mut signal = None;
        let status = loop {
            if let Some(status) = child.try_wait()? {
                break status;
            }
            if let Some(received) = signals.forever().next().filter(|received| *received != SIGCHLD) {
                signal = Some(received);
                kill(pid_of(&child), Signal::try_from(received).unwrap_or(Signal::SIGTERM))?;
            }
        };
        // The keeper hangs up once it has the logs, which the recipe may remove next.
        let farewell = Farewell { wait_status: status.into_raw(), signal };
        match keeper.send(&farewell, &[]).and_then(|()| keeper.receive()) {
            Ok((Direction::Start(next), next_streams)) => (start, streams) = (next, next_streams),
            _ => end_like(status),
        }
    }
}
