//! Names runs in order of time, and keeps only the newest of their folders.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};

use chrono::{NaiveDateTime, Utc};

use super::format::JOURNAL;

const TIME: &str = "%Y%m%d-%H%M%S%.3f";

pub(super) fn new_run_id() -> String {
    format!("{}-{:04x}", Utc::now().format(TIME), RandomState::new().hash_one(()) as u16)
}

/// Spares a run that is still going, which holds a lock on its journal, and any folder that a user named.
pub(super) fn prune(runs: &Path, keep: usize) {
    let is_ours = |name: &str| NaiveDateTime::parse_and_remainder(name, TIME).is_ok();
    let entries = fs::read_dir(runs).into_iter().flatten().flatten();
    let mut folders: Vec<PathBuf> = entries
        .filter(|entry| entry.file_name().to_str().is_some_and(is_ours))
        .map(|entry| entry.path())
        .collect();
    folders.sort();
    for folder in folders.iter().rev().skip(keep) {
        if !File::open(folder.join(JOURNAL)).is_ok_and(|journal| journal.try_lock().is_err()) {
            // An old folder that will not go is no reason to stop this run.
            let _ = fs::remove_dir_all(folder);
        }
    }
}

/// Makes `latest` in `runs` a link to `folder`. It is only a convenience, so a failure is no error.
pub(super) fn point_at_latest(runs: &Path, folder: &Path) {
    let link = runs.join("latest");
    if link.is_symlink() {
        let _ = fs::remove_file(&link);
    }
    let target = folder.strip_prefix(runs).unwrap_or(folder);
    let _ = fs::create_dir_all(runs).and_then(|()| std::os::unix::fs::symlink(target, link));
}
