//! What a command line uses of the host.

use std::ops::Range;

/// Bytes of one argument.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Mention {
    pub(crate) argument: usize,
    pub(crate) bytes: Range<usize>,
    /// With QEMU's doubled commas undone.
    pub(crate) path: String,
    /// A comma in a replacement must be doubled.
    pub(crate) doubles_commas: bool,
}

impl Mention {
    pub(super) fn whole(argument: usize, text: &str) -> Self {
        Self { argument, bytes: 0..text.len(), path: text.to_owned(), doubles_commas: false }
    }

    /// The part that these bytes of `path` spell.
    pub(super) fn part(&self, bytes: Range<usize>) -> Self {
        let spelled = |end: usize| {
            let doubled = if self.doubles_commas { self.path[..end].matches(',').count() } else { 0 };
            self.bytes.start + end + doubled
        };
        Self { bytes: spelled(bytes.start)..spelled(bytes.end), path: self.path[bytes].to_owned(), ..*self }
    }

    pub(super) fn after(&self, prefix: &str) -> Option<Self> {
        self.path.starts_with(prefix).then(|| self.part(prefix.len()..self.path.len()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Access {
    Read,
    /// A disk or flash that the guest may change.
    ReadWrite,
    /// A log or dump that QEMU creates.
    Write,
    /// Found in QEMU's data folders unless it exists as given, like `-bios`.
    Firmware,
    /// A folder that the guest or QEMU looks into.
    Folder,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Sink {
    Stdio,
    /// QEMU's stderr, as for semihosting without a chardev.
    Stderr,
    File(Mention),
    /// `null`, `vc`, a socket or a pty: described for messages.
    Elsewhere(String),
}

/// Something on which a guest can print.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct GuestConsole {
    pub(crate) kind: ConsoleKind,
    pub(crate) sink: Sink,
    pub(crate) origin: ConsoleOrigin,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ConsoleKind {
    /// A serial port or a virtio console.
    Port,
    Debug,
    Semihosting,
}

/// What says where a console leads. Consoles that share a character device have the same origin.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ConsoleOrigin {
    /// It is the serial port that QEMU adds unasked.
    Default,
    /// This argument, which is the value of `-serial` or `-debugcon`.
    Short(usize),
    /// This argument, which is the value of a `-chardev`.
    Chardev(usize),
    Unknown,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Usage {
    /// In the order of the arguments. Nothing under `/dev` is listed.
    pub(crate) files: Vec<(Mention, Access)>,
    /// The boot medium, whichever option names it.
    pub(crate) medium: Option<Mention>,
    /// Each serial port in order, defaults and `-nographic` included; else a debug console or semihosting.
    pub(crate) consoles: Vec<Sink>,
    /// All of them: the ports in order, then debug consoles and semihosting.
    pub(crate) every_console: Vec<GuestConsole>,
    /// Fixed ports, sockets and tap devices, as names such as `tcp:1234`, sorted.
    pub(crate) locks: Vec<String>,
    /// Why a boot cannot be reused, one clause each.
    pub(crate) untracked: Vec<String>,
    /// The guest may write to a disk that `files` lacks, such as a host device or one that `-readconfig` names.
    pub(crate) has_unlisted_disk: bool,
    /// `-S`, or a socket that waits for a client: nothing happens until someone connects.
    pub(crate) waits_for_client: bool,
    /// `-daemonize`
    pub(crate) detaches: bool,
    /// The guest can print through semihosting, which goes to QEMU's stdout or stderr.
    pub(crate) semihosting: bool,
    /// It has a tap device or a bridge, which only the host's own network offers.
    pub(crate) uses_host_network: bool,
    /// `tcg` unless an option asks for another.
    pub(crate) accelerator: String,
}
