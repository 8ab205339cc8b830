//! Runs make for some shared steps inside a view, and watches for anything that rules out sharing them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};

use super::reading::{self, MakefileReading};
use crate::derive::plan::Segment;
use crate::host::process::family::{self, GRACE};
use crate::host::process::{TICK, shell_status, sleep_until_readable, wake_on_children};
use crate::host::trace::{self, ProcessEvent, ProcessId, SystemCall};
use crate::host::view::{Handle, Isolation};
use crate::project::Overrides;
use crate::qemu;
use crate::run::machine::running::send_start;
use crate::run::machine::site::{Company, Site};
use crate::run::machine::stand_in::protocol::{self, Request, Start};
use crate::run::record::Mishap;
use crate::run::test::{Foundation, LAYER_FILE, Placement, Setup, make};
use crate::support::error::{Context, Result};
use crate::support::folders::{create_log, write_json_afresh};

/// The time that a step's last processes get to end, such as the writer of a pipe that was read to its end.
const LINGERING: Duration = Duration::from_millis(100);

/// Some steps to build, and what from.
#[derive(Clone, Copy)]
pub(super) struct BuildOrder<'a> {
    pub(super) setup: &'a Setup,
    pub(super) variables: &'a Overrides,
    pub(super) foundation: &'a Foundation,
    pub(super) segment: &'a Segment,
    pub(super) placement: Placement,
}

#[derive(Serialize, Deserialize)]
pub(super) enum BuildEnd {
    /// What this adds to the foundation.
    Built(Foundation),
    /// With what make has left.
    Failed(Mishap, Foundation),
    /// It reached for something that its view lacks.
    NeedsHost,
    /// It starts a machine, leaves a process running, or does something else that a layer cannot hold.
    Unshareable,
}

struct BuildKeeper<'a> {
    site: Site<'a>,
    listener: UnixListener,
    wake: UnixStream,
    max_log_bytes: u64,
}

impl<'a> BuildKeeper<'a> {
    fn enter(
        setup: &'a Setup,
        placement: Placement,
        foundation: &Foundation,
        room: &'a Path,
    ) -> Result<Self> {
        let company = Company { has_neighbours: true, uses_tmp: false };
        let layers = foundation.read_layers()?;
        let (site, ()) = Site::enter(setup, placement, company, (room, &layers), |s| s.every_emulator())?;
        let (listener, wake) = (protocol::listen(room)?, wake_on_children()?);
        Ok(Self { site, listener, wake, max_log_bytes: setup.max_log_bytes })
    }

    /// Returns make's status, or else why it was ended.
    fn run(&self, make: &Command, log: &Path) -> Result<Result<u8, BuildEnd>> {
        let (output, mut command) = (create_log(log)?, self.site.guarded(make)?);
        command.stdin(Stdio::null()).stderr(output.try_clone().cannot("write", log)?).stdout(output);
        let id = command.spawn().cannot("start", Path::new(make.get_program()))?.id() as ProcessId;
        let (mut exited, mut objection, mut parked) = (None, None, Vec::new());
        let mut ending: Option<Instant> = None;
        while trace::dispatch(|process, event| match event {
            ProcessEvent::Ended(status) if process == id => {
                exited = Some((shell_status(status), Instant::now()))
            }
            ProcessEvent::Calls(SystemCall::File(call))
                if self.site.need_behind(process, &call).is_some() =>
            {
                objection = Some(BuildEnd::NeedsHost);
                trace::kill(process);
            }
            _ => {}
        }) {
            match protocol::next_request(&self.listener)? {
                Some((mut caller, Request::Launch(launching), _)) if !qemu::boots(&launching.argv[1..]) => {
                    send_start(&mut caller.channel, Start::default(), Vec::new());
                }
                Some((caller, Request::Follow, _)) => _ = caller.follow(),
                Some((caller, request, _)) => {
                    let needs_host = matches!(request, Request::NeedsHost(_));
                    objection.get_or_insert(if needs_host {
                        BuildEnd::NeedsHost
                    } else {
                        BuildEnd::Unshareable
                    });
                    parked.push(caller);
                }
                None => {}
            }
            if let Some(cut) = Mishap::cut_at_cap(log, self.max_log_bytes) {
                objection.get_or_insert(BuildEnd::Failed(cut, Foundation::default()));
            } else if exited.is_some_and(|(_, since)| since.elapsed() >= LINGERING) {
                objection.get_or_insert(BuildEnd::Unshareable);
            }
            match ending {
                None if objection.is_some() => {
                    ending = Some(Instant::now());
                    family::signal(&family::descendants(), Signal::SIGTERM);
                }
                Some(since) if since.elapsed() >= 5 * GRACE => break,
                Some(since) if since.elapsed() >= GRACE => {
                    family::signal(&family::descendants(), Signal::SIGKILL)
                }
                _ => {}
            }
            sleep_until_readable(&self.wake, &[std::os::fd::AsFd::as_fd(&self.listener)], TICK);
        }
        let objection = self.site.view.reached_outside().then_some(BuildEnd::NeedsHost).or(objection);
        Ok(objection.map_or_else(|| Ok(exited.map_or(u8::MAX, |(status, _)| status)), Err))
    }

    fn make(&self, order: BuildOrder<'_>, foundation: &Foundation, rules: &str) -> Result<Command> {
        let goal = order
            .segment
            .goal_seen
            .as_ref()
            .map(|goal| format!("override MAKECMDGOALS := {}\n", make::spell(goal)));
        self.site.make(order.variables, foundation, &(goal.unwrap_or_default() + rules))
    }

    fn goals(&self, segment: &Segment) -> Vec<String> {
        let inside =
            |goal: &str| if segment.is_tied_to_its_path { goal.into() } else { self.site.name_inside(goal) };
        segment.goals().map(inside).collect()
    }

    /// `None` if make cannot read the Makefile, or does more than that.
    fn read(&self, order: BuildOrder<'_>, foundation: &Foundation) -> Result<Option<MakefileReading>> {
        let [variables, database] = ["variables", "database"].map(|name| self.site.room.join(name));
        let mut make = self.make(order, foundation, &reading::rule(&variables))?;
        make.env("LANGUAGE", "en").args(["--print-data-base", "--", reading::GOAL]);
        let is_read = matches!(self.run(&make, &database)?, Ok(0));
        let [variables, database] = [variables, database].map(|file| fs::read(file).unwrap_or_default());
        let [variables, database] = [&variables, &database].map(|text| String::from_utf8_lossy(text));
        Ok(is_read.then(|| MakefileReading::parse(&variables, &database, &self.site.view.project)))
    }

    fn build(&self, order: BuildOrder<'_>, log: &Path) -> Result<BuildEnd> {
        let (view, room) = (&self.site.view, self.site.room);
        let snapshot = view.snapshot();
        let before = self.read(order, order.foundation)?;
        // The test's own make would still have these when it comes to the test's recipe.
        let is_intermediate = |name: &&str| {
            !view.project.join(self.site.name_inside(name)).exists()
                && before.as_ref().is_some_and(|before| !before.keeps(name))
        };
        let intermediates = Vec::from_iter(order.segment.unnamed().filter(is_intermediate));
        let secondary = intermediates
            .iter()
            .map(|name| format!(".SECONDARY: {}\n", make::spell(&self.site.name_inside(name))));
        let own_variables = room.join("own-variables");
        let mut make = self.make(
            order,
            order.foundation,
            &(reading::rule(&own_variables) + &String::from_iter(secondary)),
        )?;
        make.args([&format!("--jobs={}", order.setup.build_jobs), "--", reading::GOAL])
            .args(self.goals(order.segment));
        let status = match self.run(&make, log)? {
            Ok(status) => status,
            Err(end) => return Ok(end),
        };
        let layer = view.layer(&snapshot, room).filter(|_| !view.has_split_a_hard_link());
        let Some(mut layer) = layer else { return Ok(BuildEnd::Unshareable) };
        layer.intermediates = intermediates.iter().map(|name| order.setup.tree.project.join(name)).collect();
        layer.intermediates.retain(|path| layer.changes.iter().any(|change| change.path == *path));
        let mut added = Foundation::default();
        if !layer.is_empty() {
            write_json_afresh(&room.join(LAYER_FILE), &layer)?;
            added.layers.push(room.to_owned());
        }
        if status != 0 {
            return Ok(BuildEnd::Failed(Mishap::SharedBuildFailed { status: Some(status) }, added));
        }
        added.made = order.segment.named().map(str::to_owned).collect();
        if layer.is_empty() && view.isolation != Isolation::InPlace {
            return Ok(BuildEnd::Built(added));
        }

        let small_files = self.small_files();
        let (Some(before), Some(mut after)) = (before, self.read(order, order.foundation)?) else {
            return Ok(BuildEnd::Unshareable);
        };
        // A Makefile that counts how often it is read must be read once.
        if self.small_files() != small_files && view.isolation != Isolation::InPlace {
            return Ok(BuildEnd::Unshareable);
        }
        // A value such as the time must be the one that the build had.
        let own_variables =
            String::from_utf8_lossy(&fs::read(own_variables).unwrap_or_default()).into_owned();
        let before = before.with_variables_of(MakefileReading::parse(&own_variables, "", &view.project));
        added.held = before.variables_that_differ(&after);
        if !added.held.is_empty() {
            let mut held = order.foundation.clone();
            held.held.extend(added.held.clone());
            after = self.read(order, &held)?.unwrap_or_default();
        }
        let steps = order.segment.steps.iter().map(|step| &step.name).chain(&order.foundation.made);
        let done = BTreeSet::from_iter(steps.flat_map(|name| [name.clone(), self.site.name_inside(name)]));
        // The project itself cannot take a build back.
        let is_alike =
            before.goes_on_like(&after, &done, &view.project) || view.isolation == Isolation::InPlace;
        Ok(if is_alike { BuildEnd::Built(added) } else { BuildEnd::Unshareable })
    }

    /// What each small file holds that has been written in the view.
    fn small_files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        const SMALL: u64 = 4096;
        let view = &self.site.view;
        let written = (view.isolation != Isolation::InPlace).then(|| view.written()).into_iter().flatten();
        let small = written
            .map(|name| view.project.join(name))
            .filter(|file| file.metadata().is_ok_and(|f| f.len() <= SMALL));
        small.map(|file| (file.clone(), fs::read(file).unwrap_or_default())).collect()
    }

    /// The numbers of the segments that may be out of date. It halves them, for as long as asking is worth it.
    fn stale(
        &self,
        order: BuildOrder<'_>,
        segments: &[(usize, Segment)],
        questions: &mut usize,
    ) -> Result<Vec<usize>> {
        let numbers = || Ok(segments.iter().map(|(number, _)| *number).collect());
        let Some(rest) = questions.checked_sub(1).filter(|_| !segments.is_empty()) else { return numbers() };
        *questions = rest;
        let mut make = self.make(order, order.foundation, "")?;
        make.args(["--question", "--"]).args(segments.iter().flat_map(|(_, segment)| self.goals(segment)));
        if matches!(self.run(&make, &self.site.room.join("answer"))?, Ok(0)) {
            return Ok(Vec::new());
        }
        if segments.len() == 1 {
            return numbers();
        }
        let (first, second) = segments.split_at(segments.len() / 2);
        Ok([self.stale(order, first, questions)?, self.stale(order, second, questions)?].concat())
    }
}

/// Each of these leaves this process inside the view. `log` is a real path, in a folder that the view may hide.
pub(super) fn build(order: BuildOrder<'_>, room: &Path, log: &Path) -> Result<BuildEnd> {
    let folder = Handle::open(log.parent().unwrap_or(log))?;
    let keeper = BuildKeeper::enter(order.setup, order.placement, order.foundation, room)?;
    keeper.build(order, &folder.path().join(log.file_name().unwrap_or_default()))
}

pub(super) fn ask(
    order: BuildOrder<'_>,
    room: &Path,
    segments: &[(usize, Segment)],
    mut questions: usize,
) -> Result<Vec<usize>> {
    BuildKeeper::enter(order.setup, order.placement, order.foundation, room)?.stale(
        order,
        segments,
        &mut questions,
    )
}
