//! Keeps what was seen inside a test's boots, and their ELF files, before the view vanishes.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::inspector::Inspector;
use super::search::{FoundElf, search};
use super::translation::Translation;
use crate::markers::{Demand, Log, TIMED_OUT};
use crate::run::machine::{Scene, Scrutiny};
use crate::run::record::{Boot, Ending, Inspection, Mishap, Record, SymbolFile, SymbolTie};
use crate::run::test::{Kind, MarkerRole};
use crate::support::error::{Context, Result};
use crate::support::files;
use crate::support::folders::{create_folder, end_of};
use crate::symbols::printed::{self, AddressForm};

/// How much of the end of a log is searched for a crash.
const CRASH_BYTES: u64 = 32 << 10;

/// `inspectors` has an entry for each boot, which is `None` for a replay.
pub(crate) fn conclude(scene: &Scene<'_>, record: &mut Record, inspectors: Vec<Option<Inspector>>) {
    let has_recipe_failed =
        record.recipe_status != Some(0) && scene.test.job.marker_role != MarkerRole::ReplacesChecks;
    for (boot, inspector) in record.boots.iter_mut().zip(inspectors) {
        let Some(inspector) = inspector.filter(|_| boot.started && !scene.is_debugged()) else { continue };
        let covers = inspector.translation.is_some();
        if !covers && !has_something_to_explain(scene, boot, &inspector, has_recipe_failed) {
            continue;
        }
        match keep(scene, inspector) {
            Ok(path) => boot.inspection = Some(path),
            // A figure that lacks a boot would be wrong. A failure only lacks its source line.
            Err(error) if covers => _ = record.mishap.get_or_insert(Mishap::from(&error)),
            Err(_) => {}
        }
    }
}

fn last_words(inspector: &Inspector) -> String {
    let logs = BTreeSet::from_iter(
        inspector.logs.iter().filter(|(log, _)| *log != Log::Machine).map(|(_, path)| path),
    );
    logs.into_iter()
        .map(|log| String::from_utf8_lossy(&end_of(log, CRASH_BYTES)).into_owned() + "\n")
        .collect()
}

/// The verdict comes only once the view is gone, so this foresees it, by the cheapest signs first.
fn has_something_to_explain(
    scene: &Scene<'_>,
    boot: &Boot,
    inspector: &Inspector,
    has_recipe_failed: bool,
) -> bool {
    let job = &scene.test.job;
    let (is_proof, has_a_look) = (job.proof().is_some(), inspector.snapshot.is_some());
    if scene.scrutiny == Scrutiny::Reset {
        return inspector.has_seen_the_reset();
    }
    let may_have_failed = has_recipe_failed || has_a_look || job.marker_role != MarkerRole::Explains;
    let has_clues = || {
        has_a_look
            || (has_recipe_failed && inspector.silence.is_some())
            || printed::may_show_a_crash(&last_words(inspector))
    };
    let have_markers_failed = || {
        let has_stalled = inspector.silence.is_some_and(|silence| !silence.has_printed);
        let Some(set) = scene.set else {
            return is_proof && (has_stalled || (job.kind == Kind::Benchmark && !job.hints.expects_timeout));
        };
        let status = boot.status.filter(|_| boot.ending == Ending::Exited).unwrap_or(TIMED_OUT);
        set.judge(&inspector.logs, status, &scene.test.setup.matching).is_ok_and(|judgement| {
            // What a script's markers require may come from another of its boots.
            let is_forbidden =
                judgement.assertions.iter().any(|found| !found.held && found.demand == Demand::Absence);
            if is_proof { !judgement.passed() } else { is_forbidden }
        })
    };
    let is_endless =
        boot.outlived_our_limit && matches!(job.marker_role, MarkerRole::Explains | MarkerRole::Adds);
    job.expected_failure.is_none()
        && may_have_failed
        && has_clues()
        && (has_recipe_failed || is_endless || have_markers_failed())
}

/// Returns the path of the file that it has written.
fn keep(scene: &Scene<'_>, mut inspector: Inspector) -> Result<PathBuf> {
    let translation = inspector.translation.take();
    let mut executed = translation
        .as_ref()
        .map(|translation| translation.executed())
        .transpose()?
        .unwrap_or_default()
        .into_iter();
    let is_log_taken = translation.as_ref().is_some_and(|translation| translation.folder.is_none());
    let modules = modules_named_in(&last_words(&inspector));
    let found = match translation {
        Some(Translation { mut files, .. }) => {
            let late = (!modules.is_empty()).then(|| search(scene, &inspector.launch, &modules));
            files.extend(
                late.into_iter()
                    .flatten()
                    .filter(|file| file.tie == SymbolTie::Namesake && file.elf.is_module),
            );
            files
        }
        None => search(scene, &inspector.launch, &modules),
    };
    let file = |FoundElf { path, elf, tie }| {
        let name = Path::new(&path).strip_prefix(&scene.view.project).unwrap_or(&path).to_owned();
        Ok(SymbolFile {
            name,
            copy: store(scene, elf.bytes())?,
            tie,
            executed: executed.next().unwrap_or_default(),
        })
    };
    let inspection = Inspection {
        project: scene.test.graph.project.clone(),
        symbols: found.into_iter().map(file).collect::<Result<_>>()?,
        are_symbols_set: !scene.test.job.symbols.is_empty(),
        exceptions: inspector.exceptions(),
        snapshot: inspector.snapshot.map(|(snapshot, _)| snapshot),
        silence: inspector.silence,
        is_log_taken,
    };
    store(scene, &serde_json::to_vec(&inspection).context(|| "cannot encode what was seen of a boot".into())?)
}

fn modules_named_in(text: &str) -> BTreeSet<String> {
    let addresses = text.lines().filter(|line| line.contains("+0x")).flat_map(printed::addresses);
    let module = |address: printed::PrintedAddress| match address.target {
        AddressForm::Named { module, .. } => module,
        AddressForm::Number(_) => None,
    };
    addresses.filter_map(module).collect()
}

/// Under its digest, so that tests of one kernel share a copy. Returns the path that it has outside the view.
fn store(scene: &Scene<'_>, content: &[u8]) -> Result<PathBuf> {
    let name = files::sha256(content);
    let (folder, path) = (&scene.inspections_folder, scene.inspections_folder.join(&name));
    if !path.exists() {
        // Another test may be writing the same file.
        let draft = folder.join(format!("{}.draft", scene.test.slug));
        create_folder(folder)?;
        fs::write(&draft, content).and_then(|()| fs::rename(&draft, &path)).cannot("write", &path)?;
    }
    Ok(scene.test.graph.inspections_folder().join(name))
}
