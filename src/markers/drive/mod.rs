//! Steers a running boot.

pub(super) mod progress;
mod session;
mod tail;
pub(super) mod watch;
