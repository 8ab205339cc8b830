//! The parts of the evaluator. Each owns its fields and says what must hold for them.

pub(super) mod budget;
pub(super) mod call_stack;
pub(super) mod collected;
pub(super) mod conditions;
pub(super) mod exports;
pub(super) mod files;
pub(super) mod globals;
pub(super) mod problems;
pub(super) mod target;
