//! A made-up boot. Its logs are runs of the pool's lines, so a billion lines take no more room than one.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use super::pool::Pool;
use crate::markers::cases::{CaseReader, Cases};
use crate::markers::judge::dialogue::Dialogue;
use crate::markers::judge::verdict::BootFacts;
use crate::markers::logs::{ByLog, Log};
use crate::markers::measures::{MeasureReader, MeasureRule};
use crate::markers::set::Sense;
use crate::support::error::Result;

#[derive(Clone, Debug)]
pub(super) struct Synthetic {
    /// `None` where the log does not exist.
    pub(super) logs: ByLog<Option<Vec<RepeatedLine>>>,
    pub(super) status: u8,
    /// The text that each assertion on cases and each measure reads, by its index.
    pub(super) reports: BTreeMap<usize, String>,
    pub(super) dialogue: Rc<Dialogue>,
}

/// One of the pool's lines, `times` times over.
#[derive(Clone, Copy, Debug)]
pub(super) struct RepeatedLine {
    pub(super) line: usize,
    pub(super) times: u64,
}

impl Synthetic {
    pub(super) fn runs(&mut self, log: Log) -> &mut Vec<RepeatedLine> {
        self.logs[log as usize].get_or_insert_default()
    }

    /// Makes a run start at this line of the log, and returns its index. Past the end, it is the number of runs.
    pub(super) fn split_at(&mut self, log: Log, mut position: u64) -> usize {
        let runs = self.runs(log);
        for index in 0..runs.len() {
            let RepeatedLine { line, times } = runs[index];
            if position == 0 {
                return index;
            }
            if position < times {
                runs[index].times = position;
                runs.insert(index + 1, RepeatedLine { line, times: times - position });
                return index + 1;
            }
            position -= times;
        }
        runs.len()
    }

    pub(super) fn insert(&mut self, log: Log, position: u64, run: RepeatedLine) {
        let index = self.split_at(log, position);
        self.runs(log).insert(index, run);
    }

    pub(super) fn observe<'a>(&'a self, pool: &'a Pool) -> MatchedBoot<'a> {
        let mut matches = vec![ByLog::<Vec<_>>::default(); pool.goals.len()];
        for log in Log::ALL {
            let mut start = 0;
            let runs = self.logs[log as usize].as_deref().unwrap_or_default();
            for alike in runs.chunk_by(|left, right| left.line == right.line) {
                let lines = start..start + alike.iter().map(|run| run.times).sum::<u64>();
                for (goal, _) in pool.goals_fed(alike[0].line, log).filter(|_| !lines.is_empty()) {
                    matches[goal][log as usize].push(lines.clone());
                }
                start = lines.end;
            }
        }
        MatchedBoot { boot: self, pool, matches }
    }
}

/// A synthetic boot, with the lines that match each goal on each log.
pub(super) struct MatchedBoot<'a> {
    boot: &'a Synthetic,
    pool: &'a Pool,
    matches: Vec<ByLog<Vec<Range<u64>>>>,
}

impl MatchedBoot<'_> {
    pub(super) fn total(&self, goal: usize) -> u64 {
        Log::ALL.iter().map(|&log| self.on(goal, log)).sum()
    }

    /// The line that satisfies each `require` and `then` on each log. The asserter has no part in working it out.
    pub(super) fn steps(&self) -> Vec<ByLog<Option<u64>>> {
        let mut steps = vec![[None; Log::ALL.len()]; self.pool.goals.len()];
        for (goal, marker) in self.pool.markers() {
            steps[goal] = Log::ALL.map(|log| match marker.sense {
                Sense::Then => self.first(goal, log, steps[marker.predecessor(log)?][log as usize]? + 1),
                _ => self.first(goal, log, 0),
            });
        }
        steps
    }

    fn on(&self, goal: usize, log: Log) -> u64 {
        self.matches[goal][log as usize].iter().map(|lines| lines.end - lines.start).sum()
    }

    fn first(&self, goal: usize, log: Log, from: u64) -> Option<u64> {
        let matches = &self.matches[goal][log as usize];
        matches.get(matches.partition_point(|lines| lines.end <= from)).map(|lines| lines.start.max(from))
    }
}

impl BootFacts for MatchedBoot<'_> {
    fn status(&self) -> u8 {
        self.boot.status
    }

    fn is_empty(&self, log: Log) -> Option<bool> {
        self.boot.logs[log as usize]
            .as_ref()
            .map(|runs| runs.iter().all(|run| run.times == 0 || Some(run.line) == self.pool.cut))
    }

    fn started(&self) -> Result<bool> {
        Ok(self.total(self.pool.sign_of_life()) > 0)
    }

    fn cases_hold(&self, index: usize, cases: &Cases) -> Result<bool> {
        let mut reader = CaseReader::new(cases, &self.pool.matching)?;
        reader.push(cases.logs[0], self.boot.reports.get(&index).map_or(&[], String::as_bytes));
        Ok(reader.finish(&ByLog::default()).holds())
    }

    fn measure_holds(&self, index: usize, rule: &MeasureRule) -> Result<bool> {
        let mut reader = MeasureReader::new(rule, &[], &self.pool.matching)?;
        reader.push(rule.logs[0], self.boot.reports.get(&index).map_or(&[], String::as_bytes));
        Ok(reader.fault(&reader.readings(&[], false), None).is_none())
    }

    fn dialogue(&self) -> Result<&Dialogue> {
        Ok(&self.boot.dialogue)
    }

    fn after_command(&self, command: usize) -> Result<Option<u64>> {
        Ok(self.boot.dialogue.exchanges.get(command).and_then(|exchange| exchange.line_after()).map(|_| 0))
    }

    fn count(&self, marker: usize, log: Log) -> Result<u64> {
        Ok(self.on(marker, log))
    }

    fn find(&self, marker: usize, log: Log, from: u64) -> Result<Option<u64>> {
        Ok(self.first(marker, log, from))
    }
}
