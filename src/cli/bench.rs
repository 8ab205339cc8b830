//! `bootproof bench`

mod reduce;

use super::Place;
use crate::error::{Exit, Result};

/// Run the benchmarks, one at a time, and gate their costs
#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub(super) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    Reduce(reduce::Args),
}

pub(super) fn run(place: &Place, args: Args) -> Result<Exit> {
    match args.command {
        Some(Command::Reduce(args)) => reduce::run(place, args),
        None => todo!(),
    }
}

fn write_baseline(figures: &crate::bench::Figures, path: &std::path::Path) -> Result<()> {
    figures.write_baseline(path)?;
    crate::output::note!("wrote {}", path.display());
    Ok(())
}
