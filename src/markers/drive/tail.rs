//! Reads a log as it grows, holding only what has not been searched.

use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::time::Instant;

use crate::markers::matching::form::{end_lines_at_nul, newlines};
use crate::support::error::{Context, Result};

/// The most that one poll reads of a log, so that a flood cannot hold up the caller.
const READ_BYTES: u64 = 4 << 20;
/// How much of one line is watched.
pub(super) const LINE_BYTES: usize = 1 << 20;

pub(super) fn complete_lines(text: &[u8]) -> &[u8] {
    &text[..memchr::memrchr(b'\n', text).map_or(0, |end| end + 1)]
}

/// The unread end of a growing log.
pub(super) struct Tail {
    path: Option<PathBuf>,
    pub(super) exists: bool,
    pub(super) offset: u64,
    /// From the start of line `line`.
    pub(super) text: Vec<u8>,
    pub(super) line: u64,
    /// Each ends a line for grep, and not for an editor.
    pub(super) nuls: u64,
    /// Line `line` is too long, and `text` holds only its start.
    cut: bool,
    pub(super) grew: Option<Instant>,
}

impl Tail {
    pub(super) fn new(path: Option<PathBuf>) -> Self {
        Self { path, exists: false, offset: 0, text: Vec::new(), line: 0, nuls: 0, cut: false, grew: None }
    }

    /// Returns the new bytes, as the log has them.
    pub(super) fn grow(&mut self) -> Result<Vec<u8>> {
        let Some(path) = &self.path else { return Ok(Vec::new()) };
        let size = match path.metadata() {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            metadata => metadata.cannot("read", path)?.len(),
        };
        self.exists = true;
        if size <= self.offset {
            return Ok(Vec::new());
        }
        let mut piece = vec![0; (size - self.offset).min(READ_BYTES) as usize];
        let length =
            File::open(path).and_then(|file| file.read_at(&mut piece, self.offset)).cannot("read", path)?;
        piece.truncate(length);
        self.offset += length as u64;
        self.grew = Some(Instant::now());
        let bytes = piece.clone();
        self.nuls += memchr::memchr_iter(0, &bytes).count() as u64;
        end_lines_at_nul(&mut piece);
        self.cut = self.text.len() >= LINE_BYTES;
        let skipped = if self.cut { memchr::memchr(b'\n', &piece).unwrap_or(length) } else { 0 };
        self.text.extend_from_slice(&piece[skipped..]);
        Ok(bytes)
    }

    pub(super) fn is_cut(&self, line: u64) -> bool {
        self.cut && line == self.line
    }

    pub(super) fn drop_complete_lines(&mut self) {
        self.line += newlines(&self.text);
        self.text.drain(..complete_lines(&self.text).len());
    }
}
