//! Keeps a copy of the project equal to it, touching only what differs.
//!
//! The copy lies at the project's whole path under a root of its own, and each folder on the way down has links to
//! its real neighbours. So `../sdk` means what it means in the project.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::fs::{self, File, Metadata, Permissions};
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use nix::sys::stat::Mode;
use nix::unistd::mkfifo;

use super::layer::{Change, Layer, date_like};
use super::scratch::{Scratch, Slot};
use super::tree::{Tree, WORK_FOLDER};
use crate::support::error::{Context, Result};
use crate::support::folders::{Stamp, create_folder, create_link, duplicate, entries, remove};

/// The path of a socket may have 107 bytes, so every name on the way to a copy is short.
const ROOT: &str = "r";

/// A reading of the clock that the file system dates changes by.
pub(super) type Tick = (i64, i64);

/// Dates `mark` to this moment, and returns that.
pub(super) fn tick(mark: &Path) -> Result<Tick> {
    remove(mark)?;
    File::create(mark).and_then(|file| file.metadata()).map(|mark| changed(&mark)).cannot("write", mark)
}

fn changed(metadata: &Metadata) -> Tick {
    Stamp::new(metadata).changed
}

/// A copy that is ours until it is dropped. It lies beside the room meanwhile, so no two tests ever have one path, and a
/// path that a build has written down never leads to another test's files.
pub(super) struct ProjectCopy {
    slot: Slot,
    folder: PathBuf,
    /// The real places that it has copies of.
    copied: Vec<PathBuf>,
    is_mounted: bool,
}

impl ProjectCopy {
    /// `is_mounted` says that the test will see it at the project's own path.
    pub(super) fn take(scratch: &Scratch, tree: &Tree, room: &Path, is_mounted: bool) -> Result<Self> {
        let copied = if is_mounted { tree.mounted_copies() } else { tree.copied().cloned().collect() };
        let copy = Self { slot: scratch.slot()?, folder: room.with_extension("c"), copied, is_mounted };
        // A slot is new, or its last test was killed, or `sudo` has left it beyond repair.
        let _ = remove(&copy.folder).map(|()| fs::rename(&copy.slot.folder, &copy.folder));
        let afresh = |_| {
            fs::rename(&copy.folder, room.join("spoilt")).cannot("move", &copy.folder)?;
            copy.refresh(tree)
        };
        let refreshed = copy.refresh(tree).or_else(afresh);
        refreshed
            .map_err(|error| error.remedy("set TMPDIR to a folder with room for a copy of the project"))?;
        Ok(copy)
    }

    fn refresh(&self, tree: &Tree) -> Result<()> {
        create_folder(&self.folder.join(ROOT))?;
        let marks = ["began", "ended"].map(|name| self.folder.join(name));
        let last = marks.each_ref().map(|mark| Stamp::of(mark).map_or((0, 0), |stamp| stamp.changed));
        // A refresh that is cut short leaves no end, so the next one trusts nothing.
        remove(&marks[1])?;
        tick(&marks[0])?;
        Copier { tree, copy: self, last, linked: RefCell::default() }.surround(Path::new("/"))?;
        tick(&marks[1]).map(drop)
    }

    pub(super) fn place(&self, real: &Path) -> PathBuf {
        self.folder.join(ROOT).iter().chain(real.strip_prefix("/").unwrap_or(real)).collect()
    }

    /// Where a test's writes can land.
    pub(super) fn roots(&self) -> Vec<PathBuf> {
        match self.is_mounted {
            true => self.copied.iter().map(|place| self.place(place)).collect(),
            false => vec![self.place(Path::new("/"))],
        }
    }

    /// Enters the difference between two snapshots, and keeps its files in `folder`. `None` if that cannot be done.
    pub(super) fn add_to(
        &self,
        layer: &mut Layer,
        before: &BTreeMap<PathBuf, Stamp>,
        after: &BTreeMap<PathBuf, Stamp>,
        folder: &Path,
    ) -> Option<()> {
        let root = self.place(Path::new("/"));
        let real = |path: &Path| Some(Path::new("/").join(path.strip_prefix(&root).ok()?));
        let is_copied = |real: &Path| self.copied.iter().any(|place| real.starts_with(place));
        // Any other entry is our link to a neighbour of the project, and no file that a build could have moved.
        for path in before.keys().filter(|path| !after.contains_key(*path)) {
            layer.changes.push(Change { path: real(path).filter(|real| is_copied(real))?, content: None });
        }
        create_folder(folder).ok()?;
        let own_path = memchr::memmem::Finder::new(self.folder.as_os_str().as_encoded_bytes());
        for (path, _) in after.iter().filter(|(path, stamp)| before.get(*path) != Some(stamp)) {
            let (content, file) =
                (folder.join(layer.changes.len().to_string()), path.symlink_metadata().ok()?);
            match file.file_type() {
                _ if before.contains_key(path) && !is_copied(&real(path)?) => {
                    file.is_dir().then_some(())?;
                    continue;
                }
                kind if kind.is_dir() => {
                    create_folder(&content).and_then(|()| date_like(&content, &file)).ok()?
                }
                // The next refresh of the copy removes its own name for the file.
                kind if kind.is_symlink() || (kind.is_file() && File::open(path).is_ok()) => {
                    fs::hard_link(path, &content).ok()?;
                    layer.names_its_copy =
                        layer.names_its_copy || (!self.is_mounted && holds(&content, &own_path));
                }
                _ => return None,
            }
            layer.changes.push(Change { path: real(path)?, content: Some(content) });
        }
        Some(())
    }
}

impl Drop for ProjectCopy {
    /// Leaves it for the next test, which then copies only what differs.
    fn drop(&mut self) {
        let _ = fs::rename(&self.folder, &self.slot.folder);
    }
}

/// Whether the file, or the link's target, has this text.
pub(super) fn holds(path: &Path, text: &memchr::memmem::Finder<'_>) -> bool {
    use std::os::unix::fs::FileExt;
    if let Ok(target) = fs::read_link(path) {
        return text.find(target.as_os_str().as_encoded_bytes()).is_some();
    }
    let (Ok(file), mut piece) = (File::open(path), vec![0; 1 << 20]) else { return true };
    // The pieces overlap, so that the text cannot hide between two.
    for offset in (0..).step_by(piece.len() - text.needle().len()) {
        match file.read_at(&mut piece, offset) {
            Ok(length) if text.find(&piece[..length]).is_some() => return true,
            Ok(1..) => {}
            _ => break,
        }
    }
    false
}

struct Copier<'a> {
    tree: &'a Tree,
    copy: &'a ProjectCopy,
    /// When the last refresh began and ended. A file that has changed since is copied again, whatever its date.
    last: [Tick; 2],
    /// The copy of each file that has several names, by its device and inode.
    linked: RefCell<HashMap<(u64, u64), PathBuf>>,
}

fn listing(folder: &Path) -> BTreeMap<OsString, Metadata> {
    entries(folder).filter_map(|entry| Some((entry.file_name(), entry.metadata().ok()?))).collect()
}

impl Copier<'_> {
    /// Fills the counterpart of a folder on the way to what is copied.
    fn surround(&self, real: &Path) -> Result<()> {
        let (copy, wanted) = (self.copy.place(real), &self.copy.copied);
        if wanted.iter().any(|place| place == real)
            && let Ok(original) = fs::metadata(real)
        {
            return self.entry(real, &copy, &original, copy.symlink_metadata().ok());
        }
        if !copy.symlink_metadata().is_ok_and(|copy| copy.is_dir()) {
            remove(&copy)?;
        }
        create_folder(&copy)?;
        let is_on_the_way = |path: &Path| wanted.iter().any(|place| place.starts_with(path));
        let is_link = |entry: &fs::DirEntry| entry.file_type().is_ok_and(|kind| kind.is_symlink());
        let mut stale: BTreeMap<_, _> =
            entries(&copy).map(|entry| (entry.file_name(), is_link(&entry))).collect();
        // A folder that may be entered but not listed still has the entry that leads to the project.
        let next =
            self.tree.project.strip_prefix(real).ok().and_then(|rest| rest.iter().next()).map(OsString::from);
        let others = entries(real).map(|entry| entry.file_name()).filter(|name| Some(name) != next.as_ref());
        for name in others.chain(next.clone()) {
            let (source, link) = (real.join(&name), copy.join(&name));
            match stale.remove(&name) {
                _ if is_on_the_way(&source) => self.surround(&source)?,
                Some(true) => {}
                _ => remove(&link).and_then(|()| create_link(&source, &link))?,
            }
        }
        stale.keys().try_for_each(|name| remove(&copy.join(name)))
    }

    fn folder(&self, real: &Path, copy: &Path, original: &Metadata) -> Result<()> {
        let before = fs::metadata(copy).cannot("read", copy)?;
        if before.mode() & 0o700 != 0o700 {
            fs::set_permissions(copy, Permissions::from_mode(0o700)).cannot("write", copy)?;
        }
        let mut present = listing(copy);
        for (name, metadata) in listing(real) {
            if name != WORK_FOLDER || real != self.tree.project {
                self.entry(&real.join(&name), &copy.join(&name), &metadata, present.remove(&name))?;
            }
        }
        present.keys().try_for_each(|name| remove(&copy.join(name)))?;
        let after = fs::metadata(copy).cannot("read", copy)?;
        if after.mode() != original.mode() || after.modified().ok() != original.modified().ok() {
            date_like(copy, original)?;
        }
        Ok(())
    }

    fn entry(&self, real: &Path, copy: &Path, original: &Metadata, present: Option<Metadata>) -> Result<()> {
        // Git never changes an object, and they are often most of a checkout.
        let is_object_store = original.is_dir() && real.ends_with(".git/objects") && !self.copy.is_mounted;
        if original.is_dir() && !is_object_store {
            if !present.is_some_and(|present| present.is_dir()) {
                remove(copy)?;
                create_folder(copy)?;
            }
            return self.folder(real, copy, original);
        }
        if original.is_file() && original.nlink() > 1 {
            let mut linked = self.linked.borrow_mut();
            let first = linked.entry((original.dev(), original.ino())).or_insert_with(|| copy.to_owned());
            if first != copy {
                let is_linked =
                    fs::metadata(&first).ok().zip(present).is_some_and(|(a, b)| a.ino() == b.ino());
                let link = || remove(copy).and_then(|()| fs::hard_link(first, copy).cannot("create", copy));
                return if is_linked { Ok(()) } else { link() };
            }
        }
        let is_current = |present: Metadata| {
            let is_untouched = changed(original) < self.last[0] && changed(&present) <= self.last[1];
            let facts = |file: &Metadata| (file.len(), file.mode(), file.modified().ok());
            is_untouched && original.is_file() && facts(&present) == facts(original)
        };
        if present.is_some_and(is_current) {
            return Ok(());
        }
        let is_live = original.file_type().is_socket() && super::namespaces::is_live(real);
        let target = match is_object_store || (is_live && !self.copy.is_mounted) {
            true => Some(real.to_owned()),
            false => original.is_symlink().then(|| self.link_target(real)).transpose()?,
        };
        if target.is_some() && fs::read_link(copy).ok() == target {
            return Ok(());
        }
        remove(copy)?;
        match target {
            Some(target) => return create_link(&target, copy),
            None if original.file_type().is_fifo() => {
                mkfifo(copy, Mode::S_IRUSR).map_err(std::io::Error::from).cannot("create", copy)?;
            }
            None if original.is_file() && File::open(real).is_ok() => {
                duplicate(real, copy)?;
                super::attributes::copy(real, copy);
            }
            // make can tell that such a file is there, and no more.
            None => drop(File::create(copy).cannot("create", copy)?),
        }
        date_like(copy, original)
    }

    /// An absolute link to something that is copied must lead to the copy, or a write would reach the original.
    fn link_target(&self, link: &Path) -> Result<PathBuf> {
        let target = fs::read_link(link).cannot("read", link)?;
        let Some(real) = fs::canonicalize(link).ok().or(target.is_absolute().then(|| target.clone())) else {
            return Ok(target);
        };
        let is_copied = self.copy.copied.iter().any(|place| real.starts_with(place));
        let stays_inside = target.is_relative()
            && self.copy.copied.iter().any(|place| link.starts_with(place) && real.starts_with(place));
        // In a guest's root file system, such a link means the guest's own file. The fence keeps writes from the host's.
        let is_the_guests = target.is_absolute()
            && !real.starts_with(&self.tree.project)
            && ["/bin", "/sbin", "/lib", "/lib64", "/etc", "/usr/bin", "/usr/sbin", "/usr/lib", "/usr/share"]
                .iter()
                .any(|folder| target.starts_with(folder));
        Ok(if is_copied && !stays_inside && !is_the_guests && !self.copy.is_mounted {
            self.copy.place(&real)
        } else {
            target
        })
    }
}
