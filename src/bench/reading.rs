//! Streams a log through the readers of each kind of line, keeping whatever is wrong with it.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::axiom;
use super::criterion::Criterion;
use super::log::{Taken, VerifierLine, VerifierLog, regex};
use super::program::Metric;
use super::settings::Benchmark;
use crate::support::error::{Context, Error, Result};
use crate::support::files::MAX_FILE_BYTES;

/// One log may hold at most this many measurements and faults.
const MAX_RECORDS: usize = 100_000;
/// This many characters are quoted from the end of a faulty line.
const QUOTED_CHARACTERS: usize = 120;

/// This matches only colours and erasures. Removing every escape sequence would let a stray escape byte swallow a
/// marker's first letter.
static DECORATION: LazyLock<Regex> = LazyLock::new(|| regex(r"\x1b\[[0-9;]*[mK]|^\u{feff}"));

impl VerifierLog {
    pub(super) fn read(path: &Path, benchmark: &Benchmark) -> Result<Self> {
        let mut reader = BufReader::new(File::open(path).cannot("read", path)?);
        let (mut log, mut criterion, mut bytes) = (Self::default(), Criterion::default(), Vec::new());
        for number in 1.. {
            bytes.clear();
            if (&mut reader).take(MAX_FILE_BYTES).read_until(b'\n', &mut bytes).cannot("read", path)? == 0 {
                break;
            }
            if bytes.len() as u64 == MAX_FILE_BYTES {
                return Err(past_limit(path, number, &format!("{} MiB in one line", MAX_FILE_BYTES >> 20)));
            }
            let text = String::from_utf8_lossy(&bytes);
            let text = DECORATION.replace_all(&text, "");
            let line = VerifierLine { number, text: text.trim_end(), ended: text.ends_with(['\n', '\r']) };
            if let Err(fault) = log.take(&line, benchmark, &mut criterion) {
                log.faults.push(format!("line {number}: {fault}: {}", end_of(line.text)));
            }
            if log.records() > MAX_RECORDS {
                return Err(past_limit(path, number, &format!("{MAX_RECORDS} measurements")));
            }
        }
        log.faults.extend(criterion.unfinished());
        log.find_missing_counts();
        Ok(log)
    }

    fn take(&mut self, line: &VerifierLine<'_>, benchmark: &Benchmark, criterion: &mut Criterion) -> Taken {
        if let (None, Some(pattern)) = (&self.version, &benchmark.version_pattern) {
            self.version = pattern.find(line.text);
        }
        if axiom::take_outcome(self, line)? {
            return Ok(true);
        }
        // The pattern comes before the other measurements, so that it can read a dialect of them.
        if let Some(pattern) = &benchmark.pattern
            && pattern.take(self, line)?
        {
            return Ok(true);
        }
        Ok(axiom::take_measurement(self, line)? || criterion.take(self, line)?)
    }

    fn records(&self) -> usize {
        self.programs.len() + self.faults.len() + self.failed_loads.len() + self.self_tests.len()
    }

    /// A kernel prints a count on all of its lines or on none, so a line without it has lost its end.
    fn find_missing_counts(&mut self) {
        for metric in [Metric::States, Metric::Wcet] {
            let counted = self.programs.iter().filter(|program| program.insns.is_some());
            let (with, without): (Vec<_>, Vec<_>) =
                counted.partition(|program| program.value(metric).is_some());
            let Some(example) = with.first() else { continue };
            self.faults.extend(without.iter().map(|program| {
                format!(
                    "line {}: {program} is cut off: it has no {metric}, though line {} has",
                    program.line, example.line
                )
            }));
        }
    }
}

fn end_of(text: &str) -> &str {
    text.char_indices().nth_back(QUOTED_CHARACTERS).map_or(text, |(start, _)| &text[start..])
}

fn past_limit(path: &Path, line: usize, limit: &str) -> Error {
    Error::new(format!("{}:{line}: the log is past the limit of {limit}", path.display()))
        .remedy("check that it is the right file, or split it")
}
