//! Shows a run: on the terminal, as JUnit, JSON, GitHub annotations and a web page.

mod annotations;
mod diagnosis;
mod failures;
mod headline;
mod json;
mod junit;
mod page;
mod progress;
mod quotes;
mod replacing;
mod summary;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use progress::{Console, Progress};
pub(crate) use replacing::ReportKind;

use crate::outcome::event::{Cause, Edge, Event, Fault, Kind, Outcome};
use crate::outcome::evidence::{Recorder, Seal};
use crate::project::Project;
use crate::support::error::{Context, Error, Exit, Result};
use crate::support::output::say;

/// The flags that choose where a run is reported.
#[derive(Clone, Debug, Default, clap::Args)]
pub(crate) struct Outputs {
    /// Write the evidence to this folder, which must not exist yet
    #[arg(long, value_name = "DIR")]
    pub(crate) evidence: Option<PathBuf>,
    /// Write a JUnit XML report
    #[arg(long, value_name = "FILE")]
    pub(crate) junit: Option<PathBuf>,
    /// Write a self-contained web page
    #[arg(long, value_name = "FILE")]
    pub(crate) html: Option<PathBuf>,
    /// Print the results as one JSON document, and everything else on stderr
    #[arg(long)]
    pub(crate) json: bool,
    /// List every skipped target and weak check, and each failure's whole detail and logs
    #[arg(short, long)]
    pub(crate) verbose: bool,
    /// The flags that a command needs to find this project again.
    #[arg(skip)]
    pub(crate) place: Vec<String>,
    /// Nothing is printed, whatever the outcome.
    #[arg(skip)]
    pub(crate) silent: bool,
    /// A run that passes prints nothing.
    #[arg(skip)]
    pub(crate) quiet: bool,
}

impl Outputs {
    /// Empties the reports of an earlier run, so that none outlives an error, and refuses any other file. It needs
    /// nothing from the project, and so can come first. It creates nothing, and leaves evidence alone.
    pub(crate) fn empty_earlier_reports(&self) -> Result<()> {
        let evidence = self.evidence.as_ref().and_then(|folder| fs::canonicalize(folder).ok());
        let is_evidence = |path: &Path| evidence.as_ref().is_some_and(|folder| path.starts_with(folder));
        let empty = |kind: ReportKind, report: &Option<PathBuf>| {
            let Some(report) = report else { return Ok(()) };
            kind.check_replaceable(report)?;
            if fs::canonicalize(report).is_ok_and(|path| path.is_file() && !is_evidence(&path)) {
                fs::write(report, "").cannot("write", report)?;
            }
            Ok(())
        };
        // One that is refused must not save the other.
        empty(ReportKind::Junit, &self.junit).and(empty(ReportKind::Page, &self.html))
    }

    fn stream(&self, all_is_well: bool) -> Console {
        match self {
            Self { silent: true, .. } => Console::Nowhere,
            Self { quiet: true, .. } if all_is_well => Console::Nowhere,
            Self { json: true, .. } => Console::Stderr,
            _ => Console::Stdout,
        }
    }
}

/// A finished run, as every report sees it.
struct FinishedRun {
    project_folder: PathBuf,
    seal: Seal,
    /// In the order of their targets. Their paths lead into the evidence folder.
    outcomes: Vec<Outcome>,
    edges: Vec<Edge>,
    /// The targets that were running when the run ended.
    cut_off: BTreeSet<String>,
    is_verbose: bool,
    place: Vec<String>,
}

impl FinishedRun {
    /// Relative to the project, where it lies inside.
    fn shown(&self, path: &Path) -> String {
        path.strip_prefix(&self.project_folder).unwrap_or(path).display().to_string()
    }

    /// Why a run in which nothing failed does not pass.
    fn emptiness(&self) -> Option<&'static str> {
        (self.outcomes.is_empty() && self.seal.exit != Exit::Passed).then_some(
            "nothing ran, so nothing is proved: the selection or shard holds no test",
        )
    }
}

/// Takes a run's events, records them as evidence and shows them.
pub(crate) struct Reporter {
    project_folder: PathBuf,
    outputs: Outputs,
    recorder: Recorder,
    progress: Progress,
    unjudged: BTreeMap<String, Kind>,
    outcomes: Vec<Outcome>,
    edges: Vec<Edge>,
}

impl Reporter {
    /// Empties the report files: a bad path fails now, and an interrupted run leaves no earlier pass in them.
    pub(crate) fn new(project: &Project, outputs: &Outputs) -> Result<Self> {
        let recorder = Recorder::create(project, outputs.evidence.as_deref())?;
        if outputs.junit.is_some() && outputs.junit == outputs.html {
            return Err(Error::new("--junit and --html name the same file").remedy("give each its own"));
        }
        for report in outputs.junit.iter().chain(&outputs.html) {
            let path = project.folder.join(report);
            if path.starts_with(recorder.folder()) {
                return Err(Error::new(format!("{} lies in the evidence folder", report.display()))
                    .remedy("put it elsewhere: evidence with a further file in it does not verify"));
            }
            write(&path, "")?;
        }
        Ok(Self {
            project_folder: project.folder.clone(),
            outputs: outputs.clone(),
            recorder,
            progress: Progress::new(outputs.stream(true)),
            unjudged: BTreeMap::new(),
            outcomes: Vec::new(),
            edges: Vec::new(),
        })
    }

    pub(crate) fn event(&mut self, event: Event) -> Result<()> {
        let event = self.recorder.record(event)?;
        self.progress.show(&event);
        match event {
            Event::Planned(plan) => self.unjudged = plan.targets,
            Event::Edge(edge) => self.edges.push(edge),
            Event::Judged(outcome) => {
                self.unjudged.remove(&outcome.target);
                self.outcomes.push(*outcome);
            }
            _ => {}
        }
        Ok(())
    }

    /// Shows a line that a running guest has printed. `target` is given where several tests may run at once.
    pub(crate) fn guest_line(&self, target: Option<&str>, line: &str) {
        self.progress.guest_line(target, line);
    }

    fn close(mut self) -> Result<FinishedRun> {
        for (target, kind) in std::mem::take(&mut self.unjudged) {
            let summary = "the run ended before it was judged".into();
            let fault = Fault { cause: Cause::Unfinished, summary, detail: Vec::new() };
            self.event(Event::Judged(Box::new(Outcome::failed(&target, kind, Some(fault)))))?;
        }
        let Self { project_folder, recorder, mut outcomes, edges, outputs, progress, .. } = self;
        outcomes.sort_by(|one, other| one.target.cmp(&other.target));
        Ok(FinishedRun {
            project_folder,
            seal: recorder.finish()?,
            outcomes,
            edges,
            cut_off: progress.into_running(),
            is_verbose: outputs.verbose,
            place: outputs.place,
        })
    }

    /// Ends with the failures and the counts. A planned target that was never judged fails, as does an empty plan.
    pub(crate) fn finish(self) -> Result<Exit> {
        let outputs = self.outputs.clone();
        let run = self.close()?;
        let stream = outputs.stream(run.seal.qualification.passed);
        if std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true") {
            let workspace =
                std::env::var_os("GITHUB_WORKSPACE").and_then(|folder| fs::canonicalize(folder).ok());
            annotations::render(&run, workspace.as_deref()).iter().for_each(|line| stream.print(line));
        }
        let written = write_reports(&run, &outputs);
        stream.print(&summary::render(&run));
        written.map_err(|error| error.exiting(Exit::EvidenceUnwritable))?;
        if outputs.json {
            say!("{}", json::render(&run)?);
        }
        Ok(run.seal.exit)
    }
}

fn write_reports(run: &FinishedRun, outputs: &Outputs) -> Result<()> {
    if let Some(path) = &outputs.junit {
        write(&run.project_folder.join(path), &junit::render(run)?)?;
    }
    if let Some(path) = &outputs.html {
        write(&run.project_folder.join(path), &page::render(run)?)?;
    }
    Ok(())
}

/// In place, so that the path may be a device such as `/dev/stdout`.
fn write(path: &Path, content: &str) -> Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| fs::write(path, content))
        .cannot("write", path)
}
