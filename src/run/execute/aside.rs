//! Keeps the logs of a failed run while another run shows whether that failure counts.

use std::fs;
use std::path::PathBuf;

use crate::run::test::{Test, attempt_folder};
use crate::support::error::{Context, Result};
use crate::support::folders::remove;

pub(super) struct SetAside {
    folder: PathBuf,
    aside: PathBuf,
}

impl SetAside {
    pub(super) fn new(test: &Test, number: u32) -> Result<Self> {
        let folder = test.file(&attempt_folder(number));
        let aside = folder.with_extension("aside");
        fs::rename(&folder, &aside).cannot("move", &folder).map(|()| Self { folder, aside })
    }

    pub(super) fn put_back(self) -> Result<()> {
        remove(&self.folder)?;
        fs::rename(&self.aside, &self.folder).cannot("move", &self.aside)
    }

    pub(super) fn discard(self) -> Result<()> {
        remove(&self.aside)
    }
}
