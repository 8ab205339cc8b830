//! A build folder: how one is recognised, and whether it is configured.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::host::packages::installing;
use crate::support::error::{Context, Error, Result};
use crate::support::folders::{read_json, resolved, start_of};
use crate::support::text::printable;

const CMAKE_CACHE: &str = "CMakeCache.txt";
pub(super) const CTEST_FILE: &str = "CTestTestfile.cmake";
const MESON_INFO: &str = "meson-info/meson-info.json";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum SuiteTool {
    Ctest,
    Meson,
}

impl SuiteTool {
    /// It is also the name of the setting.
    pub(crate) fn program(self) -> &'static str {
        match self {
            Self::Ctest => "ctest",
            Self::Meson => "meson",
        }
    }

    /// The tool whose source folder this is.
    pub(crate) fn of_sources(folder: &Path) -> Option<Self> {
        let signs = [("CMakeLists.txt", Self::Ctest), ("meson.build", Self::Meson)];
        signs.into_iter().find(|(file, _)| folder.join(file).is_file()).map(|(_, tool)| tool)
    }

    /// The command that configures a build folder.
    pub(crate) fn configuring(self, folder: &str) -> String {
        let folder = shlex::try_quote(folder).unwrap_or_default();
        match self {
            Self::Ctest => format!("cmake -B {folder}"),
            Self::Meson => format!("meson setup {folder}"),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct BuildFolder {
    pub(crate) tool: SuiteTool,
    /// Absolute, without symbolic links.
    pub(crate) path: PathBuf,
    /// As the settings spell it.
    pub(crate) name: String,
}

/// What a build folder remembers of the day when it was configured.
#[derive(Deserialize)]
pub(super) struct Directories {
    pub(super) source: PathBuf,
    build: PathBuf,
}

#[derive(Deserialize)]
pub(super) struct MesonInfo {
    directories: Directories,
    pub(super) meson_version: MesonVersion,
}

#[derive(Deserialize)]
pub(super) struct MesonVersion {
    pub(super) major: u32,
    pub(super) minor: u32,
}

impl BuildFolder {
    pub(crate) fn named(tool: SuiteTool, project: &Path, name: &str) -> Self {
        Self { tool, path: resolved(&project.join(name)), name: name.to_owned() }
    }

    /// The project's own folder, if that is a build folder with tests.
    pub(crate) fn itself(project: &Path) -> Option<Self> {
        let folders = [SuiteTool::Ctest, SuiteTool::Meson].map(|tool| Self::named(tool, project, "."));
        let has_tests = |folder: &Self| folder.tool == SuiteTool::Meson || project.join(CTEST_FILE).is_file();
        folders.into_iter().find(|folder| folder.is_configured() && has_tests(folder))
    }

    /// Whether CMake wrote this makefile. Its `test` would only run ctest's tests once more.
    pub(crate) fn has_generated(&self, makefile: &Path) -> bool {
        const HEADING: &[u8] = b"# CMAKE generated file";
        makefile.parent() == Some(&self.path) && start_of(makefile, HEADING.len() as u64) == HEADING
    }

    pub(crate) fn is_configured(&self) -> bool {
        self.path.join(if self.tool == SuiteTool::Ctest { CMAKE_CACHE } else { MESON_INFO }).is_file()
    }

    /// Fails unless it was configured where it lies now. A copy would build and test the files of its original.
    pub(crate) fn sources(&self) -> Result<PathBuf> {
        let (name, configuring) = (printable(&self.name), self.tool.configuring(&self.name));
        if !self.is_configured() {
            let maker = if self.tool == SuiteTool::Ctest { "CMake" } else { "Meson" };
            return Err(Error::new(format!("`{name}` is not a configured {maker} build folder")).remedy(format!(
                "run `{configuring}`, or have each run do that: put the command into `build` in bootproof.toml"
            )));
        }
        let Directories { source, build } = match self.tool {
            SuiteTool::Ctest => Directories {
                source: self.cmake_variable("CMAKE_HOME_DIRECTORY")?.into(),
                build: self.cmake_variable("CMAKE_CACHEFILE_DIR")?.into(),
            },
            SuiteTool::Meson => self.meson_info()?.directories,
        };
        if resolved(&build) != self.path {
            let original = printable(&build.to_string_lossy());
            return Err(Error::new(format!(
                "`{name}` was configured as {original}, and would test the files there"
            ))
            .remedy("remove the build folder, and configure it again"));
        }
        Ok(resolved(&source))
    }

    pub(super) fn meson_info(&self) -> Result<MesonInfo> {
        read_json(&self.path.join(MESON_INFO))
    }

    pub(super) fn cmake_variable(&self, name: &str) -> Result<String> {
        let (path, start) = (self.path.join(CMAKE_CACHE), format!("{name}:"));
        let lines =
            BufReader::new(File::open(&path).cannot("read", &path)?).split(b'\n').map_while(Result::ok);
        let mut entries = lines.filter(|line| line.starts_with(start.as_bytes()));
        let value =
            entries.next().and_then(|line| Some(str::from_utf8(&line).ok()?.split_once('=')?.1.into()));
        value.ok_or_else(|| {
            Error::new(format!("{} has no {name}", path.display()))
                .remedy("remove the build folder, and configure it again")
        })
    }

    /// For a CMake folder that has several: the one that a plain build makes. ctest has no default.
    pub(super) fn configuration(&self) -> Option<String> {
        self.cmake_variable("CMAKE_GENERATOR").ok().filter(|generator| generator.contains("Multi-Config"))?;
        // The cache lacks the configurations if the project sets them itself.
        let manifest = BufReader::new(File::open(self.path.join("build.ninja")).ok()?);
        let included = |line: String| {
            Some(line.strip_prefix("include CMakeFiles/impl-")?.strip_suffix(".ninja")?.to_owned())
        };
        manifest.lines().map_while(Result::ok).find_map(included)
    }

    /// What a program prints when it is run in the folder.
    pub(super) fn ask(&self, program: &str, arguments: &[&str]) -> Result<Vec<u8>> {
        let call = duct::cmd(installed(program)?, arguments).dir(&self.path).env("PWD", &self.path);
        let output = call.stdin_null().stdout_capture().stderr_capture().unchecked().run();
        let output = output.cannot("start", program.as_ref())?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let said =
            String::from_utf8_lossy(if output.stderr.is_empty() { &output.stdout } else { &output.stderr });
        let said =
            String::from_iter(said.trim().lines().take(10).map(|line| format!("\n  {}", printable(line))));
        Err(Error::new(format!(
            "`{program} {}` failed in `{}`{said}",
            arguments.join(" "),
            printable(&self.name)
        ))
        .remedy("mend that, or configure the build folder again"))
    }

    pub(super) fn ask_for_json<T: DeserializeOwned>(&self, arguments: &[&str]) -> Result<T> {
        let program = self.tool.program();
        // A test's arguments need not be UTF-8.
        let answer = String::from_utf8_lossy(&self.ask(program, arguments)?).into_owned();
        // A script that finds tests may print before the list begins.
        let start = answer.find("\n{\n").filter(|_| !answer.starts_with(['{', '['])).unwrap_or(0);
        serde_json::from_str(&answer[start..]).context(|| format!("cannot read {program}'s list of tests"))
    }
}

/// Whether CMake, Meson or Ninja keeps this file or folder for itself, and so may write to it in every run.
pub(crate) fn is_a_tools_note(path: &Path) -> bool {
    let notes = ["CMakeFiles", "Testing/Temporary", "meson-logs", ".ninja_deps", ".ninja_log"];
    path.ancestors().any(|path| notes.iter().any(|note| path.ends_with(note)))
}

pub(super) fn installed(program: &str) -> Result<PathBuf> {
    which::which(program)
        .map_err(|_| Error::new(format!("{program} is not installed")).remedy(installing(program)))
}
