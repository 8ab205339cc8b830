//! What each edge of the graph does.

mod boot;
mod debug;
mod finish;
mod retries;
mod verdict;

pub(crate) use debug::debug;

use crate::host::process::family;
use crate::host::view;
use crate::run::build::{Builder, build_for_all};
use crate::run::judge::Outcome;
use crate::run::test::{Graph, Test};
use crate::support::error::Result;
use crate::support::folders::read_json;

/// What `bootproof edge` is asked to do.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(crate) enum EdgeCommand {
    /// Builds what every test shares.
    Images,
    /// Runs a test of any kind.
    Boot,
    /// Runs a test and then judges it, so that its verdict never waits for a free job slot.
    Test,
    /// The part of a boot edge that a launcher starts.
    Launched,
    /// Concludes the outcome, and reduces a benchmark's logs.
    Assert,
    /// Runs the tests that need the real tree, and gives that what the others shared.
    Finish,
    /// The keeper of `debug`.
    Debug,
    /// Ends what a killed edge left running.
    Sweep,
    /// Tries whether this host allows namespaces.
    Probe,
}

/// In the place of the graph's name, a sweep has its tag and a probe its room.
/// Returns an outcome that no `run` is there to report.
pub(crate) fn perform(step: EdgeCommand, graph: &Graph, slug: &str) -> Result<Option<Outcome>> {
    let test = || Test::load(graph, slug);
    match step {
        EdgeCommand::Images => build_for_all(&Builder::new(graph, &read_json(&graph.setup_file())?)?)?,
        EdgeCommand::Finish => finish::edge(graph)?,
        EdgeCommand::Debug => debug::keep(&test()?)?,
        EdgeCommand::Boot => boot::edge(&test()?)?,
        EdgeCommand::Test => {
            let test = test()?;
            return boot::edge(&test).and_then(|()| verdict::edge(&test));
        }
        EdgeCommand::Launched => boot::launched(test()?)?,
        EdgeCommand::Assert => return verdict::edge(&test()?),
        EdgeCommand::Sweep => {
            family::sweep(&graph.name);
            view::Scratch::of(&graph.project)?.tidy();
        }
        EdgeCommand::Probe => view::probe(&graph.project, graph.name.as_ref())?,
    }
    Ok(None)
}
