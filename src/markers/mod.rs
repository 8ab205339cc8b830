//! Marker sets: the grammar, the asserter and the mutation gate.
//!
//! Lowest first: `logs`, `matching`, `cases`, `shell`, `measures`, `set`, `syntax`, `judge`, and then `drive`, `gate`, `record` and `one_command`.

mod cases;
mod drive;
mod gate;
mod judge;
mod logs;
mod matching;
mod measures;
pub(crate) mod one_command;
pub(crate) mod record;
mod set;
mod shell;
mod syntax;
#[cfg(test)]
mod tests;

pub(crate) use cases::{Case, CaseVerdict};
pub(crate) use drive::progress::StepsMet;
pub(crate) use drive::watch::{Cue, Watcher};
pub(crate) use gate::GateFindings;
pub(crate) use judge::finding::{Demand, Finding, Judgement};
pub(crate) use judge::judging::stalled;
pub(crate) use logs::{Log, Logs, TIMED_OUT};
pub(crate) use matching::grep::Matching;
pub(crate) use matching::matcher::check_regex;
pub(crate) use set::MarkerSet;
