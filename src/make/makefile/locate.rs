//! Finds where a prerequisite really is, through `vpath`, `VPATH` and wildcards.

use super::lookup::Lookup;
use crate::make::rules::store::Prerequisite;
use crate::make::symbolic::marks::has_mark;
use crate::template::{Folded, Value};

impl Lookup<'_> {
    /// Gives the name that the recipe sees. If that depends on which files exist, it is a probe.
    pub(crate) fn locate(&self, prerequisite: &Prerequisite) -> Value {
        let name = &*prerequisite.name;
        let unmark = |text: &str| self.evaluator.unmark(text);
        let places =
            if self.rules.is_named(name) || has_mark(name) { Vec::new() } else { self.rules.places(name) };
        let mut value = if name.contains(['*', '?', '[']) && !self.rules.is_named(name) {
            let found = Value::probe("wildcard", vec![unmark(name)]);
            Value::probe("if", vec![found.clone(), found, unmark(name)])
        } else if places.is_empty() {
            unmark(name)
        } else {
            let fallback = places.iter().find(|place| self.rules.has(place)).map_or(name, String::as_str);
            let mut found = Value::probe("wildcard", vec![unmark(&format!("{name} {}", places.join(" ")))]);
            found.pieces.extend(unmark(&format!(" {fallback}")).pieces);
            Value::probe("firstword", vec![found])
        };
        value.folded = Folded::clone(&prerequisite.folded);
        value
    }
}
