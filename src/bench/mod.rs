//! Reduces verifier cost lines to figures, and gates them.

use serde::{Deserialize, Serialize};

/// `[bench]` in `bootproof.toml`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Settings {}
