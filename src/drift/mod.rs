//! Finds drift: a stored registry that differs from the Makefile, or a launch that differs from what `make
//! --dry-run` prints.

mod compare;
mod database;
mod dry_run;
mod launch;
mod printed;
mod shell_words;
mod stale;

pub(crate) use database::PrintedDatabase;
pub(crate) use launch::{LaunchStanding, verify};
pub(crate) use stale::{differences, refresh_command};

use crate::derive;
use crate::project::Project;
use crate::registry::Registry;
use crate::support::error::Result;

/// Gives a sentence for the user if a committed registry exists and is stale or unreadable.
pub(crate) fn staleness_notice(project: &Project, current: &Registry) -> Result<Option<String>> {
    let path = &project.settings.registry;
    if !path.exists() {
        return Ok(None);
    }
    let fault = match Registry::load(path) {
        // The run's variables and environment may be why the two differ, and only then is the Makefile read again.
        Ok(stored)
            if differences(&stored, current).is_empty()
                || derive::committed(project)
                    .is_ok_and(|fresh| differences(&stored, &fresh.registry).is_empty()) =>
        {
            return Ok(None);
        }
        Ok(_) => "is stale".to_owned(),
        Err(error) => format!("cannot be read ({})", error.message()),
    };
    let mend = refresh_command(project);
    Ok(Some(format!(
        "{} {fault}; this run follows the Makefile, and `{mend}` mends the registry",
        path.display()
    )))
}
