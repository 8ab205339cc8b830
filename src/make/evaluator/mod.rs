//! Expands text, either while the Makefiles are read or to answer one question about them.

mod control;
mod functions;
mod guessing;
mod references;

use std::cell::OnceCell;
use std::rc::Rc;

use super::database::Database;
use super::invocation::Invocation;
use super::mentions::{MentionSearch, SearchFor};
use super::rules::automatic::BoundRecipe;
use super::rules::listing::Listings;
use super::state::budget::WorkBudget;
use super::state::call_stack::CallStack;
use super::state::collected::Collected;
use super::state::conditions::Conditions;
use super::state::files::Files;
use super::state::globals::{Globals, LoadedVariables};
use super::state::problems::Problems;
use super::state::target::{Scope, TargetContext};
use super::symbolic::marks::Marks;
use super::variable::{Variable, VariableTable};
use crate::support::error::{Error, Location, Result};
use crate::template::{Folded, Value};

/// Reads the argument of an `$(eval)` as lines of a Makefile. It is expansion's only way back into reading.
pub(crate) type ReadEval = fn(&mut Evaluator<'_>, &Value, &mut Folded) -> Result<()>;

/// Where a definition goes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Destination {
    Global,
    /// It goes into the open table of a target's variables.
    Target,
}

/// One evaluation. Only this folder sees its fields, so only expansion can touch the call stack, the conditions and
/// the marks.
///
/// A question starts with empty parts, and finds the rest in `loaded`. What its `$(eval)`s define is dropped with it.
pub(crate) struct Evaluator<'a> {
    invocation: &'a Invocation,
    /// What a question is about. This is `None` while the Makefiles are being read.
    loaded: Option<&'a Database>,
    read_eval: ReadEval,

    // These become the `Database`.
    globals: Globals<'a>,
    marks: Marks<'a>,
    problems: Problems,
    collected: Collected,

    // These describe the text that is being evaluated.
    budget: WorkBudget,
    stack: CallStack,
    conditions: Conditions,
    target: TargetContext<'a>,
    location: Location,
    /// The command of the last `$(shell)`, whose status `.SHELLSTATUS` gives.
    last_command: Option<Value>,
}

impl<'a> Evaluator<'a> {
    pub(crate) fn for_reading(
        invocation: &'a Invocation,
        files: Files,
        location: Location,
        read_eval: ReadEval,
    ) -> Self {
        Self {
            invocation,
            loaded: None,
            read_eval,
            globals: Globals::new(None),
            marks: Marks::new(&[]),
            problems: Problems::default(),
            collected: Collected::new(files),
            budget: WorkBudget::default(),
            stack: CallStack::default(),
            conditions: Conditions::default(),
            target: TargetContext::default(),
            location,
            last_command: None,
        }
    }

    pub(crate) fn for_question(
        invocation: &'a Invocation,
        database: &'a Database,
        additions: &'a VariableTable,
        location: Location,
        read_eval: ReadEval,
    ) -> Self {
        Self {
            loaded: Some(database),
            globals: Globals::new(Some(LoadedVariables { read: &database.variables, additions })),
            marks: Marks::new(&database.marks),
            ..Self::for_reading(invocation, Files::default(), location, read_eval)
        }
    }

    pub(crate) fn into_database(self) -> Database {
        let Self { globals, marks, problems, collected, .. } = self;
        let Collected { rules, exports, files, structural, .. } = collected;
        let (variables, consulted) = globals.finish();
        Database {
            variables,
            rules,
            marks: marks.finish(),
            exports,
            files,
            problems,
            consulted,
            structural,
            reads_goals: OnceCell::new(),
            listings: Listings::default(),
        }
    }

    pub(crate) fn invocation(&self) -> &'a Invocation {
        self.invocation
    }

    /// Whether the Makefiles have been read already.
    pub(crate) fn is_question(&self) -> bool {
        self.loaded.is_some()
    }

    pub(crate) fn globals(&self) -> &Globals<'a> {
        &self.globals
    }

    pub(crate) fn globals_mut(&mut self) -> &mut Globals<'a> {
        &mut self.globals
    }

    pub(crate) fn collected(&mut self) -> &mut Collected {
        &mut self.collected
    }

    pub(crate) fn budget(&mut self) -> &mut WorkBudget {
        &mut self.budget
    }

    pub(crate) fn conditions(&self) -> &Conditions {
        &self.conditions
    }

    pub(crate) fn problems(&self) -> &Problems {
        &self.problems
    }

    pub(crate) fn location(&self) -> &Location {
        &self.location
    }

    pub(crate) fn go_to(&mut self, location: Location) {
        self.location = location;
    }

    /// Expands from now on as the recipe of a target with this scope would.
    pub(crate) fn enter_target(&mut self, scope: &Scope, recipe: Option<&'a BoundRecipe>) {
        self.target = TargetContext::new(scope.clone(), recipe);
    }

    /// Goes on to another recipe of the same target.
    pub(crate) fn enter_recipe(&mut self, recipe: &'a BoundRecipe) {
        self.target.set_recipe(recipe);
    }

    /// Runs `work` with `table` as the only variables of the target, and gives the table back.
    pub(crate) fn in_table(
        &mut self,
        table: &mut Rc<VariableTable>,
        work: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let outer = self.target.open_table(std::mem::take(table));
        let result = work(self);
        *table = self.target.close_table(outer);
        result
    }

    /// Runs `work` one level deeper. Whatever it pushes on the evaluator's stacks is gone afterwards.
    pub(crate) fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let (depths, height, conditions) =
            (self.budget.descend()?, self.stack.height(), self.conditions.depth());
        let result = work(self);
        self.budget.ascend(depths);
        self.stack.unwind(height);
        self.conditions.unwind(conditions);
        result
    }

    /// Runs `work` as something that happens only because of `cause`.
    pub(crate) fn because<T>(
        &mut self,
        cause: &Folded,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.nested(|this| {
            this.conditions.enter(cause);
            work(this)
        })
    }

    /// Notes something on the current line that evaluation has to pass over.
    pub(crate) fn problem(&mut self, error: Error) {
        self.problems.add(error.at(&self.location));
    }

    /// Gives the value's text with a mark for each probe, and adds what it depends on to `folded`.
    pub(crate) fn mark(&mut self, value: &Value, folded: &mut Folded) -> Result<String> {
        self.budget.spend(value.extent().bytes)?;
        folded.consume(value);
        self.marks.mark(value)
    }

    /// Finds the definition that is in force from the scope's layer `first` outwards. Its layer comes with it, or
    /// `None` if it is global.
    pub(crate) fn find(&self, name: &str, first: usize) -> Option<(Rc<Variable>, Option<usize>)> {
        self.target.find(name, first, self.globals.get(name))
    }

    /// Does what [`Evaluator::find`] does, for a use whose result may stay in the database.
    pub(crate) fn consult(&mut self, name: &Rc<str>) -> Option<(Rc<Variable>, Option<usize>)> {
        self.globals.note_use(name);
        self.find(name, 0)
    }

    pub(crate) fn stored(&self, name: &str, destination: Destination) -> Option<&Rc<Variable>> {
        match (destination == Destination::Target).then(|| self.target.table()).flatten() {
            Some(table) => table.get(name),
            None => self.globals.get(name),
        }
    }

    pub(crate) fn slot(&mut self, name: &Rc<str>, destination: Destination) -> &mut Variable {
        let own = (destination == Destination::Target).then(|| self.target.edit(name)).flatten();
        own.unwrap_or_else(|| self.globals.edit(name))
    }

    pub(crate) fn unmark(&self, text: &str) -> Value {
        self.marks.unmark(text)
    }

    /// Starts a search of unexpanded text through the definitions that are known now.
    pub(super) fn search<'s>(&'s self, wanted: SearchFor<'s>) -> MentionSearch<'s> {
        let rules = self.loaded.map_or(&self.collected.rules, |database| &database.rules);
        MentionSearch::new(&self.globals, rules, &self.marks, wanted)
    }
}
