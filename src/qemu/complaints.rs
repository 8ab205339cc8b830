//! QEMU's own errors, picked out of its stderr.

use bstr::ByteSlice;

use super::file_name;

/// How the messages begin that QEMU prints without its name.
const UNNAMED_ERRORS: [&str; 9] = [
    "Could not access KVM",
    "Could not allocate",
    "Could not initialize SDL",
    "Could not open",
    "Error while loading elf kernel",
    "gtk initialization failed",
    "Failed to open file",
    "KVM internal error",
    "KVM: entry failed",
];

/// How QEMU answers a mistyped `-d` item.
pub(crate) const LOG_USAGE: &str = "Log items (comma separated):";

/// Parts of the messages that QEMU prints like errors, and then boots on.
const NOTICES: [&str; 5] = [
    ": warning: ",
    ": info: ",
    ": multiboot knows VBE. we don't",
    " not found, do you want to install ",
    ": Slirp: ",
];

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
    let own_name = format!("{}: ", file_name(program));
    stderr.lines().filter_map(|line| complaint(&own_name, line.to_str_lossy().trim_end())).collect()
}

fn complaint(own_name: &str, line: &str) -> Option<Complaint> {
    let Some(message) = named_message(own_name, line) else {
        let aborted = line.starts_with("ERROR:") && line.contains(".c:") && line.contains("assertion failed")
            || line.starts_with("Unexpected error in ")
            || line.starts_with("rom: file ");
        let is_error = aborted || UNNAMED_ERRORS.iter().any(|start| line.starts_with(start));
        return is_error.then(|| Complaint::Error(line.to_owned()));
    };
    if message.contains(": terminating on signal ") {
        let sender =
            message.split_once(" from pid ").and_then(|(_, rest)| rest.split(' ').next()?.parse().ok());
        return Some(Complaint::Signal { line: message.to_owned(), sender });
    }
    // The option that a message is about stands before its level.
    let is_notice = NOTICES.iter().any(|notice| message.contains(notice));
    (!is_notice).then(|| Complaint::Error(message.to_owned()))
}

/// The line from QEMU's name on. That may follow a guest's prompt, and need not be the name of a wrapper script.
fn named_message<'a>(own_name: &str, line: &'a str) -> Option<&'a str> {
    let emulator = line.match_indices("qemu-").map(|(start, _)| &line[start..]).find(|rest| {
        let is_name = |name: &str| super::is_emulator(name) && !name.contains([' ', '/']);
        rest.split_once(':').is_some_and(|(name, _)| is_name(name))
    });
    // A short name in mid-line could as well be the guest's own word.
    let starts_line = |name: &str| {
        let start = line.find(name)?;
        let before = &line[..start];
        (start == 0 || before.ends_with('/') && !before.contains(' ')).then(|| &line[start..])
    };
    let unmistakable = || ["qemu: fatal: ", "qemu: hardware error: "].iter().find_map(|text| line.find(text));
    emulator
        .or_else(|| [own_name, "qemu: ", "kvm: "].into_iter().find_map(starts_line))
        .or_else(|| unmistakable().map(|start| &line[start..]))
}
