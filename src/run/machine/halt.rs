//! Finds out, through the monitor, that no processor of a machine can go on.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::qemu::monitor::Monitor;
use crate::qemu::processors::{self, DeafProcessor};

/// The machine's log has this line once no processor can go on.
pub(crate) const HALT: &str = "halt";

/// Most boots end before the first look at their processors.
const PERIOD: Duration = Duration::from_millis(250);

pub(crate) struct HaltWatch {
    /// When the last look ended. `None` while one is under way.
    looked: Option<Instant>,
    /// What the last look gave.
    registers: String,
    /// The processors whose code this look has still to read. `None` once one of them may go on.
    suspects: Option<Vec<DeafProcessor>>,
    is_dead: bool,
}

impl HaltWatch {
    pub(crate) fn new() -> Self {
        Self { looked: Some(Instant::now()), registers: String::new(), suspects: None, is_dead: false }
    }

    /// Two looks have found every processor stuck at the same place, with its interrupts off.
    pub(crate) fn is_dead(&self) -> bool {
        self.is_dead
    }

    /// Begins a look, if one is due.
    pub(crate) fn ask(&mut self, monitor: &mut Monitor) {
        if self.looked.take_if(|looked| looked.elapsed() >= PERIOD).is_some() {
            monitor.ask("registers", "human-monitor-command", json!({ "command-line": "info registers -a" }));
        }
    }

    /// Says whether the machine has just been found dead.
    pub(crate) fn listen(&mut self, monitor: &mut Monitor) -> bool {
        if let Some(answer) = monitor.take_answer("registers") {
            let registers = answer.as_str().unwrap_or_default();
            self.suspects = processors::suspects(registers).filter(|_| registers == self.registers);
            registers.clone_into(&mut self.registers);
        } else if let Some(code) = monitor.take_answer("code") {
            let suspect = self.suspects.as_mut().and_then(Vec::pop);
            if !suspect.zip(code.as_str()).is_some_and(|(suspect, code)| suspect.is_stuck_in(code)) {
                self.suspects = None;
            }
        } else {
            return false;
        }
        if let Some(suspect) = self.suspects.iter().flatten().last() {
            let question = json!({ "command-line": suspect.question(), "cpu-index": suspect.index });
            monitor.ask("code", "human-monitor-command", question);
            return false;
        }
        self.looked = Some(Instant::now());
        !std::mem::replace(&mut self.is_dead, self.suspects.is_some()) && self.is_dead
    }
}
