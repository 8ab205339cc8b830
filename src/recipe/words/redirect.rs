//! Applies redirections.

use super::captures::Captures;
use super::expand::WordExpander;
use crate::recipe::characters::is_literal;
use crate::recipe::model::state::{Content, Feed, State, pipe_key};
use crate::recipe::model::symbols::SymbolTable;
use crate::recipe::record::transcript::Transcript;
use crate::recipe::syntax::tree::{Redirect, RedirectOperator};

/// The text of a here-string is kept as the pipe with this number.
const HERE_STRING: usize = usize::MAX;

pub(crate) fn redirect(
    redirects: &[Redirect],
    state: &mut State,
    captures: &Captures,
    symbols: &mut SymbolTable,
    transcript: &mut Transcript<'_>,
) {
    for Redirect { descriptor, operator, target } in redirects {
        let path = WordExpander::new(symbols, transcript).value(target, state, captures);
        let feed = match operator {
            RedirectOperator::Read if path == "/dev/null" => Feed::Nothing,
            RedirectOperator::Read => Feed::File(target.bytes.clone()),
            RedirectOperator::HereString => Feed::Text(target.bytes.clone()),
            RedirectOperator::Duplicate if path == "-" => Feed::Nothing,
            _ => Feed::Unknown,
        };
        let key = match *operator {
            RedirectOperator::Read => Some(state.key(&path)),
            RedirectOperator::Write => open(&path, false, state, transcript),
            RedirectOperator::Append => open(&path, true, state, transcript),
            RedirectOperator::Duplicate if path == "-" => None,
            RedirectOperator::Duplicate if path.parse::<i32>().is_ok() => {
                path.parse().ok().and_then(|other| state.shell.descriptors.open.get(&other).cloned())
            }
            RedirectOperator::Duplicate => open_both(&path, false, state, transcript),
            RedirectOperator::Both { append } => open_both(&path, append, state, transcript),
            RedirectOperator::HereString if state.shell.is_bash => {
                let content = symbols.line_of(path);
                state.files_mut().insert(pipe_key(HERE_STRING), content);
                Some(pipe_key(HERE_STRING))
            }
            RedirectOperator::HereString | RedirectOperator::HereDocument => None,
        };
        connect(state, *descriptor, key);
        if *descriptor == 0 {
            state.shell_mut().descriptors.feed = feed;
        }
    }
}

fn open_both(path: &str, append: bool, state: &mut State, transcript: &mut Transcript<'_>) -> Option<String> {
    // dash reads `a &> f` as `a &` and `> f`, so what the recipe means depends on the host's sh.
    if !state.shell.is_bash && state.has_launched() {
        transcript.lose_track("`&>`, which needs `SHELL := bash`");
    }
    let key = open(path, append, state, transcript);
    connect(state, 2, key.clone());
    key
}

/// Opens a file for writing, and gives its key unless what is written is of no interest.
pub(crate) fn open(
    path: &str,
    append: bool,
    state: &mut State,
    transcript: &mut Transcript<'_>,
) -> Option<String> {
    let open = &state.shell.descriptors.open;
    match path {
        "/dev/null" | "/dev/tty" => return None,
        "/dev/stdout" => return open.get(&1).cloned(),
        "/dev/stderr" => return open.get(&2).cloned(),
        _ => transcript.add_effect(),
    }
    let key = state.key(path);
    // Two writers with offsets of their own overwrite each other.
    let is_shared = open.values().any(|other| *other == key);
    if !is_literal(path) && !state.files.contains_key(&key) && state.has_launched() {
        state.spoil_path(path);
    }
    state.spoil_aliases(&key);
    if !append {
        state.files_mut().insert(key.clone(), if is_shared { Content::Unknown } else { Content::EMPTY });
    } else if state.files.get(&key) == Some(&Content::Missing) {
        state.files_mut().insert(key.clone(), Content::EMPTY);
    }
    Some(key)
}

fn connect(state: &mut State, descriptor: i32, key: Option<String>) {
    let open = &mut state.shell_mut().descriptors.open;
    match key {
        Some(key) => open.insert(descriptor, key),
        None => open.remove(&descriptor),
    };
}
