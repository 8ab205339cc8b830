//! Re-checks one evidence folder, with nothing but the folder.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::audit::Audit;
use super::format::{JOURNAL, QUALIFICATION};
use super::journal::{Entry, Finished, Hashes, JournalLine, JournalReader, broken};
use super::logs::named_files;
use super::qualification::Qualification;
use crate::run::events::{Event, Planned};
use crate::support::error::{Context, Error, Exit, Result};
use crate::support::files;

/// An intact record, of a run that may have failed.
#[derive(Debug)]
pub(crate) struct IntactRecord {
    pub(crate) folder: PathBuf,
    pub(crate) plan: Planned,
    pub(crate) qualification: Qualification,
    pub(crate) digest: String,
}

/// An error exits 1 if the record is not intact, and 2 if there is no such folder or its schema is newer.
pub(crate) fn verify(folder: &Path) -> Result<IntactRecord> {
    fs::read_dir(folder).cannot("read the folder", folder)?;
    let mut contents = Contents::of(folder)?;
    contents.claim(JOURNAL)?;
    let path = folder.join(JOURNAL);
    let mut journal = JournalReader::new(File::open(&path).cannot("read", &path)?);
    let first = match journal.next_line()? {
        Some(JournalLine::Event(entry)) => Some(*entry),
        _ => None,
    };
    let Some(Entry { event: Event::Planned(plan), origin: Some(origin), .. }) = first else {
        return Err(broken("the journal does not begin with a plan"));
    };
    let qualification = Qualification::begin(journal.schema, &journal.run_id, origin, &plan);
    let mut replay = Replay { contents, plan, qualification, audit: Audit::default() };
    let mut is_finished = false;
    while let Some(line) = journal.next_line()? {
        let step = match line {
            _ if is_finished => Err(broken("a line follows the terminal record")),
            JournalLine::Event(entry) => replay.event(*entry),
            JournalLine::Finished(entry) => replay.finish(&entry).map(|()| is_finished = true),
        };
        step.map_err(|error| error.at(&journal.location).exiting(Exit::Failed))?;
    }
    if !is_finished {
        return Err(broken(
            "the journal has no terminal record: the run was interrupted, or the file was cut",
        ));
    }
    if let Some(extra) = replay.contents.unclaimed.first() {
        return Err(broken(format!("{} is not part of the record", extra.display())));
    }
    Ok(IntactRecord {
        folder: folder.to_owned(),
        plan: replay.plan,
        qualification: replay.qualification,
        digest: journal.chain,
    })
}

/// The folder's plain files. Only names found here are ever opened, so none can lead outside.
struct Contents<'a> {
    folder: &'a Path,
    unclaimed: BTreeSet<PathBuf>,
    claimed: BTreeSet<PathBuf>,
}

impl<'a> Contents<'a> {
    fn of(folder: &'a Path) -> Result<Self> {
        let mut unclaimed = BTreeSet::new();
        for entry in WalkDir::new(folder).min_depth(1) {
            let entry = entry.cannot("read", folder)?;
            let name = entry.path().strip_prefix(folder).unwrap_or(entry.path());
            if entry.file_type().is_file() {
                unclaimed.insert(name.to_owned());
            } else if !entry.file_type().is_dir() {
                return Err(broken(format!("{} is not a plain file", name.display())));
            }
        }
        Ok(Self { folder, unclaimed, claimed: BTreeSet::new() })
    }

    fn claim(&mut self, name: &str) -> Result<()> {
        let name = self
            .unclaimed
            .take(Path::new(name))
            .ok_or_else(|| broken(format!("{name} is missing from the folder")))?;
        self.claimed.insert(name);
        Ok(())
    }

    fn check(&mut self, hashes: &Hashes) -> Result<()> {
        for (name, hash) in hashes {
            self.claim(name)?;
            if files::sha256_of_file(&self.folder.join(name))? != *hash {
                return Err(broken(format!("{name} was altered: it does not match its hash")));
            }
        }
        Ok(())
    }
}

struct Replay<'a> {
    contents: Contents<'a>,
    plan: Planned,
    qualification: Qualification,
    audit: Audit,
}

impl Replay<'_> {
    fn event(&mut self, entry: Entry<Event>) -> Result<()> {
        self.contents.check(&entry.files)?;
        match entry.event {
            Event::Planned(_) => Err(Error::new("the run has a second plan")),
            Event::Judged(mut outcome) => {
                for (_, path) in named_files(&mut outcome) {
                    if !self.contents.claimed.contains(path) {
                        return Err(Error::new(format!(
                            "{} is not a hashed file of the folder",
                            path.display()
                        )));
                    }
                    *path = self.contents.folder.join(&path);
                }
                self.qualification.enter(&self.plan, &outcome)?;
                self.audit.check(&outcome, &self.plan.matching)
            }
            event => self.audit.follow(&event),
        }
    }

    fn finish(&mut self, entry: &Entry<Finished>) -> Result<()> {
        self.contents.check(&entry.files)?;
        entry.event.overrides.iter().for_each(|overrides| self.plan.overrides.clone_from(overrides));
        if self.qualification.close(&self.plan, entry.event.ended)? as u8 != entry.event.exit {
            return Err(Error::new("the exit status does not follow from the verdicts"));
        }
        let path = self.contents.folder.join(QUALIFICATION);
        let stored = serde_json::from_reader::<_, Qualification>(BufReader::new(
            File::open(&path).cannot("read", &path)?,
        ));
        if !stored.is_ok_and(|stored| stored == self.qualification.as_stored()) {
            return Err(Error::new(format!("{QUALIFICATION} does not follow from the journal")));
        }
        Ok(())
    }
}
