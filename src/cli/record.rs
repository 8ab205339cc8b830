//! `bootproof record`

use std::num::NonZero;
use std::path::Path;

use super::Folders;
use super::run::{Options, execute};
use crate::derive;
use crate::markers::record::{RecordedBoot, marker_text, timeout_line, vary};
use crate::markers::{Log, MarkerSet};
use crate::outcome::explain::{Cause, Explained};
use crate::outcome::report::Outputs;
use crate::project::Project;
use crate::registry;
use crate::run::graph::Wanted;
use crate::run::judge::{Alarm, Attempt, Outcome, Verdict};
use crate::run::record::Ending;
use crate::run::test::Policy;
use crate::support::error::{Context, Error, Exit, Result};
use crate::support::files;
use crate::support::output::{note, say};
use crate::support::text::printable;

const BOOTS: u32 = 3;
/// Where the first boots differ, a line that all of them printed may still come only now and then.
const BOOTS_IF_THEY_VARY: u32 = 10;
/// Seconds.
const LONGEST_BOOT: f64 = 30.0;
const OUTPUT_LINES: usize = 10;

/// It only has every log recorded, and ends a reboot loop. Its verdict is not used.
const WATCHING: &str =
    "exit-status any\nforbid machine text 'reset'\ncount-ge-0 kernel text 'x'\ncount-ge-0 screen text 'x'\n";

/// Boot a target that nothing checks a few times, and write its marker file from what was the same each time
#[derive(clap::Args)]
pub(super) struct Args {
    /// Replace the marker file if there is one
    #[arg(long)]
    force: bool,
    /// Multiply every wait by X, for a slow host or a guest that is silent for long
    #[arg(long, value_name = "X", value_parser = crate::run::test::positive)]
    timeout_scale: Option<f64>,
    /// The target, and any VAR=value
    #[arg(value_name = "TARGET | VAR=value", required = true)]
    arguments: Vec<String>,
}

pub(super) fn run(place: &Folders, args: Args) -> Result<Exit> {
    let (mut project, target) = place.project_and_target(&args.arguments)?;
    let trial = project.try_markers(&target, &format!("{WATCHING}timeout {LONGEST_BOOT}\n"))?;
    let derivation = derive::current(&project)?;
    let file = derivation.marker_file_for(&target);
    if file.symlink_metadata().is_ok() && !args.force {
        return Err(Error::new(format!("{} exists already", file.display())).remedy("--force replaces it"));
    }
    if !derivation.registry.proofs.contains_key(&target) {
        return Err(match derivation.registry.skipped.get(&target) {
            Some(skip) => {
                Error::new(format!("{target} cannot be recorded: {}", skip.detail)).remedy(&skip.remedy)
            }
            None => registry::unknown_target(&target, derivation.registry.targets()),
        });
    }
    if let Some(check) = derivation.notes(&target).and_then(|notes| notes.replaced.first()) {
        let error =
            Error::new(format!("{target} has checks of its own, which a recording would replace: {check}"));
        return Err(
            error.remedy(format!("to add to them, write {} with `keep-recipe-checks`", file.display()))
        );
    }

    let refuse = |reason: String| {
        let remedy = format!(
            "`bootproof log {target}` shows what it printed; for a guest that is slow to start, add --timeout-scale"
        );
        refusal(&target, &reason, &[]).remedy(remedy)
    };
    let boot = |times: u32, records: bool| -> Result<Outcome> {
        let policy =
            Policy { repeat: Some(times), records, timeout_scale: args.timeout_scale, ..Policy::default() };
        let outputs = Outputs { silent: true, ..Outputs::default() };
        let options = Options { jobs: Some(NonZero::<usize>::MIN), policy, outputs, ..Options::default() };
        let (_, mut outcomes) = execute(&project, Wanted::Proofs, std::slice::from_ref(&target), &options)?;
        let outcome = outcomes.pop().ok_or_else(|| refuse("it did not run".into()))?;
        let Explained { outcome, diagnosis, attempts } = Explained::of(outcome);
        // The markers only watch, so their verdict is no reason to refuse.
        let mut failures = diagnosis.into_iter().chain(attempts.into_iter().flatten());
        match failures.find(|failure| !matches!(failure.cause, Cause::Markers | Cause::Stall)) {
            Some(failure) => {
                Err(refusal(&target, &failure.summary, &failure.detail())
                    .remedy(remedy(&target, failure.cause)))
            }
            None => Ok(outcome),
        }
    };
    let watch = |times: u32| -> Result<(Outcome, Vec<RecordedBoot>, String)> {
        let limit = LONGEST_BOOT * args.timeout_scale.unwrap_or(1.0);
        note!(
            "booting {} {times} times, each until it ends or goes quiet, or for {limit:.0} seconds",
            printable(&target)
        );
        let outcome = boot(times, true)?;
        let samples = samples(&outcome).map_err(refuse)?;
        let text = marker_text(&target, &samples).map_err(refuse)?;
        Ok((outcome, samples, text))
    };
    let (outcome, samples, mut text) = match watch(BOOTS)? {
        (_, samples, _) if vary(&samples) => {
            note!("the boots did not all print the same");
            watch(BOOTS_IF_THEY_VARY)?
        }
        steady => steady,
    };
    confirm(&project, &outcome, &MarkerSet::parse(&text, &file.to_string_lossy())?)?.map_err(refuse)?;

    let mut slowest = samples.iter().map(|sample| sample.seconds).fold(0.0, f64::max);
    // Those boots went on long after their last marker, and a hang should not take several times as long to fail.
    if samples[0].status.is_none() && timeout_line(slowest) != timeout_line(0.0) {
        note!("booting it once more, to time the set");
        std::fs::write(&trial, format!("{text}{}", timeout_line(slowest))).cannot("write", trial.path())?;
        let timed = boot(1, false)?;
        let pass = timed.attempts.last().filter(|attempt| attempt.verdict == Verdict::Passed);
        slowest =
            seconds(pass.ok_or_else(|| refuse("one more boot did not print what the others did".into()))?);
    }
    text += &timeout_line(slowest);
    files::replace(&file, text.as_bytes())?;
    say!("{text}");
    say!("wrote {}; `bootproof run {}` runs it", file.display(), printable(&target));
    Ok(Exit::Passed)
}

/// `output` is what shows the reason, such as the end of a failed build.
fn refusal(target: &str, reason: &str, output: &[String]) -> Error {
    let mut message = printable(&format!("{target} cannot be recorded: {reason}"));
    let end = &output[output.len().saturating_sub(OUTPUT_LINES)..];
    for line in end.iter().filter(|line| !reason.contains(line.as_str())) {
        message += &format!("\n  {}", printable(line));
    }
    Error::new(message).exiting(Exit::Failed)
}

fn remedy(target: &str, cause: Cause) -> String {
    match cause {
        Cause::ImageBuild => format!(
            "`bootproof log {target}` shows the whole build; a variable that it needs goes after the target, or \
             under [variables] in bootproof.toml"
        ),
        Cause::Launch | Cause::QemuError => {
            format!(
                "see that `make {target}` starts the guest; if it does not build its image, build that first"
            )
        }
        _ => format!("`bootproof log {target}` shows what it printed"),
    }
}

fn seconds(attempt: &Attempt) -> f64 {
    attempt.record.ended.saturating_sub(attempt.record.started) as f64 / 1000.0
}

/// The error says why the boots make no test.
fn samples(outcome: &Outcome) -> Result<Vec<RecordedBoot>, String> {
    let read = |log: Option<&Path>| {
        let bytes = log.map(files::read_bytes).transpose().map_err(|error| error.message().to_owned())?;
        Ok::<_, String>(String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned())
    };
    let sample = |attempt: &Attempt| {
        match attempt.record.boots.iter().find_map(Alarm::of) {
            Some(Alarm::Panic) => return Err("the guest reports a panic to QEMU".into()),
            Some(_) => return Err("the guest reboots, as it does after a triple fault".into()),
            None => {}
        }
        Ok(RecordedBoot {
            serial: read(attempt.record.logs().path(Log::Kernel))?,
            screen: read(attempt.record.logs().path(Log::Screen))?,
            is_monitored: attempt.record.logs().path(Log::Machine).is_some(),
            status: attempt.record.status().filter(|_| attempt.record.ending() == Ending::Exited),
            seconds: seconds(attempt),
        })
    };
    outcome.attempts.iter().map(sample).collect()
}

/// A set is written only if it passes the boots that it came from, and the gate.
fn confirm(project: &Project, outcome: &Outcome, set: &MarkerSet) -> Result<Result<(), String>> {
    let matching = project.settings.matching();
    for attempt in &outcome.attempts {
        let judgement =
            set.judge(attempt.record.logs(), attempt.record.status().unwrap_or_default(), &matching)?;
        if !judgement.passed() {
            return Ok(Err(format!("the set would fail its own boot: {}", judgement.describe().join(" "))));
        }
    }
    Ok(set.audit(&matching)?.failures.first().map_or(Ok(()), |remark| Err(remark.message.clone())))
}
