//! The values that the symbolic shell computes with. Nothing here runs a command.

pub(super) mod atoms;
pub(super) mod budget;
pub(super) mod diagram;
pub(super) mod outcomes;
pub(super) mod state;
pub(super) mod symbols;
pub(super) mod text;
