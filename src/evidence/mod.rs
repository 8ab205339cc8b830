//! The record of a run, and checking it afterwards.

use std::path::Path;

use crate::error::{Exit, Result};
use crate::event::Event;
use crate::project::Project;

/// Writes one run's folder. Every error exits 74, except a folder that already exists.
pub(crate) struct Recorder {}

impl Recorder {
    /// Creates `folder`, or a new one under `.bootproof/evidence/`, pruning the oldest there.
    pub(crate) fn create(project: &Project, folder: Option<&Path>) -> Result<Self> {
        todo!()
    }

    /// Journals the event, copying the files that it names. The result names the copies.
    pub(crate) fn record(&mut self, event: Event) -> Result<Event> {
        todo!()
    }

    pub(crate) fn folder(&self) -> &Path {
        todo!()
    }

    /// Writes the terminal record and `qualification.json`. An interrupted run never gets here.
    pub(crate) fn finish(self, exit: Exit) -> Result<()> {
        todo!()
    }
}
