//! Parses the statuses that pass, and works out how a boot may end where the set does not say.

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;

use super::fields::{Fields, OWN_LINE};
use crate::markers::logs::{Log, TIMED_OUT};
use crate::markers::set::{Assertion, Check, MarkerSet};
use crate::support::error::Result;

const STALL_GUARD: &str = "qemu-startup-stall-guard.sh";
/// Each with the status that it stands for.
pub(super) const OUTCOMES: &[(&str, u8)] = &[("qemu-proof-outcome.sh", 1), (STALL_GUARD, TIMED_OUT)];
/// Seconds. A guest with no serial driver seldom has a way to end QEMU either.
const SCREEN_STOP_AFTER: f64 = 1.0;

/// The directives that a set may have only once, each with its line of the text.
pub(super) type SingleLines<'a> = HashMap<&'a str, (usize, Fields<'a>)>;

/// `outcome` is the status that the set's `outcome` line stands for.
pub(super) fn settle(set: &mut MarkerSet, outcome: Option<u8>, written: &SingleLines<'_>) -> Result<()> {
    let lists_timeout = |set: &MarkerSet| set.statuses().map(|accepted| accepted.contains(&TIMED_OUT));
    let may_stop = set.stop_after.is_none() && !set.keeps_recipe_checks && awaits_only_the_screen(set);
    match written.get("exit-status") {
        None if set.keeps_recipe_checks => {}
        None => imply_statuses(set, outcome, may_stop, written),
        Some((_, fields)) if lists_timeout(set) == Some(true) && outcome != Some(TIMED_OUT) => {
            return Err(fields
                .error("a set that accepts status 124 must declare the stall guard")
                .remedy(format!("write `outcome {STALL_GUARD}`")));
        }
        Some(_) => {}
    }
    if may_stop && lists_timeout(set) != Some(false) {
        set.stop_after = Some(SCREEN_STOP_AFTER);
    }
    match written.get("stop-after") {
        Some((_, fields)) if lists_timeout(set) == Some(false) => Err(fields
            .error("`stop-after` ends the boot with status 124, which the set does not accept")
            .remedy(format!("add 124 to `exit-status`, and write `outcome {STALL_GUARD}`"))),
        _ => Ok(()),
    }
}

/// A set that only forbids waits for nothing, so stopping its boot would hide all that it looks for.
fn awaits_only_the_screen(set: &MarkerSet) -> bool {
    let mut others = Log::ALL.into_iter().filter(|log| ![Log::Screen, Log::Machine].contains(log));
    !others.any(|log| set.reads(log)) && set.markers().any(|(_, marker)| !marker.sense.accepts(0))
}

/// Without `exit-status`, a hang passes only where the set says that the boot ends that way.
fn imply_statuses(set: &mut MarkerSet, outcome: Option<u8>, may_stop: bool, written: &SingleLines<'_>) {
    let (accepted, directive) = match outcome.or(set.stop_after.map(|_| TIMED_OUT)) {
        Some(status) => (vec![status], format!("exit-status {status} (implied)")),
        None if may_stop => ((0..=u8::MAX).collect(), "exit-status any (implied)".to_owned()),
        None => (
            (0..=u8::MAX).filter(|&status| status != TIMED_OUT).collect(),
            "exit-status other than 124 (implied)".to_owned(),
        ),
    };
    let line = written.get("outcome").or(written.get("stop-after")).map_or(1, |setting| setting.0);
    let check = Check::Status { accepted, written: false };
    set.assertions.push(Assertion { line, directive, comment: None, check, within: None });
}

/// A list of statuses, in order. `any` gives them all.
pub(super) fn statuses(fields: &mut Fields<'_>) -> Result<Vec<u8>> {
    let mut word = fields.word();
    if word == Some("any") {
        return Ok((0..=u8::MAX).collect());
    }
    let mut accepted = BTreeSet::new();
    while word.is_some() || accepted.is_empty() {
        accepted.extend(word.and_then(status_range).ok_or_else(|| {
            let remedy = match word {
                Some(word) if word.starts_with('#') => OWN_LINE,
                _ => "write numbers or ranges such as 0-3 with blanks between them, or `any` alone",
            };
            fields.error("expected an exit status from 0 to 255").remedy(remedy)
        })?);
        word = fields.word();
    }
    Ok(Vec::from_iter(accepted))
}

fn status_range(word: &str) -> Option<RangeInclusive<u8>> {
    let (low, high) = word.split_once('-').unwrap_or((word, word));
    Some(low.parse().ok()?..=high.parse().ok()?).filter(|range| !range.is_empty())
}
