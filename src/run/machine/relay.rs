//! Copies one of QEMU's output streams to our logs, and on to where the test sent it.

use std::fs::File;
use std::io::{self, ErrorKind, PipeReader, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use crate::host::descriptors::has_unread_bytes;
use crate::host::process::family::GRACE;

pub(crate) struct Relay {
    shared: Arc<RelayState>,
    thread: JoinHandle<()>,
}

struct RelayState {
    source: PipeReader,
    /// Something has been taken from the pipe, and may not have been passed on yet.
    is_busy: AtomicBool,
    /// Why some output was lost.
    failure: OnceLock<String>,
}

impl Relay {
    /// Also returns the end that QEMU writes to. Past `cap` bytes the logs stop growing.
    pub(crate) fn start(destination: OwnedFd, logs: Vec<File>, cap: u64) -> io::Result<(Self, OwnedFd)> {
        let (source, writer) = io::pipe()?;
        let shared =
            Arc::new(RelayState { source, is_busy: AtomicBool::new(false), failure: OnceLock::new() });
        let theirs = Arc::clone(&shared);
        let thread = std::thread::Builder::new().spawn(move || {
            if let Err(cause) = theirs.copy(destination.into(), logs, cap) {
                let _ = theirs.failure.set(cause.to_string());
            }
            theirs.is_busy.store(false, Ordering::SeqCst);
        })?;
        Ok((Self { shared, thread }, writer.into()))
    }

    /// Waits until all that has been written so far has been passed on, unless the reader has stopped reading.
    pub(crate) fn drain(&self) {
        let started = Instant::now();
        let is_behind =
            || has_unread_bytes(self.shared.source.as_fd()) || self.shared.is_busy.load(Ordering::SeqCst);
        while is_behind() && !self.thread.is_finished() && started.elapsed() < GRACE {
            std::thread::sleep(Duration::from_micros(100));
        }
    }

    pub(crate) fn failure(&self) -> Option<&String> {
        self.shared.failure.get()
    }
}

impl RelayState {
    fn copy(&self, destination: File, mut logs: Vec<File>, cap: u64) -> io::Result<()> {
        let (mut destination, mut buffer, mut total) = (Some(destination), vec![0; 64 << 10], 0);
        while total <= cap {
            self.is_busy.store(false, Ordering::SeqCst);
            wait_for(&self.source, PollFlags::POLLIN)?;
            self.is_busy.store(true, Ordering::SeqCst);
            let length = (&self.source).read(&mut buffer)?;
            if length == 0 {
                break;
            }
            total += length as u64;
            logs.iter_mut().try_for_each(|log| log.write_all(&buffer[..length]))?;
            match destination.as_mut().map(|file| write_patiently(file, &buffer[..length])) {
                // QEMU goes on when its reader has left, or its terminal has closed, and so does the log.
                Some(Err(cause))
                    if cause.kind() == ErrorKind::BrokenPipe
                        || cause.raw_os_error() == Some(Errno::EIO as i32) =>
                {
                    destination = None;
                }
                written => written.unwrap_or(Ok(()))?,
            }
        }
        Ok(())
    }
}

fn wait_for(file: impl AsFd, readiness: PollFlags) -> io::Result<()> {
    loop {
        match poll(&mut [PollFd::new(file.as_fd(), readiness)], PollTimeout::NONE) {
            Err(Errno::EINTR) => {}
            ready => return Ok(ready.map(drop)?),
        }
    }
}

/// QEMU makes its input non-blocking, and a terminal shares that with its output.
fn write_patiently(file: &mut File, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match file.write(bytes) {
            Err(cause) if cause.kind() == ErrorKind::WouldBlock => wait_for(&*file, PollFlags::POLLOUT)?,
            written => bytes = &bytes[written?..],
        }
    }
    Ok(())
}
