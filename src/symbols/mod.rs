//! From an address in a guest to its function and source line, through ELF files.
//!
//! A file may be broken in any way. Whatever cannot be read of it is absent, and never an error.

mod calls;
mod dwarf;
mod elf;
pub(crate) mod printed;
#[cfg(test)]
mod tests;
mod unwind;

pub(crate) use dwarf::{DebugInfo, Frame};
pub(crate) use elf::Elf;
pub(crate) use unwind::return_addresses;
