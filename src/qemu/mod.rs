//! What a QEMU command line reads, writes, binds and logs to.

mod consoles;
pub(crate) mod edits;
pub(crate) mod monitor;
mod network;
pub(crate) mod processors;
mod properties;
pub(crate) mod screen;
pub(crate) mod secrets;
pub(crate) mod size;
mod survey;
mod table;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub(crate) use survey::usage;
use table::OptionRole;

/// Whether a program is a system emulator: `qemu-system-*`, `qemu-kvm`, `kvm`, `qemu`, with any folder or `.exe`.
pub(crate) fn is_emulator(program: &str) -> bool {
    let name = file_name(program);
    let name = name.strip_suffix(".exe").unwrap_or(name);
    name.starts_with("qemu-system-") || matches!(name, "qemu-kvm" | "kvm" | "qemu")
}

fn file_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}

/// Whether the arguments boot a machine, unlike `-version`, `-machine help` or `dumpdtb`.
pub(crate) fn boots(arguments: &[String]) -> bool {
    !options(arguments).into_iter().any(|group| {
        let value = arguments[group.clone()].get(1).map_or("", String::as_str);
        let asks = |item: &str| matches!(item, "help" | "?" | "model=help" | "model=?" | "accel=help");
        match option_name(&arguments[group.start]) {
            None | Some("append" | "name") => false,
            Some("dump-vmstate") => true,
            Some("machine" | "M") if value.split(',').any(|item| item.starts_with("dumpdtb=")) => true,
            Some(name) => match table::role(name) {
                Some(OptionRole::Query) => true,
                Some(OptionRole::Plain | OptionRole::Folder | OptionRole::Properties(_)) => {
                    value.split(',').any(asks)
                }
                _ => false,
            },
        }
    })
}

/// Groups the arguments (no binary) into options with their values. A word that is no option stands alone.
pub(crate) fn options(arguments: &[String]) -> Vec<Range<usize>> {
    let mut groups = Vec::new();
    let mut start = 0;
    while let Some(word) = arguments.get(start) {
        let takes_value = option_name(word).zip(arguments.get(start + 1)).is_some_and(|(name, next)| {
            table::role(name).map_or_else(|| !next.starts_with('-'), OptionRole::takes_value)
        });
        let end = start + 1 + usize::from(takes_value);
        groups.push(start..end);
        start = end;
    }
    groups
}

fn option_name(word: &str) -> Option<&str> {
    word.strip_prefix("--").or_else(|| word.strip_prefix('-'))
}

/// Private-use characters stand for text that only a probe can tell.
fn is_unknown(character: char) -> bool {
    character >= '\u{F0000}'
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

impl Mention {
    fn whole(argument: usize, text: &str) -> Self {
        Self { argument, bytes: 0..text.len(), path: text.to_owned(), doubles_commas: false }
    }

    /// The part that these bytes of `path` spell.
    fn part(&self, bytes: Range<usize>) -> Self {
        let spelled = |end: usize| {
            let doubled = if self.doubles_commas { self.path[..end].matches(',').count() } else { 0 };
            self.bytes.start + end + doubled
        };
        Self { bytes: spelled(bytes.start)..spelled(bytes.end), path: self.path[bytes].to_owned(), ..*self }
    }

    fn after(&self, prefix: &str) -> Option<Self> {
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

#[derive(Clone, Debug, Default)]
pub(crate) struct Usage {
    /// In the order of the arguments. Nothing under `/dev` is listed.
    pub(crate) files: Vec<(Mention, Access)>,
    /// The boot medium, whichever option names it.
    pub(crate) medium: Option<Mention>,
    /// Each serial port in order, defaults and `-nographic` included; else a debug console or semihosting.
    pub(crate) consoles: Vec<Sink>,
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
