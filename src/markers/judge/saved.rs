//! Answers the rules' questions from saved logs.

use std::cell::OnceCell;

use super::verdict::BootFacts;
use crate::markers::cases::{CaseReader, CaseReport, Cases};
use crate::markers::logs::{ByLog, CUT_LINE, Log, Logs};
use crate::markers::matching::file::LogFile;
use crate::markers::matching::form::LogForm;
use crate::markers::matching::grep::Matching;
use crate::markers::matching::pattern::Pattern;
use crate::markers::matching::search::{Count, Search};
use crate::markers::set::{Marker, MarkerSet, Sense};
use crate::support::error::Result;

/// Whether one of these logs shows the guest's first sign of life.
pub(super) fn has_started<'a>(logs: impl Iterator<Item = &'a LogFile>, matching: &Matching) -> Result<bool> {
    for log in logs.filter(|log| log.size > 0) {
        let Some(startup) = &matching.startup else { return Ok(true) };
        if (Search { log, form: LogForm::Raw, matching }).count(&[(&Pattern::extended(startup), 1)])?[0].lines
            > 0
        {
            return Ok(true);
        }
    }
    Ok(false)
}

pub(crate) struct SavedBoot<'a> {
    pub(crate) set: &'a MarkerSet,
    pub(crate) matching: &'a Matching,
    status: u8,
    logs: &'a Logs,
    files: ByLog<Option<LogFile>>,
    /// The lines that stand for power cuts.
    cuts: ByLog<Vec<u64>>,
    /// By assertion. Each is read when it is first asked for.
    reports: Vec<OnceCell<Result<CaseReport>>>,
    /// By assertion and log. All are counted together, when the first is asked for.
    counts: OnceCell<Result<Vec<ByLog<Count>>>>,
}

impl<'a> SavedBoot<'a> {
    pub(super) fn open(
        set: &'a MarkerSet,
        logs: &'a Logs,
        status: u8,
        matching: &'a Matching,
    ) -> Result<Self> {
        MarkerSet::check_patterns(&[set], matching)?;
        let (mut files, mut cuts) = (ByLog::<Option<LogFile>>::default(), ByLog::default());
        for log in Log::ALL {
            files[log as usize] = logs.path(log).map_or(Ok(None), LogFile::open)?;
            if let (Some(file), cycles @ 1..) = (&files[log as usize], set.power_cycles()) {
                let search = Search { log: file, form: LogForm::Raw, matching };
                cuts[log as usize] = search.find(&Pattern::power_cut(), 0, cycles as u64)?;
            }
        }
        Ok(Self {
            set,
            matching,
            status,
            logs,
            files,
            cuts,
            reports: vec![OnceCell::new(); set.assertions.len()],
            counts: OnceCell::new(),
        })
    }

    pub(crate) fn search(&self, log: Log, form: LogForm) -> Option<Search<'_>> {
        Some(Search { log: self.files[log as usize].as_ref()?, form, matching: self.matching })
    }

    /// Those of these logs that exist, with each console once.
    pub(super) fn consoles(&self, logs: &'static [Log]) -> impl Iterator<Item = (Log, &LogFile)> {
        let distinct = logs.iter().filter(|log| !self.logs.repeats(**log, logs));
        distinct.filter_map(|&log| Some((log, self.files[log as usize].as_ref()?)))
    }

    /// The marker's logs that exist.
    pub(crate) fn searches(&self, marker: &Marker) -> Vec<(Log, Search<'_>)> {
        let form = marker.target.form;
        self.consoles(marker.target.logs)
            .map(|(name, log)| (name, Search { log, form, matching: self.matching }))
            .collect()
    }

    /// The first `limit` lines that a marker matches, from line `from` on.
    pub(crate) fn matches(&self, index: usize, log: Log, from: u64, limit: u64) -> Result<Vec<u64>> {
        let Some(marker) = self.set.marker(index) else { return Ok(Vec::new()) };
        let Some(search) = self.search(log, marker.target.form) else { return Ok(Vec::new()) };
        self.find_in(search, marker, log, from.max(self.counted(index, log)?.earliest), limit)
    }

    pub(super) fn find_in(
        &self,
        search: Search<'_>,
        marker: &Marker,
        log: Log,
        from: u64,
        limit: u64,
    ) -> Result<Vec<u64>> {
        let hidden = self.hidden_lines(marker, log)?;
        let lines = search.find(&marker.pattern, from, limit + hidden.len() as u64)?;
        Ok(lines.into_iter().filter(|line| !hidden.contains(line)).take(limit as usize).collect())
    }

    /// The lines of power cuts that this marker would match, though the guest did not print them.
    fn hidden_lines(&self, marker: &Marker, log: Log) -> Result<&[u64]> {
        let cuts = &self.cuts[log as usize];
        let sees = !cuts.is_empty()
            && !marker.is_power_cut()
            && !marker.pattern.matcher(self.matching).lines(CUT_LINE.as_bytes(), self.matching)?.is_empty();
        Ok(if sees { cuts } else { &[] })
    }

    pub(super) fn report(&self, index: usize, cases: &Cases) -> Result<&CaseReport> {
        let read = || {
            let mut reader = CaseReader::new(cases, self.matching)?;
            for (log, file) in self.consoles(cases.logs) {
                file.stream(|piece| reader.push(log, piece))?;
            }
            Ok(reader.finish())
        };
        self.reports[index].get_or_init(read).as_ref().map_err(Clone::clone)
    }

    fn counted(&self, index: usize, log: Log) -> Result<Count> {
        let counts = self.counts.get_or_init(|| self.count_all()).as_ref().map_err(Clone::clone)?;
        Ok(counts[index][log as usize])
    }

    fn count_all(&self) -> Result<Vec<ByLog<Count>>> {
        let mut counts = vec![ByLog::<Count>::default(); self.set.assertions.len()];
        for (log, form) in Log::ALL.into_iter().flat_map(|log| LogForm::ALL.map(|form| (log, form))) {
            let Some(search) = self.search(log, form) else { continue };
            let (markers, queries): (Vec<_>, Vec<_>) = self
                .set
                .markers()
                .filter(|(_, marker)| marker.target.form == form && marker.target.logs.contains(&log))
                .filter_map(|(index, marker)| match marker.sense {
                    Sense::Then => None,
                    Sense::Require | Sense::Forbid => {
                        Some(((index, marker), (&marker.pattern, 1 + self.cuts[log as usize].len() as u64)))
                    }
                    Sense::Count(..) => Some(((index, marker), (&marker.pattern, u64::MAX))),
                })
                .unzip();
            for ((index, marker), mut count) in markers.into_iter().zip(search.count(&queries)?) {
                count.lines = count.lines.saturating_sub(self.hidden_lines(marker, log)?.len() as u64);
                counts[index][log as usize] = count;
            }
        }
        Ok(counts)
    }
}

impl BootFacts for SavedBoot<'_> {
    fn status(&self) -> u8 {
        self.status
    }

    fn is_empty(&self, log: Log) -> Option<bool> {
        let cut_bytes = self.cuts[log as usize].len() * (CUT_LINE.len() + 1);
        self.files[log as usize].as_ref().map(|file| file.size == cut_bytes as u64)
    }

    fn started(&self) -> Result<bool> {
        let signs = self.set.signs_of_life();
        let can_stall = signs.iter().any(|log| self.logs.path(*log).is_some());
        Ok(!can_stall || has_started(self.consoles(signs).map(|(_, file)| file), self.matching)?)
    }

    fn cases_hold(&self, index: usize, cases: &Cases) -> Result<bool> {
        Ok(self.report(index, cases)?.holds())
    }

    fn count(&self, marker: usize, log: Log) -> Result<u64> {
        let is_counted = self.logs.repeats(log, self.set.assertions[marker].check.logs());
        Ok(if is_counted { 0 } else { self.counted(marker, log)?.lines })
    }

    fn find(&self, marker: usize, log: Log, from: u64) -> Result<Option<u64>> {
        Ok(self.matches(marker, log, from, 1)?.pop())
    }
}
