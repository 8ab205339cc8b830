//! Stores the rules as they are read.

mod adding;
pub(super) mod automatic;
pub(super) mod listing;
pub(super) mod prerequisites;
mod search_path;
pub(super) mod store;
mod suffixes;
