//! Tests that run in the project itself meet what those before them have built. make would keep a file that another
//! test built in its own way, so such a file is removed first.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::run::test::Test;
use crate::support::error::Result;
use crate::support::folders::{Stamp, read_json, remove, write_json};

/// The files that some other test builds with another recipe. The caller has the only turn.
pub(super) struct ContestedFiles<'a> {
    test: &'a Test,
    /// For each that this run has built in the project, the digest of its recipe and the stamp that it got.
    built: BTreeMap<String, (String, Option<Stamp>)>,
    before: BTreeMap<&'a String, Option<Stamp>>,
}

fn list(test: &Test) -> PathBuf {
    test.graph.builds_folder().join("in-place.json")
}

impl<'a> ContestedFiles<'a> {
    pub(super) fn clear_for(test: &'a Test) -> Result<Self> {
        let mut files =
            Self { test, built: read_json(&list(test)).unwrap_or_default(), before: BTreeMap::new() };
        for (file, recipe) in &test.job.hints.contested {
            let path = test.graph.project.join(file);
            let is_anothers = |(theirs, stamp): &(String, _)| theirs != recipe && *stamp == Stamp::of(&path);
            if path.is_file() && files.built.get(file).is_some_and(is_anothers) {
                remove(&path)?;
            }
            files.before.insert(file, Stamp::of(&path));
        }
        Ok(files)
    }

    pub(super) fn note_builds(mut self) -> Result<()> {
        for (file, recipe) in &self.test.job.hints.contested {
            let stamp = Stamp::of(&self.test.graph.project.join(file));
            if stamp != self.before[file] {
                self.built.insert(file.clone(), (recipe.clone(), stamp));
            }
        }
        write_json(&list(self.test), &self.built)
    }
}
