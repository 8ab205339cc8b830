//! The commands that boot one target under markers of their own making.

pub(super) mod exec;
pub(super) mod record;
mod trial;
