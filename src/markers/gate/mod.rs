//! The mutation gate: makes up a boot that a set accepts, then breaks each assertion and has the asserter object.
//!
//! Matching goes line by line, so grep is asked once for each pattern about every line that any mutant may hold.
//! A mutant is then only a list of those lines, and judging it starts no process.

mod audit;
mod cases;
mod commands;
mod examples;
mod hollow;
mod lint;
mod measures;
mod mutants;
mod pool;
mod remark;
mod solve;
mod synthetic;
#[cfg(test)]
mod tests;
mod trial;

pub(crate) use audit::GateFindings;
