//! The tests of a CMake or Meson build folder: asking the tool for them, having it run one, and reading its verdict.

mod ctest;
mod folder;
mod listed;
mod meson;
mod products;
mod tool;

pub(crate) use folder::{BuildFolder, SuiteTool, is_a_tools_note};
pub(crate) use listed::{ListedTest, ToolCall, ToolVerdict};
pub(crate) use tool::{bring_up_to_date, command_line, list, verdict};
