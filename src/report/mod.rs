//! Shows a run: on the terminal, as JUnit, JSON, GitHub annotations and a web page.

mod text;

use std::path::PathBuf;

use crate::error::{Exit, Result};
use crate::event::Event;
use crate::project::Project;
pub(crate) use text::printable;

/// The flags that choose where a run is reported.
#[derive(Clone, Debug, Default, clap::Args)]
pub(crate) struct Outputs {
    /// Write the evidence to this folder, which must not exist yet
    #[arg(long, value_name = "DIR")]
    pub(crate) evidence: Option<PathBuf>,
    /// Write a JUnit XML report
    #[arg(long, value_name = "FILE")]
    pub(crate) junit: Option<PathBuf>,
    /// Write a self-contained web page
    #[arg(long, value_name = "FILE")]
    pub(crate) html: Option<PathBuf>,
    /// Print the results as one JSON document, and everything else on stderr
    #[arg(long)]
    pub(crate) json: bool,
}

/// Takes a run's events, records them as evidence and shows them.
pub(crate) struct Reporter {}

impl Reporter {
    pub(crate) fn new(project: &Project, outputs: &Outputs) -> Result<Self> {
        todo!()
    }

    pub(crate) fn event(&mut self, event: Event) -> Result<()> {
        todo!()
    }

    /// Ends with the failures and the counts. A planned target that was never judged fails, as does an empty plan.
    pub(crate) fn finish(self) -> Result<Exit> {
        todo!()
    }
}
