//! Judges the logs of a finished boot, and explains the verdict.

mod echo;
mod explain;
pub(super) mod finding;
pub(super) mod judging;
mod nearest;
mod saved;
pub(super) mod verdict;
