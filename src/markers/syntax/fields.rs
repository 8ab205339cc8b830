//! Reads the fields of one line of a marker set, with errors that point at the field.

use crate::markers::matching::pattern::MAX_PATTERN_BYTES;
use crate::support::error::{Error, Location, Result, nearest};

#[derive(Clone)]
pub(crate) struct Fields<'a> {
    pub(crate) line: &'a str,
    pub(crate) location: Location,
    /// Where the latest field starts.
    pub(crate) start: usize,
    end: usize,
    taken: Vec<&'a str>,
}

impl<'a> Fields<'a> {
    pub(crate) fn new(line: &'a str, location: Location) -> Self {
        Self { line: line.trim_end(), location, start: 0, end: 0, taken: Vec::new() }
    }

    /// The fields so far, with single blanks between them.
    pub(crate) fn directive(&self) -> String {
        self.taken.join(" ")
    }

    /// Points at the latest field.
    pub(crate) fn error(&self, message: impl Into<String>) -> Error {
        let shown = self.line.replace(|character: char| character.is_ascii_control(), " ");
        Error::new(message).at(&self.location).caret(&shown, self.start)
    }

    /// The line as it was written, and the byte at which the text of the latest field, a quoted one, starts.
    pub(crate) fn source(&self) -> (String, usize) {
        (self.line.to_owned(), self.start + 1)
    }

    fn rest(&mut self) -> &'a str {
        let rest = self.line[self.end..].trim_start();
        self.start = self.line.len() - rest.len();
        rest
    }

    fn take(&mut self, field: &'a str) -> &'a str {
        self.end = self.start + field.len();
        self.taken.push(field);
        field
    }

    pub(crate) fn word(&mut self) -> Option<&'a str> {
        let word = self.rest().split_whitespace().next()?;
        Some(self.take(word))
    }

    pub(crate) fn choice<T: Copy>(&mut self, what: &str, choices: &[(&str, T)]) -> Result<T> {
        let word = self.word();
        let chosen = choices.iter().find(|(name, _)| Some(*name) == word).map(|&(_, value)| value);
        chosen.ok_or_else(|| self.unknown(what, word, &Vec::from_iter(choices.iter().map(|choice| choice.0))))
    }

    pub(crate) fn unknown(&self, what: &str, word: Option<&str>, names: &[&str]) -> Error {
        let all = format!("write one of: {}", names.join(", "));
        let Some(word) = word.filter(|word| !word.starts_with('\'')) else {
            return self.error(format!("the {what} is missing")).remedy(all);
        };
        let word: String = word.chars().take(60).collect();
        let meant = nearest(&word.to_lowercase(), names.iter().copied());
        self.error(format!("unknown {what} `{}`", word.escape_debug()))
            .remedy(meant.map_or(all, |meant| format!("did you mean `{meant}`?")))
    }

    pub(crate) fn seconds(&mut self) -> Result<f64> {
        let seconds = self.word().and_then(|word| word.parse().ok());
        seconds.filter(|seconds: &f64| seconds.is_sign_positive() && *seconds <= 1e6).ok_or_else(|| {
            self.error("expected a number of seconds, at most 1000000").remedy("write it as 30 or 0.5")
        })
    }

    /// The rest of the line, less one quote at each end.
    pub(crate) fn quoted(&mut self) -> Result<&'a str> {
        let rest = self.rest();
        let Some(opened) = rest.strip_prefix('\'') else {
            let cause = match rest.chars().next() {
                None => "the quoted text is missing",
                Some(first) => wrong_quote(first).unwrap_or("the text is not in single quotes"),
            };
            return Err(self.error(cause).remedy(STRAIGHT_QUOTES));
        };
        let text = opened.strip_suffix('\'').ok_or_else(|| self.unclosed(opened))?;
        if text.len() > MAX_PATTERN_BYTES {
            return Err(self
                .error(format!("the text is past the limit of {MAX_PATTERN_BYTES} bytes"))
                .remedy("use a shorter part of it"));
        }
        self.take(rest);
        Ok(text)
    }

    fn unclosed(&mut self, opened: &str) -> Error {
        let last = opened.chars().next_back();
        if let Some(quote) = opened.rfind("' ").or(opened.rfind("'\t")) {
            self.end = self.start + quote + 2;
            self.rest();
            return self.error("there is text after the closing quote").remedy(OWN_LINE);
        }
        self.start = self.line.len() - last.map_or(0, char::len_utf8);
        self.error(last.and_then(wrong_quote).unwrap_or("the closing quote is missing"))
            .remedy(STRAIGHT_QUOTES)
    }

    pub(crate) fn finish(&mut self) -> Result<()> {
        match self.word() {
            Some(_) => Err(self.error("there is text after the directive").remedy(OWN_LINE)),
            None => Ok(()),
        }
    }
}

const STRAIGHT_QUOTES: &str =
    "put one straight single quote (') at each end; nothing between them needs escaping";
pub(crate) const OWN_LINE: &str = "each directive and each comment takes a line of its own";

fn wrong_quote(character: char) -> Option<&'static str> {
    match character {
        '‘' | '’' | '“' | '”' | '„' | '‚' => {
            Some("this is a curly quote, as word processors write them")
        }
        '"' => Some("double quotes do not quote in a marker set"),
        '`' | '´' => Some("this is an accent, not a quote"),
        _ => None,
    }
}

/// Either fault would otherwise end up inside a pattern, where a `forbid` would never match.
pub(super) fn check_characters(text: &str, origin: &str) -> Result<()> {
    let at = |byte: usize| Location { file: origin.into(), line: text[..byte].matches('\n').count() + 1 };
    if let Some(byte) = text.find('\0') {
        return Err(Error::new("the file holds a NUL byte").at(&at(byte)).remedy("save it as UTF-8 text"));
    }
    match text.trim().find('\r') {
        Some(_) if !text.trim().contains('\n') => Err(Error::new("the lines end in carriage returns alone")
            .at(&at(0))
            .remedy("save the file with LF or CR LF line ends")),
        _ => Ok(()),
    }
}
