//! How far each marker has come in the logs of a running boot.

use serde::{Deserialize, Serialize};

use super::tail::{LINE_BYTES, Tail, complete_lines};
use crate::markers::logs::{ByLog, Log, Logs};
use crate::markers::matching::grep::Matching;
use crate::markers::matching::matcher::Matcher;
use crate::markers::matching::pattern::Pattern;
use crate::markers::set::{Marker, MarkerSet, Sense};
use crate::support::error::Result;

/// For each step above a checkpoint: the logs on which it was met, each with the line after the one that met it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct StepsMet(Vec<Vec<(Log, u64)>>);

pub(super) struct MarkerTally {
    matching: Matching,
    /// By assertion; `None` for one that is no marker.
    matchers: Vec<Option<Matcher>>,
    /// By assertion and log.
    seen: Vec<ByLog<Seen>>,
    /// Finds the lines of power cuts, in a set that has any.
    cut: Option<Matcher>,
}

#[derive(Clone, Copy, Default)]
struct Seen {
    /// Only matches that no later output can undo.
    count: u64,
    /// The line after the latest that counted. A step counts only the line that satisfies it.
    next_line: u64,
    /// A step matches this line, which has come to rest with no end, as it stands.
    resting: Option<u64>,
}

impl MarkerTally {
    pub(super) fn new(set: &MarkerSet, matching: &Matching) -> Self {
        let indexes = 0..set.assertions.len();
        Self {
            matching: matching.clone(),
            matchers: indexes.map(|index| Some(set.marker(index)?.pattern.matcher(matching))).collect(),
            seen: vec![ByLog::default(); set.assertions.len()],
            cut: (set.power_cycles() > 0).then(|| Pattern::power_cut().matcher(matching)),
        }
    }

    /// For a log that has grown. Without `wants_lines`, it looks only for what can doom the boot.
    pub(super) fn search(&mut self, set: &MarkerSet, log: Log, tail: &Tail, wants_lines: bool) -> Result<()> {
        let cuts = self
            .cut
            .as_ref()
            .map(|cut| cut.lines(&tail.text, &self.matching))
            .transpose()?
            .unwrap_or_default();
        let mut forms = [None, None, None];
        for (index, marker) in set.markers() {
            self.seen[index][log as usize].resting = None;
            let is_wanted = wants_lines || *marker.sense.bounds().end() < u64::MAX;
            let Some(from) = self.first_line_to_search(index, marker, log).filter(|_| is_wanted) else {
                continue;
            };
            let Some(matcher) = &self.matchers[index] else { continue };
            let (form, survives_growth) = (marker.target.form, matcher.survives_growth);
            let text = forms[form as usize].get_or_insert_with(|| form.of(&tail.text));
            let text = if survives_growth { text } else { complete_lines(text) };
            let lines = matcher.lines(text, &self.matching)?.into_iter();
            let lines = lines
                .filter(|line| marker.is_power_cut() || !cuts.contains(line))
                .map(|line| line + tail.line);
            let certain = lines.filter(|&line| line >= from && (survives_growth || !tail.is_cut(line)));
            let seen = &mut self.seen[index][log as usize];
            for line in certain.take(if marker.sense.is_step() { 1 } else { usize::MAX }) {
                (seen.count, seen.next_line) = (seen.count + 1, line + 1);
            }
        }
        Ok(())
    }

    /// For a log whose last line has come to rest with no end, as a prompt does.
    pub(super) fn search_at_rest(&mut self, set: &MarkerSet, log: Log, tail: &Tail) -> Result<()> {
        for (index, marker) in set.markers().filter(|(_, marker)| marker.sense.is_step()) {
            if let Some(matcher) = self.matchers[index].as_ref().filter(|matcher| !matcher.survives_growth)
                && self.first_line_to_search(index, marker, log).is_some_and(|from| from <= tail.line)
                && tail.text.len() < LINE_BYTES
                && !matcher.lines(&marker.target.form.of(&tail.text), &self.matching)?.is_empty()
            {
                self.seen[index][log as usize].resting = Some(tail.line);
            }
        }
        Ok(())
    }

    /// Has a step stay met by the line that rests, as typing is about to make that line longer.
    pub(super) fn settle(&mut self, index: usize) {
        for seen in &mut self.seen[index] {
            if let Some(line) = seen.resting.take() {
                (seen.count, seen.next_line) = (1, line + 1);
            }
        }
    }

    /// Has the steps that follow this assertion, which belongs to a command, start at this line of the kernel log.
    pub(super) fn pass(&mut self, index: usize, next_line: u64) {
        self.seen[index][Log::Kernel as usize] = Seen { count: 1, next_line, resting: None };
    }

    pub(super) fn steps_met(&self, set: &MarkerSet) -> StepsMet {
        let places = |step: usize| {
            let is_met = |log: &Log| {
                let seen = self.seen[step][*log as usize];
                seen.count > 0 || seen.resting.is_some()
            };
            Log::ALL.into_iter().filter(is_met).map(|log| (log, self.line_after(step, log))).collect()
        };
        StepsMet(set.shared_steps().map(places).collect())
    }

    /// Has the steps above the checkpoint be met where the boot that was saved met them.
    pub(super) fn resume(&mut self, set: &MarkerSet, StepsMet(steps): &StepsMet) {
        for (step, places) in set.shared_steps().zip(steps) {
            for &(log, next_line) in places {
                self.seen[step][log as usize] = Seen { count: 1, next_line, resting: None };
            }
        }
    }

    /// `None` where a match on this log would change nothing.
    fn first_line_to_search(&self, index: usize, marker: &Marker, log: Log) -> Option<u64> {
        let seen = self.seen[index][log as usize];
        let wanted = match marker.sense {
            Sense::Require | Sense::Then => seen.count == 0,
            Sense::Count(_, number) if *marker.sense.bounds().end() == u64::MAX => seen.count <= number,
            Sense::Forbid | Sense::Count(..) => true,
        };
        if !wanted || !marker.target.logs.contains(&log) {
            return None;
        }
        if marker.sense != Sense::Then {
            return Some(seen.next_line);
        }
        let before = self.seen[marker.predecessor(log)?][log as usize];
        (before.count > 0).then_some(before.next_line)
    }

    /// The line after the one that met a step, as grep sees them, or 0.
    pub(super) fn line_after(&self, step: usize, log: Log) -> u64 {
        let seen = self.seen[step][log as usize];
        seen.resting.map_or(seen.next_line, |line| line + 1)
    }

    pub(super) fn is_met(&self, step: usize) -> bool {
        self.seen[step].iter().any(|seen| seen.count > 0 || seen.resting.is_some())
    }

    pub(super) fn count(&self, index: usize, marker: &Marker, logs: &Logs) -> u64 {
        if marker.sense.is_step() {
            return self.is_met(index).into();
        }
        let seen = marker.target.logs.iter().map(|&log| (log, self.seen[index][log as usize].count));
        seen.filter(|(log, count)| *count > 0 && !logs.repeats(*log, marker.target.logs))
            .map(|(_, count)| count)
            .sum()
    }
}
