//! Makes a test's attempts. Each is one fair try: a run that the view spoilt is made again elsewhere.

use std::fs;
use std::path::Path;

use super::aside::SetAside;
use super::complete::complete;
use super::exports::WRITTEN;
use super::fallback::{TRIALS, fail_alike, may_be_the_views_fault};
use super::in_place::ContestedFiles;
use super::plan::AttemptPlan;
use super::{appetite, emulator, keeper, sharing};
use crate::host::process::{ChildRole, Ended, Supervised, family};
use crate::host::view::{Isolation, tells_of_a_refusal};
use crate::project::Overrides;
use crate::qemu;
use crate::qemu::secrets::{self, MASK, Secrets};
use crate::run::events::{Event, Events};
use crate::run::inspect::boot_that_reset;
use crate::run::judge::{Attempt, Fault, Judge, Verdict};
use crate::run::machine::Scrutiny;
use crate::run::record::{Ending, HostNeed, Mishap, Passage, REPORT_FILE, Record};
use crate::run::reuse::{Reuse, circumstances};
use crate::run::stored::StoredOutcome;
use crate::run::test::locks::{self, Mode};
use crate::run::test::{
    ExpectedLaunch, Foundation, Guard, Kind, MarkerRole, Placement, Test, Work, attempt_folder, make,
};
use crate::support::clock::now;
use crate::support::error::{Context, Result};
use crate::support::folders::{create_folder, empty_folder, read_json, remove};
use crate::support::stack::on_a_large_stack;
use crate::template::probe::Prober;

pub(crate) struct Attempts<'a> {
    test: &'a Test,
    events: &'a Events,
    judge: Judge<'a>,
    /// What the project holds of the shared builds, and that with the test's own layers.
    foundations: &'a [Foundation; 2],
    expected: Option<ExpectedLaunch>,
    placement: Placement,
    /// Why the test has left its usual view.
    pub(crate) need: Option<HostNeed>,
    /// It may change the real tree, because no other test is left that would see that.
    may_run_in_place: bool,
    reuse: Reuse,
    scrutiny: Scrutiny,
    /// Why its checkpoint has proved to be of no use.
    cold_because: Option<String>,
    /// It has failed for want of a processor, so it runs alone from now on.
    shuns_crowds: bool,
    /// Its fence may have kept something from it, so it runs alone and without one from now on.
    was_refused: bool,
    /// The attempt under way, and the process that was announced for it.
    announced: Option<(u32, u32)>,
}

impl<'a> Attempts<'a> {
    /// `deferred` is why an earlier edge has left the test to run last, in the real tree.
    pub(crate) fn new(
        test: &'a Test,
        events: &'a Events,
        judge: Judge<'a>,
        foundations: &'a [Foundation; 2],
        deferred: Option<HostNeed>,
    ) -> Result<Self> {
        let (earlier, expected) = (StoredOutcome::of(&test.graph, &test.job.target), expected(test));
        let may_run_in_place = deferred.is_some() || test.job.runs_in_place();
        let has_failed = earlier.as_ref().is_some_and(|earlier| earlier.outcome.verdict.is_failure());
        let real_path =
            test.job.tool_call().filter(|_| !may_run_in_place && test.placement() == Placement::IN_PLACE);
        let real_path = real_path.map(|call| HostNeed::RealPath { path: call.folder.path.clone() });
        Ok(Self {
            scrutiny: if has_failed { Scrutiny::Close } else { Scrutiny::Usual },
            placement: if may_run_in_place { Placement::IN_PLACE } else { test.placement() },
            reuse: if deferred.is_some() { Reuse::Off } else { reuse(test, judge, earlier) },
            need: deferred.or(real_path),
            announced: None,
            cold_because: None,
            test,
            events,
            judge,
            foundations,
            expected,
            may_run_in_place,
            shuns_crowds: false,
            was_refused: false,
        })
    }

    /// `None` if the test needs the real tree, and must wait until the others have ended.
    pub(crate) fn make(&mut self, number: u32) -> Result<Option<Attempt>> {
        let mut attempt = self.fair_try(number)?;
        attempt.iter().for_each(|attempt| appetite::remember(self.test, &attempt.record));
        if let Some(crowded) = attempt.take_if(|attempt| self.may_be_the_crowds_fault(attempt)) {
            attempt = self.alone_after(crowded, number)?;
        }
        if number == 1 {
            attempt = attempt.map_or(Ok(None), |first| self.second_opinion(first))?;
        }
        if let Some(failed) = attempt.as_mut().filter(|attempt| attempt.verdict.is_failure()) {
            self.hold_inquest(&mut failed.record, number)?;
            self.scrutiny = Scrutiny::Close;
        }
        if self.reuse != Reuse::Off {
            self.reuse = Reuse::SaveOnly;
        }
        let status = attempt.as_ref().and_then(|attempt| attempt.record.status()).unwrap_or(u8::MAX);
        let (target, pid) = (self.test.job.target.clone(), self.announced.map_or(0, |(_, pid)| pid));
        self.events.send(&Event::Exited { target, attempt: number, pid, status })?;

        let (written, kept) =
            (self.test.file(&attempt_folder(number)).join(WRITTEN), self.test.files_folder());
        remove(&kept)?;
        if written.exists() {
            create_folder(kept.parent().unwrap_or(&kept))?;
            fs::rename(&written, &kept).cannot("write", &kept)?;
        }
        Ok(attempt)
    }

    /// Runs the test until no run shows that it needs another place.
    fn fair_try(&mut self, number: u32) -> Result<Option<Attempt>> {
        loop {
            if self.placement.isolation == Isolation::InPlace && !self.may_run_in_place {
                return Ok(None);
            }
            let record = self.run(number, self.placement, self.need.is_some())?;
            if let Some(need) = record.needs_host.clone()
                && self.move_for(need)
            {
                continue;
            }
            if let Some(reason) = self.spoilt_by_its_checkpoint(&record) {
                self.cold_because = Some(reason);
                continue;
            }
            // The recipe may look at something that a replay does not give it, so only a real boot may fail it.
            let is_doubtful = record.boots.iter().any(|boot| boot.reused)
                && record.recipe_status != Some(0)
                && self.reuse != Reuse::PassesOrLast
                && self.test.job.marker_role != MarkerRole::ReplacesChecks;
            if is_doubtful || record.broke_off_a_replay {
                self.reuse = Reuse::SaveOnly;
                continue;
            }
            let attempt = self.judged(record, number, self.need.clone())?;
            let is_fenced_pass = self.placement.guard == Guard::Fence && attempt.verdict == Verdict::Passed;
            if !is_fenced_pass
                || self.was_refused
                || !attempt.record.output.as_deref().is_some_and(tells_of_a_refusal)
            {
                return Ok(Some(attempt));
            }
            (self.placement, self.was_refused) = (Placement::copy(Guard::Trace), true);
        }
    }

    fn spoilt_by_its_checkpoint(&self, record: &Record) -> Option<String> {
        let has_own_timeout = self.expected.as_ref().is_some_and(|expected| expected.recipe_timeout > 0.0);
        record.boots.iter().find_map(|boot| match &boot.checkpoint {
            Some(Passage::Spoilt { reason }) => Some(reason.clone()),
            // The guest has had less time than the recipe gives it, whether to finish or to go wrong.
            Some(Passage::Saved) if has_own_timeout && boot.ending == Ending::TimedOut => {
                Some("saving the machine took some of the recipe's timeout".into())
            }
            _ => None,
        })
    }

    fn may_be_the_crowds_fault(&self, Attempt { verdict, record, .. }: &Attempt) -> bool {
        let had_company = self.test.setup.jobs > 1
            && self.need.is_none()
            && !self.test.job.runs_alone(self.placement.isolation);
        let ran_out_of_time = record.timed_out
            || record.boots.iter().any(|boot| {
                boot.ending == Ending::TimedOut || (boot.killed_by.is_some() && !record.is_of_one_boot)
            });
        had_company
            && !self.shuns_crowds
            && verdict.is_failure()
            && ran_out_of_time
            && appetite::was_crowded(record)
    }

    /// The failure stands if the crowded run had as much processor time as a pass takes, since it then hung.
    fn alone_after(&mut self, crowded: Attempt, number: u32) -> Result<Option<Attempt>> {
        let aside = SetAside::new(self.test, number)?;
        (self.shuns_crowds, self.reuse) = (true, Reuse::Off);
        let alone = self.fair_try(number)?;
        let had_enough =
            |alone: &Attempt| alone.record.processor_time * 5 / 4 <= crowded.record.processor_time;
        if alone.as_ref().is_some_and(|alone| alone.verdict == Verdict::Passed && had_enough(alone)) {
            return aside.put_back().map(|()| Some(crowded));
        }
        aside.discard().map(|()| alone)
    }

    /// Says whether there is a better place for the test than the one that it has.
    fn move_for(&mut self, need: HostNeed) -> bool {
        let is_tied = || self.test.setup.tree.is_named_in_its_files();
        let placement = match need {
            HostNeed::HardLinks => self.test.setup.placement(Isolation::MountedCopy, false),
            HostNeed::Network => {
                self.test.setup.placement(Isolation::Copy, self.test.wants_tracing() || is_tied())
            }
            // Nothing would keep such a copy from the real tree.
            HostNeed::TapDevice | HostNeed::Privileges { .. } if is_tied() => Placement::IN_PLACE,
            HostNeed::TapDevice | HostNeed::Privileges { .. } => Placement::copy(Guard::None),
            HostNeed::Containers { .. } | HostNeed::RealPath { .. } => Placement::IN_PLACE,
            HostNeed::Unknown => Placement::copy(Guard::Trace),
        };
        let is_served = self.test.job.isolation(placement.isolation) == placement.isolation;
        let placement = if is_served { placement } else { Placement::IN_PLACE };
        let is_new = placement != self.placement;
        (self.placement, self.need, self.reuse) = (placement, Some(need), Reuse::Off);
        is_new
    }

    /// Runs a test that has failed in other ways, where that can show the failure to be none of the test's.
    fn second_opinion(&mut self, mut first: Attempt) -> Result<Option<Attempt>> {
        let (inside, reuse) = (self.placement, self.reuse);
        let outside = match inside.guard {
            _ if self.test.job.tool_call().is_some() => inside,
            Guard::Trace if self.test.setup.can_fence => Placement::copy(Guard::Fence),
            Guard::None if !inside.isolation.has_namespaces() => inside,
            _ => Placement::copy(Guard::Trace),
        };
        let may_have_booted =
            matches!(first.fault, Some(Fault::NoBoot { .. })) && !first.record.is_of_one_boot;
        if !may_have_booted && (outside == inside || !may_be_the_views_fault(&first)) {
            return Ok(Some(first));
        }
        let aside = SetAside::new(self.test, 1)?;
        self.reuse = Reuse::Off;
        let (trials, need): (&[bool], _) =
            if may_have_booted { (&[false], self.need.clone()) } else { (&TRIALS, Some(HostNeed::Unknown)) };
        for (index, &is_outside) in trials.iter().enumerate() {
            let traced = Placement { guard: Guard::Trace, ..inside };
            let placement = if is_outside {
                outside
            } else if may_have_booted {
                traced
            } else {
                inside
            };
            let record = self.run(1, placement, self.need.is_some() || (is_outside && index > 0))?;
            match record.needs_host.clone() {
                Some(HostNeed::RealPath { .. }) if inside.isolation.has_namespaces() => {
                    first.record.stayed_in_view = true;
                    break;
                }
                Some(need) if self.move_for(need.clone()) => {
                    return aside.discard().and_then(|()| self.fair_try(1));
                }
                _ => {}
            }
            let trial = self.judged(record, 1, need.clone().filter(|_| is_outside || may_have_booted))?;
            let is_as_foreseen = match trial.verdict == Verdict::Passed {
                passed if may_have_booted => passed && trial.record.out_of_sight,
                passed if is_outside => passed,
                _ => fail_alike(&first, &trial),
            };
            if !is_as_foreseen {
                break;
            }
            if index + 1 == trials.len() {
                (self.placement, self.need) = (placement, need);
                return aside.discard().map(|()| Some(trial));
            }
        }
        self.reuse = reuse;
        aside.put_back().map(|()| Some(first))
    }

    /// Runs a test again to see whether its reset was a triple fault. Logging that would cost every boot time.
    fn hold_inquest(&mut self, record: &mut Record, number: u32) -> Result<()> {
        let is_harmless = self.need.is_none() && self.placement.isolation != Isolation::InPlace;
        let Some(boot) = boot_that_reset(self.test, record).filter(|_| is_harmless) else { return Ok(()) };
        let (aside, reuse) = (SetAside::new(self.test, number)?, self.reuse);
        (self.reuse, self.scrutiny) = (Reuse::Off, Scrutiny::Reset);
        let second = self.run(number, self.placement, false);
        boot.inquest =
            second.ok().and_then(|second| second.boots.into_iter().find_map(|boot| boot.inspection));
        self.reuse = reuse;
        aside.put_back()
    }

    fn judged(&self, mut record: Record, number: u32, need: Option<HostNeed>) -> Result<Attempt> {
        for boot in record.boots.iter_mut().filter(|_| self.test.job.proof().is_some()) {
            boot.described = emulator::describe(self.test, &boot.program);
            if let Some(reason) = self.cold_because.clone() {
                boot.checkpoint = Some(Passage::Cold { reason });
            }
        }
        record.out_of_sight |= need.as_ref().is_some_and(HostNeed::may_hide_a_boot);
        (record.argv, record.needs_host) = (self.publishable_command(), need);
        complete(&mut record, self.test, self.expected.as_ref(), &self.test.file(&attempt_folder(number)))?;
        Ok(self.judge.attempt(record))
    }

    /// It is announced before any launch has shown which variables hold secrets, so the run's are all withheld.
    fn publishable_command(&self) -> Vec<String> {
        let test = self.test;
        match (&test.job.work, &self.expected) {
            (Work::Shell(script), _) => {
                let (mut script, words) = (script.clone(), shlex::split(script).unwrap_or_default());
                Secrets::of([&words[..]]).only_secrets().mask().inspect(|mask| mask.cover(&mut script));
                vec!["/bin/sh".into(), "-c".into(), script]
            }
            (Work::Tool(call), _) => call.by_hand(),
            (_, Some(expected)) => secrets::publishable(&expected.argv),
            (_, None) => {
                let withheld = test.setup.variables.keys().map(|name| (name.clone(), MASK.into()));
                let variables = withheld.chain(test.job.hints.variables.clone()).collect();
                let mut make = make::command(&test.graph.project, &test.setup.makefiles, &variables);
                let words = make.args(["--", &test.job.hints.goal]).get_args();
                ["make".into()].into_iter().chain(words.map(|word| word.to_string_lossy().into())).collect()
            }
        }
    }

    /// Takes the locks, and has a keeper run the test once. With `is_moved`, it is known to need the host.
    fn run(&mut self, number: u32, placement: Placement, is_moved: bool) -> Result<Record> {
        let (test, isolation) = (self.test, placement.isolation);
        let is_usual = isolation == test.placement().isolation;
        let is_on_the_host = !isolation.has_namespaces();
        let is_alone = match () {
            () if self.shuns_crowds || self.was_refused || (is_moved && is_on_the_host) => true,
            () if is_usual || !is_on_the_host => test.job.runs_alone(isolation),
            // A first trial waits for no test that has a view, unless it might kill that one's QEMU.
            () => test.job.hints.kills_by_name || test.job.kind == Kind::Benchmark,
        };
        let is_cold = number > 1 || self.reuse == Reuse::Off || self.cold_because.is_some();
        let checkpoints = sharing::terms(test, self.judge.set.filter(|_| !is_cold), self.expected.as_ref())?;
        let parts =
            locks::processors(&test.graph, &test.setup, if is_alone { 1 } else { appetite::parts(test) })?;
        let _turn = locks::turn(&test.graph, if is_alone { Mode::Exclusive } else { Mode::Shared })?;
        let launch = self.expected.as_ref().filter(|_| is_on_the_host);
        let ports = launch.map(|expected| qemu::usage(expected.arguments()).locks).unwrap_or_default();
        let trial =
            (is_on_the_host && !is_usual).then(|| format!("trials of {}", test.graph.project.display()));
        let resources = test.job.tool_call().into_iter().flat_map(|call| &call.locks);
        let resources = resources.map(|name| format!("{name} of {}", test.graph.project.display()));
        let _ports = locks::host(&ports.into_iter().chain(trial).chain(resources).collect())?;

        let folder = test.file(&attempt_folder(number));
        empty_folder(&folder)?;
        let contested =
            (isolation == Isolation::InPlace).then(|| ContestedFiles::clear_for(test)).transpose()?;
        // A test that is tried elsewhere builds for itself, in case the fault lies in a layer.
        let foundation = &self.foundations[usize::from(placement == test.placement())];
        let (expected, reuse, scrutiny) = (self.expected.clone(), self.reuse, self.scrutiny);
        let is_a_saved_script = test.job.proof().is_none() && reuse != Reuse::Off;
        let circumstances = is_a_saved_script.then(|| circumstances(test)).transpose()?;
        let plan = AttemptPlan {
            placement,
            is_alone,
            foundation,
            expected,
            reuse,
            scrutiny,
            circumstances,
            parts,
            checkpoints,
            gdb: None,
        };
        let record = self.keep(number, &plan, &folder)?;
        contested.map(ContestedFiles::note_builds).transpose()?;
        Ok(record)
    }

    fn keep(&mut self, number: u32, plan: &AttemptPlan<'_>, folder: &Path) -> Result<Record> {
        let test = self.test;
        let role =
            if plan.placement.isolation.has_namespaces() { ChildRole::Contained } else { ChildRole::Script };
        let (log, started, time_before) = (folder.join("keeper.log"), now(), family::time_of_children());
        let running = Supervised::fork(role, &log, || keeper::keep(test, number, plan))?;
        if self.announced.is_none_or(|(announced, _)| announced != number) {
            let (target, pid, argv) = (|| test.job.target.clone(), running.pid(), self.publishable_command());
            self.announced = Some((number, pid));
            self.events.send(&Event::Launching { target: target(), attempt: number, argv })?;
            self.events.send(&Event::Running { target: target(), attempt: number, pid })?;
        }
        let (status, ended) = (running.wait(|| Ok(false))?, now());

        // Something that the test has mounted or made immutable only costs space.
        let _ = remove(&keeper::room(test)?);
        let Some(record) = read_json(&folder.join(REPORT_FILE)).ok().filter(|_| status == Ended::Exited(0))
        else {
            let (mishap, output) = (Some(Mishap::KeeperKilled), Some(log));
            return Ok(Record { started, ended, mishap, output, ..Record::default() });
        };
        [REPORT_FILE, "keeper.log"].iter().try_for_each(|name| remove(&folder.join(name)))?;
        let processor_time = (family::time_of_children() - time_before).as_millis() as u64;
        Ok(Record { started, ended, processor_time, left_a_crowd: self.shuns_crowds, ..record })
    }
}

/// The registry's launch on this host. A probe may fail because only the test's own build makes what it reads.
pub(crate) fn expected(test: &Test) -> Option<ExpectedLaunch> {
    let Work::Boot(registry) = &test.job.work else { return None };
    let resolve = || {
        let (overrides, prober) = (Overrides::new(), Prober::new(&test.graph.project));
        registry.resolver(&test.job.target, &overrides, &prober)?.launch()
    };
    let mut expected = ExpectedLaunch::from(on_a_large_stack(resolve).ok()?);
    expected.timeout = test.job.timeout.unwrap_or(expected.timeout);
    Some(expected)
}

fn reuse(test: &Test, judge: Judge<'_>, earlier: Option<StoredOutcome>) -> Reuse {
    let markers = judge.set.map(|set| set.canonical()).unwrap_or_default();
    let may_be_judged_again = earlier.is_some_and(|StoredOutcome { outcome, judged_by, .. }| {
        let is_alike = |attempt: &Attempt| {
            matches!(attempt.verdict, Verdict::Failed | Verdict::Passed)
                && attempt.verdict == outcome.verdict
                && attempt.record.boots.iter().all(|boot| boot.saved_as.is_some())
        };
        judged_by.is_some_and(|set| set != markers) && outcome.attempts.iter().all(is_alike)
    });
    match () {
        () if test.setup.policy.covers => Reuse::Off,
        () if test.job.kind == Kind::Proof
            && test.setup.policy.asks
            && judge.set.is_some_and(|set| set.has_checkpoint()) =>
        {
            Reuse::SaveOnly
        }
        () if test.job.kind == Kind::Benchmark || test.setup.policy.repeat.is_some() => Reuse::Off,
        () if test.job.proof().is_none() && test.job.runs_in_place() => Reuse::Off,
        () if test.setup.policy.fresh => Reuse::SaveOnly,
        () if may_be_judged_again && test.job.proof().is_some() => Reuse::PassesOrLast,
        () => Reuse::Passes,
    }
}
