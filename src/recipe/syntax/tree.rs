//! The tree that the analysis runs. It is a cut-down form of brush-parser's, and each part knows its bytes in the
//! line.

use std::ops::Range;
use std::rc::Rc;

/// A range of bytes in the line that is being read.
pub(crate) type Bytes = Range<usize>;

pub(crate) type List = Vec<Chain>;

/// Pipelines joined by `&&` and `||`.
pub(crate) struct Chain {
    pub(crate) first: Pipeline,
    pub(crate) rest: Vec<(Connector, Pipeline)>,
    pub(crate) background: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Connector {
    And,
    Or,
}

pub(crate) struct Pipeline {
    pub(crate) negated: bool,
    pub(crate) commands: Vec<Command>,
    pub(crate) bytes: Bytes,
}

pub(crate) struct Command {
    pub(crate) kind: CommandKind,
    pub(crate) redirects: Vec<Redirect>,
    pub(crate) bytes: Bytes,
}

pub(crate) enum CommandKind {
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
    /// A loop whose number of rounds is not known. The list holds its condition and then its body.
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
    /// An arithmetic command, `(( ))`.
    Arithmetic,
}

pub(crate) struct Arm {
    pub(crate) patterns: Vec<Token>,
    pub(crate) body: List,
}

pub(crate) struct Redirect {
    pub(crate) descriptor: i32,
    pub(crate) operator: RedirectOperator,
    pub(crate) target: Token,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum RedirectOperator {
    Read,
    Write,
    Append,
    Duplicate,
    /// `&>` and `&>>` redirect both standard output and standard error.
    Both {
        append: bool,
    },
    HereString,
    HereDocument,
}

/// A word before expansion.
pub(crate) struct Token {
    pub(crate) pieces: Vec<Fragment>,
    pub(crate) bytes: Bytes,
}

pub(crate) struct Fragment {
    pub(crate) kind: FragmentKind,
    pub(crate) quoted: bool,
}

pub(crate) enum FragmentKind {
    Text(String),
    /// `$name`, `${name[index]}` or `${name:-fallback}`.
    Parameter {
        name: String,
        fallback: Option<String>,
        source: String,
    },
    /// A command substitution. It is `detached` if its script is not spelled out in the line, so that the script's
    /// parts have no bytes of their own.
    Substitution {
        script: List,
        source: String,
        bytes: Bytes,
        detached: bool,
    },
    /// A process substitution, `<(…)` or `>(…)`.
    Process(List),
    Arithmetic(String),
    /// Any other expansion is kept as its source text.
    Other(String),
}

impl Token {
    /// Gives the word's text if it is one literal piece.
    pub(crate) fn text(&self) -> Option<&str> {
        match &self.pieces[..] {
            [Fragment { kind: FragmentKind::Text(text), .. }] => Some(text),
            _ => None,
        }
    }
}

impl Chain {
    pub(crate) fn bytes(&self) -> Bytes {
        self.first.bytes.start..self.rest.last().map_or(&self.first, |(_, last)| last).bytes.end
    }
}

impl From<Command> for Pipeline {
    fn from(command: Command) -> Self {
        Self { negated: false, bytes: command.bytes.clone(), commands: vec![command] }
    }
}

/// Gives the bytes from the first command of a list to its last.
pub(crate) fn extent(list: &[Chain]) -> Bytes {
    list.first().zip(list.last()).map_or(0..0, |(first, last)| first.bytes().start..last.bytes().end)
}
