//! Moves a machine's state to a file or from one, through the monitor.
//!
//! QEMU gets a socket, which every version takes. `exec:` would start a shell among the processes that are traced.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::thread::{Builder, JoinHandle};

use nix::sys::sendfile::sendfile;
use serde_json::json;

use super::monitor::Monitor;

/// With these options QEMU builds the machine, and waits for [`Migration::load`].
pub(crate) const AWAITING_A_STATE: [&str; 2] = ["-incoming", "defer"];

/// Names the socket, and the commands whose answer matters only if it is an error.
const NAME: &str = "migration";
const STATUS: &str = "migration status";

/// A state has about as many bytes as the guest has used, so small pieces would take thousands of calls.
const PIECE: usize = 1 << 20;

pub(crate) struct Migration {
    copier: Option<JoinHandle<io::Result<()>>>,
}

impl Migration {
    /// Stops the machine. Its disks are flushed by the time that the state is whole.
    pub(crate) fn save(monitor: &mut Monitor, file: File) -> io::Result<Self> {
        monitor.ask(NAME, "stop", json!({}));
        // The default is meant for a network.
        monitor.ask("", "migrate-set-parameters", json!({ "max-bandwidth": 1_u64 << 40 }));
        Self::start(monitor, "migrate", move |mut socket| {
            let mut file = BufWriter::with_capacity(PIECE, file);
            io::copy(&mut socket, &mut file).and_then(|_| file.flush())
        })
        .inspect_err(|_| monitor.go_on())
    }

    /// The machine is left stopped.
    pub(crate) fn load(monitor: &mut Monitor, file: File) -> io::Result<Self> {
        Self::start(monitor, "migrate-incoming", move |socket| {
            loop {
                match sendfile(&socket, &file, None, PIECE) {
                    Ok(0) => return Ok(()),
                    Ok(_) | Err(nix::errno::Errno::EINTR) => {}
                    Err(cause) => return Err(cause.into()),
                }
            }
        })
    }

    fn start(
        monitor: &mut Monitor,
        command: &str,
        copy: impl FnOnce(UnixStream) -> io::Result<()> + Send + 'static,
    ) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        let copier = Builder::new().spawn(move || copy(ours))?;
        monitor.hand_over(NAME, theirs.as_fd())?;
        monitor.ask(NAME, command, json!({ "uri": format!("fd:{NAME}") }));
        monitor.ask(STATUS, "query-migrate", json!({}));
        Ok(Self { copier: Some(copier) })
    }

    /// `None` while it is under way. The error is in QEMU's words.
    pub(crate) fn outcome(&mut self, monitor: &mut Monitor) -> Option<Result<(), String>> {
        if let Some(error) = monitor.take_error(NAME) {
            return Some(Err(error));
        }
        let answer = monitor.take_answer(STATUS)?;
        let has_ended = matches!(answer["status"].as_str(), Some("completed" | "failed" | "cancelled"));
        // QEMU closes the socket last, and takes no `cont` before that.
        let Some(copier) = self.copier.take_if(|copier| has_ended && copier.is_finished()) else {
            monitor.ask(STATUS, "query-migrate", json!({}));
            return None;
        };
        Some(match copier.join() {
            Ok(Err(cause)) => Err(cause.to_string()),
            Ok(Ok(())) if answer["status"] == "completed" => Ok(()),
            _ => Err(answer["error-desc"].as_str().unwrap_or("QEMU gives no reason").to_owned()),
        })
    }
}
