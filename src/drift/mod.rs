//! The registry against the Makefile, and each launch against `make --dry-run`.

use crate::error::Result;
use crate::project::Project;

/// A sentence for the user if a committed registry exists and is stale or unreadable.
pub(crate) fn staleness_notice(project: &Project) -> Result<Option<String>> {
    todo!()
}
