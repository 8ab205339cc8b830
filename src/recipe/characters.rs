//! The private-use characters that stand for the parts of a string that are not known.

use super::types::UNKNOWN;

/// This character stands for text about which nothing is known. Each character above it stands for a `Symbol`.
pub(crate) const OPAQUE: char = '\u{100000}';

pub(crate) fn is_symbol(character: char) -> bool {
    character >= OPAQUE
}

pub(crate) fn first_unknown(text: &str) -> Option<char> {
    text.chars().find(|character| UNKNOWN.contains(character))
}

/// Whether all of this text is known.
pub(crate) fn is_literal(text: &str) -> bool {
    text.chars().all(|character| character < *UNKNOWN.start())
}
