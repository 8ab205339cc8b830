//! Gathers what the rules say about one target.

use std::rc::Rc;

use super::{Makefile, Rule};
use crate::make::evaluator::Evaluator;
use crate::make::rules::automatic::BoundRecipe;
use crate::make::rules::prerequisites::prerequisites;
use crate::make::rules::store::{Clause, Prerequisite, Rules};
use crate::make::state::target::Scope;
use crate::make::symbolic::marks::{has_mark, is_mark};
use crate::make::symbolic::{installed, shape};
use crate::make::syntax::text::{file_names, plain_name};
use crate::support::error::Result;
use crate::template::{Folded, PercentPattern, Value};

const WAIT: &str = ".WAIT";

impl Makefile {
    /// Finds how make would build the target. Gives `None` for a source file. A pattern rule applies if its
    /// prerequisites exist or could be made.
    pub(crate) fn rule(&self, target: &str) -> Result<Option<Rule>> {
        Lookup::new(self).rule(target)
    }
}

pub(super) struct Lookup<'a> {
    pub(super) makefile: &'a Makefile,
    pub(super) rules: &'a Rules,
    pub(super) evaluator: Evaluator<'a>,
    /// The variables and probes that decided which rules apply.
    pub(super) folded: Folded,
}

/// A clause, as it applies to one target.
pub(super) struct AppliedClause {
    pub(super) clause: Rc<Clause>,
    pub(super) stem: Option<String>,
    pub(super) prerequisites: Vec<Prerequisite>,
}

impl<'a> Lookup<'a> {
    pub(super) fn new(makefile: &'a Makefile) -> Self {
        Self {
            makefile,
            rules: &makefile.database.rules,
            evaluator: makefile.evaluator(),
            folded: Folded::default(),
        }
    }

    pub(super) fn rule(mut self, target: &str) -> Result<Option<Rule>> {
        let target = plain_name(target);
        let mut applied = Vec::new();
        for clause in self.clauses(target)? {
            self.evaluator.go_to(clause.location.clone());
            let explicit = self.apply(target, clause, &applied)?;
            applied.push(explicit);
        }
        let phony = self.rules.is_phony(target) || self.is_probed_phony(target)?;
        let has_commands = |applied: &AppliedClause| !applied.clause.commands.is_empty();
        // `.PHONY: run-%` is common, and means nothing to make.
        if (!phony || target.contains('%')) && !applied.iter().any(has_commands) {
            let implicit = self.implicit(target, &applied)?.or_else(|| self.last_resort(target, &applied));
            applied.splice(..0, implicit);
        }
        let listing = || self.rules.clauses(".PHONY").first().filter(|_| phony);
        let with_recipe = applied.iter().rfind(|applied| has_commands(applied));
        let Some(main) = with_recipe.or(applied.first()).map(|applied| &applied.clause).or_else(listing)
        else {
            return Ok(None);
        };
        let (location, has_recipe) = (main.location.clone(), with_recipe.is_some());
        let double_colon = applied.last().is_some_and(|applied| applied.clause.double_colon);
        applied.iter().for_each(|applied| self.folded.add(&applied.clause.folded));
        self.folded.add(&self.rules.conditions_of_untaken(target));
        let recipes = if double_colon && applied.iter().all(|applied| applied.clause.double_colon) {
            applied.into_iter().filter_map(|applied| self.bind_recipe(target, vec![applied])).collect()
        } else {
            Vec::from_iter(self.bind_recipe(target, applied))
        };
        let (normal, order_only) =
            (recipes.iter().flat_map(|s| &s.normal), recipes.iter().flat_map(|s| &s.order_only));
        let mut prerequisites: Vec<Value> = normal.chain(order_only).cloned().collect();
        // An empty rule for `.WAIT` lets an older make accept it. It builds nothing, so every host leaves it out.
        let is_empty = |clause: &Rc<Clause>| clause.commands.is_empty() && clause.prerequisites.is_empty();
        if self.rules.has(WAIT) && self.rules.clauses(WAIT).iter().all(is_empty) {
            prerequisites.retain(|name| name.known().as_deref() != Some(WAIT));
        }
        self.evaluator.check_evaluable(&prerequisites)?;
        let (target, folded) = (target.to_owned(), self.folded);
        Ok(Some(Rule { target, prerequisites, phony, has_recipe, location, recipes, folded }))
    }

    /// Gives the explicit rules for a target. A probe that lists targets is only run if its answer could matter.
    pub(super) fn clauses(&mut self, target: &str) -> Result<Vec<Rc<Clause>>> {
        let mut clauses = self.rules.clauses(target).to_vec();
        let is_settled = clauses.iter().any(|clause| !clause.commands.is_empty());
        for (names, clause) in self.rules.probed_rules() {
            let pattern = clause.stem_pattern.as_deref().unwrap_or("%");
            let is_rival = !clause.commands.is_empty() && !clause.double_colon;
            if !(is_settled && is_rival) && can_match(pattern, target) && self.lists(names, target)? {
                clauses.push(clause.clone());
            }
        }
        Ok(clauses)
    }

    fn is_probed_phony(&mut self, target: &str) -> Result<bool> {
        for names in self.rules.probed_phony() {
            if self.lists(names, target)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the target is among names that hold marks.
    pub(super) fn lists(&mut self, names: &str, target: &str) -> Result<bool> {
        if !can_match(names, target) {
            return Ok(false);
        }
        let answers = self.rules.probed_names();
        if !answers.borrow().contains_key(names) {
            let value = self.evaluator.unmark(names);
            if !shape::endings(&value).iter().any(|ending| target.ends_with(plain_name(ending))) {
                return Ok(false);
            }
            let mut folded = Folded::default();
            let listed = file_names(&self.evaluator.ask(&value, &mut folded)?).collect();
            answers.borrow_mut().insert(names.to_owned(), (listed, folded));
        }
        let (listed, folded) = &answers.borrow()[names];
        if listed.contains(target) {
            self.folded.add(folded);
        }
        Ok(listed.contains(target))
    }

    /// Resolves a pattern that may hold marks. Gives `None`, and runs no probe, if it could not match the target.
    pub(super) fn pattern(
        &mut self,
        text: &str,
        target: &str,
        folded: &mut Folded,
    ) -> Result<Option<PercentPattern>> {
        if !can_match(text, target) {
            return Ok(None);
        }
        if !has_mark(text) {
            return Ok(Some(PercentPattern::new(text)));
        }
        Ok(Some(PercentPattern::new(plain_name(&self.evaluator.ask(&self.evaluator.unmark(text), folded)?))))
    }

    fn apply(
        &mut self,
        target: &str,
        clause: Rc<Clause>,
        earlier: &[AppliedClause],
    ) -> Result<AppliedClause> {
        let mut stem = None;
        if let Some(pattern) = &clause.stem_pattern {
            let mut folded = Folded::default();
            stem =
                self.pattern(pattern, target, &mut folded)?.and_then(|p| p.stem(target)).map(str::to_owned);
            self.folded.add(&folded);
            if stem.is_none() {
                return Ok(AppliedClause {
                    clause,
                    stem: Some(target.to_owned()),
                    prerequisites: Vec::new(),
                });
            }
        }
        let mut applied = AppliedClause { prerequisites: clause.prerequisites.clone(), clause, stem };
        if let Some(stem) = &applied.stem {
            applied
                .prerequisites
                .iter_mut()
                .for_each(|each| each.name = PercentPattern::new(&each.name).fill(stem).into());
        }
        self.expand_again(target, &mut applied, earlier)?;
        Ok(applied)
    }

    /// Expands the prerequisites a second time, as `.SECONDEXPANSION` asks.
    pub(super) fn expand_again(
        &mut self,
        target: &str,
        applied: &mut AppliedClause,
        earlier: &[AppliedClause],
    ) -> Result<()> {
        let Some(unexpanded) = &applied.clause.unexpanded else { return Ok(()) };
        let stem = applied.stem.clone().unwrap_or_default();
        let earlier = earlier.iter().flat_map(|earlier| &earlier.prerequisites);
        let normal =
            earlier.filter(|each| !each.order_only).map(|each| self.evaluator.unmark(&each.name)).collect();
        let bound = BoundRecipe {
            clause: applied.clause.clone(),
            target: target.into(),
            stem,
            normal,
            order_only: vec![],
            is_last_resort: false,
        };
        let text = match applied.stem {
            Some(_) => unexpanded
                .name
                .split(' ')
                .map(|word| word.replacen('%', "$*", 1))
                .collect::<Vec<_>>()
                .join(" "),
            None => unexpanded.name.to_string(),
        };
        let mut evaluator = self.makefile.evaluator();
        evaluator.enter_target(&self.makefile.scope(target, &Scope::default()), Some(&bound));
        let value = evaluator.expand_text(&text).map_err(|error| error.at(&bound.clause.location))?;
        let mut folded = Folded::clone(&unexpanded.folded);
        applied.prerequisites = prerequisites(vec![(self.evaluator.mark(&value, &mut folded)?, folded)]);
        Ok(())
    }

    /// Whether a prerequisite only orders its neighbours. Before make 4.4, `.WAIT` is a name like any other.
    pub(super) fn is_keyword(&self, name: &str) -> bool {
        name == WAIT && installed::knows_wait(&*self.makefile.invocation.host)
    }

    fn default_clause(&self) -> Option<&Rc<Clause>> {
        self.rules.clauses(".DEFAULT").last()
    }

    fn last_resort(&self, target: &str, explicit: &[AppliedClause]) -> Option<AppliedClause> {
        let clause = self.default_clause()?.clone();
        (explicit.is_empty() && !self.makefile.exists(target)).then_some(AppliedClause {
            clause,
            stem: None,
            prerequisites: vec![],
        })
    }

    /// Merges clauses as make does: the last recipe wins, and its prerequisites come first.
    fn bind_recipe(&self, target: &str, applied: Vec<AppliedClause>) -> Option<BoundRecipe> {
        let mut ordered = Vec::new();
        for each in applied {
            ordered.insert(if each.clause.commands.is_empty() { ordered.len() } else { 0 }, each);
        }
        let without_suffix = || self.rules.without_suffix(target);
        let stem = ordered.iter().find_map(|each| each.stem.as_deref()).or_else(without_suffix).unwrap_or("");
        let names = |order_only| {
            let all = ordered.iter().flat_map(|each| &each.prerequisites);
            all.filter(|each| each.order_only == order_only && !self.is_keyword(&each.name))
                .map(|each| self.locate(each))
                .collect()
        };
        let clause = ordered.first()?.clause.clone();
        let is_last_resort = self.default_clause().is_some_and(|default| Rc::ptr_eq(default, &clause));
        Some(BoundRecipe {
            clause,
            target: target.into(),
            stem: stem.into(),
            normal: names(false),
            order_only: names(true),
            is_last_resort,
        })
    }
}

/// Whether a pattern, which may hold marks, ends as the target does.
fn can_match(pattern: &str, target: &str) -> bool {
    let mut ending = pattern.chars().rev().take_while(|&character| character != '%' && !is_mark(character));
    let mut own = target.chars().rev();
    ending.all(|character| own.next() == Some(character))
}
