//! Makes each test of a CMake or Meson build folder a test of the plan.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::discover::unlisted;
use super::hints::RunHints;
use crate::derive::variants::{self, Variant};
use crate::host::view::is_the_systems;
use crate::project::Project;
use crate::registry::{Reason, Skipped};
use crate::suite::{self, BuildFolder, ListedTest, SuiteTool, ToolCall};
use crate::support::error::{Error, Exit, Result};
use crate::support::text::{clipped, printable};

pub(super) struct SuiteTest {
    pub(super) variant: Variant,
    /// It is delegated unless the tool has the test disabled.
    pub(super) entry: Skipped,
    pub(super) hints: RunHints,
    pub(super) call: ToolCall,
}

/// `taken` holds the names of the tests that are known already, and gets these.
pub(super) fn tests_of(
    project: &Project,
    folder: &BuildFolder,
    adopted: &BTreeMap<String, String>,
    taken: &mut BTreeSet<String>,
) -> Result<Vec<SuiteTest>> {
    if let Some(build) = project.settings.build.as_ref().filter(|_| !folder.is_configured()) {
        let remedy =
            format!("`bootproof run` starts with `{}`, which must configure it", printable(&build.0));
        folder.sources().map_err(|error| error.remedy(remedy))?;
    }
    let is_outside = |path: &PathBuf| !path.starts_with(&project.folder) && !is_the_systems(path);
    let outside = Vec::from_iter([folder.sources()?, folder.path.clone()].into_iter().filter(is_outside));
    let listed = suite::list(folder)?;
    if listed.is_empty() {
        let program = folder.tool.program();
        return Err(Error::new(format!("{program} finds no test in `{}`", printable(&folder.name)))
            .remedy("configure the project with its tests turned on")
            .exiting(Exit::Failed));
    }
    let goals = unique_names(&listed, taken);
    let mut tests = Vec::new();
    for (goal, test) in goals.iter().zip(listed) {
        let line = |words: &[String]| shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default();
        let lines = Vec::from_iter(test.commands.iter().map(|command| line(&command.words)));
        let entry = entry(project, &test, &lines[0]);
        for variant in variants::of(goal, adopted, &project.settings, |name| taken.contains(name)) {
            let hints = RunHints {
                outside: outside.clone(),
                // The tool judges its tests, and many of them are not meant to boot.
                only_looks_for_qemu: true,
                ..RunHints::of_command(project, &variant, &lines.join("\n"))
            };
            tests.push(SuiteTest { variant, entry: entry.clone(), hints, call: test.call.clone() });
        }
    }
    Ok(tests)
}

/// A test whose name an earlier one has is `NAME#2`, then `NAME#3`.
fn unique_names(tests: &[ListedTest], taken: &mut BTreeSet<String>) -> Vec<String> {
    let own = BTreeSet::from_iter(tests.iter().map(|test| &test.call.name));
    let unique = |ListedTest { call, .. }: &ListedTest| {
        let numbered =
            (2..).map(|number| format!("{}#{number}", call.name)).filter(|name| !own.contains(name));
        let mut names = [call.name.clone()].into_iter().chain(numbered);
        names.find(|name| taken.insert(name.clone())).unwrap_or_default()
    };
    tests.iter().map(unique).collect()
}

fn entry(project: &Project, test: &ListedTest, command: &str) -> Skipped {
    const LONGEST_COMMAND: usize = 100;
    if test.is_disabled {
        let (detail, remedy) = match test.call.folder.tool {
            SuiteTool::Ctest => ("ctest does not run it".into(), "remove its DISABLED property".into()),
            SuiteTool::Meson => {
                ("Meson's default setup excludes it".into(), "change `exclude_suites`".into())
            }
        };
        return Skipped { reason: Reason::Disabled, detail, remedy, delegated: false };
    }
    let command = command.replace(&format!("{}/", project.folder.display()), "");
    let command = if command.is_empty() { "its program is missing".into() } else { command };
    unlisted(
        Reason::Command,
        format!("{}: {}", test.call.folder.tool.program(), clipped(&command, LONGEST_COMMAND)),
    )
}
