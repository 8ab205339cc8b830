//! The places that a view keeps private: the project, and what belongs to it though it lies elsewhere.

use std::collections::BTreeSet;
use std::fs;
use std::io::Read;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

/// bootproof's own folder in a project. No view shows it.
pub(crate) const WORK_FOLDER: &str = ".bootproof";

/// A linked folder with more entries is a toolchain or a system's, and too much to search or to copy.
const MOST_LINKED_ENTRIES: usize = 50_000;

const MOST_NEIGHBOURS_ENTRIES: usize = 5000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tree {
    /// Absolute, without symbolic links.
    pub(crate) project: PathBuf,
    /// Another path to the project, through a symbolic link.
    pub(crate) alias: Option<PathBuf>,
    /// The folders outside the project that it links to or builds in.
    pub(super) folders: BTreeSet<PathBuf>,
    /// Linked folders that only an overlay can keep private.
    pub(super) large_folders: BTreeSet<PathBuf>,
    /// The places that no overlay can serve. In a user namespace it cannot copy up a file whose owner or group is not ours.
    pub(super) needing_a_copy: BTreeSet<PathBuf>,
    /// The files outside the project that it links to.
    pub(super) files: BTreeSet<PathBuf>,
    /// What the tests name beside the project, even if it cannot be written to. A copy has copies of these, where it has links to all else, because
    /// `cp -r` and `mv` would take such a link for the thing itself.
    neighbours: BTreeSet<PathBuf>,
    /// The sockets in all of these, which must stay the real ones.
    pub(super) sockets: BTreeSet<PathBuf>,
    /// A text file in the project spells out the project's path, as those of `configure` do. It is looked for only
    /// where tests run in copies.
    pub(crate) names_its_path: bool,
}

/// Everything in a folder but our own folder and git's.
pub(crate) fn walk(project: &Path) -> impl Iterator<Item = walkdir::DirEntry> + use<> {
    let is_wanted =
        |entry: &walkdir::DirEntry| entry.file_name() != WORK_FOLDER && entry.file_name() != ".git";
    WalkDir::new(project).min_depth(1).into_iter().filter_entry(is_wanted).flatten()
}

/// Whether the path is, holds or lies in a folder whose files are the kernel's or every program's.
pub(crate) fn is_the_systems(path: &Path) -> bool {
    const KERNEL_FOLDERS: [&str; 4] = ["/dev", "/proc", "/run", "/sys"];
    // Removable disks and RAM disks hold projects too.
    let is_a_users =
        path.parent().is_some_and(|above| ["/dev/shm", "/run/media"].iter().any(|it| above.starts_with(it)));
    ["/tmp", "/var/tmp"].iter().any(|folder| Path::new(folder).starts_with(path))
        || (KERNEL_FOLDERS.iter().any(|folder| path.starts_with(folder)) && !is_a_users)
}

impl Tree {
    /// Looks through the project once. `build_folders` lie outside it. What the tests have `named` beside it counts as
    /// if it were linked to.
    pub(crate) fn survey(
        project: &Path,
        alias: Option<&Path>,
        build_folders: BTreeSet<PathBuf>,
        named: BTreeSet<PathBuf>,
    ) -> Self {
        let (project, alias) = (project.to_owned(), alias.map(Path::to_owned));
        let mut tree =
            Self { project: project.clone(), alias, folders: build_folders.clone(), ..Self::default() };
        let mut pending = tree.take_in(&project, walk(&project));
        for folder in build_folders {
            let entries = Vec::from_iter(walk(&folder).take(MOST_LINKED_ENTRIES));
            if entries.len() < MOST_LINKED_ENTRIES {
                pending.extend(tree.take_in(&folder, entries.into_iter()));
            }
        }
        let is_small = |path: &PathBuf| path.exists() && walk(path).nth(MOST_NEIGHBOURS_ENTRIES).is_none();
        let is_apart =
            |path: &&PathBuf| !tree.holds(path) && !project.starts_with(path) && !is_the_systems(path);
        tree.neighbours = named.iter().filter(is_apart).filter(|path| is_small(path)).cloned().collect();
        pending.extend(named);
        while let Some(target) = pending.pop() {
            if tree.holds(&target) || is_the_systems(&target) {
                continue;
            }
            if target.is_dir() {
                let entries = Vec::from_iter(walk(&target).take(MOST_LINKED_ENTRIES));
                if entries.len() == MOST_LINKED_ENTRIES {
                    tree.large_folders.insert(target);
                    continue;
                }
                let is_writable = |path: &Path| access(path, AccessFlags::W_OK).is_ok();
                if is_writable(&target) || entries.iter().any(|entry| is_writable(entry.path())) {
                    pending.extend(tree.take_in(&target, entries.into_iter()));
                    tree.folders.insert(target);
                }
            } else if target.is_file() && access(&target, AccessFlags::W_OK).is_ok() {
                tree.files.insert(target);
            }
        }
        let files = std::mem::take(&mut tree.files);
        tree.files = files.into_iter().filter(|file| !tree.holds(file)).collect();
        tree
    }

    /// Reads every text file.
    pub(crate) fn is_named_in_its_files(&self) -> bool {
        const SAMPLE: u64 = 4096;
        const LARGEST_TEXT: u64 = 16 << 20;
        let spellings = Vec::from_iter([&self.project].into_iter().chain(&self.alias));
        let names_it = |file: &Path| -> std::io::Result<bool> {
            let (mut source, mut text) = (fs::File::open(file)?, Vec::new());
            source.by_ref().take(SAMPLE).read_to_end(&mut text)?;
            source.take(if text.contains(&0) { 0 } else { LARGEST_TEXT }).read_to_end(&mut text)?;
            let has =
                |path: &&PathBuf| memchr::memmem::find(&text, path.as_os_str().as_encoded_bytes()).is_some();
            Ok(!text.contains(&0) && spellings.iter().any(has))
        };
        let mut files = walk(&self.project).filter(|entry| entry.file_type().is_file());
        files.any(|file| names_it(file.path()).unwrap_or(false))
    }

    /// Returns where the links among the folder's entries lead.
    fn take_in(&mut self, folder: &Path, entries: impl Iterator<Item = walkdir::DirEntry>) -> Vec<PathBuf> {
        let ours = (nix::unistd::geteuid().as_raw(), nix::unistd::getegid().as_raw());
        let sees_every_user = ours.0 == 0
            && fs::read_to_string("/proc/self/uid_map").is_ok_and(|map| map.contains("4294967295"));
        let (mut targets, is_the_project) = (Vec::new(), folder == self.project);
        let mut is_refused = false;
        for entry in entries {
            // JSON has no form for a name that is not UTF-8.
            let is_text = |path: &PathBuf| path.to_str().is_some();
            match entry.file_type() {
                kind if kind.is_symlink() => {
                    targets.extend(fs::canonicalize(entry.path()).ok().filter(is_text))
                }
                kind if !kind.is_file()
                    && !kind.is_dir()
                    && entry.path().metadata().is_ok_and(|file| file.file_type().is_socket()) =>
                {
                    self.sockets.extend(Some(entry.path().to_owned()).filter(is_text));
                }
                _ => {}
            }
            is_refused = is_refused
                || (!sees_every_user
                    && entry.path().symlink_metadata().is_ok_and(|file| (file.uid(), file.gid()) != ours)
                    && (is_the_project
                        || (!entry.path_is_symlink() && access(entry.path(), AccessFlags::W_OK).is_ok())));
        }
        // A folder that holds the scratch folder cannot be copied into that.
        if is_refused && (is_the_project || !std::env::temp_dir().starts_with(folder)) {
            self.needing_a_copy.insert(folder.to_owned());
        }
        targets
    }

    /// Whether a path without symbolic links lies in the project, or in a folder that belongs to it.
    pub(super) fn holds(&self, path: &Path) -> bool {
        path.starts_with(&self.project)
            || path
                .ancestors()
                .any(|above| self.folders.contains(above) || self.large_folders.contains(above))
    }

    /// The project and all that belongs to it, but for the large folders.
    pub(crate) fn places(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.project].into_iter().chain(&self.folders).chain(&self.files).chain(&self.neighbours)
    }

    /// The outermost places that a mounted copy covers.
    pub(super) fn mounted_copies(&self) -> Vec<PathBuf> {
        let mut places = Vec::from_iter(self.needing_a_copy.iter().chain([&self.project]).cloned());
        places.sort();
        places.dedup_by(|inner, outer| inner.starts_with(outer));
        places
    }

    /// The places that a copy has copies of.
    pub(crate) fn copied(&self) -> impl Iterator<Item = &PathBuf> {
        // A build folder above the project, as with `O=..`, has links to all that it held before.
        self.places().filter(|place| **place == self.project || !self.project.starts_with(place))
    }
}
