//! Writes the figures as JSON and CSV.

use serde::Serialize;

use super::figures::Figures;
use super::gates::GateFinding;
use super::growth::Series;
use super::profile::Limits;
use super::program::{Metric, VerifiedProgram};
use super::settings::Gate;
use crate::support::text::printable;

pub(super) const SCHEMA: u32 = 1;

/// The first five columns are those that axiomos's own script writes.
const COLUMNS: [&str; 10] =
    ["prog_id", "insns", "states", "cycles", "wcet", "shape", "n", "nanoseconds", "exec_cycles", "fits"];

#[derive(Serialize)]
struct Document<'a> {
    schema: u32,
    passed: bool,
    profile: &'a Limits,
    version: Option<&'a str>,
    programs: Vec<ProgramEntry<'a>>,
    series: &'a [Series],
    gates: Vec<GateEntry<'a>>,
}

#[derive(Serialize)]
struct ProgramEntry<'a> {
    #[serde(flatten)]
    program: &'a VerifiedProgram,
    timed: bool,
    fits: Option<u128>,
}

#[derive(Serialize)]
struct GateEntry<'a> {
    gate: Gate,
    #[serde(flatten)]
    finding: &'a GateFinding,
}

impl Figures {
    pub(crate) fn json(&self) -> String {
        let entry = |program| ProgramEntry { program, timed: program.is_timed(), fits: self.fits(program) };
        let document = Document {
            schema: SCHEMA,
            passed: self.broken().is_empty(),
            profile: &self.limits,
            version: self.log.version.as_deref(),
            programs: self.log.programs.iter().map(entry).collect(),
            series: &self.series,
            gates: self.gates.iter().map(|(gate, finding)| GateEntry { gate: *gate, finding }).collect(),
        };
        serde_json::to_string_pretty(&document).expect("the figures have only string keys")
    }

    pub(crate) fn csv(&self) -> String {
        let write = || -> csv::Result<Vec<u8>> {
            let mut writer = csv::Writer::from_writer(Vec::new());
            writer.write_record(COLUMNS)?;
            for program @ VerifiedProgram { prog_id, insns, states, cycles, wcet, n, nanoseconds, .. } in
                &self.log.programs
            {
                let shape = program.shape.as_deref().map(spreadsheet_text);
                let (executed, fits) = (program.value(Metric::ExecCycles), self.fits(program));
                writer.serialize((
                    prog_id,
                    insns,
                    states,
                    cycles,
                    wcet,
                    shape,
                    n,
                    nanoseconds,
                    executed,
                    fits,
                ))?;
            }
            Ok(writer.into_inner().map_err(csv::IntoInnerError::into_error)?)
        };
        String::from_utf8_lossy(&write().expect("memory takes rows of equal length")).into_owned()
    }
}

/// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
fn spreadsheet_text(name: &str) -> String {
    let name = printable(name);
    if name.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{name}") } else { name }
}
