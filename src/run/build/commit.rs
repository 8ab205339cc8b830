//! Gives the project what the shared builds made, so that the next run and the user's next `make` find it there.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::sharing::{Builder, LAYER_LIST};
use crate::host::view::{Layer, apply};
use crate::run::test::LAYER_FILE;
use crate::run::test::locks::{self, Mode};
use crate::support::error::{Context, Result};
use crate::support::folders::{empty_folder, read_json, remove};

/// In a layer's folder, once the project has it.
const DONE: &str = "committed";

/// Gives the project each layer that it can take, and returns the folders of all that it has.
pub(super) fn commit(builder: &Builder<'_>, have_tests_ended: bool) -> Result<BTreeSet<PathBuf>> {
    let list = fs::read(builder.folder.join(LAYER_LIST)).unwrap_or_default();
    let list = serde_json::Deserializer::from_slice(&list).into_iter::<(PathBuf, Vec<PathBuf>)>().flatten();
    let (mut committed, mut writers) = (BTreeSet::new(), HashMap::<PathBuf, PathBuf>::new());
    // A layer that the project had before this call lies below every later one.
    let mut earlier = BTreeSet::new();
    let staging = builder.graph.builds_folder().join("staging");
    for (folder, below) in list {
        let layer: Layer = read_json(&folder.join(LAYER_FILE))?;
        let files = Vec::from_iter(layer.changes.iter().filter(|change| !change.is_a_folder()));
        // Two builds that did not see each other would mix, and a file that the user has just saved would be lost.
        let is_free = |path: &Path| match writers.get(path) {
            Some(writer) if below.contains(writer) => true,
            Some(writer) if !earlier.contains(writer) => false,
            Some(writer) => changed_at(path) <= changed_at(&writer.join(DONE)),
            None => changed_at(path).is_none_or(|moment| moment < builder.setup.started),
        };
        if folder.join(DONE).exists() {
            earlier.insert(folder.clone());
        } else {
            let fits = !layer.names_its_copy
                && (have_tests_ended || layer.intermediates.is_empty())
                && below.iter().all(|folder| committed.contains(folder))
                && files.iter().all(|change| is_free(&change.path));
            // A checkout that cannot be written to only costs the next run the same build.
            let kept = Vec::from_iter(
                layer.changes.iter().filter(|change| !layer.intermediates.contains(&change.path)),
            );
            let make = || empty_folder(&staging).and_then(|()| apply(&kept, Path::to_owned, Some(&staging)));
            if !fits || make().is_err() || fs::write(folder.join(DONE), "").is_err() {
                continue;
            }
        }
        writers.extend(files.iter().map(|change| (change.path.clone(), folder.clone())));
        committed.insert(folder);
    }
    remove(&staging).map(|()| committed)
}

/// In milliseconds since the epoch.
fn changed_at(path: &Path) -> Option<u64> {
    let file = path.symlink_metadata().ok()?;
    u64::try_from(file.ctime() * 1000 + file.ctime_nsec() / 1_000_000).ok()
}

/// Once no test is left to see it.
pub(crate) fn commit_the_rest(builder: &Builder<'_>) -> Result<()> {
    builder.in_use.lock().cannot("lock", &builder.folder)?;
    let _turn = locks::turn(builder.graph, Mode::Exclusive)?;
    commit(builder, true).and_then(|_| remove(&builder.folder))
}
