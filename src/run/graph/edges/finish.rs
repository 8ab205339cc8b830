//! The last edge: what would change the real tree under the other tests.

use super::{boot, verdict};
use crate::host::view::Scratch;
use crate::run::build::{Builder, commit_the_rest};
use crate::run::test::{Graph, Setup, Test};
use crate::support::error::Result;
use crate::support::folders::{entries, read_json, remove};

pub(super) fn edge(graph: &Graph) -> Result<()> {
    let setup: Setup = read_json(&graph.setup_file())?;
    let mut deferred = Vec::from_iter(entries(&graph.deferred_folder()).map(|entry| entry.file_name()));
    deferred.sort();
    for slug in deferred {
        let (test, note) = (Test::load(graph, &slug.to_string_lossy())?, graph.deferred_folder().join(slug));
        boot::deferred(&test, read_json(&note)?)?;
        remove(&note)?;
        // Under plain Ninja its assert edge follows this one.
        if setup.observed && test.job.bench.is_none() {
            verdict::edge(&test)?;
        }
    }
    commit_the_rest(&Builder::new(graph, &setup)?)?;
    Scratch::of(&graph.project).map(Scratch::tidy)
}
