//! Cuts a log into lines, wherever the pieces of the log begin and end.

use super::form::{Filter, LogForm};

/// A line, without its end.
#[derive(Clone, Copy)]
pub(crate) struct NumberedLine<'a> {
    /// It has one byte more than the cutter's limit if it is too long.
    pub(crate) text: &'a [u8],
    /// As an editor numbers it, from 1.
    pub(crate) number: u64,
    /// As grep sees the lines, from 0.
    pub(crate) index: u64,
}

pub(crate) struct LineCutter {
    filter: Filter,
    limit: usize,
    unfinished: Vec<u8>,
    number: u64,
    index: u64,
}

impl LineCutter {
    /// `limit` is how many bytes of one line are read.
    pub(crate) fn new(form: LogForm, limit: usize) -> Self {
        Self { filter: form.filter(), limit, unfinished: Vec::new(), number: 1, index: 0 }
    }

    /// Hands on each line that this piece finishes.
    pub(crate) fn push(&mut self, piece: &[u8], mut take: impl FnMut(NumberedLine<'_>)) {
        let mut seen = Vec::with_capacity(piece.len());
        self.filter.push(piece, &mut seen);
        let mut start = 0;
        for end in memchr::memchr2_iter(b'\n', 0, &seen) {
            self.extend(&seen[start..end]);
            take(self.unfinished());
            self.unfinished.clear();
            self.number += u64::from(seen[end] == b'\n');
            self.index += 1;
            start = end + 1;
        }
        self.extend(&seen[start..]);
    }

    /// The line that has no end yet. It may be empty.
    pub(crate) fn unfinished(&self) -> NumberedLine<'_> {
        NumberedLine { text: &self.unfinished, number: self.number, index: self.index }
    }

    fn extend(&mut self, text: &[u8]) {
        self.unfinished.extend_from_slice(&text[..text.len().min(self.limit + 1 - self.unfinished.len())]);
    }
}
