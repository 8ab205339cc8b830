//! Looks inside a boot: where its processors are, which ELF files its code comes from, and what of that has run.
//!
//! It only gathers, and nothing here can change a verdict. `outcome` resolves what it leaves.

mod conclude;
mod inquest;
mod inspector;
mod look;
mod search;
mod translation;

pub(crate) use conclude::conclude;
pub(crate) use inquest::boot_that_reset;
pub(crate) use inspector::Inspector;
