//! The keeper's loop: one thread that waits for make, for stand-ins and for every process that is followed.

use std::io::Read;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{self as system, Signal};

use super::admit::{WaitingStandIn, admit};
use super::launch::LiveLaunch;
use super::stage::CONTAINER_TOOLS;
use crate::host::process::family::{self, GRACE};
use crate::host::process::{TICK, shell_status};
use crate::host::trace::{self, ProcessEvent, ProcessId};
use crate::host::view::Isolation;
use crate::qemu;
use crate::run::machine::Scene;
use crate::run::machine::running::{Restart, send_start};
use crate::run::machine::stand_in::protocol::{self, Channel, Request, Start};
use crate::run::record::{HostNeed, Mishap, OUTPUT_LOG, Record};
use crate::run::reuse::BootStore;
use crate::run::test::MarkerRole;
use crate::support::error::{Context, Result};
use crate::support::folders::create_log;

/// How long a recipe may go on after its boot, where markers have replaced whatever it checks.
const TIDYING: Duration = Duration::from_secs(2);

struct Watch<'a> {
    scene: &'a Scene<'a>,
    store: &'a BootStore,
    make: ProcessId,
    launches: Vec<LiveLaunch<'a>>,
    /// Stand-ins that will get no answer, because the attempt is being given up.
    parked: Vec<Channel>,
    report: Record,
    /// Since when make has had no QEMU running, once it has had one. For a test that is no proof, its start.
    clock: Option<Instant>,
    /// Since when nothing is left to wait for.
    over: Option<Instant>,
    /// Since when the processes that are left are being ended.
    clearing: Option<Instant>,
}

pub(super) fn run(scene: &Scene<'_>, store: &BootStore, mut command: Command) -> Result<Record> {
    let listener = protocol::listen(scene.room)?;
    let wake = wake_on_children().context(|| "cannot handle signals".into())?;
    let path = scene.attempt_folder.join(OUTPUT_LOG);
    let output = create_log(&path)?;
    command.stdin(Stdio::null()).stderr(output.try_clone().cannot("write", &path)?).stdout(output);
    let make = command.spawn().cannot("start", Path::new(command.get_program()))?.id() as ProcessId;
    let clock = scene.task.job.proof().is_none().then(Instant::now);
    let (launches, parked, report) = Default::default();
    let mut watch = Watch { scene, store, make, launches, parked, report, clock, over: None, clearing: None };

    let mut last_tick = Instant::now();
    while watch.reap() && watch.clearing.is_none_or(|since| since.elapsed() < 5 * GRACE) {
        if last_tick.elapsed() >= TICK {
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

/// Returns a socket that is readable once a child or a followed process has changed.
fn wake_on_children() -> std::io::Result<UnixStream> {
    let (wake, writer) = UnixStream::pair()?;
    wake.set_nonblocking(true)?;
    signal_hook::low_level::pipe::register(signal_hook::consts::SIGCHLD, writer)?;
    system::set_child_subreaper(Some(system::getpid()))?;
    Ok(wake)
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
            // A new thread can make a call before its start is reported, but only one launch is traced.
            ProcessEvent::Calls(call) => {
                match (
                    self.launches.iter_mut().find_map(|launch| launch.watched.as_mut()?.saving.as_mut()),
                    call,
                ) {
                    (Some(saving), Some(mut call)) => {
                        call.path = self.scene.stand_ins.behind_link(&call.path).unwrap_or(call.path);
                        saving.trace.note(call);
                    }
                    (Some(saving), None) => saving.trace.give_up("one of its calls could not be read"),
                    (None, _) => {}
                }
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

    /// Until something happens or a tick has passed. Returns the launches whose stand-in has spoken, and whether a
    /// new one is calling.
    fn sleep(&self, mut wake: &UnixStream, listener: &UnixListener) -> (Vec<usize>, bool) {
        let channels = self.launches.iter().enumerate().filter_map(|(index, launch)| {
            Some((index, launch.running.as_ref()?.channel.as_ref()?.0.as_fd()))
        });
        let (indices, channels): (Vec<usize>, Vec<BorrowedFd<'_>>) = channels.unzip();
        let all = channels.into_iter().chain([wake.as_fd(), listener.as_fd()]);
        let mut watched = Vec::from_iter(all.map(|socket| PollFd::from_borrowed_fd(socket, PollFlags::IN)));
        // An interrupted poll and an empty socket both only mean that it is time to look again.
        let _ = poll(&mut watched, Timespec::try_from(TICK).ok().as_ref());
        let spoken = indices.into_iter().zip(&watched).filter(|(_, socket)| !socket.revents().is_empty());
        let spoken = spoken.map(|(index, _)| index).collect();
        let _ = wake.read(&mut [0; 256]);
        (spoken, watched.last().is_some_and(|listener| !listener.revents().is_empty()))
    }

    fn serve(&mut self, listener: &UnixListener) -> Result<()> {
        let Ok((socket, _)) = listener.accept() else { return Ok(()) };
        let peer =
            rustix::net::sockopt::socket_peercred(&socket).context(|| "cannot identify a stand-in".into())?;
        let mut channel = Channel(socket);
        // A stand-in may be killed at any moment, as QEMU could have been.
        match channel.receive() {
            Ok((Request::Launch(launching), outputs)) => self.answer(WaitingStandIn {
                channel,
                id: peer.pid.as_raw_nonzero().get(),
                launching,
                outputs,
            }),
            Ok((Request::NeedsHost(program), _)) => {
                let is_container = CONTAINER_TOOLS.contains(&program.as_str());
                let isolation = if is_container { Isolation::InPlace } else { Isolation::Copy };
                self.move_to_host(channel, format!("it calls {program}"), isolation);
                Ok(())
            }
            Err(_) => Ok(()),
        }
    }

    fn move_to_host(&mut self, channel: Channel, reason: String, isolation: Isolation) {
        self.report.needs_host.get_or_insert(HostNeed { reason, isolation });
        self.parked.push(channel);
        self.clear();
    }

    fn answer(&mut self, mut caller: WaitingStandIn) -> Result<()> {
        if !qemu::boots(caller.arguments()) {
            self.report.probed = true;
            send_start(&mut caller.channel, Start::default(), Vec::new());
            return Ok(());
        }
        if self.scene.view.isolation.has_namespaces() && qemu::usage(caller.arguments()).uses_host_network {
            self.move_to_host(caller.channel, "it uses a tap device or a bridge".into(), Isolation::Copy);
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
        self.launches.push(admit(self.scene, self.store, caller, self.launches.len() + 1)?);
        Ok(())
    }

    fn tick(&mut self) -> Result<()> {
        if let Some(since) = self.clearing {
            if since.elapsed() >= GRACE {
                family::signal(&family::descendants(), Signal::KILL);
            }
            return Ok(());
        }
        self.launches.iter_mut().try_for_each(|launch| launch.tick(self.scene))?;
        self.check_output();
        let task = self.scene.task;
        let is_booting = self.launches.iter().any(|launch| launch.running.is_some());
        if task.job.proof().is_some() && !self.launches.is_empty() {
            self.clock = if is_booting { None } else { self.clock.or(Some(Instant::now())) };
        }
        let is_replaced = task.job.marker_role == MarkerRole::ReplacesChecks || self.scene.is_debugged();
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
        } else if waited.as_secs_f64() >= task.command_timeout() {
            self.report.timed_out = true;
            self.clear();
        }
        Ok(())
    }

    fn check_output(&mut self) {
        let output = self.scene.attempt_folder.join(OUTPUT_LOG);
        if let Some(cut) = Mishap::cut_at_cap(&output, self.scene.task.setup.max_log_bytes) {
            self.report.mishap.get_or_insert(cut);
            self.clear();
        }
    }

    /// Begins to end every process: with TERM now, and KILL a little later.
    fn clear(&mut self) {
        if self.clearing.is_none() {
            self.clearing = Some(Instant::now());
            family::signal(&family::descendants(), Signal::TERM);
        }
    }

    fn finish(mut self) -> Record {
        self.check_output();
        for launch in &mut self.launches {
            // Only a process that could not be killed is still running, or one whose stand-in was.
            let _ = launch.end(self.scene, ExitStatus::from_raw(libc::SIGKILL));
        }
        if self.report.needs_host.is_none() && self.scene.view.reached_outside() {
            let reason = "it reaches for the outside network".into();
            self.report.needs_host = Some(HostNeed { reason, isolation: Isolation::Copy });
        }
        self.report.boots = self.launches.into_iter().map(|launch| launch.finish()).collect();
        self.report
    }
}
