//! Searches for logs that satisfy a whole set, by adding one of the pool's lines at a time.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::pool::Pool;
use super::remark::{ASK_FOR_WITNESS, Remark};
use super::synthetic::{RepeatedLine, Synthetic};
use crate::markers::logs::{ByLog, Log, TIMED_OUT};
use crate::markers::set::{Marker, MarkerSet, Sense};

/// How much the search may do after its first dead end, counted in goals examined.
const BUDGET: usize = 400_000;

/// A goal that cannot be reached, and the limits that stand in its way.
pub(super) struct Conflict {
    goal: usize,
    limits: Vec<usize>,
}

impl Conflict {
    pub(super) fn remark(&self, set: &MarkerSet) -> Remark {
        let limits = Vec::from_iter(self.limits.iter().map(|&limit| set.location(limit).to_string()));
        let cause = match limits.join(" or ") {
            limits if limits.is_empty() => "no line was found for it".to_owned(),
            limits => format!("every line that was tried for it breaks {limits}"),
        };
        if self.goal < set.assertions.len() {
            let finding = format!("cannot hold, so nothing can satisfy the set: {cause}");
            return Remark::on(set, self.goal, finding, Some(ASK_FOR_WITNESS));
        }
        let message = format!("nothing can satisfy the set: status 124 needs a sign of life, and {cause}");
        Remark { location: set.location(0), message, remedy: Some(ASK_FOR_WITNESS) }
    }
}

pub(super) fn accepted_boot(set: &MarkerSet, pool: &Pool) -> Result<Synthetic, Conflict> {
    let status = set
        .statuses()
        .map_or(Some(0), |accepted| accepted.iter().copied().find(|&status| status != TIMED_OUT));
    // Every log shows every power cut, and the search puts the other lines around them.
    let cuts = Vec::from_iter(pool.cut.map(|line| RepeatedLine { line, times: set.power_cycles() as u64 }));
    let reports =
        pool.trials.iter().filter_map(|(&index, trial)| Some((index, trial.samples.first()?.text.clone())));
    let empty = Synthetic {
        logs: Log::ALL.map(|_| Some(cuts.clone())),
        status: status.unwrap_or(TIMED_OUT),
        reports: reports.collect(),
        dialogue: pool.shell.accepted.clone(),
    };
    let mut goals = Vec::from_iter(pool.markers());
    goals.retain(|&(goal, _)| goal != pool.sign_of_life() || (status.is_none() && set.can_stall()));
    // Sequences come first and in order. Then narrow markers, as their lines also count towards wide ones.
    let followed =
        HashSet::<usize>::from_iter(set.markers().flat_map(|(_, then)| &then.follows).map(|step| step.1));
    goals.sort_by_key(|(goal, marker)| match marker.sense == Sense::Then || followed.contains(goal) {
        true => (false, *goal),
        false => (true, pool.lines_matching(*goal).len()),
    });
    search(pool, &goals, empty)
}

/// Depth first. The first dead end is the one that is reported.
fn search(pool: &Pool, goals: &[(usize, &Marker)], empty: Synthetic) -> Result<Synthetic, Conflict> {
    let mut first_conflict = None;
    let mut spent = 0;
    let mut path: Vec<(Synthetic, Vec<Move>)> = Vec::new();
    let mut boot = empty;
    loop {
        let state = SolverState::of(pool, &boot);
        let Some(&(goal, marker)) = goals.iter().find(|(goal, marker)| state.lacks(*goal, marker) > 0) else {
            return Ok(boot);
        };
        let moves = state.moves(goal, marker);
        if moves.is_empty() || path.len() > 4 * goals.len() {
            first_conflict.get_or_insert_with(|| state.conflict(goal, marker));
        } else {
            path.push((boot, moves));
        }
        spent += if first_conflict.is_some() { goals.len() + pool.lines_matching(goal).len() } else { 0 };
        boot = loop {
            let Some((before, moves)) = path.last_mut().filter(|_| spent < BUDGET) else {
                return Err(first_conflict.unwrap_or(Conflict { goal, limits: Vec::new() }));
            };
            if let Some(Move { log, position, run }) = moves.pop() {
                let mut after = before.clone();
                after.insert(log, position, run);
                break after;
            }
            path.pop();
        };
    }
}

struct Move {
    log: Log,
    position: u64,
    run: RepeatedLine,
}

struct SolverState<'a> {
    pool: &'a Pool,
    counts: Vec<u64>,
    steps: Vec<ByLog<Option<u64>>>,
}

impl<'a> SolverState<'a> {
    fn of(pool: &'a Pool, boot: &Synthetic) -> Self {
        let observed = boot.observe(pool);
        Self {
            pool,
            counts: (0..pool.goals.len()).map(|goal| observed.total(goal)).collect(),
            steps: observed.steps(),
        }
    }

    /// How many more lines the goal needs.
    fn lacks(&self, goal: usize, marker: &Marker) -> u64 {
        match marker.sense {
            Sense::Then => u64::from(self.steps[goal] == [None; Log::ALL.len()]),
            sense if sense.accepts(self.counts[goal]) => 0,
            sense => sense.bounds().start().saturating_sub(self.counts[goal]).max(1),
        }
    }

    /// How many more lines the goal allows.
    fn room(&self, goal: usize, marker: &Marker) -> u64 {
        marker.sense.bounds().end() - self.counts[goal]
    }

    /// The logs on which a line would help the goal, each with the earliest position that would do.
    fn openings(&self, marker: &Marker) -> Vec<(Log, u64)> {
        let opening = |&log: &Log| match marker.sense {
            Sense::Then => Some((log, self.steps[marker.predecessor(log)?][log as usize]? + 1)),
            _ => Some((log, 0)),
        };
        marker.target.logs.iter().filter_map(opening).collect()
    }

    /// The ways to bring the goal nearer without breaking a limit, with the most promising last.
    fn moves(&self, goal: usize, marker: &Marker) -> Vec<Move> {
        let mut moves = Vec::new();
        for (log, earliest) in self.openings(marker) {
            let mut tried = HashSet::new();
            for &line in self.pool.lines_matching(goal) {
                let fed = Vec::from_iter(self.pool.goals_fed(line, log));
                let room = fed.iter().map(|&(other, marker)| self.room(other, marker)).min().unwrap_or(0);
                if room == 0 || !tried.insert(Vec::from_iter(fed.iter().map(|fed| fed.0))) {
                    continue;
                }
                let lacks = Vec::from_iter(
                    fed.iter().map(|&(other, marker)| self.lacks(other, marker)).filter(|&lack| lack > 0),
                );
                let limits = fed.iter().filter(|(_, marker)| *marker.sense.bounds().end() < u64::MAX).count();
                let mut amounts = vec![
                    self.lacks(goal, marker).min(room),
                    lacks.iter().fold(room, |least, &lack| least.min(lack)),
                ];
                amounts.dedup();
                let positions = if marker.sense.is_step() { &[u64::MAX, earliest][..] } else { &[u64::MAX] };
                for (times, &position) in
                    amounts.iter().flat_map(|&times| positions.iter().map(move |at| (times, at)))
                {
                    moves.push((
                        (limits, Reverse(lacks.len())),
                        Move { log, position, run: RepeatedLine { line, times } },
                    ));
                }
            }
        }
        moves.sort_by_key(|(cost, _)| *cost);
        moves.into_iter().rev().map(|(_, step)| step).collect()
    }

    fn conflict(&self, goal: usize, marker: &Marker) -> Conflict {
        let full = |line: usize, log: Log| {
            self.pool
                .goals_fed(line, log)
                .find(|&(other, marker)| self.room(other, marker) == 0)
                .map(|fed| fed.0)
        };
        let lines = self.pool.lines_matching(goal);
        let logs = marker.target.logs.iter();
        let mut limits =
            Vec::from_iter(logs.flat_map(|&log| lines.iter().filter_map(move |&line| full(line, log))));
        limits.sort_unstable();
        limits.dedup();
        Conflict { goal, limits }
    }
}
