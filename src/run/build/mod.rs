//! The steps that tests share, which are built once in the project itself.

pub(crate) mod changes;
pub(crate) mod image;
