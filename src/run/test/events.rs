//! How events get from the edges to `run`: as lines of JSON appended to a file.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use super::{Graph, Setup};
use crate::outcome::event::{Edge, Event, Moment, Stage};
use crate::support::clock::now;
use crate::support::error::{Context, Result};
use crate::support::output::say;

pub(crate) enum Events {
    Unobserved,
    Appended(PathBuf),
    /// Through a launcher, because appending from several hosts is not atomic.
    Printed,
}

impl Events {
    pub(crate) fn of(graph: &Graph, setup: &Setup) -> Self {
        if setup.observed { Self::Appended(graph.events_file()) } else { Self::Unobserved }
    }

    pub(crate) fn send(&self, event: &Event) -> Result<()> {
        let line = || serde_json::to_string(event).context(|| "cannot encode an event".into());
        match self {
            Self::Unobserved => {}
            Self::Printed => say!("{}", line()?),
            Self::Appended(path) => {
                let line = line()? + "\n";
                let file = File::options().append(true).open(path);
                file.and_then(|mut file| file.write_all(line.as_bytes())).cannot("write", path)?;
            }
        }
        Ok(())
    }

    pub(crate) fn edge_ended(&self, stage: Stage, label: &str, started: Moment) -> Result<()> {
        self.send(&Event::Edge(Edge { stage, label: label.to_owned(), started, ended: now() }))
    }
}

/// Follows a growing file of events.
pub(crate) struct EventFollower {
    path: PathBuf,
    reader: BufReader<File>,
    line: Vec<u8>,
}

impl EventFollower {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let reader = BufReader::new(File::open(path).cannot("read", path)?);
        Ok(Self { path: path.to_owned(), reader, line: Vec::new() })
    }

    /// The next event that has been written whole. A launcher's own lines are passed over.
    pub(crate) fn next(&mut self) -> Result<Option<Event>> {
        loop {
            self.reader.read_until(b'\n', &mut self.line).cannot("read", &self.path)?;
            if !self.line.ends_with(b"\n") {
                return Ok(None);
            }
            if let Ok(event) = serde_json::from_slice(&std::mem::take(&mut self.line)) {
                return Ok(Some(event));
            }
        }
    }
}
