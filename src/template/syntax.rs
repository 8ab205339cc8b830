//! Parses text into literal runs, references and function calls, as make's expander reads it.

use std::rc::Rc;

use super::MAX_NESTING;
pub(crate) use super::functions::Dialect;
use super::functions::{Function, is_space};

#[derive(Debug)]
pub(crate) enum Node {
    Text(Box<str>),
    Variable(Rc<str>),
    /// A name that holds references, or a substitution reference.
    Computed(Vec<Node>),
    Call(&'static Function, Vec<Vec<Node>>),
    /// Text that is not valid. make only complains when it expands such text, so the message is kept until then.
    Invalid(String),
}

pub(crate) fn parse(text: &str, dialect: Dialect) -> Vec<Node> {
    parse_nested(text, dialect, 0)
}

/// Calls `visitor` with every node, outermost first.
pub(crate) fn walk<'a>(nodes: &'a [Node], visitor: &mut dyn FnMut(&'a Node)) {
    for node in nodes {
        visitor(node);
        match node {
            Node::Computed(name) => walk(name, visitor),
            Node::Call(_, arguments) => arguments.iter().for_each(|argument| walk(argument, visitor)),
            _ => {}
        }
    }
}

/// Finds the bracket that closes the `(` or `{` with which `text` starts.
pub(crate) fn closing(text: &[u8]) -> Option<usize> {
    let (open, close) = brackets(*text.first()?)?;
    let mut depth = 0_usize;
    memchr::memchr2_iter(open, close, text).find(|&position| {
        depth = if text[position] == open { depth + 1 } else { depth - 1 };
        depth == 0
    })
}

fn brackets(open: u8) -> Option<(u8, u8)> {
    match open {
        b'(' => Some((b'(', b')')),
        b'{' => Some((b'{', b'}')),
        _ => None,
    }
}

fn parse_nested(text: &str, dialect: Dialect, depth: usize) -> Vec<Node> {
    if depth > MAX_NESTING {
        return vec![Node::Invalid(format!("references nest past the limit of {MAX_NESTING} levels"))];
    }
    let mut nodes = Vec::new();
    let mut literal = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('$') {
        literal.push_str(before);
        let (node, length) = match after.chars().next() {
            None | Some('$') => {
                literal.push('$');
                rest = after.get(1..).unwrap_or("");
                continue;
            }
            Some('(' | '{') => reference(after, dialect, depth),
            Some(name) => (Node::Variable(after[..name.len_utf8()].into()), name.len_utf8()),
        };
        if !literal.is_empty() {
            nodes.push(Node::Text(std::mem::take(&mut literal).into()));
        }
        nodes.push(node);
        rest = &after[length..];
    }
    literal.push_str(rest);
    if !literal.is_empty() {
        nodes.push(Node::Text(literal.into()));
    }
    nodes
}

/// Reads what starts at the opening bracket, and says how long it is.
fn reference(text: &str, dialect: Dialect, depth: usize) -> (Node, usize) {
    let (open, close) = if text.starts_with('(') { ('(', ')') } else { ('{', '}') };
    let name_end =
        text[1..].find(|c: char| !c.is_ascii_lowercase() && c != '-').map_or(text.len(), |end| end + 1);
    if text[name_end..].starts_with(is_space)
        && let Some(function) = Function::named(&text[1..name_end], dialect)
    {
        let Some(end) = closing(text.as_bytes()) else {
            let complaint = format!("unterminated call to function `{}`: missing `{close}`", function.name);
            return (Node::Invalid(complaint), text.len());
        };
        let arguments =
            split_arguments(text[name_end..end].trim_start_matches(is_space), open, close, function);
        let parsed = arguments.iter().enumerate().map(|(index, argument)| {
            let trimmed = if function.trims(index) { argument.trim_matches(is_space) } else { argument };
            parse_nested(trimmed, dialect, depth + 1)
        });
        return (Node::Call(function, parsed.collect()), end + 1);
    }
    let Some(first_close) = text.find(close) else {
        return (Node::Invalid("unterminated variable reference".to_owned()), text.len());
    };
    let name = &text[1..first_close];
    if name.contains('$') {
        return match closing(text.as_bytes()) {
            Some(end) => (Node::Computed(parse_nested(&text[1..end], dialect, depth + 1)), end + 1),
            None => (Node::Variable(name.into()), text.len()),
        };
    }
    let node = if name.contains(':') {
        Node::Computed(vec![Node::Text(name.into())])
    } else {
        Node::Variable(name.into())
    };
    (node, first_close + 1)
}

fn split_arguments<'a>(text: &'a str, open: char, close: char, function: &Function) -> Vec<&'a str> {
    let mut depth = 0_usize;
    let is_separator = |character: char| {
        depth = (depth + usize::from(character == open)).saturating_sub(usize::from(character == close));
        character == ',' && depth == 0
    };
    text.splitn(function.most, is_separator).collect()
}
