//! Where views keep what tests write. It lies outside the project, where a Makefile's `find` cannot meet it.

use std::fs::{self, DirBuilder, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use crate::support::error::{Context, Error, Result};
use crate::support::files;
use crate::support::folders::{create_folder, entries, remove};

/// A stand-in names its interpreter by a path under here, and the kernel reads only so much of that line.
const LONGEST_BASE: usize = 100;

/// One project's folder on this host. No one clears it while such a value lives in any process.
pub(crate) struct Scratch(PathBuf, #[expect(dead_code, reason = "it holds the lock")] File);

/// A folder for a copy of the project, which is ours while the lock lives. It is kept for the next test.
pub(super) struct Slot {
    pub(super) folder: PathBuf,
    _lock: File,
}

impl Scratch {
    pub(crate) fn of(project: &Path) -> Result<Self> {
        let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"/-_.".contains(byte);
        let suits = |base: &PathBuf| {
            let bytes = base.as_os_str().as_bytes();
            bytes.len() <= LONGEST_BASE && bytes.iter().all(is_plain) && !base.starts_with(project)
        };
        let bases = std::env::var_os("TMPDIR").into_iter().chain(["/var/tmp".into()]);
        let usable = bases.flat_map(fs::canonicalize).filter(suits).find_map(|base| user_folder(&base).ok());
        let root = usable.map_or_else(|| user_folder(Path::new("/tmp")), Ok)?;
        let folder = root.join(&files::sha256(project.as_os_str().as_bytes())[..12]);
        loop {
            create_folder(&folder)?;
            let Ok(held) = File::open(&folder) else { continue };
            held.lock_shared().cannot("lock", &folder)?;
            // Another run may have cleared it while we waited.
            if held.metadata().cannot("read", &folder)?.nlink() > 0 && folder.exists() {
                return Ok(Self(folder, held));
            }
        }
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.0
    }

    /// The folder that holds the scratch folders of all of this user's projects.
    pub(super) fn root(&self) -> &Path {
        self.0.parent().unwrap_or(&self.0)
    }

    /// Two runs in one project would share its rooms and its builds.
    pub(crate) fn run_lock(&self) -> PathBuf {
        self.0.join("run.lock")
    }

    /// For one test at a time.
    pub(crate) fn room(&self, name: &str) -> PathBuf {
        self.0.join(&files::sha256(name)[..12])
    }

    /// The first that is free.
    pub(super) fn slot(&self) -> Result<Slot> {
        let mut number = 0;
        loop {
            let path = self.0.join(format!("copy-{number}.lock"));
            let lock = File::create(&path).cannot("create", &path)?;
            if lock.try_lock().is_ok() {
                return Ok(Slot { folder: path.with_extension(""), _lock: lock });
            }
            number += 1;
        }
    }

    /// Removes the folder of every project that no process is using, this one's too.
    pub(crate) fn tidy(self) {
        let root = self.root().to_owned();
        drop(self);
        for folder in entries(&root).filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())) {
            if let Ok(held) = File::open(folder.path())
                && held.try_lock().is_ok()
                && held.metadata().is_ok_and(|folder| folder.nlink() > 0)
            {
                // What cannot be removed, such as a file that `sudo` made, only costs space.
                let _ = remove(&folder.path());
            }
        }
    }
}

/// A folder under `base` that only this user can enter. In containers, different users can have one number, so the
/// first name may be taken.
pub(crate) fn user_folder(base: &Path) -> Result<PathBuf> {
    let user = nix::unistd::geteuid().as_raw();
    for suffix in ["", "a", "b", "c", "d", "e", "f"] {
        let folder = base.join(format!("bootproof-{user}{suffix}"));
        DirBuilder::new().recursive(true).mode(0o700).create(&folder).cannot("create", &folder)?;
        if fs::symlink_metadata(&folder).is_ok_and(|found| found.is_dir() && found.uid() == user) {
            return Ok(folder);
        }
    }
    Err(Error::new(format!("{}/bootproof-{user} and the names after it are other users'", base.display()))
        .remedy("have their owners remove them"))
}
