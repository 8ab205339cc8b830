//! A script may hold its boot to a time limit, from the start or from one line to the next. So a replay that must not
//! meet a limit which the boot would miss gives each piece of output at its time.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

/// By the name of each log: seconds from the boot's start, with the length that it had grown to by then.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Pace(BTreeMap<String, Vec<(f64, u64)>>);

/// A saved log, and where the script expects its text.
pub(super) struct Track {
    pub(super) name: String,
    pub(super) saved: File,
    pub(super) destination: File,
}

impl Pace {
    pub(super) fn note(&mut self, seconds: f64, logs: &[PathBuf]) {
        for log in logs {
            let (name, length) =
                (log.file_name().unwrap_or_default(), log.metadata().map_or(0, |it| it.len()));
            if length > self.length_of(&name.to_string_lossy()) {
                self.0.entry(name.to_string_lossy().into()).or_default().push((seconds, length));
            }
        }
    }

    /// How much of a log is played. The rest came as the boot ended.
    pub(super) fn length_of(&self, name: &str) -> u64 {
        self.0.get(name).and_then(|marks| marks.last()).map_or(0, |(_, length)| *length)
    }

    /// The thread ends `seconds` after `born`. It has a thread because the script may be slow to read.
    pub(super) fn play(
        &self,
        mut tracks: Vec<Track>,
        born: Instant,
        seconds: f64,
    ) -> io::Result<JoinHandle<()>> {
        let mut pieces = Vec::new();
        for (index, track) in tracks.iter().enumerate() {
            let mut played = 0;
            for &(due, length) in self.0.get(&track.name).into_iter().flatten() {
                pieces.push((due, index, length - std::mem::replace(&mut played, length)));
            }
        }
        pieces.sort_by(|one, other| one.0.total_cmp(&other.0));
        let wait = move |due: f64| {
            thread::sleep(
                Duration::try_from_secs_f64(due).unwrap_or_default().saturating_sub(born.elapsed()),
            );
        };
        thread::Builder::new().spawn(move || {
            for (due, index, length) in pieces {
                wait(due);
                let Track { saved, destination, .. } = &mut tracks[index];
                // QEMU, too, goes on when its reader has left.
                let _ = io::copy(&mut saved.take(length), destination);
            }
            wait(seconds);
        })
    }
}
