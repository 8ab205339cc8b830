//! Answers the rules' questions from saved logs.

use std::cell::OnceCell;

use bstr::ByteSlice;

use super::dialogue::Dialogue;
use super::verdict::BootFacts;
use crate::markers::cases::{CaseReader, CaseReport, Cases};
use crate::markers::logs::{ByLog, CUT_LINE, Log, Logs, TIMED_OUT};
use crate::markers::matching::file::LogFile;
use crate::markers::matching::form::LogForm;
use crate::markers::matching::grep::Matching;
use crate::markers::matching::pattern::{MAX_PATTERN_BYTES, Pattern, PatternKind};
use crate::markers::matching::search::{Count, Search};
use crate::markers::measures::{MeasureFault, MeasureReader, MeasureReading, MeasureRule};
use crate::markers::set::{Marker, MarkerSet, Sense};
use crate::markers::shell::{Exchange, ShellTranscript};
use crate::support::error::{Context, Result};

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

/// How many lines that hold a typed text are tried for a prompt before it.
const ECHOES_TRIED: u64 = 100;
/// A shell may wrap the echo of a text with more characters than this.
const ECHO_START: usize = 16;

/// The numbers of one `measure`, and what is wrong with them.
type Measured = (Vec<MeasureReading>, Option<MeasureFault>);

pub(crate) struct SavedBoot<'a> {
    pub(crate) set: &'a MarkerSet,
    pub(crate) matching: &'a Matching,
    status: u8,
    pub(super) logs: &'a Logs,
    files: ByLog<Option<LogFile>>,
    /// The lines that stand for power cuts.
    cuts: ByLog<Vec<u64>>,
    /// By assertion. Each is read when it is first asked for.
    reports: Vec<OnceCell<Result<CaseReport>>>,
    measured: Vec<OnceCell<Result<Measured>>>,
    dialogue: OnceCell<Result<Dialogue>>,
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
            measured: vec![OnceCell::new(); set.assertions.len()],
            dialogue: OnceCell::new(),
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
        let mut lines =
            self.find_in(search, marker, log, from.max(self.counted(index, log)?.earliest), limit)?;
        if let Some(prompt) = self.prompt_before_echo(index, marker, search, from)? {
            lines.retain(|line| *line > prompt);
            lines.insert(0, prompt);
            lines.truncate(limit as usize);
        }
        Ok(lines)
    }

    /// A guest echoes on its prompt's line, which then no longer ends as it did. This finds the first line that the
    /// step matched until the text that waits for it was typed.
    fn prompt_before_echo(
        &self,
        index: usize,
        marker: &Marker,
        search: Search<'_>,
        from: u64,
    ) -> Result<Option<u64>> {
        let input = self.set.inputs.iter().find(|input| input.after == Some(index));
        let typed = input.and_then(|input| self.set.typed(input)).filter(|text| !text.is_empty());
        let Some(typed) = typed.filter(|_| !marker.pattern.survives_growth()) else { return Ok(None) };
        let echo =
            Pattern { kind: PatternKind::Text, fold: false, text: typed.chars().take(ECHO_START).collect() };
        let (file, matcher) = (search.log, marker.pattern.matcher(self.matching));
        for line in search.find(&echo, from, ECHOES_TRIED)? {
            let bytes = file.start_of(line).and_then(|start| file.bytes(start.offset(), MAX_PATTERN_BYTES));
            let text = search.form.of(&bytes.cannot("read", &file.path)?);
            let text = text.split(|byte| b"\n\0".contains(byte)).next().unwrap_or_default();
            let prompts = bstr::concat(text.find_iter(&echo.text).flat_map(|start| [&text[..start], b"\n"]));
            if !matcher.lines(&prompts, self.matching)?.is_empty() {
                return Ok(Some(line));
            }
        }
        Ok(None)
    }

    /// The line that satisfied a step on this log. For a command, it is that of the prompt that came back.
    pub(super) fn step_line(&self, index: usize, log: Log) -> Result<Option<u64>> {
        let chain = std::iter::successors(Some(index), |&step| self.set.marker(step)?.predecessor(log));
        let mut from = 0;
        for step in Vec::from_iter(chain).into_iter().rev() {
            let next = match self.set.assertions[step].check.command() {
                Some(command) => self.after_command(command)?,
                None => self.find(step, log, from)?.map(|line| line + 1),
            };
            let Some(next) = next else { return Ok(None) };
            from = next;
        }
        Ok(Some(from - 1))
    }

    /// On each log, the line at which the boot is known to have done all that the set waits for, or 0.
    fn ends(&self, logs: &'static [Log]) -> Result<ByLog<u64>> {
        // A triple fault and a signal end QEMU with status 0 too.
        let is_chosen = |accepted: &[u8]| accepted.len() < 128 && accepted.contains(&self.status);
        if ![0, TIMED_OUT].contains(&self.status) && self.set.statuses().is_some_and(is_chosen) {
            return Ok([u64::MAX; Log::ALL.len()]);
        }
        let mut ends = ByLog::default();
        for (log, file) in self.consoles(logs) {
            let step = self
                .set
                .last_step(log.alone())
                .filter(|step| !self.set.marker(*step).is_some_and(Marker::is_power_cut));
            if let Some(line) = step.map(|step| self.step_line(step, log)).transpose()?.flatten() {
                ends[log as usize] = file.shown_line(line)?;
            }
        }
        Ok(ends)
    }

    pub(super) fn measured(&self, index: usize, rule: &MeasureRule) -> Result<&Measured> {
        let read = || {
            let mut reader = MeasureReader::new(rule, &self.set.commands, self.matching)?;
            for (log, file) in self.consoles(rule.logs) {
                file.stream(|piece| reader.push(log, piece))?;
            }
            let exchanges = &self.dialogue()?.exchanges;
            let end = rule.command.and_then(|command| Some(exchanges.get(command)?.end.as_ref()?.number));
            let readings = reader.readings(exchanges, self.status == TIMED_OUT);
            let fault = reader.fault(&readings, end);
            Ok((readings, fault))
        };
        self.measured[index].get_or_init(read).as_ref().map_err(Clone::clone)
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
            Ok(reader.finish(&self.ends(cases.logs)?))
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

    fn measure_holds(&self, index: usize, rule: &MeasureRule) -> Result<bool> {
        Ok(self.measured(index, rule)?.1.is_none())
    }

    fn dialogue(&self) -> Result<&Dialogue> {
        let read = || {
            let mut transcript = ShellTranscript::new(self.set.commands.clone());
            if let Some(file) =
                self.files[Log::Kernel as usize].as_ref().filter(|_| !self.set.commands.is_empty())
            {
                file.stream(|piece| transcript.push(piece))?;
            }
            Dialogue::of(self.set, transcript.finish(), self.matching)
        };
        self.dialogue.get_or_init(read).as_ref().map_err(Clone::clone)
    }

    fn after_command(&self, command: usize) -> Result<Option<u64>> {
        Ok(self.dialogue()?.exchanges.get(command).and_then(Exchange::line_after))
    }

    fn count(&self, marker: usize, log: Log) -> Result<u64> {
        let is_counted = self.logs.repeats(log, self.set.assertions[marker].check.logs());
        let lines = if is_counted { 0 } else { self.counted(marker, log)?.lines };
        let is_awaited = self.set.inputs.iter().any(|input| input.after == Some(marker));
        Ok(if lines == 0 && is_awaited { self.matches(marker, log, 0, 1)?.len() as u64 } else { lines })
    }

    fn find(&self, marker: usize, log: Log, from: u64) -> Result<Option<u64>> {
        Ok(self.matches(marker, log, from, 1)?.pop())
    }
}
