//! Holds the figures of one log, and what each gate said about them.

use std::path::Path;

use super::gates::{self, GateFinding};
use super::growth::{self, Series};
use super::log::VerifierLog;
use super::profile::Limits;
use super::program::VerifiedProgram;
use super::settings::{BenchSettings, Benchmark, Gate};
use super::{baseline, budget};
use crate::support::error::Result;
use crate::support::text::printable;

#[derive(Debug)]
pub(crate) struct Figures {
    pub(super) log: VerifierLog,
    pub(super) limits: Limits,
    pub(super) series: Vec<Series>,
    pub(super) gates: Vec<(Gate, GateFinding)>,
}

impl Figures {
    pub(crate) fn of(log: &Path, benchmark: &Benchmark, settings: &BenchSettings) -> Result<Self> {
        let limits = settings.profile(benchmark)?;
        let log = VerifierLog::read(log, benchmark)?;
        let programs = &log.programs;
        let series = growth::series(programs);
        let attachments = benchmark.attachments.as_deref().unwrap_or_default();
        let mut gates = vec![
            (Gate::Log, gates::whole_log(&log)),
            (Gate::Loads, gates::loads(&log)),
            (Gate::SelfTests, gates::self_tests(&log)),
            (Gate::Sizes, gates::sizes(programs, benchmark.sizes.as_ref())),
            (Gate::States, gates::states(programs, &limits)),
            (Gate::Wcet, budget::wcet(programs, &limits)),
            (Gate::Admission, budget::admission(programs, attachments, &limits)),
            (Gate::Growth, gates::growth(&series, &limits)),
            (Gate::Baseline, baseline::gate(&log, benchmark)?),
        ];
        for (gate, finding) in &mut gates {
            if benchmark.require.as_ref().is_some_and(|required| required.contains(gate)) {
                finding.require();
            }
        }
        Ok(Self { log, limits, series, gates })
    }

    /// Gives one printable line for each program that breaks a gate.
    pub(crate) fn broken(&self) -> Vec<String> {
        let lines = self.gates.iter().flat_map(|(gate, finding)| {
            finding.broken.iter().map(move |what| printable(&format!("{gate}: {what}")))
        });
        lines.collect()
    }

    pub(crate) fn write_baseline(&self, path: &Path) -> Result<()> {
        baseline::write(&self.log, path)
    }

    pub(super) fn fits(&self, program: &VerifiedProgram) -> Option<u128> {
        self.limits.profile.budget?.fits(program.wcet?)
    }
}
