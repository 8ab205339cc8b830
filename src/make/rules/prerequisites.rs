//! Splits the right side of a rule line into prerequisites.

use std::rc::Rc;

use super::store::Prerequisite;
use crate::make::syntax::text::{ExpansionStage, file_names, split_unquoted};
use crate::template::Folded;
use crate::template::functions::is_space;

/// Expanded words, each with what it depends on.
pub(crate) type ExpandedWords = Vec<(String, Folded)>;

/// Splits expanded words into prerequisites. If a word gives no name, the next one inherits what it depends on,
/// because that word's position depends on it.
pub(crate) fn prerequisites(words: ExpandedWords) -> Vec<Prerequisite> {
    let mut prerequisites = Vec::new();
    let mut order_only = false;
    let mut carried = Folded::default();
    for (text, folded) in words {
        carried.add(&folded);
        if text.trim_matches(is_space).is_empty() {
            continue;
        }
        let folded = Rc::new(std::mem::take(&mut carried));
        let (normal, rest) = split_unquoted(&text, b"|", ExpansionStage::Expanded);
        for (names, after_bar) in [(&*normal, false), (rest.get(1..).unwrap_or(""), !rest.is_empty())] {
            order_only |= after_bar;
            prerequisites.extend(file_names(names).map(|name| {
                let name = name.replace("\\:", ":").into();
                Prerequisite { name, order_only, folded: folded.clone() }
            }));
        }
    }
    prerequisites
}
