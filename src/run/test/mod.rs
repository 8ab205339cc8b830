//! What an edge is told: the set-up that a graph shares, and one small job for each target.

mod criteria;
mod expected;
mod install;
mod job;
mod layout;
pub(crate) mod locks;
pub(crate) mod make;
mod placement;
#[cfg(test)]
pub(crate) mod samples;
mod shard;

pub(crate) use criteria::{Criteria, Kind, MarkerRole};
pub(crate) use expected::{Difference, ExpectedLaunch, consoles};
pub(crate) use layout::{Graph, attempt_folder};
pub(crate) use placement::{Foundation, Guard, HeldValue, LAYER_FILE, Placement};
pub(crate) use shard::Shard;

pub(crate) use job::{Job, Policy, Setup, Test, Work, positive};
