//! Decides what judges a boot, or why its target is skipped.

pub(super) mod debug_exit;
pub(super) mod judge;
pub(super) mod lift;
pub(super) mod logs;
