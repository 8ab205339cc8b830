//! A saved log, read in pieces of bounded size.
//!
//! Lines are numbered from 0 as grep sees them, so a NUL ends one. [`LogFile::shown_line`] gives an editor's number.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, FileTypeExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use super::form::newlines;
use crate::support::error::{Context, Error, Result};

pub(crate) const PIECE_BYTES: usize = 128 << 10;

pub(crate) struct LogFile {
    pub(crate) path: PathBuf,
    pub(crate) size: u64,
    file: File,
    /// Places that have been read, in order, so that going back to a line does not read all before it.
    places: Mutex<Vec<LogPosition>>,
}

/// An offset, and how many line ends come before it.
#[derive(Clone, Copy, Default)]
pub(crate) struct LogPosition {
    offset: u64,
    newlines: u64,
    nuls: u64,
}

impl LogPosition {
    pub(crate) fn line(self) -> u64 {
        self.newlines + self.nuls
    }

    pub(crate) fn offset(self) -> u64 {
        self.offset
    }

    fn past(self, text: &[u8]) -> Self {
        Self {
            offset: self.offset + text.len() as u64,
            newlines: self.newlines + newlines(text),
            nuls: self.nuls + memchr::memchr_iter(0, text).count() as u64,
        }
    }
}

impl LogFile {
    /// `None` if there is no such log.
    pub(crate) fn open(path: &Path) -> Result<Option<Self>> {
        let kind = match fs::metadata(path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
            metadata => metadata.cannot("read", path)?.file_type(),
        };
        let streamed =
            kind.is_fifo() || fs::canonicalize(path).is_ok_and(|real| real == Path::new("/dev/null"));
        if !kind.is_file() && !streamed {
            let what = if kind.is_dir() { "a folder" } else { "a device or socket" };
            return Err(Error::new(format!("{} is {what}, not a log", path.display()))
                .remedy("name a file, a pipe or /dev/null"));
        }
        let mut file = File::open(path).cannot("read", path)?;
        if streamed {
            let mut copy = tempfile::tempfile().cannot("keep a copy of", path)?;
            io::copy(&mut file, &mut copy).cannot("keep a copy of", path)?;
            file = copy;
        }
        let size = file.metadata().cannot("read", path)?.len();
        Ok(Some(Self { path: path.to_owned(), size, file, places: Mutex::new(vec![LogPosition::default()]) }))
    }

    /// Fewer bytes at the end of the log.
    pub(crate) fn bytes(&self, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; self.size.saturating_sub(offset).min(length as u64) as usize];
        self.file.read_exact_at(&mut bytes, offset)?;
        Ok(bytes)
    }

    /// Reads on from `place` and moves it. The piece is empty at the end of the log.
    pub(crate) fn piece(&self, place: &mut LogPosition) -> io::Result<Vec<u8>> {
        let piece = self.bytes(place.offset, PIECE_BYTES)?;
        *place = place.past(&piece);
        let mut places = self.places();
        if places.last().is_some_and(|last| last.offset < place.offset) {
            places.push(*place);
        }
        Ok(piece)
    }

    /// Hands on the whole log, piece by piece.
    pub(crate) fn stream(&self, mut take: impl FnMut(&[u8])) -> Result<()> {
        let mut place = LogPosition::default();
        while place.offset < self.size {
            take(&self.piece(&mut place).cannot("read", &self.path)?);
        }
        Ok(())
    }

    /// The file for another process to read. Only one may use it at a time.
    pub(crate) fn handle_at(&self, place: LogPosition) -> io::Result<File> {
        let mut file = self.file.try_clone()?;
        file.seek(SeekFrom::Start(place.offset))?;
        Ok(file)
    }

    /// Where a line starts, or the end of the log.
    pub(crate) fn start_of(&self, line: u64) -> io::Result<LogPosition> {
        let mut place = self.last_place(|place| place.line() < line);
        while place.line() < line && place.offset < self.size {
            let start = place;
            let piece = self.piece(&mut place)?;
            if place.line() >= line {
                let end = memchr::memchr2_iter(b'\n', 0, &piece).nth((line - start.line() - 1) as usize);
                return Ok(start.past(&piece[..end.map_or(0, |end| end + 1)]));
            }
        }
        Ok(place)
    }

    /// The number that an editor gives the line, from 1.
    pub(crate) fn shown_line(&self, line: u64) -> Result<u64> {
        Ok(self.start_of(line).cannot("read", &self.path)?.newlines + 1)
    }

    /// The number that an editor gives the line that holds this byte.
    pub(crate) fn shown_line_at(&self, offset: u64) -> Result<u64> {
        let mut place = self.last_place(|place| place.offset <= offset);
        while offset - place.offset >= PIECE_BYTES as u64 {
            self.piece(&mut place).cannot("read", &self.path)?;
        }
        let rest = self.bytes(place.offset, (offset - place.offset) as usize).cannot("read", &self.path)?;
        Ok(place.past(&rest).newlines + 1)
    }

    fn last_place(&self, early_enough: impl Fn(&LogPosition) -> bool) -> LogPosition {
        let places = self.places();
        places[places.partition_point(early_enough).saturating_sub(1)]
    }

    fn places(&self) -> MutexGuard<'_, Vec<LogPosition>> {
        self.places.lock().expect("no reader panics")
    }
}
