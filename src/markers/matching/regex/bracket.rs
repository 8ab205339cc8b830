//! Reads bracket expressions.

use super::node::RegexNode;
use super::parser::RegexParser;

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

impl RegexParser<'_> {
    /// From just after the `[` at `start`.
    pub(super) fn bracket(&mut self, start: usize) -> Option<RegexNode> {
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
        if content.starts_with(':') && content.ends_with(':') {
            self.doubt(start);
        }
        self.eat("]").then_some(RegexNode::Class { negated, ranges })
    }

    fn range(&mut self, first: bool) -> Option<(char, char)> {
        let start = self.position();
        let low = self.member()?;
        if low == '-' && !first && !self.rest.starts_with(']') {
            self.doubt(start);
        }
        if low == '\\' {
            self.foreign_escapes.extend(self.rest.chars().next().filter(|letter| "dswtrn".contains(*letter)));
        }
        if self.rest.starts_with("-]") || !self.eat("-") {
            return Some((low, low));
        }
        let high = self.member()?;
        // Other ranges can turn backwards when case is ignored.
        let letters = [('a', 'z'), ('A', 'Z')].iter().any(|&(from, to)| from <= low && high <= to);
        if low > high || !(letters || (low < 'A' && high != '[' && high.is_ascii())) {
            self.doubt(start);
        }
        Some((low, high))
    }

    /// A character, which may be spelled `[.x.]` or `[=x=]`.
    fn member(&mut self) -> Option<char> {
        let start = self.position();
        if !self.eat("[.") && !self.eat("[=") {
            return self.next();
        }
        self.doubt(start);
        self.next().filter(|_| self.eat(".]") || self.eat("=]"))
    }
}
