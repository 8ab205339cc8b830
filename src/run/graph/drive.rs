//! Runs Ninja on a manifest of `run`'s own, and hands on what the edges report.

use std::fs;

use std::path::PathBuf;
use std::process::Command;

use super::jobs;
use super::rules::Edges;
use super::selection::Selection;
use crate::derive::plan::Plan;
use crate::host::process::{ChildRole, Ended, Supervised};
use crate::project::Project;
use crate::run::events::Event;
use crate::run::events::EventFollower;
use crate::run::record::Interruption;
use crate::run::test::{Graph, Setup};
use crate::support::error::{Context, Error, Result};
use crate::support::files;

const MANIFEST: &str = "build.ninja";

/// Writes the jobs and the manifest of a selection.
pub(crate) fn write_private(
    project: &Project,
    plan: &Plan,
    graph: &Graph,
    setup: &Setup,
    selection: &Selection,
) -> Result<()> {
    let jobs = jobs::install(project, plan, graph, setup, &selection.targets)?;
    let mut edges = Edges::new(graph, true, setup.jobs)?;
    let verdicts = edges.all(&jobs, setup, true);
    let default = edges.group("all", &verdicts);
    files::replace(&graph.folder().join(MANIFEST), edges.manifest.finish(&default).as_bytes())
}

pub(crate) struct Finish {
    /// Why any target was left without a verdict.
    pub(crate) interruption: Interruption,
    /// What Ninja printed, if it ended by itself. What it says when it is told to end explains nothing.
    pub(crate) log: Option<PathBuf>,
}

pub(crate) struct Ninja(PathBuf);

impl Ninja {
    pub(crate) fn find() -> Result<Self> {
        let missing = |_| {
            Error::new("cannot find the program `ninja`").remedy(crate::host::packages::installing("ninja"))
        };
        which::which("ninja").map(Self).map_err(missing)
    }

    /// `observe` gets each event, and `None` at every tick. It says whether the run is to go on.
    pub(crate) fn run(
        &self,
        graph: &Graph,
        jobs: usize,
        mut observe: impl FnMut(Option<Event>) -> Result<bool>,
    ) -> Result<Finish> {
        let (events, log) = (graph.events_file(), graph.folder().join("ninja.log"));
        fs::write(&events, "").cannot("write", &events)?;
        let mut tail = EventFollower::open(&events)?;
        let mut drain = || -> Result<bool> {
            let mut goes_on = true;
            while let Some(event) = tail.next()? {
                goes_on &= observe(Some(event))?;
            }
            Ok(observe(None)? && goes_on)
        };
        let mut ninja = Command::new(&self.0);
        ninja.current_dir(&graph.project).args(["-k0", &format!("-j{jobs}"), "-f"]);
        ninja.arg(format!("{}/{MANIFEST}", graph.relative_folder()));
        let running = Supervised::start(&mut ninja, ChildRole::Ninja, &log)?;
        let ended = running.wait(|| drain().map(|goes_on| !goes_on))?;
        drain()?;
        let (interruption, log) = match ended {
            Ended::Exited(status) => (Interruption::NinjaEnded { status }, Some(log)),
            Ended::Stopped => (Interruption::FailFast, None),
            Ended::Interrupted(number) => (Interruption::Signal { number }, None),
        };
        Ok(Finish { interruption, log })
    }
}
