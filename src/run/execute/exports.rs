//! Keeps the logs and reports that a test wrote, which would otherwise vanish with its view.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::host::view::View;
use crate::support::error::Result;
use crate::support::folders::{create_folder, duplicate};

/// In the attempt's folder.
const FOLDER: &str = "files";

/// Sources and objects are left out, because the copies lie in the project, where a Makefile's `find` could meet them.
const EXTENSIONS: [&str; 22] = [
    "csv", "diff", "err", "errors", "htm", "html", "info", "json", "jsonl", "junit", "lcov", "log", "md",
    "out", "output", "pcap", "png", "ppm", "result", "tap", "txt", "xml",
];

const MOST_FILES: usize = 500;
const MOST_BYTES: u64 = 64 << 20;

/// Returns the copies, relative to `attempt`.
pub(super) fn export(view: &View, attempt: &Path) -> Result<Vec<PathBuf>> {
    let is_a_tools_own = |part: &std::ffi::OsStr| {
        part.as_encoded_bytes().starts_with(b".") || part.as_encoded_bytes().starts_with(b"CMake")
    };
    let mut written =
        Vec::from_iter(view.written().into_iter().filter(|name| !name.iter().any(is_a_tools_own)));
    written.sort();
    let (mut exports, mut room) = (Vec::new(), MOST_BYTES);
    for name in written {
        let source = view.project.join(&name);
        let size = fs::metadata(&source).map_or(u64::MAX, |file| file.len());
        if exports.len() < MOST_FILES && size <= room && name.to_str().is_some() && is_report(&source, size) {
            let export = Path::new(FOLDER).join(name);
            create_folder(attempt.join(&export).parent().unwrap_or(attempt))?;
            duplicate(&source, &attempt.join(&export))?;
            room -= size;
            exports.push(export);
        }
    }
    Ok(exports)
}

/// A report is known by any of its extensions, as in `xv6.out.sleep`, or is a small text with none.
fn is_report(path: &Path, size: u64) -> bool {
    const LARGEST_UNNAMED: u64 = 1 << 20;
    let mut start = Vec::new();
    if fs::File::open(path).and_then(|file| file.take(LARGEST_UNNAMED).read_to_end(&mut start)).is_err() {
        return false;
    }
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let extensions = Vec::from_iter(name.split('.').skip(1));
    let is_text = !start.is_empty() && !start.contains(&0);
    let is_known = |extension: &&str| EXTENSIONS.contains(extension);
    match extensions.split_last() {
        // `a.out` and its like are programs.
        Some((last, _)) if is_known(last) => !start.starts_with(b"\x7fELF"),
        Some((_, others)) => is_text && others.iter().any(|extension| ["log", "out"].contains(extension)),
        None => is_text && size <= LARGEST_UNNAMED,
    }
}
