//! The texts that are made up for one assertion alone.

use super::remark::Remark;

pub(super) struct TextSample {
    /// What is special about it, to follow "with".
    pub(super) change: String,
    pub(super) text: String,
    pub(super) holds: bool,
}

/// What the gate makes of one assertion that reads a text of its own: on cases, or a measure.
#[derive(Default)]
pub(super) struct Trial {
    /// The first is the accepted one. There is none if there is a defect.
    pub(super) samples: Vec<TextSample>,
    pub(super) defects: Vec<Remark>,
    pub(super) oddities: Vec<Remark>,
    /// The set's witnesses that one of the rules matches.
    pub(super) witnesses: Vec<String>,
}
