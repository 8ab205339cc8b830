//! A layer holds what was written in one view, so that other views can show it and the project can get it.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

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
}

fn attribute(path: &Path, name: &str) -> bool {
    let has =
        |space| rustix::fs::lgetxattr(path, format!("{space}.overlay.{name}"), &mut [0_u8; 0][..]).is_ok();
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
                    let old = below.iter().flat_map(|folder| entries(&folder.join(name)));
                    let old = BTreeSet::from_iter(old.map(|entry| entry.file_name()));
                    let gone = old.iter().filter(|old| entry.path().join(old).symlink_metadata().is_err());
                    self.changes.extend(gone.map(|old| Change { path: path.join(old), content: None }));
                }
                if !below.iter().any(|folder| folder.join(name).is_dir()) {
                    self.changes.push(Change { path, content });
                }
            } else if kind.is_file() || kind.is_symlink() {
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

    /// Makes the change at `place`. A file is written at `partial` first, so that it appears whole.
    pub(crate) fn make_at(&self, place: &Path, partial: Option<&Path>) -> Result<()> {
        let Some(content) = &self.content else { return remove(place) };
        if self.is_a_folder() {
            if !place.symlink_metadata().is_ok_and(|file| file.is_dir()) {
                remove(place)?;
            }
            return create_folder(place);
        }
        if let Some(partial) = partial {
            remove(partial)?;
            copy_with_date(content, partial)?;
            if fs::rename(partial, place).is_ok() {
                return Ok(());
            }
            remove(partial)?;
        }
        // A file that is mounted by itself cannot be replaced, and so is written over.
        if remove(place).is_err() {
            return fs::copy(content, place).map(drop).cannot("write", place);
        }
        create_folder(place.parent().unwrap_or(place))?;
        copy_with_date(content, place)
    }
}
