//! Turns the costs that a kernel's eBPF verifier prints into figures, and fails a benchmark whose figures pass a
//! limit.
//!
//! `reading` finds the measured programs. A *shape* is a family of programs that differ only in size, and `growth` fits
//! a curve to each. A *gate* is one limit, and `gates` judges them all. The other modules show the result.

mod axiom;
mod baseline;
mod budget;
mod compare;
mod criterion;
mod export;
mod figures;
mod gates;
mod growth;
mod log;
mod pattern;
mod plot;
mod profile;
mod program;
mod reading;
mod settings;
mod table;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

pub(crate) use compare::{Comparison, Round, Trend};
pub(crate) use figures::Figures;
pub(crate) use pattern::CostPattern;
pub(crate) use profile::Positive;
pub(crate) use settings::{BenchSettings, Benchmark};

use crate::support::error::Result;
use crate::support::files;

/// What judging one benchmark's log found.
pub(crate) struct Reduction {
    /// The lines of the table.
    pub(crate) summary: Vec<String>,
    /// One line for each broken gate. The benchmark passes if there is none.
    pub(crate) broken: Vec<String>,
    pub(crate) artifacts: Vec<PathBuf>,
}

/// Judges the log of the benchmark `name`, and writes its figures and plot under `out`.
pub(crate) fn reduce_edge(
    name: &str,
    log: &Path,
    settings: &BenchSettings,
    project_folder: &Path,
    out: &Path,
) -> Result<Reduction> {
    let mut benchmark = settings.benchmark(name);
    benchmark.baseline = benchmark.baseline.map(|path| project_folder.join(path));
    let figures = Figures::of(log, &benchmark, settings)?;
    let mut artifacts = Vec::new();
    for (file, content) in
        [("figures.json", figures.json()), ("figures.csv", figures.csv()), ("plot.svg", figures.svg(name))]
    {
        let path = out.join(file);
        files::replace(&path, content.as_bytes())?;
        artifacts.push(path);
    }
    Ok(Reduction { summary: figures.table(), broken: figures.broken(), artifacts })
}
