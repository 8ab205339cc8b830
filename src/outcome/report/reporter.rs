//! Takes a run's events, records them as evidence and shows them.

use std::fs;
use std::path::{Path, PathBuf};

use super::finished::FinishedRun;
use super::outputs::Outputs;
use super::progress::Progress;
use super::{annotations, json, junit, page, summary};
use crate::outcome::evidence::Recorder;
use crate::outcome::explain::Explained;
use crate::project::Project;
use crate::run::events::{Edge, Event};
use crate::support::error::{Context, Error, Exit, Result};
use crate::support::output::{note, say};
use crate::support::text::printable;

pub(crate) struct Reporter {
    project_folder: PathBuf,
    outputs: Outputs,
    recorder: Recorder,
    progress: Progress,
    results: Vec<Explained>,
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
            results: Vec::new(),
            edges: Vec::new(),
        })
    }

    pub(crate) fn event(&mut self, event: Event) -> Result<()> {
        let event = self.recorder.record(event)?;
        self.progress.show(&event);
        match event {
            Event::Edge(edge) => self.edges.push(edge),
            Event::Judged(outcome) => {
                let result = Explained::of(*outcome);
                self.progress.verdict(&result);
                self.results.push(result);
            }
            _ => {}
        }
        Ok(())
    }

    /// Shows a line that a running guest has printed. `target` is given where several tests may run at once.
    pub(crate) fn guest_line(&self, target: Option<&str>, line: &str) {
        self.progress.guest_line(target, line);
    }

    pub(super) fn close(self) -> Result<FinishedRun> {
        let Self { project_folder, recorder, mut results, edges, outputs, progress } = self;
        results.sort_by(|one, other| one.outcome.target.cmp(&other.outcome.target));
        Ok(FinishedRun {
            project_folder,
            seal: recorder.finish()?,
            results,
            edges,
            cut_off: progress.into_running(),
            is_verbose: outputs.verbose,
            place: outputs.place,
        })
    }

    /// Ends with the failures and the counts. Each planned target must have been judged. An empty plan fails.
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
        let covered = outputs.coverage.as_ref().map(|folder| folder.write(run.outcomes())).transpose();
        covered.iter().flatten().flatten().for_each(|line| stream.print(&printable(line)));
        stream.print(&summary::render(&run));
        written.map_err(|error| error.exiting(Exit::EvidenceUnwritable))?;
        if outputs.json {
            say!("{}", json::render(&run));
        }
        // A failed test says more than the coverage that it has kept from being measured.
        match covered {
            Err(error) if run.seal.exit == Exit::Passed => return Err(error),
            Err(error) => error.lines().iter().for_each(|line| note!("{}", printable(line))),
            Ok(_) => {}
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
