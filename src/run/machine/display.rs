//! Keeps the log of a machine's text screen.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde_json::json;

use crate::host::process::family;
use crate::qemu::card::Card;
use crate::qemu::monitor::Monitor;
use crate::qemu::screen::{self, Screen};

/// A screen that keeps changing is logged this often. Otherwise it must rest first, so that no half line is logged.
const RESTLESS_SCREEN: Duration = Duration::from_millis(250);
/// How often a card is searched for, where no monitor says when the machine is built.
const SEARCH_PERIOD: Duration = Duration::from_millis(250);

enum Display {
    /// With the time of the last search.
    Unknown(Instant),
    Cards(Vec<Card>),
    /// No card was found in QEMU's memory, so the monitor is asked for the usual place of the text.
    Monitor {
        is_asked: bool,
    },
    Absent,
}

pub(super) struct ScreenLog {
    file: File,
    /// Where QEMU can write.
    dump: PathBuf,
    /// The markers name the screen, so the machine should have one.
    is_expected: bool,
    display: Display,
    seen: Screen,
    logged: Screen,
    logged_at: Instant,
    pub(super) has_shown_text: bool,
}

impl ScreenLog {
    pub(super) fn new(file: File, dump: PathBuf, is_expected: bool) -> Self {
        let (seen, logged, now) = (Screen::default(), Screen::default(), Instant::now());
        Self {
            file,
            dump,
            is_expected,
            display: Display::Unknown(now),
            seen,
            logged,
            logged_at: now,
            has_shown_text: false,
        }
    }

    /// For a QEMU that is about to start.
    pub(super) fn reset(&mut self) {
        (self.display, self.seen, self.logged) =
            (Display::Unknown(Instant::now()), Screen::default(), Screen::default());
    }

    /// The screen whose text is in the log already.
    pub(super) fn logged(&self) -> Screen {
        self.logged.clone()
    }

    /// For a resumed machine, whose log begins with that of the one that was saved.
    pub(super) fn recall(&mut self, logged: Screen, has_shown_text: bool) {
        (self.seen, self.logged, self.has_shown_text) = (logged.clone(), logged, has_shown_text);
    }

    /// `process` is the folder in `/proc` of QEMU, or of something that has started it.
    pub(super) fn look(&mut self, process: &Path, monitor: Option<&mut Monitor>) -> io::Result<()> {
        let is_built = monitor.as_ref().map(|monitor| monitor.has_started());
        if matches!(self.display, Display::Unknown(searched) if is_built.unwrap_or(searched.elapsed() >= SEARCH_PERIOD))
        {
            self.search(process, is_built.is_some());
        }
        let screen = match (&mut self.display, monitor) {
            (Display::Monitor { is_asked }, Some(monitor)) => {
                let answer = monitor
                    .take_answer("screen")
                    .map(|_| Screen::read(&fs::read(&self.dump).unwrap_or_default()));
                if answer.is_some() || !std::mem::replace(is_asked, true) {
                    let arguments = json!({ "val": screen::TEXT_ADDRESS, "size": screen::TEXT_BYTES, "filename": self.dump });
                    monitor.ask("screen", "pmemsave", arguments);
                }
                answer
            }
            _ => self.on_the_card(),
        };
        let Some(screen) = screen else { return Ok(()) };
        let is_ready = screen == self.seen || self.logged_at.elapsed() >= RESTLESS_SCREEN;
        self.seen = screen;
        if is_ready { self.flush(false) } else { Ok(()) }
    }

    /// While one of QEMU's processes is exiting. A guest that ends QEMU leaves no time for another look.
    pub(super) fn glance(&mut self, process: &Path) {
        if matches!(self.display, Display::Unknown(_)) {
            self.search(process, false);
        }
        self.on_the_card().into_iter().for_each(|screen| self.seen = screen);
    }

    /// Logs what was last seen. With `is_whole`, that is every row of it, after an empty line.
    pub(super) fn flush(&mut self, is_whole: bool) -> io::Result<()> {
        let news = match is_whole {
            true => format!("\n{}", self.seen.news_since(&Screen::default()).trim_start_matches('\n')),
            false => self.seen.news_since(&self.logged),
        };
        self.has_shown_text |= !news.trim().is_empty();
        (self.logged, self.logged_at) = (self.seen.clone(), Instant::now());
        self.file.write_all(news.as_bytes())
    }

    fn search(&mut self, process: &Path, is_built: bool) {
        let (mut cards, mut is_hidden) = (Vec::new(), false);
        for process in family::with_descendants(process) {
            match Card::find(&process) {
                Ok(found) => cards.extend(found),
                Err(_) => is_hidden = true,
            }
        }
        self.display = match () {
            () if !cards.is_empty() => Display::Cards(cards),
            () if !is_built => Display::Unknown(Instant::now()),
            () if self.is_expected || is_hidden => Display::Monitor { is_asked: false },
            () => Display::Absent,
        };
    }

    /// Of several cards, the first that shows text.
    fn on_the_card(&self) -> Option<Screen> {
        let Display::Cards(cards) = &self.display else { return None };
        cards.iter().filter_map(|card| card.screen().ok()).min_by_key(|screen| *screen == Screen::default())
    }
}
