//! Finds a line of a log for a report to quote. A log that cannot be read has none.

use std::fmt;
use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use bstr::ByteSlice;
use bstr::io::BufReadExt;
use regex::bytes::Regex;

use crate::support::text::clipped;

pub(super) const BUILD_LOG: &str = "build log";
const LONGEST_QUOTE: usize = 200;

/// How compilers, assemblers, linkers, the shell and make itself begin an error, in colour or not.
static ERROR: LazyLock<Regex> = LazyLock::new(|| {
    let colour = r"(?:\x1b\[[0-9;]*[mK])*";
    let error = format!(r"(?:^|:{colour} ){colour}(?:fatal |fatal: )?error(?:\[\w+\])?{colour}:");
    let others = r"undefined reference to|multiple definition of|: (?:command )?not found\s*$|: \*\*\* ";
    Regex::new(&format!("(?i-u){error}|{others}")).expect("the pattern is valid")
});

/// How guests and scripts announce that a test has failed.
static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)(?:\b|\[[0-9;]*m)(?:FAIL(?:ED)?|PANIC)\b|^not ok ").expect("the pattern is valid")
});

/// A good run may well print this too, as in a tally.
static FAILED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)\b[Ff]ailed\b").expect("the pattern is valid"));

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct QuotedLine {
    /// What reports call the log.
    pub(crate) log: String,
    pub(crate) path: PathBuf,
    /// From 1.
    pub(crate) number: u64,
    pub(crate) text: String,
}

impl fmt::Display for QuotedLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, line {}: {}", self.log, self.number, self.text)
    }
}

/// Without colours, and not too long.
pub(super) fn plain(line: &[u8]) -> String {
    clipped(anstream::adapter::strip_str(&line.to_str_lossy()).to_string().trim_end(), LONGEST_QUOTE)
}

/// A log, with what reports call it.
#[derive(Clone, Debug)]
pub(crate) struct NamedLog<'a> {
    pub(crate) name: String,
    pub(crate) path: &'a Path,
}

impl<'a> NamedLog<'a> {
    pub(crate) fn of_build(path: &'a Path) -> Self {
        Self { name: BUILD_LOG.into(), path }
    }

    /// `visit` gets each line with its number, and says whether to go on.
    fn scan(&self, mut visit: impl FnMut(u64, &[u8]) -> bool) {
        let mut numbers = 1..;
        let visit = |line: &[u8]| Ok(visit(numbers.next().unwrap_or_default(), line));
        let _ = File::open(self.path).and_then(|file| BufReader::new(file).for_byte_line(visit));
    }

    fn quote(&self, number: u64, line: &[u8]) -> QuotedLine {
        let text = plain(line).trim_start().to_owned();
        QuotedLine { log: self.name.clone(), path: self.path.to_owned(), number, text }
    }

    pub(super) fn first(&self, is_wanted: impl Fn(u64, &[u8]) -> bool) -> Option<QuotedLine> {
        let mut found = None;
        self.scan(|number, line| {
            found = is_wanted(number, line).then(|| self.quote(number, line));
            found.is_none()
        });
        found
    }

    /// A blank line is never wanted.
    pub(super) fn last(&self, is_wanted: impl Fn(u64, &[u8]) -> bool) -> Option<QuotedLine> {
        let (mut found, mut bytes) = (None, Vec::new());
        self.scan(|number, line| {
            if !line.trim().is_empty() && is_wanted(number, line) {
                found = Some(number);
                line.clone_into(&mut bytes);
            }
            true
        });
        found.map(|number| self.quote(number, &bytes))
    }

    pub(super) fn line(&self, number: u64) -> Option<QuotedLine> {
        self.first(|other, _| other == number)
    }

    /// The line here that another log, or this one, has been quoted for.
    pub(super) fn again(&self, quoted: &QuotedLine) -> Option<QuotedLine> {
        let is_the_same = self.path == quoted.path;
        self.first(|number, line| {
            if is_the_same { number == quoted.number } else { plain(line).trim_start() == quoted.text }
        })
    }

    /// The lines from `first` to `last`, as they are indented.
    pub(super) fn lines(&self, first: u64, last: u64) -> Vec<String> {
        let mut lines = Vec::new();
        self.scan(|number, line| {
            lines.extend((number >= first).then(|| plain(line)));
            number < last
        });
        lines
    }

    pub(super) fn length(&self) -> u64 {
        let mut length = 0;
        self.scan(|number, _| {
            length = number;
            true
        });
        length
    }

    /// The line with which a build or a script says why it failed.
    pub(super) fn complaint(&self) -> Option<QuotedLine> {
        self.complaint_besides(|_| false)
    }

    pub(super) fn complaint_besides(&self, is_noise: impl Fn(&[u8]) -> bool) -> Option<QuotedLine> {
        let first = |pattern: &Regex| {
            self.first(|_, line| pattern.is_match(line) && !is_makes(line) && !is_noise(line))
        };
        first(&ERROR).or_else(|| first(&FAILURE)).or_else(|| first(&FAILED))
    }

    /// The line with which a guest says that it, or one of its tests, has failed.
    pub(super) fn announced_failure(&self) -> Option<QuotedLine> {
        self.first(|_, line| FAILURE.is_match(line))
    }

    /// Its last line, but for make's own.
    pub(super) fn end(&self) -> Option<QuotedLine> {
        self.last(|_, line| !is_makes(line))
    }
}

/// Whether it is one of make's own lines that explain nothing.
fn is_makes(line: &[u8]) -> bool {
    line.contains_str(": *** [") || (line.starts_with(b"make") && line.contains_str(" directory "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_error_of_common_tools_is_found() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let log = NamedLog { name: "output".into(), path: file.path() };
        let noise = "cc -Werror -c error.c\nk.c:1:1: warning: unused 'error'\nmake: [Makefile:2: a] Error 1 (ignored)\n";
        let complaint = |text: String| {
            std::fs::write(log.path, text + "make: *** [Makefile:2: k] Error 1\n").unwrap();
            log.complaint().map(|line| line.number)
        };
        for error in [
            "k.c:3:5: error: expected ';'",
            "k.c:1:10: fatal error: a.h: No such file or directory",
            "\x1b[01m\x1b[Kk.c:3:5:\x1b[m\x1b[K \x1b[01;31m\x1b[Kerror: \x1b[m\x1b[Kexpected ';'",
            "error[E0425]: cannot find value `x` in this scope",
            "boot.S:9: Error: no such instruction: `mvo'",
            "k.c:(.text+0x9): undefined reference to `main'",
            "/bin/sh: 1: nasm: not found",
            "make: *** No rule to make target 'k.o'.  Stop.",
            "[\x1b[31mFAIL\x1b[0m] free",
        ] {
            assert_eq!(complaint(format!("{noise}0 failed\n{error}\n")), Some(5), "{error}");
        }
        assert_eq!(complaint(noise.into()), None);
    }
}
