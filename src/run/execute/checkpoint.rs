//! Takes one launch past its set's `checkpoint`: by saving the machine there, or by starting from a saved one.

use std::fs::File;
use std::io::Write;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::time::{Duration, Instant};

use crate::host::process::family;
use crate::markers::StepsMet;
use crate::qemu::migration::Migration;
use crate::run::machine::Scene;
use crate::run::machine::control::Machine;
use crate::run::machine::recording::{Recording, STDERR_LOG, STDOUT_LOG};
use crate::run::machine::running::Running;
use crate::run::record::{Boot, Passage};
use crate::run::reuse::{BootStore, CheckpointSlot, RestoredCheckpoint, Saving};
use crate::support::error::Result;
use crate::support::folders::{Stamp, end_of, remove};

/// Seconds that a state gets to load, and how many bytes of it earn one more. QEMU may hang on one that it rejects.
const LOADING_PATIENCE: f64 = 10.0;
const BYTES_IN_A_SECOND: f64 = 20e6;

/// In the attempt's scratch folder.
const STATE_FILE: &str = "machine-state";

/// A resumed test would set it going.
const STANDS_STILL: &str = "the machine has paused itself";

/// A launch that has not passed its checkpoint yet.
pub(super) struct Crossing<'a> {
    store: &'a BootStore,
    slot: CheckpointSlot<'a>,
    stage: CrossingStage,
}

enum CrossingStage {
    Booting,
    Saving { migration: Migration, since: Instant, seconds: f64 },
    Loading(Box<Loading>),
}

struct Loading {
    checkpoint: RestoredCheckpoint,
    /// `None` until QEMU has built the machine.
    migration: Option<Migration>,
    /// As they were put in place.
    disks: Vec<Option<Stamp>>,
    /// How much of QEMU's own messages came before the loading began.
    earlier_messages: u64,
}

/// What a crossing acts on.
pub(super) struct LaunchParts<'l, 'a> {
    pub(super) running: &'l mut Running<'a>,
    pub(super) machine: &'l mut Machine,
    pub(super) recording: &'l mut Recording,
    pub(super) saving: Option<&'l Saving>,
    pub(super) boot: &'l mut Boot,
}

impl<'a> Crossing<'a> {
    /// For a boot that starts cold, and is saved at the checkpoint.
    pub(super) fn saving(store: &'a BootStore, slot: CheckpointSlot<'a>) -> Self {
        Self { store, slot, stage: CrossingStage::Booting }
    }

    /// Before QEMU starts. `outputs` are the recipe's ends of its stdout and stderr, which get the shared part too.
    pub(super) fn resuming(
        store: &'a BootStore,
        slot: CheckpointSlot<'a>,
        (saving, recording): (&mut Saving, &mut Recording),
        outputs: Vec<OwnedFd>,
    ) -> Result<Self> {
        let checkpoint = slot.restore(&mut saving.trace, &recording.folder)?;
        recording.keep_what_is_there();
        for (name, output) in [STDOUT_LOG, STDERR_LOG].into_iter().zip(outputs) {
            // QEMU, too, goes on when its reader has left.
            let _ =
                std::fs::read(recording.folder.join(name)).map(|text| File::from(output).write_all(&text));
        }
        let earlier_messages = length_of(&recording.messages());
        let loading = Loading { checkpoint, migration: None, disks: slot.disk_stamps(), earlier_messages };
        Ok(Self { store, slot, stage: CrossingStage::Loading(Box::new(loading)) })
    }

    /// `None` unless the launch is being resumed.
    pub(super) fn steps_met(&self) -> Option<&StepsMet> {
        let CrossingStage::Loading(loading) = &self.stage else { return None };
        Some(&loading.checkpoint.steps)
    }

    /// Whether the machine is stopped, so that nothing may be typed into it or read from it.
    pub(super) fn holds_the_machine(&self) -> bool {
        !matches!(self.stage, CrossingStage::Booting)
    }

    /// The guest has come to the checkpoint. Returns itself if the machine is now being saved.
    pub(super) fn arrive(mut self, scene: &Scene<'_>, launch: LaunchParts<'_, '_>) -> Option<Self> {
        let LaunchParts { running, machine, saving, boot, .. } = launch;
        let mut begin = || {
            let (monitor, saving) =
                machine.monitor().zip(saving).ok_or("QEMU's monitor cannot be reached")?;
            monitor.is_running().then_some(()).ok_or(STANDS_STILL)?;
            self.slot.take_trace(&saving.trace, !boot.is_script)?;
            let start = |file| Migration::save(monitor, file);
            File::create(scene.room.join(STATE_FILE)).and_then(start).map_err(|cause| cause.to_string())
        };
        match begin() {
            Ok(migration) => {
                let seconds =
                    (running.age() - family::time_in_queue(&running.process).as_secs_f64()).max(0.0);
                let stage = CrossingStage::Saving { migration, since: Instant::now(), seconds };
                Some(Self { stage, ..self })
            }
            Err(reason) => {
                self.store.let_the_others_start();
                boot.checkpoint = Some(Passage::Cold { reason });
                None
            }
        }
    }

    /// Returns itself while there is more to do.
    pub(super) fn advance(mut self, scene: &Scene<'_>, launch: LaunchParts<'_, '_>) -> Option<Self> {
        let LaunchParts { running, machine, recording, saving, boot } = launch;
        match &mut self.stage {
            CrossingStage::Booting => return Some(self),
            CrossingStage::Saving { migration, since, seconds } => {
                let Some(outcome) = machine.monitor().and_then(|monitor| migration.outcome(monitor)) else {
                    return Some(self);
                };
                let (state, slot) = (scene.room.join(STATE_FILE), &mut self.slot);
                let saved = outcome.and_then(|()| {
                    if machine.monitor().is_some_and(|monitor| monitor.has_paused_itself()) {
                        return Err(STANDS_STILL.into());
                    }
                    recording.drain();
                    if recording.catch_up().is_some() {
                        return Err("a log is not whole".into());
                    }
                    // The guest may have run on for a moment.
                    saving.map(|saving| slot.take_trace(&saving.trace, !boot.is_script)).transpose()?;
                    let steps = running.steering.as_ref().map(|steering| steering.steps_met());
                    let point = (steps.unwrap_or_default(), machine.history(), *seconds);
                    slot.save((&state, &recording.files()), point).map_err(|error| error.message().to_owned())
                });
                // It only takes space.
                let _ = remove(&state);
                self.store.let_the_others_start();
                boot.checkpoint = Some(match saved {
                    Ok(()) => Passage::Saved,
                    Err(why) => Passage::Cold { reason: format!("the machine cannot be saved: {why}") },
                });
                // A `timeout` of the recipe's cannot be told of the pause.
                if scene.recipe_timeout().is_none() {
                    running.born += since.elapsed();
                }
            }
            CrossingStage::Loading(loading) => match loading
                .outcome(scene, &self.slot, running, machine, recording)
            {
                None => return Some(self),
                Some(Err(why)) => {
                    self.give_up(boot, &why);
                    return None;
                }
                Some(Ok(())) => {
                    machine.recall(loading.checkpoint.history.clone());
                    // The shared part counts against the timeout, as it does in a cold boot.
                    let shared = Duration::try_from_secs_f64(loading.checkpoint.seconds).unwrap_or_default();
                    running.born =
                        running.born.min(Instant::now().checked_sub(shared).unwrap_or(running.born));
                    boot.checkpoint = Some(Passage::Resumed { key: self.slot.key().to_owned() });
                    // A store that cannot take it costs another checkout one boot.
                    let _ = self.slot.enter();
                }
            },
        }
        machine.go_on();
        None
    }

    /// QEMU has ended. `was_killed` says that something outside the test did that.
    pub(super) fn end(self, recording: &Recording, boot: &mut Boot, was_killed: bool) {
        self.store.let_the_others_start();
        match &self.stage {
            CrossingStage::Loading(loading) if !was_killed => {
                let why = loading.complaint(recording).unwrap_or_else(|| "QEMU ended first".into());
                self.give_up(boot, &why);
            }
            CrossingStage::Loading(_) | CrossingStage::Saving { .. } => {
                boot.checkpoint = Some(Passage::Spoilt { reason: "QEMU ended at the checkpoint".into() });
            }
            CrossingStage::Booting => {}
        }
    }

    fn give_up(&self, boot: &mut Boot, why: &str) {
        let reason = format!("the saved machine does not load: {why}");
        // Without the mark it is only tried again.
        let _ = self.slot.refuse(&reason);
        boot.checkpoint = Some(Passage::Spoilt { reason });
    }
}

fn length_of(log: &Path) -> u64 {
    log.metadata().map_or(0, |log| log.len())
}

impl Loading {
    /// `None` while it is under way.
    fn outcome(
        &mut self,
        scene: &Scene<'_>,
        slot: &CheckpointSlot<'_>,
        running: &Running<'_>,
        machine: &mut Machine,
        recording: &Recording,
    ) -> Option<Result<(), String>> {
        recording.drain();
        let (state, messages) = (&self.checkpoint.state, length_of(&recording.messages()));
        match (&mut self.migration, machine.monitor()) {
            (None, Some(_)) if slot.disk_stamps() != self.disks => {
                return Some(Err("a disk is changed before the machine starts".into()));
            }
            (None, Some(monitor)) => {
                match state.try_clone().and_then(|file| Migration::load(monitor, file)) {
                    Ok(migration) => (self.migration, self.earlier_messages) = (Some(migration), messages),
                    Err(cause) => return Some(Err(cause.to_string())),
                }
            }
            (Some(migration), Some(monitor)) => {
                // QEMU may complain of a device, leave it broken, and still call the loading complete.
                let outcome = migration.outcome(monitor);
                if let Some(outcome) = self.complaint(recording).map(Err).or(outcome) {
                    return Some(outcome);
                }
            }
            (_, None) => {}
        }
        let bytes = state.metadata().map_or(0, |file| file.len());
        let patience = scene.test.setup.policy.scaled(LOADING_PATIENCE + bytes as f64 / BYTES_IN_A_SECOND);
        let waited = running.age() - family::time_in_queue(&running.process).as_secs_f64();
        (waited > patience)
            .then(|| Err(self.complaint(recording).unwrap_or_else(|| "QEMU hangs on it".into())))
    }

    /// The first error that this QEMU has printed. Its guest has not run yet.
    fn complaint(&self, recording: &Recording) -> Option<String> {
        let log = recording.messages();
        let messages = end_of(&log, length_of(&log).saturating_sub(self.earlier_messages).min(64 << 10));
        let messages = String::from_utf8_lossy(&messages);
        let is_an_error =
            |line: &&str| line.ends_with('\n') && !line.trim().is_empty() && !line.contains("warning:");
        let first = messages.split_inclusive('\n').find(is_an_error)?;
        let without_name = first.split_once(": ").filter(|(name, _)| name.contains("qemu"));
        Some(without_name.map_or(first, |(_, text)| text).trim().to_owned())
    }
}
