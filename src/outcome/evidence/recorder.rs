//! Writes one run's evidence folder.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::format::{JOURNAL, LOGS, QUALIFICATION, SCHEMA};
use super::journal::{Entry, Finished, Hashes, JournalWriter};
use super::logs::{Copies, named_files};
use super::qualification::{Provenance, Qualification};
use super::retention;
use crate::project::Project;
use crate::qemu::secrets::MASK;
use crate::run::events::{Event, Planned};
use crate::support::error::{Context, Error, Exit, Result};
use crate::support::files;

/// Writes one run's folder. Every error exits 74, except a folder that already exists.
pub(crate) struct Recorder {
    folder: PathBuf,
    origin: Provenance,
    /// The work folder's own place for evidence.
    runs: PathBuf,
    /// How many of the runs there stay. `None` where this run's evidence goes elsewhere.
    keep: Option<usize>,
    journal: JournalWriter,
    copies: Copies,
    run: Option<(Planned, Qualification)>,
}

/// A finished record.
pub(crate) struct Seal {
    pub(crate) folder: PathBuf,
    pub(crate) plan: Planned,
    pub(crate) qualification: Qualification,
    pub(crate) exit: Exit,
    /// The last line's hash, which depends on every byte in the folder.
    pub(crate) digest: String,
}

fn unwritable(error: Error) -> Error {
    error
        .exiting(Exit::EvidenceUnwritable)
        .remedy("a run needs its evidence: make room, or name another folder with --evidence")
}

impl Recorder {
    /// Creates `folder`, or a new one under `.bootproof/evidence/`, where the oldest go once the run starts.
    pub(crate) fn create(project: &Project, folder: Option<&Path>) -> Result<Self> {
        let run_id = retention::new_run_id();
        let runs = project.work_folder().join("evidence");
        let keep = folder.is_none().then_some(project.settings.keep_runs);
        let folder = folder.map_or_else(|| runs.join(&run_id), |folder| project.folder.join(folder));
        fs::create_dir_all(folder.parent().unwrap_or(&folder))
            .cannot("create", &folder)
            .map_err(unwritable)?;
        match fs::create_dir(&folder) {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {
                return Err(Error::new(format!("{} already exists", folder.display()))
                    .remedy("evidence is never overwritten: name a new folder"));
            }
            result => result.cannot("create", &folder).map_err(unwritable)?,
        }
        let journal = fs::create_dir(folder.join(LOGS)).and_then(|()| File::create_new(folder.join(JOURNAL)));
        let journal = journal.cannot("write in", &folder).map_err(unwritable)?;
        // The lock only tells other runs not to prune this folder.
        let _ = journal.try_lock();
        let (origin, journal) = (Provenance::of(&project.folder), JournalWriter::new(journal, run_id));
        Ok(Self { folder, origin, runs, keep, journal, copies: Copies::default(), run: None })
    }

    /// Journals the event, copying the files that it names. The result names the copies.
    pub(crate) fn record(&mut self, event: Event) -> Result<Event> {
        let mut entry = Entry { event, origin: None, files: Hashes::new() };
        match (&mut entry.event, &mut self.run) {
            (Event::Planned(plan), None) => {
                let qualification =
                    Qualification::begin(SCHEMA, &self.journal.run_id, self.origin.clone(), plan);
                self.run = Some((plan.clone(), qualification));
                plan.overrides.values_mut().for_each(|value| *value = MASK.into());
                entry.origin = Some(self.origin.clone());
                if let Some(keep) = self.keep {
                    retention::prune(&self.runs, keep.max(1));
                }
                retention::point_at_latest(&self.runs, &self.folder);
            }
            (Event::Planned(_), Some(_)) | (_, None) => {
                return Err(Error::new("a run must begin with its one plan"));
            }
            (Event::Judged(outcome), Some((plan, qualification))) => {
                qualification.enter(plan, outcome)?;
                for name in outcome.attempts.iter().flat_map(|attempt| &attempt.record.secret_variables) {
                    plan.overrides.entry(name.clone()).and_modify(|value| *value = MASK.into());
                }
                entry.files = self.copies.keep(&self.folder, outcome).map_err(unwritable)?;
            }
            _ => {}
        }
        self.append(&entry)?;
        if let Event::Judged(outcome) = &mut entry.event {
            for (_, path) in named_files(outcome) {
                *path = self.folder.join(&path);
            }
        }
        Ok(entry.event)
    }

    fn append(&mut self, entry: &Entry<impl Serialize>) -> Result<()> {
        self.journal.append(entry).cannot("write", &self.folder.join(JOURNAL)).map_err(unwritable)
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    /// Writes `qualification.json` and the terminal record. A run that is killed never gets here.
    pub(crate) fn finish(mut self) -> Result<Seal> {
        let (plan, mut qualification) = self.run.take().ok_or_else(|| Error::new("the run has no plan"))?;
        let ended = chrono::Utc::now().timestamp_millis().unsigned_abs();
        let exit = qualification.close(&plan, ended)?;
        let path = self.folder.join(QUALIFICATION);
        let text =
            serde_json::to_string_pretty(&qualification).cannot("write", &path).map_err(unwritable)? + "\n";
        // A recipe's `clean` may have taken the journal, which writing to it does not notice.
        let journal = self.folder.join(JOURNAL);
        fs::metadata(&journal).cannot("find", &journal).map_err(unwritable)?;
        fs::write(&path, &text).cannot("write", &path).map_err(unwritable)?;
        let files = Hashes::from([(QUALIFICATION.into(), files::sha256(&text))]);
        let event = Finished { ended, exit: exit as u8, overrides: Some(plan.overrides.clone()) };
        self.append(&Entry { event, origin: None, files })?;
        Ok(Seal {
            folder: self.folder.clone(),
            plan,
            qualification,
            exit,
            digest: self.journal.chain.clone(),
        })
    }
}

impl Drop for Recorder {
    /// A run that never began leaves no folder, so that the same command can be tried again.
    fn drop(&mut self) {
        if self.journal.lines == 0 {
            let _ = fs::remove_file(self.folder.join(JOURNAL));
            let _ = fs::remove_dir(self.folder.join(LOGS));
            let _ = fs::remove_dir(&self.folder);
        }
    }
}
