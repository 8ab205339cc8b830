//! What becomes of a run's verdicts: their explanation, the evidence that records them and the reports that show them.

pub(crate) mod coverage;
pub(crate) mod evidence;
pub(crate) mod explain;
pub(crate) mod report;
mod sources;
