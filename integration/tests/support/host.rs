//! The two kinds of host: one that allows namespaces, and one that forbids them.

use std::process::Command;
use std::sync::LazyLock;

/// Runs the words that follow as a container's default policy would.
const FORBID: [&str; 6] = [
    "unshare",
    "-Ur",
    "sh",
    "-ec",
    "for limit in /proc/sys/user/max_*_namespaces; do echo 0 >$limit; done; exec \"$@\"",
    "sh",
];

static ALLOWS_NAMESPACES: LazyLock<bool> = LazyLock::new(|| {
    let probe = Command::new("unshare").args(["-Urmnpf", "--mount-proc", "true"]).output();
    probe.is_ok_and(|output| output.status.success())
});

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Host {
    /// This machine as it is.
    Native,
    NoNamespaces,
}

impl Host {
    /// Each kind that this machine can be.
    pub fn each() -> impl Iterator<Item = Self> {
        [Self::Native, Self::NoNamespaces].into_iter().skip(usize::from(!*ALLOWS_NAMESPACES))
    }

    pub fn has_namespaces(self) -> bool {
        self == Self::Native && *ALLOWS_NAMESPACES
    }

    /// The words to put before a command. They end in `exec`, so the command keeps the process id.
    pub(super) fn prefix(self) -> &'static [&'static str] {
        if self == Self::NoNamespaces && *ALLOWS_NAMESPACES { &FORBID } else { &[] }
    }
}
