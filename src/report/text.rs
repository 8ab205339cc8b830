//! Keeps the text of logs and Makefiles from acting on whatever shows it.

use std::fmt::Write;

/// Text from a log or a Makefile, made harmless on one line of a terminal or a CI log.
pub(crate) fn printable(text: &str) -> String {
    let shown = visible(text).replace("##[", "#\\x23[").replace("##vso[", "#\\x23vso[");
    // GitHub obeys a line that starts with `::`, however far it is indented.
    match shown.trim_start().strip_prefix("::") {
        Some(rest) => format!("{}\\x3a:{rest}", &shown[..shown.len() - rest.len() - 2]),
        None => shown,
    }
}

/// Spells out control characters other than a tab, and those that reorder text or that XML forbids.
pub(super) fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        let code = u32::from(character);
        // Writing to a string cannot fail.
        let _ = match character {
            '\t' => shown.write_char(character),
            '\n' | '\r' => write!(shown, "{}", character.escape_default()),
            '\0'..='\x1f' | '\x7f' => write!(shown, "\\x{code:02x}"),
            '\u{80}'..='\u{9f}'
            | '\u{2028}'..='\u{202e}'
            | '\u{2066}'..='\u{2069}'
            | '\u{fffe}'
            | '\u{ffff}' => {
                write!(shown, "{}", character.escape_unicode())
            }
            _ => shown.write_char(character),
        };
    }
    shown
}
