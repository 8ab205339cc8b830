//! The one way in which evaluation learns about the machine.

use crate::support::error::Result;

/// Answers the functions that depend on the machine: `shell`, `wildcard`, `realpath`, `abspath`, `file`.
pub(crate) trait Host {
    fn probe(&self, function: &str, arguments: &[String]) -> Result<String>;
}
