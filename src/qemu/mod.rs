//! What a QEMU command line reads, writes, binds and logs to.

mod arguments;
pub(crate) mod card;
mod chardevs;
mod consoles;
pub(crate) mod edits;
pub(crate) mod inspection;
pub(crate) mod migration;
pub(crate) mod monitor;
mod network;
pub(crate) mod processors;
mod properties;
pub(crate) mod screen;
pub(crate) mod secrets;
pub(crate) mod size;
mod survey;
mod table;
#[cfg(test)]
mod tests;
mod usage;
pub(crate) mod wakers;

pub(crate) use arguments::{boots, is_emulator, options};
pub(crate) use survey::usage;
pub(crate) use usage::{Access, ConsoleKind, GuestConsole, Sink, Usage};
