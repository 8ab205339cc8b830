//! The commands that boot one target under markers of their own making.

mod addition;
pub(super) mod exec;
pub(super) mod record;
mod samples;
mod trial;
