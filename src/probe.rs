//! Asks this host what an expression cannot know: `$(shell)`, `$(wildcard)` and absolute paths.

use std::path::Path;

use crate::error::Result;
use crate::template::Host;

/// Probes from one folder. Each distinct question is asked once.
pub(crate) struct Prober {}

impl Prober {
    pub(crate) fn new(folder: &Path) -> Self {
        todo!()
    }
}

impl Host for Prober {
    fn probe(&self, function: &str, arguments: &[String]) -> Result<String> {
        todo!()
    }
}
