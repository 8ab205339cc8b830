//! Steers a running boot.

mod progress;
mod session;
mod tail;
pub(super) mod watch;
