//! Remembers what is slow to learn about a file, for as long as the file is untouched.

use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rustix::fs::{SeekFrom, seek};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::support::clock::now;
use crate::support::error::{Context, Result};
use crate::support::files;
use crate::support::folders::{Stamp, create_folder, entries, has_large_holes, read_json};

/// A smaller file is hashed in less time than remembering it takes.
const WORTH_REMEMBERING: u64 = 256 << 10;

#[derive(Serialize, Deserialize)]
struct Stamped<T> {
    path: PathBuf,
    stamp: Stamp,
    value: T,
}

#[derive(Clone)]
pub(crate) struct Digests(PathBuf);

/// A file that changed a moment ago can change again within one step of the filesystem's clock.
fn is_settled(stamp: &Stamp) -> bool {
    let (seconds, nanoseconds) = stamp.changed;
    let step = if nanoseconds == 0 { 2000 } else { 20 };
    seconds * 1000 + nanoseconds / 1_000_000 + step < now() as i64
}

impl Digests {
    pub(crate) fn in_folder(work_folder: &Path) -> Self {
        Self(work_folder.join("digests"))
    }

    pub(crate) fn remember<T: Serialize + DeserializeOwned>(
        &self,
        subject: &str,
        path: &Path,
        learn: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let stamp = Stamp::new(&fs::metadata(path).cannot("read", path)?);
        let file = self.0.join(format!("{}.{subject}", &files::sha256(path.as_os_str().as_bytes())[..32]));
        if let Ok(entry) = read_json::<Stamped<T>>(&file)
            && entry.stamp == stamp
        {
            return Ok(entry.value);
        }
        let settled = is_settled(&stamp);
        let entry = Stamped { path: path.to_owned(), stamp, value: learn()? };
        if settled && let Ok(text) = serde_json::to_vec(&entry) {
            // A reader that meets half an entry, or none, only learns the value again.
            let _ = create_folder(&self.0).map(|()| fs::write(&file, text));
        }
        Ok(entry.value)
    }

    /// The file's SHA-256, or for one with large holes a digest of the rest, which begins with `sparse-`.
    pub(crate) fn of(&self, path: &Path) -> Result<String> {
        match fs::metadata(path).cannot("read", path)? {
            small if small.len() < WORTH_REMEMBERING => files::sha256_of_file(path),
            large if has_large_holes(&large) => {
                self.remember("sparse", path, || without_holes(path).cannot("read", path))
            }
            _ => self.remember("sha256", path, || files::sha256_of_file(path)),
        }
    }

    /// Forgets files that are gone.
    pub(crate) fn prune(&self) {
        for file in entries(&self.0).map(|entry| entry.path()) {
            if read_json::<Stamped<IgnoredAny>>(&file).is_ok_and(|entry| !entry.path.exists()) {
                // Another run may have got there first.
                let _ = fs::remove_file(file);
            }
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
        offset = match seek(&file, SeekFrom::Data(offset)) {
            Err(rustix::io::Errno::NXIO) => return Ok(format!("sparse-{:x}", hasher.finalize())),
            data => data? / BLOCK * BLOCK,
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
