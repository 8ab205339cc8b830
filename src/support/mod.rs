//! Errors, files and printing.

pub(crate) mod clock;
pub(crate) mod error;
pub(crate) mod files;
pub(crate) mod folders;
pub(crate) mod iterators;
pub(crate) mod output;
pub(crate) mod stack;
pub(crate) mod text;
