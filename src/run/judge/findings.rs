//! Turns a keeper's report into an attempt, with each failure that is decided before any marker is read.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::bytes::Regex;
use signal_hook::consts::{SIGABRT, SIGKILL, SIGSEGV, SIGTERM};

use crate::host::doctor::installing;
use crate::markers::{MarkerSet, TIMED_OUT};
use crate::outcome::event::{Attempt, Boot, Cause, Ending, Fault, Kind, Outcome};
use crate::qemu;
use crate::run::record::observed::{KeeperReport, OUTPUT_LOG, Observed};
use crate::run::record::{fault_from, fault_in};
use crate::run::test::ExpectedLaunch;
use crate::run::test::{MarkerRole, Task, Work};
use crate::support::error::{Context, Error, Result};
use crate::support::folders::{create_log, end_of};

pub(crate) struct Findings<'a> {
    pub(crate) task: &'a Task,
    pub(crate) expected: Option<&'a ExpectedLaunch>,
    /// The attempt's.
    pub(crate) folder: &'a Path,
    pub(crate) on_host: Option<&'a str>,
}

impl Findings<'_> {
    pub(crate) fn enter(
        &self,
        mut report: KeeperReport,
        attempt: &mut Attempt,
        outcome: &mut Outcome,
    ) -> Result<()> {
        for launch in &mut report.launches {
            let logs = launch.boot.logs_mut().map(|(_, log)| log).into_iter().chain([
                &mut launch.stdout,
                &mut launch.screen_log,
                &mut launch.machine_log,
                &mut launch.screenshot,
            ]);
            logs.flatten().for_each(|log| *log = self.folder.join(&log));
        }
        attempt.recipe_status = report.recipe_status;
        attempt.boots = report.launches.iter().map(|launch| launch.boot.clone()).collect();
        // A script that goes on to boot after a launch has failed was most likely probing with that one.
        let last_started = attempt.boots.iter().rposition(|boot| boot.started).unwrap_or(0);
        let mut index = 0..;
        attempt.boots.retain(|boot| index.next() >= Some(last_started) || boot.started);
        outcome.artifacts.clear();
        outcome.exports = report.exports.iter().map(|file| self.folder.join(file)).collect();
        outcome.notes =
            Vec::from_iter(self.on_host.map(|reason| format!("ran alone on the host, because {reason}")));
        let fault = match self.task.job.proof() {
            Some(_) => self.enter_proof(&report, attempt, outcome)?,
            None => self.enter_command(&report, attempt, outcome)?,
        };
        let cut = report.launches.iter().find_map(|launch| launch.fault.clone());
        attempt.fault = report.fault.or(cut).or(fault);
        Ok(())
    }

    fn output(&self) -> PathBuf {
        self.folder.join(OUTPUT_LOG)
    }

    /// Why make, or the command, did not pass.
    fn recipe_failure(&self, report: &KeeperReport) -> Option<String> {
        let program = if matches!(self.task.job.work, Work::Shell(_)) { "the command" } else { "make" };
        let setting = if self.task.job.timeout.is_some() { "timeout" } else { "delegated_timeout" };
        let seconds = self.task.command_timeout();
        match (report.recipe_status, self.task.harness()) {
            (Some(0), _) => None,
            (Some(status), _) => Some(format!("{program} exited with status {status}")),
            (None, Some(harness)) if report.timed_out => {
                Some(format!("{harness} did not end within {seconds} s"))
            }
            (None, _) if report.timed_out => {
                Some(format!("{program} timed out after {seconds} s (`{setting}`)"))
            }
            (None, _) => Some(format!("{program} was ended")),
        }
    }

    fn enter_proof(
        &self,
        report: &KeeperReport,
        attempt: &mut Attempt,
        outcome: &mut Outcome,
    ) -> Result<Option<Fault>> {
        let output = Some(self.output()).filter(|log| log.metadata().is_ok_and(|log| log.len() > 0));
        let has_failed =
            report.recipe_status != Some(0) && self.task.job.marker_role != MarkerRole::ReplacesChecks;
        outcome.build_log = output.clone().filter(|_| has_failed || report.launches.is_empty());
        outcome.exports.extend(output.filter(|_| outcome.build_log.is_none()));
        outcome.probed = self.expected.map(|expected| expected.probed.clone()).unwrap_or_default();
        // A prerequisite may boot a machine of its own.
        let matching = report.launches.iter().rfind(|launch| launch.difference.is_none());
        let Some(launch) = matching.or(report.launches.last()) else {
            return Ok(self.without_launch(report, attempt));
        };
        let boot = &launch.boot;
        attempt.status = if launch.ending == Ending::Exited { boot.status } else { Some(TIMED_OUT) };
        (attempt.ending, attempt.stderr) = (launch.ending, boot.stderr.clone());
        (attempt.kernel_log, attempt.terminal_log) = (boot.kernel_log.clone(), boot.terminal_log.clone());
        (attempt.screen_log, attempt.machine_log) = (launch.screen_log.clone(), launch.machine_log.clone());
        outcome.artifacts.extend(launch.screenshot.clone());
        // Markers that read the machine's log have said what they expect of it.
        attempt.warnings.extend(restarts(boot).filter(|_| launch.machine_log.is_none()));
        if let Some(difference) = &launch.difference {
            attempt.warnings.push(format!("the real launch differs from the registry's: {difference}"));
            outcome.argv.clone_from(&boot.argv);
        }
        (outcome.reused, outcome.inputs) = (launch.reused, launch.inputs.clone());
        outcome.notes.extend(launch.unsaved.iter().map(|reason| format!("never reused: {reason}")));
        outcome.accelerator = Some(qemu::usage(&boot.argv[1..]).accelerator);
        outcome.qemu.clone_from(&launch.described);

        let is_replaced = self.task.job.marker_role == MarkerRole::ReplacesChecks;
        if let Some(line) = self.ignored_make_failure(launch)? {
            // A QEMU that did not start most likely lacks what that build should have made.
            if is_replaced || (!boot.started && launch.ending == Ending::Exited) {
                outcome.exports.retain(|export| *export != self.output());
                outcome.build_log = Some(self.output());
                return Ok(Some(fault_in(
                    Cause::ImageBuild,
                    format!("a build failed before the launch: {line}"),
                    &self.output(),
                )));
            }
            attempt
                .warnings
                .push(format!("the recipe ignored a failed build, so an old image may have booted: {line}"));
        }
        let cause = if self.task.harness().is_some() { Cause::Harness } else { Cause::Command };
        let recipe =
            self.recipe_failure(report).filter(|_| !is_replaced).map(|summary| match self.task.harness() {
                Some(harness) if !report.timed_out => {
                    fault_in(cause, format!("{harness} or its recipe failed: {summary}"), &self.output())
                }
                _ => fault_in(cause, summary, &self.output()),
            });
        Ok(self.boot_failure(launch)?.or(recipe))
    }

    fn without_launch(&self, report: &KeeperReport, attempt: &mut Attempt) -> Option<Fault> {
        let program = self.expected.map(|expected| &expected.argv[0]);
        let is_missing = |name: &&String| {
            !name.contains('/') && !self.task.job.habits.sets_path && which::which(name).is_err()
        };
        if let Some(name) = program.filter(is_missing) {
            let error = Error::new(format!("cannot find the program `{name}`")).remedy(installing(name));
            return Some(fault_from(Cause::Launch, &error));
        }
        if let Some(summary) = self.recipe_failure(report) {
            return Some(fault_in(Cause::ImageBuild, summary, &self.output()));
        }
        // `sudo` and containers start their QEMU behind our back, and then make's word is all there is.
        if self.on_host.is_some() && self.task.job.marker_role == MarkerRole::Explains {
            attempt.status = report.recipe_status;
            attempt.warnings.push("its boot was out of sight".into());
            return None;
        }
        Some(fault_in(Cause::NoBoot, "make passed, but QEMU was never started".into(), &self.output()))
    }

    /// The line with which a make of the recipe's own gave up, before the launch.
    fn ignored_make_failure(&self, launch: &Observed) -> Result<Option<String>> {
        const LONGEST_LINE: u64 = 4096;
        // The stars are the same in every language.
        static GAVE_UP: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"^g?make\[\d+\]: \*\*\* ").expect("the pattern is valid"));
        if launch.output_before == 0 {
            return Ok(None);
        }
        let path = self.output();
        let mut output = BufReader::new(File::open(&path).cannot("read", &path)?.take(launch.output_before));
        let mut line = Vec::new();
        while output.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line).cannot("read", &path)? > 0 {
            if memchr::memmem::find(&line, b"]: *** ").is_some() && GAVE_UP.is_match(&line) {
                return Ok(Some(String::from_utf8_lossy(&line).trim_end().to_owned()));
            }
            line.clear();
        }
        Ok(None)
    }

    fn boot_failure(&self, launch: &Observed) -> Result<Option<Fault>> {
        let (boot, job) = (&launch.boot, &self.task.job);
        let stderr = boot.stderr.clone().unwrap_or_default();
        if let Some(signal) =
            launch.killed_by.or(signal_behind_wrapper(launch, self.task.marker_set()?.as_ref()))
        {
            let name = signal_hook::low_level::signal_name(signal).unwrap_or("a signal");
            return Ok(Some(fault_in(Cause::Killed, format!("QEMU was killed by {name}"), &stderr)));
        }
        if !boot.started && launch.ending == Ending::Exited {
            return Ok(Some(never_started(launch)));
        }
        let fault = |cause, summary: &str| Some(Fault { cause, summary: summary.into(), detail: Vec::new() });
        let is_unchecked_benchmark =
            job.kind == Kind::Benchmark && job.markers.is_none() && self.task.harness().is_none();
        Ok(match restarts(boot) {
            Some(crash) if is_unchecked_benchmark => fault(Cause::Crash, &crash),
            _ if is_unchecked_benchmark
                && launch.ending == Ending::TimedOut
                && !job.habits.expects_timeout =>
            {
                fault(Cause::Crash, "the guest hung until its timeout")
            }
            // make would still be waiting.
            _ if launch.outlived_our_limit
                && matches!(job.marker_role, MarkerRole::Explains | MarkerRole::Adds) =>
            {
                fault(Cause::Command, "QEMU did not end, and the recipe gives it no timeout")
            }
            _ => None,
        })
    }

    fn enter_command(
        &self,
        report: &KeeperReport,
        attempt: &mut Attempt,
        outcome: &mut Outcome,
    ) -> Result<Option<Fault>> {
        attempt.status = report.recipe_status.or(Some(TIMED_OUT));
        attempt.ending = if report.timed_out { Ending::TimedOut } else { Ending::Exited };
        attempt.kernel_log = Some(self.output()).filter(|log| log.exists());
        if self.task.job.markers.is_some() {
            let numbered = attempt.boots.iter().zip(1..);
            let unread = numbered.filter(|(boot, _)| boot.started && boot.kernel_log.is_none());
            let warning =
                |(_, number)| format!("boot {number} has no serial log, so the markers did not read it");
            attempt.warnings.extend(unread.map(warning));
            attempt.joined_log = self.join(report, "kernel.log", |launch| &launch.boot.kernel_log)?;
            attempt.terminal_log = self.join(report, "terminal.log", |launch| &launch.boot.terminal_log)?;
            attempt.screen_log = self.join(report, "screen.log", |launch| &launch.screen_log)?;
            attempt.machine_log = self.join(report, "machine.log", |launch| &launch.machine_log)?;
        }
        if let Some(summary) = self.recipe_failure(report) {
            return Ok(Some(fault_in(Cause::Command, summary, &self.output())));
        }
        // What the markers would read is make's own output, unless a boot has left a log.
        if self.task.job.markers.is_some() && attempt.joined_log.is_none() {
            attempt.joined_log = Some(self.folder.join("kernel.log"));
            attempt.joined_log.iter().try_for_each(|log| create_log(log).map(drop))?;
        }
        if self.task.job.kind == Kind::Benchmark || report.launches.iter().any(|launch| launch.boot.started) {
            return Ok(None);
        }
        let is_out_of_sight =
            report.out_of_sight || self.on_host.is_some() || self.task.job.habits.boots_elsewhere;
        let names_qemu =
            report.probed || !self.task.job.habits.emulators.is_empty() || self.task.job.markers.is_some();
        Ok(match report.launches.last() {
            Some(launch)
                if !is_out_of_sight
                    || launch.was_monitored
                        && self.on_host.is_none()
                        && self.task.job.habits.emulators.iter().all(|e| !e.contains('/')) =>
            {
                let Fault { summary, detail, .. } = never_started(launch);
                Some(Fault { cause: Cause::NoBoot, summary: format!("it passed, but {summary}"), detail })
            }
            _ if names_qemu && is_out_of_sight => {
                attempt.warnings.push("no boot was seen, but one may have been out of sight".into());
                None
            }
            _ if names_qemu => {
                Some(fault_in(Cause::NoBoot, "it passed, but no machine was started".into(), &self.output()))
            }
            _ => {
                outcome.notes.push("a host test: it does not name QEMU, and booted nothing".into());
                None
            }
        })
    }

    /// One kind of log of every boot, in order. `None` if no boot has one.
    fn join(
        &self,
        report: &KeeperReport,
        name: &str,
        log: impl Fn(&Observed) -> &Option<PathBuf>,
    ) -> Result<Option<PathBuf>> {
        let (path, mut joined) = (self.folder.join(name), None);
        for part in report.launches.iter().filter_map(|launch| log(launch).as_ref()) {
            let joined = match &mut joined {
                Some(file) => file,
                none => none.insert(create_log(&path)?),
            };
            // A boot that ends in the middle of a line must not lend that to the next one's first.
            let ending: &[u8] = if matches!(end_of(part, 1)[..], [] | [b'\n']) { b"" } else { b"\n" };
            File::open(part)
                .and_then(|part| io::copy(&mut part.chain(ending), joined))
                .cannot("write", &path)?;
        }
        Ok(joined.map(|_| path))
    }
}

fn never_started(launch: &Observed) -> Fault {
    let said = |log: &Option<PathBuf>| {
        fault_in(Cause::QemuError, String::new(), log.as_deref().unwrap_or(Path::new("")))
    };
    let (mut fault, on_stdout) = (said(&launch.boot.stderr), said(&launch.stdout));
    // An error comes last, after any warnings. A list of what QEMU would have accepted comes on stdout.
    fault.summary = match fault.detail.iter().rfind(|line| line.contains(": ")).or(fault.detail.last()) {
        Some(line) => format!("QEMU did not start the machine: {line}"),
        None => "QEMU did not start the machine".into(),
    };
    if fault.detail.is_empty() {
        fault.detail = on_stdout.detail;
    }
    fault
}

/// A script that outlives QEMU reports its death as 128 plus the signal. A guest can exit so too, if its set says.
fn signal_behind_wrapper(launch: &Observed, set: Option<&MarkerSet>) -> Option<i32> {
    let status = launch.boot.status.filter(|_| launch.is_script && launch.ending == Ending::Exited)?;
    let is_singled_out = |accepted: &[u8]| accepted.len() < 128 && accepted.contains(&status);
    let is_expected = set.is_none_or(|set| set.statuses().is_some_and(is_singled_out));
    Some(i32::from(status) - 128)
        .filter(|signal| !is_expected && [SIGABRT, SIGKILL, SIGSEGV, SIGTERM].contains(signal))
}

/// What the monitor saw of a guest that may have crashed. Some guests reset on purpose, so it is only named.
fn restarts(boot: &Boot) -> Option<String> {
    let count = |wanted: &str| boot.machine.iter().filter(|event| *event == wanted).count();
    match (count("panic"), count("reset"), count("shutdown guest-reset")) {
        (1.., ..) => Some("the guest reported a panic to QEMU".into()),
        (_, resets @ 3.., _) => {
            Some(format!("the guest is in a reboot loop, as after a triple fault: it reset {resets} times"))
        }
        (_, 0, 0) => None,
        _ => Some("the guest reset the machine, by a triple fault or a reboot".into()),
    }
}
