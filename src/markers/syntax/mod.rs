//! Reads the text of a marker set.

mod built_in;
mod cases;
mod ending;
mod fields;
mod grammar;
mod include;
mod keys;
mod load;
mod nesting;
mod patterns;
mod shell;
