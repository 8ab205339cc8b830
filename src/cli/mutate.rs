//! `bootproof mutate`

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fs, thread};

use super::{Folders, print_warnings};
use crate::derive::plan::Plan;
use crate::derive::{self, Derivation};
use crate::markers::{GateFindings, MarkerSet, Matching};
use crate::project::Project;
use crate::registry::{self};
use crate::run::test::Shard;
use crate::support::error::{Error, Exit, Result};
use crate::support::output::{note, say};
use crate::support::text::{counted, printable};
use crate::template::probe::Prober;

const EXTENSION: &str = ".markers";

/// Show that every assertion can fail
#[derive(clap::Args)]
pub(super) struct Args {
    /// Proofs or marker files [default: every proof], and VAR=value
    #[arg(value_name = "GLOB|FILE")]
    arguments: Vec<String>,
    /// Take only part I of N
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
}

/// What was selected, in an order that every shard agrees on.
#[derive(Default)]
struct SelectedSets {
    /// By file, or by target for a lifted set.
    sets: BTreeMap<String, Result<MarkerSet>>,
    /// By target.
    harnesses: BTreeMap<String, String>,
    warnings: Vec<String>,
    /// Every test is a script test, which is whole without a set.
    has_only_scripts: bool,
}

pub(super) fn run(place: &Folders, args: Args) -> Result<Exit> {
    let (project, words) = place.project_and_words(&args.arguments)?;
    let SelectedSets { sets, harnesses, warnings, has_only_scripts } = SelectedSets::of(&project, &words)?;
    for (target, harness) in &harnesses {
        say!("{}", printable(&format!("outside the gate: {target} is judged by the hand-written {harness}")));
    }
    print_warnings(&warnings);
    if sets.is_empty() && has_only_scripts && words.is_empty() {
        say!("mutate: there is no marker set to check; each test has its own verdict");
        return Ok(Exit::Passed);
    }
    if sets.is_empty() {
        return Err(no_set("there is no marker set to check"));
    }
    let sets = args.shard.unwrap_or(Shard { index: 1, count: 1 }).select(sets.into_values());
    if sets.is_empty() {
        let error = Error::new("this shard has no marker set").remedy("use no more shards than sets");
        return Err(error.exiting(Exit::Failed));
    }
    let mut totals = GateFindings::default();
    let mut unreadable = 0;
    for audit in audit_all(&sets, &project.settings.matching()) {
        match audit {
            Ok(audit) => report(audit, &mut totals),
            Err(error) => {
                note!("{error}");
                unreadable += 1;
            }
        }
    }
    let [sets, assertions, mutants, failures, warnings] = [
        (sets.len(), "set"),
        (totals.assertions, "assertion"),
        (totals.mutants, "mutant"),
        (totals.failures.len() + unreadable, "failure"),
        (totals.warnings.len() + warnings.len(), "warning"),
    ]
    .map(|(count, noun)| counted(count, noun));
    say!(
        "mutate: {sets}, {assertions}, {mutants}; {failures}, {warnings}, {} outside the gate",
        harnesses.len()
    );
    Ok(match (unreadable, totals.failures.len()) {
        (0, 0) => Exit::Passed,
        (0, _) => Exit::Failed,
        _ => Exit::BadInput,
    })
}

fn no_set(cause: &str) -> Error {
    Error::new(cause)
        .remedy("name marker files, or write proofs/TARGET.markers in the project's folder")
        .exiting(Exit::Failed)
}

fn report(audit: GateFindings, totals: &mut GateFindings) {
    for (level, remarks) in [("error", &audit.failures), ("warning", &audit.warnings)] {
        for remark in remarks {
            note!("{level}: {}", printable(&format!("{}: {}", remark.location, remark.message)));
            remark.remedy.iter().for_each(|remedy| note!("help: {remedy}"));
        }
    }
    totals.assertions += audit.assertions;
    totals.mutants += audit.mutants;
    totals.failures.extend(audit.failures);
    totals.warnings.extend(audit.warnings);
}

/// On every core, with the results in the order of the sets.
fn audit_all(sets: &[Result<MarkerSet>], matching: &Matching) -> Vec<Result<GateFindings>> {
    let next = AtomicUsize::new(0);
    let work = || {
        let indexes = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let taken = indexes.map_while(|index| Some((index, sets.get(index)?.clone())));
        Vec::from_iter(taken.map(|(index, set)| (index, set.and_then(|set| set.audit(matching)))))
    };
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let audits: BTreeMap<_, _> = thread::scope(|scope| {
        let workers = Vec::from_iter((0..cores.min(sets.len())).map(|_| scope.spawn(work)));
        workers.into_iter().flat_map(|worker| worker.join().expect("the gate does not panic")).collect()
    });
    audits.into_values().collect()
}

impl SelectedSets {
    fn of(project: &Project, words: &[String]) -> Result<Self> {
        let (mut files, mut globs): (Vec<_>, Vec<_>) =
            words.iter().cloned().partition(|word| word.ends_with(EXTENSION));
        let mut selection = Self::default();
        match project.makefiles() {
            _ if globs.is_empty() && !files.is_empty() => {}
            Err(_) if project.needs_no_makefile() => selection.add_tests(project, None, &globs)?,
            Err(cause) if words.is_empty() => {
                return Err(no_set(&format!("there is no marker set to check: {}", cause.message())));
            }
            Err(_) => files.append(&mut globs),
            Ok(_) => {
                let derivation = derive::current(project)?;
                let is_file = |word: &mut String| {
                    Path::new(word).is_file() && !derivation.registry.proofs.contains_key(word)
                };
                files.extend(globs.extract_if(.., is_file));
                if words.is_empty() || !globs.is_empty() {
                    selection.add_tests(project, Some(derivation), &globs)?;
                }
            }
        }
        selection.add_files(&Vec::from_iter(files.iter().flat_map(|file| expand(file))));
        Ok(selection)
    }

    /// A file that is no set by itself is passed over if another of them includes it, as it is checked there.
    fn add_files(&mut self, files: &[PathBuf]) {
        let sets = Vec::from_iter(files.iter().map(|file| MarkerSet::load(file)));
        let included = sets.iter().flatten().flat_map(MarkerSet::includes);
        let included = BTreeSet::from_iter(included.flat_map(fs::canonicalize));
        for (file, set) in files.iter().zip(sets) {
            if set.is_ok() || !fs::canonicalize(file).is_ok_and(|file| included.contains(&file)) {
                self.sets.insert(file.to_string_lossy().into(), set);
            }
        }
    }

    fn add_tests(
        &mut self,
        project: &Project,
        derivation: Option<Derivation>,
        globs: &[String],
    ) -> Result<()> {
        let mut lifted_from = BTreeMap::new();
        let has_idle_files = derivation.as_ref().is_some_and(|it| !it.idle_marker_files().is_empty());
        if let Some(derivation) = &derivation {
            let names = derivation.registry.targets();
            lifted_from
                .extend(names.map(|name| (name.to_owned(), derivation.marker_locations(name).to_vec())));
            if globs.is_empty() {
                self.warnings.extend(derivation.idle_marker_files().into_iter().chain(derivation.warnings()));
            }
        }
        let (plan, is_whole) = Plan::before_any_build(project, derivation)?;
        let addition = |file: &Path| {
            let set = MarkerSet::load(file)?;
            set.check_as_addition().map(|()| set.into_addition())
        };
        if globs.is_empty() && is_whole {
            self.warnings.extend(plan.warnings());
        } else if globs.is_empty() {
            // These may belong to the tests that are not known yet.
            self.sets.extend(
                plan.idle_marker_files.iter().map(|file| (file.display().to_string(), addition(file))),
            );
        }
        // A file that belongs to no test is most likely misnamed, and then its checks are lost.
        self.has_only_scripts = plan.registry.boots().next().is_none()
            && (!plan.delegated.is_empty() || !is_whole)
            && !has_idle_files
            && (plan.idle_marker_files.is_empty() || !is_whole);
        let Plan { registry, tests, .. } = plan;
        let has_set = |name: &&String| registry.boot(name).is_some() || tests[*name].markers.is_some();
        let names = Vec::from_iter(tests.keys().filter(has_set).map(String::as_str));
        for name in registry::select(&names, globs).map_err(|error| error.exiting(Exit::Failed))? {
            let Some(proof) = registry.boot(name) else {
                self.sets
                    .extend(tests[name].markers.iter().map(|file| (file.clone(), addition(file.as_ref()))));
                continue;
            };
            match (proof.marker_set(name, &project.folder).transpose(), &proof.markers, &proof.harness) {
                (Some(set), Some(file), _) => drop(self.sets.insert(file.clone(), set)),
                (Some(set), None, _) => {
                    self.sets.insert(name.into(), set.map(|set| set.lifted_from(&lifted_from[name])));
                }
                (None, _, harness) => {
                    self.harnesses.extend(harness.clone().map(|harness| (name.into(), harness)))
                }
            }
        }
        Ok(())
    }
}

/// A pattern that the shell left alone stands for the files that match it.
fn expand(word: &str) -> Vec<PathBuf> {
    let matches = Vec::from_iter(Prober::new(Path::new(".")).wildcard(word).into_iter().map(PathBuf::from));
    if Path::new(word).exists() || matches.is_empty() { vec![word.into()] } else { matches }
}
