//! What each edge of the graph does.

mod boot;
mod debug;
mod retries;
mod verdict;

pub(crate) use debug::debug;

use crate::host::process::family;
use crate::host::view;
use crate::run::build::image;
use crate::run::judge::Outcome;
use crate::run::test::{Graph, Task};
use crate::support::error::Result;

/// What `bootproof edge` is asked to do.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(crate) enum EdgeCommand {
    /// Builds what the tests share.
    Images,
    /// Builds one test's part of that.
    Image,
    /// Runs a test of any kind.
    Boot,
    /// Runs a test and then judges it, so that its verdict never waits for a free job slot.
    Test,
    /// The part of a boot edge that a launcher starts.
    Launched,
    /// Concludes the outcome, and reduces a benchmark's logs.
    Assert,
    /// Ends what a killed edge left running.
    Sweep,
    /// Tries whether this host allows namespaces.
    Probe,
}

impl EdgeCommand {
    /// The kernel gives namespaces only to a process with one thread.
    pub(crate) fn needs_the_only_thread(self) -> bool {
        self == Self::Probe
    }
}

/// For a sweep, the graph's name is the tag. Returns an outcome that no `run` is there to report.
pub(crate) fn perform(step: EdgeCommand, graph: &Graph, slug: &str) -> Result<Option<Outcome>> {
    let task = || Task::load(graph, slug);
    match step {
        EdgeCommand::Images => image::edge(graph, None)?,
        EdgeCommand::Image => image::edge(graph, Some(&task()?.job.target))?,
        EdgeCommand::Boot => boot::edge(&task()?)?,
        EdgeCommand::Test => {
            let task = task()?;
            return boot::edge(&task).and_then(|()| verdict::edge(&task));
        }
        EdgeCommand::Launched => boot::launched(task()?)?,
        EdgeCommand::Assert => return verdict::edge(&task()?),
        EdgeCommand::Sweep => family::sweep(&graph.name),
        EdgeCommand::Probe => view::probe()?,
    }
    Ok(None)
}
