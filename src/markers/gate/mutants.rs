//! Perturbs an accepted boot, one assertion at a time. What each mutant must do follows from how it is made.

use super::pool::Pool;
use super::synthetic::{RepeatedLine, Synthetic};
use crate::markers::logs::{Log, TIMED_OUT};
use crate::markers::set::{Check, Marker, MarkerSet, Relation, Sense};

pub(super) struct Mutant {
    pub(super) boot: Synthetic,
    /// What was done, to follow "with".
    pub(super) change: String,
    pub(super) expected: ExpectedFault,
}

/// An index is an assertion's.
#[derive(Clone, Copy, Debug)]
pub(super) enum ExpectedFault {
    Passes,
    Holds(usize),
    Fails(usize),
    Stalls,
}

/// The accepted boot itself, the stalls, then each assertion's mutants.
pub(super) fn of<'a>(
    set: &'a MarkerSet,
    pool: &'a Pool,
    accepted: &'a Synthetic,
) -> impl Iterator<Item = Mutant> {
    let mutator = Mutator { pool, accepted, can_stall: set.can_stall() };
    let original = Mutant {
        boot: accepted.clone(),
        change: "logs made to satisfy it".into(),
        expected: ExpectedFault::Passes,
    };
    let silent = Synthetic { status: TIMED_OUT, ..mutator.with_count(pool.sign_of_life(), Log::Kernel, 0) };
    let stall = Mutant {
        boot: silent,
        change: "a timeout before any sign of life".into(),
        expected: ExpectedFault::Stalls,
    };
    let each = set.assertions.iter().enumerate().flat_map(move |(index, assertion)| {
        let mutants = match &assertion.check {
            Check::Status { accepted, .. } => return mutator.statuses(index, accepted),
            Check::File { logs, nonempty } => mutator.files(index, logs, *nonempty),
            Check::Cases(cases) => mutator.texts(index, cases.logs),
            Check::Measure(rule) => mutator.texts(index, rule.logs),
            Check::Command(_) | Check::Output(_) => mutator.sessions(index),
            Check::Marker(marker) => mutator.markers(index, pool.goals[index].as_ref().unwrap_or(marker)),
        };
        mutants.into_iter().map(|mutant| mutator.past_the_stall_rule(mutant)).collect()
    });
    [original].into_iter().chain(set.can_stall().then_some(stall)).chain(each)
}

#[derive(Clone, Copy)]
struct Mutator<'a> {
    pool: &'a Pool,
    accepted: &'a Synthetic,
    can_stall: bool,
}

impl Mutator<'_> {
    /// A stall would be reported before the assertion under test is read.
    fn past_the_stall_rule(self, mut mutant: Mutant) -> Mutant {
        if self.stalls(&mutant.boot) {
            mutant.boot.status = 0;
        }
        mutant
    }

    fn stalls(self, boot: &Synthetic) -> bool {
        self.can_stall
            && boot.status == TIMED_OUT
            && boot.observe(self.pool).total(self.pool.sign_of_life()) == 0
    }

    fn statuses(self, index: usize, accepted: &[u8]) -> Vec<Mutant> {
        let rejected = |status: &u8| !accepted.contains(status);
        let above = (1..=u8::MAX).map(|step| self.accepted.status.wrapping_add(step)).find(rejected);
        let mut statuses = Vec::from_iter([0, 1, TIMED_OUT].into_iter().chain(above).filter(rejected));
        statuses.sort_unstable();
        statuses.dedup();
        let mutants = statuses.into_iter().map(|status| {
            let mut boot = Synthetic { status, ..self.accepted.clone() };
            if self.stalls(&boot) {
                boot = Synthetic { status, ..self.with_count(self.pool.sign_of_life(), Log::Kernel, 1) };
            }
            Mutant { boot, change: format!("status {status}"), expected: ExpectedFault::Fails(index) }
        });
        mutants.filter(|mutant| !self.stalls(&mutant.boot)).collect()
    }

    fn files(self, index: usize, logs: &[Log], nonempty: bool) -> Vec<Mutant> {
        let mut emptied = self.accepted.clone();
        logs.iter().for_each(|&log| emptied.runs(log).clear());
        let expected = if nonempty { ExpectedFault::Fails(index) } else { ExpectedFault::Holds(index) };
        vec![
            self.without(index, logs),
            Mutant { boot: emptied, change: format!("an empty {} log", logs[0]), expected },
        ]
    }

    fn sessions(self, index: usize) -> Vec<Mutant> {
        let sessions = self.pool.shell.broken.get(&index).into_iter().flatten().map(|(change, dialogue)| {
            let boot = Synthetic { dialogue: dialogue.clone(), ..self.accepted.clone() };
            Mutant { boot, change: change.clone(), expected: ExpectedFault::Fails(index) }
        });
        sessions.chain([self.without(index, Log::Kernel.alone())]).collect()
    }

    fn texts(self, index: usize, logs: &[Log]) -> Vec<Mutant> {
        let reports = self.pool.trials[&index].samples.iter().map(|sample| {
            let mut boot = self.accepted.clone();
            boot.reports.insert(index, sample.text.clone());
            let expected =
                if sample.holds { ExpectedFault::Holds(index) } else { ExpectedFault::Fails(index) };
            Mutant { boot, change: sample.change.clone(), expected }
        });
        reports.chain([self.without(index, logs)]).collect()
    }

    fn without(self, index: usize, logs: &[Log]) -> Mutant {
        let mut boot = self.accepted.clone();
        logs.iter().for_each(|&log| boot.logs[log as usize] = None);
        Mutant { boot, change: "no log to read".into(), expected: ExpectedFault::Fails(index) }
    }

    fn markers(self, index: usize, marker: &Marker) -> Vec<Mutant> {
        let mut mutants = vec![self.without(index, marker.target.logs)];
        if self.pool.lines_matching(index).is_empty() {
            return mutants;
        }
        for (count, holds) in boundaries(marker.sense) {
            let expected = if holds { ExpectedFault::Holds(index) } else { ExpectedFault::Fails(index) };
            for &log in &marker.target.logs[..if count == 0 { 1 } else { marker.target.logs.len() }] {
                let change = format!("{count} matching lines, the last of them on the {log} log");
                let change = if count == 0 { "no matching line".into() } else { change };
                mutants.push(Mutant { boot: self.with_count(index, log, count), change, expected });
            }
        }
        if let ([log], least @ 1..) = (marker.target.logs, *marker.sense.bounds().start()) {
            let mut boot = self.with_count(index, *log, 0);
            boot.runs(if *log == Log::Kernel { Log::Terminal } else { Log::Kernel })
                .push(self.run(index, least));
            let change = "the matching lines on the other log".into();
            mutants.push(Mutant { boot, change, expected: ExpectedFault::Fails(index) });
        }
        if marker.sense == Sense::Then {
            mutants.push(self.reordered(index, marker));
        }
        mutants
    }

    /// Removes matching lines, or adds them to this log, until there are `count`.
    fn with_count(self, goal: usize, log: Log, count: u64) -> Synthetic {
        let mut boot = self.accepted.clone();
        let mut missing = count;
        for &searched in self.pool.goals[goal].iter().flat_map(|marker| marker.target.logs) {
            for run in boot.runs(searched).iter_mut().filter(|run| self.pool.matches(run.line, goal)) {
                run.times = run.times.min(missing);
                missing -= run.times;
            }
        }
        if missing > 0 && !self.pool.lines_matching(goal).is_empty() {
            boot.runs(log).push(self.run(goal, missing));
        }
        boot
    }

    /// Moves the matching lines to just before the step that they must follow.
    fn reordered(self, index: usize, marker: &Marker) -> Mutant {
        let mut boot = self.accepted.clone();
        let steps = self.accepted.observe(self.pool).steps();
        for &(log, before) in &marker.follows {
            let Some(position) = steps[before][log as usize] else { continue };
            let after = boot.split_at(log, position + 1);
            let later = boot.runs(log)[after..].iter_mut();
            later.filter(|run| self.pool.matches(run.line, index)).for_each(|run| run.times = 0);
            // A line that matches both would become the step before.
            if let Some(&line) =
                self.pool.lines_matching(index).iter().find(|&&line| !self.pool.matches(line, before))
            {
                boot.insert(log, position, RepeatedLine { line, times: 1 });
            }
        }
        Mutant { boot, change: "its line out of order".into(), expected: ExpectedFault::Fails(index) }
    }

    fn run(self, goal: usize, times: u64) -> RepeatedLine {
        RepeatedLine { line: self.pool.lines_matching(goal)[0], times }
    }
}

/// The counts on both sides of each boundary, and whether the marker holds there. This spells the comparisons out
/// again on purpose: a slip in the asserter's own table must not cancel out.
fn boundaries(sense: Sense) -> Vec<(u64, bool)> {
    let (number, holds) = match sense {
        Sense::Require | Sense::Then => return vec![(0, false)],
        Sense::Forbid => return vec![(1, false)],
        Sense::Count(Relation::Equal, number) => (number, [false, true, false]),
        Sense::Count(Relation::NotEqual, number) => (number, [true, false, true]),
        Sense::Count(Relation::AtLeast, number) => (number, [false, true, true]),
        Sense::Count(Relation::Above, number) => (number, [false, false, true]),
        Sense::Count(Relation::AtMost, number) => (number, [true, true, false]),
        Sense::Count(Relation::Below, number) => (number, [true, false, false]),
    };
    let counts = [number.checked_sub(1), Some(number), Some(number + 1)];
    counts.into_iter().zip(holds).filter_map(|(count, holds)| Some((count?, holds))).collect()
}
