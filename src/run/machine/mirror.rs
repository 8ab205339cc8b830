//! Copies what one boot writes to a file, and nothing that the file held before.

use std::fs::{self, File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use nix::sys::statvfs::{Statvfs, statvfs};

use crate::host::truncation::TruncationWatch;
use crate::support::error::{Context, Result};
use crate::support::folders::Stamp;

/// QEMU ignores a failed write to a log, so with less room than this the log may be cut.
const LEAST_FREE_BYTES: u64 = 64 << 10;

pub(super) struct Mirror {
    pub(super) source: PathBuf,
    copy: PathBuf,
    earlier: Option<EarlierText>,
    /// Where this boot's part of the file begins.
    start: u64,
    copied: u64,
    /// How much of the copy comes from before the last power cut, or from a checkpoint.
    kept: u64,
}

/// The file as it stood before the boot. No option says for certain whether QEMU will keep its text, so that is observed.
struct EarlierText {
    file: Metadata,
    /// Without one, the text is taken to stay, so that it is never judged.
    watch: Option<TruncationWatch>,
}

impl EarlierText {
    /// How much of the file, as it is `now`, is this text.
    fn length_in(&self, now: &Metadata) -> io::Result<u64> {
        let is_gone = now.ino() != self.file.ino()
            || now.len() < self.file.len()
            || self.watch.as_ref().map_or(Ok(false), TruncationWatch::was_truncated)?;
        Ok(if is_gone { 0 } else { self.file.len() })
    }
}

impl Mirror {
    pub(super) fn new(source: PathBuf, copy: PathBuf) -> Self {
        let has_text = fs::metadata(&source).is_ok_and(|file| file.is_file() && file.len() > 0);
        let watch = has_text.then(|| TruncationWatch::new(&source).ok()).flatten();
        let earlier = fs::metadata(&source).ok().map(|file| EarlierText { file, watch });
        Self { source, copy, earlier, start: 0, copied: 0, kept: 0 }
    }

    pub(super) fn catch_up(&mut self, cap: u64) -> io::Result<()> {
        let Some(file) = fs::metadata(&self.source).ok().filter(Metadata::is_file) else { return Ok(()) };
        if let Some(earlier) = self.earlier.as_ref().filter(|_| self.copied == 0) {
            self.start = earlier.length_in(&file)?;
            // Nothing shows yet that QEMU has opened the file.
            if self.start == file.len() && Stamp::new(&file) == Stamp::new(&earlier.file) {
                return Ok(());
            }
        }
        if (self.copied == 0 || file.len() > self.start + self.copied) && self.copied <= cap {
            let mut source = File::open(&self.source)?;
            source.seek(SeekFrom::Start(self.start + self.copied))?;
            let mut copy = File::options().append(true).create(true).open(&self.copy)?;
            self.copied += io::copy(&mut source.take(cap + 1 - self.copied), &mut copy)?;
        }
        Ok(())
    }

    pub(super) fn is_out_of_room(&self) -> bool {
        let is_full = |disk: Statvfs| {
            disk.blocks() > 0 && disk.blocks_available() * disk.fragment_size() < LEAST_FREE_BYTES
        };
        statvfs(&self.source).is_ok_and(is_full)
    }

    /// Has the file copied afresh, since it may have been written over.
    pub(super) fn rewind(&mut self) -> Result<()> {
        if self.source.exists() && self.copied > 0 {
            let copy = File::options().write(true).open(&self.copy);
            copy.and_then(|copy| copy.set_len(self.kept)).cannot("write", &self.copy)?;
            self.copied = 0;
        }
        Ok(())
    }

    /// After a power cut, the next QEMU starts the file from its beginning.
    pub(super) fn restart(&mut self) -> Result<()> {
        if self.source.is_file() {
            File::create(&self.source).cannot("write", &self.source)?;
            (self.earlier, self.start, self.copied) = (None, 0, 0);
            self.keep_the_copy();
        }
        Ok(())
    }

    pub(super) fn keep_the_copy(&mut self) {
        self.kept = self.copy.metadata().map_or(0, |copy| copy.len());
    }

    /// The recipe's own checks must see what came before a power cut or a checkpoint too.
    pub(super) fn hand_back(self) -> Result<()> {
        if self.kept > 0 && self.source.is_file() {
            fs::copy(&self.copy, &self.source).cannot("write", &self.source)?;
        }
        Ok(())
    }
}
