//! Reads the plain part of grep's regular expressions: enough to know what a match must contain, and to make one up.
//!
//! It never decides a match. What it reads is certainly valid to grep; anything odd is left for grep to confirm.

const MAX_DEPTH: usize = 40;
/// grep's limit for an interval.
const MAX_REPEAT: u32 = 32767;
const CLASSES: &[(&str, &[(char, char)])] = &[
    ("alpha", &[('a', 'z'), ('A', 'Z')]),
    ("digit", &[('0', '9')]),
    ("alnum", &[('a', 'z'), ('A', 'Z'), ('0', '9')]),
    ("upper", &[('A', 'Z')]),
    ("lower", &[('a', 'z')]),
    ("xdigit", &[('0', '9'), ('a', 'f'), ('A', 'F')]),
    ("space", &[(' ', ' '), ('\t', '\r')]),
    ("blank", &[(' ', ' '), ('\t', '\t')]),
    ("punct", &[('!', '/'), (':', '@'), ('[', '`'), ('{', '~')]),
    ("print", &[(' ', '~')]),
    ("graph", &[('!', '~')]),
    ("cntrl", &[('\0', '\x1f'), ('\x7f', '\x7f')]),
];
const WORD: &[(char, char)] = &[('a', 'z'), ('A', 'Z'), ('0', '9'), ('_', '_')];
const SPACE: &[(char, char)] = &[(' ', ' '), ('\t', '\r')];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Dialect {
    Extended,
    Basic,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Node {
    Literal(char),
    /// Named classes list only their ASCII members.
    Class {
        negated: bool,
        ranges: Vec<(char, char)>,
    },
    Start,
    End,
    /// `\b`, `\B`, `\<` or `\>`.
    WordEdge,
    Sequence(Vec<Node>),
    Choice(Vec<Node>),
    Repeat {
        node: Box<Node>,
        least: u32,
        most: Option<u32>,
    },
}

/// The error is the byte at which the expression stops being plain.
pub(super) fn read(text: &str, dialect: Dialect) -> Result<Node, usize> {
    Reader { text, rest: text, dialect }.choice(0)
}

impl Node {
    /// The longest text that every match contains. It may be empty.
    pub(super) fn needed_text(&self) -> String {
        match self {
            Self::Literal(character) => character.to_string(),
            Self::Repeat { node, least: 1.., .. } => node.needed_text(),
            Self::Sequence(nodes) => nodes
                .chunk_by(|left, right| matches!((left, right), (Self::Literal(_), Self::Literal(_))))
                .map(|run| run.iter().map(Self::needed_text).collect::<String>())
                .max_by_key(String::len)
                .unwrap_or_default(),
            _ => String::new(),
        }
    }

    /// Whether a match can depend on what comes after it.
    pub(super) fn looks_ahead(&self) -> bool {
        match self {
            Self::End | Self::WordEdge => true,
            Self::Sequence(nodes) | Self::Choice(nodes) => nodes.iter().any(Self::looks_ahead),
            Self::Repeat { node, .. } => node.looks_ahead(),
            Self::Literal(_) | Self::Class { .. } | Self::Start => false,
        }
    }
}

struct Reader<'a> {
    text: &'a str,
    rest: &'a str,
    dialect: Dialect,
}

impl<'a> Reader<'a> {
    fn position(&self) -> usize {
        self.text.len() - self.rest.len()
    }

    fn next(&mut self) -> Option<char> {
        let character = self.rest.chars().next()?;
        self.rest = &self.rest[character.len_utf8()..];
        Some(character)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    /// What follows one of `(){}|+?`, which the basic dialect spells with a backslash.
    fn after_operator(&self, operator: char) -> Option<&'a str> {
        match self.dialect {
            Dialect::Extended => self.rest.strip_prefix(operator),
            Dialect::Basic => self.rest.strip_prefix('\\')?.strip_prefix(operator),
        }
    }

    fn eat_operator(&mut self, operator: char) -> bool {
        self.after_operator(operator).map(|rest| self.rest = rest).is_some()
    }

    fn at_branch_end(&self) -> bool {
        self.rest.is_empty() || self.after_operator('|').or(self.after_operator(')')).is_some()
    }

    fn choice(&mut self, depth: usize) -> Result<Node, usize> {
        let mut branches = vec![self.sequence(depth)?];
        while self.eat_operator('|') {
            branches.push(self.sequence(depth)?);
        }
        if depth == 0 && !self.rest.is_empty() {
            return Err(self.position());
        }
        Ok(if branches.len() == 1 { branches.remove(0) } else { Node::Choice(branches) })
    }

    fn sequence(&mut self, depth: usize) -> Result<Node, usize> {
        let mut nodes = Vec::new();
        while !self.at_branch_end() {
            let atom = self.atom(depth, nodes.is_empty())?;
            let start = self.position();
            nodes.push(match self.repetition()? {
                None => atom,
                Some(_) if matches!(atom, Node::Start | Node::End | Node::WordEdge) => return Err(start),
                Some((least, most)) => Node::Repeat { node: Box::new(atom), least, most },
            });
        }
        Ok(Node::Sequence(nodes))
    }

    fn repetition(&mut self) -> Result<Option<(u32, Option<u32>)>, usize> {
        let start = self.position();
        Ok(Some(match () {
            () if self.eat("*") => (0, None),
            () if self.eat_operator('+') => (1, None),
            () if self.eat_operator('?') => (0, Some(1)),
            () if self.eat_operator('{') => self.interval().ok_or(start)?,
            () => return Ok(None),
        }))
    }

    fn interval(&mut self) -> Option<(u32, Option<u32>)> {
        let first = self.number();
        let (least, most) = if self.eat(",") { (first.unwrap_or(0), self.number()) } else { (first?, first) };
        let valid = (least..=MAX_REPEAT).contains(&most.unwrap_or(least));
        (valid && self.eat_operator('}')).then_some((least, most))
    }

    fn number(&mut self) -> Option<u32> {
        let (digits, rest) = self.rest.split_at(self.rest.bytes().take_while(u8::is_ascii_digit).count());
        let number = digits.parse().ok()?;
        self.rest = rest;
        Some(number)
    }

    fn atom(&mut self, depth: usize, first: bool) -> Result<Node, usize> {
        let start = self.position();
        if self.repetition()?.is_some() {
            return Err(start);
        }
        if self.eat_operator('(') {
            let group = if depth < MAX_DEPTH { self.choice(depth + 1)? } else { return Err(start) };
            return if self.eat_operator(')') { Ok(group) } else { Err(start) };
        }
        let extended = self.dialect == Dialect::Extended;
        match self.next().ok_or(start)? {
            '.' => Ok(Node::Class { negated: true, ranges: Vec::new() }),
            '[' => self.bracket().ok_or(start),
            '\\' => self.escape().ok_or(start),
            '^' if extended || first => Ok(Node::Start),
            '$' if extended || self.at_branch_end() => Ok(Node::End),
            // grep's two matchers read this one differently.
            '$' if self.rest.starts_with([')', '|']) => Err(start),
            character => Ok(Node::Literal(character)),
        }
    }

    fn escape(&mut self) -> Option<Node> {
        let character = self.next()?;
        let class = |ranges: &[_]| Node::Class { negated: character.is_uppercase(), ranges: ranges.to_vec() };
        match character {
            'w' | 'W' => Some(class(WORD)),
            's' | 'S' => Some(class(SPACE)),
            'b' | 'B' | '<' | '>' => Some(Node::WordEdge),
            '1'..='9' | '`' | '\'' => None,
            '}' if self.dialect == Dialect::Basic => None,
            _ => Some(Node::Literal(character)),
        }
    }

    fn bracket(&mut self) -> Option<Node> {
        let negated = self.eat("^");
        let content = self.rest;
        let mut ranges = Vec::new();
        while ranges.is_empty() || !self.rest.starts_with(']') {
            if self.eat("[:") {
                let (name, rest) = self.rest.split_once(":]")?;
                ranges.extend_from_slice(CLASSES.iter().find(|class| class.0 == name)?.1);
                self.rest = rest;
            } else {
                ranges.push(self.range(ranges.is_empty())?);
            }
        }
        // grep takes `[:alpha:]` for a slip.
        let content = &content[..content.len() - self.rest.len()];
        let slip = content.starts_with(':') && content.ends_with(':');
        (!slip && self.eat("]")).then_some(Node::Class { negated, ranges })
    }

    fn range(&mut self, first: bool) -> Option<(char, char)> {
        let low = self.next()?;
        let collating = low == '[' && self.rest.starts_with(['.', '=']);
        if collating || (low == '-' && !first && !self.rest.starts_with(']')) {
            return None;
        }
        if self.rest.starts_with("-]") || !self.eat("-") {
            return Some((low, low));
        }
        let high = self.next()?;
        // Other ranges can turn backwards when case is ignored.
        let letters = [('a', 'z'), ('A', 'Z')].iter().any(|&(from, to)| from <= low && high <= to);
        let plain = letters || (low < 'A' && high != '[' && high.is_ascii());
        (plain && low <= high).then_some((low, high))
    }
}
