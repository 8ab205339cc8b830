//! `bootproof ninja`

use std::path::PathBuf;

use super::{Folders, prepare};
use crate::derive::plan::Plan;
use crate::project::doctor;
use crate::run::graph;
use crate::support::error::{Error, Exit, Result};
use crate::support::output::say;

/// Write a manifest, so that plain `ninja` runs every proof and `ninja TARGET` runs one
#[derive(clap::Args)]
pub(super) struct Args {
    /// The manifest to write
    #[arg(short, long, value_name = "FILE", default_value = "build.ninja")]
    output: PathBuf,
    #[arg(long, hide = true)]
    for_ninja: Option<Need>,
    /// Kept when the manifest regenerates itself
    #[arg(value_name = "VAR=value")]
    variables: Vec<String>,
}

/// What a running Ninja asks for.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Need {
    Manifest,
    Jobs,
}

pub(super) fn run(place: &Folders, args: Args) -> Result<Exit> {
    let project = place.project(&args.variables)?;
    let derivation = match args.for_ninja {
        Some(Need::Jobs) => prepare::build_and_derive(&project)?.1,
        Some(Need::Manifest) | None => prepare::derive_for_run(&project)?,
    };
    let plan = Plan::new(&project, derivation, &[])?;
    let changed = graph::write_standalone(&project, &plan, &args.output)?;
    match args.for_ninja {
        None => say!("wrote {}: {}", args.output.display(), plan.registry.census()),
        Some(Need::Manifest) => {}
        Some(Need::Jobs) if changed => {
            return Err(Error::new(format!("the edges of {} were out of date", args.output.display()))
                .remedy("it has been written again: run ninja once more"));
        }
        Some(Need::Jobs) => doctor::enforce_pins(&project, &plan.registry)?,
    }
    Ok(Exit::Passed)
}
