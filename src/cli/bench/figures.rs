//! A benchmark's figures, from its run and into its baseline.

use std::path::Path;

use crate::bench::Figures;
use crate::project::Project;
use crate::run::judge::Outcome;
use crate::support::error::{Error, Result};
use crate::support::output::note;

/// Of the attempt that decided the outcome.
pub(super) fn figures(project: &Project, outcome: &Outcome) -> Result<Figures> {
    let log = outcome.attempts.last().and_then(|attempt| attempt.record.measurements());
    let log = log.ok_or_else(|| Error::new(format!("{} left no log", outcome.target)))?;
    let settings = &project.settings.bench;
    Figures::of(log, &settings.benchmark(&outcome.target), settings)
}

pub(super) fn write_baseline(figures: &Figures, path: &Path) -> Result<()> {
    figures.write_baseline(path)?;
    note!("wrote {}", path.display());
    Ok(())
}
