//! Decides when a running machine is looked at. A boot that is on its way to a pass is left alone.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use nix::fcntl::{FallocateFlags, fallocate};
use serde_json::json;

use super::look::{Look, Pause};
use super::search::LaunchFiles;
use super::translation::Translation;
use crate::host::process::family;
use crate::markers::{Log, Logs, TIMED_OUT};
use crate::qemu::inspection::exceptions;
use crate::run::machine::control::Machine;
use crate::run::machine::rewiring::Wiring;
use crate::run::machine::running::Running;
use crate::run::machine::stand_in::time_left;
use crate::run::machine::{Scene, Scrutiny};
use crate::run::record::{Boot, Ending, Silence, Snapshot};
use crate::run::test::{Kind, MarkerRole};
use crate::support::error::Result;
use crate::support::folders::end_of;

/// A timeout gives no notice, so the look comes this long before it. Most boots are over before one is looked for.
const NOTICE: Duration = Duration::from_millis(400);
/// Under close scrutiny, a look follows a silence of this many seconds, and again each time that it has doubled.
const FIRST_SILENCE: f64 = 0.5;
/// The log of exceptions is kept to about this many bytes. One takes under two thousand.
const EXCEPTIONS_KEPT: u64 = 1 << 20;

pub(crate) struct Inspector {
    pub(super) launch: LaunchFiles,
    pub(super) logs: Logs,
    look: Option<Look>,
    /// With the moment at which it was whole.
    pub(super) snapshot: Option<(Snapshot, Instant)>,
    /// Set at the end of a boot that the guest did not end.
    pub(super) silence: Option<Silence>,
    /// When a `timeout` of the test's will end it. `None` until that has been looked for.
    timeout: Option<Option<Instant>>,
    has_had_last_look: bool,
    exception_log: Option<PathBuf>,
    /// The guest has reset, where that is what the boot is made for.
    has_reset: bool,
    pub(super) translation: Option<Translation>,
}

impl Inspector {
    /// Adds to `wiring` what QEMU must log. `number` counts the test's launches.
    pub(crate) fn new(
        scene: &Scene<'_>,
        wiring: &mut Wiring,
        directory: &Path,
        (number, logs): (usize, Logs),
    ) -> Result<Self> {
        let launch = LaunchFiles::new(directory, &wiring.usage);
        let (mut exception_log, mut translation) = (None, None);
        if scene.scrutiny == Scrutiny::Reset {
            let log = exception_log.insert(scene.room.join(format!("exceptions-{number}.log")));
            wiring.arguments.extend(exceptions::options(&log.to_string_lossy()));
        } else if scene.test.setup.policy.covers {
            translation = Some(Translation::prepare(scene, wiring, &launch, number)?);
        }
        let (look, snapshot, silence, timeout, has_had_last_look, has_reset) = Default::default();
        Ok(Self {
            launch,
            logs,
            look,
            snapshot,
            silence,
            timeout,
            has_had_last_look,
            exception_log,
            has_reset,
            translation,
        })
    }

    /// After the machine has listened.
    pub(crate) fn listen(&mut self, machine: &mut Machine) {
        let snapshot =
            self.look.as_mut().zip(machine.monitor()).and_then(|(look, monitor)| look.listen(monitor));
        if let Some(snapshot) = snapshot {
            (self.look, self.snapshot) = (None, Some((snapshot, Instant::now())));
        }
    }

    /// For a boot that runs on. `deadline` is when the whole test times out.
    pub(crate) fn watch(
        &mut self,
        scene: &Scene<'_>,
        running: &Running<'_>,
        machine: &mut Machine,
        deadline: Option<Instant>,
    ) {
        if let Some(log) = self.exception_log.clone() {
            return self.await_a_reset(machine, &log);
        }
        if running.born.elapsed() < NOTICE
            || self.look.is_some()
            || self.has_had_last_look
            || scene.is_debugged()
        {
            return;
        }
        let timeout = *self.timeout.get_or_insert_with(|| {
            let left = family::lineage(&running.process).filter_map(|process| time_left(&process)).min();
            Instant::now().checked_add(left?)
        });
        self.has_had_last_look =
            timeout.into_iter().chain(deadline).any(|end| Instant::now() + NOTICE >= end);
        let is_due = if self.has_had_last_look {
            !self.passes_if_timed_out(scene)
        } else {
            scene.scrutiny == Scrutiny::Close
                && scene.test.job.kind != Kind::Benchmark
                && self.has_fallen_silent(running)
        };
        if is_due {
            // A machine that stands still drops the keys that it gets.
            let may_pause = running.restart.may_be_paused && !machine.is_typing();
            self.begin(machine, if may_pause { Pause::Brief } else { Pause::None });
        }
    }

    /// For a boot that is about to be ended. Says whether there is no more need to wait.
    pub(crate) fn take_last_look(
        &mut self,
        scene: &Scene<'_>,
        machine: &mut Machine,
        ending: Ending,
    ) -> bool {
        if self.look.is_none()
            && !std::mem::replace(&mut self.has_had_last_look, true)
            && ending != Ending::StoppedEarly
            && !(ending == Ending::TimedOut && self.passes_if_timed_out(scene))
        {
            self.begin(machine, Pause::ForGood);
        }
        !self.is_looking()
    }

    /// The machine may stand still meanwhile, so nothing else must be done to it.
    pub(crate) fn is_looking(&self) -> bool {
        self.look.as_ref().is_some_and(|look| !look.is_overdue())
    }

    /// As QEMU ends, and before its logs are closed.
    pub(crate) fn end(&mut self, running: &Running<'_>, boot: &Boot) {
        let was_ended = boot.ending != Ending::Exited
            || boot.killed_by.is_some()
            || boot.machine.iter().any(|event| event.starts_with("shutdown host-"));
        self.silence = was_ended.then(|| self.silence_so_far(running));
        // A guest that has printed since an early look has moved on.
        let since = self.silence.map(|silence| silence.seconds.max(3.0 * NOTICE.as_secs_f64()));
        let is_current = |taken: &Instant| since.is_some_and(|since| taken.elapsed().as_secs_f64() <= since);
        self.snapshot.take_if(|(_, taken)| !self.has_reset && !is_current(taken));
    }

    /// Whether a boot that was made to see a reset has shown all that it can.
    pub(crate) fn has_seen_the_reset(&self) -> bool {
        self.has_reset && !self.is_looking()
    }

    /// The end of the log of such a boot.
    pub(super) fn exceptions(&self) -> Option<String> {
        let log = self.exception_log.as_ref().filter(|_| self.has_reset)?;
        Some(String::from_utf8_lossy(&end_of(log, EXCEPTIONS_KEPT)).into_owned())
    }

    fn begin(&mut self, machine: &mut Machine, pause: Pause) {
        self.look = machine.monitor().map(|monitor| Look::begin(monitor, pause));
    }

    /// Any shutdown has only stopped such a machine.
    fn await_a_reset(&mut self, machine: &mut Machine, log: &Path) {
        match machine.events().iter().find_map(|event| event.strip_prefix("shutdown guest-")) {
            Some("reset") if self.has_reset => {}
            Some("reset") => {
                (self.has_reset, self.has_had_last_look) = (true, true);
                self.begin(machine, Pause::ForGood);
            }
            Some(_) => machine.monitor().into_iter().for_each(|monitor| monitor.ask("", "quit", json!({}))),
            None => {
                let Ok(file) = File::options().write(true).open(log) else { return };
                let old = file.metadata().map_or(0, |file| file.len().saturating_sub(EXCEPTIONS_KEPT));
                // Where this fails, the log only takes more room until the attempt ends.
                let hole = FallocateFlags::FALLOC_FL_PUNCH_HOLE | FallocateFlags::FALLOC_FL_KEEP_SIZE;
                let _ = fallocate(&file, hole, 0, old as _);
            }
        }
    }

    /// Only a proof's markers can tell. Where they have a recipe beside them, that must have a timeout of its own.
    fn passes_if_timed_out(&self, scene: &Scene<'_>) -> bool {
        let job = &scene.test.job;
        let may_time_out = scene.recipe_timeout().is_some()
            || !matches!(job.marker_role, MarkerRole::Explains | MarkerRole::Adds);
        let set = scene.set.filter(|_| may_time_out && job.proof().is_some());
        let judgement = set.and_then(|set| set.judge(&self.logs, TIMED_OUT, &scene.test.setup.matching).ok());
        job.expected_failure.is_some() || judgement.is_some_and(|judgement| judgement.passed())
    }

    fn has_fallen_silent(&self, running: &Running<'_>) -> bool {
        let silence = self.silence_so_far(running).seconds;
        let is_news = |(_, taken): &(Snapshot, Instant)| 2.0 * taken.elapsed().as_secs_f64() >= silence;
        silence >= FIRST_SILENCE && self.snapshot.as_ref().is_none_or(is_news)
    }

    /// Our copies of the logs grow as the guest prints, so their dates tell.
    fn silence_so_far(&self, running: &Running<'_>) -> Silence {
        let logs = self.logs.iter().filter(|(log, _)| *log != Log::Machine);
        let logs = logs.filter_map(|(_, path)| path.metadata().ok()).filter(|log| log.len() > 0);
        let shortest = logs.filter_map(|log| Some(log.modified().ok()?.elapsed().unwrap_or_default())).min();
        Silence {
            seconds: shortest.unwrap_or(running.born.elapsed()).as_secs_f64(),
            has_printed: shortest.is_some(),
        }
    }
}
