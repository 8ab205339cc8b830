//! The lines of the recipe, and which of them is being run.

use crate::recipe::syntax::tree::Bytes;
use crate::recipe::{ShellLine, Span};

/// Every [`Bytes`] in a tree counts from the start of its line, so it only has a meaning together with this.
#[derive(Clone, Copy)]
pub(crate) struct RecipeText<'a> {
    lines: &'a [ShellLine<'a>],
    /// This is an index of `lines` whenever a command runs.
    current: usize,
}

impl<'a> RecipeText<'a> {
    pub(crate) fn new(lines: &'a [ShellLine<'a>]) -> Self {
        Self { lines, current: 0 }
    }

    pub(crate) fn lines(&self) -> &'a [ShellLine<'a>] {
        self.lines
    }

    pub(crate) fn go_to(&mut self, line: usize) {
        self.current = line;
    }

    /// The index of the line that is being run.
    pub(crate) fn line(&self) -> usize {
        self.current
    }

    pub(crate) fn whole_line(&self) -> &'a str {
        self.lines[self.current].text
    }

    pub(crate) fn source(&self, bytes: &Bytes) -> &'a str {
        self.whole_line().get(bytes.clone()).unwrap_or_default()
    }

    pub(crate) fn span(&self, bytes: &Bytes) -> Span {
        Span { line: self.current, bytes: bytes.clone() }
    }
}
