//! Takes the first group from a match, which grep cannot print.
//!
//! The C library's `regexec` does it. It reads the same extended expressions as grep, which the regex crate does not.

use std::ffi::CString;
use std::ops::Range;

use memchr::memmem::Finder;

use super::grep::Matching;
use super::locale::Locale;
use super::pattern::Pattern;
use crate::support::error::{Error, Result};

pub(crate) struct Grouper {
    /// It is boxed because C does not promise that it can be moved.
    regex: Box<libc::regex_t>,
    locale: Locale,
    /// Finds text that every match contains, which spares most lines the slow search.
    needed: Finder<'static>,
}

// SAFETY: it owns all that its pointers lead to, and none of that is tied to a thread.
unsafe impl Send for Grouper {}

impl Grouper {
    pub(crate) fn new(pattern: &Pattern, matching: &Matching) -> Result<Self> {
        let locale = Locale::load(&matching.locale)?;
        let invalid = || {
            Error::new(format!("the C library rejects the regular expression '{}'", pattern.text))
                .remedy("put a backslash before each of *+?{}() that stands for itself")
        };
        let text = CString::new(pattern.text.as_str()).map_err(|_| invalid())?;
        let mut regex = Box::<libc::regex_t>::new_uninit();
        // SAFETY: both pointers are valid for the call.
        if locale.during(|| unsafe { libc::regcomp(regex.as_mut_ptr(), text.as_ptr(), libc::REG_EXTENDED) })
            != 0
        {
            return Err(invalid());
        }
        let needed = Finder::new(&if matching.is_plain() { pattern.needed_text() } else { String::new() })
            .into_owned();
        // SAFETY: `regcomp` succeeded, so it has filled the value in.
        Ok(Self { regex: unsafe { regex.assume_init() }, locale, needed })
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
            let rest =
                text.as_ref()?.as_bytes_with_nul().get(from..).filter(|rest| from == 0 || rest.len() > 1)?;
            let mut groups = [libc::regmatch_t { rm_so: -1, rm_eo: -1 }; 2];
            let flags = if from == 0 { 0 } else { libc::REG_NOTBOL };
            // SAFETY: the expression is compiled, the text ends in a NUL, and `groups` has the length that is given.
            let search = || unsafe {
                libc::regexec(&*self.regex, rest.as_ptr().cast(), groups.len(), groups.as_mut_ptr(), flags)
            };
            if self.locale.during(search) != 0 {
                return None;
            }
            let at = |offset| from + usize::try_from(offset).unwrap_or(0);
            let group = at(groups[1].rm_so)..at(groups[1].rm_eo);
            from = at(groups[0].rm_eo).max(from + 1);
            Some(group)
        })
    }
}

impl Drop for Grouper {
    fn drop(&mut self) {
        // SAFETY: the expression is compiled, and is never used again.
        unsafe { libc::regfree(&mut *self.regex) }
    }
}
