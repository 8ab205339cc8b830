//! Sleeps until a child ends or this process is told to.

use std::ffi::c_int;
use std::io::Read;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::prctl::set_child_subreaper;
use nix::sys::wait::WaitPidFlag;
use signal_hook::SigId;
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};

use super::reap::{ANY_CHILD, reap};
use crate::support::error::{Context, Result};

/// How often a running process's logs are looked at. Its exit is noticed at once.
pub(crate) const TICK: Duration = Duration::from_millis(25);

static SIGNALS: OnceLock<Result<Signals>> = OnceLock::new();

pub(super) struct Signals {
    /// Readable after any signal.
    wake: UnixStream,
    received: Arc<AtomicUsize>,
    /// While nothing is supervised, a signal has its usual effect.
    idle: Arc<AtomicBool>,
    actions: Vec<SigId>,
}

impl Signals {
    fn install() -> std::io::Result<Self> {
        let (wake, writer) = UnixStream::pair()?;
        wake.set_nonblocking(true)?;
        let (received, idle) = (Arc::default(), Arc::new(AtomicBool::new(true)));
        let mut actions = Vec::new();
        for signal in endings() {
            actions.extend([
                signal_hook::flag::register_conditional_default(signal, Arc::clone(&idle))?,
                signal_hook::flag::register_usize(signal, Arc::clone(&received), signal as usize)?,
                signal_hook::low_level::pipe::register(signal, writer.try_clone()?)?,
            ]);
        }
        actions.push(signal_hook::low_level::pipe::register(SIGCHLD, writer)?);
        set_child_subreaper(true)?;
        Ok(Self { wake, received, idle, actions })
    }

    /// In a fork, whose signals must have their usual effect and must not wake the parent.
    pub(super) fn uninstall() {
        let Some(Ok(signals)) = SIGNALS.get() else { return };
        for signal in endings() {
            // SAFETY: the default action runs none of our code.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
        }
        signals.actions.iter().for_each(|action| _ = signal_hook::low_level::unregister(*action));
    }

    pub(super) fn get() -> Result<&'static Self> {
        let install = || Self::install().context(|| "cannot handle signals".into());
        SIGNALS.get_or_init(install).as_ref().map_err(Clone::clone)
    }

    pub(super) fn received(&self) -> Option<c_int> {
        Some(self.received.load(Ordering::SeqCst) as c_int).filter(|signal| *signal != 0)
    }

    pub(super) fn set_idle(&self, idle: bool) {
        self.idle.store(idle, Ordering::SeqCst);
    }

    /// Sleeps until a signal or the next tick. With `watch_reader`, says whether our output has lost its reader.
    pub(super) fn sleep(&self, watch_reader: bool) -> bool {
        let stdout = std::io::stdout();
        let mut watched = [
            PollFd::new(self.wake.as_fd(), PollFlags::POLLIN),
            PollFd::new(stdout.as_fd(), PollFlags::empty()),
        ];
        // An interrupted poll and an empty socket both only mean that it is time to look again.
        let _ = poll(&mut watched[..=usize::from(watch_reader)], timeout(TICK));
        let _ = (&self.wake).read(&mut [0; 64]);
        has_news(&watched[1])
    }

    /// Reaps children until none is left, or `limit` has passed.
    pub(super) fn outwait_children(&self, limit: Duration) -> bool {
        let deadline = Instant::now() + limit;
        loop {
            match reap(ANY_CHILD, WaitPidFlag::WNOHANG) {
                Err(_) => return true,
                Ok(Some(_)) => {}
                Ok(None) if Instant::now() >= deadline => return false,
                Ok(None) => _ = self.sleep(false),
            }
        }
    }
}

/// For a process that reaps by itself: a socket that is readable once a child or a followed process has changed.
pub(crate) fn wake_on_children() -> Result<UnixStream> {
    let install = || -> std::io::Result<UnixStream> {
        let (wake, writer) = UnixStream::pair()?;
        wake.set_nonblocking(true)?;
        signal_hook::low_level::pipe::register(SIGCHLD, writer)?;
        set_child_subreaper(true)?;
        Ok(wake)
    };
    install().context(|| "cannot handle signals".into())
}

/// Sleeps for `longest` at most, and says for each of `others` whether it is readable.
pub(crate) fn sleep_until_readable(
    mut wake: &UnixStream,
    others: &[BorrowedFd<'_>],
    longest: Duration,
) -> Vec<bool> {
    let all = others.iter().copied().chain([wake.as_fd()]);
    let mut watched = Vec::from_iter(all.map(|socket| PollFd::new(socket, PollFlags::POLLIN)));
    // An interrupted poll and an empty socket both only mean that it is time to look again.
    let _ = poll(&mut watched, timeout(longest));
    let readable = watched[..others.len()].iter().map(has_news).collect();
    let _ = wake.read(&mut [0; 256]);
    readable
}

fn timeout(longest: Duration) -> PollTimeout {
    PollTimeout::from(longest.as_millis() as u16)
}

/// An event that nix has no name for is still an event.
fn has_news(watched: &PollFd<'_>) -> bool {
    watched.any().unwrap_or(true)
}

fn endings() -> impl Iterator<Item = c_int> {
    [SIGHUP, SIGINT, SIGTERM].into_iter().filter(|signal| !is_nohup(*signal))
}

fn is_nohup(signal: c_int) -> bool {
    signal == SIGHUP
        // SAFETY: all zeros is a valid `sigaction`, and a null new action only reads the present one.
        && unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action) == 0
                && action.sa_sigaction == libc::SIG_IGN
        }
}
