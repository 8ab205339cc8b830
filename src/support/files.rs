//! Reads, replaces and hashes files, with errors that name the file.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::Path;

use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use crate::support::error::{Context, Error, Result, nearest};

/// No larger Makefile, registry, marker set or settings file is read.
pub(crate) const MAX_FILE_BYTES: u64 = 16 << 20;

pub(crate) fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    // Most of these files are small, and then take one call to read.
    let mut bytes = Vec::with_capacity(4096);
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .cannot("read", path)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(Error::new(format!(
            "{} is past the limit of {} MiB",
            path.display(),
            MAX_FILE_BYTES >> 20
        ))
        .remedy("check that it is the right file, or split it"));
    }
    Ok(bytes)
}

pub(crate) fn read_text(path: &Path) -> Result<String> {
    String::from_utf8(read_bytes(path)?).map_err(|cause| {
        Error::new("the file is not UTF-8")
            .in_text(path, &String::from_utf8_lossy(cause.as_bytes()), cause.utf8_error().valid_up_to())
            .remedy("save it as UTF-8")
    })
}

/// Like [`read_text`], but refuses a FIFO, whose opening would wait for a writer that may never come. The pipe of
/// `<(command)` has its writer already, and is told apart by having no real path.
pub(crate) fn read_text_without_waiting(path: &Path) -> Result<String> {
    if fs::metadata(path).is_ok_and(|found| found.file_type().is_fifo()) && fs::canonicalize(path).is_ok() {
        return Err(
            Error::new(format!("{} is a FIFO", path.display())).remedy("put a plain file in its place")
        );
    }
    read_text(path)
}

pub(crate) fn parse_toml<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T> {
    toml::from_str(text).map_err(|cause: toml::de::Error| {
        let error =
            Error::new(cause.message()).in_text(path, text, cause.span().map_or(0, |span| span.start));
        // serde writes: unknown field `typed`, expected one of `a`, `b`
        let mut quoted = cause.message().split('`').skip(1).step_by(2);
        match quoted.next().and_then(|typed| nearest(typed, quoted)) {
            Some(meant) => error.remedy(format!("did you mean `{meant}`?")),
            None => error,
        }
    })
}

/// Replaces the file in one step, so that no reader sees half of it. Equal content keeps its timestamp.
pub(crate) fn replace(path: &Path, content: &[u8]) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == content) {
        return Ok(());
    }
    // The path is resolved so that a symbolic link is written through, and not replaced.
    let destination = fs::canonicalize(path).or_else(|_| std::path::absolute(path)).cannot("write", path)?;
    let write = || -> io::Result<()> {
        let folder = destination.parent().unwrap_or(Path::new("/"));
        fs::create_dir_all(folder)?;
        let mut file =
            tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
        file.write_all(content)?;
        file.persist(&destination)?;
        Ok(())
    };
    write().cannot("write", path)
}

pub(crate) fn sha256(bytes: impl AsRef<[u8]>) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

pub(crate) fn sha256_of_file(path: &Path) -> Result<String> {
    let mut hasher = Sha256::new();
    File::open(path)
        .and_then(|file| io::copy(&mut io::BufReader::with_capacity(64 << 10, file), &mut hasher))
        .cannot("read", path)?;
    Ok(format!("{:x}", hasher.finalize()))
}
