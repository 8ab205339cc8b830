//! Steers a running boot.

mod tail;
pub(super) mod watch;
