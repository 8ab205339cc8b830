//! What the keeper learns from, and does through, a running QEMU's monitor.

use std::collections::VecDeque;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::display::ScreenLog;
use super::halt::{HALT, HaltWatch};
use super::scene::Scene;
use crate::markers::{Log, Logs};
use crate::qemu::monitor::{self, Monitor};
use crate::qemu::screen::Screen;
use crate::support::error::{Context, Result};
use crate::support::folders::create_log;

const KEY_PERIOD: Duration = Duration::from_millis(50);
/// How long a key waits for the guest to read the one before it. A guest with a USB keyboard may never do that.
const KEY_PATIENCE: Duration = Duration::from_secs(1);
const KEY_HOLD_MILLISECONDS: u64 = 10;

/// A question that is asked again and again, each time after the last answer.
struct Poll {
    asked: Instant,
    is_open: bool,
}

impl Poll {
    fn new() -> Self {
        Self { asked: Instant::now(), is_open: false }
    }

    /// Says whether to ask now.
    fn is_due(&mut self, period: Duration) -> bool {
        let is_due = !self.is_open && self.asked.elapsed() >= period;
        if is_due {
            (self.asked, self.is_open) = (Instant::now(), true);
        }
        is_due
    }
}

/// What has been seen of a machine, apart from its logs. A checkpoint keeps it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct MachineHistory {
    events: Vec<String>,
    screen: Screen,
    has_shown_text: bool,
}

/// It outlives each monitor, because a power cut brings a new one.
pub(crate) struct Machine {
    monitor: Option<Monitor>,
    /// A folder that QEMU can write to.
    room: PathBuf,
    events: Vec<String>,
    event_log: Option<File>,
    screen: Option<ScreenLog>,
    /// `None` where a halt is not looked for.
    halt: Option<HaltWatch>,
    /// Something outside the processors could end a halt.
    may_be_woken: bool,
    chords: VecDeque<Vec<String>>,
    /// A key takes two questions: whether the guest has read the last, and the key itself.
    keys: Poll,
    last_key: Instant,
    screenshot: Option<Poll>,
}

impl Machine {
    /// Creates the screen's and the machine's log, where `logs` has a path for them.
    pub(crate) fn new(scene: &Scene<'_>, logs: &Logs, may_be_woken: bool) -> Result<Self> {
        let create = |log: Log| logs.path(log).map(create_log).transpose();
        let (room, ends_on_a_halt) = (scene.room, scene.test.job.proof().is_some());
        let is_expected = scene.set.is_some_and(|set| set.names(Log::Screen));
        let screen = create(Log::Screen)?.map(|file| ScreenLog::new(file, room.join("screen"), is_expected));
        let event_log = create(Log::Machine)?;
        let watches_for_a_halt = event_log.is_some() || (ends_on_a_halt && !may_be_woken);
        Ok(Self {
            monitor: None,
            room: room.to_owned(),
            events: Vec::new(),
            event_log,
            screen,
            halt: watches_for_a_halt.then(HaltWatch::new),
            may_be_woken,
            chords: VecDeque::new(),
            keys: Poll::new(),
            last_key: Instant::now(),
            screenshot: None,
        })
    }

    /// For a QEMU that is about to start.
    pub(crate) fn connect(&mut self, monitor: Monitor) {
        self.monitor = Some(monitor);
        self.keys = Poll::new();
        self.halt.iter_mut().for_each(|halt| *halt = HaltWatch::new());
        self.screen.iter_mut().for_each(ScreenLog::reset);
    }

    /// `None` until QEMU has built the machine.
    pub(crate) fn monitor(&mut self) -> Option<&mut Monitor> {
        self.monitor.as_mut().filter(|monitor| monitor.has_started())
    }

    /// Starts a machine that was stopped.
    pub(crate) fn go_on(&mut self) {
        self.monitor.iter_mut().for_each(Monitor::go_on);
    }

    pub(crate) fn history(&self) -> MachineHistory {
        let screen = self.screen.as_ref().map(ScreenLog::logged).unwrap_or_default();
        MachineHistory { events: self.events.clone(), screen, has_shown_text: self.has_watched(Log::Screen) }
    }

    pub(crate) fn recall(&mut self, MachineHistory { events, screen, has_shown_text }: MachineHistory) {
        self.events = events;
        if let Some(log) = &mut self.screen {
            log.recall(screen, has_shown_text);
        }
    }

    pub(crate) fn is_monitored(&self) -> bool {
        self.monitor.is_some()
    }

    pub(crate) fn has_started(&self) -> bool {
        self.monitor.as_ref().is_some_and(Monitor::has_started)
    }

    /// No processor can go on, and nothing can wake one.
    pub(crate) fn is_dead(&self) -> bool {
        !self.may_be_woken && self.halt.as_ref().is_some_and(HaltWatch::is_dead)
    }

    pub(crate) fn events(&self) -> &[String] {
        &self.events
    }

    pub(crate) fn press(&mut self, chords: Vec<Vec<String>>) {
        self.chords.extend(chords);
    }

    pub(crate) fn is_typing(&self) -> bool {
        !self.chords.is_empty() || self.last_key.elapsed() < KEY_PERIOD
    }

    /// Takes in what QEMU has said.
    pub(crate) fn listen(&mut self) -> Result<()> {
        let Some(monitor) = &mut self.monitor else { return Ok(()) };
        let mut events = monitor.listen();
        if self.halt.as_mut().is_some_and(|halt| halt.listen(monitor)) {
            events.push(HALT.to_owned());
        }
        if let Some(answer) = monitor.take_answer("keyboard") {
            let is_unread = answer.as_str().is_some_and(monitor::has_unread_key);
            self.keys.is_open = !is_unread || self.last_key.elapsed() >= KEY_PATIENCE;
            if self.keys.is_open {
                let chord = self.chords.pop_front().unwrap_or_default();
                let keys = Vec::from_iter(chord.iter().map(|key| json!({ "type": "qcode", "data": key })));
                monitor.ask("key", "send-key", json!({ "keys": keys, "hold-time": KEY_HOLD_MILLISECONDS }));
                self.last_key = Instant::now();
            }
        }
        self.keys.is_open &= monitor.take_answer("key").is_none();
        if let Some(poll) = &mut self.screenshot {
            poll.is_open &= monitor.take_answer("screenshot").is_none();
        }
        // The log tells what the guest did, and not that we ended it.
        let guests = events.iter().filter(|event| !event.starts_with("shutdown host-"));
        let lines: String = guests.flat_map(|event| [event, "\n"]).collect();
        self.events.extend(events);
        let written = self.event_log.as_mut().map_or(Ok(()), |log| log.write_all(lines.as_bytes()));
        written.context(|| "cannot write the machine's log".into())
    }

    /// Looks at the screen, and asks whatever is due. `process` is the launch's folder in `/proc`.
    pub(crate) fn ask(&mut self, process: &Path) -> Result<()> {
        if let Some(screen) = &mut self.screen {
            screen.look(process, self.monitor.as_mut()).context(|| "cannot write the screen's log".into())?;
        }
        if let Some(monitor) = self.monitor.as_mut().filter(|monitor| monitor.has_started()) {
            self.halt.iter_mut().for_each(|halt| halt.ask(monitor));
            if !self.chords.is_empty() && self.keys.is_due(KEY_PERIOD) {
                monitor.ask_in_words("keyboard", monitor::KEYBOARD_STATUS, None);
            }
        }
        Ok(())
    }

    /// While one of the launch's processes is exiting.
    pub(crate) fn glance_at_screen(&mut self, process: &Path) {
        self.screen.iter_mut().for_each(|screen| screen.glance(process));
    }

    /// Once QEMU has ended. With `is_whole`, every row of the last screen is logged, after an empty line.
    pub(crate) fn log_last_screen(&mut self, is_whole: bool) -> Result<()> {
        let flushed = self.screen.as_mut().map_or(Ok(()), |screen| screen.flush(is_whole));
        flushed.context(|| "cannot write the screen's log".into())
    }

    /// Whether this log could have shown anything. A `forbid` must not hold on one that could not.
    pub(crate) fn has_watched(&self, log: Log) -> bool {
        match log {
            Log::Screen => self.screen.as_ref().is_some_and(|log| log.has_shown_text),
            Log::Machine => self.is_monitored(),
            _ => true,
        }
    }

    /// Asks for a picture of the display, once. Says whether there is no more need to wait for it.
    pub(crate) fn take_screenshot(&mut self) -> bool {
        const PATIENCE: Duration = Duration::from_millis(500);
        let path = self.screenshot_file();
        let Some(monitor) = self.monitor.as_mut().filter(|monitor| monitor.has_started()) else {
            return true;
        };
        let poll = self.screenshot.get_or_insert_with(|| {
            monitor.ask("screenshot", "screendump", json!({ "filename": path, "format": "png" }));
            Poll { asked: Instant::now(), is_open: true }
        });
        !poll.is_open || poll.asked.elapsed() >= PATIENCE
    }

    fn screenshot_file(&self) -> PathBuf {
        self.room.join("screen.png")
    }

    /// `None` where none was taken, or the machine has no display device.
    pub(crate) fn screenshot(&self) -> Option<PathBuf> {
        let is_whole = self.screenshot.as_ref().is_some_and(|poll| !poll.is_open);
        Some(self.screenshot_file())
            .filter(|file| is_whole && file.metadata().is_ok_and(|file| file.len() > 0))
    }
}
