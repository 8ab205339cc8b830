//! `bootproof bench`

mod compare;
mod figures;
mod reduce;

use std::collections::BTreeMap;
use std::path::PathBuf;

use self::figures::{figures, write_baseline};
use super::Folders;
use super::run::{Options, execute};
use crate::project::Project;
use crate::run::graph::Wanted;
use crate::support::error::{Error, Exit, Result};
use crate::support::output::note;

/// Run the benchmarks, one at a time, and gate their costs
#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
pub(super) struct Args {
    #[command(subcommand)]
    command: Option<BenchCommand>,
    /// The benchmarks to run [default: all]
    #[arg(value_name = "GLOB|VAR=value")]
    arguments: Vec<String>,
    /// Write each benchmark's baseline from this run, if every other gate holds
    #[arg(long)]
    write_baseline: bool,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Subcommand)]
enum BenchCommand {
    Reduce(reduce::Args),
    Compare(compare::Args),
}

pub(super) fn run(place: &Folders, mut args: Args) -> Result<Exit> {
    args.options.outputs.place = place.flags();
    match args.command {
        Some(BenchCommand::Reduce(args)) => reduce::run(place, args),
        Some(BenchCommand::Compare(args)) => compare::run(place, args),
        None => {
            args.options.outputs.empty_earlier_reports()?;
            let (project, globs) = place.project_and_words(&args.arguments)?;
            if args.write_baseline {
                return renew_baselines(project, &globs, &args.options);
            }
            Ok(execute(&project, Wanted::Benchmarks, &globs, &args.options)?.0)
        }
    }
}

fn renew_baselines(mut project: Project, globs: &[String], options: &Options) -> Result<Exit> {
    let baselines: BTreeMap<String, PathBuf> = (project.settings.bench.targets.iter_mut())
        .filter_map(|(name, benchmark)| Some((name.clone(), benchmark.take_baseline()?)))
        .collect();
    project.settings.bench.defaults.take_baseline();
    let (exit, outcomes) = execute(&project, Wanted::Benchmarks, globs, options)?;
    if exit != Exit::Passed {
        note!("no baseline is written, because the run failed");
        return Ok(exit);
    }
    let renewed: Vec<_> =
        outcomes.iter().filter_map(|outcome| Some((outcome, baselines.get(&outcome.target)?))).collect();
    if renewed.is_empty() {
        return Err(Error::new("none of these benchmarks has a baseline")
            .remedy("set `baseline = \"FILE\"` under [bench.targets.NAME] in bootproof.toml"));
    }
    for (outcome, path) in renewed {
        write_baseline(&figures(&project, outcome)?, path)?;
    }
    Ok(exit)
}
