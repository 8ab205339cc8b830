//! Suffix rules such as `.c.o`, which become pattern rules once the Makefiles are read.

use std::rc::Rc;

use super::store::{Clause, PatternRule, Prerequisite, Rules, StoredRecipeLine};
use crate::make::builtin;
use crate::make::variable::Deferred;
use crate::support::error::Location;
use crate::template::Folded;
use crate::template::functions::words;

impl Rules {
    pub(crate) fn add_builtin_suffixes(&mut self) {
        self.suffixes.extend(words(builtin::SUFFIXES).map(Rc::from));
    }

    /// Gives the name without the first of `.SUFFIXES` that it ends in.
    pub(crate) fn without_suffix<'a>(&self, name: &'a str) -> Option<&'a str> {
        let mut likely =
            self.suffixes.iter().filter(|suffix| suffix.as_bytes().last() == name.as_bytes().last());
        likely.find_map(|suffix| name.strip_suffix(&**suffix))
    }

    /// Splits the name of a suffix rule into the suffixes of its source and its target.
    pub(super) fn split_suffixes<'a>(&self, name: &'a str) -> Option<(&'a str, &'a str)> {
        self.suffixes.iter().find_map(|source| {
            let target = name.strip_prefix(&**source)?;
            (target.is_empty() || self.suffixes.iter().any(|suffix| **suffix == *target))
                .then(|| name.split_at(source.len()))
        })
    }

    /// Adds a pattern rule for each suffix rule, unless the Makefile has or cancels the same one.
    pub(crate) fn convert_suffix_rules(&mut self, with_builtin: bool, location: &Location) {
        let own = self.order.iter().filter_map(|name| {
            let suffixes = self.split_suffixes(name)?;
            let clause = self.explicit.get(name)?.iter().rfind(|clause| !clause.commands.is_empty())?;
            Some((suffixes, clause.clone(), false))
        });
        let builtin = builtin::RULES.iter().filter(|_| with_builtin).filter_map(|(name, command)| {
            Some((self.split_suffixes(name)?, builtin_clause(command, location), true))
        });
        let mut converted: Vec<_> = own.chain(builtin).collect();
        converted
            .sort_by_key(|((source, _), ..)| self.suffixes.iter().position(|suffix| **suffix == **source));
        let converted: Vec<_> = (converted.into_iter())
            .map(|((source, target), clause, is_builtin)| {
                let source = Prerequisite {
                    name: format!("%{source}").into(),
                    order_only: false,
                    folded: Rc::default(),
                };
                PatternRule {
                    targets: vec![format!("%{target}")],
                    prerequisites: vec![source],
                    clause,
                    is_builtin,
                }
            })
            .collect();
        for rule in converted {
            if !self.patterns.iter().any(|existing| existing.replaces(&rule)) {
                self.patterns.push(rule);
            }
        }
    }
}

fn builtin_clause(command: &str, location: &Location) -> Rc<Clause> {
    Rc::new(Clause {
        prerequisites: Vec::new(),
        unexpanded: None,
        stem_pattern: None,
        commands: vec![StoredRecipeLine { text: Deferred::new(command), location: location.clone() }],
        double_colon: false,
        location: location.clone(),
        folded: Folded::default(),
    })
}
