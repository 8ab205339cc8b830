//! A view as the process inside it knows it: where things lie, and what has been written.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::copy::{self, ProjectCopy};
use super::isolation::Isolation;
use super::layer::{Layer, apply};
use super::mounts::{Handle, MountPoints, cover};
use super::namespaces;
use super::overlays::{self, Mounter, Overlay};
use super::scratch::Scratch;
use super::tree::{Tree, walk};
use crate::support::error::{Context, Result};
use crate::support::folders::{Stamp, resolved};

pub(crate) struct View {
    pub(crate) isolation: Isolation,
    /// Where the test sees the project.
    pub(crate) project: PathBuf,
    /// Other users, root among them, have no number in it.
    pub(crate) in_user_namespace: bool,
    /// The `TMPDIR` of a copy.
    pub(crate) temporaries: PathBuf,
    tree: Tree,
    overlays: Vec<Overlay>,
    copy: Option<ProjectCopy>,
    began: copy::Tick,
}

impl View {
    /// Moves this process, which must have one thread, into a view that shows the `layers` over the tree. `room` is
    /// an empty scratch folder. `while_privileged` may mount more.
    pub(crate) fn enter<T>(
        tree: &Tree,
        layers: &[Layer],
        room: &Path,
        isolation: Isolation,
        while_privileged: impl FnOnce(&Self) -> Result<T>,
    ) -> Result<(Self, T)> {
        let (project, tree) = (tree.project.clone(), tree.clone());
        let (overlays, copy, began) = Default::default();
        let temporaries = room.join("tmp");
        let mut view =
            Self { isolation, project, in_user_namespace: false, temporaries, tree, overlays, copy, began };
        let scratch = Scratch::of(&view.tree.project)?;
        if isolation.has_namespaces() {
            view.mount(layers, room, &scratch)?;
        } else if isolation == Isolation::Copy {
            let copy = view.copy.insert(ProjectCopy::take(&scratch, &view.tree, room, false)?);
            view.project = copy.place(&view.tree.project);
        }
        for layer in layers {
            let is_stacked = |path: &Path| {
                isolation == Isolation::Overlay && layer.upper.is_some() && path.starts_with(&view.project)
            };
            let changes = Vec::from_iter(layer.changes.iter().filter(|change| !is_stacked(&change.path)));
            apply(&changes, |path| view.place(path), None)?;
        }
        let result = while_privileged(&view)?;
        if isolation.has_namespaces() {
            namespaces::drop_privileges().context(|| "cannot give up privileges".into())?;
        }
        std::env::set_current_dir(&view.project).cannot("enter", &view.project)?;
        view.began = copy::tick(&room.join("began"))?;
        Ok((view, result))
    }

    fn mount(&mut self, layers: &[Layer], room: &Path, scratch: &Scratch) -> Result<()> {
        let listening = namespaces::named_sockets();
        self.in_user_namespace = namespaces::enter().context(|| "cannot enter namespaces".into())?;
        let mounter =
            Mounter { room, in_user_namespace: self.in_user_namespace, points: MountPoints::read() };
        let (real, sockets) = (Handle::open(&self.project)?, overlays::sockets(&self.tree, listening));
        if self.isolation == Isolation::MountedCopy {
            self.copy = Some(ProjectCopy::take(scratch, &self.tree, room, true)?);
        }
        let copied = if self.copy.is_some() { self.tree.mounted_copies() } else { Vec::new() };
        self.overlays = mounter.surroundings(&self.tree, &copied, scratch.root())?;
        match &self.copy {
            Some(copy) => copied.iter().try_for_each(|place| cover(place, &copy.place(place)))?,
            None => self.overlays.push(mounter.project(&self.project, real, layers)?),
        }
        for (path, real) in sockets.iter().filter(|(path, _)| !path.starts_with(scratch.root())) {
            // A mount point cannot be removed, so a socket that a dead server has left stays a plain entry.
            if namespaces::is_live(&real.path()) {
                let _ = cover(path, &real.path());
            }
        }
        Ok(())
    }

    /// Where the test finds what has this real path.
    pub(crate) fn place(&self, real: &Path) -> PathBuf {
        match &self.copy {
            Some(copy) if self.isolation == Isolation::Copy => copy.place(real),
            _ => real.to_owned(),
        }
    }

    /// A path, or a list of them such as `PATH`, with each that lies in the project leading to the view's.
    pub(crate) fn leading_inside(&self, paths: impl AsRef<OsStr>) -> OsString {
        let inside = |path: PathBuf| {
            let spellings = [&self.tree.project].into_iter().chain(&self.tree.alias);
            let rest = spellings.filter_map(|project| path.strip_prefix(project).ok()).next();
            rest.map_or(path.clone(), |rest| self.project.iter().chain(rest).collect())
        };
        let moved = (self.isolation == Isolation::Copy).then(|| std::env::split_paths(&paths).map(inside));
        moved.and_then(|moved| std::env::join_paths(moved).ok()).unwrap_or_else(|| paths.as_ref().to_owned())
    }

    /// Where a file of the project can be replaced without touching the user's. `None` where it cannot.
    pub(crate) fn private(&self, name: &Path) -> Option<PathBuf> {
        let path = self.project.join(name);
        let path = fs::canonicalize(path.parent()?).ok()?.join(path.file_name()?);
        self.is_private(&path).then_some(path)
    }

    /// Whether a write to this path, which has no symbolic links, stays in the view.
    pub(crate) fn is_private(&self, path: &Path) -> bool {
        match &self.copy {
            Some(copy) if self.isolation == Isolation::Copy => {
                path.starts_with(copy.place(Path::new("/"))) || path.starts_with(&self.temporaries)
            }
            _ if self.isolation == Isolation::InPlace => false,
            _ => {
                self.tree.holds(path)
                    || self.tree.files.contains(path)
                    || path.starts_with(resolved("/tmp".as_ref()))
            }
        }
    }

    fn project_overlay(&self) -> Option<&Overlay> {
        self.overlays.last().filter(|_| self.isolation == Isolation::Overlay)
    }

    /// The plain files that have been written since the view was entered, relative to the project.
    pub(crate) fn written(&self) -> Vec<PathBuf> {
        // The file system's clock is coarse, so a file that was copied just before the start is told by its old date.
        let is_new = |file: fs::Metadata| {
            let changed = Stamp::new(&file).changed;
            file.is_file()
                && (changed > self.began
                    || (changed == self.began && (file.mtime(), file.mtime_nsec()) >= changed))
        };
        let folder = self.project_overlay().map_or(&self.project, |overlay| &overlay.upper);
        let written = walk(folder).filter(|entry| entry.path().symlink_metadata().is_ok_and(is_new));
        written.filter_map(|entry| Some(entry.path().strip_prefix(folder).ok()?.to_owned())).collect()
    }

    /// Whether a file was written that has another name in the project, which an overlay leaves as it was.
    pub(crate) fn has_split_a_hard_link(&self) -> bool {
        let Some(Overlay { real, upper, .. }) = self.project_overlay() else { return false };
        let linked = |name: &PathBuf| {
            let file = real.path().join(name).symlink_metadata().ok()?;
            (file.is_file() && file.nlink() > 1).then(|| file.ino())
        };
        let inodes = BTreeSet::from_iter(self.written().iter().filter_map(linked));
        let top = real.path().join(".");
        let is_left_behind = |entry: walkdir::DirEntry| {
            let name = entry.path().strip_prefix(&top).unwrap_or(entry.path());
            entry.path().symlink_metadata().is_ok_and(|file| inodes.contains(&file.ino()))
                && self.project.join(name).exists()
                && !upper.join(name).exists()
        };
        !inodes.is_empty() && walk(&top).any(is_left_behind)
    }

    /// What a copy holds now, for [`Self::layer`]. An overlay needs none.
    pub(crate) fn snapshot(&self) -> BTreeMap<PathBuf, Stamp> {
        let all = self.copy.iter().flat_map(|copy| copy.roots()).flat_map(WalkDir::new).flatten();
        let stamp = |entry: walkdir::DirEntry| {
            let file = entry.path().symlink_metadata().ok()?;
            Some((entry.into_path(), Stamp::new(&file)))
        };
        all.filter_map(stamp).collect()
    }

    /// All that has been written since the snapshot. It stays in the room. `None` if a layer cannot hold it.
    pub(crate) fn layer(&self, before: &BTreeMap<PathBuf, Stamp>, room: &Path) -> Option<Layer> {
        let mut layer = Layer::default();
        if let Some(copy) = &self.copy {
            copy.add_to(&mut layer, before, &self.snapshot(), &room.join("files"))?;
        }
        self.overlays.iter().all(|overlay| overlay.add_to(&mut layer)).then_some(())?;
        layer.upper = self.project_overlay().map(|overlay| overlay.upper.clone());
        layer.put_in_order();
        layer.changes.iter().all(|change| change.path.to_str().is_some()).then_some(layer)
    }

    /// Whether the test has tried to reach a network that the view lacks.
    pub(crate) fn reached_outside(&self) -> bool {
        self.isolation.has_namespaces() && namespaces::reached_outside()
    }

    /// Whether something in the view has called a port on which nothing listens there. The host's may be meant.
    pub(crate) fn called_a_closed_port(&self) -> bool {
        self.isolation.has_namespaces() && namespaces::called_a_closed_port()
    }
}
