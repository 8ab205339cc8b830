//! Runs a process so that neither it nor anything it starts outlives this one.
//!
//! - A signal, or the end of the Ninja that reads our output, ends every descendant and then this process.
//!   As a subreaper it keeps sight of orphans.
//! - If this process is killed, the kernel signals the child, and a guardian sweeps up the child's descendants.

pub(crate) mod family;
mod fork;
mod reap;
mod signals;

use std::ffi::c_int;
use std::fs::File;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};

use family::GRACE;
pub(crate) use fork::fork;
pub(super) use fork::{require_one_thread, split};
use nix::errno::Errno;
use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::Signal;
use nix::sys::wait::WaitPidFlag;
use nix::unistd::{Pid, dup2_stderr, dup2_stdin, dup2_stdout, getpid, getppid, setsid};
pub(crate) use reap::reap;
use signal_hook::consts::SIGHUP;
use signals::Signals;
pub(crate) use signals::{TICK, sleep_until_readable, wake_on_children};

use crate::support::clock::now;
use crate::support::error::{Context, Error, Result};
use crate::support::folders::create_log;

/// Waits on its input, which only closes when the edge dies. Its command line names nothing of ours, so that
/// killing bootproof by name spares it.
const GUARDIAN: &str = r#"trap '' HUP INT TERM; read -r line; exec "$PROGRAM" edge sweep "$TAG""#;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ChildRole {
    /// A view with its own process namespace, which the kernel empties when the view is killed.
    Contained,
    /// A script or a command whose descendants end with it.
    Script,
    /// make or a launcher. A daemon that it starts on purpose, such as a compiler cache, may stay.
    Tool,
    /// Ninja. A signal ends it but not us, so that what has finished can still be reported.
    Ninja,
}

/// How a supervised process ended.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ended {
    /// By itself, with this status as a shell gives it.
    Exited(u8),
    /// Because the caller asked.
    Stopped,
    /// Because we got this signal. Only [`ChildRole::Ninja`] lives to tell.
    Interrupted(c_int),
}

/// At most one exists at a time, because it answers for every child of this process.
pub(crate) struct Supervised {
    child: Pid,
    guardian: Option<Child>,
    role: ChildRole,
    signals: &'static Signals,
    settled: bool,
}

impl Supervised {
    /// Starts a command with no input, and all of its output in `log`.
    pub(crate) fn start(command: &mut Command, role: ChildRole, log: &Path) -> Result<Self> {
        let output = create_log(log)?;
        command.stdin(Stdio::null()).stderr(output.try_clone().cannot("write", log)?).stdout(output);
        Self::adopt(role, |tag| {
            let parent = getpid();
            // SAFETY: the closure makes only system calls, which are safe between fork and exec.
            let child = unsafe { command.env(tag, "1").pre_exec(move || detach(role, parent)) }.spawn();
            child.map(|child| pid_of(&child)).cannot("start", Path::new(command.get_program()))
        })
    }

    /// The same for a [`fork`] that does `work`.
    pub(crate) fn fork(role: ChildRole, log: &Path, work: impl FnOnce() -> Result<()>) -> Result<Self> {
        let (parent, output) = (getpid(), create_log(log)?);
        Self::adopt(role, |tag| {
            fork(|| {
                // SAFETY: a fork has one thread.
                unsafe { std::env::set_var(tag, "1") };
                redirect(&output)
                    .and_then(|()| detach(role, parent))
                    .context(|| "cannot detach a fork".into())?;
                work()
            })
        })
    }

    /// `start` gets the name of the variable by which the guardian knows the child's descendants.
    fn adopt(role: ChildRole, start: impl FnOnce(&str) -> Result<Pid>) -> Result<Self> {
        let signals = Signals::get()?;
        let tag = format!("BOOTPROOF_EDGE_{}_{}", std::process::id(), now());
        let mut guardian = (role != ChildRole::Contained).then(|| guard(&tag)).transpose()?;
        let child = start(&tag).inspect_err(|_| dismiss(guardian.take()))?;
        signals.set_idle(false);
        Ok(Self { child, guardian, role, signals, settled: false })
    }

    pub(crate) fn pid(&self) -> u32 {
        self.child.as_raw().cast_unsigned()
    }

    /// Waits for the process. `must_stop` is asked every tick whether to end it.
    pub(crate) fn wait(mut self, mut must_stop: impl FnMut() -> Result<bool>) -> Result<Ended> {
        let mut orphaned = false;
        loop {
            if let Some(signal) = self.obey_signals(orphaned) {
                return Ok(Ended::Interrupted(signal));
            }
            let ended = reap(self.child, WaitPidFlag::WNOHANG);
            if let Some(status) = ended.context(|| "cannot wait for a process".into())? {
                return Ok(self.settle(status));
            }
            if must_stop()? {
                self.end_descendants();
                return Ok(Ended::Stopped);
            }
            orphaned = self.signals.sleep(self.role != ChildRole::Ninja);
        }
    }

    fn obey_signals(&mut self, orphaned: bool) -> Option<c_int> {
        let signal = self.signals.received().or(orphaned.then_some(SIGHUP))?;
        self.end_descendants();
        if self.role != ChildRole::Ninja {
            die_of(signal);
        }
        Some(signal)
    }

    /// After the child's own exit.
    fn settle(&mut self, status: ExitStatus) -> Ended {
        dismiss(self.guardian.take());
        // What the child left behind, such as a `tee`, may still be writing a log.
        self.settled =
            matches!(self.role, ChildRole::Tool | ChildRole::Ninja) || self.signals.outwait_children(GRACE);
        Ended::Exited(shell_status(status))
    }

    /// TERM, then KILL.
    fn end_descendants(&mut self) {
        self.settled = true;
        dismiss(self.guardian.take());
        family::signal(&family::descendants(), Signal::SIGTERM);
        let mut patience = GRACE;
        // Bounded, because a process of another user's (`sudo`) cannot be killed.
        for _ in 0..50 {
            if self.signals.outwait_children(patience) {
                return;
            }
            family::signal(&family::descendants(), Signal::SIGKILL);
            patience = GRACE / 10;
        }
    }
}

impl Drop for Supervised {
    fn drop(&mut self) {
        if !self.settled {
            self.end_descendants();
        }
        self.signals.set_idle(true);
        if self.role != ChildRole::Ninja {
            self.obey_signals(false);
        }
    }
}

pub(crate) fn pid_of(child: &Child) -> Pid {
    Pid::from_raw(child.id().cast_signed())
}

/// The number that a shell would put in `$?`.
pub(crate) fn shell_status(status: ExitStatus) -> u8 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)) as u8
}

/// Ends this process as the signal would have, so that its parent sees the same.
pub(crate) fn die_of(signal: c_int) {
    let _ = signal_hook::low_level::emulate_default_handler(signal);
}

/// Ends this process as a child of its has ended.
pub(crate) fn end_like(status: ExitStatus) -> ! {
    status.signal().into_iter().for_each(die_of);
    std::process::exit(shell_status(status).into())
}

/// Starts a child that is killed when this process ends.
pub(crate) fn spawn_dependent(command: &mut Command) -> io::Result<Child> {
    // SAFETY: the closure makes only a system call, which is safe between fork and exec.
    unsafe { command.pre_exec(|| Ok(set_pdeathsig(Signal::SIGKILL)?)) }.spawn()
}

/// The path that edges call bootproof by.
pub(crate) fn this_program() -> Result<String> {
    let path = std::env::current_exe().map_err(|cause| {
        Error::new(format!("cannot find bootproof's own path: {cause}")).remedy("mount /proc")
    })?;
    path.to_str().filter(|path| !path.contains('\n')).map(str::to_owned).ok_or_else(|| {
        Error::new(format!("make and Ninja cannot spell the path {path:?}"))
            .remedy("install bootproof elsewhere")
    })
}

/// Gives a new child a session of its own, so that it has no terminal, and has it end with its parent.
fn detach(role: ChildRole, parent: Pid) -> io::Result<()> {
    // make needs TERM to delete a half-written target, and Ninja to interrupt its edges.
    let farewell = if role == ChildRole::Contained { Signal::SIGKILL } else { Signal::SIGTERM };
    setsid()?;
    set_pdeathsig(farewell)?;
    if getppid() == parent { Ok(()) } else { Err(Errno::ESRCH.into()) }
}

fn redirect(output: &File) -> io::Result<()> {
    dup2_stdin(File::open("/dev/null")?)?;
    Ok(dup2_stdout(output).and_then(|()| dup2_stderr(output))?)
}

fn guard(tag: &str) -> Result<Child> {
    let mut guardian = Command::new("/bin/sh");
    guardian
        .args(["-c", GUARDIAN])
        .env_clear()
        .env("PROGRAM", this_program()?)
        .env("TAG", tag)
        .envs(std::env::var_os("TMPDIR").map(|folder| ("TMPDIR", folder)))
        .process_group(0);
    let guardian = guardian.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    guardian.cannot("start", Path::new("/bin/sh"))
}

fn dismiss(guardian: Option<Child>) {
    if let Some(mut guardian) = guardian {
        let _ = guardian.kill().and_then(|()| guardian.wait());
    }
}
