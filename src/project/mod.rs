//! The project that a command works on: its folder, Makefile, overrides and settings.

pub(crate) mod doctor;
pub(crate) mod makeflags;
pub(crate) mod settings;
mod targets;

use std::path::{Path, PathBuf};

use crate::project::settings::Settings;
use crate::suite::{BuildFolder, SuiteTool};
use crate::support::error::{Context, Error, Result};
pub(crate) use crate::template::Overrides;

pub(crate) use crate::host::view::WORK_FOLDER;

#[derive(Clone, Debug)]
pub(crate) struct Project {
    /// Absolute, without symbolic links. Every relative path starts here, as under `make -C`.
    pub(crate) folder: PathBuf,
    /// The path by which the user reached the folder, where that leads through a symbolic link.
    pub(crate) linked_folder: Option<PathBuf>,
    /// The `-f` arguments.
    pub(crate) named_makefiles: Vec<PathBuf>,
    /// From the command line, `MAKEFLAGS` and `GNUMAKEFLAGS`; `settings.variables` lie beneath them.
    pub(crate) overrides: Overrides,
    pub(crate) settings: Settings,
    /// From `--work-dir`; absolute.
    pub(crate) other_work_folder: Option<PathBuf>,
    /// A target, and a marker file that stands for its own while it is recorded or debugged.
    pub(crate) trial_markers: Option<(String, String)>,
}

impl Project {
    /// The project in the current folder.
    pub(crate) fn here(named_makefiles: Vec<PathBuf>, overrides: Overrides) -> Result<Self> {
        let folder = std::env::current_dir().context(|| "cannot find the current folder".into())?;
        let overrides = crate::project::makeflags::variables().into_iter().chain(overrides).collect();
        let settings = Settings::load(Path::new(""))?;
        Ok(Self {
            folder,
            linked_folder: None,
            named_makefiles,
            overrides,
            settings,
            other_work_folder: None,
            trial_markers: None,
        })
    }

    /// The files that make would read first.
    pub(crate) fn makefiles(&self) -> Result<Vec<PathBuf>> {
        if !self.named_makefiles.is_empty() {
            return Ok(self.named_makefiles.clone());
        }
        let is_the_users = |path: &Path| {
            path.is_file() && !self.build_folders().iter().any(|folder| folder.has_generated(path))
        };
        ["GNUmakefile", "makefile", "Makefile"]
            .into_iter()
            .find(|name| is_the_users(&self.folder.join(name)))
            .map(|name| vec![name.into()])
            .ok_or_else(|| {
                let remedy = match SuiteTool::of_sources(&self.folder) {
                    Some(tool) => format!(
                        "name the build folder with -C DIR, or put `{} = \"DIR\"` in bootproof.toml",
                        tool.program()
                    ),
                    None => "name the folder with -C DIR, or the file with -f FILE".into(),
                };
                Error::new(format!("there is no Makefile in {}", self.folder.display())).remedy(remedy)
            })
    }

    /// Those that the settings name, or else the project's own folder if it is one and `-f` names no makefile.
    pub(crate) fn build_folders(&self) -> Vec<BuildFolder> {
        let settings = [(SuiteTool::Ctest, &self.settings.ctest), (SuiteTool::Meson, &self.settings.meson)];
        let named = settings
            .into_iter()
            .filter_map(|(tool, name)| Some(BuildFolder::named(tool, &self.folder, &name.as_ref()?.0)));
        match Vec::from_iter(named) {
            named if named.is_empty() && self.named_makefiles.is_empty() => {
                Vec::from_iter(BuildFolder::itself(&self.folder))
            }
            named => named,
        }
    }

    /// Whether there is no Makefile, and there are tests that need none: commands, or those of a build folder.
    pub(crate) fn needs_no_makefile(&self) -> bool {
        self.makefiles().is_err()
            && (self.settings.commands().next().is_some() || !self.build_folders().is_empty())
    }

    /// Every `VAR=value` that make is given.
    pub(crate) fn make_variables(&self) -> Overrides {
        self.settings.variables.clone().into_iter().chain(self.overrides.clone()).collect()
    }

    pub(crate) fn work_folder(&self) -> PathBuf {
        self.other_work_folder.clone().unwrap_or_else(|| self.folder.join(WORK_FOLDER))
    }

    /// Has `text` judge the target, for as long as the returned file lives.
    pub(crate) fn try_markers(&mut self, target: &str, text: &str) -> Result<tempfile::NamedTempFile> {
        let file = tempfile::NamedTempFile::new().context(|| "cannot create a temporary file".into())?;
        std::fs::write(&file, text).cannot("write", file.path())?;
        self.trial_markers = Some((target.to_owned(), file.path().to_string_lossy().into()));
        self.settings.forget_targets();
        Ok(file)
    }

    /// The same for a script test, which keeps the settings that say how it runs.
    pub(crate) fn try_added_markers(&mut self, target: &str, text: &str) -> Result<tempfile::NamedTempFile> {
        let table = self.settings.target(target, target);
        self.try_markers(target, text).inspect(|_| self.settings.keep_the_way_to_run(target, table))
    }
}
