//! Goes through the targets, and makes each one that starts QEMU a proof, a benchmark or a skip.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::derivation::Derivation;
use super::discover::candidates;
use super::discover::indirect::assigned_on_the_way;
use super::discover::reach::{BootFinder, Caller, Calls, Found, invocation};
use super::discover::target::Target;
use super::emit::proof::{self, Draft};
use super::emit::symbols::{Symbols, Variables};
use super::emit::tables::Tables;
use super::notes::{Notes, locate};
use super::skip::Skip;
use super::variants::{self, Variant};
use super::verdict::debug_exit;
use super::verdict::judge::judge;
use super::weakness::WeakCheck;
use crate::make::Scope;
use crate::markers::MarkerSet;
use crate::project::{Overrides, Project};
use crate::qemu;
use crate::recipe::{BootRecipe, Checks};
use crate::registry::Skipped;
use crate::support::error::Result;
use crate::template::{Folded, Host};

const CANNOT_FAIL: &str = "the recipe cannot fail";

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

struct Deriver<'a> {
    project: &'a Project,
    finder: BootFinder<'a>,
    host: Rc<dyn Host>,
    /// The marker files, by the name of the target that each is for.
    adopted: BTreeMap<String, String>,
    proofs_folder: PathBuf,
}

/// What one target turns out to be when it is looked at alone.
enum Examined {
    /// Its own recipe boots nothing.
    Other,
    Skipped(Notes, Skipped),
    Admitted(Notes, Box<AdmittedDraft>),
}

struct AdmittedDraft {
    draft: Draft,
    set: Option<MarkerSet>,
    calls: Calls,
}

#[derive(Default)]
struct Examination {
    tables: Tables,
    notes: BTreeMap<String, Notes>,
    marker_sets: Vec<MarkerSet>,
    calls: BTreeMap<String, Calls>,
}

impl<'a> Deriver<'a> {
    fn new(project: &'a Project, overrides: Overrides, environment: Overrides) -> Result<Self> {
        let inputs = invocation(project, overrides, environment)?;
        let proofs_folder = inputs.makefiles[0].parent().unwrap_or(Path::new("")).join("proofs");
        let proofs_folder = proofs_folder
            .strip_prefix(&project.folder)
            .or(proofs_folder.strip_prefix("."))
            .unwrap_or(&proofs_folder)
            .to_owned();
        // Markers that are tried out are for one boot, and the target's scenarios would run with it.
        let adopted = match project.trial_markers.clone() {
            Some(trial) => [trial].into(),
            None => candidates::adopted(&project.folder, &proofs_folder)?,
        };
        Ok(Self {
            project,
            host: inputs.host.clone(),
            finder: BootFinder::new(project, inputs)?,
            adopted,
            proofs_folder,
        })
    }

    fn derive(self) -> Result<Derivation> {
        let Examination { tables, notes, marker_sets, calls } = self.examine_all()?;
        let Self { project, finder, host, proofs_folder, adopted } = self;
        let makefile = finder.makefile().clone();
        let registry = tables.finish().without_folder(&project.folder);
        let commands = project.settings.commands().map(|(name, _)| name.clone()).collect();
        Ok(Derivation {
            just_generated: Vec::new(),
            registry,
            notes,
            marker_sets,
            proofs_folder,
            adopted,
            calls,
            commands,
            has_build_folder: !project.build_folders().is_empty(),
            makefile,
            host,
        })
    }

    fn examine_all(&self) -> Result<Examination> {
        let mut examination = Examination::default();
        let mut folded = Folded::default();
        let mut other_tests = Vec::new();
        let names = self.finder.candidates(&self.adopted, &mut folded);
        let examined = names.iter().map(|name| self.examine(name)).collect::<Result<Vec<_>>>()?;
        for (name, examined) in examined.into_iter().flatten() {
            let notes = match examined {
                Examined::Other => {
                    if self.project.settings.tests.matches(&name) {
                        other_tests.extend(self.finder.makefile().rule(&name).ok().flatten());
                    }
                    continue;
                }
                Examined::Skipped(notes, skipped) => {
                    examination.tables.registry.skipped.insert(name.clone(), skipped);
                    notes
                }
                Examined::Admitted(notes, admission) => {
                    self.enter(&name, *admission, &mut examination);
                    notes
                }
            };
            self.finder.note_boot(&name);
            examination.notes.insert(name, notes);
        }
        for rule in other_tests {
            let registry = &examination.tables.registry;
            let is_run = |name: &str| registry.has_goal(name) && !registry.skipped.contains_key(name);
            if let Some(skip) = self.finder.boots_indirectly(&rule, &is_run) {
                examination
                    .notes
                    .insert(rule.target.clone(), Notes { rule: Some(rule.location), ..Notes::default() });
                let skipped = self.skip(&rule.target, skip, true);
                examination.tables.registry.skipped.insert(rule.target, skipped);
            }
        }
        let (scope, fixed, mut variables) = (Scope::default(), BTreeSet::new(), Variables::default());
        Symbols::new(self.finder.makefile(), &scope, &fixed, &mut variables).absorb(&folded);
        examination.tables.absorb(variables);
        Ok(examination)
    }

    /// Gives the goal's entries for the registry, which are its own or those of its scenarios and its matrix.
    fn examine(&self, goal: &str) -> Result<Vec<(String, Examined)>> {
        let is_a_target = |name: &str| matches!(self.finder.makefile().rule(name), Ok(Some(_)));
        let mut entries = Vec::new();
        let mut own = None;
        for variant in variants::of(goal, &self.adopted, &self.project.settings, is_a_target) {
            match self.examine_variant(&variant)? {
                admitted @ Examined::Admitted(..) => entries.push((variant.name, admitted)),
                // A target that is not a proof is listed once, under its goal. A run expands it into its variants.
                other => _ = own.get_or_insert(other),
            }
        }
        // A goal that only starts the guest needs no entry once its scenarios have theirs.
        let is_needed = |own: &Examined| {
            entries.is_empty() || matches!(own, Examined::Skipped(_, skip) if skip.delegated)
        };
        entries.extend(own.filter(is_needed).map(|own| (goal.to_owned(), own)));
        Ok(entries)
    }

    fn examine_variant(&self, variant: &Variant) -> Result<Examined> {
        let makefile = match variant.variables.is_empty() {
            true => self.finder.makefile().clone(),
            false => self.finder.makefile().with_overrides(&variant.variables)?,
        };
        let Ok(Some(rule)) = &makefile.rule(&variant.goal) else { return Ok(Examined::Other) };
        let name = &rule.target;
        let mut notes = Notes { rule: Some(rule.location.clone()), ..Notes::default() };
        let skipped = match self.finder.find(&makefile, rule, 0) {
            Found::Nothing => return Ok(Examined::Other),
            _ if name.contains('%') && variant.markers.is_none() => self.skip(name, Skip::Pattern, false),
            Found::Skip { skip, cannot_fail, obstacle } => {
                notes.obstacle = obstacle;
                if cannot_fail && self.project.settings.tests.matches(name) {
                    notes.weaknesses.push(WeakCheck::new(rule.location.clone(), CANNOT_FAIL));
                }
                self.skip(name, skip, !cannot_fail)
            }
            Found::Boot { callers, target, boot } => {
                let skip = match self.admit(variant, &callers, &target, &boot, &mut notes)? {
                    Ok(admission) => return Ok(Examined::Admitted(notes, Box::new(admission))),
                    Err(skip) => skip,
                };
                if let Checks::Custom { line, .. } = boot.checks {
                    notes.obstacle = Some(target.location(line).clone());
                }
                let cannot_fail =
                    matches!(boot.checks, Checks::CannotFail) && !matches!(skip, Skip::MultiBoot(_));
                self.skip(name, skip, !cannot_fail)
            }
        };
        Ok(Examined::Skipped(notes, skipped))
    }

    /// Writes the entry for a target that boots once, or gives the reason to skip it.
    fn admit(
        &self,
        variant: &Variant,
        callers: &[Caller],
        target: &Target,
        boot: &BootRecipe,
        notes: &mut Notes,
    ) -> Result<Result<AdmittedDraft, Skip>> {
        let (name, folder) = (variant.goal.as_str(), &self.project.folder);
        let settings = &self.project.settings;
        notes.launch = Some(target.location(boot.launch.span.line).clone());
        for weakness in &boot.weaknesses {
            let (location, detail) =
                (locate(folder, target, &weakness.span), target.unknowns.show(&weakness.detail));
            notes.weaknesses.push(WeakCheck::new(location, detail));
        }
        if let Some(earlier) = self.finder.earlier_boot(callers, target, boot) {
            return Ok(Err(Skip::MultiBoot(format!("`{earlier}` boots QEMU before this target does"))));
        }
        if let Some(skip) = assigned_on_the_way(target) {
            return Ok(Err(skip));
        }
        let arguments = boot.launch.arguments();
        let usage = qemu::usage(&arguments);
        let judge = match judge(self.project, variant, boot, &usage) {
            Ok(judge) => judge,
            Err(Skip::CustomAssertion(detail)) => {
                return Ok(Err(Skip::CustomAssertion(target.unknowns.show(&detail))));
            }
            Err(Skip::CannotFail) if notes.weaknesses.is_empty() && !settings.tests.matches(name) => {
                return Ok(Err(Skip::NoAssertion));
            }
            Err(skip) => {
                if matches!(skip, Skip::CannotFail) && notes.weaknesses.is_empty() {
                    notes
                        .weaknesses
                        .push(WeakCheck::new(locate(folder, target, &boot.launch.span), CANNOT_FAIL));
                }
                return Ok(Err(skip));
            }
        };
        let mut draft = match proof::draft(variant, callers, target, boot, &usage, &judge) {
            Ok(draft) => draft,
            Err(error) => return Ok(Err(Skip::Unsupported(error.message().into()))),
        };
        let set = match draft.proof.marker_set(name, folder) {
            Err(error) if judge.markers.is_none() => {
                return Ok(Err(Skip::CustomAssertion(error.message().into())));
            }
            Err(error) if error.location().is_none() => {
                return Err(error
                    .at(&target.rule.location)
                    .remedy(format!("write the marker set of {name} there")));
            }
            set => set?,
        };
        draft.proof.apply(set.as_ref());
        notes.weaknesses.extend(debug_exit::weak_check(&draft.proof, &arguments));
        draft.proof.manifest =
            usage.medium.as_ref().and_then(|image| self.finder.manifest(target, boot, &image.path));
        notes.markers = judge.lifted.iter().map(|(_, line)| target.location(*line).clone()).collect();
        let replaced =
            judge.replaced.iter().filter(|_| !set.as_ref().is_some_and(MarkerSet::keeps_recipe_checks));
        notes.replaced = replaced.map(|check| target.unknowns.show(check)).collect();
        Ok(Ok(AdmittedDraft { draft, set, calls: self.finder.calls_of_make(callers, target, boot) }))
    }

    fn enter(
        &self,
        name: &str,
        AdmittedDraft { draft, set, calls }: AdmittedDraft,
        examination: &mut Examination,
    ) {
        examination.marker_sets.extend(set);
        examination.calls.insert(name.to_owned(), calls);
        let proof = examination.tables.admit(self.finder.makefile(), draft);
        let registry = &mut examination.tables.registry;
        let table = if self.project.settings.benchmarks.matches(proof.goal(name)) {
            &mut registry.benchmarks
        } else {
            &mut registry.proofs
        };
        table.insert(name.to_owned(), proof);
    }

    fn skip(&self, name: &str, skip: Skip, can_fail: bool) -> Skipped {
        let markers = format!("{}/{name}.markers", self.proofs_folder.display());
        let is_for_a_person =
            name.split(['-', '_']).any(|word| ["debug", "gdb", "interactive"].contains(&word));
        let is_test = can_fail && !is_for_a_person && self.project.settings.tests.matches(name);
        skip.record(&markers, is_test)
    }
}
