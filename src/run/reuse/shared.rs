//! `--cache DIR`: the saved boots of several checkouts, each in a folder named by its key.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde_json::Value;

use super::Saved;
use crate::support::error::{Context, Result};
use crate::support::folders::{create_folder, duplicate, entries, remove};

/// Only this folder of the user's directory is ours, so nothing else there is ever trimmed.
const FOLDER: &str = "boots-1";

pub(crate) struct SharedCache(PathBuf);

impl SharedCache {
    pub(crate) fn open(directory: &Path) -> Result<Self> {
        create_folder(&directory.join(FOLDER)).map(|()| Self(directory.join(FOLDER)))
    }

    /// Where the boot with this key would be. Asking counts as a use of it.
    pub(crate) fn entry(&self, key: &str) -> PathBuf {
        let entry = self.0.join(key);
        let _ = File::open(&entry).and_then(|folder| folder.set_modified(SystemTime::now()));
        entry
    }

    /// Copies in a boot that has passed. The entry appears in one step, so that runs can share the cache.
    pub(crate) fn publish(&self, saved: &Path) -> Result<()> {
        let Some(Saved::<Value> { key, .. }) = Saved::open(saved) else { return Ok(()) };
        let partial = tempfile::tempdir_in(&self.0).cannot("write to", &self.0)?;
        let permissions = fs::metadata(&self.0).cannot("read", &self.0)?.permissions();
        fs::set_permissions(partial.path(), permissions).cannot("write to", &self.0)?;
        entries(saved)
            .try_for_each(|file| duplicate(&file.path(), &partial.path().join(file.file_name())))?;
        // If either step fails, another run has put its own pass there.
        let _ = remove(&self.0.join(&key)).map(|()| fs::rename(partial.path(), self.0.join(&key)));
        Ok(())
    }

    /// Drops the entries that were used longest ago, until the rest take no more than `bytes`.
    pub(crate) fn trim(&self, bytes: u64) {
        let size =
            |entry: &Path| entries(entry).flat_map(|file| file.metadata()).map(|f| f.blocks() * 512).sum();
        let dated = entries(&self.0)
            .filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, entry.path())));
        let mut newest_first = Vec::from_iter(dated);
        newest_first.sort_by(|one, other| other.cmp(one));
        let mut total = 0;
        for (_, entry) in newest_first {
            let own: u64 = size(&entry);
            total += own;
            if total > bytes {
                // A run that is reading it finds it incomplete, and boots.
                let _ = remove(&entry);
            }
        }
    }
}
