//! Saved boots, and what decides whether one may stand for a new boot.

mod checkpoints;
mod circumstances;
mod decide;
mod digests;
mod key;
mod pace;
mod replay;
mod replaying;
mod saved;
mod saving;
mod store;
mod stores;
mod trace;

pub(crate) use checkpoints::{CheckpointSlot, RestoredCheckpoint};
pub(crate) use circumstances::circumstances;
pub(crate) use decide::{ReuseDecision, consider, named_inputs};
pub(crate) use digests::Digests;
pub(crate) use replaying::Replaying;
pub(crate) use saving::Saving;
pub(crate) use store::Store;
pub(crate) use stores::{BootStore, CheckpointTerms, Reuse};
pub(crate) use trace::PathAliases;
