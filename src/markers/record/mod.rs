//! Makes a marker set from what several boots of one guest had in common.

mod printed;
mod signs;
#[cfg(test)]
mod tests;
mod writer;

pub(crate) use printed::{RecordedBoot, vary};
pub(crate) use writer::{FittingSets, addition_text, common_prompt, marker_text, timeout_line};
