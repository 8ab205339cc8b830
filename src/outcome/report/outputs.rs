//! The flags that choose where a run is reported.

use std::fs;
use std::path::{Path, PathBuf};

use super::replacing::ReportKind;
use super::style::Console;
use crate::outcome::coverage::CoverageFolder;
use crate::support::error::{Context, Result};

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
    /// List every skipped target and weak check, and each failure's whole detail and logs
    #[arg(short, long)]
    pub(crate) verbose: bool,
    /// Only `run` has the flag.
    #[arg(skip)]
    pub(crate) coverage: Option<CoverageFolder>,
    /// The flags that a command needs to find this project again.
    #[arg(skip)]
    pub(crate) place: Vec<String>,
    /// Nothing is printed, whatever the outcome.
    #[arg(skip)]
    pub(crate) silent: bool,
    /// A run that passes prints nothing.
    #[arg(skip)]
    pub(crate) quiet: bool,
}

impl Outputs {
    /// Empties the reports of an earlier run, so that none outlives an error, and refuses any other file. It needs
    /// nothing from the project, and so can come first. It creates nothing, and leaves evidence alone.
    pub(crate) fn empty_earlier_reports(&self) -> Result<()> {
        let evidence = self.evidence.as_ref().and_then(|folder| fs::canonicalize(folder).ok());
        let is_evidence = |path: &Path| evidence.as_ref().is_some_and(|folder| path.starts_with(folder));
        let empty = |kind: ReportKind, report: &Option<PathBuf>| {
            let Some(report) = report else { return Ok(()) };
            kind.check_replaceable(report)?;
            if fs::canonicalize(report).is_ok_and(|path| path.is_file() && !is_evidence(&path)) {
                fs::write(report, "").cannot("write", report)?;
            }
            Ok(())
        };
        // One that is refused must not save the other.
        empty(ReportKind::Junit, &self.junit).and(empty(ReportKind::Page, &self.html))
    }

    pub(super) fn stream(&self, all_is_well: bool) -> Console {
        match self {
            Self { silent: true, .. } => Console::Nowhere,
            Self { quiet: true, .. } if all_is_well => Console::Nowhere,
            Self { json: true, .. } => Console::Stderr,
            _ => Console::Stdout,
        }
    }
}
