//! Puts what the judge found into words, and finds the line of a log that shows it. Nothing here changes a verdict.
//!
//! The text is raw: whoever shows it escapes it.

mod code;
mod diagnosis;
mod lines;
mod logs;
mod markers;
mod remarks;
mod suspect;
mod tools;
mod words;

pub(crate) use diagnosis::{Diagnosis, Explained};
pub(crate) use lines::{NamedLog, QuotedLine};
pub(crate) use logs::{blamed_output, boot_lines, named_logs};
pub(crate) use markers::{hung, told_findings};
pub(crate) use remarks::{doubts, duration, misses, notes, remarks, time_spent, warnings};
pub(crate) use words::Cause;
