//! The tests of CMake and Meson build folders, against the real ctest and Meson.

mod builds;
mod generated;
mod marks;
mod reports;

use std::collections::BTreeMap;

use crate::support::{EXIT_DEVICE, IDLE_MACHINE, Output, Project};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tool {
    Ctest,
    Meson,
}

pub const TOOLS: [Tool; 2] = [Tool::Ctest, Tool::Meson];

impl Tool {
    pub fn setting(self) -> &'static str {
        if self == Self::Ctest { "ctest" } else { "meson" }
    }

    pub fn configuring(self, folder: &str) -> String {
        match self {
            Self::Ctest => format!("cmake -GNinja -B '{folder}'"),
            Self::Meson => format!("meson setup '{folder}'"),
        }
    }

    /// The line that adds a test which runs `step SCRIPT`. `more` are its properties, or its keyword arguments.
    pub fn test(self, name: &str, script: &str, more: &str) -> String {
        match self {
            Self::Ctest => format!(
                "add_test(NAME [=[{name}]=] COMMAND ${{CMAKE_SOURCE_DIR}}/step [=[{script}]=])\n\
                 set_tests_properties([=[{name}]=] PROPERTIES LABELS any {more})\n"
            ),
            Self::Meson => format!("test('''{name}''', step, args: ['''{script} '''], {more})\n"),
        }
    }

    /// A project with these lines, which builds `disk` from `guest`, and whose settings name the folder `build`.
    /// In a test's script, `boot` boots that disk and prints what it says, and files in `$notes` outlive the test.
    pub fn sources(self, lines: &str) -> Project {
        let project = Project::empty();
        let (file, heading) = match self {
            Self::Ctest => (
                "CMakeLists.txt",
                "cmake_minimum_required(VERSION 3.21)\nproject(guest NONE)\nenable_testing()\n\
                 add_custom_command(OUTPUT disk COMMAND cp ${CMAKE_SOURCE_DIR}/guest disk DEPENDS guest)\n\
                 add_custom_target(image ALL DEPENDS disk)\n",
            ),
            Self::Meson => (
                "meson.build",
                "project('guest')\nstep = find_program('step')\ncustom_target('image', input: 'guest', \
                 output: 'disk', command: ['cp', '@INPUT@', '@OUTPUT@'], build_by_default: true)\n",
            ),
        };
        let step = format!(
            "#!/bin/sh\nnotes={}\nsources=$(dirname \"$0\")\n\
             boot() {{ {IDLE_MACHINE} {EXIT_DEVICE} -drive file=disk,format=raw -serial stdio; }}\neval \"$1\"\n",
            project.notes()
        );
        project
            .write(file, format!("{heading}{lines}"))
            .write_script("step", &step)
            .write_disk("guest", "hello");
        project.write("bootproof.toml", format!("{} = 'build'\n", self.setting()));
        project
    }

    pub fn configured(self, lines: &str) -> Project {
        let project = self.sources(lines);
        project.tool("sh", &["-c", &self.configuring("build")]).passes();
        project
    }
}

pub const SAYS_HELLO: &str = "boot | grep -x hello";

/// Of a run with `--json`. A test that was left out before the run counts as skipped too.
fn verdicts(run: &Output) -> BTreeMap<String, String> {
    let report = run.json();
    let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
    let ran = report["results"].as_array().unwrap().iter();
    let left_out = report["skipped"].as_object().unwrap().keys().map(|name| (name.clone(), "skipped".into()));
    ran.map(|result| (text(&result["target"]), text(&result["verdict"]))).chain(left_out).collect()
}
