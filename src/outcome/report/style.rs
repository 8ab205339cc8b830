//! How text for people looks, and where it goes.

use anstyle::{AnsiColor, Style};

use crate::run::judge::Verdict;
use crate::support::output::{note, say};
use crate::support::text::{clipped, printable};

pub(super) const DIM: Style = Style::new().dimmed();
/// A longer list is cut short; `--verbose` and the reports have all of it.
pub(super) const BRIEF: usize = 10;
const LONGEST_LINE: usize = 500;

pub(super) fn line(text: &str) -> String {
    printable(&clipped(text, LONGEST_LINE))
}

/// Where the text for people goes.
#[derive(Clone, Copy)]
pub(super) enum Console {
    Stdout,
    Stderr,
    Nowhere,
}

impl Console {
    pub(super) fn print(self, text: &str) {
        match self {
            Self::Stdout => say!("{text}"),
            Self::Stderr => note!("{text}"),
            Self::Nowhere => {}
        }
    }
}

pub(super) fn label(verdict: Verdict) -> (&'static str, Style) {
    let (word, color) = match verdict {
        Verdict::Passed => ("PASS", AnsiColor::Green),
        Verdict::Flaky => ("FLAKY", AnsiColor::Yellow),
        Verdict::Failed => ("FAIL", AnsiColor::Red),
        Verdict::Stalled => ("STALL", AnsiColor::Magenta),
        Verdict::ExpectedFailure => ("XFAIL", AnsiColor::Yellow),
        Verdict::Skipped => ("SKIP", AnsiColor::Yellow),
    };
    (word, color.on_default().bold())
}
