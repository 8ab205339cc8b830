//! Derives the registry from a Makefile and its marker files. `discover` finds the targets that start QEMU,
//! `verdict` decides what judges each boot, and `emit` writes its entry. `plan` works out from these what a run
//! must do.

mod applied;
mod derivation;
mod deriver;
mod discover;
mod emit;
mod notes;
pub(crate) mod plan;
mod skip;
mod variants;
mod verdict;
mod weakness;

pub(crate) use applied::Applied;
pub(crate) use derivation::Derivation;
pub(crate) use deriver::{committed, current};
pub(crate) use notes::Notes;
pub(crate) use verdict::lift::spell_statuses;
pub(crate) use weakness::WeakCheck;
