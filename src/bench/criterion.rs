//! Reads Criterion's results, in its own format and in `--output-format bencher`.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::log::{Taken, VerifierLine, VerifierLog, regex};
use super::program::{VerifiedProgram, duration};

const MARKER: &str = "time:   [";

static ESTIMATE: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^(.*?)time: +\[ *[0-9.]+ \S+ +(\S+) (\S+) +[0-9.]+ \S+\]$"));
/// The difference from Criterion's own saved run is printed under the same marker.
static CHANGE: LazyLock<Regex> = LazyLock::new(|| regex(r"^ +time: +\[[^\]]*%\]"));
static BENCHER: LazyLock<Regex> = LazyLock::new(|| regex(r"^test (.+?) +\.\.\. bench:(.*)"));
static PER_ITERATION: LazyLock<Regex> = LazyLock::new(|| regex(r"^ *([0-9,.]+) (\S+)/iter"));
static STARTED: LazyLock<Regex> = LazyLock::new(|| regex(r"Benchmarking ([^\r]+): Warming up for"));

#[derive(Default)]
pub(super) struct Criterion {
    /// A name of more than 23 bytes has a line to itself, before its times.
    previous_line: String,
    running: BTreeSet<String>,
}

impl Criterion {
    pub(super) fn take(&mut self, log: &mut VerifierLog, line: &VerifierLine<'_>) -> Taken {
        if let Some(started) = STARTED.captures(line.text) {
            self.running.insert(started[1].trim().to_owned());
        }
        // On a terminal, progress is overwritten in place.
        let text = line.text.rsplit('\r').next().unwrap_or(line.text);
        let result = self.result(text);
        self.previous_line.clear();
        let Some((name, nanoseconds)) = result? else {
            self.previous_line.push_str(text);
            return Ok(false);
        };
        self.running.remove(&name);
        let sized = name.rsplit_once('/').and_then(|(shape, size)| Some((shape, Some(size.parse().ok()?))));
        let (shape, n) = sized.unwrap_or((&name, None));
        log.add(VerifiedProgram {
            line: line.number,
            shape: Some(shape.into()),
            n,
            nanoseconds,
            ..VerifiedProgram::default()
        })?;
        Ok(true)
    }

    fn result(&self, text: &str) -> Result<Option<(String, Option<f64>)>, String> {
        if let Some(estimate) = ESTIMATE.captures(text) {
            let name =
                [&estimate[1], &self.previous_line].map(str::trim).into_iter().find(|name| !name.is_empty());
            Ok(Some((name.ok_or("the result has no name")?.into(), duration(&estimate[2], &estimate[3])?)))
        } else if let Some(test) = BENCHER.captures(text) {
            let time = PER_ITERATION.captures(&test[2]).ok_or("the result is cut off or garbled")?;
            Ok(Some((test[1].into(), duration(&time[1].replace(',', ""), &time[2])?)))
        } else if text.strip_prefix("bench:").is_some_and(|time| PER_ITERATION.is_match(time)) {
            Err("the result is cut off from its name".into())
        } else if text.contains(MARKER) && !CHANGE.is_match(text) {
            Err("the result is cut off or garbled".into())
        } else {
            Ok(None)
        }
    }

    pub(super) fn unfinished(self) -> impl Iterator<Item = String> {
        self.running.into_iter().map(|name| format!("{name} is cut off: it started and has no result"))
    }
}
