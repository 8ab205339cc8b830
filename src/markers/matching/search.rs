//! Searches a log for many patterns in one pass, and hands grep whatever the shortcuts cannot answer.

use std::io::{self, Write};

use super::file::{LogFile, LogPosition, PIECE_BYTES};
use super::form::{Filter, LogForm, end_lines_at_nul};
use super::grep::Matching;
use super::matcher::Matcher;
use super::pattern::{MAX_PATTERN_BYTES, Pattern};
use crate::support::error::{Context, Result};

/// One log in one form.
#[derive(Clone, Copy)]
pub(crate) struct Search<'a> {
    pub(crate) log: &'a LogFile,
    pub(crate) form: LogForm,
    pub(crate) matching: &'a Matching,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Count {
    pub(crate) lines: u64,
    /// No line before this one matches, so a later search can start here.
    pub(crate) earliest: u64,
}

/// One pattern's progress through the log.
struct Tally {
    matcher: Matcher,
    enough: u64,
    count: u64,
    first: Option<u64>,
    /// The matching lines, where they are wanted.
    lines: Option<Vec<u64>>,
    /// The first line that is not yet counted.
    next_line: u64,
    /// grep must answer from `next_line` on.
    handed_over: bool,
}

impl Search<'_> {
    /// For each pattern, how many lines match, up to the number that is enough for it.
    pub(crate) fn count(self, queries: &[(&Pattern, u64)]) -> Result<Vec<Count>> {
        let mut tallies =
            Vec::from_iter(queries.iter().map(|&(pattern, enough)| self.tally(pattern, enough, 0)));
        self.scan(&mut tallies, 0).cannot("read", &self.log.path)?;
        let count = |tally: &Tally| {
            let earliest = tally.first.unwrap_or(tally.next_line);
            Ok(Count { lines: tally.count + self.count_rest(tally)?, earliest })
        };
        tallies.iter().map(count).collect()
    }

    /// The first `limit` matching lines from line `from` on.
    pub(crate) fn find(self, pattern: &Pattern, from: u64, limit: u64) -> Result<Vec<u64>> {
        let mut tallies = [Tally { lines: Some(Vec::new()), ..self.tally(pattern, limit, from) }];
        self.scan(&mut tallies, from).cannot("read", &self.log.path)?;
        let [tally] = tallies;
        let mut lines = tally.lines.unwrap_or_default();
        if tally.handed_over {
            let start = self.log.start_of(tally.next_line).cannot("read", &self.log.path)?;
            let rest =
                self.matching.lines(pattern, limit - tally.count, |input| self.feed(start, true, input))?;
            lines.extend(rest.iter().map(|line| line + tally.next_line));
        }
        Ok(lines)
    }

    fn tally(self, pattern: &Pattern, enough: u64, next_line: u64) -> Tally {
        let matcher = pattern.matcher(self.matching);
        Tally { matcher, enough, count: 0, first: None, lines: None, next_line, handed_over: false }
    }

    fn scan(self, tallies: &mut [Tally], from: u64) -> io::Result<()> {
        let mut place = self.log.start_of(from)?;
        let mut block = Block { filter: self.form.filter(), text: Vec::new(), first_line: from };
        while tallies.iter().any(Tally::is_open) {
            let mut piece = self.log.piece(&mut place)?;
            let binary = end_lines_at_nul(&mut piece);
            let (ready, spent) = block.add(&piece);
            for tally in tallies.iter_mut().filter(|tally| tally.is_open() && ready > 0) {
                tally.add(&block.text[..ready], block.first_line, binary);
            }
            if piece.is_empty() {
                break;
            }
            block.text.drain(..spent);
            block.first_line = place.line();
        }
        Ok(())
    }

    fn count_rest(self, tally: &Tally) -> Result<u64> {
        if !tally.handed_over {
            return Ok(0);
        }
        let start = self.log.start_of(tally.next_line).cannot("read", &self.log.path)?;
        let enough = if tally.enough == u64::MAX { u64::MAX } else { tally.enough - tally.count };
        let pattern = &tally.matcher.pattern;
        if self.form == LogForm::Raw {
            let file = self.log.handle_at(start).cannot("read", &self.log.path)?;
            return self.matching.count_in_file(pattern, enough, file);
        }
        self.matching.count(pattern, enough, |input| self.feed(start, false, input))
    }

    /// grep numbers no lines of a binary log, so for `numbered` its NULs become the line ends that they stand for.
    fn feed(self, mut place: LogPosition, numbered: bool, input: &mut dyn Write) -> io::Result<()> {
        let (mut filter, mut seen) = (self.form.filter(), Vec::new());
        while place.offset() < self.log.size {
            seen.clear();
            filter.push(&self.log.piece(&mut place)?, &mut seen);
            if numbered {
                end_lines_at_nul(&mut seen);
            }
            input.write_all(&seen)?;
        }
        Ok(())
    }
}

impl Tally {
    fn is_open(&self) -> bool {
        !self.handed_over && self.count < self.enough
    }

    fn add(&mut self, text: &[u8], first_line: u64, binary: bool) {
        self.next_line = self.next_line.max(first_line);
        let grep_counts = binary && self.lines.is_none();
        let Some(found) = (!grep_counts).then(|| self.matcher.shortcut(text)).flatten() else {
            self.handed_over = true;
            return;
        };
        for line in found.into_iter().map(|line| line + first_line) {
            // A long line is seen in several blocks, and counts once.
            if line >= self.next_line && self.count < self.enough {
                self.count += 1;
                self.first.get_or_insert(line);
                self.next_line = line + 1;
                self.lines.iter_mut().for_each(|lines| lines.push(line));
            }
        }
    }
}

/// Viewed text that is waiting to be searched.
struct Block {
    filter: Filter,
    text: Vec<u8>,
    first_line: u64,
}

impl Block {
    /// Says how many bytes can be searched now, and how many are then done with. An empty piece ends the log.
    ///
    /// A line that is too long to hold is searched in parts. They overlap by more than any pattern's length, so no
    /// match is cut in two and no part is short enough to pass for a whole line.
    fn add(&mut self, piece: &[u8]) -> (usize, usize) {
        self.filter.push(piece, &mut self.text);
        let length = self.text.len();
        match memchr::memrchr(b'\n', &self.text) {
            _ if piece.is_empty() => (length, length),
            Some(end) => (end + 1, end + 1),
            None if length >= PIECE_BYTES => (length, length - MAX_PATTERN_BYTES - 1),
            None => (0, 0),
        }
    }
}
