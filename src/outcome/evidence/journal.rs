//! The journal: one JSON object a line, each sealed by a hash of itself and of all before it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::first_schema::FirstOutcome;
use super::format::{JOURNAL, SCHEMA};
use super::qualification::Provenance;
use crate::run::events::Event;
use crate::run::record::Moment;
use crate::support::error::{Error, Exit, Location, Result};
use crate::support::files;

const LONGEST_LINE: u64 = 64 << 20;
const CHAIN_KEY: &str = ",\"chain\":\"";

/// SHA-256 by path in the evidence folder.
pub(super) type Hashes = BTreeMap<String, String>;

/// What a line says beyond its place in the journal.
#[derive(Serialize, Deserialize)]
pub(super) struct Entry<T> {
    #[serde(flatten)]
    pub(super) event: T,
    /// On the first line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) origin: Option<Provenance>,
    /// The files that this line adds to the folder.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) files: Hashes,
}

/// The terminal record.
#[derive(Serialize, Deserialize)]
#[serde(tag = "event", rename = "finished")]
pub(super) struct Finished {
    pub(super) ended: Moment,
    pub(super) exit: u8,
    /// The plan withholds their values, because only the launches show which of them are secrets.
    pub(super) overrides: Option<BTreeMap<String, String>>,
}

pub(super) enum JournalLine {
    Event(Box<Entry<Event>>),
    Finished(Entry<Finished>),
}

/// The seal of a line whose text, up to its `chain` key, is `body`.
fn seal(previous: &str, body: &[u8]) -> String {
    files::sha256([previous.as_bytes(), body].concat())
}

pub(super) struct JournalWriter {
    file: File,
    pub(super) run_id: String,
    pub(super) lines: usize,
    pub(super) chain: String,
}

impl JournalWriter {
    pub(super) fn new(file: File, run_id: String) -> Self {
        Self { file, run_id, lines: 0, chain: String::new() }
    }

    /// One unbuffered write, so that a killed run loses no line.
    pub(super) fn append(&mut self, entry: &Entry<impl Serialize>) -> io::Result<()> {
        #[derive(Serialize)]
        struct Placed<'a, T> {
            schema: u32,
            run_id: &'a str,
            seq: usize,
            #[serde(flatten)]
            entry: T,
        }
        let mut line =
            serde_json::to_vec(&Placed { schema: SCHEMA, run_id: &self.run_id, seq: self.lines, entry })?;
        line.pop();
        self.chain = seal(&self.chain, &line);
        writeln!(line, "{CHAIN_KEY}{}\"}}", self.chain)?;
        self.lines += 1;
        self.file.write_all(&line)
    }
}

pub(super) struct JournalReader {
    file: BufReader<File>,
    pub(super) schema: u32,
    pub(super) run_id: String,
    pub(super) chain: String,
    /// Of the line that was read last.
    pub(super) location: Location,
}

/// Why a record does not verify.
pub(super) fn broken(message: impl Into<String>) -> Error {
    Error::new(message).exiting(Exit::Failed)
}

impl JournalReader {
    pub(super) fn new(file: File) -> Self {
        let location = Location { file: JOURNAL.into(), line: 0 };
        Self {
            file: BufReader::new(file),
            schema: SCHEMA,
            run_id: String::new(),
            chain: String::new(),
            location,
        }
    }

    pub(super) fn next_line(&mut self) -> Result<Option<JournalLine>> {
        let mut text = Vec::new();
        let read = self.file.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut text);
        if read.map_err(|cause| broken(format!("cannot read {JOURNAL}: {cause}")))? == 0 {
            return Ok(None);
        }
        self.location.line += 1;
        self.decode(&text).map(Some).map_err(|error| error.at(&self.location))
    }

    fn decode(&mut self, text: &[u8]) -> Result<JournalLine> {
        #[derive(Deserialize)]
        struct Version {
            schema: u32,
        }
        #[derive(Deserialize)]
        struct Place {
            schema: u32,
            run_id: String,
            seq: usize,
            event: String,
        }
        let is_first = self.location.line == 1;
        if !text.ends_with(b"\n") {
            return Err(broken("the line is cut off"));
        }
        if is_first
            && let Version { schema } = parse(text)?
            && schema > SCHEMA
        {
            return Err(Error::new(format!(
                "the record has schema {schema}, and this bootproof reads schema {SCHEMA}"
            ))
            .remedy("verify it with a newer bootproof"));
        }
        let place: Place = parse(text)?;
        if is_first {
            (self.schema, self.run_id) = (place.schema, place.run_id.clone());
        }
        if place.schema != self.schema || place.run_id != self.run_id {
            return Err(broken("the line is from another run"));
        }
        if place.seq != self.location.line - 1 {
            return Err(broken(format!("seq is {}, so a line was removed, added or moved", place.seq)));
        }
        let (body, rest) = text.rsplit_once_str(CHAIN_KEY).unwrap_or_default();
        self.chain = seal(&self.chain, body);
        match rest.strip_prefix(self.chain.as_bytes()) {
            Some(b"\"}\n") if place.event == "finished" => parse(text).map(JournalLine::Finished),
            Some(b"\"}\n") if place.event == "judged" && self.schema == 1 => {
                let Entry { event, origin, files } = parse(text)?;
                let event = Event::Judged(Box::new(FirstOutcome::into_outcome(event)));
                Ok(JournalLine::Event(Box::new(Entry { event, origin, files })))
            }
            Some(b"\"}\n") => parse(text).map(JournalLine::Event),
            Some(b"\"}\r\n") => Err(broken("its line endings were changed to CR LF")),
            _ => Err(broken("the line was altered: it does not match its hash")),
        }
    }
}

fn parse<'a, T: Deserialize<'a>>(text: &'a [u8]) -> Result<T> {
    serde_json::from_slice(text).map_err(|cause| broken(format!("the line is no journal entry: {cause}")))
}
