//! The registry: its types, its file, and rebuilding a launch from it alone.

mod types;

use std::collections::BTreeMap;
use std::path::Path;

pub use types::Registry;
pub(crate) use types::{Expression, LogSource, Proof, Reason, Reentry, Skipped, Timeout};

use crate::error::Result;
use crate::markers::MarkerSet;
use crate::project::Overrides;
use crate::template::Host;

/// A launch on this host. `{kernel_log}`, `{terminal_log}`, `{temp_N}` (files) and `{temp_dir_N}` (folders) stand
/// for what the recipe makes with `mktemp`; they may appear in any string here and in the set-up.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Launch {
    /// The binary first.
    pub(crate) argv: Vec<String>,
    pub(crate) directory: Option<String>,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) stdin: Option<String>,
    /// Seconds.
    pub(crate) timeout: f64,
    /// Seconds; 0 where the recipe has none.
    pub(crate) recipe_timeout: f64,
    /// A `File` holds plain text.
    pub(crate) kernel_log: Option<LogSource>,
    pub(crate) terminal_log: Option<LogSource>,
    /// The values of the `host_probed` variables that were read.
    pub(crate) probed: BTreeMap<String, String>,
}

/// Evaluates one proof's expressions.
pub(crate) struct Resolver<'a> {
    pub(crate) proof: &'a Proof,
    host: &'a dyn Host,
}

impl Resolver<'_> {
    /// `$(MAKE)` is `make` unless the overrides name it.
    pub(crate) fn text(&self, expression: &str) -> Result<String> {
        todo!()
    }

    pub(crate) fn launch(&self) -> Result<Launch> {
        todo!()
    }
}

impl Registry {
    pub(crate) fn load(path: &Path) -> Result<Self> {
        todo!()
    }

    pub(crate) fn to_toml(&self) -> String {
        todo!()
    }

    /// One proof or benchmark, with only the profile and variables that it reaches: what a job file holds.
    pub(crate) fn subset(&self, name: &str) -> Self {
        todo!()
    }

    /// For a proof or benchmark. `overrides` are plain `VAR=value`s; the registry of a `Derivation` has its own
    /// applied already, and needs none.
    pub(crate) fn resolver<'a>(
        &'a self,
        name: &str,
        overrides: &'a Overrides,
        host: &'a dyn Host,
    ) -> Result<Resolver<'a>> {
        todo!()
    }
}

impl Proof {
    /// The marker file's text, or the lifted set's, with the name that messages give it. `None` where a
    /// hand-written harness decides, or a benchmark has no checks.
    pub(crate) fn marker_source(&self, name: &str, folder: &Path) -> Result<Option<(String, String)>> {
        todo!()
    }

    pub(crate) fn marker_set(&self, name: &str, folder: &Path) -> Result<Option<MarkerSet>> {
        todo!()
    }
}

/// The names that match any of the globs, in their order; all of them if there is no glob. A glob that matches
/// nothing is an error with a suggestion.
pub(crate) fn select<'a>(names: &[&'a str], globs: &[String]) -> Result<Vec<&'a str>> {
    todo!()
}
