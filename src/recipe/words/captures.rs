//! What the substitutions in a command came to, kept until its words are expanded.

use crate::recipe::model::state::Status;
use crate::recipe::syntax::tree::Fragment;

/// The results of a command's substitutions.
#[derive(Clone, Default)]
pub(crate) struct Captures {
    values: Vec<(*const Fragment, String)>,
    /// The status of the last substitution.
    pub(crate) status: Option<Status>,
}

impl Captures {
    /// Adds what this piece of a word came to.
    pub(crate) fn with(mut self, piece: &Fragment, value: String) -> Self {
        self.values.push((piece, value));
        self
    }

    pub(crate) fn texts(&self) -> impl Iterator<Item = &String> {
        self.values.iter().map(|(_, value)| value)
    }

    pub(crate) fn value(&self, piece: &Fragment) -> Option<String> {
        self.values.iter().find(|(owner, _)| std::ptr::eq(*owner, piece)).map(|(_, value)| value.clone())
    }
}
