//! Tests that run in the project itself meet what those before them have built.

use std::collections::BTreeMap;

use crate::run::test::Task;
use crate::support::error::{Error, Result};
use crate::support::folders::{Stamp, read_json, write_json};

/// The files that some other test builds with another recipe, as they are before this one runs.
pub(super) fn contested(task: &Task) -> BTreeMap<&String, Option<Stamp>> {
    task.job.habits.contested.keys().map(|file| (file, Stamp::of(&task.graph.project.join(file)))).collect()
}

/// Fails if make has kept one of those as another test built it. The caller has the only turn.
pub(super) fn check_builds(task: &Task, before: &BTreeMap<&String, Option<Stamp>>) -> Result<()> {
    let path = task.graph.builds_folder().join("in-place.json");
    let mut builders: BTreeMap<String, (String, String)> = read_json(&path).unwrap_or_default();
    let mut kept = None;
    for (file, stamp) in contested(task) {
        let recipe = &task.job.habits.contested[file];
        if stamp != before[file] {
            builders.insert(file.clone(), (task.job.target.clone(), recipe.clone()));
        } else if let Some((test, _)) = builders.get(file).filter(|(_, theirs)| theirs != recipe) {
            kept = Some(format!("it ran in the real tree, and make kept {file} as {test} had built it"));
        }
    }
    write_json(&path, &builders)?;
    kept.map_or(Ok(()), |kept| Err(Error::new(kept).remedy("give each of the two its own build folder")))
}
