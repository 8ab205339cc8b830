//! Holds the rules as they were read, before any target is looked up.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::make::prepared::Prepared;
use crate::make::symbolic::marks::has_mark;
use crate::make::variable::{Deferred, VariableTable};
use crate::support::error::Location;
use crate::template::{Folded, PercentPattern};

/// One rule line with its recipe. Names in it may hold marks.
pub(crate) struct Clause {
    pub(crate) prerequisites: Vec<Prerequisite>,
    /// Under `.SECONDEXPANSION`, the prerequisites as one text that still has references.
    pub(crate) unexpanded: Option<Prerequisite>,
    /// The middle part of a static pattern rule.
    pub(crate) stem_pattern: Option<String>,
    pub(crate) commands: Vec<StoredRecipeLine>,
    pub(crate) double_colon: bool,
    pub(crate) location: Location,
    /// The variables and probes that decided that the rule exists, and that these are its lines.
    pub(crate) folded: Folded,
}

#[derive(Clone)]
pub(crate) struct Prerequisite {
    pub(crate) name: Rc<str>,
    pub(crate) order_only: bool,
    pub(crate) folded: Rc<Folded>,
}

pub(crate) struct StoredRecipeLine {
    pub(crate) text: Deferred,
    pub(crate) location: Location,
}

pub(crate) struct PatternRule {
    pub(crate) targets: Vec<String>,
    pub(crate) prerequisites: Vec<Prerequisite>,
    pub(crate) clause: Rc<Clause>,
    pub(crate) is_builtin: bool,
}

impl PatternRule {
    pub(super) fn replaces(&self, other: &Self) -> bool {
        let names = self.prerequisites.iter().map(|prerequisite| &prerequisite.name);
        self.targets == other.targets
            && names.eq(other.prerequisites.iter().map(|prerequisite| &prerequisite.name))
            && self.clause.unexpanded.is_none()
    }
}

/// For each list of names with marks that the host was asked about, this has the names and what they depend on.
pub(crate) type ProbedNames = RefCell<FxHashMap<String, (FxHashSet<String>, Folded)>>;

/// Only this folder sees the fields. Reading adds to them through methods, and a question never changes them,
/// except to remember the host's answers.
///
/// A name that holds a mark is never in `explicit` or `phony`. All the rules of one target have the same number of
/// colons, and a pattern rule replaces any earlier one with the same names.
#[derive(Default)]
pub(crate) struct Rules {
    pub(super) explicit: FxHashMap<Rc<str>, Vec<Rc<Clause>>>,
    /// Rules for names that hold marks.
    pub(super) probed: Vec<(String, Rc<Clause>)>,
    probed_names: ProbedNames,
    pub(super) patterns: Vec<PatternRule>,
    /// Explicit targets and phony names, in order of first appearance.
    pub(super) order: Vec<Rc<str>>,
    pub(super) phony: FxHashSet<Rc<str>>,
    /// Phony names that hold marks.
    pub(super) probed_phony: Vec<Rc<str>>,
    /// The prerequisites of explicit rules, which make takes to exist.
    pub(super) mentioned: FxHashSet<Rc<str>>,
    pub(super) suffixes: Vec<Rc<str>>,
    pub(super) target_variables: FxHashMap<Rc<str>, Rc<VariableTable>>,
    /// These assignments are for a pattern, or for names that hold marks, so they are applied when a target is
    /// known.
    pub(super) late_variables: Vec<(String, Rc<Prepared>)>,
    /// Every target- and pattern-specific assignment, by variable.
    pub(super) scoped_definitions: FxHashMap<Rc<str>, Vec<Rc<Prepared>>>,
    /// Each `vpath` pattern with its folders. `VPATH` comes last.
    pub(super) search_paths: Vec<(PercentPattern, String)>,
    /// The conditions of branches that were not taken, and that would have given a target more rules.
    untaken: FxHashMap<String, Folded>,
    untaken_patterns: Vec<(PercentPattern, Folded)>,
}

impl Rules {
    /// The explicit targets and the phony names, in order and without special targets.
    pub(crate) fn targets(&self) -> Vec<&str> {
        let mut seen = FxHashSet::default();
        let names = self.order.iter().map(|name| &**name);
        names.filter(|name| !self.is_special(name) && !self.is_pattern(name) && seen.insert(*name)).collect()
    }

    /// The target patterns of the Makefile's own pattern rules that have a recipe.
    pub(crate) fn target_patterns(&self) -> Vec<&str> {
        let own = self.patterns.iter().filter(|rule| !rule.is_builtin && !rule.clause.commands.is_empty());
        let mut seen = FxHashSet::default();
        let names = own.flat_map(|rule| &rule.targets).map(String::as_str);
        names.filter(|name| !has_mark(name) && seen.insert(*name)).collect()
    }

    /// The explicit rules for a name, in the order of reading.
    pub(crate) fn clauses(&self, target: &str) -> &[Rc<Clause>] {
        self.explicit.get(target).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn patterns(&self) -> &[PatternRule] {
        &self.patterns
    }

    pub(crate) fn is_phony(&self, target: &str) -> bool {
        self.phony.contains(target)
    }

    /// Whether an explicit rule has the name as a prerequisite.
    pub(crate) fn is_mentioned(&self, name: &str) -> bool {
        self.mentioned.contains(name)
    }

    pub(crate) fn probed_phony(&self) -> &[Rc<str>] {
        &self.probed_phony
    }

    pub(crate) fn probed_names(&self) -> &ProbedNames {
        &self.probed_names
    }

    pub(crate) fn target_variables(&self, target: &str) -> Option<&Rc<VariableTable>> {
        self.target_variables.get(target)
    }

    pub(crate) fn late_variables(&self) -> &[(String, Rc<Prepared>)] {
        &self.late_variables
    }

    /// The rules whose targets hold marks, each with those targets.
    pub(crate) fn probed_rules(&self) -> &[(String, Rc<Clause>)] {
        &self.probed
    }

    /// Every assignment to the variable for a target or a pattern.
    pub(crate) fn scoped_assignments(&self, name: &str) -> &[Rc<Prepared>] {
        self.scoped_definitions.get(name).map_or(&[], Vec::as_slice)
    }

    /// The variables that are assigned for some target or pattern.
    pub(crate) fn scoped_names(&self) -> impl Iterator<Item = &Rc<str>> {
        self.scoped_definitions.keys()
    }

    /// Whether `.IGNORE` covers the target.
    pub(crate) fn ignores_errors_of(&self, target: &str) -> bool {
        self.clauses(".IGNORE").iter().any(|clause| {
            clause.prerequisites.is_empty() || clause.prerequisites.iter().any(|each| *each.name == *target)
        })
    }

    pub(crate) fn has(&self, target: &str) -> bool {
        self.explicit.contains_key(target)
    }

    pub(crate) fn is_named(&self, target: &str) -> bool {
        self.has(target) || self.phony.contains(target)
    }

    pub(crate) fn is_pattern(&self, name: &str) -> bool {
        name.contains('%') && !self.has(name)
    }

    pub(crate) fn add_untaken(&mut self, target: &str, causes: &Folded) {
        if target.contains('%') {
            self.untaken_patterns.push((PercentPattern::new(target), causes.clone()));
        } else {
            self.untaken.entry(target.to_owned()).or_default().add(causes);
        }
    }

    pub(crate) fn conditions_of_untaken(&self, target: &str) -> Folded {
        let mut untaken = self.untaken.get(target).cloned().unwrap_or_default();
        let matching = self.untaken_patterns.iter().filter(|(pattern, _)| pattern.stem(target).is_some());
        matching.for_each(|(_, causes)| untaken.add(causes));
        untaken
    }

    /// Whether the name is a setting, such as `.PHONY` or `.c.o`, and not a thing to make.
    pub(super) fn is_special(&self, target: &str) -> bool {
        let is_keyword = |name: &str| {
            !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_')
        };
        target.strip_prefix('.').is_some_and(|name| is_keyword(name) || self.split_suffixes(target).is_some())
    }
}

pub(crate) fn is_pattern(name: &str) -> bool {
    name.contains('%') && PercentPattern::new(name).suffix.is_some()
}
