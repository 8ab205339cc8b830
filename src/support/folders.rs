//! Makes, fills and clears the folders that bootproof owns.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::error::{Context, Error, Result};
use super::files;

/// A file's identity and times. It changes whenever the file does, because no program can set `changed` back.
#[derive(Clone, Debug, PartialEq, Serialize, serde::Deserialize)]
pub(crate) struct Stamp {
    inode: u64,
    size: u64,
    modified: (i64, i64),
    pub(crate) changed: (i64, i64),
}

impl Stamp {
    pub(crate) fn new(metadata: &Metadata) -> Self {
        Self {
            inode: metadata.ino(),
            size: metadata.size(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        }
    }

    pub(crate) fn of(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().as_ref().map(Self::new)
    }
}

impl std::fmt::Display for Stamp {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { inode, size, modified, changed } = self;
        write!(out, "{inode} {size} {}.{} {}.{}", modified.0, modified.1, changed.0, changed.1)
    }
}

pub(crate) fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    files::replace(path, &serde_json::to_vec(value).cannot("write", path)?)
}

/// Writes a file that no one reads meanwhile. The old one is removed first, because truncating a file or renaming
/// over it makes ext4 write it to disk at once.
pub(crate) fn write_json_afresh(path: &Path, value: &impl Serialize) -> Result<()> {
    remove(path)?;
    fs::write(path, serde_json::to_vec(value).cannot("write", path)?).cannot("write", path)
}

pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_slice(&fs::read(path).cannot("read", path)?).cannot("read", path)
}

/// Creates an empty log that several processes can append to.
pub(crate) fn create_log(path: &Path) -> Result<File> {
    remove(path)?;
    File::options().append(true).create(true).open(path).cannot("write", path)
}

pub(crate) fn create_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).cannot("create", path)
}

pub(crate) fn create_link(target: &Path, link: &Path) -> Result<()> {
    std::os::unix::fs::symlink(target, link).cannot("create", link)
}

/// Removes a file or a folder of ours, if it is there. A symbolic link is removed, and never followed.
pub(crate) fn remove(path: &Path) -> Result<()> {
    match fs::symlink_metadata(path) {
        Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            unlock(path);
            fs::remove_dir_all(path)
        }),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
    .cannot("remove", path)
}

/// Makes a tree removable. A test, or the kernel's overlay, may leave folders that even their owner cannot enter.
fn unlock(folder: &Path) {
    let _ = fs::set_permissions(folder, Permissions::from_mode(0o700));
    let folders = entries(folder).filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    folders.for_each(|entry| unlock(&entry.path()));
}

/// One that is there stays, since making and removing a folder costs as much as several files do.
pub(crate) fn empty_folder(path: &Path) -> Result<()> {
    let is_there =
        path.symlink_metadata().is_ok_and(|folder| folder.is_dir() && folder.mode() & 0o700 == 0o700);
    if is_there && keep_only(path, &BTreeSet::new()).is_ok() {
        return Ok(());
    }
    remove(path)?;
    create_folder(path)
}

/// Lists a folder's entries. A folder that cannot be read has none.
pub(crate) fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

pub(crate) fn keep_only(folder: &Path, names: &BTreeSet<OsString>) -> Result<()> {
    entries(folder)
        .filter(|entry| !names.contains(&entry.file_name()))
        .try_for_each(|entry| remove(&entry.path()))
}

/// Whether most of a large file takes no space.
pub(crate) fn has_large_holes(metadata: &Metadata) -> bool {
    metadata.len() > metadata.blocks() * 512 + (8 << 20)
}

/// Copies to a new file, as a reflink if the filesystem can. A large sparse disk stays sparse.
pub(crate) fn duplicate(source: &Path, destination: &Path) -> Result<()> {
    if has_large_holes(&fs::metadata(source).cannot("read", source)?) {
        // `cp` has other descriptors than we have, so it must name ours by our process id.
        let ours = fs::canonicalize("/proc/self").unwrap_or_default();
        let [from, to] = [source, destination]
            .map(|path| path.strip_prefix("/proc/self").map_or(path.into(), |rest| ours.join(rest)));
        let copy = duct::cmd!("cp", "--reflink=auto", "--sparse=always", from, to);
        return copy.run().map(drop).cannot("copy", source);
    }
    fs::copy(source, destination).map(drop).cannot("copy", source)
}

/// Resolves links and `..` in as much of an absolute path as exists. The rest is kept as written.
pub(crate) fn resolved(path: &Path) -> PathBuf {
    match (fs::canonicalize(path), path.parent(), path.components().next_back()) {
        (Ok(real), ..) => real,
        (_, Some(parent), Some(Component::ParentDir)) => resolved(parent).parent().unwrap_or(parent).into(),
        (_, Some(parent), Some(last)) => resolved(parent).join(last),
        _ => path.to_owned(),
    }
}

/// Gives a finished log, which no one writes to any more, a second name.
pub(crate) fn share(source: &Path, destination: &Path) -> Result<()> {
    remove(destination)?;
    fs::hard_link(source, destination).or_else(|_| duplicate(source, destination))
}

/// Copies a plain file with its date and mode, or a symbolic link as it is.
pub(crate) fn copy_with_date(source: &Path, destination: &Path) -> Result<()> {
    if let Ok(target) = fs::read_link(source) {
        return create_link(&target, destination);
    }
    // Reading a FIFO would wait for ever.
    if !source.is_file() {
        return Err(Error::new(format!("cannot copy {}: it is not a plain file", source.display())));
    }
    duplicate(source, destination)?;
    let date = || {
        let (original, copy) = (fs::metadata(source)?, File::open(destination)?);
        copy.set_modified(original.modified()?)?;
        copy.set_permissions(original.permissions())
    };
    date().cannot("date", destination)
}

/// Nothing, of anything but a file that can be read. Opening a FIFO would wait for ever.
pub(crate) fn start_of(path: &Path, bytes: u64) -> Vec<u8> {
    let mut start = Vec::new();
    let _ =
        path.is_file().then(|| File::open(path).and_then(|file| file.take(bytes).read_to_end(&mut start)));
    start
}

/// Empty where the file cannot be read.
pub(crate) fn end_of(path: &Path, bytes: u64) -> Vec<u8> {
    let mut end = Vec::new();
    let _ = File::open(path).and_then(|mut file| {
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(bytes)))?;
        file.take(bytes).read_to_end(&mut end)
    });
    end
}
