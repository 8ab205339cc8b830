//! Knows a kernel's message by its clock, wherever in a line it lands.

use std::sync::LazyLock;

use regex::bytes::Regex;

static CLOCK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?:<[0-7]>)?\[ *[0-9]+\.[0-9]{3,}\][ \[]").expect("the pattern is valid"));

/// The text before a kernel message, and the message. The line end is then the message's, so the text goes on in the
/// next line.
pub(crate) fn split_message(line: &[u8]) -> (&[u8], Option<&[u8]>) {
    match memchr::memchr(b'[', line).and_then(|_| CLOCK.find(line)) {
        Some(clock) => (&line[..clock.start()], Some(&line[clock.start()..])),
        None => (line, None),
    }
}
