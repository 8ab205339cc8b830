//! Runs grep, which defines what matches.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::process::{ChildStdout, Command, Stdio};
use std::thread;

use serde::{Deserialize, Serialize};

use super::pattern::{Pattern, PatternKind};
use super::regex::RegexDialect;
use crate::host::posix_regex::Locale;
use crate::support::error::{Error, Result};

/// How grep is run, and what counts as the guest's first sign of life.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Matching {
    pub(crate) locale: String,
    pub(crate) startup: Option<String>,
}

impl Default for Matching {
    fn default() -> Self {
        Self { locale: "C.UTF-8".into(), startup: None }
    }
}

/// What grep printed, or its complaint.
type GrepOutput<T> = Result<T, String>;

impl Matching {
    /// Whether the locale is one whose characters and cases the shortcuts know.
    pub(crate) fn is_plain(&self) -> bool {
        ["C", "POSIX", "C.UTF-8", "C.utf8"].contains(&self.locale.as_str())
    }

    /// grep would fall back to `C` without a word.
    pub(crate) fn check_locale(&self) -> Result<()> {
        Locale::load(&self.locale).map(drop)
    }

    pub(crate) fn complaint(&self, pattern: &Pattern) -> Result<Option<String>> {
        let mut grep = self.grep(pattern, "-c", u64::MAX);
        Ok(run(grep.stdin(Stdio::null()), |_| Ok(()), read_count)?.err())
    }

    /// How many lines match from the file's current offset on, up to `enough`.
    pub(crate) fn count_in_file(&self, pattern: &Pattern, enough: u64, file: File) -> Result<u64> {
        answered(pattern, run(self.grep(pattern, "-c", enough).stdin(file), |_| Ok(()), read_count)?)
    }

    pub(crate) fn count(
        &self,
        pattern: &Pattern,
        enough: u64,
        feed: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send,
    ) -> Result<u64> {
        answered(pattern, run(&mut self.grep(pattern, "-c", enough), feed, read_count)?)
    }

    /// The first `enough` lines that match, from 0. The input must have no NUL.
    pub(crate) fn lines(
        &self,
        pattern: &Pattern,
        enough: u64,
        feed: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send,
    ) -> Result<Vec<u64>> {
        answered(pattern, run(&mut self.grep(pattern, "-an", enough), feed, read_lines)?)
    }

    fn grep(&self, pattern: &Pattern, output: &str, enough: u64) -> Command {
        let mut grep = Command::new("grep");
        grep.arg(output).arg(match pattern.kind {
            PatternKind::Line => "-Fx",
            PatternKind::Text => "-F",
            PatternKind::Regex(RegexDialect::Extended) => "-E",
            PatternKind::Regex(RegexDialect::Basic) => "-G",
        });
        grep.args(pattern.fold.then_some("-i")).args((enough < u64::MAX).then(|| format!("-m{enough}")));
        grep.arg("-e").arg(&pattern.text).env("LC_ALL", &self.locale);
        for name in ["GREP_OPTIONS", "GREP_COLOR", "GREP_COLORS", "POSIXLY_CORRECT", "LANGUAGE"] {
            grep.env_remove(name);
        }
        grep.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        grep
    }
}

fn answered<T>(pattern: &Pattern, answer: GrepOutput<T>) -> Result<T> {
    answer.map_err(|complaint| Error::new(format!("grep failed on '{}': {complaint}", pattern.text)))
}

fn run<T>(
    grep: &mut Command,
    feed: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send,
    read: fn(ChildStdout) -> io::Result<T>,
) -> Result<GrepOutput<T>> {
    let mut child = grep.spawn().map_err(|cause| {
        Error::new(format!("cannot run grep: {cause}")).remedy("install GNU grep and put it on the PATH")
    })?;
    let (input, output) = (child.stdin.take(), child.stdout.take().expect("the output is piped"));
    let (fed, printed, ended) = thread::scope(|scope| {
        let feeder = input.map(|mut input| scope.spawn(move || feed(&mut input)));
        // Warnings come before any input is read, and could fill their pipe.
        let waiter = scope.spawn(|| child.wait_with_output());
        let printed = read(output);
        let fed = feeder.map_or(Ok(()), |feeder| feeder.join().expect("feeding does not panic"));
        (fed, printed, waiter.join().expect("waiting does not panic"))
    });
    let broken = |cause: io::Error| Error::new(format!("cannot search with grep: {cause}"));
    let ended = ended.map_err(broken)?;
    match ended.status.code() {
        Some(0 | 1) => {}
        Some(2) => {
            let complaints = String::from_utf8_lossy(&ended.stderr);
            return Ok(Err(complaints.lines().last().unwrap_or("").trim_start_matches("grep: ").to_owned()));
        }
        _ => return Err(Error::new(format!("grep gave no answer ({})", ended.status))),
    }
    match fed {
        // grep stops reading once it has enough.
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => Err(broken(cause)),
        _ => printed.map(Ok).map_err(broken),
    }
}

fn read_count(output: ChildStdout) -> io::Result<u64> {
    io::read_to_string(output)?.trim().parse().map_err(|_| io::Error::other("it printed no count"))
}

/// Keeps the numbers and skips the text, which may be huge.
fn read_lines(output: ChildStdout) -> io::Result<Vec<u64>> {
    let mut output = BufReader::new(output);
    let (mut lines, mut field) = (Vec::new(), Vec::new());
    while output.by_ref().take(21).read_until(b':', &mut field)? > 0 {
        let number = String::from_utf8_lossy(&field).trim_end_matches(':').parse::<u64>().ok();
        let line = number.and_then(|number| number.checked_sub(1));
        lines.push(line.ok_or_else(|| io::Error::other("it printed no line number"))?);
        field.clear();
        output.skip_until(b'\n')?;
    }
    Ok(lines)
}
