//! Lays a private layer over each place of a tree, and over `/tmp`, inside a mount namespace.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

use nix::sys::stat::{Mode, SFlag, mknod};

use super::layer::{Change, Layer};
use super::mounts::{self, Handle, MountPoints, cover};
use super::tree::{Tree, WORK_FOLDER};
use crate::support::error::{Context, Result};
use crate::support::folders::{create_folder, entries};

/// One folder with its private layer.
pub(super) struct Overlay {
    pub(super) place: PathBuf,
    /// Where the writes go.
    pub(super) upper: PathBuf,
    /// The real folder, which the mount hides.
    pub(super) real: Handle,
    stacked: Vec<PathBuf>,
    /// No overlay could be mounted, and `upper` is a [shallow copy](mounts::shallow_copy).
    is_shallow: bool,
}

pub(super) struct Mounter<'a> {
    pub(super) room: &'a Path,
    pub(super) in_user_namespace: bool,
    pub(super) points: MountPoints,
}

impl Mounter<'_> {
    /// Covers `/tmp` and what lies outside the project, unless that is `copied`. `scratch` stays the real folder.
    pub(super) fn surroundings(
        &self,
        tree: &Tree,
        copied: &[PathBuf],
        scratch: &Path,
    ) -> Result<Vec<Overlay>> {
        let temporary = fs::canonicalize("/tmp").unwrap_or_else(|_| "/tmp".into());
        let folders = tree.folders.iter().chain(&tree.large_folders);
        let folders = folders.filter(|folder| !copied.iter().any(|place| folder.starts_with(place)));
        let existing = folders.filter_map(|folder| folder.ancestors().find(|folder| folder.is_dir()));
        let mut places: Vec<&Path> = existing.chain([&*temporary]).filter(|f| f.parent().is_some()).collect();
        places.sort();
        places.dedup_by(|inner, outer| inner.starts_with(outer));
        let mut linked: BTreeMap<&Path, Vec<&Path>> = BTreeMap::new();
        for file in tree.files.iter().filter(|file| !places.iter().any(|place| file.starts_with(place))) {
            linked.entry(file.parent().unwrap_or(file)).or_default().push(file);
        }

        let (real_scratch, mut overlays) = (Handle::open(scratch)?, Vec::new());
        for (folder, files) in linked {
            overlays.push(self.files(
                folder,
                &files,
                &self.room.join(format!("layer-{}", overlays.len())),
            )?);
        }
        let mut pending = VecDeque::from_iter(places.into_iter().map(Path::to_owned));
        while let Some(place) = pending.pop_front() {
            let place = &*place;
            let (real, layer) = (Handle::open(place)?, self.room.join(format!("layer-{}", overlays.len())));
            let is_shallow = self.points.any_inside(place)
                || mounts::overlay(&[real.path()], place, &layer, self.in_user_namespace).is_err();
            if is_shallow {
                // What a test finds in `/tmp` is seldom its own, and may be any amount.
                let is_the_trees = place != temporary;
                mounts::shallow_copy(&real.path(), place, &layer.with_extension("top"), is_the_trees)?;
                if is_the_trees && self.points.any_inside(place) {
                    let inner =
                        entries(place).filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
                    let is_free = |path: &PathBuf| *path != tree.project && !path.starts_with(scratch);
                    pending.extend(inner.map(|entry| entry.path()).filter(is_free));
                }
            }
            if scratch.starts_with(place) {
                cover(scratch, &real_scratch.path())?;
            }
            let upper = if is_shallow { layer.with_extension("top") } else { layer };
            overlays.push(Overlay { place: place.to_owned(), upper, real, stacked: Vec::new(), is_shallow });
        }
        Ok(overlays)
    }

    /// Keeps these files of a folder private, and leaves the rest of it as it is.
    fn files(&self, folder: &Path, files: &[&Path], layer: &Path) -> Result<Overlay> {
        let (real, aside, upper) = (Handle::open(folder)?, layer.with_extension("aside"), layer.to_owned());
        create_folder(&aside)?;
        let is_mounted = mounts::overlay(&[real.path()], &aside, layer, self.in_user_namespace).is_ok();
        for file in files.iter().filter(|file| file.is_file()) {
            let private = aside.join(file.file_name().unwrap_or_default());
            if !is_mounted || self.points.has(file) {
                crate::support::folders::copy_with_date(file, &private)?;
            }
            cover(file, &private)?;
        }
        let upper = if is_mounted { upper } else { aside };
        Ok(Overlay { place: folder.to_owned(), upper, real, stacked: Vec::new(), is_shallow: !is_mounted })
    }

    /// Covers the project, and shows the `layers` in it, the last on top.
    pub(super) fn project(&self, place: &Path, real: Handle, layers: &[Layer]) -> Result<Overlay> {
        let upper = self.room.join("project");
        create_folder(&upper)?;
        // A character device 0:0 hides our own folder, so that `git clean` or `find` in a test never meets it.
        mknod(&upper.join(WORK_FOLDER), SFlag::S_IFCHR, Mode::empty(), 0)
            .map_err(std::io::Error::from)
            .cannot("write to", &upper)?;
        let stacked = Vec::from_iter(layers.iter().rev().filter_map(|layer| layer.upper.clone()));
        let handles = stacked.iter().map(|folder| Handle::open(folder)).collect::<Result<Vec<_>>>()?;
        let lower = Vec::from_iter(handles.iter().chain([&real]).map(Handle::path));
        mounts::overlay(&lower, place, &upper, self.in_user_namespace)
            .cannot("lay an overlay over", place)?;
        Ok(Overlay { place: place.to_owned(), upper, real, stacked, is_shallow: false })
    }
}

/// An overlay shows a socket as a file of its own, on which no one listens. These are the real ones.
pub(super) fn sockets(tree: &Tree, listening: Vec<PathBuf>) -> Vec<(PathBuf, Handle)> {
    let is_covered = |path: &PathBuf| path.starts_with("/tmp") || tree.holds(path);
    let paths = BTreeSet::from_iter(listening.into_iter().filter(is_covered).chain(tree.sockets.clone()));
    paths.into_iter().filter_map(|path| Handle::open(&path).ok().map(|handle| (path, handle))).collect()
}

impl Overlay {
    /// Enters what has been written here. Says whether a layer can hold all of that.
    pub(super) fn add_to(&self, layer: &mut Layer) -> bool {
        if !self.is_shallow {
            let below = Vec::from_iter(self.stacked.iter().cloned().chain([self.real.path()]));
            return layer.take_upper(&self.upper, &self.place, &below);
        }
        let mut is_whole = true;
        for entry in entries(&self.upper) {
            let (path, content) = (self.place.join(entry.file_name()), Some(entry.path()));
            let dates = [path.clone(), self.real.path().join(entry.file_name())]
                .map(|file| file.symlink_metadata().ok().filter(|f| f.is_file()).map(|f| f.modified().ok()));
            if self.real.path().join(entry.file_name()).symlink_metadata().is_err() || dates[0] != dates[1] {
                is_whole &= dates[0].is_some();
                layer.changes.push(Change { path, content });
            }
        }
        is_whole
    }
}
