//! The shell syntax that the analysis runs: brush-parser's tree, cut down and placed by byte.

use std::ops::Range;
use std::rc::Rc;

/// Bytes of the line that is being read.
pub(super) type Bytes = Range<usize>;

pub(super) type List = Vec<Chain>;

/// Pipelines joined by `&&` and `||`.
#[derive(Debug, PartialEq)]
pub(super) struct Chain {
    pub(super) first: Pipeline,
    pub(super) rest: Vec<(Connector, Pipeline)>,
    pub(super) background: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Connector {
    And,
    Or,
}

#[derive(Debug, PartialEq)]
pub(super) struct Pipeline {
    pub(super) negated: bool,
    pub(super) commands: Vec<Command>,
    pub(super) bytes: Bytes,
}

#[derive(Debug, PartialEq)]
pub(super) struct Command {
    pub(super) kind: Kind,
    pub(super) redirects: Vec<Redirect>,
    pub(super) bytes: Bytes,
}

#[derive(Debug, PartialEq)]
pub(super) enum Kind {
    Simple {
        assignments: Vec<(String, Token)>,
        words: Vec<Token>,
    },
    Group(List),
    Subshell(List),
    If {
        branches: Vec<(List, List)>,
        otherwise: List,
    },
    Case {
        subject: Token,
        arms: Vec<Arm>,
    },
    For {
        name: String,
        values: Vec<Token>,
        body: List,
    },
    /// A loop whose number of rounds is not known: its condition, then its body.
    Loop(List),
    Function {
        name: String,
        body: Rc<Command>,
    },
    /// One test inside `[[ ]]`.
    Test {
        operator: String,
        operands: Vec<Token>,
    },
    /// `(( ))`
    Arithmetic,
}

#[derive(Debug, PartialEq)]
pub(super) struct Arm {
    pub(super) patterns: Vec<Token>,
    pub(super) body: List,
}

#[derive(Debug, PartialEq)]
pub(super) struct Redirect {
    pub(super) descriptor: i32,
    pub(super) operator: Operator,
    pub(super) target: Token,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Operator {
    Read,
    Write,
    Append,
    Duplicate,
    /// `&>` and `&>>`
    Both {
        append: bool,
    },
    HereString,
    HereDocument,
}

/// A word before expansion.
#[derive(Debug, PartialEq)]
pub(super) struct Token {
    pub(super) pieces: Vec<Piece>,
    pub(super) bytes: Bytes,
}

#[derive(Debug, PartialEq)]
pub(super) struct Piece {
    pub(super) kind: PieceKind,
    pub(super) quoted: bool,
}

#[derive(Debug, PartialEq)]
pub(super) enum PieceKind {
    Text(String),
    /// `$name`, `${name[index]}` or `${name:-fallback}`.
    Parameter {
        name: String,
        fallback: Option<String>,
        source: String,
    },
    /// `$(…)`. It is `detached` if the script is not spelled out in the line, and so has no places of its own.
    Substitution {
        script: List,
        source: String,
        bytes: Bytes,
        detached: bool,
    },
    /// `<(…)` or `>(…)`
    Process(List),
    Arithmetic(String),
    /// Any other expansion, as source.
    Other(String),
}

impl Token {
    /// Its text, if that is all there is to it.
    pub(super) fn text(&self) -> Option<&str> {
        match &self.pieces[..] {
            [Piece { kind: PieceKind::Text(text), .. }] => Some(text),
            _ => None,
        }
    }
}

impl Chain {
    pub(super) fn bytes(&self) -> Bytes {
        self.first.bytes.start..self.rest.last().map_or(&self.first, |(_, last)| last).bytes.end
    }
}

impl From<Command> for Pipeline {
    fn from(command: Command) -> Self {
        Self { negated: false, bytes: command.bytes.clone(), commands: vec![command] }
    }
}

/// From the first command of a list to its last.
pub(super) fn extent(list: &[Chain]) -> Bytes {
    list.first().zip(list.last()).map_or(0..0, |(first, last)| first.bytes().start..last.bytes().end)
}
