//! `--coverage`: which source lines each test's guests have run.

mod folder;
mod lines;

pub(crate) use folder::CoverageFolder;
