//! Models what one simple command does: QEMU, make, grep, the common tools and the shell's own commands. Each model
//! borrows only what it may change, and none can run another command of the recipe.

pub(super) mod builtins;
pub(super) mod condition;
mod grep;
pub(super) mod launch;
mod pattern;
pub(super) mod sub_make;
pub(super) mod tools;
pub(super) mod unknown;
pub(super) mod wrappers;
