//! Follows processes that are not our children: how they end, the signals they get and the files they ask for.
//!
//! Every call must come from one thread, which also reaps this process's children.

mod calls;
mod request;

use std::ffi::c_int;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicI32, Ordering};

pub(crate) use calls::{FileCall, SystemCall, Use, report_file_calls};
use nix::libc;
use nix::sys::ptrace::{self, Options};
use nix::sys::signal::{self, Signal};
use nix::sys::wait::WaitPidFlag;
use nix::unistd::Pid;
pub(crate) use request::ProcessId;
use serde::{Deserialize, Serialize};

use super::process::reap;

/// How much of a process is followed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Depth {
    /// Its signals and its end.
    Process,
    /// Also the processes that it forks, as for a daemon.
    Forks,
    /// Also its threads, and every call that [`report_file_calls`] selects.
    Files,
}

/// Fails where another tracer has the process, or the host forbids tracing.
/// With `stops_at_exit`, its memory can still be read as it exits.
pub(crate) fn follow(process: ProcessId, depth: Depth, stops_at_exit: bool) -> io::Result<()> {
    let always = Options::PTRACE_O_EXITKILL
        | if stops_at_exit { Options::PTRACE_O_TRACEEXIT } else { Options::empty() };
    let forks = Options::PTRACE_O_TRACEFORK | Options::PTRACE_O_TRACEVFORK;
    let options = match depth {
        Depth::Process => Options::empty(),
        Depth::Forks => forks,
        Depth::Files => {
            forks
                | Options::PTRACE_O_TRACECLONE
                | Options::PTRACE_O_TRACESECCOMP
                | Options::PTRACE_O_TRACEEXEC
        }
    };
    Ok(ptrace::seize(Pid::from_raw(process), options | always)?)
}

static SHIELDED: AtomicI32 = AtomicI32::new(0);

/// From now on, no signal that asks this followed process to end reaches it. KILL still does.
pub(crate) fn shield(process: ProcessId) {
    SHIELDED.store(process, Ordering::Relaxed);
}

/// Ends a followed process before it makes the call at which it has stopped.
pub(crate) fn kill(process: ProcessId) {
    // Any other number would name a whole group.
    if process > 0 {
        let _ = signal::kill(Pid::from_raw(process), Signal::SIGKILL);
    }
}

/// Something that a child or a followed process has done. It waits until the handler returns.
pub(crate) enum ProcessEvent {
    /// Its parent does not know yet.
    Ended(ExitStatus),
    /// It is exiting, and still has its memory.
    Exiting,
    Signalled(c_int),
    /// It has started this process or thread, which is followed too.
    Started(ProcessId),
    /// It is about to make this call.
    Calls(SystemCall),
    /// It has become another program.
    Executed,
}

/// Hands on every change that has happened. Says whether any child or followed process is left.
pub(crate) fn dispatch(mut handle: impl FnMut(ProcessId, ProcessEvent)) -> bool {
    // A process that makes calls without end must not keep the caller from its timers.
    const MOST_AT_ONCE: usize = 1000;
    for _ in 0..MOST_AT_ONCE {
        // nix's `waitid` fails on a real-time signal.
        // SAFETY: all zeros is a valid `siginfo_t`, and `waitid` fills the fields that are read here.
        let (process, code, status) = unsafe {
            let mut found: libc::siginfo_t = std::mem::zeroed();
            let only_look = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT | libc::__WALL;
            if libc::waitid(libc::P_ALL, 0, &mut found, only_look) != 0 {
                return false;
            }
            (found.si_pid(), found.si_code, found.si_status())
        };
        match code {
            _ if process == 0 => break,
            libc::CLD_TRAPPED | libc::CLD_STOPPED => resume(process, status, &mut handle),
            _ => {
                let raw = if code == libc::CLD_EXITED { status << 8 } else { status };
                handle(process, ProcessEvent::Ended(ExitStatus::from_raw(raw)));
                let _ = reap(Pid::from_raw(process), WaitPidFlag::__WALL | WaitPidFlag::WNOHANG);
            }
        }
    }
    true
}

fn resume(process: ProcessId, status: c_int, handle: &mut impl FnMut(ProcessId, ProcessEvent)) {
    let (event, signal) = (status >> 8, status & 0xff);
    let (mut stays_stopped, mut deliver) = (false, 0);
    match event {
        0 => {
            handle(process, ProcessEvent::Signalled(signal));
            let asks_to_end = [libc::SIGALRM, libc::SIGHUP, libc::SIGINT, libc::SIGTERM].contains(&signal);
            deliver = if asks_to_end && SHIELDED.load(Ordering::Relaxed) == process { 0 } else { signal };
        }
        libc::PTRACE_EVENT_SECCOMP => {
            let calls = calls::pending(process).unwrap_or_else(|| vec![SystemCall::Unreadable]);
            calls.into_iter().for_each(|call| handle(process, ProcessEvent::Calls(call)));
        }
        libc::PTRACE_EVENT_EXEC => handle(process, ProcessEvent::Executed),
        libc::PTRACE_EVENT_EXIT => handle(process, ProcessEvent::Exiting),
        // A process that was told to stop stays stopped, as it would without us.
        libc::PTRACE_EVENT_STOP if signal != libc::SIGTRAP => stays_stopped = true,
        libc::PTRACE_EVENT_FORK | libc::PTRACE_EVENT_VFORK | libc::PTRACE_EVENT_CLONE => {
            if let Ok(started) = ptrace::getevent(Pid::from_raw(process)) {
                handle(process, ProcessEvent::Started(started as ProcessId));
            }
        }
        _ => {}
    }
    // It may have been killed meanwhile, and then its end is the next change.
    request::release(process, deliver, stays_stopped);
}
