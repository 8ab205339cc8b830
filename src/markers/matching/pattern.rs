//! A marker's pattern.

use super::regex::{self, ParsedRegex, RegexDialect};
use crate::markers::logs::CUT_LINE;

/// The longest pattern, witness or typed text.
pub(crate) const MAX_PATTERN_BYTES: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Pattern {
    pub(crate) kind: PatternKind,
    /// Letter case is ignored.
    pub(crate) fold: bool,
    pub(crate) text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum PatternKind {
    Line,
    Text,
    Regex(RegexDialect),
}

impl Pattern {
    pub(crate) fn extended(text: &str) -> Self {
        Self { kind: PatternKind::Regex(RegexDialect::Extended), fold: false, text: text.to_owned() }
    }

    /// It matches the line of a power cut.
    pub(crate) fn power_cut() -> Self {
        Self { kind: PatternKind::Line, fold: false, text: CUT_LINE.to_owned() }
    }

    /// `None` for a fixed string.
    pub(crate) fn reading(&self) -> Option<ParsedRegex> {
        let PatternKind::Regex(dialect) = self.kind else { return None };
        Some(regex::read(&self.text, dialect))
    }

    /// Says so if it has an escape such as `\d`.
    pub(crate) fn foreign_escape(&self) -> Option<String> {
        let letter = *self.reading()?.foreign_escapes.first()?;
        let instead = match letter {
            'd' => "write [0-9]",
            'D' => "write [^0-9]",
            't' => "write [[:blank:]]",
            's' => "between brackets, write [:space:]",
            'w' => "between brackets, write [:alnum:]_",
            'r' | 'n' => "a pattern matches within one line, and `kernel-clean` has no carriage returns",
            _ => "write the character itself",
        };
        Some(format!("grep has no `\\{letter}` escape here, so it matches the letter {letter}; {instead}"))
    }

    /// Whether a line that matches goes on matching however it continues.
    pub(crate) fn survives_growth(&self) -> bool {
        match self.reading() {
            Some(reading) => reading.certain().is_some_and(|tree| !tree.looks_ahead()),
            None => self.kind == PatternKind::Text,
        }
    }

    /// Text that every match contains. It may be empty.
    pub(super) fn needed_text(&self) -> String {
        match self.reading() {
            Some(reading) => reading.certain().map(|tree| tree.needed_text()).unwrap_or_default(),
            None => self.text.clone(),
        }
    }
}
