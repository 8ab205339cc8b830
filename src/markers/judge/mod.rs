//! Judges the logs of a finished boot, and explains the verdict.

mod commands;
pub(super) mod dialogue;
mod echo;
mod explain;
pub(super) mod fault;
pub(super) mod finding;
pub(super) mod judging;
mod measured;
mod nearest;
mod saved;
mod unread;
pub(super) mod verdict;
