//! One look at a machine through its monitor: each processor's registers, and then its code and its stack.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::qemu::inspection::Processor;
use crate::qemu::monitor::Monitor;
use crate::run::record::Snapshot;

const REGISTERS: &str = "look";
const MOST_PROCESSORS: usize = 64;
/// QEMU itself may be what hangs.
const PATIENCE: Duration = Duration::from_secs(2);

/// What is done to the machine for a look. The registers of one that runs are not kept up to date.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pause {
    /// The test has a monitor or a debugger of its own, which would notice.
    None,
    Brief,
    /// The boot is being ended.
    ForGood,
}

pub(super) struct Look {
    pause: Pause,
    began: Instant,
    snapshot: Snapshot,
    /// The names of the answers that are to come, each with its processor. `None` until the registers have.
    awaited: Option<Vec<(String, usize)>>,
}

impl Look {
    pub(super) fn begin(monitor: &mut Monitor, pause: Pause) -> Self {
        let is_exact = pause != Pause::None;
        // A machine that stands still is left so.
        let pause = if monitor.is_running() { pause } else { Pause::None };
        if pause != Pause::None {
            monitor.ask("", "stop", json!({}));
        }
        monitor.ask_in_words(REGISTERS, "info registers -a", None);
        let snapshot = Snapshot { is_exact, ..Snapshot::default() };
        Self { pause, began: Instant::now(), snapshot, awaited: None }
    }

    /// Gives the snapshot once it is whole.
    pub(super) fn listen(&mut self, monitor: &mut Monitor) -> Option<Snapshot> {
        if let Some(answer) = monitor.take_answer(REGISTERS) {
            self.snapshot.registers = answer.as_str().unwrap_or_default().to_owned();
            let awaited = self.awaited.insert(Vec::new());
            for processor in Processor::all(&self.snapshot.registers).into_iter().take(MOST_PROCESSORS) {
                for question in processor.questions() {
                    let name = format!("{REGISTERS}-{}", awaited.len());
                    monitor.ask_in_words(&name, &question, Some(processor.index));
                    awaited.push((name, processor.index));
                }
            }
            if self.pause == Pause::Brief {
                monitor.go_on();
            }
        }
        let awaited = self.awaited.as_mut()?;
        awaited.retain(|(name, processor)| {
            let Some(answer) = monitor.take_answer(name) else { return true };
            self.snapshot.memory.entry(*processor).or_default().push_str(answer.as_str().unwrap_or_default());
            false
        });
        awaited.is_empty().then(|| std::mem::take(&mut self.snapshot))
    }

    pub(super) fn is_overdue(&self) -> bool {
        self.began.elapsed() >= PATIENCE
    }
}
