//! `bootproof bench reduce`

use std::path::PathBuf;

use crate::bench::{BenchSettings, Benchmark, CostPattern, Figures};
use crate::cli::Folders;
use crate::outcome::report::ReportKind;
use crate::support::error::{Error, Exit, Result};
use crate::support::files;
use crate::support::output::{note, say};

/// Reduce a saved log to a table, and gate its costs
#[derive(clap::Args)]
pub(super) struct Args {
    /// A serial log with cost lines, or Criterion's output
    log: PathBuf,
    /// Take the settings of [bench.targets.NAME] in bootproof.toml
    #[arg(long, value_name = "NAME")]
    benchmark: Option<String>,
    /// embedded, cloud, or one of [bench.profiles] [default: embedded]
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// The lattice height in states <= (H + 1) * insns [default: the profile's]
    #[arg(long, value_name = "H")]
    height: Option<u64>,
    /// Also read lines that match this. Groups: shape, prog_id, n, insns, states, wcet, cycles, ns, us, ms, s
    #[arg(long, value_name = "REGEX")]
    pattern: Option<CostPattern>,
    /// Fail if a count has risen above this file's
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Write the baseline from this log, if every other gate holds
    #[arg(long)]
    write_baseline: bool,
    /// Print one JSON document in place of the table
    #[arg(long)]
    json: bool,
    /// Write one row for each program
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Write an SVG of states and time against size
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
}

pub(super) fn run(place: &Folders, args: Args) -> Result<Exit> {
    if args.csv.is_some() && args.csv == args.plot {
        return Err(Error::new("--csv and --plot name the same file").remedy("give each its own"));
    }
    args.csv.iter().try_for_each(|path| ReportKind::Table.check_replaceable(path))?;
    args.plot.iter().try_for_each(|path| ReportKind::Plot.check_replaceable(path))?;
    let settings = place.project(&[])?.settings.bench;
    let mut benchmark = args.benchmark(&settings)?;
    let unnamed = || Error::new("there is no baseline to write").remedy("name one with --baseline FILE");
    let new_baseline =
        args.write_baseline.then(|| benchmark.take_baseline().ok_or_else(unnamed)).transpose()?;
    let figures = Figures::of(&args.log, &benchmark, &settings)?;
    if let Some(path) = &args.csv {
        files::replace(path, figures.csv().as_bytes())?;
    }
    if let Some(path) = &args.plot {
        let file_name = args.log.file_name().unwrap_or_default().to_string_lossy();
        files::replace(path, figures.svg(args.benchmark.as_deref().unwrap_or(&file_name)).as_bytes())?;
    }
    say!("{}", if args.json { figures.json() } else { figures.table().join("\n") });
    let broken = figures.broken();
    broken.iter().for_each(|line| note!("broken gate {line}"));
    match (new_baseline, broken.is_empty()) {
        (Some(path), true) => super::figures::write_baseline(&figures, &path)?,
        (Some(path), false) => note!("{} is not written, because a gate is broken", path.display()),
        (None, _) => {}
    }
    Ok(if broken.is_empty() { Exit::Passed } else { Exit::Failed })
}

impl Args {
    /// The flags over the settings.
    fn benchmark(&self, settings: &BenchSettings) -> Result<Benchmark> {
        let mut benchmark = match &self.benchmark {
            None => settings.defaults.clone(),
            Some(name) if settings.targets.contains_key(name) => settings.benchmark(name),
            Some(name) => {
                let known = settings.targets.keys().cloned().collect::<Vec<_>>().join(", ");
                return Err(Error::new(format!("bootproof.toml has no [bench.targets.{name}]")).remedy(
                    match known.as_str() {
                        "" => "leave out --benchmark, or add that table".to_owned(),
                        _ => format!("leave out --benchmark, or name one of {known}"),
                    },
                ));
            }
        };
        benchmark.profile = self.profile.clone().or(benchmark.profile);
        benchmark.pattern = self.pattern.clone().or(benchmark.pattern);
        benchmark.baseline = self.baseline.clone().or(benchmark.baseline);
        if self.height.is_some() {
            (benchmark.height, benchmark.heights) = (self.height, None);
        }
        Ok(benchmark)
    }
}
