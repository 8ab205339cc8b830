//! A derived registry, together with what the Makefile says beyond it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::rc::Rc;

use super::discover::reach::Calls;
use super::notes::Notes;
use crate::make::Makefile;
use crate::markers::{MarkerSet, Matching};
use crate::registry::Registry;
use crate::support::error::{Error, Location, Result, nearest};
use crate::template::Host;

pub(crate) struct Derivation {
    pub(crate) registry: Registry,
    /// The included makefiles that were made just before this reading.
    pub(crate) just_generated: Vec<String>,
    pub(super) notes: BTreeMap<String, Notes>,
    pub(super) marker_sets: Vec<MarkerSet>,
    /// The folder in which a marker file makes the target of its name a proof.
    pub(super) proofs_folder: PathBuf,
    /// The marker files in that folder, by the name of the target that each is for.
    pub(super) adopted: BTreeMap<String, String>,
    pub(super) calls: BTreeMap<String, Calls>,
    /// The names of the tests that the settings define.
    pub(super) commands: BTreeSet<String>,
    /// The project also has tests of ctest's or Meson's, whose names only a plan knows.
    pub(super) has_build_folder: bool,
    pub(super) makefile: Rc<Makefile>,
    pub(super) host: Rc<dyn Host>,
}

impl Derivation {
    pub(crate) fn notes(&self, target: &str) -> Option<&Notes> {
        self.notes.get(target)
    }

    /// Whether make has a rule for this name. One that cannot be read counts.
    pub(super) fn has_rule(&self, name: &str) -> bool {
        !matches!(self.makefile.rule(name), Ok(None))
    }

    /// The folders that the Makefile adds to the `PATH` of its recipes, if it changes that.
    pub(super) fn added_search_folders(&self) -> Option<BTreeSet<String>> {
        let theirs = self.makefile.global("PATH").and_then(|value| value.force(&*self.host)).ok()?;
        let ours = std::env::var("PATH").unwrap_or_default();
        let added = theirs.split(':').filter(|folder| ours.split(':').all(|known| known != *folder));
        (theirs != ours && !theirs.is_empty()).then(|| added.map(str::to_owned).collect())
    }

    pub(crate) fn generated_makefiles(&self) -> Vec<String> {
        self.makefile.generated_makefiles()
    }

    /// Gives the path, relative to the project, at which a marker file would make the target a proof.
    pub(crate) fn marker_file_for(&self, target: &str) -> PathBuf {
        self.proofs_folder.join(format!("{target}.markers"))
    }

    /// The targets that start QEMU, and that a goal with no recipe leads to through others like it.
    pub(crate) fn forwarded_to(&self, goal: &str) -> Vec<String> {
        let (mut found, mut seen, mut open) = (Vec::new(), BTreeSet::new(), vec![goal.to_owned()]);
        while let Some(name) = open.pop() {
            match self.makefile.rule(&name) {
                _ if !seen.insert(name.clone()) => {}
                Ok(Some(rule)) if !rule.has_recipe => {
                    let lists = rule.prerequisites.iter().flat_map(|list| list.force(&*self.host));
                    open.extend(
                        lists.flat_map(|list| Vec::from_iter(list.split_whitespace().map(str::to_owned))),
                    );
                }
                _ if name != goal && self.registry.targets().any(|target| target == name) => found.push(name),
                _ => {}
            }
        }
        found.sort();
        found
    }

    /// Where the target's rule is.
    pub(crate) fn location(&self, target: &str) -> Option<&Location> {
        self.notes(target)?.rule.as_ref()
    }

    /// The file and line of each rule that the registry has an entry for.
    pub(crate) fn locations(&self) -> BTreeMap<String, (String, usize)> {
        let located = self.registry.targets().filter_map(|name| Some((name, self.location(name)?)));
        located.map(|(name, at)| (name.to_owned(), (at.file.to_string(), at.line))).collect()
    }

    /// Gives the Makefile line that each line of a proof's `inline_markers` was made from.
    pub(crate) fn marker_locations(&self, target: &str) -> &[Location] {
        self.notes(target).map_or(&[], |notes| &notes.markers)
    }

    /// Gives one line for each thing that the evaluator passed over, and then one for each check that cannot fail.
    pub(crate) fn warnings(&self) -> Vec<String> {
        let problem = |error: &Error| match error.location() {
            Some(location) => format!("{location}: {}", error.message()),
            None => error.message().to_owned(),
        };
        let weaknesses = (self.notes.iter()).flat_map(|(target, notes)| {
            notes.weaknesses.iter().map(move |weakness| format!("{weakness} (in {target})"))
        });
        self.makefile.problems().iter().map(problem).chain(weaknesses).collect()
    }

    /// Gives a warning for each marker file that judges nothing. It looks under `proofs/`, and beside the files
    /// that are used.
    pub(crate) fn idle_marker_files(&self) -> Vec<String> {
        if self.has_build_folder {
            return Vec::new();
        }
        let adds_to_a_test = |target: &str| match self.registry.skipped.get(target) {
            Some(skip) => skip.delegated,
            None => self.commands.contains(target) || self.has_rule(target),
        };
        let is_added = |name: &str| {
            adds_to_a_test(name) || name.rsplit_once('/').is_some_and(|(goal, _)| adds_to_a_test(goal))
        };
        let added = self.adopted.iter().filter(|(name, _)| is_added(name)).map(|(_, file)| file.as_str());
        let used = BTreeSet::from_iter(self.registry.marker_files().chain(added).map(PathBuf::from));
        let folders = BTreeSet::from_iter(used.iter().filter_map(|file| file.parent()));
        let beside =
            folders.into_iter().flat_map(std::fs::read_dir).flatten().flatten().map(|file| file.path());
        let beside = beside.filter(|file| {
            file.extension().is_some_and(|extension| extension == "markers") && file.is_file()
        });
        let candidates = self.adopted.values().map(PathBuf::from).chain(beside).collect();
        let lines = MarkerSet::unused_files(&used, candidates).into_iter().map(|file| {
            let file = file.to_string_lossy();
            let target = self.adopted.iter().find(|(_, adopter)| **adopter == file).map(|(target, _)| target);
            let hint =
                target.and_then(|target| match nearest(target, self.notes.keys().map(String::as_str))? {
                    meant if meant == target => Some(format!("; `bootproof explain {target}` says why")),
                    meant => Some(format!("; did you mean `{meant}`?")),
                });
            let hint = hint.unwrap_or_default();
            format!("{file}: no proof uses this marker file{hint}")
        });
        lines.collect()
    }

    /// Has grep confirm that every pattern is valid, which parsing alone cannot tell.
    pub(crate) fn check_patterns(&self, matching: &Matching) -> Result<()> {
        MarkerSet::check_patterns(&self.marker_sets.iter().collect::<Vec<_>>(), matching)
    }
}
