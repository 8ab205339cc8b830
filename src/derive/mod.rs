//! Derives the registry from a Makefile and its marker files. `discover` finds the targets that start QEMU,
//! `verdict` decides what judges each boot, and `emit` writes its entry. `plan` works out from these what a run
//! must do.

mod deriver;
mod discover;
mod emit;
mod notes;
pub(crate) mod plan;
mod variants;
mod verdict;
mod weakness;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::rc::Rc;

use deriver::Deriver;
pub(crate) use notes::Notes;
pub(crate) use verdict::lift::spell_statuses;
pub(crate) use weakness::WeakCheck;

use crate::make::{Invocation, Makefile};
use crate::markers::{MarkerSet, Matching};
use crate::project::{Overrides, Project};
use crate::registry::{Launch, Registry, Resolver};
use crate::support::error::{Error, Location, Result, nearest};
use crate::template::Host;
use crate::template::probe::Prober;

pub(crate) struct Derivation {
    pub(crate) registry: Registry,
    notes: BTreeMap<String, Notes>,
    marker_sets: Vec<MarkerSet>,
    /// The folder in which a marker file makes the target of its name a proof.
    proofs_folder: PathBuf,
    /// The marker files in that folder, by the name of the target that each is for.
    adopted: BTreeMap<String, String>,
    calls: BTreeMap<String, plan::Calls>,
    /// The names of the tests that the settings define.
    commands: BTreeSet<String>,
    makefile: Rc<Makefile>,
    host: Rc<dyn Host>,
}

/// Derives the registry that is committed. The command's variables and environment play no part in it.
pub(crate) fn committed(project: &Project) -> Result<Derivation> {
    Deriver::new(project, project.settings.variables.clone(), Overrides::new())?.derive()
}

/// Derives what make would do now, with the command's variables and environment.
pub(crate) fn current(project: &Project) -> Result<Derivation> {
    let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        name.into_string().ok().zip(value.into_string().ok())
    };
    let environment = std::env::vars_os().filter_map(text).collect();
    Deriver::new(project, project.make_variables(), environment)?.derive()
}

fn invocation(project: &Project, overrides: Overrides, environment: Overrides) -> Result<Invocation> {
    Ok(Invocation {
        folder: project.folder.clone(),
        makefiles: project.makefiles()?,
        overrides,
        environment,
        goals: Vec::new(),
        host: Rc::new(Prober::new(&project.folder)),
    })
}

impl Derivation {
    pub(crate) fn notes(&self, target: &str) -> Option<&Notes> {
        self.notes.get(target)
    }

    /// Whether make has a rule for this name. One that cannot be read counts.
    fn has_rule(&self, name: &str) -> bool {
        !matches!(self.makefile.rule(name), Ok(None))
    }

    /// The folders that the Makefile adds to the `PATH` of its recipes, if it changes that.
    fn added_search_folders(&self) -> Option<BTreeSet<String>> {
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

/// A stored registry together with the command's overrides and environment.
pub(crate) struct Applied {
    pub(crate) registry: Registry,
    overrides: Overrides,
    environment: Overrides,
    host: Prober,
}

impl Applied {
    /// Applies the command's variables. The Makefile is read only if one of them changes what was derived.
    pub(crate) fn new(project: &Project, registry: Registry) -> Result<Self> {
        let host = Prober::new(&project.folder);
        let mut environment = registry.honoured_environment();
        environment.retain(|name, _| !project.overrides.contains_key(name));
        let outdated = registry.outdated_by(&project.overrides).or(registry.outdated_by(&environment));
        let has_makefile = project.makefiles().is_ok_and(|files| files.iter().all(|file| file.exists()));
        if let Some(name) = outdated.filter(|_| !has_makefile) {
            return Err(Error::new(format!(
                "setting {name} changes what was derived, and the Makefile is missing"
            ))
            .remedy(format!("restore the Makefile, or leave {name} unset")));
        }
        // A variable that no proof names may still bring new targets with it.
        if outdated.is_some()
            || (has_makefile && std::env::var_os("MAKEFILES").is_some_and(|names| !names.is_empty()))
            || (has_makefile && project.overrides.keys().any(|name| !registry.defines(name)))
        {
            let (overrides, environment) = Default::default();
            return Ok(Self { registry: current(project)?.registry, overrides, environment, host });
        }
        Ok(Self { registry, overrides: project.overrides.clone(), environment, host })
    }

    pub(crate) fn launch(&self, target: &str) -> Result<Launch> {
        self.resolver(target, &self.host)?.launch()
    }

    /// Whether the probes give another command when they are asked again, as `mktemp` and `date` do.
    pub(crate) fn is_volatile(&self, project: &Project, target: &str) -> bool {
        let again = Prober::new(&project.folder);
        let argv =
            |host| self.resolver(target, host).and_then(|resolver| resolver.launch()).map(|l| l.argv).ok();
        argv(&self.host) != argv(&again)
    }

    fn resolver<'a>(&'a self, target: &str, host: &'a Prober) -> Result<Resolver<'a>> {
        Ok(self.registry.resolver(target, &self.overrides, host)?.with_environment(&self.environment))
    }

    pub(crate) fn text(&self, target: &str, expression: &str) -> Result<String> {
        self.resolver(target, &self.host)?.text(expression)
    }
}
