//! Watches a running boot's logs, to type into it, to cut its power and to end it early.

use std::collections::VecDeque;
use std::path::Path;
use std::time::Instant;

use super::control::Machine;
use super::keyboard::Keyboard;
use crate::host::process::family;
use crate::markers::{Cue, Log, Logs, MarkerSet, StepsMet, TIMED_OUT, Watcher};
use crate::run::record::Ending;
use crate::run::test::Test;
use crate::support::error::Result;

/// Seconds that a boot goes on after a forbidden line, so that a panic's backtrace is kept.
const AFTER_FORBIDDEN: f64 = 0.5;

/// Seconds between looks for a forbidden line. Most boots end before the first, and never start a grep.
const IDLE_PERIOD: f64 = 0.3;

/// Seconds without output after which a guest that is being recorded is taken to have finished booting.
const SETTLED: f64 = 4.0;

/// Seconds after an input in which most guests have answered it.
const ANSWERING: f64 = 0.3;

/// The seconds of `stop-after` that apply to a job.
pub(crate) fn stop_after(test: &Test, set: &MarkerSet) -> Option<f64> {
    let accepts_timeout = set.statuses().is_none_or(|statuses| statuses.contains(&TIMED_OUT));
    test.setup.policy.stop_after.filter(|_| accepts_timeout).or(set.stop_after())
}

pub(crate) enum Order {
    End(Ending),
    CutPower,
    /// The machine may be saved now.
    Checkpoint,
}

pub(crate) struct Steering<'a> {
    test: &'a Test,
    set: &'a MarkerSet,
    logs: Logs,
    watcher: Watcher,
    keyboard: Option<Keyboard>,
    /// What is still to be typed or done, in order.
    inputs: VecDeque<Cue>,
    stop_after: Option<f64>,
    /// Everything required has appeared, though the last input may not be typed yet.
    is_complete: bool,
    started: Instant,
    /// Seconds from the start, like the times below.
    next_look: f64,
    last_input: Option<f64>,
    end: Option<(f64, Ending)>,
    /// The size of the logs, and since when they have had it, on a clock that stops while QEMU waits for the host.
    last_growth: (u64, f64),
    /// A halt has been weighed already, and the boot may still pass.
    outlives_its_halt: bool,
    /// How often the machine had been reset at the last tick.
    resets: usize,
}

impl<'a> Steering<'a> {
    pub(crate) fn new(
        test: &'a Test,
        set: &'a MarkerSet,
        logs: Logs,
        keyboard: Option<Keyboard>,
    ) -> Result<Self> {
        let stop_after = stop_after(test, set);
        let watcher = Watcher::new(set, &logs, &test.setup.matching, test.setup.policy.scaled(1.0))?;
        let mut steering = Self {
            test,
            set,
            logs,
            watcher: if stop_after.is_some() { watcher } else { watcher.without_complete() },
            keyboard,
            inputs: VecDeque::new(),
            stop_after,
            is_complete: false,
            started: Instant::now(),
            next_look: 0.0,
            last_input: None,
            end: None,
            last_growth: (0, 0.0),
            outlives_its_halt: false,
            resets: 0,
        };
        steering.next_look = steering.period();
        Ok(steering)
    }

    pub(crate) fn steps_met(&self) -> StepsMet {
        self.watcher.steps_met()
    }

    /// For a machine that goes on from its checkpoint.
    pub(crate) fn resume(&mut self, steps: &StepsMet) -> Result<()> {
        self.watcher.resume(steps)
    }

    pub(crate) fn expects_an_answer(&self) -> bool {
        self.last_input.is_some_and(|at| self.started.elapsed().as_secs_f64() < at + ANSWERING)
    }

    fn period(&self) -> f64 {
        if self.set.drives() || self.stop_after.is_some() { 0.0 } else { IDLE_PERIOD }
    }

    /// `process` is QEMU's folder in `/proc`.
    pub(crate) fn tick(&mut self, machine: &mut Machine, process: &Path) -> Result<Option<Order>> {
        let now = self.started.elapsed().as_secs_f64();
        let resets = machine.events().iter().filter(|event| *event == "reset").count();
        // The shell of the next boot would give a status, though the command has never ended.
        if std::mem::replace(&mut self.resets, resets) < resets && self.watcher.awaits_a_status() {
            return Ok(Some(Order::End(Ending::FailedEarly)));
        }
        if now >= self.next_look {
            self.next_look = now + self.period();
            for cue in self.watcher.poll()? {
                match cue {
                    Cue::Complete => self.is_complete = true,
                    Cue::Doomed => self.end = Some((now + AFTER_FORBIDDEN, Ending::FailedEarly)),
                    Cue::Refuted => self.end = Some((now, Ending::FailedEarly)),
                    Cue::Late => return Ok(Some(Order::End(Ending::TimedOut))),
                    input => {
                        self.inputs.push_back(input);
                        self.last_input = Some(now);
                    }
                }
            }
        }
        if let Some(order) = self.drive(machine) {
            return Ok(Some(order));
        }
        if self.is_complete && self.inputs.is_empty() && !machine.is_typing() {
            self.end = self.end.or(self.stop_after.map(|seconds| (now + seconds, Ending::StoppedEarly)));
        }
        if self.test.setup.policy.records && (machine.is_dead() || self.has_settled(machine, process)) {
            return Ok(Some(Order::End(Ending::StoppedEarly)));
        }
        if self.end.is_none() && !self.is_complete && machine.is_dead() && self.halt_is_fatal()? {
            return Ok(Some(Order::End(Ending::Halted)));
        }
        let Some((_, ending)) = self.end.filter(|(at, _)| now >= *at) else { return Ok(None) };
        // Ending it before its first sign of life would make a stall of a boot that is none.
        let is_silent = self.set.stalled(&self.logs, TIMED_OUT, &self.test.setup.matching)?;
        Ok((!is_silent || self.test.setup.policy.records).then_some(Order::End(ending)))
    }

    /// Gives the guest its next inputs, each once the one before is typed. Returns what must be done between two.
    fn drive(&mut self, machine: &mut Machine) -> Option<Order> {
        while !machine.is_typing() && self.keyboard.as_mut().is_none_or(Keyboard::flush) {
            match self.inputs.pop_front() {
                Some(Cue::Send(text)) => self.keyboard.iter_mut().for_each(|keyboard| keyboard.queue(&text)),
                Some(Cue::Keys(chords)) => machine.press(chords),
                Some(Cue::PowerCycle) => return Some(Order::CutPower),
                Some(Cue::Checkpoint) => return Some(Order::Checkpoint),
                Some(Cue::Complete | Cue::Doomed | Cue::Refuted | Cue::Late) | None => break,
            }
        }
        None
    }

    fn has_settled(&mut self, machine: &Machine, process: &Path) -> bool {
        // A guest that a busy host does not run is not silent of its own accord.
        let now = self.started.elapsed().as_secs_f64() - family::time_in_queue(process).as_secs_f64();
        let size =
            Log::ALL.iter().flat_map(|log| self.logs.path(*log)?.metadata().ok()).map(|log| log.len()).sum();
        // A slow start of QEMU is no silence of the guest's.
        if size != self.last_growth.0 || (machine.is_monitored() && !machine.has_started()) {
            self.last_growth = (size, now);
        }
        now - self.last_growth.1 >= self.test.setup.policy.scaled(SETTLED)
    }

    /// A dead guest prints nothing more, so its logs are already those that its timeout would leave.
    fn halt_is_fatal(&mut self) -> Result<bool> {
        // The watcher may not have read the last lines yet, and those may call for a power cut.
        if self.outlives_its_halt || !self.inputs.is_empty() {
            return Ok(false);
        }
        self.outlives_its_halt = self.set.judge(&self.logs, TIMED_OUT, &self.test.setup.matching)?.passed();
        Ok(!self.outlives_its_halt)
    }
}
