//! What reading tells about how a test behaves, so that the run can provide for it.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::mentions::{self, Mentions, ScriptReader};
use super::neighbours::neighbours;
use super::sharing::SharedStep;
use super::steps::{BuildStep, Walk, Walker};
use crate::derive::variants::Variant;
use crate::host::view::is_the_systems;
use crate::project::{Overrides, Project};
use crate::qemu;
use crate::support::folders::{entries, resolved};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct RunHints {
    /// What make is asked for.
    pub(crate) goal: String,
    /// Further `VAR=value`s for it.
    pub(crate) variables: Overrides,
    /// The goal's recipe comes from a pattern rule, which `.PHONY` would hide.
    pub(crate) goal_is_a_product: bool,
    /// The recipe's own checks, where a marker file takes their place.
    pub(crate) checks: Vec<String>,
    /// Each word that names a QEMU.
    pub(crate) emulators: BTreeSet<String>,
    /// It changes `PATH`, so a stand-in there may be passed over.
    pub(crate) sets_path: bool,
    /// It has `ssh` start a QEMU.
    pub(crate) boots_elsewhere: bool,
    /// It may end its QEMU itself.
    pub(crate) kills: bool,
    /// It knows the status of `timeout`.
    pub(crate) expects_timeout: bool,
    /// Without namespaces it could collide with another test.
    pub(crate) touches_the_host: bool,
    /// With them too: it uses a fixed place that no view keeps private.
    pub(crate) uses_a_shared_place: bool,
    /// It may kill another test's QEMU too.
    pub(crate) kills_by_name: bool,
    pub(crate) names_tmp: bool,
    /// A makefile spells out the project's path, so it most likely cannot run in a copy.
    pub(crate) is_tied_to_its_path: bool,
    /// It means to boot, so a pass without a machine is a failure.
    pub(crate) names_qemu: bool,
    /// It is named like a lint, and shows no sign of a boot.
    pub(crate) only_looks_for_qemu: bool,
    /// The files that its own make builds in its view.
    pub(crate) products: Vec<String>,
    /// It has such files, or calls another make.
    pub(crate) builds_in_view: bool,
    /// The files that make builds for it, here or in a shared step, and that may be linked programs.
    pub(crate) built: Vec<String>,
    /// What its recipes name beside the project.
    pub(crate) neighbours: BTreeSet<PathBuf>,
    /// The folders outside the project in which it builds something.
    pub(crate) outside: Vec<PathBuf>,
    /// Each file that some other test builds with another recipe, and a digest of its own.
    pub(crate) contested: BTreeMap<String, String>,
    /// The sources of the files that it builds under an absolute path, where a copy cannot keep them private.
    pub(crate) sources_of_shared_outputs: BTreeSet<String>,
}

impl RunHints {
    pub(super) fn of_command(project: &Project, test: &Variant, command: &str) -> Self {
        let mut reader = ScriptReader::new(&project.folder);
        let mut hints = Self::from_mentions(&project.folder, test, &reader.mentions(command));
        hints.note_mention_of_qemu(command);
        hints
    }

    /// A command such as `pintos --qemu` means to boot, though no script of it that we can find names the program.
    fn note_mention_of_qemu(&mut self, text: &str) {
        self.names_qemu |= text.to_lowercase().contains("qemu");
    }

    fn from_mentions(project: &Path, test: &Variant, mentions: &Mentions) -> Self {
        let mut emulators = mentions.emulators.clone();
        let folders = || mentions.search_folders.iter().flatten();
        // Only a test that looks for QEMU by name can find one in these.
        for folder in folders().filter(|_| !mentions.emulators.is_empty()) {
            let programs =
                entries(&project.join(folder)).map(|entry| entry.path().to_string_lossy().into_owned());
            emulators.extend(programs.filter(|program| qemu::is_emulator(program)));
        }
        Self {
            goal: test.goal.clone(),
            variables: test.variables.clone(),
            names_qemu: !emulators.is_empty(),
            emulators,
            neighbours: mentions.neighbours.iter().map(|name| resolved(&project.join(name))).collect(),
            kills_by_name: mentions.kills_by_name,
            names_tmp: mentions.names_tmp,
            builds_in_view: mentions.calls_make,
            sets_path: mentions.search_folders.is_some(),
            boots_elsewhere: mentions.boots_elsewhere,
            touches_the_host: mentions.touches_the_host,
            uses_a_shared_place: mentions
                .shared_places
                .iter()
                .any(|place| !Path::new(place).starts_with(project)),
            ..Self::default()
        }
    }

    pub(super) fn of_goal(
        walker: &mut Walker<'_>,
        test: &Variant,
        walk: &Walk,
        shared: &[SharedStep],
    ) -> Self {
        let (derivation, name) = (walker.derivation, test.goal.as_str());
        let shared: HashSet<&str> = shared.iter().map(|shared| &*shared.step.name).collect();
        let own_steps = || walk.steps().filter(|step| step.does_something() && !shared.contains(&*step.name));
        let mut mentions =
            Mentions { search_folders: derivation.added_search_folders(), ..Mentions::default() };
        own_steps().for_each(|step| mentions.add(walker.mentions(step)));
        let mut hints = Self::from_mentions(walker.project, test, &mentions);
        if derivation.registry.skipped.contains_key(name) {
            walk.steps().for_each(|step| hints.note_mention_of_qemu(&step.text()));
        }
        let proof = derivation.registry.boot(&test.name);
        let launcher = proof.and_then(|proof| proof.reenters.last()).map_or(name, |reentry| &reentry.target);
        for step in walk.steps().filter(|step| step.name == launcher || step.name == name) {
            hints.kills |=
                mentions::words(&step.text()).any(|word| word.ends_with("kill") || word == "killall");
            hints.expects_timeout |= step.text().contains("124");
        }
        hints.goal_is_a_product = walk.goal().is_some_and(|goal| goal.does_something())
            && !derivation.makefile.has_own_recipe(name);
        hints.checks = match (proof.and_then(|proof| proof.harness.as_ref()), derivation.notes(&test.name)) {
            (Some(_), _) => vec![crate::derive::verdict::judge::SHIM.into()],
            (None, notes) => notes.map(|notes| notes.replaced.clone()).unwrap_or_default(),
        };
        hints.touches_the_host |= walker.is_tied_to_its_path;
        hints.note_outputs(walker, walk, &Vec::from_iter(own_steps().map(|step| &**step)));
        let products = own_steps().filter(|step| step.is_a_product() && step.name != name);
        hints.products = products.map(|step| step.name.clone()).collect();
        let is_a_part =
            |name: &str| [".o", ".obj", ".d", ".a", ".c", ".h"].iter().any(|end| name.ends_with(end));
        let built = walk.steps().filter(|step| step.is_a_product() && !is_a_part(&step.name));
        hints.built = built.map(|step| step.name.clone()).collect();
        hints.builds_in_view |= !hints.products.is_empty();
        hints.neighbours.extend(neighbours(walker, walk));
        hints.is_tied_to_its_path = walker.is_tied_to_its_path;
        hints.only_looks_for_qemu = mentions.only_looks_for_qemu(name);
        hints
    }

    /// Provides for what the `steps` that the test runs itself write outside the project.
    fn note_outputs(&mut self, walker: &Walker<'_>, walk: &Walk, steps: &[&BuildStep]) {
        let folder_of = |file: &str| resolved(walker.project.join(file).parent().unwrap_or(walker.project));
        let leaves_a_copy = |file: &str| {
            Path::new(file).is_absolute()
                && (walker.is_tied_to_its_path || !folder_of(file).starts_with(walker.project))
        };
        let products = steps.iter().filter(|step| !step.phony && step.name != self.goal);
        let products = Vec::from_iter(products.map(|step| step.name.as_str()));
        if products.iter().any(|file| leaves_a_copy(file)) {
            self.touches_the_host = true;
            self.sources_of_shared_outputs = sources(walk);
        }
        let mut folders = BTreeSet::from_iter(products.into_iter().map(folder_of));

        for file in steps.iter().flat_map(|step| Vec::from_iter(mentions::outputs(&step.text()))) {
            let folder = folder_of(&file);
            // A path that leads to a folder above the project most often follows a `cd`.
            if folder.starts_with(walker.project) || walker.project.starts_with(&folder) {
                continue;
            }
            self.touches_the_host |= leaves_a_copy(&file);
            let is_build_folder =
                |step: &Rc<BuildStep>| step.is_a_product() && folder.starts_with(folder_of(&step.name));
            if Path::new(&file).is_relative() || walk.steps().any(is_build_folder) {
                folders.insert(folder);
            }
        }
        folders.retain(|folder| !folder.starts_with(walker.project) && !is_the_systems(folder));
        self.outside = folders.into_iter().collect();
    }
}

/// The prerequisites that no rule makes.
fn sources(walk: &Walk) -> BTreeSet<String> {
    let targets: HashSet<&String> = walk.steps().map(|step| &step.name).collect();
    let prerequisites = walk.steps().flat_map(|step| &step.prerequisites);
    prerequisites.filter(|name| !targets.contains(name)).cloned().collect()
}
