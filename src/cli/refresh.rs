//! `bootproof refresh`

use super::{Folders, print_warnings};
use crate::derive::{self, Derivation};
use crate::registry::Registry;
use crate::support::error::{Exit, Result};
use crate::support::files;
use crate::support::output::{note, say};

/// Write the registry of proofs from the Makefile
#[derive(clap::Args)]
pub(super) struct Args {
    /// Accepted as make would, and left out of the registry
    #[arg(value_name = "VAR=value")]
    variables: Vec<String>,
}

pub(super) fn run(place: &Folders, args: Args) -> Result<Exit> {
    let project = place.project(&args.variables)?;
    let path = &project.settings.registry;
    if project.needs_no_makefile() && !path.exists() {
        say!("there is no Makefile, so there is no registry to write; `bootproof run` needs none");
        return Ok(Exit::Passed);
    }
    let derivation = derive::committed(&project)?;
    let text = derivation.registry.to_toml();
    if let Some(old) = files::read_text(path).ok().filter(|old| *old != text) {
        Registry::check_replaceable(path, &old)?;
    }
    files::replace(path, text.as_bytes())?;
    warn(&derivation);
    if !args.variables.is_empty() {
        note!(
            "note: VAR=value does not reach the registry; set it under [variables] in bootproof.toml for that"
        );
    }
    say!("{}: {}", path.display(), derivation.registry.census());
    Ok(Exit::Passed)
}

pub(super) fn warn(derivation: &Derivation) {
    print_warnings(&derivation.warnings());
    print_warnings(&derivation.idle_marker_files());
}
