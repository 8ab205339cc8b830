//! The record of a run, and checking it afterwards.

mod audit;
mod coverage;
mod first_schema;
mod format;
mod journal;
mod logs;
mod qualification;
mod recorder;
mod retention;
#[cfg(test)]
pub(crate) mod samples;
#[cfg(test)]
mod tests;
mod verify;
mod worktree;

pub(crate) use coverage::coverage;
pub(crate) use recorder::{Recorder, Seal};
pub(crate) use verify::{IntactRecord, verify};
