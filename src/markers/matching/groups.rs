//! Takes the first group from a match, which grep cannot print.
//!
//! The C library's `regexec` does it. It reads the same extended expressions as grep, which the regex crate does not.

use std::ffi::CString;
use std::ops::Range;

use memchr::memmem::Finder;

use super::grep::Matching;
use super::pattern::Pattern;
use crate::host::posix_regex::{Locale, PosixRegex};
use crate::support::error::{Error, Result};

pub(crate) struct Grouper {
    regex: PosixRegex,
    /// Finds text that every match contains, which spares most lines the slow search.
    needed: Finder<'static>,
}

impl Grouper {
    pub(crate) fn new(pattern: &Pattern, matching: &Matching) -> Result<Self> {
        let regex = PosixRegex::new(&pattern.text, Locale::load(&matching.locale)?).ok_or_else(|| {
            Error::new(format!("the C library rejects the regular expression '{}'", pattern.text))
                .remedy("put a backslash before each of *+?{}() that stands for itself")
        })?;
        let needed = if matching.is_plain() { pattern.needed_text() } else { String::new() };
        Ok(Self { regex, needed: Finder::new(&needed).into_owned() })
    }

    /// `None` if the line does not match. The group is empty if the pattern has none, or if it took no part.
    pub(crate) fn first_group<'a>(&self, line: &'a [u8]) -> Option<&'a [u8]> {
        self.groups(line).next().map(|group| &line[group])
    }

    /// Where the first group of each match lies.
    pub(crate) fn groups(&self, line: &[u8]) -> impl Iterator<Item = Range<usize>> {
        let text = self.needed.find(line).and_then(|_| CString::new(line).ok());
        let mut from = 0;
        std::iter::from_fn(move || {
            let text = text.as_ref().filter(|text| from == 0 || from < text.count_bytes())?;
            let [whole, group] = self.regex.find(text, from)?;
            from = whole.end.max(from + 1);
            Some(group)
        })
    }
}
