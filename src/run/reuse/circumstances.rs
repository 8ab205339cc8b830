//! All that a script may take a time limit from. A replay that ends at once would meet any limit, so it is allowed
//! only where none of this has changed since the script passed. Any other replay lasts as long as its boot did.

use std::collections::BTreeMap;

use crate::host::view::walk;
use crate::run::machine::stand_in::is_bookkeeping;
use crate::run::test::Test;
use crate::run::test::locks::{self, Mode};
use crate::suite::is_a_tools_note;
use crate::support::error::Result;
use crate::support::files;
use crate::support::folders::{read_json, write_json_afresh};

/// A digest of the test's command, its variables, the environment and the project's files.
pub(crate) fn circumstances(test: &Test) -> Result<String> {
    let environment =
        BTreeMap::from_iter(std::env::vars_os().filter(|(name, _)| !is_bookkeeping(&name.to_string_lossy())));
    let own = (&test.job.work, test.variables(), test.command_timeout());
    Ok(files::sha256(format!("{own:?} {environment:?} {}", tree(test)?)))
}

/// The first test that asks works it out for the others.
fn tree(test: &Test) -> Result<String> {
    let known = test.graph.builds_folder().join("tree.json");
    let _first = locks::take(&known.with_extension("lock"), Mode::Exclusive)?;
    read_json(&known).or_else(|_| {
        let cache = test.setup.policy.cache.as_ref();
        let entries = test.setup.tree.places().flat_map(|place| {
            let inner =
                walk(place).filter(|entry| !entry.file_type().is_dir()).map(walkdir::DirEntry::into_path);
            let inner = inner.filter(move |path| !path.strip_prefix(place).is_ok_and(is_a_tools_note));
            inner.chain(place.is_file().then(|| place.clone()))
        });
        let entries = entries.filter(|path| cache.is_none_or(|cache| !path.starts_with(cache)));
        let stamps = BTreeMap::from_iter(entries.map(|path| {
            // A run empties its reports as it starts, and the date of an empty file says nothing.
            let file = path.metadata().ok().filter(|file| file.len() > 0);
            (path, file.map(|file| (file.len(), file.modified().ok())))
        }));
        let digest = files::sha256(format!("{stamps:?}"));
        write_json_afresh(&known, &digest).map(|()| digest)
    })
}
