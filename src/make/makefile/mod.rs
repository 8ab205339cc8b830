//! The Makefiles once they are read, and the questions that can be asked about them.

mod implicit;
mod locate;
mod lookup;
pub(super) mod recipe;
mod scope;
mod side_effects;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;

use super::database::Database;
use super::evaluator::Evaluator;
use super::invocation::Invocation;
use super::read::load;
use super::read::reader::Reader;
use super::rules::automatic::BoundRecipe;
use super::state::files::Files;
use super::variable::{Variable, VariableTable};
use crate::support::error::{Error, Location, Result};
use crate::template::functions::words;
use crate::template::{Folded, Value};

pub(crate) struct Makefile {
    invocation: Invocation,
    pub(super) database: Rc<Database>,
    /// These variables come from the command line. Reading never looked at them, so `database` is shared with a
    /// Makefile that lacks them.
    additions: VariableTable,
    start: Location,
}

/// How make would build one target: its explicit rules merged with the pattern rule that applies.
pub(crate) struct Rule {
    pub(crate) target: String,
    /// The normal prerequisites come before the order-only ones. A list that depends on a probe is one unevaluated
    /// entry.
    pub(crate) prerequisites: Vec<Value>,
    pub(crate) phony: bool,
    pub(crate) has_recipe: bool,
    /// The rule line that has the recipe, or else the first one that names the target.
    pub(crate) location: Location,
    recipes: Vec<BoundRecipe>,
    /// The variables and probes that decided which rules apply.
    folded: Folded,
}

impl Rule {
    /// As a target has with more than one `::` rule.
    pub(crate) fn has_several_recipes(&self) -> bool {
        self.recipes.len() > 1
    }
}

impl Makefile {
    /// Reads the Makefiles. This fails only if make could not read them on any host. See [`Makefile::problems`] for
    /// the rest.
    pub(crate) fn load(invocation: &Invocation) -> Result<Rc<Self>> {
        Ok(Self::new(
            invocation.clone(),
            Rc::new(load::read(invocation, Files::default())?),
            VariableTable::default(),
        ))
    }

    fn new(invocation: Invocation, database: Rc<Database>, additions: VariableTable) -> Rc<Self> {
        Rc::new(Self { start: invocation.start(), invocation, database, additions })
    }

    /// Gives the Makefile as `$(MAKE) VAR=value` would see it. It is read again only if reading used one of the
    /// variables.
    pub(crate) fn with_overrides(self: &Rc<Self>, overrides: &BTreeMap<String, String>) -> Result<Rc<Self>> {
        let mut invocation = self.invocation.clone();
        invocation.overrides.extend(overrides.clone());
        let changes =
            overrides.iter().filter(|(name, text)| self.invocation.overrides.get(*name) != Some(text));
        self.vary(
            invocation,
            changes.map(|(name, text)| (name.as_str(), load::command_line_variable(text))).collect(),
        )
    }

    /// Gives the Makefile as `make GOAL` would see it. It is read again only if reading used `MAKECMDGOALS`.
    pub(crate) fn with_goal(self: &Rc<Self>, goal: &str) -> Result<Rc<Self>> {
        let invocation = Invocation { goals: vec![goal.to_owned()], ..self.invocation.clone() };
        let goals = load::goals_variable(&invocation.goals);
        self.vary(invocation, vec![("MAKECMDGOALS", goals)])
    }

    fn vary(&self, invocation: Invocation, changes: Vec<(&str, Variable)>) -> Result<Rc<Self>> {
        if changes.iter().any(|(name, _)| self.database.consulted.contains(*name)) {
            let database = load::read(&invocation, self.database.files.for_rereading())?;
            return Ok(Self::new(invocation, Rc::new(database), VariableTable::default()));
        }
        let mut additions = self.additions.clone();
        additions.extend(changes.into_iter().map(|(name, variable)| (name.into(), Rc::new(variable))));
        Ok(Self::new(invocation, self.database.clone(), additions))
    }

    /// Every file that was read, by its absolute path.
    pub(crate) fn files(&self) -> &[PathBuf] {
        self.database.files.read()
    }

    /// Lists what reading had to pass over, such as an `$(error)`, a missing include or a line that it cannot
    /// evaluate.
    pub(crate) fn problems(&self) -> &[Error] {
        self.database.problems.errors()
    }

    /// Lists the explicit targets and the names under `.PHONY`, in order. Special targets are left out.
    pub(crate) fn targets(&self) -> Vec<&str> {
        self.database.rules.targets()
    }

    /// The target patterns of the Makefile's own pattern rules that have a recipe, such as `run-%`.
    /// [`Makefile::rule`] accepts one as a name: its stem is then `%`, whether or not its prerequisites exist.
    pub(crate) fn patterns(&self) -> Vec<&str> {
        self.database.rules.target_patterns()
    }

    pub(crate) fn default_goal(&self) -> Option<String> {
        let goal = self.global(".DEFAULT_GOAL").ok()?.force(&*self.invocation.host).ok()?;
        words(&goal).next().map(str::to_owned)
    }

    fn exists(&self, name: &str) -> bool {
        self.database.listings.exists(&self.invocation.folder, name)
    }

    pub(super) fn evaluator(&self) -> Evaluator<'_> {
        Evaluator::for_question(
            &self.invocation,
            &self.database,
            &self.additions,
            self.start.clone(),
            Reader::eval,
        )
    }
}
