//! The file and the line that each line of an expanded set came from.

use std::path::PathBuf;

use crate::support::error::Location;

#[derive(Clone, Debug)]
pub(crate) struct Places {
    /// Each unbroken stretch of one file: its first line in the text, and where that line was written.
    stretches: Vec<(usize, Location)>,
    pub(crate) included: Vec<PathBuf>,
}

impl Places {
    pub(crate) fn new(origin: &str) -> Self {
        Self { stretches: vec![(1, Location { file: origin.into(), line: 1 })], included: Vec::new() }
    }

    pub(crate) fn of(&self, line: usize) -> Location {
        let (start, first) = &self.stretches[self.stretches.partition_point(|stretch| stretch.0 <= line) - 1];
        Location { file: first.file.clone(), line: first.line + line - start }
    }

    /// Has the text go on, from this line, with what was written at `location`.
    pub(crate) fn resume(&mut self, line: usize, location: Location) {
        self.stretches.push((line, location));
    }
}
