//! Hands each line of a boot's logs to the reader of a format.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::patterns::{ByPatterns, CaseRule, Classifier};
use super::report::CaseReport;
use super::tap::Tap;
use crate::markers::logs::{ByLog, CUT_LINE, Log};
use crate::markers::matching::form::LogForm;
use crate::markers::matching::grep::Matching;
use crate::markers::matching::lines::{LineCutter, NumberedLine};
use crate::support::error::Result;

/// How much of one line is read.
const LINE_BYTES: usize = 64 << 10;

/// The assertion that some of these logs report cases, and that none of the cases fails.
#[derive(Clone, Debug)]
pub(crate) struct Cases {
    pub(crate) logs: &'static [Log],
    /// All the `case-` lines for these logs. With none, they are read as TAP.
    pub(crate) rules: Vec<CaseRule>,
}

pub(crate) struct CaseReader {
    classifier: Option<Rc<Classifier>>,
    first: Log,
    readings: BTreeMap<Log, (LineCutter, CaseReading)>,
}

/// What has been read of one log.
struct CaseReading {
    format: Format,
    /// The number of the latest line that was read.
    last: u64,
    report: CaseReport,
}

enum Format {
    Tap(Tap),
    Patterns(ByPatterns),
}

impl CaseReader {
    pub(crate) fn new(cases: &Cases, matching: &Matching) -> Result<Self> {
        let classifier = (!cases.rules.is_empty()).then(|| Classifier::new(&cases.rules, matching));
        let classifier = classifier.transpose()?.map(Rc::new);
        let mut reader = Self { classifier, first: cases.logs[0], readings: BTreeMap::new() };
        reader.push(reader.first, b"");
        Ok(reader)
    }

    pub(crate) fn push(&mut self, log: Log, piece: &[u8]) {
        let (cutter, reading) = self.readings.entry(log).or_insert_with(|| {
            let format = match self.classifier.clone() {
                None => Format::Tap(Tap::default()),
                Some(classifier) => Format::Patterns(ByPatterns::new(classifier)),
            };
            let reading = CaseReading { format, last: 1, report: CaseReport::new(log) };
            (LineCutter::new(LogForm::Plain, LINE_BYTES), reading)
        });
        cutter.push(piece, |line| reading.read(line));
    }

    /// Whether the finished lines make a whole report, be its verdict what it may. `ends` is as for [`Self::finish`].
    pub(crate) fn is_complete(&self, ends: &ByLog<u64>) -> bool {
        self.reporting().into_iter().all(|log| self.readings[&log].1.is_complete(ends[log as usize]))
    }

    pub(crate) fn is_hopeless(&self) -> bool {
        self.reporting().iter().any(|log| self.readings[log].1.report.is_hopeless)
    }

    /// `ends` has, for each log, the line at which something else shows that the guest was done, or 0.
    pub(crate) fn finish(mut self, ends: &ByLog<u64>) -> CaseReport {
        for (cutter, reading) in
            self.readings.values_mut().filter(|(cutter, _)| !cutter.unfinished().text.is_empty())
        {
            reading.read(cutter.unfinished());
        }
        let reporting = self.reporting();
        let readings = self.readings.into_iter().filter(|(log, _)| reporting.contains(log));
        readings
            .map(|(log, (_, reading))| reading.finish(ends[log as usize]))
            .reduce(CaseReport::merged)
            .expect("one log reports")
    }

    /// The logs whose reports count, and never none. The screen drops lines, so it counts only where it is alone.
    fn reporting(&self) -> Vec<Log> {
        let begun = self.readings.iter().filter(|(_, (_, reading))| reading.has_begun());
        let mut logs = Vec::from_iter(begun.map(|(log, _)| *log));
        if logs.len() > 1 {
            logs.retain(|log| *log != Log::Screen);
        }
        if logs.is_empty() { vec![self.first] } else { logs }
    }
}

impl CaseReading {
    fn read(&mut self, NumberedLine { text, number, .. }: NumberedLine<'_>) {
        if self.report.is_full() || text == CUT_LINE.as_bytes() {
            return;
        }
        self.last = number;
        match &mut self.format {
            Format::Tap(tap) => tap.read(&String::from_utf8_lossy(text), number, &mut self.report),
            // The part that was dropped could have held a failure.
            Format::Patterns(_) if text.len() > LINE_BYTES => self.report.give_up(format!(
                "line {number} is past the limit of {} KiB for a log with cases",
                LINE_BYTES >> 10
            )),
            Format::Patterns(patterns) => patterns.read(text, number, &mut self.report),
        }
    }

    fn has_begun(&self) -> bool {
        match &self.format {
            Format::Tap(tap) => tap.has_begun(&self.report),
            Format::Patterns(patterns) => patterns.has_begun(&self.report),
        }
    }

    fn is_complete(&self, end: u64) -> bool {
        match &self.format {
            Format::Tap(tap) => tap.is_complete(end),
            Format::Patterns(patterns) => patterns.is_complete(&self.report),
        }
    }

    fn finish(mut self, end: u64) -> CaseReport {
        match self.format {
            Format::Tap(tap) => tap.finish(self.last, end, &mut self.report),
            Format::Patterns(patterns) => patterns.finish(self.last, &mut self.report),
        }
        self.report
    }
}
