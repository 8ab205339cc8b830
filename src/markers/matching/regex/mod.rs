//! Reads grep's regular expressions well enough to know what a match must contain, and to make one up.
//!
//! What it reads without a doubt is certainly valid to grep, and means the same on ASCII text. The rest is a guess.

mod bracket;
mod decide;
mod node;
mod parser;

pub(super) use decide::PlainRegex;
pub(crate) use node::RegexNode;
pub(crate) use parser::{ParsedRegex, RegexDialect, read};
