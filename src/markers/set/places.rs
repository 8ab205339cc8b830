//! The file and the line that each line of an expanded set came from.

use std::ops::Range;
use std::path::PathBuf;

use crate::support::error::Location;

#[derive(Clone, Debug)]
pub(crate) struct Places {
    /// Each unbroken stretch of one file: its first line in the text, and where that line was written.
    stretches: Vec<(usize, Location)>,
    pub(crate) included: Vec<PathBuf>,
    /// The lines of each built-in set. They all count as written on its `use` line.
    pub(crate) built_in: Vec<Range<usize>>,
}

impl Places {
    pub(crate) fn new(origin: &str) -> Self {
        Self {
            stretches: vec![(1, Location { file: origin.into(), line: 1 })],
            included: Vec::new(),
            built_in: Vec::new(),
        }
    }

    pub(crate) fn of(&self, line: usize) -> Location {
        let line = self.built_in.iter().find(|lines| lines.contains(&line)).map_or(line, |lines| lines.start);
        let (start, first) = &self.stretches[self.stretches.partition_point(|stretch| stretch.0 <= line) - 1];
        Location { file: first.file.clone(), line: first.line + line - start }
    }

    pub(crate) fn is_built_in(&self, line: usize) -> bool {
        self.built_in.iter().any(|lines| lines.contains(&line))
    }

    /// Has the text go on, from this line, with what was written at `location`.
    pub(crate) fn resume(&mut self, line: usize, location: Location) {
        self.stretches.push((line, location));
    }
}
