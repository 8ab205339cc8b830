//! The variables that belong to the target for which text is being expanded.

use std::rc::Rc;

use crate::make::rules::automatic::BoundRecipe;
use crate::make::variable::{Origin, Variable, VariableTable};
use crate::template::Value;

/// The target-specific and pattern-specific variables in force, including those of the targets that led here.
#[derive(Clone, Default)]
pub(crate) struct Scope {
    /// The innermost table is first.
    layers: Vec<Rc<VariableTable>>,
    /// This many layers are the target's own. Only they show their `private` variables.
    own: usize,
}

impl Scope {
    /// Lays a target's own tables over the scope of the target that needs it.
    pub(in crate::make) fn new(mut layers: Vec<Rc<VariableTable>>, parent: &Self) -> Self {
        let own = layers.len();
        layers.extend(parent.layers.iter().cloned());
        Self { layers, own }
    }

    /// Whether no target-specific or pattern-specific variable applies.
    pub(crate) fn is_global(&self) -> bool {
        self.layers.is_empty()
    }

    pub(in crate::make) fn variables(&self) -> impl Iterator<Item = (&Rc<str>, &Rc<Variable>)> {
        let layers = self.layers.iter().enumerate();
        layers.flat_map(move |(layer, table)| {
            table.iter().filter(move |(_, each)| !each.private || layer < self.own)
        })
    }
}

/// Outside any rule this is empty, and only global variables are seen.
#[derive(Default)]
pub(crate) struct TargetContext<'a> {
    scope: Option<Scope>,
    /// The automatic variables come from here.
    recipe: Option<&'a BoundRecipe>,
}

impl<'a> TargetContext<'a> {
    pub(crate) fn new(scope: Scope, recipe: Option<&'a BoundRecipe>) -> Self {
        Self { scope: Some(scope), recipe }
    }

    /// Goes on to another recipe of the same target.
    pub(crate) fn set_recipe(&mut self, recipe: &'a BoundRecipe) {
        self.recipe = Some(recipe);
    }

    pub(crate) fn automatic(&self, name: &str) -> Option<Value> {
        self.recipe?.automatic(name)
    }

    /// Finds the definition that is in force from layer `first` outwards, given the global one. Its layer comes with
    /// it, or `None` if it is the global one.
    pub(crate) fn find(
        &self,
        name: &str,
        first: usize,
        global: Option<&Rc<Variable>>,
    ) -> Option<(Rc<Variable>, Option<usize>)> {
        let Some(scope) = &self.scope else {
            return global.map(|variable| (variable.clone(), None));
        };
        let scoped = scope.layers.iter().enumerate().skip(first).find_map(|(layer, table)| {
            Some((table.get(name).filter(|variable| !variable.private || layer < scope.own)?, layer))
        });
        let is_overridden = global.is_some_and(|variable| variable.origin == Origin::CommandLine);
        match scoped {
            Some((variable, layer)) if !is_overridden || variable.origin == Origin::Override => {
                Some((variable.clone(), Some(layer)))
            }
            _ => global.filter(|variable| !variable.private).map(|variable| (variable.clone(), None)),
        }
    }

    /// Makes `table` the only layer, so that assignments can fill it. Gives the scope that it replaces.
    pub(crate) fn open_table(&mut self, table: Rc<VariableTable>) -> Option<Scope> {
        self.scope.replace(Scope { layers: vec![table], own: 1 })
    }

    /// Puts back the scope that [`TargetContext::open_table`] gave, and returns the table.
    pub(crate) fn close_table(&mut self, outer: Option<Scope>) -> Rc<VariableTable> {
        std::mem::replace(&mut self.scope, outer).and_then(|mut scope| scope.layers.pop()).unwrap_or_default()
    }

    /// The table that is open, if there is one.
    pub(crate) fn table(&self) -> Option<&VariableTable> {
        Some(&self.scope.as_ref()?.layers[0])
    }

    /// The variable in the open table, ready to be changed.
    pub(crate) fn edit(&mut self, name: &Rc<str>) -> Option<&mut Variable> {
        let table = Rc::make_mut(&mut self.scope.as_mut()?.layers[0]);
        let variable = Rc::make_mut(table.entry(name.clone()).or_default());
        variable.expansion.take();
        Some(variable)
    }
}
