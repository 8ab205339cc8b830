//! Makefile + recipes + marker sets → registry.

use crate::error::{Location, Result};
use crate::plan::Plan;
use crate::project::Project;
use crate::registry::Registry;

pub(crate) struct Derivation {
    pub(crate) registry: Registry,
}

/// With the command's overrides and environment: what make would do now.
pub(crate) fn current(project: &Project) -> Result<Derivation> {
    todo!()
}

impl Derivation {
    /// Where the target's rule is.
    pub(crate) fn location(&self, target: &str) -> Option<&Location> {
        todo!()
    }

    /// For each line of a proof's `inline_markers`, the Makefile line that it was lifted from.
    pub(crate) fn marker_locations(&self, target: &str) -> &[Location] {
        todo!()
    }

    pub(crate) fn into_plan(self) -> Result<Plan> {
        todo!()
    }
}
