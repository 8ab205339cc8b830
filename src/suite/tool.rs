//! The steps that are the same for ctest and for Meson.

use std::path::Path;

use super::folder::{BuildFolder, SuiteTool, installed};
use super::listed::{ListedTest, Reported, ToolCall, ToolVerdict};
use super::{ctest, meson, products};
use crate::support::error::Result;
use crate::support::folders::create_folder;

/// In a test's scratch folder.
const TOOLS_FOLDER: &str = "tool";

/// The tests as the folder was last configured, in the tool's order.
pub(crate) fn list(folder: &BuildFolder) -> Result<Vec<ListedTest>> {
    match folder.tool {
        SuiteTool::Ctest => ctest::list(folder),
        SuiteTool::Meson => meson::list(folder),
    }
}

/// Builds the default targets and what the tests name. `run` starts a program, and fails if that does.
pub(crate) fn bring_up_to_date(
    folder: &BuildFolder,
    run: impl Fn(&str, &[&str]) -> Result<()>,
) -> Result<()> {
    folder.sources()?;
    let path = &*folder.path.to_string_lossy();
    if folder.tool == SuiteTool::Meson {
        // This is the build of `meson test`. Newer versions leave what only tests need out of `all`.
        return installed("ninja").and_then(|_| run("ninja", &["-C", path, "all", "meson-test-prereq"]));
    }
    let configuration = folder.configuration();
    let chosen = configuration.iter().flat_map(|name| ["--config", name]);
    let build = Vec::from_iter(["--build", path].into_iter().chain(chosen));
    installed("cmake").and_then(|_| run("cmake", &build))?;
    let targets = products::targets_named_by(&list(folder)?, folder)?;
    if targets.is_empty() {
        return Ok(());
    }
    let targets = targets.iter().map(String::as_str);
    run("cmake", &Vec::from_iter(build.into_iter().chain(["--target"]).chain(targets)))
}

/// The words that run the test, and leave a report in the scratch folder `room`. A scale of 0 lifts the timeouts.
pub(crate) fn command_line(call: &ToolCall, room: &Path, timeout_scale: Option<f64>) -> Result<Vec<String>> {
    let room = &room.join(TOOLS_FOLDER);
    create_folder(room)?;
    let arguments = match call.folder.tool {
        SuiteTool::Ctest => ctest::arguments(call, room, timeout_scale)?,
        SuiteTool::Meson => meson::arguments(call, room, timeout_scale),
    };
    Ok([vec![call.folder.tool.program().to_owned()], arguments].concat())
}

/// What the tool's report says of the test, once the tool has exited with `status`. `None` if it says nothing, or
/// if the tool has failed and the report does not show why.
pub(crate) fn verdict(call: &ToolCall, room: &Path, status: u8) -> Option<ToolVerdict> {
    let room = &room.join(TOOLS_FOLDER);
    let Reported { own, others } = match call.folder.tool {
        SuiteTool::Ctest => ctest::report(call, room)?,
        SuiteTool::Meson => meson::report(room)?,
    };
    let has_failure = own.iter().chain(&others).any(|verdict| *verdict > ToolVerdict::Skipped);
    let worst = own.iter().copied().max().filter(|_| status == 0 || has_failure)?;
    // A namesake's pass says nothing of a test that was left out.
    Some(if own.len() < call.namesakes { worst.max(ToolVerdict::Skipped) } else { worst })
}
