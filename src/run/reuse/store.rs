//! A folder of saved boots: the one under `.bootproof/`, or that of `--cache`.
//!
//! `files/` holds each content once, under its digest. `boots/KEY/` holds a manifest for each pass of a launch, and a
//! mark of the launch's last failure. Everything appears in one step and is checked before use, so runs can share a
//! store, and what is cut or damaged is a miss.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::digests::Digests;
use super::saved::Saved;
use crate::run::record::Moment;
use crate::support::clock::now;
use crate::support::error::{Context, Result};
use crate::support::folders::{create_folder, duplicate, entries, remove};

/// Only this folder of the user's directory is ours, so nothing else there is ever trimmed.
const FOLDER: &str = "boots-2";
const FAILURE_MARK: &str = "failed";

pub(crate) struct Store(PathBuf);

fn used_at(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|file| file.modified()).ok()
}

impl Store {
    pub(crate) fn open(directory: &Path) -> Result<Self> {
        let store = Self(directory.join(FOLDER));
        ["files", "boots"].iter().try_for_each(|name| create_folder(&store.0.join(name))).map(|()| store)
    }

    pub(super) fn file(&self, digest: &str) -> PathBuf {
        self.0.join("files").join(digest)
    }

    fn launch(&self, key: &str) -> PathBuf {
        self.0.join("boots").join(key)
    }

    pub(super) fn has(&self, digest: &str, digests: &Digests) -> bool {
        digests.of(&self.file(digest)).is_ok_and(|found| found == digest)
    }

    /// Has `write` fill a new file, which then takes the place of `path` in one step.
    fn put(&self, path: &Path, write: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let partial = self.0.join("files").join(format!("partial-{}", fresh_name()));
        create_folder(path.parent().unwrap_or(path))?;
        write(&partial)?;
        // Whoever may read the store may read all that it holds.
        let mode = fs::metadata(&self.0).cannot("read", &self.0)?.mode() & 0o666;
        fs::set_permissions(&partial, fs::Permissions::from_mode(mode)).cannot("write", &partial)?;
        fs::rename(&partial, path).cannot("write", path)
    }

    pub(super) fn add_file(&self, source: &Path, digest: &str, digests: &Digests) -> Result<()> {
        if self.has(digest, digests) {
            Ok(())
        } else {
            self.put(&self.file(digest), |to| duplicate(source, to))
        }
    }

    /// The passes of a launch, the one used last first.
    pub(super) fn passes(&self, key: &str) -> impl Iterator<Item = Saved> {
        let mut manifests = Vec::from_iter(entries(&self.launch(key)).map(|entry| entry.path()));
        manifests.sort_by_cached_key(|manifest| std::cmp::Reverse(used_at(manifest)));
        manifests.into_iter().filter_map(|manifest| Saved::read(&manifest))
    }

    pub(super) fn failed_at(&self, key: &str) -> Option<Moment> {
        fs::read_to_string(self.launch(key).join(FAILURE_MARK)).ok()?.parse().ok()
    }

    /// Enters a boot that has passed. Its files are in one of the `sources`.
    pub(super) fn add_pass(&self, saved: &Saved, sources: &[&Self], digests: &Digests) -> Result<()> {
        let manifest = self.launch(&saved.key).join(saved.name());
        for digest in saved.files() {
            let source = sources.iter().map(|store| store.file(digest)).find(|file| file.exists());
            self.add_file(&source.unwrap_or_default(), digest, digests)?;
        }
        if Saved::read(&manifest).is_some_and(|known| {
            (known.passed_at, &known.circumstances) == (saved.passed_at, &saved.circumstances)
        }) {
            // Its date says when it was last of use.
            let _ = File::open(&manifest).and_then(|file| file.set_modified(SystemTime::now()));
            return Ok(());
        }
        self.put(&manifest, |partial| saved.write(partial))
    }

    /// Removes the passes of a launch. The mark also voids those that other checkouts hold.
    pub(super) fn add_failure(&self, key: &str) -> Result<()> {
        entries(&self.launch(key)).try_for_each(|entry| remove(&entry.path()))?;
        let mark = self.launch(key).join(FAILURE_MARK);
        self.put(&mark, |partial| fs::write(partial, now().to_string()).cannot("write", partial))
    }

    /// Drops the boots that were used longest ago, until the rest take no more than `bytes`.
    pub(crate) fn trim(&self, bytes: u64) {
        let size = |path: &Path| path.metadata().map_or(0, |file| file.blocks() * 512);
        let files = Vec::from_iter(entries(&self.0.join("files")).map(|entry| entry.path()));
        let launches = Vec::from_iter(entries(&self.0.join("boots")).map(|entry| entry.path()));
        let manifests =
            Vec::from_iter(launches.iter().flat_map(|launch| entries(launch)).map(|entry| entry.path()));
        if files.iter().chain(&manifests).map(|path| size(path)).sum::<u64>() <= bytes {
            return;
        }
        let (mut total, mut kept) = (0, HashSet::new());
        let by_use =
            BTreeSet::from_iter(manifests.into_iter().map(|manifest| (used_at(&manifest), manifest)));
        for (_, manifest) in by_use.into_iter().rev() {
            let own =
                Saved::read(&manifest).map(|saved| BTreeSet::from_iter(saved.files().map(|d| self.file(d))));
            let new = Vec::from_iter(own.into_iter().flatten().filter(|file| !kept.contains(file)));
            total += new.iter().chain([&manifest]).map(|path| size(path)).sum::<u64>();
            if total <= bytes {
                kept.extend(new);
            } else {
                // A run that is reading it finds it incomplete, and boots.
                let _ = remove(&manifest);
            }
        }
        files.iter().filter(|file| !kept.contains(*file)).for_each(|file| _ = remove(file));
        launches.iter().for_each(|launch| _ = fs::remove_dir(launch));
    }
}

/// Process numbers repeat from one view to the next, so the name is drawn at random.
fn fresh_name() -> u64 {
    use std::hash::{BuildHasher, RandomState};
    RandomState::new().hash_one(SystemTime::now())
}
