//! Tests of the grammar, the asserter and the watcher, and what they share.

mod agreement;
mod built_in;
mod case_patterns;
mod commands;
mod consoles;
mod driving;
mod explanations;
mod grammar;
mod includes;
mod measures;
mod tap;
mod verdicts;
mod watching;

use std::fs;
use std::path::Path;

use super::{Judgement, Log, Logs, MarkerSet, Matching};

#[track_caller]
pub(super) fn set(text: &str) -> MarkerSet {
    MarkerSet::parse(text, "set").unwrap_or_else(|error| panic!("{error}"))
}

/// The logs, in a temporary folder. None exists at first.
pub(super) struct Saved {
    pub(super) logs: Logs,
    _folder: tempfile::TempDir,
}

impl Saved {
    pub(super) fn none() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self {
            logs: Logs::from_iter(Log::ALL.map(|log| (log, folder.path().join(log.to_string())))),
            _folder: folder,
        }
    }

    pub(super) fn path(&self, log: Log) -> &Path {
        self.logs.path(log).unwrap()
    }

    pub(super) fn kernel(text: impl AsRef<[u8]>) -> Self {
        let saved = Self::none();
        fs::write(saved.path(Log::Kernel), text).unwrap();
        saved
    }

    pub(super) fn and_terminal(self, text: impl AsRef<[u8]>) -> Self {
        self.and(Log::Terminal, text)
    }

    pub(super) fn and(self, log: Log, text: impl AsRef<[u8]>) -> Self {
        fs::write(self.path(log), text).unwrap();
        self
    }

    pub(super) fn judge(&self, markers: &str, status: u8) -> Judgement {
        set(markers).judge(&self.logs, status, &Matching::default()).unwrap_or_else(|error| panic!("{error}"))
    }

    /// Each case as `NAME VERDICT FIRST-LAST`, with commas between them.
    pub(super) fn cases(&self, markers: &str) -> String {
        let cases = self.judge(markers, 0).cases.into_iter();
        let shown = cases
            .map(|case| format!("{} {:?} {}-{}", case.name, case.verdict, case.first_line, case.last_line));
        Vec::from_iter(shown).join(", ")
    }

    pub(super) fn passes(&self, markers: &str) -> bool {
        self.judge(markers, 0).passed()
    }
}

/// Up to `most` of the pieces, joined.
pub(super) fn jumble<T: AsRef<[u8]>>(random: &mut fastrand::Rng, pieces: &[T], most: usize) -> Vec<u8> {
    bstr::concat(Vec::from_iter((0..random.usize(..=most)).map(|_| &pieces[random.usize(..pieces.len())])))
}

/// How many cases a seeded test tries. `BOOTPROOF_TEST_SCALE` multiplies it for a longer search.
pub(super) fn cases(usual: u64) -> std::ops::Range<u64> {
    0..usual * std::env::var("BOOTPROOF_TEST_SCALE").map_or(1, |scale| scale.parse().unwrap())
}
