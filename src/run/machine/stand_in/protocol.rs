//! What a stand-in and its keeper say to each other: lines of JSON on a socket, with descriptors beside them.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use nix::sys::socket::{getsockopt, sockopt};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::host::descriptors;
use crate::host::process::family;
use crate::host::trace::{self, Depth, ProcessId};
use crate::host::view::Handle;
use crate::run::record::HostNeed;
use crate::support::error::{Context, Result};

const SOCKET: &str = "keeper";

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    /// Comes with the stand-in's stdout and stderr.
    Launch(Launching),
    /// The test has called a program that cannot work in its view.
    NeedsHost(HostNeed),
    /// The test's first process waits to be traced. The answer says whether it is.
    Follow,
}

/// The test is about to start QEMU, or a script in its place.
#[derive(Serialize, Deserialize)]
pub(crate) struct Launching {
    /// The stand-in's folder in `/proc`.
    pub(crate) process: PathBuf,
    /// The name by which the program was called, then its arguments.
    pub(crate) argv: Vec<String>,
    /// The file that will be run, and the path that reports give it.
    pub(crate) executable: PathBuf,
    pub(crate) shown: PathBuf,
    pub(crate) is_script: bool,
    pub(crate) directory: PathBuf,
    /// Its input is something other than `/dev/null`.
    pub(crate) is_fed: bool,
    /// Digests of the variables that QEMU reads, and of all. No value is sent, since one may be a secret.
    pub(crate) qemu_environment: String,
    pub(crate) whole_environment: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Direction {
    /// Comes with a descriptor for each of `streams`.
    Start(Start),
    /// Comes with the saved stdout and stderr. With `timeout`, the boot was ended by that process of the recipe's.
    Replay { wait_status: i32, timeout: Option<PathBuf> },
}

/// The default starts the program untouched.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Start {
    /// In the place of the test's own.
    pub(crate) arguments: Option<Vec<String>>,
    pub(crate) streams: Vec<StandardStream>,
    /// Adds `-S`, so that the monitor sees everything.
    pub(crate) is_held: bool,
    /// How the keeper follows the process.
    pub(crate) depth: Option<Depth>,
    /// The stand-in stays as its parent and sends a [`Farewell`]: the keeper cannot follow it, or will answer with
    /// another start.
    pub(crate) stays: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum StandardStream {
    Stdin,
    Stdout,
    Stderr,
    Monitor,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Farewell {
    pub(crate) wait_status: i32,
    /// The signal that was passed on to the program, if any.
    pub(crate) signal: Option<i32>,
}

pub(crate) struct Channel(pub(crate) UnixStream);

/// The address goes through a descriptor, so that its length does not depend on the room's.
pub(crate) fn listen(room: &Path) -> Result<UnixListener> {
    let listener = UnixListener::bind(Handle::open(room)?.path().join(SOCKET));
    listener.and_then(|listener| listener.set_nonblocking(true).map(|()| listener)).cannot("listen in", room)
}

/// A stand-in that waits for its answer.
pub(crate) struct CallingStandIn {
    pub(crate) channel: Channel,
    pub(crate) id: ProcessId,
}

/// `None` if no one is calling. A stand-in may be killed at any moment, as QEMU could have been.
pub(crate) fn next_request(
    listener: &UnixListener,
) -> Result<Option<(CallingStandIn, Request, Vec<OwnedFd>)>> {
    let Ok((socket, _)) = listener.accept() else { return Ok(None) };
    let peer = getsockopt(&socket, sockopt::PeerCredentials)
        .map_err(io::Error::from)
        .context(|| "cannot identify a stand-in".into())?;
    let mut caller = CallingStandIn { channel: Channel(socket), id: peer.pid() };
    Ok(caller.channel.receive().ok().map(|(request, descriptors)| (caller, request, descriptors)))
}

impl CallingStandIn {
    /// Answers [`Request::Follow`], and says whether it is traced now.
    pub(crate) fn follow(mut self) -> bool {
        let is_traced = family::numbers_agree() && trace::follow(self.id, Depth::Files, true).is_ok();
        self.channel.send(&is_traced, &[]).is_ok() && is_traced
    }
}

impl Channel {
    pub(crate) fn connect(room: &Path) -> Result<Self> {
        UnixStream::connect(Handle::open(room)?.path().join(SOCKET))
            .map(Self)
            .cannot("reach the keeper in", room)
    }

    pub(crate) fn send(&mut self, message: &impl Serialize, descriptors: &[BorrowedFd<'_>]) -> Result<()> {
        let mut send = || -> io::Result<()> {
            let line = serde_json::to_string(message)? + "\n";
            let sent = descriptors::send(&self.0, line.as_bytes(), descriptors)?;
            self.0.write_all(&line.as_bytes()[sent..])
        };
        send().context(|| "cannot send to or from a stand-in".into())
    }

    /// The two sides take turns, so nothing follows the line.
    pub(crate) fn receive<T: DeserializeOwned>(&mut self) -> Result<(T, Vec<OwnedFd>)> {
        let receive = || -> io::Result<_> {
            let (mut first, mut line) = ([0], String::new());
            let descriptors = descriptors::receive(&self.0, &mut first)?;
            BufReader::new(first.chain(&self.0)).read_line(&mut line)?;
            Ok((serde_json::from_str(&line)?, descriptors))
        };
        receive().context(|| "cannot hear from a stand-in or its keeper".into())
    }
}
