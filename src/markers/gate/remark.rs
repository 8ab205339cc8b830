//! One thing that the gate has to say about a set.

use crate::markers::set::MarkerSet;
use crate::support::error::Location;

pub(super) const ASK_FOR_WITNESS: &str = "if a real boot can print such a line, give it as `witness 'LINE'`";

#[derive(Clone, Debug)]
pub(crate) struct Remark {
    pub(crate) location: Location,
    pub(crate) message: String,
    pub(crate) remedy: Option<&'static str>,
}

impl Remark {
    pub(super) fn on(
        set: &MarkerSet,
        index: usize,
        finding: impl AsRef<str>,
        remedy: Option<&'static str>,
    ) -> Self {
        let message = format!("`{}` {}", set.assertions[index].directive, finding.as_ref());
        Self { location: set.location(index), message, remedy }
    }
}
