//! What a QEMU command line reads, writes, binds and logs to.

use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::error::Result;

/// Whether a program is a system emulator: `qemu-system-*`, `qemu-kvm`, `kvm`, `qemu`, with any folder or `.exe`.
pub(crate) fn is_emulator(program: &str) -> bool {
    todo!()
}

/// Whether the arguments boot a machine, unlike `-version`, `-machine help` or `dumpdtb`.
pub(crate) fn boots(arguments: &[String]) -> bool {
    todo!()
}

/// Groups the arguments (no binary) into options with their values. A word that is no option stands alone.
pub(crate) fn options(arguments: &[String]) -> Vec<Range<usize>> {
    todo!()
}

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

#[derive(Clone, Debug, Default)]
pub(crate) struct Usage {
    pub(crate) files: Vec<(Mention, Access)>,
    /// The boot medium, whichever option names it.
    pub(crate) medium: Option<Mention>,
    /// Each serial port in order, defaults and `-nographic` included; else a debug console or semihosting.
    pub(crate) consoles: Vec<Sink>,
    /// Fixed ports, sockets and tap devices, as names such as `tcp:1234`, sorted.
    pub(crate) locks: Vec<String>,
    /// Why a boot cannot be reused, one clause each.
    pub(crate) untracked: Vec<String>,
    /// `-S`, or a socket that waits for a client: nothing happens until someone connects.
    pub(crate) waits_for_client: bool,
    /// `-daemonize`
    pub(crate) detaches: bool,
    /// `tcg` unless an option asks for another.
    pub(crate) accelerator: String,
}

/// Arguments exclude the binary. Text that is not understood lands in `untracked`.
pub(crate) fn usage(arguments: &[String]) -> Usage {
    todo!()
}

/// The files that an image names (backing file, external data file, extents), as it spells them.
pub(crate) fn image_references(image: &Path) -> Result<Vec<PathBuf>> {
    todo!()
}

/// What QEMU's stderr says went wrong, ignoring `warning:`, `info:` and guest text that shares the stream.
#[derive(Debug, PartialEq)]
pub(crate) enum Complaint {
    Error(String),
    /// `terminating on signal N [from pid P]`
    Signal {
        line: String,
        sender: Option<u32>,
    },
}

pub(crate) fn complaints(program: &str, stderr: &[u8]) -> Vec<Complaint> {
    todo!()
}
