//! The one error type, and the exit codes.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use annotate_snippets::{Level, Renderer, Snippet};
use serde::{Deserialize, Serialize};

/// The result of anything in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// How the process ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Passed = 0,
    Failed = 1,
    BadInput = 2,
    /// A boot stalled and nothing else failed.
    Stalled = 3,
    EvidenceUnwritable = 74,
}

/// A line of a file, counted from 1. It is stored as `FILE:LINE`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct Location {
    pub(crate) file: Arc<str>,
    pub(crate) line: usize,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

impl From<Location> for String {
    fn from(location: Location) -> Self {
        location.to_string()
    }
}

impl TryFrom<String> for Location {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let parts = text.rsplit_once(':').and_then(|(file, line)| Some((file, line.parse().ok()?)));
        parts.map(|(file, line)| Self { file: file.into(), line }).ok_or("a location is FILE:LINE")
    }
}

/// What went wrong, where, and what to do about it. `Display` prints all three.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    message: String,
    location: Option<Location>,
    /// The offending line, and the byte in it that gets the caret.
    excerpt: Option<(String, usize)>,
    remedy: Option<String>,
    exit: Exit,
}

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        let message = message.into();
        Self(Box::new(Details { message, location: None, excerpt: None, remedy: None, exit: Exit::BadInput }))
    }

    /// Sets the location unless there is one already, so that callers can add theirs on the way out.
    pub(crate) fn at(mut self, location: &Location) -> Self {
        self.0.location.get_or_insert_with(|| location.clone());
        self
    }

    pub(crate) fn caret(mut self, line: &str, byte: usize) -> Self {
        self.0.excerpt = Some((line.to_owned(), byte));
        self
    }

    pub(crate) fn remedy(mut self, remedy: impl Into<String>) -> Self {
        self.0.remedy = Some(remedy.into());
        self
    }

    pub(crate) fn exiting(mut self, exit: Exit) -> Self {
        self.0.exit = exit;
        self
    }

    /// Points at a byte of a whole file.
    pub(crate) fn in_text(self, file: &Path, text: &str, byte: usize) -> Self {
        let before = text.get(..byte).unwrap_or(text);
        let start = before.rfind('\n').map_or(0, |newline| newline + 1);
        let location =
            Location { file: file.to_string_lossy().into(), line: before.matches('\n').count() + 1 };
        self.at(&location).caret(text[start..].lines().next().unwrap_or(""), before.len() - start)
    }

    pub(crate) fn message(&self) -> &str {
        &self.0.message
    }

    /// The first line of the message, and then each further line that `Display` prints.
    pub(crate) fn lines(&self) -> Vec<String> {
        let (first, whole) = (self.message().lines().next().unwrap_or_default(), self.to_string());
        [first].into_iter().chain(whole.lines().skip(1)).map(str::to_owned).collect()
    }

    pub(crate) fn location(&self) -> Option<&Location> {
        self.0.location.as_ref()
    }

    pub(crate) fn exit(&self) -> Exit {
        self.0.exit
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { message, location, excerpt, remedy, .. } = &*self.0;
        match (location, excerpt) {
            (Some(location), Some((line, byte))) => {
                // The added blank gives a caret past the last character something to point at.
                let line = format!("{line} ");
                let (start, character) =
                    line.char_indices().take_while(|(start, _)| start <= byte).last().unwrap_or((0, ' '));
                let snippet = Snippet::source(&line)
                    .origin(&location.file)
                    .line_start(location.line)
                    .annotation(Level::Error.span(start..start + character.len_utf8()));
                let shown =
                    Renderer::plain().render(Level::Error.title(message).snippet(snippet)).to_string();
                f.write_str(&shown.replace(" \n", "\n"))?;
            }
            (Some(location), None) => write!(f, "error: {location}: {message}")?,
            (None, _) => write!(f, "error: {message}")?,
        }
        remedy.iter().try_for_each(|remedy| write!(f, "\nhelp: {remedy}"))
    }
}

impl std::error::Error for Error {}

/// Says what was being attempted when a foreign error happened.
pub(crate) trait Context<T> {
    fn context(self, attempt: impl FnOnce() -> String) -> Result<T>;

    /// Gives the message `cannot VERB PATH: CAUSE`.
    fn cannot(self, verb: &str, path: &Path) -> Result<T>
    where
        Self: Sized,
    {
        self.context(|| format!("cannot {verb} {}", path.display()))
    }
}

impl<T, E: std::error::Error> Context<T> for Result<T, E> {
    fn context(self, attempt: impl FnOnce() -> String) -> Result<T> {
        self.map_err(|cause| Error::new(format!("{}: {cause}", attempt())))
    }
}

/// Finds the candidate that `typed` is most likely a misspelling of.
pub(crate) fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    candidates
        .into_iter()
        .map(|candidate| (strsim::damerau_levenshtein(typed, candidate), candidate))
        .filter(|(distance, _)| *distance <= (typed.len() / 3).max(2))
        .min()
        .map(|(_, candidate)| candidate)
}
