//! One way through a recipe, with the shell's variables and options and what the files hold.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::diagram::{Atom, Set};
use crate::recipe::characters::{OPAQUE, is_literal};
use crate::recipe::syntax::tree::Bytes;
use crate::recipe::{Stream, UNKNOWN, Word};
use crate::template::Temporary;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Status {
    Known(u8),
    Of(Atom),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Flow {
    Running,
    Break,
    Continue,
    Return,
    Exit,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum LaunchPhase {
    Before,
    /// The left side of the `&&` before the launch failed.
    Skipped,
    Launched,
}

#[derive(Clone, PartialEq)]
pub(crate) struct CapturedLog {
    pub(crate) stream: Stream,
    pub(crate) without_carriage_returns: bool,
    /// The log went through a variable, which changes the empty lines at its end.
    pub(crate) captured: bool,
}

/// What a file or a pipe holds.
#[derive(Clone, PartialEq)]
pub(crate) enum Content {
    Missing,
    Text(String),
    Log(CapturedLog),
    /// The lines that a grep counted.
    Matches(Atom),
    Unknown,
}

impl Content {
    pub(crate) const EMPTY: Self = Self::Text(String::new());

    pub(crate) fn of(stream: Stream) -> Self {
        Self::Log(CapturedLog { stream, without_carriage_returns: false, captured: false })
    }
}

/// The part of the recipe that supplies standard input.
#[derive(Clone, Default, PartialEq)]
pub(crate) enum Feed {
    #[default]
    Nothing,
    File(Bytes),
    Text(Bytes),
    Script(Bytes),
    Unknown,
}

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Descriptors {
    /// Each descriptor leads to a key of [`State::files`]. One that is absent leads nowhere of interest.
    pub(crate) open: BTreeMap<i32, String>,
    pub(crate) feed: Feed,
}

#[derive(Clone, PartialEq)]
pub(crate) struct ShellVariable {
    pub(crate) value: String,
    /// If the variable is exported, these are the bytes that export it.
    pub(crate) exported: Option<Bytes>,
}

/// The part of a state that a subshell cannot change for its parent.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Shell {
    pub(crate) is_bash: bool,
    pub(crate) errexit: bool,
    pub(crate) pipefail: bool,
    pub(crate) nounset: bool,
    pub(crate) variables: BTreeMap<String, ShellVariable>,
    /// The arguments of the function that is running, if one is.
    pub(crate) arguments: Option<Vec<String>>,
    /// Each function's number in `Definitions`.
    pub(crate) functions: BTreeMap<String, usize>,
    pub(crate) exit_trap: Option<(String, Bytes)>,
    pub(crate) directory: String,
    /// The `cd` commands that led to `directory`. One whose folder cannot be written down is `None`.
    pub(crate) route: Vec<Option<Word>>,
    pub(crate) descriptors: Descriptors,
}

#[derive(Clone)]
pub(crate) struct State {
    /// The outcomes that lead here. No outcome belongs to two states.
    pub(crate) guard: Set,
    /// This state has only been given unknown statuses whose atoms have a lower index than this.
    pub(crate) horizon: usize,
    pub(crate) flow: Flow,
    pub(crate) progress: LaunchPhase,
    pub(crate) status: Status,
    pub(crate) pipe_statuses: Vec<Status>,
    pub(crate) shell: Rc<Shell>,
    /// The key is the path from the recipe's folder. A file that the recipe has not touched is absent.
    pub(crate) files: Rc<BTreeMap<String, Content>>,
}

impl State {
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        (self.flow, self.progress, self.status) == (other.flow, other.progress, other.status)
            && self.pipe_statuses == other.pipe_statuses
            && (Rc::ptr_eq(&self.shell, &other.shell) || self.shell == other.shell)
            && (Rc::ptr_eq(&self.files, &other.files) || self.files == other.files)
    }

    pub(crate) fn has_launched(&self) -> bool {
        self.progress == LaunchPhase::Launched
    }

    pub(crate) fn is_running(&self) -> bool {
        self.flow == Flow::Running
    }

    pub(crate) fn with_status(self, status: u8) -> Self {
        Self { status: Status::Known(status), ..self }
    }

    pub(crate) fn shell_mut(&mut self) -> &mut Shell {
        Rc::make_mut(&mut self.shell)
    }

    pub(crate) fn files_mut(&mut self) -> &mut BTreeMap<String, Content> {
        Rc::make_mut(&mut self.files)
    }

    pub(crate) fn assign(&mut self, name: &str, value: String) {
        let exported = self.shell.variables.get(name).and_then(|variable| variable.exported.clone());
        self.shell_mut().variables.insert(name.into(), ShellVariable { value, exported });
    }

    pub(crate) fn export(&mut self, name: &str, bytes: &Bytes) {
        if let Some(variable) = self.shell_mut().variables.get_mut(name) {
            variable.exported = Some(bytes.clone());
        }
    }

    /// Gives the key that a path has in `files`.
    pub(crate) fn key(&self, path: &str) -> String {
        let is_absolute = path.starts_with('/') || Temporary::starts(path);
        let base = if is_absolute { "" } else { &self.shell.directory };
        if base.is_empty() && !path.contains('/') && path != "." {
            return path.to_owned();
        }
        let mut names = Vec::new();
        for name in base.split('/').chain(path.split('/')) {
            match name {
                "" | "." => {}
                ".." if names.last().is_some_and(|last| *last != "..") => drop(names.pop()),
                _ => names.push(name),
            }
        }
        let root = if path.starts_with('/') || base.starts_with('/') { "/" } else { "" };
        root.to_owned() + &names.join("/")
    }

    pub(crate) fn content(&self, path: &str) -> Option<&Content> {
        self.files.get(&self.key(path)).filter(|_| !path.contains(OPAQUE))
    }

    /// Gives the stream of which the file at `path` is an exact copy.
    pub(crate) fn raw_log(&self, path: &str) -> Option<Stream> {
        match self.content(path)? {
            Content::Log(CapturedLog { stream, without_carriage_returns: false, captured: false }) => {
                Some(stream.clone())
            }
            _ => None,
        }
    }

    /// Reads standard input to its end.
    pub(crate) fn drain(&mut self) -> Content {
        let content = self.input();
        if let Some(pipe) = self.shell.descriptors.open.get(&0).filter(|key| is_pipe(key)).cloned() {
            self.files_mut().insert(pipe, Content::EMPTY);
        }
        content
    }

    pub(crate) fn input(&self) -> Content {
        let key = self.shell.descriptors.open.get(&0);
        key.and_then(|key| self.files.get(key)).cloned().unwrap_or(Content::Unknown)
    }

    pub(crate) fn write(&mut self, descriptor: i32, content: Content) {
        if let Some(key) = self.shell.descriptors.open.get(&descriptor).cloned() {
            self.append(key, content);
        }
    }

    pub(crate) fn append(&mut self, key: String, content: Content) {
        let joined = match (self.files.get(&key), content) {
            (Some(Content::Missing), content) => content,
            (Some(Content::Text(old)), content) if old.is_empty() => content,
            (Some(Content::Text(old)), Content::Text(new)) => bounded(format!("{old}{new}")),
            _ => Content::Unknown,
        };
        self.files_mut().insert(key, joined);
    }

    /// Forgets what the `affected` files hold, because a command that is not understood may have changed them.
    pub(crate) fn spoil(&mut self, affected: impl Fn(&str) -> bool) {
        let spoiled = self.files_mut().iter_mut().filter(|(key, _)| !is_pipe(key) && affected(key));
        spoiled.for_each(|(_, content)| *content = Content::Unknown);
    }

    /// Forgets the files that may be `key` under another name. The recipe's folder is not known, so
    /// `/src/kernel/boot.log` may be the same file as `boot.log`.
    pub(crate) fn spoil_aliases(&mut self, key: &str) {
        let ends_in = |long: &str, short: &str| {
            long.strip_suffix(short)
                .is_some_and(|start| start.ends_with('/') && (start.starts_with('/') || !is_literal(start)))
        };
        if self.has_launched() {
            self.spoil(|other| ends_in(other, key) || ends_in(key, other));
        }
    }

    /// Forgets what the file or folder at `path` holds. A path that is not fully known may be any that starts
    /// alike.
    pub(crate) fn spoil_path(&mut self, path: &str) {
        let key = self.key(path);
        self.spoil_aliases(&key);
        match key.find(|character| character >= *UNKNOWN.start()) {
            Some(end) => {
                let ending = key.rsplit(|character| character >= *UNKNOWN.start()).next().unwrap_or_default();
                let names_file = ending.contains('.') && !ending.contains(']');
                self.spoil(|other| other.starts_with(&key[..end]) && (!names_file || other.contains(ending)));
            }
            None if key.is_empty() => self.spoil(|other| !other.starts_with(['/', '{'])),
            // A `clean` target can name thousands of files, so only the range of keys under this path is visited.
            // In ASCII, `0` comes right after `/`.
            None => {
                let nearby = self.files_mut().range_mut(key.clone()..format!("{key}0"));
                let inside =
                    nearby.filter(|(other, _)| **other == key || other[key.len()..].starts_with('/'));
                inside.for_each(|(_, content)| *content = Content::Unknown);
            }
        }
    }
}

/// No longer value is kept, because a loop can double one in each round.
pub(crate) const VALUE_BYTES: usize = 16 << 10;

fn bounded(text: String) -> Content {
    if text.len() > VALUE_BYTES { Content::Unknown } else { Content::Text(text) }
}

/// Gives a key in `files` for a pipe. No path can have such a key.
pub(crate) fn pipe_key(number: usize) -> String {
    format!("\0{number}")
}

fn is_pipe(key: &str) -> bool {
    key.starts_with('\0')
}
