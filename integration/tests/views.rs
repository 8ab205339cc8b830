//! What a view keeps private, what tests share, and where a test goes when its view will not do.

mod builds;
mod copies;
mod files;
mod like_make;
mod saved_boots;
mod selection;

use serde_json::Value;

use crate::support::{Host, Project};

/// The mock prints the file `kernel`, and exits with 33.
const MACROS: &str = "\
boot = timeout 60 qemu-system-x86_64 -display none -kernel $(1) -serial file:serial.log $(2); test $$? -eq 33
prove = $(call boot,$(1),$(2)) && grep -q ok serial.log
";

fn project(host: Host, makefile: &str) -> Project {
    let project = Project::new(&format!("{MACROS}{makefile}")).on(host);
    project.mock_qemu().write("kernel", "ok\n");
    project
}

/// make must pass the goal on a copy, and so must `run`. Returns its result.
#[track_caller]
fn passes_as_under_make(project: &Project, goal: &str) -> Value {
    project.copy().tool("make", &[goal]).passes();
    crate::run::run(project, &[goal], 0)[goal].clone()
}

fn notes(result: &Value) -> Vec<&str> {
    result["notes"].as_array().unwrap().iter().map(|note| note.as_str().unwrap()).collect()
}

/// A folder that is neither in a project nor in `/tmp`.
fn elsewhere() -> tempfile::TempDir {
    tempfile::tempdir_in("/var/tmp").unwrap()
}
