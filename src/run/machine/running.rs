//! The processes of a launch that has not ended yet: starting them, ending them, and how they ended.

use std::collections::BTreeSet;
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;
use std::time::Instant;

use nix::libc;
use nix::sys::signal::Signal;

use super::Scene;
use super::control::Machine;
use super::steering::Steering;
use crate::host::process::family::{self, GRACE};
use crate::host::trace::ProcessId;
use crate::markers::MarkerSet;
use crate::qemu;
use crate::qemu::monitor::{self, Monitor};
use crate::run::machine::stand_in::protocol::{Channel, Direction, Launching, StandardStream, Start};
use crate::run::record::Ending;
use crate::support::error::{Context, Result};
use crate::support::files;

/// `timeout` starts its clock just before it starts QEMU, and `/proc` tells that moment only roughly.
const TIMEOUT_SLACK: f64 = 0.1;

pub(crate) struct Running<'a> {
    pub(crate) id: ProcessId,
    /// Its folder in `/proc`.
    pub(crate) process: PathBuf,
    /// The processes and threads that are followed for it.
    pub(crate) family: BTreeSet<ProcessId>,
    /// It forks and leaves, so it ends with the last of its family.
    pub(crate) detaches: bool,
    /// To a stand-in that has stayed as QEMU's parent.
    pub(crate) channel: Option<Channel>,
    pub(crate) restart: Restart,
    pub(crate) born: Instant,
    pub(crate) steering: Option<Steering<'a>>,
    /// Keeps QEMU's input open.
    pub(crate) _silence: Option<OwnedFd>,
    /// The first signal that asked it to end.
    pub(crate) signal: Option<i32>,
    pub(crate) phase: Phase,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Phase {
    Running,
    /// QEMU has been killed, and its stand-in will ask whether to start another.
    PowerCut,
    /// It is to end for this reason, once a picture of its display has been taken.
    TakingScreenshot(Ending),
    /// It could be ended early, but only the recipe's `timeout` may end it, and that takes no hint.
    AwaitingTimeout,
    /// It was told to end at this moment, for this reason.
    Stopping(Instant, Ending),
}

/// How a program gets its monitor, each time that it starts.
#[derive(Clone, Copy)]
pub(crate) struct Restart {
    takes_a_monitor: bool,
    is_held: bool,
    /// No one but the guest would notice.
    pub(crate) may_be_paused: bool,
}

impl Restart {
    /// A script gets no monitor as a rule: it may be a mock, and a real QEMU behind it has its own stand-in. Without
    /// namespaces one that is named by its path has none, as behind Debian's `qemu-system-i386`. So a script that
    /// hands its arguments on gets the monitor there, if the markers cannot do without.
    pub(crate) fn of(scene: &Scene<'_>, launching: &Launching, arguments: &[String]) -> Self {
        let hands_them_on = || {
            let is_exec = |line: &str| line.starts_with("exec ") && line.trim_end().ends_with("\"$@\"");
            files::read_text(&launching.executable).is_ok_and(|text| text.lines().any(is_exec))
        };
        let is_needed = !scene.other_logs().is_empty() || scene.set.is_some_and(MarkerSet::presses_keys);
        let is_for_qemu =
            !launching.is_script || (is_needed && !scene.view.isolation.has_namespaces() && hands_them_on());
        let is_held = monitor::may_hold(arguments);
        Self {
            takes_a_monitor: is_for_qemu
                && !monitor::is_connected(arguments)
                && monitor::can_connect(arguments)
                && ends_cleanly(arguments),
            is_held,
            may_be_paused: is_held && !(launching.is_fed && monitor::shares_its_input(arguments)),
        }
    }

    /// Whether no one else decides when the machine runs.
    pub(crate) fn is_held(self) -> bool {
        self.is_held
    }

    pub(crate) fn connect(
        self,
        machine: &mut Machine,
        start: &mut Start,
        ends: &mut Vec<(StandardStream, OwnedFd)>,
    ) -> Result<()> {
        if self.takes_a_monitor {
            let (monitor, theirs) =
                Monitor::new(self.is_held).context(|| "cannot create a monitor".into())?;
            machine.connect(monitor);
            ends.push((StandardStream::Monitor, theirs));
            start.is_held = self.is_held;
        }
        Ok(())
    }
}

/// Whether these arguments make QEMU read the next word as an option, so that ours can follow.
fn ends_cleanly(arguments: &[String]) -> bool {
    let extended = [arguments, &["-S".to_owned()]].concat();
    qemu::options(&extended).last().is_some_and(|group| group.start == arguments.len())
}

pub(crate) fn send_start(channel: &mut Channel, mut start: Start, ends: Vec<(StandardStream, OwnedFd)>) {
    start.streams = ends.iter().map(|(stream, _)| *stream).collect();
    // A stand-in may be killed at any moment, as QEMU could have been, and then its end is the next thing heard of.
    let _ = channel.send(&Direction::Start(start), &Vec::from_iter(ends.iter().map(|(_, end)| end.as_fd())));
}

impl Running<'_> {
    pub(crate) fn age(&self) -> f64 {
        self.born.elapsed().as_secs_f64()
    }

    /// Through the recipe's own `timeout` if it has one, so that the recipe sees an end that it knows.
    pub(crate) fn stop(&mut self, scene: &Scene<'_>, ending: Ending) {
        match scene.stand_ins.obedient_timeout(&self.process) {
            Some(timeout) => family::signal(&[timeout], Signal::SIGALRM),
            // QEMU exits with 0 on TERM, and a recipe that is still to judge the boot would take that for a pass.
            None if ending == Ending::StoppedEarly && scene.needs_the_recipes_timeout() => {
                return self.phase = Phase::AwaitingTimeout;
            }
            None => family::signal(&family::with_descendants(&self.process), Signal::SIGTERM),
        }
        self.phase = Phase::Stopping(Instant::now(), ending);
    }

    pub(crate) fn kill_if_it_lingers(&self) {
        if matches!(self.phase, Phase::Stopping(since, _) if since.elapsed() >= GRACE) {
            family::signal(&family::with_descendants(&self.process), Signal::SIGKILL);
        }
    }

    /// Kills QEMU, so that it flushes nothing, and spares the stand-in above it.
    pub(crate) fn cut_power(&mut self) {
        family::signal(&family::with_descendants(&self.process)[1..], Signal::SIGKILL);
        self.phase = Phase::PowerCut;
    }

    /// Has the stand-in start QEMU again.
    pub(crate) fn restore_power(&mut self, machine: &mut Machine) -> Result<()> {
        let (mut start, mut ends) = Default::default();
        self.restart.connect(machine, &mut start, &mut ends)?;
        if let Some(channel) = &mut self.channel {
            send_start(channel, start, ends);
        }
        self.phase = Phase::Running;
        Ok(())
    }

    /// How it ended, given the signal that ended it. The error is a signal that no one in the test can have sent.
    pub(crate) fn ending(&self, scene: &Scene<'_>, signal: Option<i32>) -> Result<Ending, i32> {
        let is_time = scene.recipe_timeout().is_some_and(|timeout| self.age() + TIMEOUT_SLACK >= timeout);
        match (self.phase, signal) {
            // A guest that ended by itself, just as we were about to end it, has not timed out.
            (Phase::Stopping(_, Ending::TimedOut), None) => Ok(Ending::Exited),
            (Phase::Stopping(_, ending), _) => Ok(ending),
            (_, None) => Ok(Ending::Exited),
            (_, Some(_)) if is_time => Ok(Ending::TimedOut),
            (_, Some(libc::SIGKILL | libc::SIGTERM | libc::SIGINT | libc::SIGHUP))
                if scene.test.job.hints.kills =>
            {
                Ok(Ending::TimedOut)
            }
            (_, Some(signal)) => Err(signal),
        }
    }
}
