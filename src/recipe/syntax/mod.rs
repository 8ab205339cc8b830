//! Parses a line of shell into a small tree whose parts know their bytes in the line.

pub(super) mod limits;
mod lower;
pub(super) mod names;
pub(super) mod parse;
mod token;
pub(super) mod tree;
