//! What the pool shows about single markers: that one cannot fail, cannot hold, or adds nothing.

use super::pool::Pool;
use super::remark::{ASK_FOR_WITNESS, Remark};
use crate::markers::logs::Log;
use crate::markers::set::{Marker, MarkerSet, Relation, Sense};

/// These fail the gate.
pub(super) fn defects(set: &MarkerSet, pool: &Pool) -> Vec<Remark> {
    let defect = |(index, marker): (usize, &Marker)| {
        let matching = pool.lines_matching(index).len();
        let needs_one_line = marker.sense != Sense::Then && marker.sense.bounds() == (1..=u64::MAX);
        let (finding, remedy) = match marker.sense {
            Sense::Count(Relation::AtLeast, 0) => {
                ("cannot fail: every count is at least 0", "raise the count, or delete the line")
            }
            Sense::Count(Relation::Below, 0) => {
                ("cannot hold, so nothing can satisfy the set: no count is below 0", "use `forbid`")
            }
            sense if matching == 0 && sense.accepts(0) => {
                ("cannot fail: no line was found that it matches", ASK_FOR_WITNESS)
            }
            _ if matching == 0 => (
                "cannot hold, so nothing can satisfy the set: no line was found that it matches",
                ASK_FOR_WITNESS,
            ),
            _ if needs_one_line && matching == pool.lines.len() - pool.cut.iter().count() => (
                "cannot fail: any line satisfies it",
                "make the pattern need some text, or use `require-file`",
            ),
            _ => return None,
        };
        Some(Remark::on(set, index, finding, Some(remedy)))
    };
    set.markers()
        .filter_map(defect)
        .chain(pool.trials.values().flat_map(|trial| trial.defects.clone()))
        .chain(pool.shell.defects.clone())
        .collect()
}

/// These are warnings.
pub(super) fn oddities(set: &MarkerSet, pool: &Pool) -> Vec<Remark> {
    let mut remarks = Vec::new();
    // A user cannot change the lines of a built-in set.
    for (index, marker) in
        set.markers().filter(|(index, _)| !set.places.is_built_in(set.assertions[*index].line))
    {
        let implier =
            implier(set, pool, index, marker).map(|other| format!("is implied by {}", set.location(other)));
        let escape =
            marker.pattern.foreign_escape().map(|advice| format!("may not mean what it says: {advice}"));
        let commented = (marker.pattern.text.contains("' #"))
            .then(|| "seems to end in a comment, but all up to the last quote is the pattern".to_owned());
        remarks.extend(
            [implier, escape, commented]
                .into_iter()
                .flatten()
                .map(|finding| Remark::on(set, index, finding, None)),
        );
    }
    for (line, witness) in &set.witnesses {
        let known = pool.index_of(witness);
        let is_a_case = pool.shell.witnesses.contains(witness)
            || pool.trials.values().any(|trial| trial.witnesses.contains(witness));
        if !is_a_case
            && !known.is_some_and(|known| set.markers().any(|(index, _)| pool.matches(known, index)))
        {
            let message = "no marker matches this witness".to_owned();
            remarks.push(Remark { location: set.location_of_line(*line), message, remedy: None });
        }
    }
    remarks.extend(idle_inputs(set).chain(idle_deadlines(set)).chain(pool.shell.oddities.clone()));
    remarks.extend(pool.trials.values().flat_map(|trial| trial.oddities.clone()));
    remarks
}

/// An `enter` or a `power-cycle` that can have no bearing on the verdict.
fn idle_inputs(set: &MarkerSet) -> impl Iterator<Item = Remark> {
    let enter = set.enter.filter(|_| !set.sends()).map(|enter| Remark {
        location: set.location_of_line(enter.line),
        message: "`enter` has no effect, as the set has no `send`".to_owned(),
        remedy: Some("write `press ret` to press Enter on the keyboard"),
    });
    let last_step = set.last_step(&Log::ALL);
    let cut = last_step.filter(|step| set.marker(*step).is_some_and(Marker::is_power_cut)).map(|index| {
        let remedy = "add a `then` for what the guest must print after it";
        Remark::on(set, index, "has no step after it, so nothing waits for the next boot", Some(remedy))
    });
    enter.into_iter().chain(cut)
}

fn idle_deadlines(set: &MarkerSet) -> impl Iterator<Item = Remark> {
    let idle = set
        .deadlines()
        .filter(|(_, deadline)| set.timeout.is_some_and(|timeout| timeout <= deadline.seconds));
    idle.map(|(_, deadline)| Remark {
        location: set.location_of_line(deadline.line),
        message: format!("`within {}` has no effect, as the set's `timeout` comes first", deadline.seconds),
        remedy: Some("allow the step less time, or the boot more"),
    })
}

/// Another marker that, on every line that was tried, holds only where this one does. Of two equals, the earlier
/// implies the later.
fn implier(set: &MarkerSet, pool: &Pool, index: usize, marker: &Marker) -> Option<usize> {
    let is_awaited = |index: usize| {
        set.inputs.iter().any(|input| input.after == Some(index))
            || set.markers().any(|(_, then)| then.follows.iter().any(|step| step.1 == index))
    };
    let found = set.markers().find(|&(other, stronger)| {
        let equal = || implies(pool, (index, marker), (other, stronger)) && !is_awaited(other);
        other != index && implies(pool, (other, stronger), (index, marker)) && (other < index || !equal())
    });
    found.map(|(other, _)| other).filter(|_| !is_awaited(index) && !marker.is_power_cut())
}

fn implies(pool: &Pool, (strong, stronger): (usize, &Marker), (weak, weaker): (usize, &Marker)) -> bool {
    let (given, needed) = (stronger.sense.bounds(), weaker.sense.bounds());
    if weaker.sense == Sense::Then || needed == (0..=u64::MAX) {
        return false;
    }
    let covers =
        |wide: &Marker, narrow: &Marker| narrow.target.logs.iter().all(|log| wide.target.logs.contains(log));
    let floor = *needed.start() == 0
        || (given.start() >= needed.start() && covers(weaker, stronger) && pool.includes(weak, strong));
    let ceiling = *needed.end() == u64::MAX
        || (given.end() <= needed.end() && covers(stronger, weaker) && pool.includes(strong, weak));
    floor && ceiling
}
