//! The global variables, and the guesses during which changes to them can be undone.
//!
//! A *guess* evaluates a branch that the host may not take, because its condition hangs on a probe.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashSet;

use crate::make::variable::{Variable, VariableTable};

/// One definition for each variable that a guess assigned. `None` stands for no definition.
pub(crate) type GuessJournal = BTreeMap<Rc<str>, Option<Rc<Variable>>>;

/// The variables of a Makefile that has been read.
#[derive(Clone, Copy)]
pub(crate) struct LoadedVariables<'a> {
    pub(crate) read: &'a VariableTable,
    /// These came from the command line afterwards, and hide the others.
    pub(crate) additions: &'a VariableTable,
}

impl<'a> LoadedVariables<'a> {
    fn get(self, name: &str) -> Option<&'a Rc<Variable>> {
        self.additions.get(name).or_else(|| self.read.get(name))
    }
}

/// Every change goes through [`Globals::edit`], so ending a guess always restores the variables exactly, and the
/// variables of a loaded Makefile are never changed.
pub(crate) struct Globals<'a> {
    /// Those of the Makefile that a question is about. This is `None` while the Makefiles are being read.
    loaded: Option<LoadedVariables<'a>>,
    /// The variables that this evaluation has defined. They hide those of `loaded`.
    own: VariableTable,
    /// The variables that reading looked at. With other values for these, it could have had another result.
    consulted: FxHashSet<Rc<str>>,
    /// The enclosing guesses, innermost last. One that may assign has a journal of the definitions that it replaced.
    guesses: Vec<Option<GuessJournal>>,
}

impl<'a> Globals<'a> {
    pub(crate) fn new(loaded: Option<LoadedVariables<'a>>) -> Self {
        Self { loaded, own: VariableTable::default(), consulted: FxHashSet::default(), guesses: Vec::new() }
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Rc<Variable>> {
        self.own.get(name).or_else(|| self.loaded?.get(name))
    }

    /// The names of the variables that the Makefiles define, as far as they have been read.
    pub(crate) fn names(&self) -> impl Iterator<Item = &Rc<str>> {
        self.loaded.map_or(&self.own, |loaded| loaded.read).keys()
    }

    /// Gives the definition, ready to be changed.
    pub(crate) fn edit(&mut self, name: &Rc<str>) -> &mut Variable {
        let inherited = self.loaded.and_then(|loaded| loaded.get(name));
        if let Some(Some(journal)) = self.guesses.last_mut() {
            journal.entry(name.clone()).or_insert_with(|| self.own.get(name).or(inherited).cloned());
        }
        let entry = self.own.entry(name.clone());
        let variable = Rc::make_mut(entry.or_insert_with(|| inherited.cloned().unwrap_or_default()));
        variable.expansion.take();
        variable
    }

    /// Notes a use of the variable whose result may stay in the database.
    pub(crate) fn note_use(&mut self, name: &Rc<str>) {
        if self.loaded.is_none() {
            self.consulted.insert(name.clone());
        }
    }

    /// Notes an `override`, whose result depends on what the command line has set.
    pub(crate) fn note_override(&mut self, name: &Rc<str>) {
        self.consulted.insert(name.clone());
    }

    pub(crate) fn was_consulted(&self, name: &str) -> bool {
        self.consulted.contains(name)
    }

    pub(crate) fn begin_guess(&mut self, may_assign: bool) {
        self.guesses.push(may_assign.then(GuessJournal::new));
    }

    /// Undoes the innermost guess. If it was allowed to assign, this gives the definitions that it made.
    pub(crate) fn end_guess(&mut self) -> Option<GuessJournal> {
        let mut journal = self.guesses.pop().flatten()?;
        for (name, definition) in &mut journal {
            *definition = match definition.take() {
                Some(old) => self.own.insert(name.clone(), old),
                None => self.own.remove(name),
            };
        }
        Some(journal)
    }

    pub(crate) fn guess_depth(&self) -> usize {
        self.guesses.len()
    }

    pub(crate) fn is_guessing(&self) -> bool {
        !self.guesses.is_empty()
    }

    pub(crate) fn may_assign(&self) -> bool {
        self.guesses.last().is_none_or(Option::is_some)
    }

    /// Gives the definitions, and the names of the variables that were consulted.
    pub(crate) fn finish(self) -> (VariableTable, FxHashSet<Rc<str>>) {
        (self.own, self.consulted)
    }
}
