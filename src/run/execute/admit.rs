//! Answers a stand-in that is about to start a machine: with a saved boot, or with everything that watches a new one.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::thread::JoinHandle;

use super::checkpoint::Crossing;
use super::debugging;
use super::launch::{LiveLaunch, Watched};
use crate::host::process::family;
use crate::host::trace::{self, Depth, ProcessId};
use crate::markers::Log;
use crate::qemu::migration::AWAITING_A_STATE;
use crate::qemu::processors;
use crate::run::inspect::Inspector;
use crate::run::machine::control::Machine;
use crate::run::machine::keyboard::Keyboard;
use crate::run::machine::recording::{Recording, console_files};
use crate::run::machine::rewiring::Wiring;
use crate::run::machine::running::{Phase, Restart, Running, send_start};
use crate::run::machine::stand_in::protocol::{Channel, Launching, StandardStream, Start};
use crate::run::machine::steering::Steering;
use crate::run::machine::{GdbStub, Scene};
use crate::run::record::{Boot, OUTPUT_LOG, Passage};
use crate::run::reuse::PathAliases;
use crate::run::reuse::{self, BootStore, CheckpointSlot, Replaying, Reuse, ReuseDecision, Saving};
use crate::run::test::{Kind, MarkerRole};
use crate::support::error::{Context, Result};

/// A stand-in that waits for its answer.
pub(super) struct WaitingStandIn {
    pub(super) channel: Channel,
    pub(super) id: ProcessId,
    pub(super) launching: Launching,
    /// Its stdout and stderr.
    pub(super) outputs: Vec<OwnedFd>,
}

impl WaitingStandIn {
    pub(super) fn arguments(&self) -> &[String] {
        &self.launching.argv[1..]
    }

    /// Whether the recipe has sent both streams to one place of its own.
    fn has_one_output(&self, scene: &Scene<'_>) -> bool {
        let ours = fs::metadata(scene.attempt_folder.join(OUTPUT_LOG)).ok().map(|log| (log.dev(), log.ino()));
        let place =
            |index: usize| nix::sys::stat::fstat(self.outputs.get(index)?).ok().map(|f| (f.st_dev, f.st_ino));
        place(0) == place(1) && place(0) != ours
    }
}

pub(super) enum Admission<'a> {
    Launched(Box<LiveLaunch<'a>>),
    /// It gets its answer once this thread has played its output.
    Paced(Box<Replaying>, JoinHandle<()>),
}

/// `number` counts the test's launches from 1. `is_traced` says that all of its processes are followed already.
pub(super) fn admit<'a>(
    scene: &Scene<'a>,
    store: &'a BootStore,
    mut caller: WaitingStandIn,
    (number, is_traced): (usize, bool),
) -> Result<Admission<'a>> {
    let (test, directory) = (scene.test, caller.launching.directory.clone());
    let (mut observed, names) = observe(scene, &caller);
    let mut wiring = Wiring::new(scene, caller.arguments(), &directory, number)?;
    // Markers that decide alone need the guest's stream apart from QEMU's own.
    let as_one = caller.has_one_output(scene) && test.job.marker_role != MarkerRole::ReplacesChecks;
    // A proof has one boot, whose logs need no folder of their own.
    let is_the_only = number == 1 && test.job.proof().is_some();
    let folder = PathBuf::from(if is_the_only { String::new() } else { format!("boot-{number}") });
    let (place, cap) = (scene.attempt_folder.join(&folder), test.setup.max_log_bytes);
    if test.job.proof().is_some() || store.reuse != Reuse::Off {
        observed.inputs = reuse::named_inputs(store, &directory, &wiring.usage, &names);
    }
    let mut saving = None;
    if test.job.kind == Kind::Script || (test.job.kind == Kind::Proof && number == 1) {
        match reuse::consider(
            store,
            scene,
            (&caller.launching, number, &place),
            (&wiring, as_one),
            &mut observed,
            names,
        ) {
            ReuseDecision::Replay(replay) => {
                store.let_the_others_start();
                let (channel, process) = (caller.channel, caller.launching.process);
                let replaying = Replaying { channel, process, observed, number, replay: *replay };
                if !replaying.replay.is_paced {
                    let boot = replaying.finish(scene, store)?;
                    return Ok(Admission::Launched(Box::new(LiveLaunch::replayed(store, boot))));
                }
                let consoles = Vec::from_iter(console_files(&wiring.logs, &directory));
                let player =
                    replaying.replay.play(caller.outputs, consoles, family::born(&replaying.process))?;
                return Ok(Admission::Paced(Box::new(replaying), player));
            }
            ReuseDecision::Start(prepared) => saving = prepared.map(|prepared| *prepared),
        }
    }

    let slot = checkpoint(scene, store, &caller, (&wiring, as_one), saving.as_ref(), &mut observed);
    let is_resumed = slot.as_ref().is_some_and(|(_, is_saved)| *is_saved);
    if slot.is_none() || is_resumed {
        store.let_the_others_start();
    }
    let outputs = caller.outputs.iter().filter(|_| is_resumed).map(OwnedFd::try_clone);
    let outputs = outputs.collect::<io::Result<_>>().context(|| "cannot share a pipe".into())?;

    let mut ends = Vec::new();
    let (keyboard, silence) = input(scene, &caller, &mut wiring, &mut ends, number)?;
    let mut recording = Recording::new(place, wiring.logs.clone(), scene.other_logs(), &directory, cap)?;
    ends.extend(recording.relay(std::mem::take(&mut caller.outputs), as_one)?);
    // A recipe that feeds QEMU can end it at any time, as with Ctrl-A x.
    let may_be_woken = caller.launching.is_fed || processors::may_be_woken(&wiring.arguments);
    let mut machine = Machine::new(scene, &recording.logs(), may_be_woken)?;
    let inspector = Inspector::new(scene, &mut wiring, &directory, (number, recording.logs()))?;
    let mut start = Start::default();
    let restart = Restart::of(scene, &caller.launching, &wiring.arguments);
    restart.connect(&mut machine, &mut start, &mut ends)?;
    let crossing = match slot.zip(saving.as_mut()) {
        Some(((slot, _), saving)) if is_resumed => {
            wiring.arguments.extend(AWAITING_A_STATE.map(String::from));
            Some(Crossing::resuming(store, slot, (saving, &mut recording), outputs)?)
        }
        cold => cold.map(|((slot, _), _)| Crossing::saving(store, slot)),
    };

    // The last screen is read as QEMU exits, wherever it is among the launch's processes.
    let reads_screen = scene.other_logs().contains(&Log::Screen);
    let depth = match &saving {
        Some(_) if family::numbers_agree() => Depth::Files,
        _ if wiring.usage.detaches || reads_screen => Depth::Forks,
        _ => Depth::Process,
    };
    let follow = || is_traced || trace::follow(caller.id, depth, reads_screen).is_ok();
    let is_followed = (reads_screen || !scene.cuts_power()) && follow();
    start.stays = scene.cuts_power() || !is_followed;
    start.depth = (!start.stays).then_some(depth);
    if let Some(GdbStub::Port(_)) = scene.gdb {
        debugging::announce(scene, &store.digests, &caller.launching.argv[0], &directory, &wiring.usage);
    }
    let (stays, detaches) = (start.stays, wiring.usage.detaches);
    start.arguments = Some(wiring.arguments).filter(|arguments| arguments != caller.arguments());
    send_start(&mut caller.channel, start, ends);

    // Lifted markers may be those of another launch, and must not end this one.
    let is_meant = test.job.marker_role != MarkerRole::Explains || observed.difference.is_none();
    let set = scene.set.filter(|_| is_meant && test.job.proof().is_some());
    let born = family::born(&caller.launching.process);
    let mut running = Running {
        id: caller.id,
        process: caller.launching.process,
        family: BTreeSet::from_iter(is_followed.then_some(caller.id)),
        detaches,
        channel: stays.then_some(caller.channel),
        restart,
        born,
        steering: set.map(|set| Steering::new(test, set, recording.logs(), keyboard)).transpose()?,
        _silence: silence,
        signal: None,
        phase: Phase::Running,
    };
    if let Some((steering, steps)) =
        running.steering.as_mut().zip(crossing.as_ref().and_then(Crossing::steps_met))
    {
        steering.resume(steps)?;
    }
    Ok(Admission::Launched(Box::new(LiveLaunch {
        store,
        observed,
        crossing,
        running: Some(running),
        watched: Some(Watched { folder, recording, machine, saving, inspector }),
    })))
}

/// The launch's checkpoint, and whether it is saved already. Enters in `boot` why a launch that should have one has none.
fn checkpoint<'a>(
    scene: &Scene<'_>,
    store: &'a BootStore,
    caller: &WaitingStandIn,
    (wiring, as_one): (&Wiring, bool),
    saving: Option<&Saving>,
    boot: &mut Boot,
) -> Option<(CheckpointSlot<'a>, bool)> {
    let since = store.checkpoints.as_ref().filter(|_| boot.difference.is_none())?.since;
    let find = || {
        let untraced =
            || boot.unsaved.clone().unwrap_or_else(|| "the test has started another machine".into());
        let saving = saving.ok_or_else(untraced)?;
        if !Restart::of(scene, &caller.launching, &wiring.arguments).is_held() {
            return Err("its own options decide when the machine runs".into());
        }
        let mut slot = CheckpointSlot::of(store, scene, &caller.launching, (wiring, as_one), saving)?;
        slot.find(since).map(|is_saved| (slot, is_saved))
    };
    find().map_err(|reason| boot.checkpoint = Some(Passage::Cold { reason })).ok()
}

/// What a script has made with `mktemp` and names in its launch, each with a name that is the same in every run.
fn temporary_names(scene: &Scene<'_>, caller: &WaitingStandIn) -> Vec<(String, String)> {
    let folders = [PathBuf::from("/tmp"), scene.view.temporaries.clone(), std::env::temp_dir()];
    let mut names: Vec<PathBuf> = Vec::new();
    for (file, _) in crate::qemu::usage(caller.arguments()).files {
        let path = PathBuf::from(file.path);
        let made = path
            .ancestors()
            .find(|above| above.parent().is_some_and(|parent| folders.iter().any(|f| f == parent)));
        let made = made
            .filter(|made| !scene.view.project.starts_with(made) && !names.iter().any(|name| name == made));
        names.extend(made.map(PathBuf::from));
    }
    names
        .iter()
        .zip(1..)
        .map(|(name, number)| (format!("{{temp_{number}}}"), name.to_string_lossy().into()))
        .collect()
}

fn observe(scene: &Scene<'_>, caller: &WaitingStandIn) -> (Boot, PathAliases) {
    let [seen, real] = [&scene.view.project, &scene.test.graph.project].map(|path| path.to_string_lossy());
    let argv = Vec::from_iter(caller.launching.argv.iter().map(|word| word.replace(&*seen, &real)));
    let comparison = scene.expected.map(|expected| expected.compare(&argv[1..]));
    let (temporaries, difference) = comparison.map(|c| (c.temporaries, c.difference)).unwrap_or_default();
    let mut placeholders =
        Vec::from_iter(temporaries.into_iter().map(|(name, path)| (name, path.replace(&*real, &seen))));
    if scene.expected.is_none() {
        placeholders.extend(temporary_names(scene, caller));
    }
    placeholders.push(("{project}".into(), seen.to_string()));
    if seen != real {
        placeholders.push(("{temporaries}".into(), scene.view.temporaries.to_string_lossy().into()));
        placeholders.push(("{root}".into(), scene.view.place("/".as_ref()).to_string_lossy().into()));
    }
    let observed = Boot {
        argv,
        program: caller.launching.shown.to_string_lossy().replace(&*seen, &real).into(),
        is_script: caller.launching.is_script,
        difference,
        output_before: fs::metadata(scene.attempt_folder.join(OUTPUT_LOG)).map_or(0, |log| log.len()),
        ..Boot::default()
    };
    (observed, PathAliases::new(placeholders))
}

/// A proof's QEMU reads a pipe that stays open, unless the recipe feeds it. Returns what types on its serial port, if
/// the markers do, and the pipe's end if they do not use it.
fn input(
    scene: &Scene<'_>,
    caller: &WaitingStandIn,
    Wiring { arguments, usage, logs }: &mut Wiring,
    ends: &mut Vec<(StandardStream, OwnedFd)>,
    number: usize,
) -> Result<(Option<Keyboard>, Option<OwnedFd>)> {
    if scene.test.job.proof().is_none() {
        return Ok((None, None));
    }
    let (mut stdin, kernel_log) = (None, logs.kernel());
    let sends = scene.set.is_some_and(|set| set.sends());
    if !caller.launching.is_fed && scene.is_debugged() && !sends {
        let terminal =
            io::stdin().as_fd().try_clone_to_owned().context(|| "cannot share the terminal".into())?;
        ends.push((StandardStream::Stdin, terminal));
    } else if !caller.launching.is_fed {
        let (reader, writer) = io::pipe().context(|| "cannot create a pipe".into())?;
        ends.push((StandardStream::Stdin, reader.into()));
        stdin = Some(OwnedFd::from(writer));
    }
    if !sends {
        return Ok((None, stdin));
    }
    let port = format!("{}/port-{number}", scene.room.display());
    let (mut keyboard, stdin) =
        match Keyboard::on_file_port(arguments, usage, kernel_log, &caller.launching.directory, &port)? {
            Some(keyboard) => (keyboard, stdin),
            None => (Keyboard::on_stdio(usage, kernel_log, stdin)?, None),
        };
    if scene.is_debugged() {
        keyboard.share_with_the_user();
    }
    Ok((Some(keyboard), stdin))
}
