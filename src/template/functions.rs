//! The table of make's functions, and those of them that only turn text into text.

use rustc_hash::FxHashSet;

use super::{MAX_EXPANSION_BYTES, PercentPattern, too_large};
use crate::support::error::{Error, Result};

#[derive(Debug)]
pub(crate) struct Function {
    pub(crate) name: &'static str,
    pub(crate) fewest: usize,
    /// The function takes at most this many arguments. Any further comma is part of the last one.
    pub(crate) most: usize,
    pub(crate) kind: FunctionKind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum FunctionKind {
    /// [`apply`] computes it.
    Text,
    /// A [`Host`](super::Host) answers it.
    Host,
    /// It chooses what is expanded.
    Control,
    /// Only a Makefile has it. It is always evaluated, so it never appears in a registry.
    MakeOnly,
    RegistryOnly,
}

/// Which functions a text may call.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dialect {
    Make,
    /// The registry adds `eq` and `char`, and lacks the functions that are always evaluated while a Makefile is
    /// read.
    Registry,
}

const fn function(name: &'static str, fewest: usize, most: usize, kind: FunctionKind) -> Function {
    Function { name, fewest, most, kind }
}

static FUNCTIONS: [Function; 41] = [
    function("call", 1, usize::MAX, FunctionKind::MakeOnly),
    function("eval", 1, 1, FunctionKind::MakeOnly),
    function("if", 2, 3, FunctionKind::Control),
    function("foreach", 3, 3, FunctionKind::Control),
    function("subst", 3, 3, FunctionKind::Text),
    function("patsubst", 3, 3, FunctionKind::Text),
    function("strip", 1, 1, FunctionKind::Text),
    function("findstring", 2, 2, FunctionKind::Text),
    function("filter", 2, 2, FunctionKind::Text),
    function("filter-out", 2, 2, FunctionKind::Text),
    function("sort", 1, 1, FunctionKind::Text),
    function("word", 2, 2, FunctionKind::Text),
    function("wordlist", 3, 3, FunctionKind::Text),
    function("words", 1, 1, FunctionKind::Text),
    function("firstword", 1, 1, FunctionKind::Text),
    function("lastword", 1, 1, FunctionKind::Text),
    function("dir", 1, 1, FunctionKind::Text),
    function("notdir", 1, 1, FunctionKind::Text),
    function("suffix", 1, 1, FunctionKind::Text),
    function("basename", 1, 1, FunctionKind::Text),
    function("addsuffix", 2, 2, FunctionKind::Text),
    function("addprefix", 2, 2, FunctionKind::Text),
    function("join", 2, 2, FunctionKind::Text),
    function("shell", 1, 1, FunctionKind::Host),
    function("wildcard", 1, 1, FunctionKind::Host),
    function("realpath", 1, 1, FunctionKind::Host),
    function("abspath", 1, 1, FunctionKind::Host),
    function("file", 1, 2, FunctionKind::Host),
    function("or", 1, usize::MAX, FunctionKind::MakeOnly),
    function("and", 1, usize::MAX, FunctionKind::MakeOnly),
    function("let", 3, 3, FunctionKind::MakeOnly),
    function("intcmp", 2, 5, FunctionKind::MakeOnly),
    function("value", 1, 1, FunctionKind::MakeOnly),
    function("origin", 1, 1, FunctionKind::MakeOnly),
    function("flavor", 1, 1, FunctionKind::MakeOnly),
    function("error", 1, 1, FunctionKind::MakeOnly),
    function("warning", 1, 1, FunctionKind::MakeOnly),
    function("info", 1, 1, FunctionKind::MakeOnly),
    function("guile", 1, 1, FunctionKind::MakeOnly),
    function("eq", 2, 2, FunctionKind::RegistryOnly),
    function("char", 1, 1, FunctionKind::RegistryOnly),
];

impl Function {
    pub(crate) fn named(name: &str, dialect: Dialect) -> Option<&'static Self> {
        let foreign =
            if dialect == Dialect::Make { FunctionKind::RegistryOnly } else { FunctionKind::MakeOnly };
        FUNCTIONS.iter().find(|function| function.name == name && function.kind != foreign)
    }

    /// Whether this argument loses the space around it before it is expanded.
    pub(super) fn trims(&self, argument: usize) -> bool {
        matches!((self.name, argument), ("if", 0) | ("or" | "and", _))
    }

    pub(crate) fn accepts(&self, count: usize) -> Result<()> {
        if count < self.fewest {
            return Err(Error::new(format!("too few arguments ({count}) to function `{}`", self.name)));
        }
        Ok(())
    }
}

pub(crate) fn is_space(character: char) -> bool {
    matches!(character, ' ' | '\t'..='\r')
}

pub(crate) fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(is_space).filter(|word| !word.is_empty())
}

/// Computes a function of [`FunctionKind::Text`] or [`FunctionKind::RegistryOnly`].
pub(crate) fn apply(function: &str, arguments: &[String]) -> Result<String> {
    let argument = |index: usize| arguments.get(index).map_or("", String::as_str);
    let (first, second, third) = (argument(0), argument(1), argument(2));
    match function {
        "subst" if first.is_empty() => Ok([third, second].concat()),
        "subst" => joined(third.split(first), second),
        "patsubst" => substitute(&PercentPattern::new(first), &PercentPattern::new(second), third),
        "strip" => spaced(words(first)),
        "findstring" => Ok(if second.contains(first) { first } else { "" }.to_owned()),
        "filter" | "filter-out" => filter(first, second, function == "filter"),
        "sort" => spaced(words(first).collect::<std::collections::BTreeSet<_>>()),
        "word" => spaced(words(second).nth(index(function, first, 1)? - 1)),
        "wordlist" => word_range(third, index(function, first, 1)?, index(function, second, 0)?),
        "words" => Ok(words(first).count().to_string()),
        "firstword" => spaced(words(first).next()),
        "lastword" => spaced(words(first).next_back()),
        "dir" => spaced(words(first).map(|word| word.rfind('/').map_or("./", |slash| &word[..=slash]))),
        "notdir" => spaced(words(first).map(|word| word.rfind('/').map_or(word, |slash| &word[slash + 1..]))),
        "suffix" => spaced(words(first).filter_map(|word| Some(&word[suffix_start(word)?..]))),
        "basename" => spaced(words(first).map(|word| &word[..suffix_start(word).unwrap_or(word.len())])),
        "addsuffix" => spaced(words(second).map(|word| [word, first].concat())),
        "addprefix" => spaced(words(second).map(|word| [first, word].concat())),
        "join" => {
            let (mut left, mut right) = (words(first), words(second));
            spaced(std::iter::from_fn(|| {
                Some([left.next().unwrap_or(""), right.next().unwrap_or("")].concat())
                    .filter(|pair| !pair.is_empty())
            }))
        }
        "eq" => Ok(if first == second { "1" } else { "" }.to_owned()),
        "char" => (first.parse().ok().and_then(char::from_u32).map(String::from))
            .ok_or_else(|| Error::new(format!("`{first}` is not the number of a character"))),
        _ => Err(Error::new(format!("`{function}` is not a text function"))),
    }
}

/// Computes `$(abspath)` of each word, starting from `folder`.
pub(crate) fn absolute(folder: &str, names: &str) -> Result<String> {
    spaced(words(names).map(|name| {
        let start = if name.starts_with('/') { "" } else { folder };
        let mut components = Vec::new();
        for component in start.split('/').chain(name.split('/')) {
            match component {
                "" | "." => {}
                ".." => drop(components.pop()),
                _ => components.push(component),
            }
        }
        format!("/{}", components.join("/"))
    }))
}

fn spaced(items: impl IntoIterator<Item: AsRef<str>>) -> Result<String> {
    joined(items, " ")
}

fn joined(items: impl IntoIterator<Item: AsRef<str>>, separator: &str) -> Result<String> {
    let mut text = String::new();
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            text.push_str(separator);
        }
        text.push_str(item.as_ref());
        if text.len() > MAX_EXPANSION_BYTES {
            return Err(too_large());
        }
    }
    Ok(text)
}

fn substitute(pattern: &PercentPattern, replacement: &PercentPattern, text: &str) -> Result<String> {
    if pattern.suffix.is_none() {
        // Without a `%`, make replaces whole words and leaves the space between them alone.
        let replacement = replacement.fill("%");
        if pattern.prefix.is_empty() {
            let at_boundary = text.is_empty() || text.ends_with(is_space);
            return Ok([text, if at_boundary { &replacement } else { "" }].concat());
        }
        let mut end = 0;
        let replaced = text.match_indices(&pattern.prefix).flat_map(|(start, found)| {
            let before = &text[std::mem::replace(&mut end, start + found.len())..start];
            let whole = text[..start].chars().next_back().is_none_or(is_space)
                && text[end..].chars().next().is_none_or(is_space);
            [before, if whole { &replacement } else { found }]
        });
        return Ok(joined(replaced, "")? + &text[end..]);
    }
    let deletes = replacement.suffix.is_none() && replacement.prefix.is_empty();
    spaced(words(text).filter_map(|word| match pattern.stem(word) {
        Some(_) if deletes => None,
        Some(stem) => Some(replacement.fill(stem)),
        None => Some(word.to_owned()),
    }))
}

fn filter(patterns: &str, text: &str, keep: bool) -> Result<String> {
    let (wild, plain): (Vec<_>, Vec<_>) =
        words(patterns).map(PercentPattern::new).partition(|p| p.suffix.is_some());
    if wild.len().saturating_mul(text.len()) > 64 * MAX_EXPANSION_BYTES {
        return Err(too_large());
    }
    let plain: FxHashSet<&str> = plain.iter().map(|pattern| pattern.prefix.as_str()).collect();
    let matches =
        |word: &str| plain.contains(word) || wild.iter().any(|pattern| pattern.stem(word).is_some());
    spaced(words(text).filter(|word| matches(word) == keep))
}

/// Gives the words from `first` to `last`, with the space between them as it was.
fn word_range(text: &str, first: usize, last: usize) -> Result<String> {
    let offset = |word: &str| word.as_ptr().addr() - text.as_ptr().addr();
    let mut chosen = words(text).take(last).skip(first - 1);
    let range = chosen.next().map(|start| {
        let end = chosen.last().unwrap_or(start);
        offset(start)..offset(end) + end.len()
    });
    spaced(range.map(|range| &text[range]))
}

fn index(function: &str, text: &str, least: usize) -> Result<usize> {
    let digits = text.trim_matches(is_space);
    let is_number = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
    (is_number.then(|| digits.parse().unwrap_or(usize::MAX)).filter(|&index| index >= least))
        .ok_or_else(|| Error::new(format!("`{function}` needs a number from {least} up, not `{text}`")))
}

fn suffix_start(word: &str) -> Option<usize> {
    word.rfind(['.', '/']).filter(|&position| word[position..].starts_with('.'))
}
