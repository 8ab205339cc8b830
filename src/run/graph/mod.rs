//! Registry → jobs → build.ninja, and running Ninja on it.

mod drive;
pub(crate) mod edges;
mod follow;
mod jobs;
mod rules;
mod selection;
mod standalone;
mod writer;

pub(crate) use drive::{Ninja, write_private};
pub(crate) use follow::{Follower, kernel_logs};
pub(crate) use jobs::{default_jobs, install_alone, setup};
pub(crate) use selection::{Filters, Selection, Wanted};
pub(crate) use standalone::write_standalone;
