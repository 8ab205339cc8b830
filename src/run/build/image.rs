//! The image edge: has make build, in the project itself, what every test that needs it would build alike.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::derive::plan::Segment;
use crate::host::process::{ChildRole, Ended, Supervised};
use crate::run::build::changes::{Changes, Originals, Readings, RealTreeRun, Snapshot};
use crate::run::events::Events;
use crate::run::events::Stage;
use crate::run::record::Mishap;
use crate::run::test::locks::{self, Mode};
use crate::run::test::{Graph, Setup, make};
use crate::support::clock::now;
use crate::support::error::Result;
use crate::support::folders::{create_folder, read_json, remove};

struct ImageBuilder<'a> {
    graph: &'a Graph,
    setup: Setup,
    events: Events,
    /// The tree after the last make, once there has been one.
    snapshot: Option<Snapshot>,
    /// This run has not changed the tree yet.
    is_untouched: bool,
    readings: Readings,
    /// The phony targets that have been made, which no later make runs again.
    made: BTreeSet<String>,
    /// The tests whose build has failed.
    failed: BTreeSet<String>,
}

/// Builds for every test, or for `only` one. A failure is recorded for the tests that it concerns, and is no error.
pub(crate) fn edge(graph: &Graph, only: Option<&String>) -> Result<()> {
    let segments: Vec<Segment> = read_json(&graph.segments_file())?;
    if segments.is_empty() {
        return Ok(());
    }
    let _turn = locks::turn(graph, Mode::Exclusive)?;
    let Changes(earlier) = Changes::of(graph)?;
    let mut builder = ImageBuilder::new(graph, &earlier, &segments)?;
    let is_pending = |(index, segment): &(usize, &Segment)| {
        only.is_none_or(|test| segment.tests.contains(test))
            && earlier.iter().all(|done| done.segment != Some(*index))
    };
    let pending = Vec::from_iter(segments.iter().enumerate().filter(is_pending));
    builder.build_all(&pending)
}

impl<'a> ImageBuilder<'a> {
    /// Takes up from the `earlier` changes of this run.
    fn new(graph: &'a Graph, earlier: &[RealTreeRun], segments: &[Segment]) -> Result<Self> {
        let setup: Setup = read_json(&graph.setup_file())?;
        let mut builder = Self {
            graph,
            events: Events::of(graph, &setup),
            setup,
            snapshot: None,
            is_untouched: earlier.is_empty(),
            readings: Readings::new(&graph.project),
            made: BTreeSet::new(),
            failed: BTreeSet::new(),
        };
        if builder.is_untouched {
            remove(&builder.logs())?;
        }
        create_folder(&builder.logs())?;
        for change in earlier {
            builder.note(change, change.segment.map(|index| &segments[index]));
        }
        Ok(builder)
    }

    fn build_all(&mut self, mut rest: &[(usize, &Segment)]) -> Result<()> {
        let mut may_be_current = true;
        loop {
            if may_be_current {
                rest = &rest[self.count_current(rest)?..];
            }
            let Some(((index, segment), later)) = rest.split_first() else { return Ok(()) };
            // After a real build the next segment is most likely out of date too, and asking would only cost time.
            may_be_current = !self.build(*index, segment)?;
            rest = later;
        }
    }

    fn logs(&self) -> PathBuf {
        self.graph.folder().join("builds")
    }

    fn note(&mut self, change: &RealTreeRun, segment: Option<&Segment>) {
        self.readings.note(change);
        let Some(segment) = segment else { return };
        match change.fault {
            Some(_) => self.failed.extend(segment.tests.iter().cloned()),
            None => self.made.extend(segment.phony.iter().cloned()),
        }
    }

    fn make(&self, flag: &str, segments: &[(usize, &Segment)]) -> Command {
        let mut make = make::command(&self.graph.project, &self.setup.makefiles, &self.setup.variables);
        make::take_as_made(&mut make, &self.made);
        if let Some(goal) = segments.first().and_then(|(_, segment)| segment.posing_as.as_ref()) {
            // Sub-makes inherit `--eval`, and must keep their own goals.
            let assignment = format!("$(eval MAKECMDGOALS := {goal})");
            make.arg(format!("--eval=$(if $(filter 0,$(MAKELEVEL)),{assignment})"));
        }
        make.args([flag, "--"]).args(segments.iter().flat_map(|(_, segment)| &segment.goals));
        make
    }

    /// How many of the segments, from the first, are up to date.
    fn count_current(&self, segments: &[(usize, &Segment)]) -> Result<usize> {
        let are_current = |range: &[(usize, &Segment)]| -> Result<bool> {
            let mut make = self.make("--question", range);
            Ok(self.run(&mut make, &self.logs().join("question.log"))? == Ended::Exited(0))
        };
        let askable = segments.iter().take_while(|(_, segment)| segment.can_be_asked).count();
        let (mut current, mut stale) = (0, askable);
        if askable == 0 || are_current(&segments[..askable])? {
            return Ok(askable);
        }
        while current + 1 < stale {
            let middle = current.midpoint(stale);
            if are_current(&segments[current..middle])? { current = middle } else { stale = middle }
        }
        Ok(current)
    }

    fn run(&self, make: &mut Command, log: &Path) -> Result<Ended> {
        let is_flooding = || Ok(log.metadata().is_ok_and(|log| log.len() > self.setup.max_log_bytes));
        Supervised::start(make, ChildRole::Tool, log)?.wait(is_flooding)
    }

    /// Says whether make wrote anything.
    fn build(&mut self, index: usize, segment: &Segment) -> Result<bool> {
        // make would have stopped before this, for each of these tests.
        if segment.tests.is_subset(&self.failed) {
            return Ok(true);
        }
        let (started, log) = (now(), self.logs().join(format!("{index}.log")));
        let before = self.snapshot.take().unwrap_or_else(|| Snapshot::of(&self.graph.project));
        if std::mem::take(&mut self.is_untouched) {
            Originals::of(self.graph)?.keep(&before)?;
        }
        self.readings.watch_for(&segment.tests);
        let mut make = self.make(&format!("--jobs={}", self.setup.build_jobs), &[(index, segment)]);
        let ended = self.run(&mut make, &log);
        let fault = self.fault(ended, &log);
        if fault.is_none() {
            remove(&log)?;
        }

        let after = self.snapshot.insert(Snapshot::of(&self.graph.project));
        let mut change = RealTreeRun::between(&before, after, segment.tests.clone());
        change.segment = Some(index);
        change.opened = self.readings.take_opened();
        change.ran_phony = !segment.phony.is_empty();
        change.fault = fault.map(|fault| (fault, log));
        change.record(self.graph)?;
        self.note(&change, Some(segment));
        self.events.edge_ended(Stage::Image, &label(segment), started)?;
        Ok(!change.is_empty())
    }

    fn fault(&self, ended: Result<Ended>, log: &Path) -> Option<Mishap> {
        Mishap::cut_at_cap(log, self.setup.max_log_bytes).or(match ended {
            Ok(Ended::Exited(0)) => None,
            Ok(Ended::Exited(status)) => Some(Mishap::SharedBuildFailed { status: Some(status) }),
            Ok(_) => Some(Mishap::SharedBuildFailed { status: None }),
            Err(error) => Some(Mishap::from(&error)),
        })
    }
}

fn label(segment: &Segment) -> String {
    match (segment.tests.first(), segment.tests.len()) {
        (Some(only), 1) => only.clone(),
        (_, count) => format!("{count} images"),
    }
}
