//! Takes numbers from a boot's logs, and holds them to their bounds.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use crate::markers::logs::Log;
use crate::markers::matching::form::LogForm;
use crate::markers::matching::grep::Matching;
use crate::markers::matching::groups::Grouper;
use crate::markers::matching::lines::LineCutter;
use crate::markers::matching::pattern::Pattern;
use crate::markers::shell::{Exchange, ShellCommand, split_message};
use crate::support::error::Result;
use crate::support::text::clipped;

const LINE_BYTES: usize = 1 << 20;
pub(crate) const MAX_READINGS: usize = 10_000;

/// A `measure` line.
#[derive(Clone, Debug)]
pub(crate) struct MeasureRule {
    pub(crate) name: String,
    pub(crate) logs: &'static [Log],
    /// Infinite where none is given.
    pub(crate) bounds: RangeInclusive<f64>,
    pub(crate) pattern: Pattern,
    /// The line as it was written, and the byte at which the pattern starts.
    pub(crate) source: (String, usize),
    /// The number of the command that it stands below, which must not end before the first match.
    pub(crate) command: Option<usize>,
}

/// The first group of one match.
#[derive(Clone, Debug)]
pub(crate) struct MeasureReading {
    pub(crate) log: Log,
    /// As an editor numbers the lines.
    pub(crate) line: u64,
    pub(crate) text: String,
}

#[derive(Clone, Debug)]
pub(crate) enum MeasureFault {
    NoMatch,
    /// The first match came only after the command's prompt was back.
    Late,
    NotANumber(MeasureReading),
    OutOfBounds(MeasureReading, f64),
    TooMany,
}

/// A decimal number, or a hexadecimal one behind `0x`.
pub(crate) fn number(text: &str) -> Option<f64> {
    let value = match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16).ok()? as f64,
        None => text.parse().ok()?,
    };
    value.is_finite().then_some(value)
}

pub(crate) struct MeasureReader {
    rule: MeasureRule,
    grouper: Grouper,
    /// Each with the start of a line that a kernel message has cut off.
    logs: BTreeMap<Log, (LineCutter, Vec<u8>)>,
    readings: Vec<MeasureReading>,
    /// By command: whether its echo would match.
    matches_echo: Vec<bool>,
}

impl MeasureReader {
    pub(crate) fn new(rule: &MeasureRule, commands: &[ShellCommand], matching: &Matching) -> Result<Self> {
        let grouper = Grouper::new(&rule.pattern, matching)?;
        let echoes = commands.iter().map(|command| format!("{}{}", command.prompt, command.text));
        let matches_echo = echoes.map(|echo| grouper.first_group(echo.as_bytes()).is_some()).collect();
        Ok(Self { rule: rule.clone(), grouper, logs: BTreeMap::new(), readings: Vec::new(), matches_echo })
    }

    pub(crate) fn push(&mut self, log: Log, piece: &[u8]) {
        let (cutter, pending) =
            self.logs.entry(log).or_insert_with(|| (LineCutter::new(LogForm::Plain, LINE_BYTES), Vec::new()));
        cutter.push(piece, |line| {
            let (own, message) = split_message(line.text);
            pending.extend_from_slice(&own[..own.len().min(LINE_BYTES.saturating_sub(pending.len()))]);
            let text = message.map_or_else(|| std::mem::take(pending), <[u8]>::to_vec);
            let room = (MAX_READINGS + 1).saturating_sub(self.readings.len());
            self.readings.extend(
                self.grouper.groups(&text).take(room).map(|group| reading(log, line.number, &text[group])),
            );
        });
    }

    /// Where the boot `is_cut_off`, a number that ends a log may lack its last digits, and is left out.
    pub(crate) fn readings(&self, exchanges: &[Exchange], is_cut_off: bool) -> Vec<MeasureReading> {
        let mut readings = self.readings.clone();
        for (log, (cutter, pending)) in &self.logs {
            let line = cutter.unfinished();
            let (own, message) = split_message(line.text);
            for text in [&[pending, own].concat()[..], message.unwrap_or_default()] {
                let whole = self
                    .grouper
                    .groups(text)
                    .filter(|group| !text.is_empty() && (!is_cut_off || group.end < text.len()));
                readings.extend(
                    whole.take(MAX_READINGS + 1).map(|group| reading(*log, line.number, &text[group])),
                );
            }
        }
        let echoes = exchanges.iter().zip(&self.matches_echo).filter(|(_, matches)| **matches);
        let echoes = Vec::from_iter(echoes.map(|(exchange, _)| &exchange.echo));
        // The screen often repeats a console, and may show half of a line.
        let skips_screen = readings.iter().any(|reading| reading.log != Log::Screen);
        readings.retain(|reading| match reading.log {
            Log::Kernel => !echoes.iter().any(|echo| echo.contains(&reading.line)),
            Log::Screen => !skips_screen,
            _ => true,
        });
        readings
    }

    /// `end` is the line on which the prompt came back after the rule's command.
    pub(crate) fn fault(&self, readings: &[MeasureReading], end: Option<u64>) -> Option<MeasureFault> {
        let wrong = readings.iter().find_map(|reading| match number(&reading.text) {
            None => Some(MeasureFault::NotANumber(reading.clone())),
            Some(value) => (!self.rule.bounds.contains(&value))
                .then(|| MeasureFault::OutOfBounds(reading.clone(), value)),
        });
        wrong.or(match readings.first() {
            None => Some(MeasureFault::NoMatch),
            Some(_) if self.readings.len() > MAX_READINGS => Some(MeasureFault::TooMany),
            Some(first) => end.is_some_and(|end| first.line > end).then_some(MeasureFault::Late),
        })
    }
}

fn reading(log: Log, line: u64, group: &[u8]) -> MeasureReading {
    MeasureReading { log, line, text: clipped(String::from_utf8_lossy(group).trim(), 400) }
}
