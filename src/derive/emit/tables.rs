//! Merges each proof's profile and variables into the registry's shared tables.

use std::collections::{BTreeSet, HashMap};

use super::arguments::LaunchProfile;
use super::proof::Draft;
use super::symbols::{Definition, Symbols, Variables};
use crate::make::{Makefile, Scope};
use crate::registry::{Proof, Registry, SCHEMA};
use crate::template::Piece;

#[derive(Default)]
pub(crate) struct Tables {
    pub(crate) registry: Registry,
    folded: BTreeSet<String>,
    assumed: BTreeSet<(String, String)>,
    environment: BTreeSet<String>,
    /// Each variable's definition outside any rule.
    global: HashMap<String, Option<Definition>>,
}

impl Tables {
    pub(crate) fn admit(&mut self, makefile: &Makefile, draft: Draft) -> Proof {
        let Draft { mut proof, profile, variables, scoped } = draft;
        proof.profile = profile.map(|profile| self.add_profile(profile));
        for (name, definition) in &variables.definitions {
            let global = self.global.entry(name.clone()).or_insert_with(|| global_definition(makefile, name));
            let table = if scoped.contains(name) || global.as_ref() != Some(definition) {
                // A runner lets a proof's `overrides` win over the environment. Here make would not, so setting the
                // variable must derive the registry again.
                if variables.environment.contains(name) {
                    self.folded.insert(name.clone());
                }
                &mut proof.overrides
            } else if definition.is_probed {
                &mut self.registry.host_probed
            } else {
                &mut self.registry.variables
            };
            table.insert(name.clone(), definition.expression.clone());
        }
        self.absorb(variables);
        proof
    }

    pub(crate) fn absorb(&mut self, variables: Variables) {
        self.folded.extend(variables.folded);
        self.assumed.extend(variables.assumed);
        self.environment.extend(variables.environment);
    }

    fn add_profile(&mut self, profile: LaunchProfile) -> String {
        let profiles = &mut self.registry.profiles;
        let is_taken = profiles.get(&profile.name).is_some_and(|entries| *entries != profile.entries);
        let name = if is_taken { profile.name_with_digest() } else { profile.name };
        profiles.entry(name.clone()).or_insert(profile.entries);
        name
    }

    pub(crate) fn finish(self) -> Registry {
        Registry {
            schema: SCHEMA,
            environment: self.environment.into_iter().collect(),
            folded: self.folded.into_iter().collect(),
            assumed: self.assumed.into_iter().collect(),
            ..self.registry
        }
    }
}

fn global_definition(makefile: &Makefile, name: &str) -> Option<Definition> {
    let reference = makefile.global(name).ok()?;
    let value = match &reference.pieces[..] {
        [Piece::Variable(binding)] if *binding.name == *name => &binding.value,
        _ => &reference,
    };
    let (scope, fixed, mut variables) = (Scope::default(), BTreeSet::new(), Variables::default());
    Some(Symbols::new(makefile, &scope, &fixed, &mut variables).definition(&name.into(), value))
}
