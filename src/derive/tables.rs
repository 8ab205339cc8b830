//! Merges each proof's profile and variables into the registry's shared tables.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use super::arguments::Profile;
use super::proof::Draft;
use super::symbols::{Definition, Symbols, Variables};
use crate::make::{Makefile, Scope};
use crate::registry::{Proof, Registry, SCHEMA};
use crate::template::{Folded, Piece};

#[derive(Default)]
pub(super) struct Tables {
    pub(super) registry: Registry,
    folded: Folded,
    environment: BTreeSet<Rc<str>>,
    /// Each variable's definition outside any rule.
    global: HashMap<Rc<str>, Option<Definition>>,
}

impl Tables {
    pub(super) fn admit(&mut self, makefile: &Makefile, draft: Draft) -> Proof {
        let Draft { mut proof, profile, variables, scoped } = draft;
        proof.profile = profile.map(|profile| self.add_profile(profile));
        for (name, definition) in &variables.definitions {
            let global = self.global.entry(name.clone()).or_insert_with(|| global_definition(makefile, name));
            let table = if scoped.contains(name) || global.as_ref() != Some(definition) {
                // A runner puts the scope above the environment; here make would not.
                if variables.environment.contains(name) {
                    self.folded.variables.insert(name.clone());
                }
                &mut proof.overrides
            } else if definition.is_probed {
                &mut self.registry.host_probed
            } else {
                &mut self.registry.variables
            };
            table.insert(name.to_string(), definition.expression.clone());
        }
        self.absorb(variables);
        proof
    }

    pub(super) fn absorb(&mut self, variables: Variables) {
        self.folded.add(&variables.folded);
        self.environment.extend(variables.environment);
    }

    fn add_profile(&mut self, profile: Profile) -> String {
        let profiles = &mut self.registry.profiles;
        let is_taken = profiles.get(&profile.name).is_some_and(|entries| *entries != profile.entries);
        let name = if is_taken { profile.name_with_digest() } else { profile.name };
        profiles.entry(name.clone()).or_insert(profile.entries);
        name
    }

    pub(super) fn finish(self) -> Registry {
        let names = |names: BTreeSet<Rc<str>>| names.iter().map(|name| name.to_string()).collect();
        Registry {
            schema: SCHEMA,
            environment: names(self.environment),
            folded: names(self.folded.variables),
            assumed: self
                .folded
                .assumed
                .iter()
                .map(|(probe, answer)| (probe.to_string(), answer.to_string()))
                .collect(),
            ..self.registry
        }
    }
}

fn global_definition(makefile: &Makefile, name: &Rc<str>) -> Option<Definition> {
    let reference = makefile.global(name).ok()?;
    let value = match &reference.pieces[..] {
        [Piece::Variable(binding)] if binding.name == *name => &binding.value,
        _ => &reference,
    };
    let (scope, fixed, mut variables) = (Scope::default(), BTreeSet::new(), Variables::default());
    Some(Symbols::new(makefile, &scope, &fixed, &mut variables).definition(name, value))
}
