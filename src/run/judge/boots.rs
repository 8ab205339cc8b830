//! What is found before any marker is read: whether the machines started, and how they and the recipe ended.

use signal_hook::consts::{SIGABRT, SIGKILL, SIGSEGV, SIGTERM};

use super::finding::{Alarm, Doubt, Fault};
use crate::markers::{Log, MarkerSet};
use crate::run::record::{Boot, Ending, Record};
use crate::run::test::{Criteria, Kind, MarkerRole};
use crate::suite::ToolVerdict;

pub(super) fn examine(
    criteria: &Criteria,
    set: Option<&MarkerSet>,
    record: &Record,
    doubts: &mut Vec<Doubt>,
) -> Option<Fault> {
    let fault = match record.boot_index() {
        Some(index) => of_proof(criteria, set, record, index, doubts),
        None if record.is_of_one_boot => without_launch(criteria, record, doubts),
        None => of_script(criteria, record, doubts),
    };
    let cut = record.boots.iter().find_map(|boot| boot.mishap.as_ref());
    record.mishap.as_ref().or(cut).cloned().map(Fault::Mishap).or(fault)
}

fn of_proof(
    criteria: &Criteria,
    set: Option<&MarkerSet>,
    record: &Record,
    index: usize,
    doubts: &mut Vec<Doubt>,
) -> Option<Fault> {
    let boot = &record.boots[index];
    // Markers that read the machine's log have said what they expect of it.
    doubts.extend(Alarm::of(boot).filter(|_| boot.logs.path(Log::Machine).is_none()).map(Doubt::Alarm));
    doubts.extend(boot.difference.as_ref().map(|_| Doubt::LaunchDiffers));
    let is_replaced = criteria.marker_role == MarkerRole::ReplacesChecks;
    let was_refused = !boot.started && boot.ending == Ending::Exited;
    if let Some(line) = boot.failed_make.clone() {
        // A QEMU that did not start most likely lacks what that build should have made.
        if is_replaced || was_refused {
            return Some(Fault::IgnoredBuild { line });
        }
        doubts.push(Doubt::IgnoredBuild { line });
    }
    if let Some(signal) = boot.killed_by.or(signal_behind_wrapper(boot, set)) {
        return Some(Fault::Killed { boot: index, signal });
    }
    if was_refused {
        return Some(Fault::NeverStarted { boot: index });
    }
    let is_endless =
        boot.outlived_our_limit && matches!(criteria.marker_role, MarkerRole::Explains | MarkerRole::Adds);
    let has_failed = record.recipe_status != Some(0) && !is_replaced;
    crash(criteria, boot).or(is_endless.then_some(Fault::Endless)).or(has_failed.then_some(Fault::Recipe))
}

/// A benchmark that nothing else checks must at least have run to its end.
fn crash(criteria: &Criteria, boot: &Boot) -> Option<Fault> {
    if criteria.kind != Kind::Benchmark || criteria.markers.is_some() || criteria.harness.is_some() {
        return None;
    }
    let has_hung = boot.ending == Ending::TimedOut && !criteria.expects_timeout;
    Alarm::of(boot).map(Fault::Crash).or(has_hung.then_some(Fault::Hang))
}

/// A script that outlives QEMU reports its death as 128 plus the signal. A guest can exit so too, if its set says.
fn signal_behind_wrapper(boot: &Boot, set: Option<&MarkerSet>) -> Option<i32> {
    let status = boot.status.filter(|_| boot.is_script && boot.ending == Ending::Exited)?;
    let is_singled_out = |accepted: &[u8]| accepted.len() < 128 && accepted.contains(&status);
    let is_expected = set.is_none_or(|set| set.statuses().is_some_and(is_singled_out));
    Some(i32::from(status) - 128)
        .filter(|signal| !is_expected && [SIGABRT, SIGKILL, SIGSEGV, SIGTERM].contains(signal))
}

fn without_launch(criteria: &Criteria, record: &Record, doubts: &mut Vec<Doubt>) -> Option<Fault> {
    if let Some(name) = record.missing_program.clone() {
        return Some(Fault::MissingProgram { name });
    }
    if record.recipe_status != Some(0) {
        return Some(Fault::Build);
    }
    // `sudo` and containers start their QEMU behind our back, and then make's word is all there is.
    if record.out_of_sight && criteria.marker_role == MarkerRole::Explains {
        doubts.push(Doubt::OutOfSight);
        return None;
    }
    Some(Fault::NoBoot { refused: None })
}

fn of_script(criteria: &Criteria, record: &Record, doubts: &mut Vec<Doubt>) -> Option<Fault> {
    let is_unread =
        |boot: &Boot| criteria.markers.is_some() && boot.started && boot.logs.path(Log::Kernel).is_none();
    let unread = record.boots.iter().enumerate().filter(|(_, boot)| is_unread(boot));
    doubts.extend(unread.map(|(boot, _)| Doubt::Unread { boot }));
    // ctest also fails for a test that only ran before this one, or cleaned up after it.
    let has_failed = match criteria.tool {
        Some(_) => record.tool_verdict.is_none_or(|verdict| verdict > ToolVerdict::Skipped),
        None => record.recipe_status != Some(0),
    };
    if has_failed {
        return Some(Fault::Recipe);
    }
    if criteria.kind == Kind::Benchmark || record.boots.iter().any(|boot| boot.started) {
        return None;
    }
    let is_in_sight = !record.out_of_sight;
    if is_in_sight && !record.boots.is_empty() {
        return Some(Fault::NoBoot { refused: Some(record.boots.len() - 1) });
    }
    let must_boot = record.probed || criteria.names_qemu || criteria.markers.is_some();
    doubts.extend((must_boot && !is_in_sight).then_some(Doubt::OutOfSight));
    (must_boot && is_in_sight).then_some(Fault::NoBoot { refused: None })
}
