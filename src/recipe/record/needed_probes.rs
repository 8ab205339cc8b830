//! Remembers which probes stood in the way, so that the caller is only asked to run one whose answer can help.

use crate::recipe::characters::first_unknown;
use crate::recipe::model::diagram::{Atom, Diagram, Set};

/// A probe is known here by its [`UNKNOWN`](crate::recipe::UNKNOWN) character. The first one for each purpose is
/// kept, because the whole analysis is repeated once its answer is in.
#[derive(Default)]
pub(crate) struct NeededProbes {
    for_launch: Option<char>,
    for_checks: Option<char>,
    /// The conditions before the launch that a probe left open.
    conditions: Vec<(Atom, char)>,
}

impl NeededProbes {
    /// Notes that a probe in `text` keeps the launch from being understood.
    pub(crate) fn hides_launch(&mut self, text: &str) {
        self.for_launch = self.for_launch.or_else(|| first_unknown(text));
    }

    /// Notes that a probe in `text` keeps the checks from being understood.
    pub(crate) fn hides_checks(&mut self, text: &str) {
        self.for_checks = self.for_checks.or_else(|| first_unknown(text));
    }

    /// Notes that a probe in `text` leaves open the condition that `atom` stands for.
    pub(crate) fn hides_condition(&mut self, atom: Atom, text: &str) {
        if atom.after_launch {
            self.hides_checks(text);
        } else {
            self.conditions.extend(first_unknown(text).map(|unknown| (atom, unknown)));
        }
    }

    pub(crate) fn for_launch(&self) -> Option<char> {
        self.for_launch
    }

    pub(crate) fn for_checks(&self) -> Option<char> {
        self.for_checks
    }

    /// A probe in a condition that chooses between two ways: the recipe `goes_on` whether it holds or not.
    pub(crate) fn for_choice(&self, goes_on: Set, diagram: &mut Diagram) -> Option<char> {
        let chooses = |(atom, _): &&(Atom, char)| {
            [0, 1].iter().all(|&value| diagram.given(goes_on, *atom, value) != Set::NONE)
        };
        self.conditions.iter().find(chooses).map(|(_, unknown)| *unknown)
    }
}
