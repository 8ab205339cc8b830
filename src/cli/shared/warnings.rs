//! Prints warnings about a project.

use crate::support::output::note;
use crate::support::text::printable;

pub(crate) fn print_warnings(warnings: &[String]) {
    warnings.iter().for_each(|warning| note!("warning: {}", printable(warning)));
}
