//! Searches unexpanded text, and every definition that it can reach, without evaluating anything.

use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::rules::automatic::BoundRecipe;
use super::rules::store::{Clause, Rules};
use super::state::globals::Globals;
use super::symbolic::marks::{Marks, has_mark};
use super::variable::DefinitionPart;
use crate::template::syntax::{Node, walk};
use crate::template::{Piece, Value};

#[derive(Clone, Copy)]
pub(super) enum SearchFor<'a> {
    /// The word must not be empty.
    Word(&'a str),
    Eval,
}

pub(super) struct MentionSearch<'a> {
    globals: &'a Globals<'a>,
    rules: &'a Rules,
    marks: &'a Marks<'a>,
    wanted: SearchFor<'a>,
    seen: FxHashSet<Rc<str>>,
    pending: Vec<Rc<str>>,
    found: bool,
}

impl<'a> MentionSearch<'a> {
    pub(super) fn new(
        globals: &'a Globals<'a>,
        rules: &'a Rules,
        marks: &'a Marks<'a>,
        wanted: SearchFor<'a>,
    ) -> Self {
        Self { globals, rules, marks, wanted, seen: FxHashSet::default(), pending: Vec::new(), found: false }
    }

    pub(super) fn finds_in_text(mut self, nodes: &[Node]) -> bool {
        self.nodes(nodes);
        self.finish()
    }

    pub(super) fn finds_in_clause(mut self, clause: &Clause) -> bool {
        self.clause(clause);
        self.finish()
    }

    /// Also searches the values of the automatic variables that the recipes reach.
    pub(super) fn finds_in_recipes(mut self, recipes: &[BoundRecipe]) -> bool {
        recipes.iter().for_each(|bound| self.clause(&bound.clause));
        self.finish() || {
            let automatic =
                self.seen.iter().flat_map(|name| recipes.iter().filter_map(|bound| bound.automatic(name)));
            automatic.collect::<Vec<_>>().iter().for_each(|value| self.value(value));
            self.found
        }
    }

    fn clause(&mut self, clause: &Clause) {
        clause.commands.iter().for_each(|command| self.nodes(command.text.nodes()));
    }

    fn finish(&mut self) -> bool {
        while let Some(name) = self.pending.pop().filter(|_| !self.found) {
            let (globals, rules) = (self.globals, self.rules);
            globals.get(&name).into_iter().for_each(|variable| self.parts(&variable.parts));
            for prepared in rules.scoped_assignments(&name) {
                self.nodes(prepared.text.nodes());
                prepared.expanded.iter().for_each(|value| self.value(value));
            }
        }
        self.found
    }

    fn text(&mut self, text: &str) {
        if let SearchFor::Word(word) = self.wanted {
            let mut windows = text.as_bytes().windows(word.len());
            self.found = self.found || windows.any(|window| window.eq_ignore_ascii_case(word.as_bytes()));
        }
    }

    fn name(&mut self, name: &str) {
        if !self.found && !self.seen.contains(name) {
            self.text(name);
            let name: Rc<str> = name.into();
            self.seen.insert(name.clone());
            self.pending.push(name);
        }
    }

    /// Searches the variables that a computed name could stand for, which are all that start as it does.
    fn names(&mut self, nodes: &[Node]) {
        let start = match nodes.first() {
            Some(Node::Text(text)) => text.trim(),
            _ => "",
        };
        if let Some((name, _)) =
            start.split_once(':').or((nodes.len() == 1 && !start.is_empty()).then_some((start, "")))
        {
            return self.name(name);
        }
        let all = self.globals.names().chain(self.rules.scoped_names());
        all.filter(|name| name.starts_with(start)).for_each(|name| self.name(name));
    }

    fn nodes(&mut self, nodes: &[Node]) {
        walk(nodes, &mut |node| match node {
            _ if self.found => {}
            Node::Text(text) if has_mark(text) => self.value(&self.marks.unmark(text)),
            Node::Text(text) => self.text(text),
            Node::Variable(name) => self.name(name),
            Node::Computed(name) => self.names(name),
            Node::Call(function, arguments) => match (function.name, self.wanted) {
                ("call" | "value", _) => self.names(&arguments[0]),
                ("eval", SearchFor::Eval) => self.found = true,
                _ => {}
            },
            Node::Invalid(_) => {}
        });
    }

    fn parts(&mut self, parts: &[DefinitionPart]) {
        for part in parts {
            match part {
                DefinitionPart::Deferred(deferred) if deferred.text.contains('$') => {
                    self.nodes(deferred.nodes())
                }
                DefinitionPart::Deferred(deferred) => self.value(&self.marks.unmark(&deferred.text)),
                DefinitionPart::Expanded(value) => self.value(value),
                DefinitionPart::Space(_) => {}
                DefinitionPart::Choice(choice) => {
                    [&choice.then, &choice.otherwise].into_iter().for_each(|parts| self.parts(parts))
                }
            }
        }
    }

    fn value(&mut self, value: &Value) {
        if self.found || matches!(self.wanted, SearchFor::Eval) {
            return;
        }
        value.visit(&mut |inner| {
            for piece in &inner.pieces {
                match piece {
                    Piece::Text(text) => self.text(text),
                    Piece::Variable(binding) => self.text(&binding.name),
                    Piece::Probe(_) => {}
                }
            }
        });
    }
}
