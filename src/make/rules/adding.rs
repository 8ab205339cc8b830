//! Adds rules and target-specific variables to the store, as reading comes to them.

use std::rc::Rc;

use super::store::{Clause, PatternRule, Rules, is_pattern};
use crate::make::prepared::Prepared;
use crate::make::symbolic::marks::has_mark;
use crate::make::variable::VariableTable;
use crate::support::error::{Error, Result};
use crate::template::{Folded, PercentPattern};

impl Rules {
    /// Stores a rule whose recipe is complete. If it changes every recipe, as `.ONESHELL` does, what it depends on is
    /// added to `structural`. For a pattern rule, the result says how many others it had to be compared with.
    pub(crate) fn add_rule(
        &mut self,
        targets: Vec<String>,
        clause: Clause,
        structural: &mut Folded,
    ) -> Result<Option<usize>> {
        let clause = Rc::new(clause);
        if targets.first().is_some_and(|target| is_pattern(target)) {
            if clause.stem_pattern.is_some() || !targets.iter().all(|target| is_pattern(target)) {
                return Err(Error::new("a rule mixes patterns with other targets").at(&clause.location));
            }
            let rule = PatternRule {
                targets,
                prerequisites: clause.prerequisites.clone(),
                clause,
                is_builtin: false,
            };
            self.patterns.retain(|old| !rule.replaces(old));
            self.patterns.push(rule);
            return Ok(Some(self.patterns.len()));
        }
        let names = || clause.prerequisites.iter().map(|prerequisite| &prerequisite.name);
        self.mentioned.extend(names().cloned());
        for target in targets {
            let target = if target.contains('%') { PercentPattern::new(&target).fill("%") } else { target };
            let earlier = self.explicit.get(target.as_str()).and_then(|clauses| clauses.first());
            if earlier.is_some_and(|earlier| earlier.double_colon != clause.double_colon) {
                return Err(
                    Error::new(format!("`{target}` has both `:` and `::` rules")).at(&clause.location)
                );
            }
            match target.as_str() {
                ".PHONY" => {
                    self.probed_phony.extend(names().filter(|name| has_mark(name)).cloned());
                    names().filter(|name| !has_mark(name)).for_each(|name| self.add_phony(name));
                }
                ".SUFFIXES" if clause.prerequisites.is_empty() => self.suffixes.clear(),
                ".SUFFIXES" => self.suffixes.extend(names().cloned()),
                ".EXPORT_ALL_VARIABLES" | ".ONESHELL" | ".IGNORE" | ".SECONDEXPANSION" | ".POSIX" => {
                    structural.add(&clause.folded);
                }
                _ => {}
            }
            if has_mark(&target) {
                self.probed.push((target, clause.clone()));
            } else {
                self.add(&target, &clause);
            }
        }
        Ok(None)
    }

    fn add(&mut self, target: &str, clause: &Rc<Clause>) {
        let target: Rc<str> = target.into();
        if !self.is_named(&target) {
            self.order.push(target.clone());
        }
        self.explicit.entry(target).or_default().push(clause.clone());
    }

    fn add_phony(&mut self, target: &Rc<str>) {
        if !self.is_named(target) {
            self.order.push(target.clone());
        }
        self.phony.insert(target.clone());
    }

    /// Lists the names that a probed list of targets has turned out to hold.
    pub(crate) fn list_targets(&mut self, names: impl Iterator<Item = String>) {
        let unlisted: Vec<Rc<str>> = names.filter(|name| !self.is_named(name)).map(Rc::from).collect();
        self.order.extend(unlisted);
    }

    /// Takes a target's variables out, so that they can be changed without being copied.
    pub(crate) fn take_target_variables(&mut self, target: &str) -> Rc<VariableTable> {
        self.target_variables.remove(target).unwrap_or_default()
    }

    pub(crate) fn set_target_variables(&mut self, target: &str, table: Rc<VariableTable>) {
        self.target_variables.insert(target.into(), table);
    }

    pub(crate) fn add_late_variable(&mut self, targets: &str, assignment: Rc<Prepared>) {
        self.late_variables.push((targets.to_owned(), assignment));
    }

    pub(crate) fn add_scoped_definition(&mut self, assignment: &Rc<Prepared>) {
        self.scoped_definitions.entry(assignment.name.clone()).or_default().push(assignment.clone());
    }
}
