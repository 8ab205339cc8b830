//! `bootproof edge`: what Ninja calls.
//!
//! It runs several times for each proof, so it has a parser of its own that is quick to build.

use std::path::PathBuf;

use crate::outcome::report;
use crate::run::graph::edges::{self, EdgeCommand};
use crate::run::test::Graph;
use crate::support::error::{Context, Exit, Result};

pub(super) const NAME: &str = "edge";

/// Do one edge of the graph
#[derive(clap::Parser)]
pub(super) struct Args {
    #[arg(short = 'C')]
    directory: Option<PathBuf>,
    #[arg(long)]
    work_dir: Option<PathBuf>,
    step: EdgeCommand,
    graph: String,
    #[arg(default_value = "")]
    job: String,
}

pub(super) fn run(args: Args) -> Result<Exit> {
    if let Some(folder) = &args.directory {
        std::env::set_current_dir(folder).cannot("enter", folder)?;
    }
    let outcome = edges::perform(args.step, &Graph::here(&args.graph, args.work_dir)?, &args.job)?;
    Ok(outcome.map_or(Exit::Passed, report::announce))
}
