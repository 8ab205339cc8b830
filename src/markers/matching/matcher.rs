//! The cases in which grep's answer is certain without running grep.

use std::sync::OnceLock;

use memchr::memmem::{self, Finder};

use super::form::newlines;
use super::grep::Matching;
use super::pattern::{Pattern, PatternKind};
use super::regex::PlainRegex;
use crate::support::error::Result;

/// The only characters outside ASCII that have another case inside it: two i's, the long s and the Kelvin sign.
const FOLD_INTO_ASCII: [&str; 4] = ["\u{130}", "\u{131}", "\u{17f}", "\u{212a}"];

/// grep's complaint about an extended regular expression, if it has one.
pub(crate) fn check_regex(text: &str) -> Result<(), String> {
    let (pattern, matching) = (Pattern::extended(text), Matching::default());
    if text.contains(['\n', '\0']) {
        return Err("a pattern is one line; join alternatives with |".into());
    }
    if pattern.doubt(&matching).is_none() {
        return Ok(());
    }
    matching.complaint(&pattern).map_err(|error| error.message().to_owned())?.map_or(Ok(()), Err)
}

impl Pattern {
    /// The byte at which grep may find fault with it; `None` if it is certainly valid.
    pub(crate) fn doubt(&self, matching: &Matching) -> Option<usize> {
        self.reading()?.doubt.or((!matching.is_plain()).then_some(0))
    }

    pub(crate) fn matcher(&self, matching: &Matching) -> Matcher {
        let needed = self.needed_text();
        let usable = matching.is_plain() && !needed.is_empty() && (!self.fold || self.text.is_ascii());
        let needed = if self.fold { needed.to_ascii_lowercase() } else { needed };
        let finder = usable.then(|| Finder::new(&needed).into_owned());
        Matcher {
            pattern: self.clone(),
            survives_growth: self.survives_growth(),
            finder,
            regex: OnceLock::new(),
        }
    }
}

/// A pattern, made ready for text in which only a newline ends a line.
pub(crate) struct Matcher {
    pub(crate) pattern: Pattern,
    /// What [`Pattern::survives_growth`] says.
    pub(crate) survives_growth: bool,
    finder: Option<Finder<'static>>,
    /// It is compiled only once a line has the needed text.
    regex: OnceLock<Option<PlainRegex>>,
}

impl Matcher {
    /// The lines that match, from 0.
    pub(crate) fn lines(&self, text: &[u8], matching: &Matching) -> Result<Vec<u64>> {
        match self.shortcut(text) {
            Some(lines) => Ok(lines),
            None if text.is_empty() => Ok(Vec::new()),
            None if self.pattern.kind == PatternKind::Text && self.pattern.text.is_empty() => {
                Ok((0..).take(text.split_inclusive(|byte| *byte == b'\n').count()).collect())
            }
            None => matching.lines(&self.pattern, u64::MAX, |input| input.write_all(text)),
        }
    }

    /// The same, or `None` where only grep can tell.
    pub(crate) fn shortcut(&self, text: &[u8]) -> Option<Vec<u64>> {
        let finder = self.finder.as_ref()?;
        if !self.pattern.fold {
            return self.search(finder, text);
        }
        let certain =
            text.is_ascii() || FOLD_INTO_ASCII.iter().all(|odd| memmem::find(text, odd.as_bytes()).is_none());
        certain.then(|| self.search(finder, &text.to_ascii_lowercase()))?
    }

    fn plain_regex(&self) -> Option<&PlainRegex> {
        let compile = || PlainRegex::new(&self.pattern.reading()?.certain().filter(|_| !self.pattern.fold)?);
        self.regex.get_or_init(compile).as_ref()
    }

    fn search(&self, finder: &Finder<'_>, text: &[u8]) -> Option<Vec<u64>> {
        let mut lines = Vec::new();
        let (mut rest, mut line) = (text, 0);
        while let Some(start) = finder.find(rest) {
            let (before, found) = rest.split_at(start);
            let length = memchr::memchr(b'\n', found).unwrap_or(found.len());
            line += newlines(before);
            let line_start = memchr::memrchr(b'\n', before).map_or(0, |end| end + 1);
            let whole_line = &rest[line_start..start + length];
            let matches = match self.pattern.kind {
                PatternKind::Regex(_) => self.plain_regex()?.matches(whole_line)?,
                PatternKind::Line => whole_line.len() == finder.needle().len(),
                PatternKind::Text => true,
            };
            lines.extend(matches.then_some(line));
            rest = &found[length..];
        }
        Some(lines)
    }
}
