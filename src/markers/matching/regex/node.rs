//! The tree of an expression.

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum RegexNode {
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
    Sequence(Vec<RegexNode>),
    Choice(Vec<RegexNode>),
    Repeat {
        node: Box<RegexNode>,
        least: u32,
        most: Option<u32>,
    },
}

impl RegexNode {
    /// The longest text that every match contains. It may be empty.
    pub(crate) fn needed_text(&self) -> String {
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

    /// Its length once intervals are written out, which is what grep does with them.
    pub(crate) fn size(&self) -> u64 {
        match self {
            Self::Sequence(nodes) | Self::Choice(nodes) => {
                nodes.iter().map(Self::size).fold(0, u64::saturating_add).max(1)
            }
            Self::Repeat { node, least, most } => {
                node.size().saturating_mul(most.unwrap_or(*least).max(1).into())
            }
            _ => 1,
        }
    }

    /// Whether a match can depend on what comes after it.
    pub(crate) fn looks_ahead(&self) -> bool {
        match self {
            Self::End | Self::WordEdge => true,
            Self::Sequence(nodes) | Self::Choice(nodes) => nodes.iter().any(Self::looks_ahead),
            Self::Repeat { node, .. } => node.looks_ahead(),
            Self::Literal(_) | Self::Class { .. } | Self::Start => false,
        }
    }
}
