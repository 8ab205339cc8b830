//! Marks the lines that matter in the logs of a build or an attempt, and then reads what fits on the page.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::Serialize;

use super::excerpt::{Excerpt, LONGEST_LINE};
use super::focus::{FocusedLine, LAST_LINE, NEAREST};
use crate::markers::{Finding, Log, MarkerSet};
use crate::outcome::explain::{Diagnosis, NamedLog, named_logs};
use crate::outcome::report::finished::FinishedRun;
use crate::run::judge::{Attempt, Outcome, Verdict};
use crate::support::error::Result;
use crate::support::text::visible;

/// The logs of passes share this much, the logs of failures as much again, and so do the screenshots.
const SHARED_BYTES: usize = 8 << 20;
const MOST_BYTES_OF_ONE_LOG: usize = 256 << 10;
const MATCHES_OF_A_MARKER: usize = 20;
/// How much of a cut line is kept around a match. The second length serves a match that the first cannot hold.
const PIECE_BYTES: [usize; 2] = [300, LONGEST_LINE];

/// How many bytes one log of a pass, one log of a failure and one screenshot may take.
#[derive(Clone, Copy)]
pub(super) struct SizeLimits {
    passed: usize,
    pub(super) failed: usize,
    pub(super) screenshot: usize,
}

impl SizeLimits {
    pub(super) fn of(run: &FinishedRun) -> Self {
        let (mut passed, mut failed) = (0, 0);
        for outcome in run.outcomes() {
            failed += usize::from(outcome.attempts.is_empty());
            for attempt in &outcome.attempts {
                let logs = named_logs(attempt);
                let written = logs.iter().filter(|log| log.path.metadata().is_ok_and(|file| file.len() > 0));
                *(if attempt.verdict.is_pass() { &mut passed } else { &mut failed }) += written.count();
            }
        }
        let artifacts = run.outcomes().flat_map(|outcome| &outcome.artifacts);
        let screenshots = artifacts.filter(|path| super::images::is_screenshot(path)).count();
        let share = |sharers: usize| SHARED_BYTES / sharers.max(1);
        Self {
            passed: share(passed).min(MOST_BYTES_OF_ONE_LOG),
            failed: share(failed).min(MOST_BYTES_OF_ONE_LOG),
            screenshot: share(screenshots),
        }
    }

    pub(super) fn for_verdict(self, verdict: Verdict) -> usize {
        if verdict.is_pass() { self.passed } else { self.failed }
    }
}

/// The logs of a build or of an attempt.
#[derive(Serialize)]
pub(super) struct Output {
    pub(super) logs: Vec<ShownLog>,
    /// The diagnosis's line.
    pub(super) focus: Option<FocusedLine>,
}

#[derive(Serialize)]
pub(super) struct ShownLog {
    pub(super) name: String,
    /// Its path in the evidence folder.
    pub(super) file: String,
    total: u64,
    /// The lines that are kept, each with its number.
    pub(super) lines: Vec<(u64, String)>,
    /// The indexes of the assertions that match a line, by its number.
    marks: BTreeMap<u64, Vec<usize>>,
    /// Why a line that nothing matches deserves a look, by its number.
    pub(super) notes: BTreeMap<u64, &'static str>,
}

/// Logs that have not been read yet, and the lines of them that must reach the page.
#[derive(Default)]
pub(super) struct Marked<'a> {
    logs: Vec<(String, &'a Path)>,
    set: Option<MarkerSet>,
    /// The lines that each assertion matches.
    matches: Vec<Vec<FocusedLine>>,
    /// The one line that each assertion leads to.
    pub(super) places: Vec<Option<FocusedLine>>,
    notes: Vec<(FocusedLine, &'static str)>,
    cases: Vec<FocusedLine>,
    focus: Option<FocusedLine>,
}

impl<'a> Marked<'a> {
    fn new(logs: Vec<NamedLog<'a>>, diagnosis: Option<&Diagnosis>) -> Self {
        let logs = logs.into_iter().map(|log| (visible(&log.name), log.path)).collect();
        let focus = diagnosis.and_then(|diagnosis| diagnosis.line.as_ref()).map(FocusedLine::from);
        Self { logs, focus, ..Self::default() }
    }

    pub(super) fn build(path: &'a Path, diagnosis: Option<&Diagnosis>) -> Self {
        Self::new(vec![NamedLog::of_build(path)], diagnosis)
    }

    /// `cases` are the lines that its cases lead to.
    pub(super) fn attempt(
        run: &FinishedRun,
        outcome: &Outcome,
        attempt: &'a Attempt,
        diagnosis: Option<&Diagnosis>,
        cases: Vec<FocusedLine>,
    ) -> Result<Self> {
        let mut marked = Self { cases, ..Self::new(named_logs(attempt), diagnosis) };
        let findings = attempt.judgement.as_ref().map_or(&[][..], |judgement| &judgement.assertions);
        marked.locate(run, outcome, attempt, findings).map(|()| marked)
    }

    /// Finds what each assertion matches or else, if it failed, the line that came nearest.
    fn locate(
        &mut self,
        run: &FinishedRun,
        outcome: &Outcome,
        attempt: &Attempt,
        findings: &[Finding],
    ) -> Result<()> {
        let mut located = Vec::new();
        if !findings.is_empty() {
            self.set = outcome.criteria.marker_set()?;
        }
        if let Some(set) = &self.set {
            located = set.locate(attempt.record.logs(), &run.seal.plan.matching, MATCHES_OF_A_MARKER)?;
        }
        let place = |&(log, line): &(Log, u64)| {
            let path = attempt.record.logs().path(log)?;
            let (name, _) = self.logs.iter().find(|(_, listed)| *listed == path)?;
            Some(FocusedLine { log: name.clone(), line })
        };
        for (index, finding) in findings.iter().enumerate() {
            let matches: Vec<FocusedLine> =
                located.get(index).into_iter().flatten().filter_map(place).collect();
            let nearest = finding.nearest.filter(|_| matches.is_empty()).as_ref().and_then(place);
            self.notes.extend(nearest.clone().map(|place| (place, NEAREST)));
            self.places.push(matches.first().cloned().or(nearest));
            self.matches.push(matches);
        }
        Ok(())
    }

    /// Each log may take `bytes`, beyond its marked lines.
    pub(super) fn read(self, run: &FinishedRun, bytes: usize) -> Result<Output> {
        let logs = self.logs.iter().map(|(name, path)| self.read_log(run, name, path, bytes));
        Ok(Output { logs: logs.collect::<Result<_>>()?, focus: self.focus })
    }

    fn read_log(&self, run: &FinishedRun, name: &str, path: &Path, bytes: usize) -> Result<ShownLog> {
        let here = |place: &FocusedLine| (place.log == name).then_some(place.line);
        let mut marks: BTreeMap<u64, Vec<usize>> = BTreeMap::new();
        for (assertion, places) in self.matches.iter().enumerate() {
            places.iter().filter_map(here).for_each(|line| marks.entry(line).or_default().push(assertion));
        }
        let mut notes: BTreeMap<_, _> =
            self.notes.iter().filter_map(|(place, note)| Some((here(place)?, *note))).collect();
        let wanted: BTreeSet<u64> = marks
            .keys()
            .chain(notes.keys())
            .copied()
            .chain(self.cases.iter().chain(&self.focus).filter_map(here))
            .collect();
        let matching_pieces = |number, line: &[u8]| {
            let (Some(set), Some(assertions)) = (&self.set, marks.get(&number)) else {
                return Ok(Vec::new());
            };
            let piece = |&index| {
                let of_length = |length| set.matching_piece(index, line, length, &run.seal.plan.matching);
                PIECE_BYTES.into_iter().find_map(|length| of_length(length).transpose())
            };
            assertions.iter().filter_map(piece).collect()
        };
        let Excerpt { lines, total } = Excerpt::read(path, &wanted, bytes, matching_pieces)?;
        if self.focus.as_ref().and_then(here) == Some(total) && !marks.contains_key(&total) {
            notes.entry(total).or_insert(LAST_LINE);
        }
        let file = visible(&path.strip_prefix(&run.seal.folder).unwrap_or(path).to_string_lossy());
        Ok(ShownLog { name: name.to_owned(), file, total, lines, marks, notes })
    }
}
