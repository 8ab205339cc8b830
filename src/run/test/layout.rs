//! Where a graph keeps its jobs and records under `.bootproof/`.

use std::fs;
use std::path::PathBuf;

use crate::project::{Project, WORK_FOLDER};
use crate::support::error::{Context, Error, Result};
use crate::support::files;
use crate::support::folders::{create_folder, entries, remove, resolved};

/// An empty file that tells a graph's folder from one of the user's that has the same name.
const TAG: &str = "bootproof.tag";

/// The folder of one manifest. `run` has its own, so it never disturbs a `build.ninja`.
#[derive(Clone, Debug)]
pub(crate) struct Graph {
    pub(crate) project: PathBuf,
    pub(crate) name: String,
    /// From `--work-dir`.
    other_work_folder: Option<PathBuf>,
}

impl Graph {
    /// In the current folder's project.
    pub(crate) fn here(name: &str, other_work_folder: Option<PathBuf>) -> Result<Self> {
        let project = std::env::current_dir().context(|| "cannot find the current folder".into())?;
        Ok(Self { project, name: name.to_owned(), other_work_folder })
    }

    pub(crate) fn of(project: &Project, name: &str) -> Self {
        let other_work_folder = project.other_work_folder.clone();
        Self { project: project.folder.clone(), name: name.to_owned(), other_work_folder }
    }

    /// Creates the work folder, which ignores itself in git unless it is one that the user had already.
    pub(crate) fn create(&self) -> Result<()> {
        let work = self.work_folder();
        self.check_other_work_folder()?;
        let is_ours = self.other_work_folder.is_none() || !work.exists();
        let ignored = || if is_ours { files::replace(&work.join(".gitignore"), b"*\n") } else { Ok(()) };
        let tag = self.folder().join(TAG);
        let created = create_folder(&self.folder())
            .and_then(|()| fs::write(&tag, "").cannot("write", &tag))
            .and_then(|()| create_folder(&self.folder().join("jobs")))
            .and_then(|()| ignored());
        created.map_err(|error| error.remedy("name a folder that you can write to with --work-dir DIR"))
    }

    fn check_other_work_folder(&self) -> Result<()> {
        let Some(work) = &self.other_work_folder else { return Ok(()) };
        if work.starts_with(resolved(&self.project.join(WORK_FOLDER))) {
            return Ok(());
        }
        // Views hide only the usual folder, so a test would take our logs for the project's files.
        if work.starts_with(&self.project) {
            return Err(Error::new(format!("the work folder {} lies in the project", work.display()))
                .remedy(format!("name a folder outside it, or one under {WORK_FOLDER}/")));
        }
        let has_tag = entries(work).any(|graph| graph.path().join(TAG).exists());
        let is_foreign = |folder: &PathBuf| entries(folder).next().is_some() && !folder.join(TAG).exists();
        let files = (!has_tag).then(|| work.join("files"));
        if let Some(folder) = [self.folder()].into_iter().chain(files).find(is_foreign) {
            return Err(Error::new(format!("{} holds files that are not bootproof's", folder.display()))
                .remedy("name a new or an empty folder with --work-dir DIR"));
        }
        Ok(())
    }

    pub(crate) fn work_folder(&self) -> PathBuf {
        self.other_work_folder.clone().unwrap_or_else(|| self.project.join(WORK_FOLDER))
    }

    /// What an edge must be told, where the work folder is not the usual one.
    pub(crate) fn work_flag(&self) -> Option<String> {
        self.other_work_folder.as_ref().map(|folder| format!("--work-dir={}", folder.display()))
    }

    /// As Ninja finds it from the project.
    pub(crate) fn relative_folder(&self) -> String {
        let work = self.other_work_folder.as_deref().unwrap_or(WORK_FOLDER.as_ref());
        work.join(&self.name).display().to_string()
    }

    pub(crate) fn folder(&self) -> PathBuf {
        self.work_folder().join(&self.name)
    }

    /// The targets that did not pass when they last ran.
    pub(crate) fn failures_file(&self) -> PathBuf {
        self.folder().join("failed.json")
    }

    pub(crate) fn job_folder(&self, slug: &str) -> PathBuf {
        self.folder().join("jobs").join(slug)
    }

    pub(crate) fn setup_file(&self) -> PathBuf {
        self.folder().join("setup.json")
    }

    pub(crate) fn events_file(&self) -> PathBuf {
        self.folder().join("events.jsonl")
    }

    /// The name of a target's folder and edges: safe in a path, a Makefile and a command.
    pub(crate) fn slug(target: &str) -> String {
        let plain: String = target.chars().map(|c| if is_plain(c) { c } else { '_' }).take(64).collect();
        if plain == target && target.starts_with(|c: char| c.is_ascii_alphanumeric()) {
            return plain;
        }
        format!("_{plain}-{}", &files::sha256(target)[..12])
    }

    /// Holds what this run's shared builds are to make, and the logs of those that failed.
    pub(crate) fn builds_folder(&self) -> PathBuf {
        self.folder().join("builds")
    }

    pub(crate) fn segment_file(&self, number: usize) -> PathBuf {
        self.builds_folder().join(format!("segment-{number}.json"))
    }

    /// What the builds that every test shares have left.
    pub(crate) fn groundwork_file(&self) -> PathBuf {
        self.builds_folder().join("groundwork.json")
    }

    /// Holds what this run has seen inside its boots, and their ELF files.
    pub(crate) fn inspections_folder(&self) -> PathBuf {
        self.builds_folder().join("inspections")
    }

    /// Has a file for each test that waits to run in the real tree.
    pub(crate) fn deferred_folder(&self) -> PathBuf {
        self.builds_folder().join("deferred")
    }

    /// Drops each graph whose `owner_file` names a manifest that is gone.
    pub(crate) fn drop_abandoned(&self, owner_file: &str) -> Result<()> {
        let is_abandoned = |folder: &PathBuf| {
            fs::read_to_string(folder.join(owner_file))
                .is_ok_and(|manifest| !self.project.join(manifest).exists())
        };
        entries(&self.work_folder())
            .map(|entry| entry.path())
            .filter(is_abandoned)
            .try_for_each(|f| remove(&f))
    }
}

/// From the job's folder.
pub(crate) fn attempt_folder(number: u32) -> String {
    format!("attempts/{number}")
}

fn is_plain(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '-' | '_' | '.')
}
