//! Reads the text of a marker set.

mod cases;
mod fields;
mod grammar;
mod include;
mod keys;
mod load;
mod nesting;
mod patterns;
