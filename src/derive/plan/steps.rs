//! The targets on the way to a test, in make's order, each as that test's scope would build it.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::mentions::{self, Mentions, ScriptReader};
use crate::derive::discover::flat::{Unknowns, inlined};
use crate::derive::variants::Variant;
use crate::derive::{Derivation, WeakCheck};
use crate::make::{Makefile, Rule, Scope};
use crate::project::Overrides;
use crate::support::error::Result;

#[derive(Default)]
pub(super) struct BuildStep {
    pub(super) name: String,
    pub(super) prerequisites: Vec<String>,
    pub(super) phony: bool,
    /// Its recipe, with every variable written out and each probe as the Makefile has it.
    pub(super) lines: Vec<String>,
    /// The variables that the recipe can read without naming them, each as `NAME=value`.
    environment: Vec<String>,
    /// Its rule or its recipe could not be evaluated.
    pub(super) is_unread: bool,
    /// It has more than one `::` rule with a recipe.
    pub(super) has_several_recipes: bool,
    /// Its recipe may stop make with `$(error)`, which its lines do not show.
    pub(super) is_guarded: bool,
    /// Says where the recipe ignores the failure of the line that writes its file.
    pub(super) weakness: Option<WeakCheck>,
    mentions: OnceCell<Mentions>,
}

impl BuildStep {
    pub(super) fn does_something(&self) -> bool {
        self.is_unread || !self.lines.is_empty()
    }

    pub(super) fn is_built_like(&self, other: &Self) -> bool {
        !self.is_unread && (std::ptr::eq(self, other) || self.facts() == other.facts())
    }

    fn facts(&self) -> (&[String], &[String], &[String], bool) {
        (&self.prerequisites, &self.lines, &self.environment, self.is_unread)
    }

    /// Whether it stands for a file that a recipe makes.
    pub(super) fn is_a_product(&self) -> bool {
        !self.phony && self.does_something()
    }

    pub(super) fn text(&self) -> String {
        self.lines.join("\n")
    }
}

/// A step, and the target that first asked for it.
pub(super) struct Visit {
    pub(super) step: Rc<BuildStep>,
    pub(super) parent: Option<Rc<BuildStep>>,
}

#[derive(Default)]
pub(super) struct Walk {
    /// In the order in which make runs their recipes, so the goal's own is last.
    pub(super) own: Vec<Visit>,
    /// What the recipe's calls of make come to.
    pub(super) called: Vec<Visit>,
}

impl Walk {
    pub(super) fn steps(&self) -> impl Iterator<Item = &Rc<BuildStep>> {
        self.own.iter().chain(&self.called).map(|visit| &visit.step)
    }

    /// Whether the step at one index of `own` is the one at another, or was first asked for on its behalf.
    pub(super) fn leads_to(&self, top: usize, index: usize) -> bool {
        let parent = |visit: &&Visit| {
            self.own.iter().find(|other| visit.parent.as_ref().is_some_and(|p| p.name == other.step.name))
        };
        std::iter::successors(Some(&self.own[index]), parent)
            .any(|visit| visit.step.name == self.own[top].step.name)
    }

    pub(super) fn goal(&self) -> Option<&Rc<BuildStep>> {
        self.own.last().map(|visit| &visit.step)
    }

    /// The targets that are there only to have make run the recipes of those that list them.
    pub(super) fn forcing_targets(&self, project: &Path) -> HashSet<&str> {
        let is_empty = |step: &&Rc<BuildStep>| !step.does_something() && step.prerequisites.is_empty();
        let is_never_there = |step: &&Rc<BuildStep>| step.phony || !project.join(&step.name).exists();
        self.steps().filter(is_empty).filter(is_never_there).map(|step| &*step.name).collect()
    }
}

pub(super) struct Walker<'a> {
    pub(super) derivation: &'a Derivation,
    pub(super) project: &'a Path,
    pub(super) reader: ScriptReader<'a>,
    /// A makefile spells out the project's path, as a configured one does, so that it leads out of a copy.
    pub(super) is_tied_to_its_path: bool,
    /// The steps in the Makefile's global scope; `None` for a source file.
    global: HashMap<String, Option<Rc<BuildStep>>>,
}

impl<'a> Walker<'a> {
    pub(super) fn new(derivation: &'a Derivation, project: &'a Path) -> Self {
        let spells_the_path = |file: &PathBuf| {
            let text = std::fs::read(project.join(file)).unwrap_or_default();
            memchr::memmem::find(&text, project.as_os_str().as_encoded_bytes()).is_some()
        };
        let mut makefiles = derivation.makefile.files().iter().filter(|file| project.join(file).is_file());
        let is_tied_to_its_path = makefiles.any(spells_the_path);
        Self {
            derivation,
            project,
            reader: ScriptReader::new(project),
            is_tied_to_its_path,
            global: HashMap::new(),
        }
    }

    pub(super) fn mentions<'s>(&mut self, step: &'s BuildStep) -> &'s Mentions {
        let search = step.environment.iter().filter(|variable| variable.starts_with("PATH="));
        step.mentions.get_or_init(|| {
            self.reader.mentions(&Vec::from_iter(step.lines.iter().chain(search).cloned()).join("\n"))
        })
    }

    pub(super) fn walk(&mut self, goal: &str) -> Walk {
        self.walk_with(goal, goal, &Overrides::new())
    }

    pub(super) fn walk_test(&mut self, test: &Variant) -> Walk {
        self.walk_with(&test.name, &test.goal, &test.variables)
    }

    /// The way to a generated makefile, which make takes before that to the test's goal.
    pub(super) fn walk_before(&mut self, test: &Variant, generated: &str) -> Walk {
        let Ok(makefile) = self.makefile_for(&test.goal, &test.variables) else { return Walk::default() };
        Walk { own: self.visit(&makefile, &[generated.to_owned()], &test.variables), called: Vec::new() }
    }

    fn makefile_for(&self, goal: &str, variables: &Overrides) -> Result<Rc<Makefile>> {
        let makefile = self.derivation.makefile.with_goal(goal)?;
        if variables.is_empty() { Ok(makefile) } else { makefile.with_overrides(variables) }
    }

    fn walk_with(&mut self, test: &str, goal: &str, variables: &Overrides) -> Walk {
        let Ok(makefile) = self.makefile_for(goal, variables) else {
            return Walk { own: vec![Visit { step: unread(goal), parent: None }], called: Vec::new() };
        };
        let mut walk = Walk { own: self.visit(&makefile, &[goal.to_owned()], variables), called: Vec::new() };
        for (goals, overrides) in self.derivation.calls.get(test).into_iter().flatten() {
            let arguments = variables.clone().into_iter().chain(overrides.clone()).collect();
            if let Ok(callee) = makefile.with_overrides(&arguments) {
                walk.called.extend(self.visit(&callee, goals, &arguments));
            }
        }
        walk
    }

    /// A target is built once, in the scope of the first to ask for it.
    fn visit(&mut self, makefile: &Rc<Makefile>, goals: &[String], arguments: &Overrides) -> Vec<Visit> {
        enum Move {
            Enter(String, Scope, Option<Rc<BuildStep>>),
            Leave(Visit),
        }
        let is_root = Rc::ptr_eq(makefile, &self.derivation.makefile);
        let (mut seen, mut visits) = (HashSet::new(), Vec::new());
        let mut pending =
            Vec::from_iter(goals.iter().rev().map(|goal| Move::Enter(goal.clone(), Scope::default(), None)));
        while let Some(next) = pending.pop() {
            match next {
                Move::Leave(visit) => visits.push(visit),
                Move::Enter(name, inherited, parent) if seen.insert(name.clone()) => {
                    let scope = makefile.scope(&name, &inherited);
                    let is_global =
                        inherited.is_global() && arguments.is_empty() && (is_root || !makefile.reads_goals());
                    let step = if is_global {
                        self.global_step(&name)
                    } else {
                        self.step(makefile, &name, &scope, arguments)
                    };
                    let Some(step) = step else { continue };
                    pending.push(Move::Leave(Visit { step: step.clone(), parent }));
                    let entries = step.prerequisites.iter().rev();
                    pending.extend(
                        entries.map(|name| Move::Enter(name.clone(), scope.clone(), Some(step.clone()))),
                    );
                }
                Move::Enter(..) => {}
            }
        }
        visits
    }

    pub(super) fn global_step(&mut self, name: &str) -> Option<Rc<BuildStep>> {
        if !self.global.contains_key(name) {
            let makefile = &self.derivation.makefile;
            let step = self.step(makefile, name, &makefile.scope(name, &Scope::default()), &Overrides::new());
            self.global.insert(name.to_owned(), step);
        }
        self.global[name].clone()
    }

    /// `arguments` are the `VAR=value`s of the sub-make that builds it.
    fn step(
        &self,
        makefile: &Makefile,
        name: &str,
        scope: &Scope,
        arguments: &Overrides,
    ) -> Option<Rc<BuildStep>> {
        let read =
            |rule: Option<Rule>| rule.map(|rule| self.read(makefile, &rule, scope, arguments)).transpose();
        makefile.rule(name).and_then(read).map_or_else(|_| Some(unread(name)), |step| step.map(Rc::new))
    }

    fn read(
        &self,
        makefile: &Makefile,
        rule: &Rule,
        scope: &Scope,
        arguments: &Overrides,
    ) -> Result<BuildStep> {
        let name = &rule.target;
        let mut step = BuildStep {
            name: name.clone(),
            phony: rule.phony,
            has_several_recipes: rule.has_several_recipes(),
            ..BuildStep::default()
        };
        for list in &rule.prerequisites {
            step.prerequisites
                .extend(list.force(&*self.derivation.host)?.split_whitespace().map(str::to_owned));
        }
        if !rule.has_recipe {
            return Ok(step);
        }
        for line in makefile.recipe(rule, scope)?.lines {
            let script = Unknowns::default().flatten(&line.text).text;
            if ignores_failure_to_write(&script, line.ignore_errors, name) {
                step.weakness = Some(WeakCheck::new(
                    line.location.clone(),
                    format!("a failure to build {name} is ignored"),
                ));
            }
            step.lines.push(inlined(&line.text).replace("$$", "$"));
        }
        step.is_unread = !makefile.assigned_by_recipe(name).is_empty();
        step.is_guarded = makefile.mentions(rule, "$(error");
        // These recipes get their scope in ways that their text does not show.
        let is_indirect = step.is_unread || makefile.writes_files(name);
        step.environment = environment(makefile, rule, scope, is_indirect)?;
        let may_read_arguments = |line: &String| line.contains('$') || runs_a_program_of_ours(line);
        if is_indirect || step.lines.iter().any(may_read_arguments) {
            step.environment.extend(arguments.iter().map(|(name, value)| format!("{name}={value}")));
        }
        Ok(step)
    }
}

/// What a recipe can read without naming it. With `is_indirect`, that is all of its scope.
fn environment(makefile: &Makefile, rule: &Rule, scope: &Scope, is_indirect: bool) -> Result<Vec<String>> {
    let mut variables = makefile.exports(rule, scope)?;
    if !scope.is_global() {
        let steers_make = |name: &String| matches!(name.as_str(), "SHELL" | ".SHELLFLAGS" | "MAKEFLAGS");
        let scoped = makefile.scoped_variables(rule, scope)?.into_iter();
        variables.extend(scoped.filter(|(name, _)| is_indirect || steers_make(name)));
    }
    Ok(variables.iter().map(|(name, value)| format!("{name}={}", inlined(value))).collect())
}

fn ignores_failure_to_write(line: &str, make_ignores_it: bool, target: &str) -> bool {
    let line = line.trim();
    let is_ignored = make_ignores_it || line.ends_with("|| true") || line.ends_with("|| :");
    // A failed `rm` builds nothing.
    is_ignored && !line.starts_with("rm ") && mentions::written(line).any(|file| file == target)
}

/// A script or another make inherits the `VAR=value`s of a sub-make, and may build differently for them.
fn runs_a_program_of_ours(line: &str) -> bool {
    let mut programs = line.split([';', '&', '|']).filter_map(|command| mentions::words(command).next());
    programs
        .any(|program| program.contains('/') || ["bash", "cargo", "make", "python3", "sh"].contains(&program))
}

fn unread(name: &str) -> Rc<BuildStep> {
    Rc::new(BuildStep { name: name.to_owned(), is_unread: true, ..BuildStep::default() })
}
