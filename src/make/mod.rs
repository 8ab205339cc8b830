//! Evaluates Makefiles into rules and variables, leaving what depends on the host symbolic.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;

use crate::error::{Error, Location, Result};
use crate::template::{Folded, Host, Value};

/// What make is started with.
#[derive(Clone)]
pub(crate) struct Invocation {
    /// Absolute.
    pub(crate) folder: PathBuf,
    /// Relative to `folder`, or absolute.
    pub(crate) makefiles: Vec<PathBuf>,
    pub(crate) overrides: BTreeMap<String, String>,
    /// Empty for the committed registry. The evaluator never reads the process's own environment.
    pub(crate) environment: BTreeMap<String, String>,
    /// `MAKECMDGOALS`
    pub(crate) goals: Vec<String>,
    pub(crate) host: Rc<dyn Host>,
}

pub(crate) struct Makefile {}

/// Who may replace a variable from outside the Makefile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Settable {
    /// `override`, and make's own automatic or read-only variables.
    Never,
    CommandLine,
    /// The environment's value can reach it: `?=`, `ifndef`, `+=` on nothing, a built-in default, or undefined.
    Environment,
}

/// The target-specific and pattern-specific variables in force, inherited ones included.
#[derive(Clone, Default)]
pub(crate) struct Scope {}

impl Scope {
    /// No target- or pattern-specific variable applies.
    pub(crate) fn is_global(&self) -> bool {
        todo!()
    }
}

/// How make would build one target: its explicit rules merged with the pattern rule that applies.
pub(crate) struct Rule {
    pub(crate) target: String,
    /// Normal ones, then order-only ones. One that hangs on a probe is a single unevaluated entry.
    pub(crate) prerequisites: Vec<Value>,
    pub(crate) phony: bool,
    pub(crate) has_recipe: bool,
    pub(crate) double_colon: bool,
    /// The rule line that carries the recipe, else the first one that names the target.
    pub(crate) location: Location,
}

/// An expanded recipe.
pub(crate) struct Recipe {
    pub(crate) lines: Vec<Line>,
    /// `SHELL` followed by `.SHELLFLAGS`, split into words.
    pub(crate) shell: Vec<String>,
    /// What decided that these are the lines: conditionals around the rule or its lines, computed target names.
    pub(crate) folded: Folded,
}

/// The text that make hands to one shell, without its `@`, `-` and `+`. A macro with several lines gives several
/// of these, and `.ONESHELL` gives one. Backslash-newlines are kept, as make keeps them.
pub(crate) struct Line {
    /// `$(MAKE)` is a variable named `MAKE` whose text is `make`.
    pub(crate) text: Value,
    pub(crate) ignore_errors: bool,
    pub(crate) location: Location,
}

impl Makefile {
    /// Fails only where make itself could not read the files whatever the host; see [`Makefile::problems`].
    pub(crate) fn load(invocation: &Invocation) -> Result<Rc<Self>> {
        todo!()
    }

    /// As `$(MAKE) VAR=value` would see it. Nothing is parsed again unless parsing read one of the variables.
    pub(crate) fn with_overrides(self: &Rc<Self>, overrides: &BTreeMap<String, String>) -> Result<Rc<Self>> {
        todo!()
    }

    /// As `make GOAL` would see it. Nothing is parsed again unless the Makefile reads `MAKECMDGOALS`.
    pub(crate) fn with_goal(self: &Rc<Self>, goal: &str) -> Result<Rc<Self>> {
        todo!()
    }

    /// Every file that was read.
    pub(crate) fn files(&self) -> &[PathBuf] {
        todo!()
    }

    /// What was passed over: an `$(error)`, a missing include, a line that could not be evaluated.
    pub(crate) fn problems(&self) -> &[Error] {
        todo!()
    }

    /// Every name that is an explicit target or is listed under `.PHONY`, in order; no special targets.
    pub(crate) fn targets(&self) -> Vec<&str> {
        todo!()
    }

    /// The target patterns of the Makefile's own pattern rules that have a recipe, such as `run-%`.
    /// [`Makefile::rule`] accepts one as a name: its stem is then `%`, whether or not its prerequisites exist.
    pub(crate) fn patterns(&self) -> Vec<&str> {
        todo!()
    }

    pub(crate) fn default_goal(&self) -> Option<String> {
        todo!()
    }

    /// `None` for a source file. A pattern rule is chosen by what exists or could be made.
    pub(crate) fn rule(&self, target: &str) -> Result<Option<Rule>> {
        todo!()
    }

    /// The scope of `target` when it is built for a target whose scope is `parent` (the default, for a goal).
    pub(crate) fn scope(&self, target: &str, parent: &Scope) -> Scope {
        todo!()
    }

    /// Expands the recipe, running no probe that can stay symbolic. Double-colon recipes follow each other.
    /// An error here concerns this target alone.
    pub(crate) fn recipe(&self, rule: &Rule, scope: &Scope) -> Result<Recipe> {
        todo!()
    }

    /// Whether the unexpanded recipe, or the name or definition of a variable that it can reach, holds `word` in
    /// any letter case. It is cheap, runs no probe, and errs towards `true`.
    pub(crate) fn mentions(&self, rule: &Rule, word: &str) -> bool {
        todo!()
    }

    /// The value of `$(name)` outside any rule.
    pub(crate) fn global(&self, name: &str) -> Result<Value> {
        todo!()
    }

    pub(crate) fn settable(&self, name: &str, scope: &Scope) -> Settable {
        todo!()
    }

    /// The variables that a target- or pattern-specific assignment sets in this scope, with their values.
    pub(crate) fn scoped_variables(&self, rule: &Rule, scope: &Scope) -> Result<BTreeMap<String, Value>> {
        todo!()
    }

    /// The variables that the Makefile exports to this scope's recipes by name (`export NAME`), with their values.
    pub(crate) fn exports(&self, rule: &Rule, scope: &Scope) -> Result<BTreeMap<String, Value>> {
        todo!()
    }
}
