//! Finds out, through the monitor, that no processor of a machine can go on.

use std::time::{Duration, Instant};

use crate::qemu::monitor::Monitor;
use crate::qemu::processors::{self, DeafProcessor};
use crate::qemu::wakers::Waker;

/// The machine's log has this line once no processor can go on.
pub(crate) const HALT: &str = "halt";

/// Most boots end before the first look at their processors.
const PERIOD: Duration = Duration::from_millis(250);
/// The watchdog of q35 counts in steps of 0.6 s, and in the last of them it looks as if it had never been started.
const WATCHDOG_STEP: Duration = Duration::from_millis(700);

pub(super) struct HaltWatch {
    /// When the last look ended. `None` while one is under way.
    looked: Option<Instant>,
    /// What the last look gave.
    registers: String,
    /// The processors whose code this look has still to read. `None` once one of them may go on.
    suspects: Option<Vec<DeafProcessor>>,
    /// What this look has still to ask about, once the processors are known to be stuck.
    wakers: Vec<Waker>,
    halt: Option<Halt>,
}

/// Two looks have found every processor stuck at the same place, with its interrupts off.
struct Halt {
    since: Instant,
    patience: Duration,
    may_end: bool,
    is_final: bool,
}

impl HaltWatch {
    pub(super) fn new() -> Self {
        Self {
            looked: Some(Instant::now()),
            registers: String::new(),
            suspects: None,
            wakers: Vec::new(),
            halt: None,
        }
    }

    /// The machine has halted, and nothing in it is set to end that.
    pub(super) fn is_dead(&self) -> bool {
        self.halt.as_ref().is_some_and(|halt| halt.is_final)
    }

    /// Begins a look, if one is due.
    pub(super) fn ask(&mut self, monitor: &mut Monitor) {
        if self.looked.take_if(|looked| looked.elapsed() >= PERIOD).is_some() {
            monitor.ask_in_words("registers", "info registers -a", None);
        }
    }

    /// Says whether the machine has just been found halted.
    pub(super) fn listen(&mut self, monitor: &mut Monitor) -> bool {
        if let Some(answer) = monitor.take_answer("registers") {
            let registers = answer.as_str().unwrap_or_default();
            self.suspects = processors::suspects(registers)
                .filter(|_| processors::have_rested(&self.registers, registers));
            registers.clone_into(&mut self.registers);
        } else if let Some(code) = monitor.take_answer("code") {
            let suspect = self.suspects.as_mut().and_then(Vec::pop);
            if !suspect.zip(code.as_str()).is_some_and(|(suspect, code)| suspect.is_stuck_in(code)) {
                self.suspects = None;
            }
        } else {
            if let Some(answer) = monitor.take_answer("waker") {
                self.weigh(answer.as_str());
                self.go_on(monitor);
            }
            return false;
        }
        if let Some(suspect) = self.suspects.iter().flatten().last() {
            monitor.ask_in_words("code", &suspect.question(), Some(suspect.index));
            return false;
        }
        let is_new = self.suspects.is_some() && self.halt.is_none();
        let begun =
            || Halt { since: Instant::now(), patience: Duration::ZERO, may_end: false, is_final: false };
        self.halt = self.suspects.is_some().then(|| self.halt.take().unwrap_or_else(begun));
        if self.halt.as_ref().is_some_and(|halt| !halt.may_end && !halt.is_final) {
            self.wakers = Waker::all(&self.registers);
        }
        self.go_on(monitor);
        is_new
    }

    fn weigh(&mut self, answer: Option<&str>) {
        let (Some(waker), Some(halt)) = (self.wakers.pop(), &mut self.halt) else { return };
        if matches!(waker, Waker::Tco(_)) {
            halt.patience = WATCHDOG_STEP;
        }
        match answer.and_then(|answer| waker.read(answer)) {
            Some(more) => self.wakers.extend(more),
            None => (halt.may_end, self.wakers) = (true, Vec::new()),
        }
    }

    /// Asks about the next thing that could wake the machine, or ends the look.
    fn go_on(&mut self, monitor: &mut Monitor) {
        if let Some((question, processor)) = self.wakers.last().map(|waker| waker.question()) {
            return monitor.ask_in_words("waker", &question, processor);
        }
        self.looked = Some(Instant::now());
        if let Some(halt) = &mut self.halt {
            halt.is_final = !halt.may_end && halt.since.elapsed() >= halt.patience;
        }
    }
}
