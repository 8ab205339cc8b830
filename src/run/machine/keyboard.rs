//! Types on the kernel's serial port.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::stat::Mode;
use nix::sys::termios::{InputFlags, LocalFlags};
use nix::unistd::{mkfifo, read};

use crate::host::terminal;
use crate::qemu::{Sink, Usage, edits};
use crate::registry::LogSource;
use crate::support::error::{Context, Error, Result};
use crate::support::folders::create_link;

pub(crate) struct Keyboard {
    pipe: File,
    /// What the pipe has had no room for yet.
    pending: Vec<u8>,
    /// It also types what comes on our own standard input.
    is_shared: bool,
}

impl Keyboard {
    /// For a port that writes to a file, which `arguments` are changed to read a pipe as well. `port` is a free path.
    pub(crate) fn on_file_port(
        arguments: &mut Vec<String>,
        usage: &Usage,
        log: Option<&LogSource>,
        directory: &Path,
        port: &str,
    ) -> Result<Option<Self>> {
        let Some(LogSource::File(name)) = log else { return Ok(None) };
        let Some(edited) = edits::file_port_as_pipe(arguments, usage, name, port) else { return Ok(None) };
        *arguments = edited;
        let (log, input) = (directory.join(name), format!("{port}.in"));
        File::create(&log).cannot("write", &log)?;
        create_link(&log, Path::new(&format!("{port}.out")))?;
        mkfifo(input.as_str(), Mode::S_IRUSR | Mode::S_IWUSR)
            .map_err(io::Error::from)
            .cannot("create", Path::new(&input))?;
        Self::new(File::options().read(true).write(true).open(&input).cannot("open", Path::new(&input))?)
            .map(Some)
    }

    /// `stdin` is the pipe to QEMU's standard input, unless the recipe feeds that.
    pub(crate) fn on_stdio(usage: &Usage, log: Option<&LogSource>, stdin: Option<OwnedFd>) -> Result<Self> {
        let is_on_stdio = match log {
            Some(LogSource::File(_)) => usage.consoles.first() == Some(&Sink::Stdio),
            None | Some(LogSource::Stderr) => false,
            Some(_) => usage.consoles.contains(&Sink::Stdio),
        };
        match stdin {
            _ if !is_on_stdio => Err(Error::new(
                "`send` cannot type, because the kernel log does not come from a port that takes input",
            )
            .remedy("use -serial stdio, -serial mon:stdio, -nographic, -serial file:PATH or a file chardev")),
            None => Err(Error::new("`send` cannot type, because the recipe already feeds QEMU's input")
                .remedy("drop either the feed or the `send`")),
            Some(pipe) => Self::new(pipe.into()),
        }
    }

    fn new(pipe: File) -> Result<Self> {
        fcntl(&pipe, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))
            .map_err(io::Error::from)
            .context(|| "cannot set up a pipe".into())?;
        Ok(Self { pipe, pending: Vec::new(), is_shared: false })
    }

    /// For `debug`, which restores the terminal. Each key goes to the guest as it is pressed, and the guest echoes it.
    pub(crate) fn share_with_the_user(&mut self) {
        self.is_shared = true;
        // Standard input need not be a terminal.
        let _ = terminal::modes().and_then(|mut modes| {
            modes.local_flags -= LocalFlags::ICANON | LocalFlags::ECHO;
            modes.input_flags -= InputFlags::ICRNL;
            terminal::set_modes(&modes)
        });
    }

    fn take_the_users_keys(&mut self) {
        let (stdin, mut keys) = (io::stdin(), [0; 1024]);
        if poll(&mut [PollFd::new(stdin.as_fd(), PollFlags::POLLIN)], PollTimeout::ZERO) == Ok(1)
            && let Ok(count) = read(&stdin, &mut keys)
        {
            self.pending.extend(&keys[..count]);
        }
    }

    pub(crate) fn queue(&mut self, text: &str) {
        self.pending.extend(text.as_bytes());
    }

    /// Types what the pipe has room for, and says whether that was all. QEMU reads no faster than the guest does.
    pub(crate) fn flush(&mut self) -> bool {
        if self.is_shared && self.pending.is_empty() {
            self.take_the_users_keys();
        }
        // A QEMU that reads no more is about to end, or to time out.
        if !self.pending.is_empty()
            && let Ok(written) = self.pipe.write(&self.pending)
        {
            self.pending.drain(..written);
        }
        self.pending.is_empty()
    }
}
