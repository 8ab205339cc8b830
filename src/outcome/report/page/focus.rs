//! A place in a log, and what the page says beside it.

use serde::Serialize;

use crate::outcome::explain::QuotedLine;
use crate::support::text::visible;

pub(super) const NEAREST: &str = "nearest line";
pub(super) const LAST_LINE: &str = "the log ends here";

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(super) struct FocusedLine {
    /// What reports call the log.
    pub(super) log: String,
    /// It counts from 1.
    pub(super) line: u64,
}

impl From<&QuotedLine> for FocusedLine {
    fn from(line: &QuotedLine) -> Self {
        Self { log: visible(&line.log), line: line.number }
    }
}
