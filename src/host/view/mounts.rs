//! Lays private layers over folders, inside a mount namespace.

use std::ffi::{CString, OsStr};
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use nix::fcntl::{OFlag, open};
use nix::mount::{MsFlags, mount};
use nix::sys::stat::Mode;

use crate::support::error::{Context, Result};
use crate::support::folders::entries;

/// A file or folder that stays within reach after something is mounted over it.
pub(crate) struct Handle(OwnedFd);

impl Handle {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        open(path, OFlag::O_PATH | OFlag::O_CLOEXEC, Mode::empty())
            .map(Self)
            .map_err(io::Error::from)
            .cannot("open", path)
    }

    /// It has none of the characters that mount options reserve, and is short enough for a socket's address.
    pub(crate) fn path(&self) -> PathBuf {
        self.path_in("self")
    }

    /// As the process with this number, which holds the handle, offers it to others.
    pub(crate) fn path_in(&self, process: &str) -> PathBuf {
        format!("/proc/{process}/fd/{}", self.0.as_raw_fd()).into()
    }
}

fn bind(source: &Path, place: &Path, more: MsFlags) -> io::Result<()> {
    Ok(mount(Some(source), place, None::<&str>, MsFlags::MS_BIND | more, None::<&str>)?)
}

pub(crate) fn cover(place: &Path, with: &Path) -> Result<()> {
    bind(with, place, MsFlags::MS_REC).cannot("mount over", place)
}

/// The mount points of this namespace.
pub(super) struct MountPoints(Vec<PathBuf>);

impl MountPoints {
    pub(super) fn read() -> Self {
        let table = fs::read("/proc/self/mountinfo").unwrap_or_default();
        let escapes = [(r"\040", " "), (r"\011", "\t"), (r"\012", "\n"), (r"\134", r"\")];
        let point = |line: &[u8]| {
            let field = line.split_str(" ").nth(4)?.to_vec();
            let plain = escapes.iter().fold(field, |text, (escape, plain)| text.replace(escape, plain));
            Some(PathBuf::from(OsStr::from_bytes(&plain)))
        };
        Self(table.lines().filter_map(point).collect())
    }

    pub(super) fn has(&self, path: &Path) -> bool {
        self.0.iter().any(|point| point == path)
    }

    /// An overlay would hide what is mounted inside its folder.
    pub(super) fn any_inside(&self, folder: &Path) -> bool {
        self.0.iter().any(|point| point != folder && point.starts_with(folder))
    }
}

/// Shows the `lower` folders at `place`, the first on top, and sends every write to `upper`.
pub(super) fn overlay(lower: &[PathBuf], place: &Path, upper: &Path, unprivileged: bool) -> io::Result<()> {
    let work = upper.with_extension("work");
    fs::create_dir_all(upper)?;
    fs::create_dir(&work)?;
    // The top folder takes its mode and its date from the upper layer.
    let original = fs::metadata(&lower[0])?;
    File::open(upper)?.set_modified(original.modified()?)?;
    fs::set_permissions(upper, original.permissions())?;
    // Without `volatile`, leaving a view would flush the whole file system.
    let options = format!(
        "lowerdir={},upperdir={},workdir={},volatile",
        Vec::from_iter(lower.iter().map(|folder| folder.to_string_lossy())).join(":"),
        upper.display(),
        work.display()
    );
    let attempt = |more: &str| -> io::Result<()> {
        let options = CString::new(format!("{options},{more}"))?;
        Ok(mount(Some("overlay"), place, Some("overlay"), MsFlags::empty(), Some(&*options))?)
    };
    // Root in a container's user namespace has no more rights here than any other user.
    if unprivileged {
        attempt("userxattr")
    } else {
        attempt("redirect_dir=on").or_else(|_| attempt("userxattr"))
    }
}

/// Where no overlay can be had: new files at the top of `place` are private, and so are its plain files, the
/// large ones only with `takes_large_files`. What else it held stays shared.
pub(super) fn shallow_copy(lower: &Path, place: &Path, top: &Path, takes_large_files: bool) -> Result<()> {
    const SMALL: u64 = 1 << 20;
    fs::create_dir_all(top).cannot("create", top)?;
    for entry in entries(lower) {
        let (source, copy) = (entry.path(), top.join(entry.file_name()));
        // An entry may be another user's, or may be gone already. The test could not have used it either.
        let _ = entry.metadata().and_then(|metadata| match metadata.file_type() {
            kind if kind.is_symlink() => std::os::unix::fs::symlink(fs::read_link(&source)?, &copy),
            kind if kind.is_dir() => {
                fs::create_dir(&copy).and_then(|()| bind(&source, &copy, MsFlags::MS_REC))
            }
            kind if kind.is_file() && (takes_large_files || metadata.len() <= SMALL) => {
                fs::copy(&source, &copy)?;
                File::open(&copy)?.set_modified(metadata.modified()?)
            }
            _ => File::create(&copy).and_then(|_| bind(&source, &copy, MsFlags::empty())),
        });
    }
    cover(place, top)
}
