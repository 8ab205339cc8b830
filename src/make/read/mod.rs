//! Reads Makefiles line by line, and stores their variables and rules.

pub(super) mod assign;
pub(super) mod load;
pub(super) mod reader;
mod rule_line;
mod target_variables;
mod untaken;
