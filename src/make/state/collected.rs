//! What reading has gathered so far, apart from variables.

use super::exports::Exports;
use super::files::Files;
use crate::make::rules::store::Rules;
use crate::template::Folded;

/// Only reading changes this. The evaluator carries it along, because an `$(eval)` in any expansion reads more lines.
pub(crate) struct Collected {
    pub(crate) rules: Rules,
    pub(crate) exports: Exports,
    pub(crate) files: Files,
    /// The variables that chose an include or an `$(eval)`, and so could change any recipe.
    pub(crate) structural: Folded,
    pub(crate) recipe_prefix: char,
    /// The text comes from a file that `MAKEFILES` names.
    pub(crate) in_preamble: bool,
}

impl Collected {
    pub(crate) fn new(files: Files) -> Self {
        let (rules, exports, structural) = Default::default();
        Self { rules, exports, files, structural, recipe_prefix: '\t', in_preamble: false }
    }
}
