//! Parses and evaluates `$(…)` expressions and make's functions. A value may hold *probes*, which are calls such as
//! `$(shell)` that only the host can answer.

mod builder;
mod evaluation;
pub(crate) mod functions;
mod host;
mod limits;
mod notation;
mod pattern;
pub(crate) mod probe;
mod slice;
pub(crate) mod syntax;
mod temporary;
#[cfg(test)]
mod tests;
mod value;

pub(crate) use builder::ValueBuilder;
pub(crate) use evaluation::{evaluate, references};
pub(crate) use host::Host;
pub(crate) use limits::{MAX_EXPANSION_BYTES, MAX_NESTING, PIECE_BYTES, too_large};
pub(crate) use notation::escape;
pub(crate) use pattern::PercentPattern;
pub(crate) use temporary::Temporary;
pub(crate) use value::{Binding, Call, Extent, Folded, Piece, Value};

/// The `VAR=value`s of a command line.
pub(crate) type Overrides = std::collections::BTreeMap<String, String>;
