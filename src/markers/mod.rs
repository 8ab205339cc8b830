//! Marker sets: the grammar, the asserter and the mutation gate.
//!
//! Lowest first: `logs`, `matching`, `cases`, `set`, `syntax`, `judge`, and then `drive`, `gate` and `record`.

mod cases;
mod drive;
mod gate;
mod judge;
mod logs;
mod matching;
pub(crate) mod record;
mod set;
mod syntax;
#[cfg(test)]
mod tests;

pub(crate) use cases::{Case, CaseVerdict};
pub(crate) use drive::watch::{Cue, Watcher};
pub(crate) use gate::GateFindings;
#[allow(unused_imports)]
pub(crate) use judge::finding::{Demand, Finding, Judgement, Measure};
pub(crate) use judge::judging::stalled;
pub(crate) use logs::{Log, Logs, TIMED_OUT};
pub(crate) use matching::grep::Matching;
pub(crate) use matching::matcher::check_regex;
pub(crate) use set::MarkerSet;
