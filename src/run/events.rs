//! What happens in a run. One stream of events feeds the terminal, the evidence and every report.
//!
//! They get from the edges to `run` as lines of JSON, appended to a file.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::judge::Outcome;
use super::record::Moment;
use super::test::{Graph, Kind, Setup, Shard};
use crate::derive::WeakCheck;
use crate::markers::Matching;
use crate::registry::Skipped;
use crate::support::clock::now;
use crate::support::error::{Context, Result};
use crate::support::output::say;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
#[expect(clippy::large_enum_variant, reason = "events are handled one at a time, and never collected")]
pub(crate) enum Event {
    /// Always first.
    Planned(Planned),
    Launching {
        target: String,
        attempt: u32,
        argv: Vec<String>,
    },
    Running {
        target: String,
        attempt: u32,
        pid: u32,
    },
    /// QEMU has ended and its output is drained.
    Exited {
        target: String,
        attempt: u32,
        pid: u32,
        status: u8,
    },
    /// One edge of the graph has ended.
    Edge(Edge),
    /// Exactly one for each planned target.
    Judged(Box<Outcome>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Planned {
    pub(crate) started: Moment,
    pub(crate) jobs: usize,
    /// How many a run without `-j` fills.
    #[serde(default)]
    pub(crate) processors: Option<usize>,
    /// What this run must judge.
    pub(crate) targets: BTreeMap<String, Kind>,
    /// Every test of the registry, whether selected or not.
    pub(crate) all_targets: Vec<String>,
    pub(crate) registry_sha256: String,
    pub(crate) globs: Vec<String>,
    pub(crate) shard: Option<Shard>,
    pub(crate) overrides: BTreeMap<String, String>,
    pub(crate) matching: Matching,
    /// The selected targets that do not run.
    pub(crate) skipped: BTreeMap<String, Skipped>,
    /// By selected target: its checks that cannot fail, each as `FILE:LINE: what`.
    pub(crate) weaknesses: BTreeMap<String, Vec<WeakCheck>>,
    /// By target: where its verdict is written down, as a file and a line, for annotations.
    pub(crate) locations: BTreeMap<String, (String, usize)>,
    /// For a shard: the digest of each source file that any test of the project names, so that shards can be compared.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) sources: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Edge {
    pub(crate) stage: Stage,
    /// The target, or a few words for an edge that serves several.
    pub(crate) label: String,
    pub(crate) started: Moment,
    pub(crate) ended: Moment,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Stage {
    Image,
    Boot,
    Assert,
    #[serde(rename = "delegated")]
    Script,
    Reduce,
}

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
