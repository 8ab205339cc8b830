//! Remembers what is slow to learn about a file, for as long as the file is untouched.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use nix::errno::Errno;
use nix::unistd::{Whence, lseek};
use sha2::{Digest, Sha256};

use crate::support::clock::now;
use crate::support::error::{Context, Result};
use crate::support::files;
use crate::support::folders::{Stamp, has_large_holes};

/// A smaller file is hashed in less time than remembering it takes.
pub(super) const WORTH_REMEMBERING: u64 = 16 << 10;

/// Every test reads the whole list, so past this size the next run starts a new one.
const LARGEST_LIST: u64 = 256 << 10;

/// One list for all tests. Each line has a subject, a file's stamp, a tab and what was learnt.
#[derive(Clone)]
pub(crate) struct Digests {
    list: PathBuf,
    /// In a view: how the file was stamped that ended the builds which every test shares.
    pub(crate) tests_began: Option<Stamp>,
    known: Rc<OnceCell<RefCell<HashMap<String, String>>>>,
}

/// A file that changed a moment ago can change again within one step of the filesystem's clock.
fn is_settled(stamp: &Stamp) -> bool {
    let (seconds, nanoseconds) = stamp.changed;
    let step = if nanoseconds == 0 { 2000 } else { 20 };
    seconds * 1000 + nanoseconds / 1_000_000 + step < now() as i64
}

impl Digests {
    pub(crate) fn in_folder(work_folder: &Path) -> Self {
        Self { list: work_folder.join("digests.txt"), tests_began: None, known: Rc::default() }
    }

    fn known(&self) -> &RefCell<HashMap<String, String>> {
        self.known.get_or_init(|| {
            let text = fs::read_to_string(&self.list).unwrap_or_default();
            // A line counts only with its last tab, since its writer may have been killed.
            let entries = text.lines().filter_map(|line| line.strip_suffix('\t')?.split_once('\t'));
            RefCell::new(entries.map(|(key, value)| (key.into(), value.into())).collect())
        })
    }

    /// What is learnt must be one line, without a tab.
    pub(crate) fn remember(
        &self,
        subject: &str,
        path: &Path,
        learn: impl FnOnce() -> Result<String>,
    ) -> Result<String> {
        self.remember_as(subject, path, Stamp::new(&fs::metadata(path).cannot("read", path)?), learn)
    }

    fn remember_as(
        &self,
        subject: &str,
        path: &Path,
        stamp: Stamp,
        learn: impl FnOnce() -> Result<String>,
    ) -> Result<String> {
        let key = format!("{subject} {stamp}");
        if let Some(value) = self.known().borrow().get(&key) {
            return Ok(value.clone());
        }
        let is_the_views_own = self.is_the_views_own(path, &stamp);
        let (settled, value) = (is_settled(&stamp), learn()?);
        if settled && Stamp::of(path) == Some(stamp) {
            if !is_the_views_own {
                let list = File::options().append(true).create(true).open(&self.list);
                // What is not written down is only learnt again.
                let _ = list.and_then(|mut list| list.write_all(format!("\n{key}\t{value}\t").as_bytes()));
            }
            self.known().borrow_mut().insert(key, value.clone());
        }
        Ok(value)
    }

    /// An overlay shows a file that a test has written over under the real file's inode. Two tests that write as much
    /// to it within one step of the clock give it one stamp, so neither may tell the other what it holds.
    fn is_the_views_own(&self, path: &Path, stamp: &Stamp) -> bool {
        let device = |path: &Path| Some(path.metadata().ok()?.dev());
        self.tests_began.as_ref().is_some_and(|began| stamp.changed >= began.changed)
            && device(path) != self.list.parent().and_then(device)
    }

    /// The file's SHA-256, or for one with large holes a digest of the rest, which begins with `sparse-`.
    pub(crate) fn of(&self, path: &Path) -> Result<String> {
        self.of_file(path, &fs::metadata(path).cannot("read", path)?)
    }

    /// The same, for a file that has just been looked at.
    pub(super) fn of_file(&self, path: &Path, file: &fs::Metadata) -> Result<String> {
        match file {
            small if small.len() < WORTH_REMEMBERING => files::sha256_of_file(path),
            large if has_large_holes(large) => self
                .remember_as("sparse", path, Stamp::new(file), || without_holes(path).cannot("read", path)),
            _ => self.remember_as("sha256", path, Stamp::new(file), || files::sha256_of_file(path)),
        }
    }

    pub(crate) fn prune(&self) {
        if self.list.metadata().is_ok_and(|list| list.len() > LARGEST_LIST) {
            let _ = fs::remove_file(&self.list);
        }
    }
}

/// Covers the length, and each block that is not all zeros with its place. So it does not depend on where the file
/// system has put the holes.
fn without_holes(path: &Path) -> io::Result<String> {
    const BLOCK: u64 = 4096;
    let file = File::open(path)?;
    let length = file.metadata()?.len();
    let mut hasher = Sha256::new_with_prefix(length.to_le_bytes());
    let (mut buffer, mut offset) = (vec![0; 64 * BLOCK as usize], 0);
    loop {
        offset = match lseek(&file, u64::cast_signed(offset), Whence::SeekData) {
            Err(Errno::ENXIO) => return Ok(format!("sparse-{:x}", hasher.finalize())),
            data => data?.cast_unsigned() / BLOCK * BLOCK,
        };
        let wanted = buffer.len().min((length - offset) as usize);
        file.read_exact_at(&mut buffer[..wanted], offset)?;
        for block in buffer[..wanted].chunks(BLOCK as usize) {
            if block.iter().any(|byte| *byte != 0) {
                hasher.update(offset.to_le_bytes());
                hasher.update(block);
            }
            offset += block.len() as u64;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_test_has_written_in_its_view_is_not_remembered_for_the_others() {
        let (work, view) = (tempfile::tempdir().unwrap(), tempfile::tempdir_in("/dev/shm").unwrap());
        let written = |path: PathBuf| {
            fs::write(&path, "").unwrap();
            std::thread::sleep(std::time::Duration::from_millis(50));
            path
        };
        let (earlier, mark) = (written(view.path().join("earlier")), written(work.path().join("mark")));
        let (own, stored) = (written(view.path().join("own")), written(work.path().join("stored")));
        let learnt = |answer: &str| {
            let digests = Digests { tests_began: Stamp::of(&mark), ..Digests::in_folder(work.path()) };
            [&earlier, &own, &stored]
                .map(|path| digests.remember("text", path, || Ok(answer.into())).unwrap())
        };
        learnt("first");
        assert_eq!(learnt("second"), ["first", "second", "first"]);
    }

    #[test]
    fn a_sparse_digest_follows_the_bytes_and_not_the_holes() {
        let folder = tempfile::tempdir().unwrap();
        let digest = |writes: &[(u64, u8)]| {
            let path = folder.path().join("disk");
            let file = File::create(&path).unwrap();
            file.set_len((1 << 30) + 5).unwrap();
            writes.iter().for_each(|(offset, byte)| file.write_all_at(&[*byte], *offset).unwrap());
            without_holes(&path).unwrap()
        };
        assert_eq!(digest(&[(9000, 1)]), digest(&[(9000, 1), (1 << 20, 0), (1 << 30, 0)]));
        assert_ne!(digest(&[(9000, 1)]), digest(&[(9000 + 4096, 1)]));
        assert_ne!(digest(&[]), digest(&[((1 << 30) + 4, 1)]));
    }
}
