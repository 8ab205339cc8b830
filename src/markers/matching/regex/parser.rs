//! Parses an expression of either dialect.

use super::node::RegexNode;

const MAX_DEPTH: usize = 40;
/// Repetitions of one atom, as in `a{2}{3}`.
const MAX_STACKED: usize = 4;
/// grep's limit for an interval.
const MAX_REPEAT: u32 = 32767;
/// The longest group that a back-reference is taken to repeat.
const MAX_REFERRED_BYTES: usize = 64;
const WORD: &[(char, char)] = &[('a', 'z'), ('A', 'Z'), ('0', '9'), ('_', '_')];
const SPACE: &[(char, char)] = &[(' ', ' '), ('\t', '\r')];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum RegexDialect {
    Extended,
    Basic,
}

pub(crate) struct ParsedRegex {
    pub(crate) tree: RegexNode,
    /// The first byte that grep may reject, or read otherwise.
    pub(crate) doubt: Option<usize>,
    /// The letters after a backslash that mean something in other dialects, such as the `d` of `\d`.
    pub(crate) foreign_escapes: Vec<char>,
    /// How many groups it has.
    pub(crate) groups: usize,
}

pub(crate) fn read(text: &str, dialect: RegexDialect) -> ParsedRegex {
    let mut reader = RegexParser {
        text,
        rest: text,
        dialect,
        doubt: None,
        foreign_escapes: Vec::new(),
        groups: Vec::new(),
    };
    let tree = reader.choice(0);
    ParsedRegex {
        tree,
        doubt: reader.doubt,
        foreign_escapes: reader.foreign_escapes,
        groups: reader.groups.len(),
    }
}

impl ParsedRegex {
    pub(crate) fn certain(self) -> Option<RegexNode> {
        self.doubt.is_none().then_some(self.tree)
    }
}

pub(super) struct RegexParser<'a> {
    text: &'a str,
    pub(super) rest: &'a str,
    dialect: RegexDialect,
    doubt: Option<usize>,
    pub(super) foreign_escapes: Vec<char>,
    /// In the order of their opening; `None` for one that a back-reference cannot stand for.
    groups: Vec<Option<RegexNode>>,
}

impl<'a> RegexParser<'a> {
    pub(super) fn position(&self) -> usize {
        self.text.len() - self.rest.len()
    }

    pub(super) fn doubt(&mut self, byte: usize) {
        self.doubt.get_or_insert(byte);
    }

    pub(super) fn next(&mut self) -> Option<char> {
        let character = self.rest.chars().next()?;
        self.rest = &self.rest[character.len_utf8()..];
        Some(character)
    }

    pub(super) fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    /// What follows one of `(){}|+?`, which the basic dialect spells with a backslash.
    fn after_operator(&self, operator: char) -> Option<&'a str> {
        match self.dialect {
            RegexDialect::Extended => self.rest.strip_prefix(operator),
            RegexDialect::Basic => self.rest.strip_prefix('\\')?.strip_prefix(operator),
        }
    }

    fn eat_operator(&mut self, operator: char) -> bool {
        self.after_operator(operator).map(|rest| self.rest = rest).is_some()
    }

    fn at_branch_end(&self) -> bool {
        self.rest.is_empty() || self.after_operator('|').or(self.after_operator(')')).is_some()
    }

    fn choice(&mut self, depth: usize) -> RegexNode {
        let mut branches = vec![self.sequence(depth)];
        while self.eat_operator('|') {
            branches.push(self.sequence(depth));
        }
        if branches.len() == 1 { branches.remove(0) } else { RegexNode::Choice(branches) }
    }

    fn sequence(&mut self, depth: usize) -> RegexNode {
        let mut nodes = Vec::new();
        loop {
            let start = self.position();
            if depth == 0 && self.eat_operator(')') {
                self.doubt(start);
                nodes.push(RegexNode::Literal(')'));
            } else if self.at_branch_end() {
                return RegexNode::Sequence(nodes);
            } else {
                let atom = self.atom(depth, nodes.is_empty());
                nodes.push(self.repeated(atom));
            }
        }
    }

    fn repeated(&mut self, mut node: RegexNode) -> RegexNode {
        let mut odd = matches!(node, RegexNode::Start | RegexNode::End | RegexNode::WordEdge);
        for _ in 0..MAX_STACKED {
            let start = self.position();
            let Some((least, most)) = self.repetition() else { break };
            if std::mem::replace(&mut odd, true) {
                self.doubt(start);
            }
            node = RegexNode::Repeat { node: Box::new(node), least, most };
        }
        node
    }

    fn repetition(&mut self) -> Option<(u32, Option<u32>)> {
        let (start, rest) = (self.position(), self.rest);
        match () {
            () if self.eat("*") => Some((0, None)),
            () if self.eat_operator('+') => Some((1, None)),
            () if self.eat_operator('?') => Some((0, Some(1))),
            () if self.eat_operator('{') => self.interval().or_else(|| {
                self.doubt(start);
                self.rest = rest;
                None
            }),
            () => None,
        }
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

    fn atom(&mut self, depth: usize, first: bool) -> RegexNode {
        let start = self.position();
        let extended = self.dialect == RegexDialect::Extended;
        let star = self.rest.starts_with('*');
        if self.repetition().is_some() {
            self.doubt(start);
            return if star && !extended { RegexNode::Literal('*') } else { RegexNode::Sequence(Vec::new()) };
        }
        let atom = if self.eat_operator('(') {
            self.group(start, depth)
        } else {
            match self.next() {
                Some('.') => Some(RegexNode::Class { negated: true, ranges: Vec::new() }),
                Some('[') => self.bracket(start),
                Some('\\') => self.escape(start),
                Some('^') if extended || first => Some(RegexNode::Start),
                Some('$') if extended || self.at_branch_end() => Some(RegexNode::End),
                // grep's two matchers read this one differently.
                Some('$') if self.rest.starts_with([')', '|']) => None,
                character => character.map(RegexNode::Literal),
            }
        };
        atom.unwrap_or_else(|| {
            self.doubt(start);
            RegexNode::Sequence(Vec::new())
        })
    }

    fn group(&mut self, start: usize, depth: usize) -> Option<RegexNode> {
        let number = self.groups.len();
        self.groups.push(None);
        let group = (depth < MAX_DEPTH).then(|| self.choice(depth + 1))?;
        if self.doubt.is_none() && self.position() - start <= MAX_REFERRED_BYTES {
            self.groups[number] = Some(group.clone());
        }
        self.eat_operator(')').then_some(group)
    }

    fn escape(&mut self, start: usize) -> Option<RegexNode> {
        let character = self.next()?;
        let class =
            |ranges: &[_]| RegexNode::Class { negated: character.is_uppercase(), ranges: ranges.to_vec() };
        match character {
            'w' | 'W' => Some(class(WORD)),
            's' | 'S' => Some(class(SPACE)),
            'b' | 'B' | '<' | '>' => Some(RegexNode::WordEdge),
            '1'..='9' => {
                self.doubt(start);
                self.groups.get(character as usize - '1' as usize)?.clone()
            }
            '`' | '\'' => None,
            '}' if self.dialect == RegexDialect::Basic => None,
            _ => {
                self.foreign_escapes.extend(character.is_ascii_alphanumeric().then_some(character));
                Some(RegexNode::Literal(character))
            }
        }
    }
}
