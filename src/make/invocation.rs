//! What make is started with.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;

use crate::support::error::Location;
use crate::template::Host;

/// The folder, files, variables and goals that make is started with.
#[derive(Clone)]
pub(crate) struct Invocation {
    /// This path is absolute.
    pub(crate) folder: PathBuf,
    /// These paths are absolute, or relative to `folder`.
    pub(crate) makefiles: Vec<PathBuf>,
    pub(crate) overrides: BTreeMap<String, String>,
    /// This is empty when the committed registry is derived. The evaluator never reads the process's own
    /// environment.
    pub(crate) environment: BTreeMap<String, String>,
    /// The goals become `MAKECMDGOALS`.
    pub(crate) goals: Vec<String>,
    pub(crate) host: Rc<dyn Host>,
}

impl Invocation {
    /// The first line of the first Makefile.
    pub(super) fn start(&self) -> Location {
        let file = self.makefiles.first().map(|file| file.to_string_lossy()).unwrap_or_default();
        Location { file: file.into(), line: 1 }
    }
}
