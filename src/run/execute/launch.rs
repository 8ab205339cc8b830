//! One launch of QEMU, from the stand-in's call to the record of its end.

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::Instant;

use signal_hook::consts::{SIGABRT, SIGHUP, SIGINT, SIGKILL, SIGTERM};

use super::checkpoint::{Crossing, LaunchParts};
use crate::host::process::{family, shell_status};
use crate::host::trace::{ProcessEvent, ProcessId};
use crate::markers::Log;
use crate::run::inspect::Inspector;
use crate::run::machine::Scene;
use crate::run::machine::control::Machine;
use crate::run::machine::recording::{Recording, STDERR_LOG, STDOUT_LOG};
use crate::run::machine::running::{Phase, Running};
use crate::run::machine::stand_in::protocol::Farewell;
use crate::run::machine::steering::{Order, Steering};
use crate::run::record::{Boot, Ending, Passage};
use crate::run::reuse::{BootStore, Saving};
use crate::support::error::Result;
use crate::support::folders::duplicate;

/// Seconds before the recipe's own timeout at which the display is pictured, since that end gives no notice.
const LAST_PICTURE: f64 = 0.3;

const SCREENSHOT: &str = "screen.png";

pub(super) struct LiveLaunch<'a> {
    pub(super) store: &'a BootStore,
    pub(super) observed: Boot,
    /// `None` once it has ended, and for a replay.
    pub(super) running: Option<Running<'a>>,
    /// `None` for a replay.
    pub(super) watched: Option<Watched>,
    /// Until it has passed a checkpoint that it saves or resumes.
    pub(super) crossing: Option<Crossing<'a>>,
}

pub(super) struct Watched {
    /// Where its logs are, within the attempt's folder.
    pub(super) folder: PathBuf,
    pub(super) recording: Recording,
    pub(super) machine: Machine,
    pub(super) saving: Option<Saving>,
    pub(super) inspector: Inspector,
}

impl<'a> LiveLaunch<'a> {
    pub(super) fn follows(&self, id: ProcessId) -> bool {
        self.running.as_ref().is_some_and(|running| running.family.contains(&id))
    }

    /// The trace of its files, if this process or thread is one of its own. That may make a call before its start
    /// has been reported.
    pub(super) fn trace_for(&mut self, id: ProcessId) -> Option<&mut Saving> {
        let (running, saving) = (self.running.as_ref()?, self.watched.as_mut()?.saving.as_mut()?);
        let is_its_own = running.family.contains(&id)
            || running.process.join(format!("task/{id}")).exists()
            || family::lineage(format!("/proc/{id}").as_ref()).any(|process| process == running.process);
        is_its_own.then_some(saving)
    }

    /// Takes a change of a process that it [follows](Self::follows).
    pub(super) fn take(&mut self, scene: &Scene<'_>, id: ProcessId, change: ProcessEvent) -> Result<()> {
        let (Some(running), Some(watched)) = (&mut self.running, &mut self.watched) else { return Ok(()) };
        match change {
            ProcessEvent::Started(child) => _ = running.family.insert(child),
            ProcessEvent::Signalled(signal)
                if id == running.id && [SIGTERM, SIGINT, SIGHUP].contains(&signal) =>
            {
                running.signal.get_or_insert(signal);
            }
            ProcessEvent::Exiting => watched.machine.glance_at_screen(&running.process),
            ProcessEvent::Ended(status) => {
                running.family.remove(&id);
                if running.family.is_empty() || (id == running.id && !running.detaches) {
                    return self.end(scene, status);
                }
            }
            ProcessEvent::Signalled(_) | ProcessEvent::Calls(_) | ProcessEvent::Executed => {}
        }
        Ok(())
    }

    /// Hears from a stand-in that has stayed as QEMU's parent.
    pub(super) fn hear(&mut self, scene: &Scene<'_>) -> Result<()> {
        let (Some(running), Some(watched)) = (&mut self.running, &mut self.watched) else { return Ok(()) };
        match running.channel.as_mut().and_then(|channel| channel.receive().ok()) {
            Some((Farewell { signal: None, .. }, _)) if running.phase == Phase::PowerCut => {
                watched.machine.listen()?;
                watched.machine.log_last_screen(false)?;
                watched.recording.mark_power_cut()?;
                running.restore_power(&mut watched.machine)
            }
            Some((Farewell { wait_status, signal }, _)) => {
                running.signal = signal;
                self.end(scene, ExitStatus::from_raw(wait_status))
            }
            // A stand-in that says nothing has been killed, and QEMU with it.
            None => self.end(scene, ExitStatus::from_raw(SIGKILL)),
        }
    }

    pub(super) fn replayed(store: &'a BootStore, observed: Boot) -> Self {
        Self { store, observed, running: None, watched: None, crossing: None }
    }

    pub(super) fn is_in_a_dialogue(&self) -> bool {
        self.running.as_ref().is_some_and(|running| {
            matches!(running.phase, Phase::TakingScreenshot(_))
                || self.crossing.as_ref().is_some_and(Crossing::holds_the_machine)
                || running.steering.as_ref().is_some_and(Steering::expects_an_answer)
        })
    }

    /// `deadline` is when the whole test times out.
    pub(super) fn tick(&mut self, scene: &Scene<'_>, deadline: Option<Instant>) -> Result<()> {
        let (Some(running), Some(Watched { recording, machine, saving, inspector, .. })) =
            (&mut self.running, &mut self.watched)
        else {
            return Ok(());
        };
        machine.listen()?;
        inspector.listen(machine);
        let is_cut = recording.catch_up().is_some();
        saving.iter_mut().for_each(|saving| saving.note_pace(running.age(), recording));
        let (saving, boot) = (saving.as_ref(), &mut self.observed);
        if let Some(crossing) = self.crossing.take_if(|_| running.phase == Phase::Running) {
            self.crossing =
                crossing.advance(scene, LaunchParts { running, machine, recording, saving, boot });
            if matches!(boot.checkpoint, Some(Passage::Spoilt { .. })) {
                running.stop(scene, Ending::FailedEarly);
            }
        }
        if running.phase == Phase::Running {
            let is_held = self.crossing.as_ref().is_some_and(Crossing::holds_the_machine);
            if !is_held {
                machine.ask(&running.process)?;
                inspector.watch(scene, running, machine, deadline);
            }
            // The recipe's `timeout` knows nothing of the shared part of a resumed boot.
            let limit = scene.recipe_timeout().filter(|_| boot.is_resumed()).or(scene.limit());
            let is_late = limit.is_some_and(|limit| running.age() >= limit);
            let order = running
                .steering
                .as_mut()
                .filter(|_| !is_held && !inspector.is_looking())
                .map(|steering| steering.tick(machine, &running.process));
            match order.transpose()?.flatten() {
                _ if is_cut => running.stop(scene, Ending::LogCap),
                Some(Order::CutPower) => running.cut_power(),
                Some(Order::Checkpoint) => {
                    let launch = LaunchParts { running, machine, recording, saving, boot };
                    self.crossing = self.crossing.take().and_then(|crossing| crossing.arrive(scene, launch));
                }
                Some(Order::End(_)) if scene.is_debugged() => {}
                Some(Order::End(ending)) => running.phase = Phase::TakingScreenshot(ending),
                None if is_late => running.phase = Phase::TakingScreenshot(Ending::TimedOut),
                None if scene
                    .recipe_timeout()
                    .is_some_and(|timeout| running.age() + LAST_PICTURE >= timeout) =>
                {
                    machine.take_screenshot();
                }
                None => {}
            }
        }
        if let Phase::TakingScreenshot(ending) = running.phase
            && machine.take_screenshot()
            && inspector.take_last_look(scene, machine, ending)
        {
            running.stop(scene, ending);
        }
        if running.phase == Phase::AwaitingTimeout
            && (is_cut || scene.limit().is_some_and(|limit| running.age() >= limit))
        {
            running.stop(scene, if is_cut { Ending::LogCap } else { Ending::TimedOut });
        }
        running.kill_if_it_lingers();
        Ok(())
    }

    /// Before the recipe learns that QEMU has ended.
    pub(super) fn end(&mut self, scene: &Scene<'_>, status: ExitStatus) -> Result<()> {
        let (Some(running), Some(watched)) = (self.running.take(), &mut self.watched) else { return Ok(()) };
        let (observed, Watched { recording, machine, saving, inspector, .. }) = (&mut self.observed, watched);
        machine.listen()?;
        inspector.listen(machine);
        machine.log_last_screen(scene.test.setup.policy.records)?;
        observed.machine = machine.events().to_vec();
        (observed.status, observed.wait_status) = (Some(shell_status(status)), status.into_raw());
        let was_told = machine.events().iter().any(|event| event == "shutdown host-signal");
        let ending =
            running.ending(scene, status.signal().or(running.signal).or(was_told.then_some(SIGTERM)));
        (observed.ending, observed.killed_by) = (ending.unwrap_or(Ending::Exited), ending.err());
        observed.outlived_our_limit = matches!(running.phase, Phase::Stopping(..))
            && observed.ending == Ending::TimedOut
            && scene.recipe_timeout().is_none();
        inspector.end(&running, observed);
        recording.close(observed.ending != Ending::Exited)?;
        if let Some(crossing) = self.crossing.take() {
            crossing.end(recording, observed, ending.is_err() && status.signal() != Some(SIGABRT));
        }
        saving.take_if(|_| matches!(observed.checkpoint, Some(Passage::Spoilt { .. })));

        // Status 1 is what QEMU gives for any error of its own. A program that only bears its name never answers.
        let has_failed = machine.is_monitored() && status.code().is_none_or(|code| code == 1);
        // Without `-S`, a quick guest can end before QEMU has answered. A file holds nothing of QEMU's own.
        let has_printed = recording.kernel_log_is_a_file()
            && recording
                .logs()
                .path(Log::Kernel)
                .is_some_and(|log| log.metadata().is_ok_and(|log| log.len() > 0));
        observed.started = machine.has_started() || has_printed || !has_failed;
        observed.was_monitored = machine.is_monitored();
        if scene.test.job.proof().is_none() && (running.signal.is_some() || status.signal().is_some()) {
            observed.unsaved =
                saving.take().map(|_| "it did not end by itself".into()).or(observed.unsaved.take());
        }
        if let Some(saving) = saving {
            let is_qemu = machine.has_started() && !observed.is_script;
            observed.unsaved = saving
                .keep_outputs(scene, self.store, running.age(), is_qemu, !running.family.is_empty())
                .err();
        }
        Ok(())
    }

    /// Once every process of the test has ended.
    pub(super) fn finish(self) -> (Boot, Option<Inspector>) {
        let Self { mut observed, watched, store, .. } = self;
        let Some(Watched { folder, mut recording, machine, saving, inspector }) = watched else {
            return (observed, None);
        };
        recording.drain();
        observed.mishap = recording.catch_up().cloned();
        for (_, path) in recording.logs().iter().filter(|(log, _)| !machine.has_watched(*log)) {
            // Only a log that could have shown anything exists.
            let _ = std::fs::remove_file(path);
        }
        let log = |name: &str| recording.folder.join(name).exists().then(|| folder.join(name));
        let logs = recording.logs();
        observed.logs =
            logs.iter().filter_map(|(kind, path)| Some((kind, log(path.file_name()?.to_str()?)?))).collect();
        (observed.stderr, observed.stdout) = (log(STDERR_LOG).or(log(STDOUT_LOG)), log(STDOUT_LOG));
        let is_whole = observed.mishap.is_none() && observed.killed_by.is_none() && observed.started;
        if let Some(saving) =
            saving.filter(|_| is_whole && !matches!(observed.ending, Ending::FailedEarly | Ending::Halted))
            && let Err(error) = saving.finish(store, &mut observed, &recording.files())
        {
            observed.unsaved = Some(error.message().to_owned());
        }
        // A picture only illustrates a verdict, so one that cannot be kept is no error.
        let kept = machine
            .screenshot()
            .and_then(|picture| duplicate(&picture, &recording.folder.join(SCREENSHOT)).ok());
        observed.screenshot = kept.map(|()| folder.join(SCREENSHOT));
        (observed, Some(inspector))
    }
}
