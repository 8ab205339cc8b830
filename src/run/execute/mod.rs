//! Runs one test in its view, and records what happened.

mod admit;
mod appetite;
mod aside;
pub(crate) mod attempt;
mod checkpoint;
mod chosen_boot;
pub(crate) mod complete;
mod conceal;
mod debugging;
mod emulator;
mod exports;
mod fallback;
mod in_place;
pub(crate) mod keeper;
mod launch;
pub(crate) mod plan;
mod sharing;
mod stage;
mod watch;
