//! The outcomes of one recipe: it names what is not known, splits states on it, and merges those that have become alike.

use super::atoms::{Atoms, Meaning};
use super::budget::CommandBudget;
use super::diagram::{Atom, Diagram, Set};
use super::state::{State, Status};

/// At most this many states are followed at once.
pub(crate) const STATES: usize = 512;

/// All the outcomes of one recipe. States are split and merged only here and in `choice`, so no outcome belongs to two.
#[derive(Default)]
pub(crate) struct OutcomeSpace {
    diagram: Diagram,
    atoms: Atoms,
    budget: CommandBudget,
    /// A new atom is filed under this line of the recipe.
    line: usize,
    /// No condition before the launch is taken as settled, so that a launch which is never reached is found.
    is_searching: bool,
}

impl OutcomeSpace {
    pub(crate) fn new(is_searching: bool) -> Self {
        Self { is_searching, ..Self::default() }
    }

    pub(crate) fn into_parts(self) -> (Diagram, Atoms, CommandBudget) {
        (self.diagram, self.atoms, self.budget)
    }

    pub(crate) fn go_to(&mut self, line: usize) {
        self.line = line;
    }

    pub(crate) fn diagram(&mut self) -> &mut Diagram {
        &mut self.diagram
    }

    pub(crate) fn meaning(&self, atom: Atom) -> &Meaning {
        self.atoms.meaning(atom)
    }

    pub(crate) fn count_command(&mut self) {
        self.budget.count_command();
    }

    /// Ends the analysis because some limit was reached.
    pub(crate) fn exhaust(&mut self) {
        self.budget.exhaust();
    }

    /// Whether a condition with a known result may be taken as settled.
    pub(crate) fn trusts(&self, state: &State) -> bool {
        !self.is_searching || state.has_launched()
    }

    pub(crate) fn is_exhausted(&self) -> bool {
        self.budget.is_spent(&self.atoms, &self.diagram)
    }

    pub(crate) fn atom(&mut self, meaning: Meaning, after_launch: bool) -> Atom {
        self.atoms.intern(meaning, after_launch, self.line)
    }

    pub(crate) fn unknown_atom(&mut self, state: &mut State, detail: String) -> Atom {
        self.atoms.unknown(state, detail, self.line)
    }

    pub(crate) fn unknown_status(&mut self, mut state: State, detail: String) -> State {
        State { status: Status::Of(self.unknown_atom(&mut state, detail)), ..state }
    }

    /// Gives the outcomes in which a condition that is not understood holds.
    pub(crate) fn unknown_condition(&mut self, state: &State, detail: &'static str) -> Set {
        let atom = self.atom(Meaning::Undecided(detail), state.has_launched());
        self.diagram.within(atom, 0..=0)
    }

    /// Splits `state` into its part inside `condition` and its part outside.
    pub(crate) fn split(&mut self, state: State, condition: Set) -> (Option<State>, Option<State>) {
        let inside = self.diagram.and(state.guard, condition);
        match self.diagram.minus(state.guard, condition) {
            Set::NONE => (Some(state), None),
            _ if inside == Set::NONE => (None, Some(state)),
            outside => {
                (Some(State { guard: inside, ..state.clone() }), Some(State { guard: outside, ..state }))
            }
        }
    }

    /// Splits `state` into the part in which the last command succeeded and the part in which it failed.
    pub(crate) fn split_on_status(&mut self, state: State) -> (Option<State>, Option<State>) {
        let success = match state.status {
            Status::Known(0) => Set::ALL,
            Status::Known(_) => Set::NONE,
            Status::Of(atom) => self.diagram.within(atom, 0..=0),
        };
        let (passed, failed) = self.split(state, success);
        (passed.map(|state| state.with_status(0)), failed)
    }

    /// Gives `state` the status 0 inside `condition`, and 1 outside it.
    pub(crate) fn decide(&mut self, state: State, condition: Set) -> Vec<State> {
        let (held, failed) = self.split(state, condition);
        held.map(|state| state.with_status(0))
            .into_iter()
            .chain(failed.map(|state| state.with_status(1)))
            .collect()
    }

    pub(crate) fn merge(&mut self, states: Vec<State>) -> Vec<State> {
        if states.len() < 2 {
            return states;
        }
        let mut merged: Vec<State> = Vec::with_capacity(states.len());
        for state in states {
            if let Some(other) = merged.iter_mut().find(|other| other.is_like(&state)) {
                other.guard = self.diagram.or(other.guard, state.guard);
                other.horizon = other.horizon.max(state.horizon);
            } else if merged.len() < STATES {
                merged.push(state);
            } else {
                self.budget.exhaust();
                return Vec::new();
            }
        }
        merged
    }
}
