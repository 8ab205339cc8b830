//! What reading the Makefiles leaves behind.

use std::cell::OnceCell;
use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::rules::listing::Listings;
use super::rules::store::Rules;
use super::state::exports::Exports;
use super::state::files::Files;
use super::state::problems::Problems;
use super::variable::VariableTable;
use crate::template::{Call, Folded};

/// This is shared between the questions about a Makefile, and none of them can change it. Only its two caches fill.
pub(super) struct Database {
    pub(super) variables: VariableTable,
    pub(super) rules: Rules,
    /// The probes that the marks in `variables` and `rules` stand for.
    pub(super) marks: Vec<Rc<Call>>,
    pub(super) exports: Exports,
    pub(super) files: Files,
    pub(super) problems: Problems,
    /// The variables that reading looked at. With other values for these, the Makefiles must be read again.
    pub(super) consulted: FxHashSet<Rc<str>>,
    /// The variables that chose an include or an `$(eval)`, and so could change any recipe.
    pub(super) structural: Folded,
    /// Whether any file names `MAKECMDGOALS`, once that has been asked.
    pub(super) reads_goals: OnceCell<bool>,
    pub(super) listings: Listings,
}
