//! How make reads the Makefile. A test's make reads it after the shared builds, and must not notice them, although
//! `$(wildcard)`, `$(shell)` and `include` can. So make is asked before a build and after it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::run::machine::site::PROJECT_MARK;
use crate::run::test::HeldValue;
use crate::template::PercentPattern;

/// The goal that has make write its variables to a file.
pub(super) const GOAL: &str = ".bootproof-reading";

const SEPARATOR: &str = "\u{1}";

/// make sets these as it goes.
const MAKES_OWN: [&str; 4] = [".DEFAULT_GOAL", "MAKEFILE_LIST", "MAKEFLAGS", "MAKECMDGOALS"];

pub(super) fn rule(variables: &Path) -> String {
    let fields =
        ["$(.v)", "$(flavor $(.v))", "$(value $(.v))"].map(|field| format!("{SEPARATOR}{field}")).concat();
    let each = format!("$(if $(filter file override,$(origin $(.v))),{fields}{SEPARATOR})");
    format!(
        ".PHONY: {GOAL}\n.SILENT: {GOAL}\n{GOAL}: ; $(file >{},$(foreach .v,$(.VARIABLES),{each})):\n",
        variables.display()
    )
}

#[derive(Default)]
pub(super) struct MakefileReading {
    variables: BTreeMap<String, HeldValue>,
    /// The lines of each rule, by its target.
    rules: BTreeMap<String, Vec<String>>,
    sections: Vec<String>,
}

impl MakefileReading {
    /// `variables` is what the [`rule`] wrote, and `database` what `make -p` printed, in a project at `folder`.
    pub(super) fn parse(variables: &str, database: &str, folder: &Path) -> Self {
        let mut reading = Self::default();
        let fields = Vec::from_iter(variables.split(SEPARATOR).skip(1));
        for entry in fields.chunks_exact(4).filter(|entry| !MAKES_OWN.contains(&entry[0])) {
            let value = entry[2].replace(&*folder.to_string_lossy(), PROJECT_MARK);
            if !value.is_empty() {
                reading
                    .variables
                    .insert(entry[0].into(), HeldValue { is_recursive: entry[1] == "recursive", value });
            }
        }
        // make prints the variables of patterns, and its search paths, as comments.
        for (heading, end) in [
            ("\n# Pattern-specific Variable Values\n", "\n# Directories\n"),
            ("\n# VPATH Search Paths\n", "\n# strcache"),
        ] {
            let section = database.rsplit_once(heading).and_then(|(_, rest)| rest.split_once(end));
            reading.sections.extend(section.map(|(section, _)| section.to_owned()));
        }
        let rules = database.rsplit_once("\n# Implicit Rules\n").map_or("", |(_, rules)| rules);
        for block in rules.split("\n\n") {
            let lines =
                Vec::from_iter(block.lines().filter(|line| !line.starts_with('#')).map(str::to_owned));
            if let Some((target, _)) = lines.first().and_then(|line| line.split_once(':')) {
                reading.rules.entry(target.to_owned()).or_default().extend_from_slice(&lines);
            }
        }
        reading
    }

    /// Takes the variables of another reading, that of the make which built.
    pub(super) fn with_variables_of(self, other: Self) -> Self {
        Self { variables: other.variables, ..self }
    }

    /// Whether make leaves this intermediate file when it ends.
    pub(super) fn keeps(&self, file: &str) -> bool {
        let listed = |target: &str| {
            self.rules.get(target).and_then(|lines| lines.first()?.split_once(':')).map(|(_, list)| list)
        };
        let is_listed =
            |list: &str| list.split_whitespace().any(|name| PercentPattern::new(name).stem(file).is_some());
        [".PRECIOUS", ".SECONDARY", ".NOTINTERMEDIATE"].into_iter().filter_map(listed).any(is_listed)
            || listed(".SECONDARY").is_some_and(|list| list.trim().is_empty())
    }

    /// The variables that differ `later`, each as it is here.
    pub(super) fn variables_that_differ(&self, later: &Self) -> BTreeMap<String, HeldValue> {
        let names = self.variables.keys().chain(later.variables.keys());
        let differing = names.filter(|name| self.variables.get(*name) != later.variables.get(*name));
        differing.map(|name| (name.clone(), self.variables.get(name).cloned().unwrap_or_default())).collect()
    }

    /// Whether make would go on `later` as it would here. The rules of what is `done` no longer count.
    pub(super) fn goes_on_like(&self, later: &Self, done: &BTreeSet<String>, folder: &Path) -> bool {
        // A compiler's list of headers gives rules without a recipe to files that are there.
        let counts = |target: &str, lines: &[String]| {
            let has_recipe = lines.iter().any(|line| line.starts_with('\t'));
            let is_bare = lines.iter().all(|line| line.ends_with(':'));
            !done.contains(target) && (has_recipe || !(is_bare || folder.join(target).exists()))
        };
        let [ours, theirs] = [self, later].map(|reading| {
            Vec::from_iter(reading.rules.iter().filter(|(target, lines)| counts(target, lines)))
        });
        ours == theirs && self.sections == later.sections && self.variables == later.variables
    }
}
