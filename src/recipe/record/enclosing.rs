//! Where in the grammar the command being run stands.

use super::trail::TrailPosition;

/// The constructs that enclose the command being run.
#[derive(Clone, Copy, Default)]
pub(crate) struct Enclosing {
    /// The command is part of a condition, so `set -e` does not apply.
    pub(crate) is_condition: bool,
    pub(crate) in_loop: bool,
    pub(crate) in_background: bool,
    /// Another command of the pipeline follows.
    pub(crate) is_piped: bool,
    /// The script is not spelled out in the line, as that of a trap is not.
    pub(crate) is_detached: bool,
    /// Inside a function or `sh -c`, this is where the trail stood at the outermost call.
    pub(crate) call: Option<TrailPosition>,
    pub(crate) depth: usize,
}
