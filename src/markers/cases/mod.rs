//! Reads the test cases that one boot reports, as TAP or by a set's own patterns.

mod patterns;
mod reader;
mod report;
mod tap;
mod tap_line;

pub(crate) use patterns::{CaseRole, CaseRule, Classifier};
pub(crate) use reader::{CaseReader, Cases};
pub(crate) use report::{Case, CaseReport, CaseVerdict};
