//! Decides a match without grep, for the plainest expressions on the plainest lines.
//!
//! Starting grep takes longer than the rest of a verdict, and most markers need nothing that dialects disagree on.

use regex::bytes::{Regex, RegexBuilder};

use super::node::RegexNode;

/// No more than the overlap between the parts in which a long line is searched, so no part passes for a whole line.
const LONGEST_LINE: usize = 4096;

pub(crate) struct PlainRegex(Regex);

impl PlainRegex {
    /// `None` for an expression with a word edge, a character outside ASCII, or an anchor anywhere but at its ends.
    pub(crate) fn new(tree: &RegexNode) -> Option<Self> {
        let RegexNode::Sequence(nodes) = tree else { return None };
        let (start, nodes) =
            nodes.strip_prefix(&[RegexNode::Start]).map_or(("", &nodes[..]), |rest| ("^", rest));
        let (end, nodes) = nodes.strip_suffix(&[RegexNode::End]).map_or(("", nodes), |rest| ("$", rest));
        let middle: String = nodes.iter().map(spelled).collect::<Option<_>>()?;
        RegexBuilder::new(&format!("{start}{middle}{end}")).unicode(false).build().ok().map(Self)
    }

    /// `None` where the locale has a say, and for what may be only a part of a long line.
    pub(crate) fn matches(&self, line: &[u8]) -> Option<bool> {
        let is_plain = line.len() <= LONGEST_LINE && line.is_ascii() && !line.contains(&0);
        is_plain.then(|| self.0.is_match(line))
    }
}

/// In the syntax of the regex crate.
fn spelled(node: &RegexNode) -> Option<String> {
    let byte = |character: char| character.is_ascii().then(|| format!("\\x{:02x}", character as u8));
    let group = |nodes: &[RegexNode], between: &str| {
        Some(format!("(?:{})", nodes.iter().map(spelled).collect::<Option<Vec<_>>>()?.join(between)))
    };
    match node {
        RegexNode::Literal(character) => byte(*character),
        RegexNode::Class { negated: true, ranges } if ranges.is_empty() => Some(".".into()),
        RegexNode::Class { negated, ranges } => {
            let range = |&(low, high): &(char, char)| Some(format!("{}-{}", byte(low)?, byte(high)?));
            let members: String = ranges.iter().map(range).collect::<Option<_>>()?;
            Some(format!("[{}{members}]", if *negated { "^" } else { "" }))
        }
        RegexNode::Sequence(nodes) => group(nodes, ""),
        RegexNode::Choice(nodes) => group(nodes, "|"),
        RegexNode::Repeat { node, least, most } => {
            let most = most.map(|most| most.to_string()).unwrap_or_default();
            Some(format!("(?:{}){{{least},{most}}}", spelled(node)?))
        }
        RegexNode::Start | RegexNode::End | RegexNode::WordEdge => None,
    }
}
