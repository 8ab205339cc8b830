//! The logs that a boot leaves, and the line in them that stands for a power cut.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::support::error::{Context, Result};

/// The status of a boot that a timeout ended.
pub(crate) const TIMED_OUT: u8 = 124;

/// A guest goes on printing between the step that a `power-cycle` waits for and the cut itself, so only the log can
/// say where one boot ends. `power-cycle` is the step that this line satisfies, and no other marker sees it.
pub(crate) const CUT_LINE: &str = "--- bootproof: power-cycle ---";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Log {
    Kernel,
    Terminal,
    /// The lines of the text screen, in the order in which they appeared.
    Screen,
    /// One line for each `reset`, `shutdown CAUSE`, `panic` and `halt`.
    Machine,
    Debugcon,
    Console3,
    Console4,
    Console5,
    Console6,
    Console7,
    Console8,
}

/// One value for each log, indexed by `log as usize`.
pub(crate) type ByLog<T> = [T; Log::ALL.len()];

impl Log {
    /// In the order of `log as usize`.
    pub(crate) const ALL: [Self; 11] = {
        use Log::*;
        [
            Kernel, Terminal, Screen, Machine, Debugcon, Console3, Console4, Console5, Console6, Console7,
            Console8,
        ]
    };
    /// What `any` reads.
    pub(crate) const TEXT: [Self; 10] = {
        use Log::*;
        [Kernel, Terminal, Debugcon, Console3, Console4, Console5, Console6, Console7, Console8, Screen]
    };
    /// What `either` reads.
    pub(crate) const SERIAL: [Self; 2] = [Self::Kernel, Self::Terminal];
    /// The consoles that have no name of their own: further serial ports, virtio consoles and semihosting.
    pub(crate) const FURTHER: &[Self] = Self::ALL.split_at(Self::Console3 as usize).1;

    /// A list of only this log.
    pub(crate) fn alone(self) -> &'static [Self] {
        std::slice::from_ref(&Self::ALL[self as usize])
    }
}

impl fmt::Display for Log {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A path that does not exist is a log that does not exist. No path says more: the launch has no such log, so its
/// silence is no stall. Two logs with one path are one console, whose lines count once.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Logs(BTreeMap<Log, PathBuf>);

impl FromIterator<(Log, PathBuf)> for Logs {
    fn from_iter<T: IntoIterator<Item = (Log, PathBuf)>>(paths: T) -> Self {
        Self(paths.into_iter().collect())
    }
}

impl Logs {
    pub(crate) fn path(&self, log: Log) -> Option<&Path> {
        self.0.get(&log).map(PathBuf::as_path)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Log, &Path)> {
        self.0.iter().map(|(log, path)| (*log, path.as_path()))
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = (Log, &mut PathBuf)> {
        self.0.iter_mut().map(|(log, path)| (*log, path))
    }

    pub(crate) fn insert(&mut self, log: Log, path: PathBuf) {
        self.0.insert(log, path);
    }

    /// Whether a log that comes before this one among these is the same console.
    pub(crate) fn repeats(&self, log: Log, among: &[Log]) -> bool {
        let spelling = |log| self.path(log).map(Path::as_os_str);
        let mut earlier = among.iter().take_while(|other| **other != log);
        spelling(log).is_some() && earlier.any(|other| spelling(*other) == spelling(log))
    }

    /// Appends the line of a power cut to each log that exists. Call it once the old QEMU's output is all written,
    /// and before the new one starts.
    pub(crate) fn mark_power_cut(&self) -> Result<()> {
        let mut consoles = self.iter().filter(|(log, _)| !self.repeats(*log, &Log::ALL));
        consoles.try_for_each(|(_, path)| mark(path).cannot("write", path))
    }
}

fn mark(path: &Path) -> io::Result<()> {
    let mut file = match File::options().read(true).append(true).open(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(()),
        file => file?,
    };
    let mut last = [b'\n'];
    if let Some(offset) = file.metadata()?.len().checked_sub(1) {
        file.read_exact_at(&mut last, offset)?;
    }
    let unfinished = if last == [b'\n'] { "" } else { "\n" };
    // One write keeps a watcher from seeing half of the line.
    file.write_all(format!("{unfinished}{CUT_LINE}\n").as_bytes())
}
