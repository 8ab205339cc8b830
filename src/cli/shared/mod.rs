//! What several commands share.

pub(super) mod folders;
pub(super) mod warnings;
