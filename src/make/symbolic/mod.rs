//! Works with values that hold probes: calls such as `$(shell)` that only the host can answer.

pub(super) mod installed;
pub(super) mod marks;
pub(super) mod shape;
pub(super) mod spacing;
pub(super) mod truth;
