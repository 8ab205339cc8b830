//! What a run needs beyond the registry. It depends on the state of the tree, so it is never committed.
//!
//! Everything here is read from the Makefile and from scripts, so it may only choose how a test is run. Where the
//! reading is unsure, it chooses the slower way.

mod discover;
mod hints;
mod lists;
mod matrix;
mod mentions;
mod neighbours;
mod pattern;
mod sharing;
mod steps;
mod sub_makefiles;
mod suites;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::rc::Rc;

use discover::unlisted;
pub(crate) use hints::RunHints;
pub(crate) use matrix::check_generated_makefiles;
pub(crate) use sharing::Segment;
use sharing::SharedStep;
use steps::{BuildStep, Walk, Walker};
use suites::SuiteTest;

use super::Derivation;
use super::variants::{self, Variant};
use crate::derive::WeakCheck;
use crate::markers::MarkerSet;
use crate::project::Project;
use crate::registry::{Reason, Registry, Skipped};
use crate::suite::{BuildFolder, ToolCall};
use crate::support::error::Result;
use crate::support::files;

pub(crate) struct Plan {
    /// Derived with this command's overrides and environment.
    pub(crate) registry: Registry,
    /// The tests that are no proofs: the registry's, those that only a run looks for, and those that need no Makefile.
    pub(crate) delegated: BTreeMap<String, Skipped>,
    /// The targets that do not run, and why.
    pub(crate) skipped: BTreeMap<String, Skipped>,
    /// For every proof, benchmark and delegated test.
    pub(crate) tests: BTreeMap<String, PlannedTest>,
    /// The Makefiles, marker files and folders whose change can change the registry; relative to the project.
    pub(crate) sources: Vec<PathBuf>,
    /// By target: the checks in its recipe that cannot fail, each as `FILE:LINE: what`.
    pub(crate) weaknesses: BTreeMap<String, Vec<WeakCheck>>,
    /// The command's words, with the members of each list that could be split in the place of its name.
    pub(crate) globs: Vec<String>,
    /// What became of each list.
    pub(crate) notices: Vec<String>,
    /// The makefiles that have just been generated.
    pub(crate) generated: Vec<String>,
    /// Those under `proofs/` that no known test uses, where the Makefile alone cannot tell that.
    pub(crate) idle_marker_files: Vec<PathBuf>,
    /// The steps on the way to any test.
    steps: Vec<Rc<BuildStep>>,
}

#[derive(Default)]
pub(crate) struct PlannedTest {
    pub(crate) hints: RunHints,
    /// The marker file of a delegated test.
    pub(crate) markers: Option<String>,
    /// For a test of ctest's or Meson's.
    pub(crate) call: Option<ToolCall>,
    /// The first steps of its build, as far as they can be made once for all.
    shared: Vec<SharedStep>,
}

impl Plan {
    /// `derivation` is `None` for a project with no Makefile. `words` are the globs and goals of the command.
    pub(crate) fn new(project: &Project, derivation: Option<Derivation>, words: &[String]) -> Result<Self> {
        Self::with_folders(project, derivation, words, Some(project.build_folders()))
    }

    /// The same on a checkout that may be fresh. Also says whether all tests are known, which they are not while a
    /// build folder waits for the `build` command to configure it.
    pub(crate) fn before_any_build(
        project: &Project,
        derivation: Option<Derivation>,
    ) -> Result<(Self, bool)> {
        let folders = Some(project.build_folders()).filter(|folders| {
            project.settings.build.is_none() || folders.iter().all(BuildFolder::is_configured)
        });
        let is_whole = folders.is_some();
        Self::with_folders(project, derivation, &[], folders).map(|plan| (plan, is_whole))
    }

    /// `folders` is `None` where their tests cannot be known yet.
    fn with_folders(
        project: &Project,
        derivation: Option<Derivation>,
        words: &[String],
        folders: Option<Vec<BuildFolder>>,
    ) -> Result<Self> {
        let (registry, delegated, skipped, tests, sources, weaknesses, notices, steps) = Default::default();
        let (globs, generated) =
            (words.to_vec(), derivation.iter().flat_map(|d| d.just_generated.clone()).collect());
        let mut plan = Self {
            registry,
            delegated,
            skipped,
            tests,
            sources,
            weaknesses,
            globs,
            notices,
            generated,
            idle_marker_files: Vec::new(),
            steps,
        };
        let has_rule = |name: &str| derivation.as_ref().is_some_and(|derivation| derivation.has_rule(name));
        let named_goals = Vec::from_iter(project.settings.named_targets().filter(|name| has_rule(name)));
        // A derivation warns of idle marker files itself, where it knows every test.
        let finds_idle_files = derivation.is_none() || !project.build_folders().is_empty();
        let adopted = match (derivation, &project.trial_markers) {
            (Some(derivation), _) => plan.read_makefile(project, derivation),
            (None, Some(trial)) => [trial.clone()].into(),
            (None, None) => super::discover::candidates::adopted(&project.folder, "proofs".as_ref())?,
        };
        for (goal, command) in project.settings.commands() {
            let entry = unlisted(Reason::Command, format!("a command of the settings: {command}"));
            for variant in variants::of(goal, &adopted, &project.settings, |_| false) {
                plan.delegated.insert(variant.name.clone(), entry.clone());
                let hints = RunHints::of_command(project, &variant, command);
                plan.tests.insert(
                    variant.name,
                    PlannedTest { hints, markers: variant.markers, ..PlannedTest::default() },
                );
            }
        }
        if let Some(folders) = folders {
            plan.add_suites(project, &folders, &adopted)?;
            plan.check_settings(project, &named_goals)?;
        }
        if finds_idle_files {
            let added = plan.tests.values().filter_map(|test| test.markers.as_deref());
            let used = added.chain(plan.registry.marker_files()).map(PathBuf::from).collect();
            plan.idle_marker_files =
                MarkerSet::unused_files(&used, adopted.values().map(PathBuf::from).collect());
        }
        plan.skip_by_settings(project);
        Ok(plan)
    }

    fn add_suites(
        &mut self,
        project: &Project,
        folders: &[BuildFolder],
        adopted: &BTreeMap<String, String>,
    ) -> Result<()> {
        let goals = self.tests.values().map(|test| &test.hints.goal);
        let mut taken =
            BTreeSet::from_iter(goals.chain(self.tests.keys()).chain(self.skipped.keys()).cloned());
        for folder in folders {
            for SuiteTest { variant, entry, hints, call } in
                suites::tests_of(project, folder, adopted, &mut taken)?
            {
                let table = if entry.delegated { &mut self.delegated } else { &mut self.skipped };
                table.insert(variant.name.clone(), entry);
                let test =
                    PlannedTest { hints, markers: variant.markers, call: Some(call), shared: Vec::new() };
                self.tests.insert(variant.name, test);
            }
        }
        Ok(())
    }

    /// `named_goals` have both a rule and a table of their own, whether or not this run takes them for tests.
    fn check_settings(&self, project: &Project, named_goals: &[&str]) -> Result<()> {
        let tests = self.tests.iter().map(|(name, test)| (test.hints.goal.as_str(), name.as_str()));
        let others = self.skipped.keys().map(String::as_str).chain(named_goals.iter().copied());
        let known = Vec::from_iter(tests.chain(others.map(|name| (name, name))));
        project.settings.check_targets(&known, |name| self.registry.has_goal(name))
    }

    fn skip_by_settings(&mut self, project: &Project) {
        for (name, test) in &self.tests {
            if let Some(detail) = project.settings.target(&test.hints.goal, name).skip {
                let remedy = "remove its `skip` from bootproof.toml".into();
                let entry = Skipped { reason: Reason::Setting, detail, remedy, delegated: false };
                self.skipped.insert(name.clone(), entry);
                self.delegated.remove(name);
            }
        }
    }

    /// Returns the marker files, by the target that each belongs to.
    fn read_makefile(&mut self, project: &Project, derivation: Derivation) -> BTreeMap<String, String> {
        let mut walker = Walker::new(&derivation, &project.folder);
        let (delegated, skipped) = discover::tests(project, &derivation, &mut walker, &self.globs);
        self.skipped = skipped;
        let mut tests =
            Vec::from_iter(derivation.registry.boots().map(|(name, proof)| Variant::of(name, proof)));
        for (goal, entry) in &delegated {
            tests.extend(self.delegate(project, &derivation, goal, entry));
        }
        for test in variants::strays(&derivation, &project.settings) {
            if !self.delegated.contains_key(&test.name) {
                let entry = unlisted(
                    Reason::Unsupported,
                    "a scenario or a member of a matrix that is no proof".into(),
                );
                self.delegated.insert(test.name.clone(), entry);
                tests.push(test);
            }
        }
        let mut walks =
            BTreeMap::from_iter(tests.iter().map(|test| (test.name.clone(), walker.walk_test(test))));
        for goal in self.split_lists(project, &mut walker, &tests, &walks) {
            let entry = unlisted(Reason::Unsupported, "a goal that was named".into());
            for test in self.delegate(project, &derivation, &goal, &entry) {
                walks.insert(test.name.clone(), walker.walk_test(&test));
                tests.push(test);
            }
        }
        let mut prefixes = sharing::prefixes(&mut walker, &walks);
        let mut seen = HashSet::new();
        self.steps = walks
            .values()
            .flat_map(Walk::steps)
            .filter(|step| seen.insert(Rc::as_ptr(step)))
            .cloned()
            .collect();
        let contested = contested(&self.steps);
        for test in tests {
            let (walk, shared) = (&walks[&test.name], prefixes.remove(&test.name).unwrap_or_default());
            let mut hints = RunHints::of_goal(&mut walker, &test, walk, &shared);
            let own_way = walk.steps().filter(|step| contested.contains(&*step.name));
            hints.contested = own_way.map(|step| (step.name.clone(), files::sha256(step.text()))).collect();
            let own = derivation.notes(&test.name).into_iter().flat_map(|notes| notes.weaknesses.clone());
            let in_builds = walk.steps().filter_map(|step| step.weakness.clone());
            let in_matrix = matrix::weaknesses(&mut walker, &test, walk);
            self.weaknesses.insert(test.name.clone(), own.chain(in_builds).chain(in_matrix).collect());
            self.tests.insert(test.name, PlannedTest { hints, markers: test.markers, call: None, shared });
        }
        let Derivation { registry, notes, makefile, proofs_folder, adopted, marker_sets, .. } = derivation;
        for (name, notes) in notes {
            self.weaknesses.entry(name).or_insert(notes.weaknesses);
        }
        self.weaknesses.retain(|_, weaknesses| !weaknesses.is_empty());
        let markers = registry.marker_files().chain(adopted.values().map(String::as_str)).map(PathBuf::from);
        let included = marker_sets.iter().flat_map(|set| set.includes()).cloned();
        let sources = makefile.files().iter().cloned().chain(markers).chain(included).chain([proofs_folder]);
        self.sources = Vec::from_iter(BTreeSet::from_iter(sources));
        self.registry = registry;
        adopted
    }

    /// Enters a goal that is no proof, as each of its scenarios and matrix members, and returns those.
    fn delegate(
        &mut self,
        project: &Project,
        derivation: &Derivation,
        goal: &str,
        entry: &Skipped,
    ) -> Vec<Variant> {
        let mut tests =
            variants::of(goal, &derivation.adopted, &project.settings, |name| derivation.has_rule(name));
        tests.retain(|test| derivation.registry.boot(&test.name).is_none());
        self.delegated.extend(tests.iter().map(|test| (test.name.clone(), entry.clone())));
        tests
    }

    /// Puts the members of each list that has `split` in its place among the globs. Returns the goals that must run whole.
    fn split_lists(
        &mut self,
        project: &Project,
        walker: &mut Walker<'_>,
        tests: &[Variant],
        walks: &BTreeMap<String, Walk>,
    ) -> Vec<String> {
        let (derivation, mut whole) = (walker.derivation, Vec::new());
        let by_goal = BTreeMap::from_iter(tests.iter().map(|test| (test.goal.as_str(), &walks[&test.name])));
        if self.globs.is_empty() {
            let lists = discover::CONVENTIONAL_GOALS.into_iter().filter(|goal| !by_goal.contains_key(goal));
            for goal in lists.filter(|goal| discover::is_unlisted_goal(derivation, goal)) {
                self.notices.extend(lists::left_out(walker, &by_goal, goal));
            }
        }
        for word in std::mem::take(&mut self.globs) {
            let may_split = project.settings.target(&word, &word).split == Some(true);
            if !discover::is_unlisted_goal(derivation, &word) || (by_goal.contains_key(&*word) && !may_split)
            {
                self.globs.push(word);
                continue;
            }
            let list = lists::TestList::read(walker, &by_goal, &word, may_split);
            self.notices.extend(list.notice(&word));
            if list.is_split() {
                self.globs.extend(list.members);
                continue;
            }
            // Marker files are read only for a test that runs by itself.
            self.globs.extend(list.members.into_iter().filter(|name| derivation.adopted.contains_key(name)));
            self.globs.push(word.clone());
            whole.extend(Some(word).filter(|word| !by_goal.contains_key(&**word)));
        }
        whole
    }

    pub(crate) fn warnings(&self) -> Vec<String> {
        self.idle_marker_files
            .iter()
            .map(|file| format!("{}: no test uses this marker file", file.display()))
            .collect()
    }

    /// The names that the tests' rules list or mention, and that no rule seems to write. Some are no files at all.
    pub(crate) fn input_names(&self) -> BTreeSet<String> {
        let texts = Vec::from_iter(self.steps.iter().map(|step| step.text()));
        let products = self.steps.iter().filter(|step| step.does_something()).map(|step| step.name.as_str());
        let written =
            HashSet::<&str>::from_iter(products.chain(texts.iter().flat_map(|text| mentions::written(text))));
        let listed = self.steps.iter().flat_map(|step| &step.prerequisites).map(String::as_str);
        // What a rule that builds merely mentions may be a by-product, such as an object file.
        let tests = self.steps.iter().zip(&texts).filter(|(step, _)| self.registry.has_goal(&step.name));
        let named = listed.chain(tests.flat_map(|(_, text)| mentions::mentioned(text)));
        named.filter(|name| !written.contains(name) && !name.starts_with('/')).map(str::to_owned).collect()
    }

    /// The steps that these tests share, in order, and for each test the numbers of its own segments.
    pub(crate) fn segments(&self, names: &BTreeSet<&String>) -> (Vec<Segment>, BTreeMap<String, Vec<usize>>) {
        let tests = Vec::from_iter(names.iter().filter_map(|name| Some((*name, self.tests.get(*name)?))));
        let is_plain = tests.iter().all(|(_, test)| test.hints.variables.is_empty());
        let is_tied_to_its_path = tests.iter().any(|(_, test)| test.hints.is_tied_to_its_path);
        let (mut segments, mut numbers) = (Vec::new(), BTreeMap::<String, Vec<usize>>::new());
        for (segment, users) in sharing::segments(tests.iter().map(|(name, test)| (*name, &test.shared[..])))
        {
            users.iter().for_each(|name| numbers.entry((*name).clone()).or_default().push(segments.len()));
            let serves_a_matrix = users.iter().any(|name| !self.tests[*name].hints.variables.is_empty());
            segments.push(Segment {
                serves_a_matrix,
                is_for_all: is_plain && users.len() == names.len(),
                is_tied_to_its_path,
                ..segment
            });
        }
        (segments, numbers)
    }
}

/// The files that have more than one recipe among these steps.
fn contested(steps: &[Rc<BuildStep>]) -> HashSet<&str> {
    let mut first = HashMap::new();
    let products = steps.iter().filter(|step| step.is_a_product());
    let others = products.filter(|step| **first.entry(&step.name).or_insert(&step.lines) != step.lines);
    others.map(|step| &*step.name).collect()
}
