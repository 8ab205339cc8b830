//! Gives a test its verdict, from its criteria and its records alone.
//!
//! It reads the logs that a record names, and nothing else of the host. It words no message: `outcome::explain` does.

mod attempt;
mod boots;
mod finding;
mod outcome;
#[cfg(test)]
pub(crate) mod samples;
#[cfg(test)]
mod tests;

pub(crate) use attempt::{Attempt, Judge};
pub(crate) use finding::{Alarm, Doubt, Fault, Verdict};
pub(crate) use outcome::Outcome;
