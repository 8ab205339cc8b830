//! A layer holds what was written in one view, so that other views can show it and the project can get it.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::attributes;
use super::tree::WORK_FOLDER;
use crate::support::error::{Context, Result};
use crate::support::folders::{copy_with_date, create_folder, entries, remove};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Change {
    /// The real one.
    pub(crate) path: PathBuf,
    /// The file, link or folder in the layer that stands there now. `None` if it was removed.
    pub(crate) content: Option<PathBuf>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Layer {
    /// Removals, then folders from the top down, then files in the order in which they were written.
    pub(crate) changes: Vec<Change>,
    /// What an overlay can stack to show the changes in the project.
    pub(super) upper: Option<PathBuf>,
    /// It may serve in views only, since a file in it names the copy that it was built in.
    pub(crate) names_its_copy: bool,
    /// The real paths of the intermediate files, which make keeps until it ends. Views show them, and the project
    /// does not get them.
    pub(crate) intermediates: BTreeSet<PathBuf>,
}

fn attribute(path: &Path, name: &str) -> bool {
    let has = |space| attributes::has(path, &format!("{space}.overlay.{name}"));
    has("trusted") || has("user")
}

impl Layer {
    pub(crate) fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    /// Enters what an overlay has sent to `upper` for the folder `place`. `below` are the folders that it lay over.
    /// Says whether a list of changes can tell all of that.
    pub(super) fn take_upper(&mut self, upper: &Path, place: &Path, below: &[PathBuf]) -> bool {
        let mut replaced: Option<PathBuf> = None;
        for entry in WalkDir::new(upper).min_depth(1) {
            let Ok(entry) = entry else { return false };
            let name = entry.path().strip_prefix(upper).unwrap_or(entry.path());
            let (path, content, kind) = (place.join(name), Some(entry.path().to_owned()), entry.file_type());
            let is_whiteout = |file: fs::Metadata| file.file_type().is_char_device() && file.rdev() == 0;
            if entry.path().symlink_metadata().is_ok_and(is_whiteout) {
                self.changes
                    .extend((name != Path::new(WORK_FOLDER)).then_some(Change { path, content: None }));
            } else if kind.is_dir() && !attribute(entry.path(), "redirect") {
                replaced = replaced.filter(|folder| name.starts_with(folder));
                if replaced.is_some() || attribute(entry.path(), "opaque") {
                    replaced.get_or_insert(name.to_owned());
                    // What lies behind a link that this folder has replaced is none of the folder's.
                    let is_a_folder = |top: &&PathBuf| {
                        let mut steps = name.ancestors().filter(|step| !step.as_os_str().is_empty());
                        steps.all(|step| top.join(step).symlink_metadata().is_ok_and(|step| step.is_dir()))
                    };
                    let old = below.iter().filter(is_a_folder).flat_map(|top| entries(&top.join(name)));
                    let old = BTreeSet::from_iter(old.map(|entry| entry.file_name()));
                    let gone = old.iter().filter(|old| entry.path().join(old).symlink_metadata().is_err());
                    self.changes.extend(gone.map(|old| Change { path: path.join(old), content: None }));
                }
                self.changes.push(Change { path, content });
            } else if kind.is_symlink() || (kind.is_file() && fs::File::open(entry.path()).is_ok()) {
                self.changes.push(Change { path, content });
            } else {
                return false;
            }
        }
        true
    }

    /// A kill between two changes then leaves the files as a kill of their build might have.
    pub(super) fn put_in_order(&mut self) {
        self.changes.sort_by_cached_key(|change| {
            let file = change.content.as_ref().and_then(|content| content.symlink_metadata().ok());
            file.map(|file| (!file.is_dir()).then(|| (file.mtime(), file.mtime_nsec())))
        });
    }
}

impl Change {
    pub(crate) fn is_a_folder(&self) -> bool {
        self.content
            .as_ref()
            .is_some_and(|content| content.symlink_metadata().is_ok_and(|file| file.is_dir()))
    }
}

/// Makes the changes, each at the place that `place` gives for its path. With `staging`, an empty folder, every file is
/// first copied there, so that a file that cannot be copied changes nothing, and each appears whole.
pub(crate) fn apply(
    changes: &[&Change],
    place: impl Fn(&Path) -> PathBuf,
    staging: Option<&Path>,
) -> Result<()> {
    let mut first_names: HashMap<u64, PathBuf> = HashMap::new();
    let mut copy = |content: &Path, to: &Path| {
        let file = content.symlink_metadata().cannot("read", content)?;
        let first = first_names.entry(file.ino()).or_insert_with(|| to.to_owned());
        if first == to || fs::hard_link(first, to).is_err() {
            copy_with_date(content, to)?;
            own_like(to, &file);
            attributes::copy(content, to);
        }
        Ok(())
    };
    let staged = |index: usize| staging.map(|folder| folder.join(index.to_string()));
    for (index, change) in changes.iter().enumerate().filter(|(_, change)| !change.is_a_folder()) {
        change.content.as_ref().zip(staged(index)).map(|(content, to)| copy(content, &to)).transpose()?;
    }
    for (index, change) in changes.iter().enumerate() {
        let place = place(&change.path);
        match &change.content {
            None => remove(&place)?,
            Some(_) if change.is_a_folder() => {
                if !place.symlink_metadata().is_ok_and(|file| file.is_dir()) {
                    remove(&place).and_then(|()| create_folder(&place))?;
                }
            }
            Some(_) if staged(index).is_some_and(|staged| fs::rename(staged, &place).is_ok()) => {}
            // A file that is mounted by itself cannot be replaced, and so is written over.
            Some(content) if remove(&place).is_err() => {
                _ = fs::copy(content, &place).cannot("write", &place)?
            }
            Some(content) => {
                create_folder(place.parent().unwrap_or(&place)).and_then(|()| copy(content, &place))?
            }
        }
    }
    // Last, since each change inside a folder dates it. A folder of another user's stays as it is.
    for change in changes.iter().rev().filter(|change| change.is_a_folder()) {
        if let Some((content, Ok(folder))) =
            change.content.as_ref().map(|content| (content, content.metadata()))
        {
            attributes::copy(content, &place(&change.path));
            let _ = date_like(&place(&change.path), &folder);
            own_like(&place(&change.path), &folder);
        }
    }
    Ok(())
}

/// Only root can give a file away, and only root's builds do.
fn own_like(path: &Path, original: &fs::Metadata) {
    let owner = |file: &fs::Metadata| (file.uid(), file.gid());
    if path.symlink_metadata().is_ok_and(|file| owner(&file) != owner(original))
        && std::os::unix::fs::lchown(path, Some(original.uid()), Some(original.gid())).is_ok()
        && !original.is_symlink()
    {
        // A change of owner clears the set-user-ID bit.
        let _ = fs::set_permissions(path, original.permissions());
    }
}

pub(super) fn date_like(copy: &Path, original: &fs::Metadata) -> Result<()> {
    let time = TimeSpec::new(original.mtime(), original.mtime_nsec());
    utimensat(AT_FDCWD, copy, &time, &time, UtimensatFlags::FollowSymlink)
        .map_err(std::io::Error::from)
        .cannot("date", copy)?;
    fs::set_permissions(copy, original.permissions()).cannot("write", copy)
}
