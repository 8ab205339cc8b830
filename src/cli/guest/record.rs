//! `bootproof record`

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::samples::{confirm, refusal, sample};
use super::{addition, trial};
use crate::cli::shared::folders::Folders;
use crate::derive;
use crate::markers::record::{FittingSets, RecordedBoot, common_prompt, marker_text, timeout_line, vary};
use crate::markers::{Judgement, MarkerSet};
use crate::outcome::explain::{Cause, Explained};
use crate::project::Project;
use crate::qemu::{self, Access};
use crate::registry;
use crate::run::judge::{Alarm, Attempt, Outcome, Verdict};
use crate::run::record::{Boot, Ending, Passage};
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

/// Seconds: what a recorded boot goes on for after its last line, and the least that a checkpoint must save.
const STOP_AFTER: f64 = 1.0;
const WORTH_SAVING: f64 = 1.0;
const CHECKPOINT: &str = "\n# The tests that include this set share one boot up to here.\ncheckpoint\n";

/// It only has every log recorded, and ends a reboot loop. Its verdict is not used.
const WATCHING: &str =
    "exit-status any\nforbid machine text 'reset'\ncount-ge-0 kernel text 'x'\ncount-ge-0 any text 'x'\n";
/// The built-in sets that read a report of test cases.
const REPORT_FORMATS: [&str; 5] = ["unity", "gtest", "ztest", "rust-test", "kselftest"];

/// Boot a script test, or a target that nothing checks, a few times, and write its marker file from what was the same each time
#[derive(clap::Args)]
pub(crate) struct Args {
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

pub(crate) fn run(place: &Folders, args: Args) -> Result<Exit> {
    let (mut project, goal) = place.project_and_target(&args.arguments)?;
    let untried = project.clone();
    let check_is_free = |file: &Path| match file.symlink_metadata().is_ok() && !args.force {
        true => Err(Error::new(format!("{} exists already", file.display())).remedy("--force replaces it")),
        false => Ok(()),
    };
    let record_script = |target: &str, file: PathBuf| {
        check_is_free(&file)
            .and_then(|()| addition::record(untried.clone(), target, &file, args.timeout_scale))
    };
    if project.needs_no_makefile() {
        let unknown = |names: Vec<String>| registry::unknown_target(&goal, names.iter().map(String::as_str));
        return record_script(&goal, addition::file_for(&untried, &goal)?.map_err(unknown)?);
    }
    let (watching, began) = (format!("{WATCHING}timeout {LONGEST_BOOT}\n"), SystemTime::now());
    let mut trial = project.try_markers(&goal, &watching)?;
    let mut derivation = derive::current(&project)?;
    let target = trial::booting_goal(&derivation, &goal)?;
    if target != goal {
        note!("{}", printable(&format!("{goal} only leads to {target}, which is recorded in its place")));
        trial = project.try_markers(&target, &watching)?;
        derivation = derive::current(&project)?;
    }
    let file = derivation.marker_file_for(&target);
    check_is_free(&file)?;
    if !derivation.registry.proofs.contains_key(&target)
        && let Ok(file) = addition::file_for(&untried, &target)?
    {
        return record_script(&target, file);
    }
    trial::check_is_a_proof(&derivation, &target, "be recorded")?;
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
        let Explained { outcome, diagnosis, attempts } = trial::boot(&project, &target, policy)?;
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
        let text = marker_text(&target, &samples, &fitting_sets(&project, &outcome)?).map_err(refuse)?;
        Ok((outcome, samples, text))
    };
    let (outcome, samples, mut text) = match watch(BOOTS)? {
        (_, samples, _) if vary(&samples) => {
            note!("the boots did not all print the same");
            watch(BOOTS_IF_THEY_VARY)?
        }
        steady => steady,
    };
    confirm(&project, &outcome.attempts, &MarkerSet::parse(&text, &file.to_string_lossy())?)?
        .map_err(refuse)?;

    let mut slowest = samples.iter().map(|sample| sample.seconds).fold(0.0, f64::max);
    let mut is_slow = false;
    // Those boots went on long after their last marker, and a hang should not take several times as long to fail.
    if samples[0].status.is_none() && timeout_line(slowest) != timeout_line(0.0) {
        note!("booting it once more, to time the set");
        std::fs::write(&trial, format!("{text}{}", timeout_line(slowest))).cannot("write", trial.path())?;
        let timed = boot(1, false)?;
        let pass = timed.attempts.last().filter(|attempt| attempt.verdict == Verdict::Passed);
        is_slow = pass.is_some_and(|pass| unhindered_seconds(pass) >= STOP_AFTER + WORTH_SAVING);
        slowest =
            seconds(pass.ok_or_else(|| refuse("one more boot did not print what the others did".into()))?);
    }
    text += &timeout_line(slowest);
    if is_slow && common_prompt(&samples).is_some() {
        note!("booting it once more and resuming it, to try a checkpoint");
        std::fs::write(&trial, format!("{text}{CHECKPOINT}")).cannot("write", trial.path())?;
        if a_checkpoint_pays(&project, &target, args.timeout_scale)? {
            text += CHECKPOINT;
        }
    }
    files::replace(&file, text.as_bytes())?;
    say!("{text}");
    say!("wrote {}; `bootproof run {}` runs it", file.display(), printable(&target));
    if common_prompt(&samples).is_some() {
        let scenario = file.with_extension("").join("NAME.markers");
        say!("to test a command, write a scenario, {}:", scenario.display());
        say!(
            "  include '../{}'\n  run     'COMMAND'\n  then    kernel text 'OUTPUT'",
            file.file_name().unwrap_or_default().display()
        );
    }
    for disk in used_disks(&project, &outcome, began) {
        note!(
            "warning: {}",
            printable(&format!(
                "the boots started from {disk}, which has been written to since it was made, as by `make {target}`; \
             a clean checkout may print something else, so remove it and record again with --force"
            ))
        );
    }
    Ok(Exit::Passed)
}

/// Whether the set that is being tried passes both cold and resumed, and resumed in much less time.
fn a_checkpoint_pays(project: &Project, target: &str, timeout_scale: Option<f64>) -> Result<bool> {
    let pass = |fresh: bool| -> Result<Option<Attempt>> {
        let policy = Policy { repeat: Some(1), asks: true, fresh, timeout_scale, ..Policy::default() };
        let mut attempts = trial::boot(project, target, policy)?.outcome.attempts;
        Ok(attempts.pop().filter(|attempt| attempt.verdict == Verdict::Passed))
    };
    let is_saved =
        |cold: &Attempt| cold.record.boot().is_some_and(|boot| boot.checkpoint == Some(Passage::Saved));
    let Some(cold) = pass(true)?.filter(is_saved) else { return Ok(false) };
    Ok(pass(false)?.is_some_and(|second| {
        second.record.boot().is_some_and(Boot::is_resumed)
            && unhindered_seconds(&second) + WORTH_SAVING <= unhindered_seconds(&cold)
    }))
}

/// Without its wait for a processor.
fn unhindered_seconds(attempt: &Attempt) -> f64 {
    seconds(attempt) - attempt.record.time_in_queue as f64 / 1000.0
}

fn launch(outcome: &Outcome) -> &[String] {
    outcome.attempts.last().and_then(|attempt| attempt.record.boot()).map_or(&[], |boot| &boot.argv[1..])
}

fn fitting_sets(project: &Project, outcome: &Outcome) -> Result<FittingSets> {
    let names_a_console =
        |word: &String| ["console=tty", "console=hvc"].iter().any(|console| word.contains(console));
    let crashes = [
        ("linux", launch(outcome).iter().any(names_a_console)),
        ("rust-panic", project.folder.join("Cargo.toml").is_file()),
    ];
    let mut fitting = FittingSets {
        crashes: crashes.iter().filter(|set| set.1).map(|set| set.0).collect(),
        reports: Vec::new(),
    };
    for name in REPORT_FORMATS {
        let (set, matching) = (MarkerSet::parse(&format!("use {name}"), name)?, project.settings.matching());
        let judgements =
            outcome.attempts.iter().map(|attempt| set.judge(attempt.record.logs(), 0, &matching));
        fitting
            .reports
            .extend(judgements.collect::<Result<Vec<_>>>()?.iter().all(Judgement::passed).then_some(name));
    }
    Ok(fitting)
}

/// The disks that the guest can write to, and that were written to after they had been made and before `began`.
fn used_disks(project: &Project, outcome: &Outcome, began: SystemTime) -> Vec<String> {
    /// Less than QEMU takes to start.
    const WHILE_IT_IS_MADE: Duration = Duration::from_millis(30);
    let is_used = |disk: &String| {
        let dates =
            project.folder.join(disk).metadata().and_then(|file| Ok((file.created()?, file.modified()?)));
        dates.is_ok_and(|(created, modified)| created + WHILE_IT_IS_MADE < modified && modified < began)
    };
    let disks =
        qemu::usage(launch(outcome)).files.into_iter().filter(|(_, access)| *access == Access::ReadWrite);
    disks.map(|(disk, _)| disk.path).filter(is_used).collect()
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
    let read = |attempt: &Attempt| {
        match attempt.record.boots.iter().find_map(Alarm::of) {
            Some(Alarm::Panic) => return Err("the guest reports a panic to QEMU".into()),
            Some(_) => return Err("the guest reboots, as it does after a triple fault".into()),
            None => {}
        }
        let status = attempt.record.status().filter(|_| attempt.record.ending() == Ending::Exited);
        sample(attempt.record.logs(), status, seconds(attempt)).map_err(|error| error.message().to_owned())
    };
    outcome.attempts.iter().map(read).collect()
}
