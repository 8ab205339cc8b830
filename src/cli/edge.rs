//! `bootproof edge`: what Ninja and make call.

use super::Place;
use crate::error::{Exit, Result};
use crate::exec::{self, Step};

/// Do one edge of the graph
#[derive(clap::Args)]
pub(super) struct Args {
    step: Step,
    graph: String,
    #[arg(default_value = "")]
    job: String,
    #[arg(default_value_t)]
    depth: usize,
}

pub(super) fn run(_: &Place, args: Args) -> Result<Exit> {
    exec::perform(args.step, &args.graph, &args.job, args.depth)
}
