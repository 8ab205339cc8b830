//! What QEMU can tell of a guest's code: where its processors are, which exceptions it took, and what it has run.

pub(crate) mod exceptions;
mod memory;
mod registers;
#[cfg(test)]
mod tests;
pub(crate) mod translated;

pub(crate) use memory::GuestMemory;
pub(crate) use registers::{InstructionSet, Processor};
