//! Copies of the project's files from before the shared builds, for the views that must not see those builds.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::{PathContent, Snapshot};
use crate::host::view::Scratch;
use crate::run::test::Graph;
use crate::support::error::{Context, Result};
use crate::support::files;
use crate::support::folders::{Stamp, copy_with_date, create_folder, keep_only, remove};

const MOST_FILES: usize = 10_000;
const MOST_BYTES: u64 = 256 << 20;

/// The copies outlive the run, so that the next one copies only what has changed.
pub(crate) struct Originals {
    project: PathBuf,
    folder: PathBuf,
}

impl Originals {
    pub(crate) fn of(graph: &Graph) -> Result<Self> {
        let folder = Scratch::of(&graph.project)?.room(&format!("originals of {}", graph.name));
        Ok(Self { project: graph.project.clone(), folder })
    }

    /// A large project is not copied whole. Its newest files go first, because builds write to those.
    pub(crate) fn keep(&self, tree: &Snapshot) -> Result<()> {
        let mut files = Vec::from_iter(tree.0.iter().filter_map(|(name, entry)| match entry {
            PathContent::File(stamp) => Some((name, stamp)),
            PathContent::Absent | PathContent::Folder => None,
        }));
        files.sort_by_key(|(_, stamp)| Reverse(stamp.changed));
        create_folder(&self.folder)?;
        let (mut kept, mut room) = (BTreeSet::new(), MOST_BYTES);
        for (name, stamp) in files.into_iter().take(MOST_FILES) {
            let (source, copy) = (self.project.join(name), self.place(name, stamp));
            let Some(left) = space_taken_by(&source).and_then(|size| room.checked_sub(size)) else {
                continue;
            };
            // A file that cannot be kept is left out of the views of other tests, if a build changes it.
            if copy.symlink_metadata().is_ok() || self.add(&source, &copy).is_ok() {
                kept.extend(copy.file_name().map(ToOwned::to_owned));
                room = left;
            }
        }
        keep_only(&self.folder, &kept)
    }

    /// Puts the file that had this name and stamp at `destination`, if it was kept.
    pub(super) fn restore(&self, name: &Path, stamp: &Stamp, destination: &Path) -> Result<()> {
        let copy = self.place(name, stamp);
        if copy.symlink_metadata().is_ok() { copy_with_date(&copy, destination) } else { Ok(()) }
    }

    fn place(&self, name: &Path, stamp: &Stamp) -> PathBuf {
        self.folder.join(files::sha256(format!("{name:?} {stamp:?}")))
    }

    /// A copy gets its name only once it is whole, because the run may be killed.
    fn add(&self, source: &Path, copy: &Path) -> Result<()> {
        let partial = self.folder.join("partial");
        remove(&partial)?;
        copy_with_date(source, &partial)?;
        fs::rename(&partial, copy).cannot("create", copy)
    }
}

/// `None` for what cannot be copied, such as a FIFO.
fn space_taken_by(path: &Path) -> Option<u64> {
    let file = path.symlink_metadata().ok().filter(|file| file.is_file() || file.is_symlink())?;
    Some(file.blocks() * 512)
}
