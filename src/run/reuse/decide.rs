//! Decides whether a saved boot can stand for a launch.

use std::collections::BTreeMap;
use std::path::Path;

use super::key::{command_digest, only_program};
use super::replay::ReplayFiles;
use super::saved::Saved;
use super::saving::Saving;
use super::stores::{BootStore, Reuse};
use super::trace::{PathAliases, Surroundings, Trace};
use crate::host::process::family;
use crate::qemu::{Access, Usage};
use crate::run::machine::Scene;
use crate::run::machine::rewiring::Wiring;
use crate::run::machine::stand_in::protocol::Launching;
use crate::run::record::{Boot, Ending, Miss};
use crate::support::files;

pub(crate) enum ReuseDecision {
    Replay(Box<ReplayFiles>),
    /// With what saves the boot, if it can be saved.
    Start(Option<Box<Saving>>),
}

/// `number` counts the test's launches from 1, `folder` gets the logs, and `as_one` says that stdout and stderr are recorded together.
/// Enters in `boot` what it has found.
pub(crate) fn consider(
    store: &BootStore,
    scene: &Scene<'_>,
    (launching, number, folder): (&Launching, usize, &Path),
    (wiring, as_one): (&Wiring, bool),
    boot: &mut Boot,
    names: PathAliases,
) -> ReuseDecision {
    let obstacles = obstacles(scene, launching, &wiring.usage);
    if !obstacles.is_empty() {
        boot.unsaved = (store.reuse != Reuse::Off).then(|| obstacles.join("; "));
        return ReuseDecision::Start(None);
    }
    let command = command_digest(scene, &store.digests, launching, (wiring, as_one), &names);
    let key = files::sha256(format!("{command} {number} {:?}", boot.inputs));
    boot.reuse_key = Some(key.clone());
    if store.reuse == Reuse::Off {
        return ReuseDecision::Start(None);
    }
    let environment = Some(launching.whole_environment.clone());
    let (named_inputs, circumstances) = (boot.inputs.clone(), store.circumstances.clone());
    let new = Saved { key, command, named_inputs, environment, circumstances, ..Saved::default() };
    // A replay of a boot that ran out its time must leave the recipe the status of its own `timeout`.
    let can_time_out = || {
        !scene.needs_the_recipes_timeout() || scene.stand_ins.obedient_timeout(&launching.process).is_some()
    };
    let serves = |saved: &Saved| {
        miss(store, saved, &new, &names).is_none() && (saved.boot.ending == Ending::Exited || can_time_out())
    };
    for mut saved in store.candidates(&new.key, number).filter(serves) {
        let is_paced = saved.circumstances != new.circumstances;
        saved.circumstances.clone_from(&new.circumstances);
        if let Ok(replay) = ReplayFiles::of(store, saved, &names, folder, is_paced) {
            return ReuseDecision::Replay(Box::new(replay));
        }
    }
    boot.miss = match Saved::read(&store.last_boot(number)) {
        _ if store.reuse == Reuse::SaveOnly => None,
        _ if store.has_failed(&new.key) => Some(Miss::HasFailed),
        last => {
            let nearest = store.candidates(&new.key, number).next().or(last);
            Some(nearest.and_then(|saved| miss(store, &saved, &new, &names)).unwrap_or(Miss::NothingSaved))
        }
    };
    let surroundings = Surroundings {
        ours: scene.stand_ins.paths(),
        knows_one_program: only_program(scene, launching).is_some(),
        temporaries: Some(scene.view.temporaries.clone()),
        words: [launching.executable.to_string_lossy().into()]
            .into_iter()
            .chain(launching.argv.clone())
            .collect(),
    };
    let trace = Trace::new(store.digests.clone(), names, surroundings);
    ReuseDecision::Start(Some(Box::new(Saving { saved: new, number, trace, has_outputs: false })))
}

/// The digest of each file that the command names, by that name.
pub(crate) fn named_inputs(
    store: &BootStore,
    directory: &Path,
    usage: &Usage,
    names: &PathAliases,
) -> BTreeMap<String, String> {
    let read = usage.files.iter().filter(|(_, access)| !matches!(access, Access::Write | Access::Folder));
    let digests = read.filter_map(|(mention, _)| {
        let path = Some(directory.join(&mention.path)).filter(|path| path.is_file())?;
        Some((names.general(&mention.path), store.digests.of(&path).ok()?))
    });
    digests.collect()
}

/// What a trace of files cannot show about a launch, one clause each.
fn obstacles(scene: &Scene<'_>, launching: &Launching, usage: &Usage) -> Vec<String> {
    let is_forwarded =
        launching.argv.iter().any(|word| word.contains("hostfwd") || word.contains("guestfwd"));
    let others = [
        (launching.is_fed, "the recipe feeds its input"),
        (is_forwarded, "it forwards a port"),
        (scene.cuts_power(), "its power is cut"),
        (scene.test.job.hints.kills, "the recipe may end QEMU itself"),
        (family::has_older_companion(&launching.process), "another process of the test runs beside it"),
    ];
    let others = others.into_iter().filter(|(applies, _)| *applies).map(|(_, clause)| clause.to_owned());
    usage.untracked.iter().cloned().chain(others).collect()
}

/// The first thing in which the `new` boot would differ from the saved one.
pub(super) fn miss(store: &BootStore, saved: &Saved, new: &Saved, names: &PathAliases) -> Option<Miss> {
    let input = |name: &String| Miss::Input { name: name.trim_start_matches("{project}/").to_owned() };
    if saved.command != new.command {
        return Some(Miss::Command);
    }
    let mut named = new.named_inputs.keys().chain(saved.named_inputs.keys());
    let changed = named.find(|name| new.named_inputs.get(*name) != saved.named_inputs.get(*name));
    let traced = || saved.inputs.iter().find(|(name, state)| !state.holds(name, &store.digests, names));
    let is_other_environment = saved.environment.is_some() && saved.environment != new.environment;
    changed.or_else(|| Some(traced()?.0)).map(input).or(is_other_environment.then_some(Miss::Environment))
}
