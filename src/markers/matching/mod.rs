//! Finds the lines of a log that a pattern matches.

pub(super) mod file;
pub(super) mod form;
pub(super) mod grep;
pub(super) mod groups;
pub(super) mod lines;
pub(super) mod matcher;
pub(super) mod pattern;
pub(super) mod regex;
pub(super) mod search;
