//! The keeper's loop: one thread that waits for make, for stand-ins and for every process that is followed.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;

use super::admit::{Admission, WaitingStandIn, admit};
use super::chosen_boot::ChosenBoot;
use super::launch::LiveLaunch;
use crate::host::process::family::{self, GRACE};
use crate::host::process::{TICK, shell_status, sleep_until_readable, wake_on_children};
use crate::host::trace::{self, ProcessEvent, ProcessId, SystemCall};
use crate::qemu;
use crate::run::inspect;
use crate::run::machine::running::{Restart, send_start};
use crate::run::machine::sightings::Sightings;
use crate::run::machine::site::Site;
use crate::run::machine::stand_in::protocol::{self, CallingStandIn, Channel, Request, Start};
use crate::run::machine::{GdbStub, Scene};
use crate::run::record::{HostNeed, Mishap, OUTPUT_LOG, Record};
use crate::run::reuse::{BootStore, Replaying};
use crate::run::test::{Guard, MarkerRole};
use crate::suite::ToolCall;
use crate::support::error::{Context, Result};
use crate::support::folders::create_log;

/// How long a recipe may go on after its boot, where markers have replaced whatever it checks.
const TIDYING: Duration = Duration::from_secs(2);

/// How often a test that has launched nothing is searched for a QEMU without a stand-in.
const SEARCH_PERIOD: Duration = Duration::from_millis(500);

/// How often each QEMU is asked how long it has waited for a processor. That is lost when it ends.
const WEIGHING_PERIOD: Duration = Duration::from_millis(200);

/// Each turn of a dialogue with QEMU or its guest waits for a tick, and resuming one command takes a dozen turns.
const DIALOGUE_TICK: Duration = Duration::from_millis(4);

struct Watch<'a> {
    scene: &'a Scene<'a>,
    store: &'a BootStore,
    site: &'a Site<'a>,
    /// Every process of the test is followed.
    is_traced: bool,
    sightings: Sightings,
    started: Instant,
    last_search: Instant,
    last_weighing: Instant,
    /// For a processor, by launch.
    waits: BTreeMap<ProcessId, Duration>,
    make: ProcessId,
    launches: Vec<LiveLaunch<'a>>,
    /// Stand-ins that will get no answer, because the attempt is being given up.
    parked: Vec<Channel>,
    /// A replay that lasts until this thread has played its output.
    paced: Option<(Replaying, JoinHandle<()>)>,
    /// The test's parts of the processors.
    parts: &'a [File],
    chosen: Option<ChosenBoot>,
    report: Record,
    /// Since when make has had no QEMU running, once it has had one. For a test that is no proof, its start.
    clock: Option<Instant>,
    /// Since when nothing is left to wait for.
    over: Option<Instant>,
    /// Since when the processes that are left are being ended.
    clearing: Option<Instant>,
}

pub(super) fn run<'a>(
    site: &'a Site<'a>,
    scene: &'a Scene<'a>,
    store: &'a BootStore,
    parts: &'a [File],
    mut command: Command,
) -> Result<Record> {
    let listener = protocol::listen(scene.room)?;
    let wake = wake_on_children()?;
    let path = scene.attempt_folder.join(OUTPUT_LOG);
    let output = create_log(&path)?;
    command.stdin(Stdio::null()).stderr(output.try_clone().cannot("write", &path)?).stdout(output);
    let make = command.spawn().cannot("start", Path::new(command.get_program()))?.id() as ProcessId;
    let clock = scene.test.job.proof().is_none().then(Instant::now);
    let ((launches, parked, report, sightings), started) = (Default::default(), Instant::now());
    let mut watch = Watch {
        site,
        is_traced: false,
        sightings,
        started,
        last_search: started,
        last_weighing: started,
        waits: BTreeMap::new(),
        scene,
        store,
        make,
        launches,
        parked,
        paced: None,
        parts,
        chosen: if let Some(GdbStub::Socket { boot }) = scene.gdb {
            Some(ChosenBoot::new(boot))
        } else {
            None
        },
        report,
        clock,
        over: None,
        clearing: None,
    };

    let mut last_tick = Instant::now();
    while watch.reap() && watch.clearing.is_none_or(|since| since.elapsed() < 5 * GRACE) {
        if last_tick.elapsed() >= watch.period() {
            last_tick = Instant::now();
            let ticked = watch.tick();
            watch.fail_on(ticked);
        }
        let (spoken, has_caller) = watch.sleep(&wake, &listener);
        let heard = spoken.iter().try_for_each(|&index| watch.launches[index].hear(scene));
        let served = heard.and_then(|()| if has_caller { watch.serve(&listener) } else { Ok(()) });
        watch.fail_on(served);
    }
    Ok(watch.finish())
}

impl Watch<'_> {
    fn fail_on(&mut self, result: Result<()>) {
        if let Err(error) = result {
            self.report.mishap.get_or_insert_with(|| Mishap::from(&error));
            self.clear();
        }
    }

    /// Says whether any process is left.
    fn reap(&mut self) -> bool {
        trace::dispatch(|id, change| {
            let taken = self.take(id, change);
            self.fail_on(taken);
        })
    }

    fn take(&mut self, id: ProcessId, change: ProcessEvent) -> Result<()> {
        match change {
            ProcessEvent::Calls(mut call) => {
                match &mut call {
                    SystemCall::File(file) => {
                        file.path = self.scene.stand_ins.behind_link(&file.path).unwrap_or(file.path.clone());
                        if let Some(need) = self.site.need_behind(id, file).filter(|_| self.is_traced) {
                            trace::kill(id);
                            self.move_to_host(None, need);
                        }
                    }
                    // It may have its QEMU started on another host.
                    SystemCall::Network => {
                        self.report.out_of_sight |= self.is_traced
                            && self.launches.is_empty()
                            && self.scene.test.job.hints.boots_elsewhere
                    }
                    SystemCall::Unreadable => {}
                }
                if let Some(saving) = self.launches.iter_mut().find_map(|launch| launch.trace_for(id)) {
                    saving.trace.take(call);
                }
            }
            ProcessEvent::Executed if self.is_traced => {
                self.look_for_a_machine([format!("/proc/{id}").into()])
            }
            ProcessEvent::Ended(status) if id == self.make => {
                self.report.recipe_status = self.clearing.is_none().then(|| shell_status(status));
                self.make = 0;
            }
            change => {
                if let Some(launch) = self.launches.iter_mut().find(|launch| launch.follows(id)) {
                    launch.take(self.scene, id, change)?;
                }
            }
        }
        Ok(())
    }

    /// The time between two ticks.
    fn period(&self) -> Duration {
        if self.launches.iter().any(LiveLaunch::is_in_a_dialogue) { DIALOGUE_TICK } else { TICK }
    }

    /// Until something happens or a tick has passed. Returns the launches whose stand-in has spoken, and whether a
    /// new one is calling.
    fn sleep(&self, wake: &UnixStream, listener: &UnixListener) -> (Vec<usize>, bool) {
        let channels = self.launches.iter().enumerate().filter_map(|(index, launch)| {
            Some((index, launch.running.as_ref()?.channel.as_ref()?.0.as_fd()))
        });
        let (indices, mut sockets): (Vec<usize>, Vec<BorrowedFd<'_>>) = channels.unzip();
        sockets.push(listener.as_fd());
        let readable = sleep_until_readable(wake, &sockets, self.period());
        let spoken = indices.into_iter().zip(&readable).filter(|(_, is_readable)| **is_readable);
        (spoken.map(|(index, _)| index).collect(), readable.last() == Some(&true))
    }

    fn serve(&mut self, listener: &UnixListener) -> Result<()> {
        match protocol::next_request(listener)? {
            Some((CallingStandIn { channel, id }, Request::Launch(launching), outputs)) => {
                return self.answer(WaitingStandIn { channel, id, launching, outputs });
            }
            Some((caller, Request::NeedsHost(need), _)) => self.move_to_host(Some(caller.channel), need),
            Some((caller, Request::Follow, _)) => self.is_traced = caller.follow(),
            None => {}
        }
        Ok(())
    }

    fn move_to_host(&mut self, caller: Option<Channel>, need: HostNeed) {
        self.report.needs_host.get_or_insert(need);
        self.parked.extend(caller);
        self.clear();
    }

    /// Among processes that belong to no launch.
    fn look_for_a_machine(&mut self, processes: impl IntoIterator<Item = PathBuf>) {
        let launches = Vec::from_iter(self.launches.iter().filter_map(|launch| launch.running.as_ref()));
        let is_launched = |process: &PathBuf| {
            family::lineage(process).any(|above| launches.iter().any(|running| running.process == above))
        };
        self.report.out_of_sight |= processes
            .into_iter()
            .any(|process| self.sightings.is_a_machine(&process) && !is_launched(&process));
    }

    fn answer(&mut self, mut caller: WaitingStandIn) -> Result<()> {
        if !qemu::boots(caller.arguments()) {
            self.report.probed = !self.scene.test.job.hints.only_looks_for_qemu;
            send_start(&mut caller.channel, Start::default(), Vec::new());
            return Ok(());
        }
        let is_confined = self.scene.view.isolation.has_namespaces() || self.site.guard != Guard::None;
        if is_confined && qemu::usage(caller.arguments()).uses_host_network {
            self.move_to_host(Some(caller.channel), HostNeed::TapDevice);
            return Ok(());
        }
        let lineage = Vec::from_iter(family::lineage(&caller.launching.process));
        let is_outer = |launch: &&mut LiveLaunch<'_>| {
            launch.running.as_ref().is_some_and(|r| lineage.contains(&r.process))
        };
        // A wrapper has come to the real QEMU. That is still one launch, which now gets its monitor.
        if let Some(outer) = self.launches.iter_mut().find(is_outer).and_then(|outer| outer.watched.as_mut())
        {
            let (mut start, mut ends) = Default::default();
            Restart::of(self.scene, &caller.launching, caller.arguments()).connect(
                &mut outer.machine,
                &mut start,
                &mut ends,
            )?;
            send_start(&mut caller.channel, start, ends);
            return Ok(());
        }
        if self.launches.is_empty() && self.scene.test.job.hints.builds_in_view {
            self.report.build_time = self.started.elapsed().as_millis() as u64;
        }
        if self.paced.is_some() {
            self.parked.push(caller.channel);
            self.clear();
            return Ok(());
        }
        let mut scene = Cow::Borrowed(self.scene);
        if let Some(chosen) = &mut self.chosen
            && !chosen.is_next(self.scene, &self.launches, &caller)?
        {
            scene.to_mut().gdb = None;
        }
        match admit(&scene, self.store, caller, (self.launches.len() + 1, self.is_traced))? {
            Admission::Launched(launch) => self.launches.push(*launch),
            Admission::Paced(replaying, player) => {
                // They go with the attempt in any case.
                self.parts.iter().for_each(|part| _ = part.unlock());
                self.paced = Some((*replaying, player));
            }
        }
        Ok(())
    }

    fn tick(&mut self) -> Result<()> {
        if let Some(since) = self.clearing {
            if since.elapsed() >= GRACE {
                family::signal(&family::descendants(), Signal::SIGKILL);
            }
            return Ok(());
        }
        if self.paced.as_ref().is_some_and(|(replaying, _)| family::has_ended(&replaying.process)) {
            self.clear();
        } else if let Some((replaying, _)) = self.paced.take_if(|(_, player)| player.is_finished()) {
            self.launches.push(LiveLaunch::replayed(self.store, replaying.finish(self.scene, self.store)?));
        }
        let test = self.scene.test;
        let tools_limit = test.job.tool_call().and_then(ToolCall::own_timeout);
        let limit = tools_limit.map_or(test.command_timeout(), |seconds| {
            test.command_timeout().min(test.setup.policy.scaled(seconds))
        });
        let limit = Duration::try_from_secs_f64(limit)
            .ok()
            .filter(|_| test.job.proof().is_none() && self.chosen.is_none());
        let deadline = limit.and_then(|limit| self.started.checked_add(limit));
        self.launches.iter_mut().try_for_each(|launch| launch.tick(self.scene, deadline))?;
        self.check_output();
        if let Some(chosen) = &mut self.chosen {
            if chosen.is_over(self.scene, &self.store.digests, &self.launches, self.make == 0) {
                self.clear();
            }
            return Ok(());
        }
        if self
            .launches
            .iter()
            .flat_map(|launch| &launch.watched)
            .any(|boot| boot.inspector.has_seen_the_reset())
        {
            self.clear();
        }
        // A short boot slips between two looks. If the test then fails for want of one, a traced run finds it.
        if self.launches.is_empty()
            && !self.report.out_of_sight
            && self.last_search.elapsed() >= SEARCH_PERIOD
        {
            self.last_search = Instant::now();
            self.look_for_a_machine(family::descendants());
        }
        if self.last_weighing.elapsed() >= WEIGHING_PERIOD {
            self.last_weighing = Instant::now();
            let running = self.launches.iter().filter_map(|launch| launch.running.as_ref());
            self.waits.extend(running.map(|running| {
                let family = family::with_descendants(&running.process);
                (
                    running.id,
                    family.iter().map(|process| family::time_in_queue(process)).max().unwrap_or_default(),
                )
            }));
        }
        let is_booting = self.launches.iter().any(|launch| launch.running.is_some());
        if test.job.proof().is_some() && !self.launches.is_empty() {
            self.clock = if is_booting { None } else { self.clock.or(Some(Instant::now())) };
        }
        let is_replaced = test.job.marker_role == MarkerRole::ReplacesChecks || self.scene.is_debugged();
        let has_booted =
            is_replaced && self.launches.last().is_some_and(|last| last.observed.difference.is_none());
        let waited = self.clock.map_or(Duration::ZERO, |since| since.elapsed());
        // Markers that decide alone need the whole boot, even one that the recipe has left in the background.
        if self.make == 0 && !(is_replaced && is_booting) {
            // What make left behind, such as a `tee`, may still be writing a log.
            if self.over.get_or_insert_with(Instant::now).elapsed() >= GRACE {
                self.clear();
            }
        } else if has_booted && waited >= TIDYING {
            self.clear();
        } else if waited.as_secs_f64() >= test.command_timeout() {
            self.report.timed_out = true;
            self.clear();
        }
        Ok(())
    }

    fn check_output(&mut self) {
        let output = self.scene.attempt_folder.join(OUTPUT_LOG);
        if let Some(cut) = Mishap::cut_at_cap(&output, self.scene.test.setup.max_log_bytes) {
            self.report.mishap.get_or_insert(cut);
            self.clear();
        }
    }

    /// Begins to end every process: with TERM now, and KILL a little later.
    fn clear(&mut self) {
        if self.clearing.is_none() {
            self.clearing = Some(Instant::now());
            family::signal(&family::descendants(), Signal::SIGTERM);
        }
    }

    fn finish(mut self) -> Record {
        self.check_output();
        for launch in &mut self.launches {
            // Only a process that could not be killed is still running, or one whose stand-in was.
            let _ = launch.end(self.scene, ExitStatus::from_raw(Signal::SIGKILL as i32));
        }
        self.report.time_in_queue = self.waits.values().sum::<Duration>().as_millis() as u64;
        self.report.broke_off_a_replay = self.paced.is_some();
        let view = self.scene.view;
        let need = view.reached_outside().then_some(HostNeed::Network);
        let need = need.or_else(|| view.has_split_a_hard_link().then_some(HostNeed::HardLinks));
        self.report.needs_host = self.report.needs_host.take().or(need);
        self.report.called_a_closed_port = view.called_a_closed_port();
        let inspectors;
        (self.report.boots, inspectors) = self.launches.into_iter().map(|launch| launch.finish()).unzip();
        inspect::conclude(self.scene, &mut self.report, inspectors);
        self.report
    }
}
