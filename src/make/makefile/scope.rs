//! Finds a target's own variables, and those that the Makefile exports to its recipe.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::lookup::Lookup;
use super::{Makefile, Rule};
use crate::make::prepared::Prepared;
use crate::make::read::assign;
use crate::make::rules::store::is_pattern;
use crate::make::state::target::Scope;
use crate::make::symbolic::spacing::spaced;
use crate::make::syntax::text::plain_name;
use crate::make::variable::{Origin, Settable, Variable, VariableTable};
use crate::support::error::Result;
use crate::template::{Folded, Value};

impl Makefile {
    /// Gives the scope of `target` when it is built for a target whose scope is `parent`. For a goal, `parent` is
    /// the default.
    pub(crate) fn scope(&self, target: &str, parent: &Scope) -> Scope {
        let target = plain_name(target);
        let rules = &self.database.rules;
        let mut layers = Vec::from_iter(rules.target_variables(target).cloned());
        if !rules.late_variables().is_empty() {
            let [own, by_pattern] =
                Lookup::new(self).late_variables(target, layers.pop().unwrap_or_default());
            layers.extend([own, by_pattern].into_iter().filter(|table| !table.is_empty()));
        }
        Scope::new(layers, parent)
    }

    pub(crate) fn settable(&self, name: &str, scope: &Scope) -> Settable {
        let mut evaluator = self.evaluator();
        evaluator.enter_target(scope, None);
        evaluator.find(name, 0).map_or(Settable::Environment, |(variable, _)| variable.settable)
    }

    /// The variables that a target- or pattern-specific assignment sets in this scope, with their values.
    pub(crate) fn scoped_variables(&self, rule: &Rule, scope: &Scope) -> Result<BTreeMap<String, Value>> {
        self.values(scope.variables().map(|(name, _)| name).collect(), rule, scope)
    }

    /// Gives the exported variables with their values. They are those that an `export NAME` names, and those of the
    /// scope that are exported in any other way.
    pub(crate) fn exports(&self, rule: &Rule, scope: &Scope) -> Result<BTreeMap<String, Value>> {
        let global = self.database.exports.names();
        let exports_all =
            self.database.exports.exports_all() || self.database.rules.has(".EXPORT_ALL_VARIABLES");
        let is_exported = |name: &str| exports_all || self.invocation.environment.contains_key(name);
        let scoped = scope.variables().filter(|(name, variable)| variable.exported || is_exported(name));
        let scoped = scoped.map(|(name, _)| name);
        self.values(global.chain(scoped).collect(), rule, scope)
    }

    fn values(
        &self,
        names: BTreeSet<&Rc<str>>,
        rule: &Rule,
        scope: &Scope,
    ) -> Result<BTreeMap<String, Value>> {
        let mut evaluator = self.evaluator();
        evaluator.enter_target(scope, rule.recipes.first());
        evaluator.go_to(rule.location.clone());
        let mut values = BTreeMap::new();
        for name in names {
            if evaluator.find(name, 0).is_some_and(|(variable, _)| !variable.is_undefined()) {
                let binding = evaluator.binding(name).map_err(|error| error.at(&rule.location))?;
                values.insert(name.to_string(), binding.value.clone());
            }
        }
        evaluator.check_evaluable(values.values())?;
        Ok(values)
    }

    /// Expands `$(name)` outside any rule, spaced for use as the words of a command.
    pub(crate) fn global(&self, name: &str) -> Result<Value> {
        let mut evaluator = self.evaluator();
        let value = evaluator.variable(name)?;
        evaluator.check_evaluable([&value])?;
        Ok(spaced(value))
    }
}

impl Lookup<'_> {
    /// Gives two tables. The first is `own` with the variables that a probed name adds, and the second has the
    /// pattern-specific ones.
    fn late_variables(&mut self, target: &str, own: Rc<VariableTable>) -> [Rc<VariableTable>; 2] {
        let mut tables = [own, Rc::default()];
        let mut applicable = Vec::new();
        for (names, prepared) in self.rules.late_variables() {
            self.folded = Folded::default();
            match self.covers(names, target) {
                Ok(false) => {}
                covers => applicable.push((names, prepared, covers.map(|_| self.folded.clone()))),
            }
        }
        // A longer pattern is more specific, so it is applied later.
        applicable.sort_by_key(|(names, ..)| if is_pattern(names) { names.len() } else { 0 });
        for (names, prepared, cause) in applicable {
            let table = &mut tables[usize::from(is_pattern(names))];
            self.assign(table, prepared, cause);
        }
        tables
    }

    fn covers(&mut self, names: &str, target: &str) -> Result<bool> {
        if !is_pattern(names) {
            return self.lists(names, target);
        }
        let mut folded = Folded::default();
        let pattern = self.pattern(names, target, &mut folded)?;
        self.folded = folded;
        Ok(pattern.is_some_and(|pattern| pattern.stem(target).is_some_and(|stem| !stem.is_empty())))
    }

    /// Assigns in `table`. If that fails, the error is raised only when something uses the variable.
    fn assign(&mut self, table: &mut Rc<VariableTable>, prepared: &Prepared, cause: Result<Folded>) {
        let assigned =
            self.evaluator.in_table(table, |evaluator| assign::assign_to_target(evaluator, prepared));
        let table = Rc::make_mut(table);
        match assigned.and(cause) {
            Ok(cause) => table
                .get_mut(&prepared.name)
                .into_iter()
                .for_each(|each| Rc::make_mut(each).folded.add(&cause)),
            Err(error) => {
                let failure = format!("$(error {})", error.message().replace(['$', '(', ')'], ""));
                table.insert(prepared.name.clone(), Rc::new(Variable::recursive(&failure, Origin::File)));
            }
        }
    }
}
