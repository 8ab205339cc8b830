//! What the symbolic shell leaves when it has run the last line.

use super::transcript::Recorded;
use crate::recipe::model::atoms::Atoms;
use crate::recipe::model::budget::CommandBudget;
use crate::recipe::model::diagram::Diagram;
use crate::recipe::model::state::State;
use crate::recipe::model::symbols::SymbolTable;
use crate::recipe::{ShellDialect, ShellLine};

pub(crate) struct FinishedRecipe<'a> {
    pub(crate) lines: &'a [ShellLine<'a>],
    pub(crate) dialect: &'a ShellDialect<'a>,
    /// The run took no condition before the launch as settled.
    pub(crate) is_searching: bool,
    pub(crate) has_functions: bool,
    /// The states in which the whole recipe succeeds.
    pub(crate) states: Vec<State>,
    pub(crate) recorded: Recorded,

    // These give the states their meaning.
    pub(crate) diagram: Diagram,
    pub(crate) atoms: Atoms,
    pub(crate) symbols: SymbolTable,
    pub(crate) budget: CommandBudget,
}
