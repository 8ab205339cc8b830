//! Lets a string hold parts that are not known, by giving each such part a private-use character.

use std::collections::BTreeSet;

use super::diagram::Atom;
use super::state::{CapturedLog, Content, Shell, Status, VALUE_BYTES};
use crate::recipe::characters::{OPAQUE, is_symbol};
use crate::recipe::syntax::names::names;

const MOST_SYMBOLS: usize = 4_000;

/// A part of a value that is not known, but can be reasoned about.
#[derive(Clone, PartialEq)]
pub(crate) enum Symbol {
    Number(Atom),
    /// A log that a command substitution captured.
    Output(CapturedLog),
    /// An expansion such as `$HOME` that any shell on the host can do. `instance` tells two runs of one command
    /// apart.
    Host {
        source: String,
        quoted: bool,
        instance: usize,
    },
    /// An unquoted character of a file name pattern.
    Glob(char),
}

/// The table of the characters that stand for symbols.
///
/// Equal symbols get the same character, so values can be compared as strings. When the table is full, a new
/// symbol becomes [`OPAQUE`].
#[derive(Default)]
pub(crate) struct SymbolTable {
    symbols: Vec<Symbol>,
}

impl SymbolTable {
    /// Gives the character that stands for `symbol` in a value.
    pub(crate) fn character(&mut self, symbol: Symbol) -> char {
        let index = self.symbols.iter().position(|known| *known == symbol).unwrap_or(self.symbols.len());
        if index == MOST_SYMBOLS {
            return OPAQUE;
        }
        if index == self.symbols.len() {
            self.symbols.push(symbol);
        }
        (OPAQUE..=char::MAX).nth(index + 1).unwrap_or(OPAQUE)
    }

    pub(crate) fn get(&self, character: char) -> Option<&Symbol> {
        self.symbols.get((character as usize).checked_sub(OPAQUE as usize + 1)?)
    }

    /// Gives the symbol if `text` consists of it alone.
    pub(crate) fn sole(&self, text: &str) -> Option<&Symbol> {
        self.get(text.parse().ok()?)
    }

    pub(crate) fn status_text(&mut self, status: Status) -> String {
        match status {
            Status::Known(status) => status.to_string(),
            Status::Of(atom) => self.character(Symbol::Number(atom)).into(),
        }
    }

    pub(crate) fn may_be_empty(&self, value: &str) -> bool {
        value.chars().all(is_symbol) && !matches!(self.sole(value), Some(Symbol::Number(_)))
    }

    pub(crate) fn mark_globs(&mut self, text: String, with_braces: bool) -> String {
        if !text.bytes().any(|byte| matches!(byte, b'*' | b'?' | b'[' | b'{')) {
            return text;
        }
        let encloses = |open, close| text.find(open).is_some_and(|at| text[at..].contains(close));
        let brackets = encloses('[', ']');
        let braces = with_braces && encloses('{', '}') && (text.contains(',') || text.contains(".."));
        let is_special = |character| match character {
            '*' | '?' => true,
            '[' | ']' => brackets,
            '{' | '}' | ',' => braces,
            _ => false,
        };
        let mark = |character| {
            if is_special(character) { self.character(Symbol::Glob(character)) } else { character }
        };
        text.chars().map(mark).collect()
    }

    /// Gives what a file holds after `value` and a newline are printed to it.
    pub(crate) fn line_of(&self, value: String) -> Content {
        match self.sole(&value) {
            Some(Symbol::Output(log)) => Content::Log(CapturedLog { captured: true, ..log.clone() }),
            _ => Content::Text(value + "\n"),
        }
    }

    pub(crate) fn count_line(&mut self, atom: Atom) -> Content {
        Content::Text(format!("{}\n", self.character(Symbol::Number(atom))))
    }

    pub(crate) fn numbers(&self, text: &str) -> Vec<Atom> {
        let number = |character| match self.get(character)? {
            Symbol::Number(atom) => Some(*atom),
            _ => None,
        };
        text.chars().filter_map(number).collect()
    }

    /// Writes shell source that expands to `value`, unless only the running recipe could know a part of it.
    pub(crate) fn shell_source(&self, value: &str) -> Option<String> {
        let mut source = String::new();
        for part in value.split_inclusive(is_symbol) {
            let literal = part.trim_end_matches(is_symbol);
            if !literal.is_empty() {
                source += &shlex::try_quote(literal).ok()?;
            }
            match part[literal.len()..].chars().next().map(|symbol| self.get(symbol)) {
                None => {}
                Some(Some(Symbol::Glob(character))) => source.push(*character),
                Some(Some(Symbol::Host { source: host, quoted: true, .. })) => {
                    source += &format!("\"{host}\"")
                }
                Some(Some(Symbol::Host { source: host, .. })) => source += host,
                Some(_) => return None,
            }
        }
        Some(source)
    }

    /// Writes the assignments that give another shell the variables which `source` may use.
    pub(crate) fn preamble(&self, source: &str, shell: &Shell) -> Option<String> {
        let mut preamble = String::new();
        for name in names(source).collect::<BTreeSet<_>>() {
            if shell.functions.contains_key(name) {
                return None;
            }
            if let Some(variable) = shell.variables.get(name) {
                preamble += &format!("{name}={}; ", self.shell_source(&variable.value)?);
            }
        }
        (preamble.len() <= VALUE_BYTES).then_some(preamble)
    }

    /// Undoes [`SymbolTable::mark_globs`].
    pub(crate) fn unmark_globs(&self, text: &str) -> String {
        let restore = |character| match self.get(character) {
            Some(Symbol::Glob(written)) => *written,
            _ => character,
        };
        text.chars().map(restore).collect()
    }
}
