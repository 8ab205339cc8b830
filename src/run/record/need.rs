//! Why a test cannot have the usual view.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "need", rename_all = "kebab-case")]
pub(crate) enum HostNeed {
    /// It wrote to a file that has a second name, which an overlay would leave as it was.
    HardLinks,
    Network,
    TapDevice,
    /// It calls a program that takes on another user's rights.
    Privileges {
        program: String,
    },
    /// It calls a program whose containers see only the host's files.
    Containers {
        program: String,
    },
    /// It uses the real file from a copy.
    RealPath {
        path: PathBuf,
    },
    /// It failed each time in its view, and passed each time outside.
    Unknown,
}

impl HostNeed {
    /// Whether such a test may start its QEMU where no stand-in is.
    pub(crate) fn may_hide_a_boot(&self) -> bool {
        matches!(self, Self::Network | Self::Privileges { .. } | Self::Containers { .. })
    }
}
