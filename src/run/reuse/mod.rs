//! Saved boots, and what decides whether one may stand for new work.

mod decide;
mod digests;
mod saved;
mod shared;
mod trace;

pub(crate) use decide::{BootStore, Reuse, ReuseDecision, Saving, consider, named_inputs};
pub(crate) use digests::Digests;
pub(crate) use saved::{SAVED_FOLDER, Saved};
pub(crate) use shared::SharedCache;
pub(crate) use trace::{PathAliases, Trace};
