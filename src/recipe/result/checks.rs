//! Reads the checks off the set of outcomes in which the recipe passes.

use std::ops::RangeInclusive;

use crate::recipe::model::atoms::{Atoms, Meaning};
use crate::recipe::model::budget::CommandBudget;
use crate::recipe::model::diagram::{Atom, Diagram, Set};
use crate::recipe::record::finished::FinishedRecipe;
use crate::recipe::record::launches::{Launches, LostTrack};
use crate::recipe::record::observations::Observations;
use crate::recipe::record::transcript::Recorded;
use crate::recipe::{Checks, Conjunction, LogProperty, LogTest};

/// If at most this many counts lie between two accepted ones, each is ruled out by a marker of its own.
const EXCLUDED_COUNTS: u64 = 8;

/// One atom, with the values of it that let the recipe pass.
type Term = (Atom, Vec<RangeInclusive<u64>>);

/// Reads a set of passing outcomes as a list of checks.
pub(super) struct CheckReader<'a> {
    diagram: &'a mut Diagram,
    atoms: &'a mut Atoms,
    budget: &'a CommandBudget,
    launches: &'a Launches,
    observations: &'a Observations,
}

impl<'a> CheckReader<'a> {
    pub(crate) fn new(run: &'a mut FinishedRecipe<'_>) -> Self {
        let FinishedRecipe {
            diagram, atoms, budget, recorded: Recorded { launches, observations, .. }, ..
        } = run;
        Self { diagram, atoms, budget, launches, observations }
    }

    /// Assumes that the launch has created its logs. Where the recipe insists on one, that is returned as a test.
    pub(super) fn assume_logs_exist(&mut self, mut passing: Set) -> (Set, Vec<LogTest>) {
        let mut tests = Vec::new();
        for atom in self.atoms.all() {
            if let Meaning::Exists(log) = self.atoms.meaning(atom) {
                if self.diagram.given(passing, atom, 0) == Set::NONE {
                    tests.push(LogTest {
                        logs: vec![log.clone()],
                        test: LogProperty::Exists,
                        line: self.atoms.line(atom),
                    });
                }
                passing = self.diagram.given(passing, atom, 1);
            }
        }
        (passing, tests)
    }

    pub(crate) fn checks(&mut self, passing: Set, launch_line: usize) -> Checks {
        if let Some(LostTrack { detail, line }) = self.launches.lost_track().cloned() {
            return Checks::Custom { detail, line };
        }
        if passing == self.launches.reached() {
            return Checks::CannotFail;
        }
        if passing == Set::NONE {
            return Checks::Custom {
                detail: "the recipe fails whatever QEMU does".into(),
                line: launch_line,
            };
        }
        let unknown = self.diagram.atoms(passing).into_iter().find(|atom| self.atoms.is_unknown_check(*atom));
        match unknown.map_or_else(|| self.terms(passing), Err) {
            Ok(terms) => self.conjunction(terms).unwrap_or_else(|atom| self.custom(atom)),
            Err(atom) => self.custom(atom),
        }
    }

    fn custom(&self, atom: Atom) -> Checks {
        let detail = match self.atoms.meaning(atom) {
            _ if !atom.after_launch => "a command before the launch takes part in the verdict",
            Meaning::Unknown(detail) => detail,
            Meaning::Undecided(detail) => detail,
            Meaning::Harness { .. } => "the harness does not decide the verdict alone",
            _ => "the recipe can pass in more than one way, which no list of markers expresses",
        };
        Checks::Custom { detail: detail.into(), line: self.atoms.line(atom) }
    }

    /// Splits the set into one condition for each atom. That is possible if all the passing edges of each node lead
    /// to the same next node. Otherwise the error is the atom at which they do not.
    fn terms(&mut self, passing: Set) -> Result<Vec<Term>, Atom> {
        let (mut terms, mut rest) = (Vec::new(), passing);
        while let Some((atom, edges)) = self.diagram.root(rest).filter(|_| rest != self.launches.reached()) {
            let mut onward = edges.iter().map(|edge| edge.1).filter(|next| *next != Set::NONE);
            let next = onward.next().filter(|_| atom.after_launch).ok_or(atom)?;
            if onward.any(|other| other != next) {
                rest = self.fold_alternative(rest, atom).ok_or(atom)?;
                continue;
            }
            let ends = edges.iter().skip(1).map(|edge| edge.0 - 1).chain([atom.largest]);
            let accepted = edges.iter().zip(ends).filter(|(edge, _)| edge.1 == next);
            terms.push((atom, accepted.map(|(edge, end)| edge.0..=end).collect()));
            rest = next;
        }
        terms.sort_by_key(|(atom, _): &Term| (self.atoms.line(*atom), atom.index));
        Ok(terms)
    }

    /// Finds a grep such that `set` only asks whether it or `atom` matched, and joins the two.
    fn fold_alternative(&mut self, set: Set, atom: Atom) -> Option<Set> {
        self.diagram.atoms(set).into_iter().rev().filter(|other| *other != atom).find_map(|other| {
            let joined = either(self.atoms.meaning(other), self.atoms.meaning(atom))
                .filter(|_| !self.budget.is_spent(self.atoms, self.diagram))?;
            let [found, absent] = [1, 0].map(|count| {
                let partly = self.diagram.given(set, atom, count);
                self.diagram.given(partly, other, count)
            });
            let [first, second] = [atom, other].map(|atom| self.diagram.within(atom, 1..=u64::MAX));
            let any = self.diagram.or(first, second);
            if self.diagram.choose(any, found, absent) != set {
                return None;
            }
            let joined = self.atoms.intern(joined, true, self.atoms.line(other));
            let matches = self.diagram.within(joined, 1..=u64::MAX);
            Some(self.diagram.choose(matches, found, absent))
        })
    }

    fn conjunction(&self, terms: Vec<Term>) -> Result<Checks, Atom> {
        let mut conjunction = Conjunction { statuses: None, tests: Vec::new() };
        for (atom, accepted) in &terms {
            let (meaning, line) = (self.atoms.meaning(*atom).clone(), self.atoms.line(*atom));
            let mut add = |logs, test| conjunction.tests.push(LogTest { logs, test, line });
            match meaning {
                Meaning::Harness { program, kernel_log, terminal_log }
                    if terms.len() == 1 && *accepted == [0..=0] =>
                {
                    return Ok(Checks::Harness { program, kernel_log, terminal_log });
                }
                Meaning::Status => {
                    let is_accepted =
                        |status: &u8| accepted.iter().any(|range| range.contains(&u64::from(*status)));
                    conjunction.statuses = Some((0..=u8::MAX).filter(is_accepted).collect());
                }
                Meaning::NonEmpty(log) if *accepted == [1..=1] => add(vec![log], LogProperty::NonEmpty),
                Meaning::Count { logs, grep } => {
                    let count = *accepted[0].start()..=*accepted[accepted.len() - 1].end();
                    if count != (0..=u64::MAX) {
                        add(logs.clone(), LogProperty::Count { grep: grep.clone(), count });
                    }
                    for pair in accepted.windows(2) {
                        let gap = pair[0].end() + 1..*pair[1].start();
                        if gap.end - gap.start > EXCLUDED_COUNTS {
                            return Err(*atom);
                        }
                        gap.for_each(|count| {
                            add(logs.clone(), LogProperty::CountIsNot { grep: grep.clone(), count })
                        });
                    }
                }
                _ => return Err(*atom),
            }
        }
        let passes_status_on = conjunction.tests.is_empty()
            && conjunction.statuses.as_deref() == Some(&[0])
            && !self.observations.inspects_status(self.atoms);
        Ok(if passes_status_on { Checks::Unchecked } else { Checks::Inline(conjunction) })
    }
}

/// Gives one count that is positive exactly when either of two counts is.
fn either(first: &Meaning, second: &Meaning) -> Option<Meaning> {
    let (Meaning::Count { logs, grep }, Meaning::Count { logs: other_logs, grep: other }) = (first, second)
    else {
        return None;
    };
    if logs == other_logs {
        return Some(Meaning::Count { logs: logs.clone(), grep: grep.or(other)? });
    }
    let is_disjoint = !other_logs.iter().any(|log| logs.contains(log));
    (grep == other && is_disjoint)
        .then(|| Meaning::Count { logs: [&logs[..], other_logs].concat(), grep: grep.clone() })
}
