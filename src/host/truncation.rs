//! Tells whether a file has been truncated since some moment, even if it has been given the same content again.
//!
//! A page of a private mapping that has been written to is this process's own, and the file never sees it. Truncating
//! the file is the one thing that takes such a page away.

use std::fs::File;
use std::io::{self, Read, Write};
use std::num::NonZeroUsize;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::ptr::NonNull;

use nix::libc;
use nix::sys::mman::{MapFlags, ProtFlags, mmap, munmap};

const MARK: &[u8] = b"\0no log begins with this\0";
const LENGTH: NonZeroUsize = NonZeroUsize::new(MARK.len()).unwrap();

pub(crate) struct TruncationWatch {
    page: NonNull<libc::c_void>,
}

impl TruncationWatch {
    /// For a file that is not empty.
    pub(crate) fn new(path: &Path) -> io::Result<Self> {
        // In an overlay, only opening it for writing gives the very file that a later writer will get.
        let file = File::options().read(true).write(true).open(path)?;
        let access = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
        // SAFETY: the kernel chooses the address, so no memory that is in use is touched.
        let page = unsafe { mmap(None, LENGTH, access, MapFlags::MAP_PRIVATE, &file, 0) }?;
        let (watch, (reader, mut writer)) = (Self { page }, io::pipe()?);
        writer.write_all(MARK)?;
        // SAFETY: the page is ours. The kernel does the copying, so a page that has gone is an error and no SIGBUS.
        match unsafe { libc::read(reader.as_raw_fd(), page.as_ptr(), MARK.len()) } {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok(watch),
        }
    }

    pub(crate) fn was_truncated(&self) -> io::Result<bool> {
        let ((mut reader, writer), mut seen) = (io::pipe()?, Vec::new());
        // SAFETY: as in `new`. A page that has gone leaves the pipe empty.
        unsafe { libc::write(writer.as_raw_fd(), self.page.as_ptr(), MARK.len()) };
        drop(writer);
        reader.read_to_end(&mut seen).map(|_| seen != MARK)
    }
}

impl Drop for TruncationWatch {
    fn drop(&mut self) {
        // SAFETY: the page came from `mmap`, and nothing refers to it.
        let _ = unsafe { munmap(self.page, MARK.len()) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn appending_is_told_from_writing_the_same_again() {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(b"ready\n").unwrap();
        let watch = TruncationWatch::new(file.path()).unwrap();
        file.write_all(b"more\n").unwrap();
        assert!(!watch.was_truncated().unwrap());
        assert_eq!(std::fs::read(&file).unwrap(), b"ready\nmore\n");
        for text in ["", "ready\nmore\n"] {
            std::fs::write(&file, text).unwrap();
            assert!(watch.was_truncated().unwrap());
        }
    }
}
