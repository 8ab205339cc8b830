//! Follows the result of a check into commands that are not understood, through which it may reach the status.
//!
//! The set of passing outcomes names only such a command's own status. What the command was given is kept here,
//! so that a check which feeds it is not said to be dropped.

use std::collections::{BTreeMap, BTreeSet};

use crate::recipe::Span;
use crate::recipe::characters::OPAQUE;
use crate::recipe::model::atoms::Atoms;
use crate::recipe::model::diagram::{Atom, Diagram, Set};
use crate::recipe::model::state::{Content, State};
use crate::recipe::model::symbols::SymbolTable;

/// One run of a command after the launch.
pub(crate) struct CommandRun {
    pub(crate) words: Vec<String>,
    /// The state in which the command began.
    pub(crate) state: State,
    /// The command's status, unless that is a known number.
    pub(crate) status: Option<Atom>,
    /// The command may change files other than its standard output.
    pub(crate) writes: bool,
}

impl CommandRun {
    fn keeps_output(&self) -> bool {
        self.state.shell.descriptors.open.contains_key(&1)
    }

    /// Gives the texts that the command can see. A word that could not be worked out, such as `$((n % 2))`, may
    /// come from any variable.
    fn texts(&self) -> impl Iterator<Item = &str> {
        let is_opaque = self.words.iter().any(|word| word.contains(OPAQUE));
        let variables = self.state.shell.variables.values();
        let variables = variables.filter(move |variable| is_opaque || variable.exported.is_some());
        self.words.iter().chain(variables.map(|variable| &variable.value)).map(String::as_str)
    }

    fn is_given_the_same(&self, other: &Self) -> bool {
        self.texts().eq(other.texts()) && self.state.files == other.state.files
    }
}

/// The commands after the launch through which a result could travel. One that has no unknown status, changes no
/// file and prints to nowhere cannot carry anything, and is not kept.
#[derive(Default)]
pub(crate) struct DataFlow {
    /// The key is the command's line and first byte, so the commands are in the order of the text.
    runs: BTreeMap<(usize, usize), Vec<CommandRun>>,
}

impl DataFlow {
    pub(crate) fn add(&mut self, span: Span, run: CommandRun) {
        if run.state.has_launched() && (run.status.is_some() || run.writes || run.keeps_output()) {
            self.runs.entry((span.line, span.bytes.start)).or_default().push(run);
        }
    }

    /// Gives the atoms that may reach the recipe's status through a command that is not understood.
    pub(crate) fn carried_to(
        &self,
        passing: Set,
        atoms: &Atoms,
        symbols: &SymbolTable,
        diagram: &mut Diagram,
    ) -> BTreeSet<Atom> {
        let mut deciding = diagram.atoms(passing);
        deciding.retain(|atom| atoms.is_unknown_check(*atom));
        let mut carried = BTreeSet::new();
        let Some(last_line) = deciding.iter().map(|atom| atoms.line(*atom)).max() else {
            return carried;
        };
        // The commands are visited from last to first, because whatever feeds a command that matters also matters.
        for (_, runs) in self.runs.range(..(last_line + 1, 0)).rev() {
            let decides = |atom| deciding.contains(&atom) || carried.contains(&atom);
            if runs.iter().any(|run| run.writes || run.keeps_output() || run.status.is_some_and(decides)) {
                carried.extend(influences(runs, symbols, diagram));
            }
        }
        carried
    }
}

/// Gives the atoms that decide whether a command runs, what it is given, or what it prints for another to read.
fn influences(runs: &[CommandRun], symbols: &SymbolTable, diagram: &mut Diagram) -> BTreeSet<Atom> {
    let mut alike: Vec<(&CommandRun, Set)> = Vec::new();
    for run in runs {
        match alike.iter_mut().rfind(|(known, _)| known.is_given_the_same(run)) {
            Some((_, guard)) => *guard = diagram.or(*guard, run.state.guard),
            None => alike.push((run, run.state.guard)),
        }
    }
    let mut atoms = BTreeSet::new();
    for (run, guard) in alike {
        atoms.extend(diagram.atoms(guard));
        atoms.extend(run.status.filter(|_| run.keeps_output()));
        atoms.extend(run.texts().flat_map(|text| symbols.numbers(text)));
        for content in run.state.files.values() {
            match content {
                Content::Text(text) => atoms.extend(symbols.numbers(text)),
                Content::Matches(atom) => atoms.extend([*atom]),
                _ => {}
            }
        }
    }
    atoms
}
