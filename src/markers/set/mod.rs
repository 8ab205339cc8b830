//! What a marker set says.

mod echo;
mod parts;
mod places;
mod whole;

pub(crate) use echo::Echo;
pub(crate) use parts::{
    Action, Assertion, Check, Checkpoint, Deadline, Enter, Input, LogSelector, Marker, OutputStep, Relation,
    Sense,
};
pub(crate) use places::Places;
pub(crate) use whole::MarkerSet;
