//! Where an attempt runs, and what it starts from.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::host::view::{Isolation, Layer};
use crate::support::error::Result;
use crate::support::folders::read_json;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Placement {
    pub(crate) isolation: Isolation,
    pub(crate) guard: Guard,
}

/// What keeps a copy from the real tree.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Guard {
    /// Landlock refuses the access, and no one learns of that.
    Fence,
    /// Every process is traced, so the keeper sees the access before it is made. It also sees each program start,
    /// which is why a view with namespaces may be traced too.
    Trace,
    /// Either would take its privileges from a program such as `sudo`.
    None,
}

impl Placement {
    pub(crate) const IN_PLACE: Self = Self { isolation: Isolation::InPlace, guard: Guard::None };

    pub(crate) fn copy(guard: Guard) -> Self {
        Self { isolation: Isolation::Copy, guard }
    }
}

/// The file in a layer's folder that lists its changes.
pub(crate) const LAYER_FILE: &str = "layer.json";

/// What the shared builds have done for a test.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Foundation {
    /// The folders of the layers that the project does not hold yet, the earliest first.
    pub(crate) layers: Vec<PathBuf>,
    /// The targets that have been made. Their recipes must not run a second time.
    pub(crate) made: Vec<String>,
    /// The variables that would read differently after those builds, as with `$(wildcard)`, and their values before.
    pub(crate) held: BTreeMap<String, HeldValue>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct HeldValue {
    pub(crate) is_recursive: bool,
    pub(crate) value: String,
}

impl Foundation {
    pub(crate) fn read_layers(&self) -> Result<Vec<Layer>> {
        self.layers.iter().map(|folder| read_json(&folder.join(LAYER_FILE))).collect()
    }

    pub(crate) fn add(&mut self, more: &Self) {
        self.layers.extend_from_slice(&more.layers);
        self.made.extend_from_slice(&more.made);
        self.held.extend(more.held.clone());
    }
}
