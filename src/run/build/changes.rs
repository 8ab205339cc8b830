//! What a run changes in the project itself, and on whose behalf.
//!
//! A test must meet the tree as it stood when the run began, plus what its own prerequisites made. So each build in
//! the tree is watched, and a test's view undoes whatever was done for others, or was built on that.

mod originals;
mod readings;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

pub(crate) use originals::Originals;
pub(crate) use readings::Readings;
use serde::{Deserialize, Serialize};

use crate::host::view::{View, walk};
use crate::run::record::Mishap;
use crate::run::test::Graph;
use crate::support::error::{Context, Result};
use crate::support::folders::Stamp;

/// What stands at a path.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum PathContent {
    Absent,
    Folder,
    File(Stamp),
}

/// Every path of a project, relative to it.
pub(crate) struct Snapshot(BTreeMap<PathBuf, PathContent>);

impl Snapshot {
    pub(crate) fn of(project: &Path) -> Self {
        let entries = walk(project).filter_map(|found| {
            let entry = if found.file_type().is_dir() {
                PathContent::Folder
            } else {
                PathContent::File(Stamp::new(&fs::symlink_metadata(found.path()).ok()?))
            };
            // JSON has no form for a name that is not UTF-8.
            let name = found.path().strip_prefix(project).ok()?.to_str()?;
            Some((name.into(), entry))
        });
        Self(entries.collect())
    }

    fn at(&self, path: &Path) -> &PathContent {
        self.0.get(path).unwrap_or(&PathContent::Absent)
    }
}

/// One run of make, or of a test, in the project itself.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct RealTreeRun {
    /// The index of the segment that was built.
    pub(crate) segment: Option<usize>,
    /// The tests that it was for.
    pub(crate) tests: BTreeSet<String>,
    /// Each path that was created, changed or removed, with what stood there before.
    written: BTreeMap<PathBuf, PathContent>,
    /// The files of earlier changes that it opened.
    pub(crate) opened: BTreeSet<PathBuf>,
    /// It ran a phony target, which may have found its work done by another's without opening anything.
    pub(crate) ran_phony: bool,
    /// For a test that ran in the project: its [contested](crate::derive::plan::Habits::contested) files.
    pub(crate) recipes: BTreeMap<String, String>,
    /// The build's failure, and the log that shows it.
    pub(crate) fault: Option<(Mishap, PathBuf)>,
}

impl RealTreeRun {
    pub(crate) fn between(before: &Snapshot, after: &Snapshot, tests: BTreeSet<String>) -> Self {
        let paths = before.0.keys().chain(after.0.keys());
        let changed = paths.filter(|path| before.at(path) != after.at(path));
        let written = changed.map(|path| (path.clone(), before.at(path).clone())).collect();
        Self { tests, written, ..Self::default() }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.written.is_empty()
    }

    /// The caller has the only turn, so no one reads meanwhile.
    pub(crate) fn record(&self, graph: &Graph) -> Result<()> {
        let path = graph.changes_file();
        let line = serde_json::to_string(self).cannot("write", &path)? + "\n";
        let file = File::options().append(true).create(true).open(&path);
        file.and_then(|mut file| file.write_all(line.as_bytes())).cannot("write", &path)
    }

    /// Whether it opened or wrote one of these paths, or anything inside one.
    fn relies_on(&self, paths: &BTreeSet<&Path>) -> bool {
        let touched = self.written.keys().chain(&self.opened);
        touched.flat_map(|path| path.ancestors()).any(|path| paths.contains(path))
    }
}

/// The changes of this run, in order.
pub(crate) struct Changes(pub(crate) Vec<RealTreeRun>);

impl Changes {
    pub(crate) fn of(graph: &Graph) -> Result<Self> {
        let path = graph.changes_file();
        let text = if path.exists() { fs::read(&path).cannot("read", &path)? } else { Vec::new() };
        let changes = serde_json::Deserializer::from_slice(&text).into_iter().collect::<Result<_, _>>();
        changes.map(Self).cannot("read", &path)
    }

    /// The failure of a build that this test needs.
    pub(crate) fn fault_of(&self, test: &str) -> Option<&(Mishap, PathBuf)> {
        self.0.iter().filter(|change| change.tests.contains(test)).find_map(|change| change.fault.as_ref())
    }

    /// A file that the test which made the `own` change has left as an earlier test built it, by another recipe.
    pub(crate) fn foreign_build<'a>(&'a self, own: &'a RealTreeRun) -> Option<(&'a String, &'a String)> {
        own.recipes.iter().find_map(|(file, recipe)| {
            let has_written = |change: &&RealTreeRun| change.written.contains_key(Path::new(file));
            let last = self.0.iter().chain([own]).rfind(has_written)?;
            last.recipes.get(file).filter(|theirs| *theirs != recipe)?;
            Some((file, last.tests.first()?))
        })
    }

    pub(crate) fn hidden_from(&self, test: &str) -> Hidden {
        let is_own = |change: &&RealTreeRun| change.tests.contains(test);
        let sound = self.count_sound(test);
        let mut paths = BTreeMap::new();
        for (path, before) in self.undone(test, sound).flat_map(|change| &change.written) {
            paths.entry(path.clone()).or_insert_with(|| before.clone());
        }
        let after_others = self.0.iter().skip_while(|change| is_own(change) || change.is_empty());
        let rebuilds = self.0[sound..].iter().any(|change| is_own(&change))
            || after_others.filter(is_own).any(|change| change.ran_phony);
        Hidden { paths, rebuilds }
    }

    /// How many changes, from the first, hold none of the test's own that relies on one that is undone.
    fn count_sound(&self, test: &str) -> usize {
        let mut sound = self.0.len();
        loop {
            let undone = self.undone(test, sound).flat_map(|change| change.written.keys());
            let undone = undone.map(PathBuf::as_path).collect();
            let is_spoilt = |change: &RealTreeRun| change.tests.contains(test) && change.relies_on(&undone);
            match self.0[..sound].iter().position(is_spoilt) {
                Some(spoilt) => sound = spoilt,
                None => return sound,
            }
        }
    }

    /// The changes for other tests, and the test's own that follow the `sound` ones.
    fn undone(&self, test: &str, sound: usize) -> impl Iterator<Item = &RealTreeRun> {
        let others = self.0[..sound].iter().filter(move |change| !change.tests.contains(test));
        others.chain(&self.0[sound..])
    }
}

/// What one test's view must not show of this run's changes.
pub(crate) struct Hidden {
    /// Each path, with what must stand there instead.
    paths: BTreeMap<PathBuf, PathContent>,
    /// Some of the test's own builds cannot be trusted, so make must take none of them as made.
    pub(crate) rebuilds: bool,
}

impl Hidden {
    pub(crate) fn undo(&self, graph: &Graph, view: &View) -> Result<()> {
        // What a folder holds goes before the folder, and comes back after it.
        for path in self.paths.keys().rev().filter_map(|path| view.private(path)) {
            // A folder stays if something of the test's own lies in it.
            let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir(&path));
        }
        let originals = Originals::of(graph)?;
        for (name, entry) in self.paths.iter().filter(|(_, entry)| **entry != PathContent::Absent) {
            let Some(path) = view.private(name).filter(|path| !path.exists()) else { continue };
            match entry {
                PathContent::File(stamp) => originals.restore(name, stamp, &path)?,
                _ => fs::create_dir(&path).cannot("create", &path)?,
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn change(tests: &[&str], written: &[&str]) -> RealTreeRun {
        let tests = tests.iter().map(|test| test.to_string()).collect();
        let written = written.iter().map(|path| (path.into(), PathContent::Absent)).collect();
        RealTreeRun { tests, written, ..RealTreeRun::default() }
    }

    #[test]
    fn a_test_sees_its_own_builds_unless_they_rely_on_those_of_another() {
        let changes = Changes(vec![
            change(&["a", "b", "c", "d", "e"], &["kernel"]),
            change(&["a"], &["out", "out/a"]),
            change(&["b"], &["b", "stage"]),
            change(&["c"], &["stage"]),
            RealTreeRun { opened: ["b".into()].into(), ..change(&["d"], &["d"]) },
            change(&["e"], &["e", "e/image"]),
        ]);
        let hidden = |test| {
            let Hidden { paths, rebuilds } = changes.hidden_from(test);
            (Vec::from_iter(paths.keys().map(|path| path.display().to_string())).join(" "), rebuilds)
        };
        assert_eq!(hidden("a"), ("b d e e/image stage".into(), false));
        assert_eq!(hidden("e"), ("b d out out/a stage".into(), false));
        for test in ["b", "c", "d"] {
            assert_eq!(hidden(test), ("b d e e/image out out/a stage".into(), true));
        }
    }
}
