//! Shows a run: on the terminal, as JUnit, JSON, GitHub annotations and a web page.
//!
//! No report looks for a cause of its own. Each shows the one diagnosis that `explain` has made.

mod annotations;
mod failures;
mod finished;
mod json;
mod junit;
mod ninja;
mod outputs;
mod page;
mod progress;
mod replacing;
mod reporter;
mod style;
mod summary;
#[cfg(test)]
mod tests;

pub(crate) use ninja::announce;
pub(crate) use outputs::Outputs;
pub(crate) use replacing::ReportKind;
pub(crate) use reporter::Reporter;
