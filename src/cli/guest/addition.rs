//! `bootproof record` for a script test, whose set adds to the script's own verdict.

use std::path::{Component, Path, PathBuf};

use super::samples::{confirm, refusal, sample};
use super::trial;
use crate::cli::prepare::build_and_derive;
use crate::derive::plan::Plan;
use crate::markers::MarkerSet;
use crate::markers::record::{RecordedBoot, addition_text};
use crate::outcome::explain::{Cause, Explained};
use crate::project::Project;
use crate::run::judge::{Alarm, Attempt, Verdict};
use crate::run::record::Boot;
use crate::run::test::Policy;
use crate::support::error::{Error, Exit, Result};
use crate::support::files;
use crate::support::output::{note, say};
use crate::support::text::printable;

const RUNS: u32 = 3;

/// It only has every log recorded. Its verdict is not used.
const WATCHING: &str = "count-ge-0 machine text 'x'\ncount-ge-0 kernel text 'x'\ncount-ge-0 any text 'x'\n";

/// Where the target's marker file belongs, if it is a script test. Otherwise the names of the tests.
pub(super) fn file_for(project: &Project, target: &str) -> Result<Result<PathBuf, Vec<String>>> {
    let (_lock, derivation) = build_and_derive(project)?;
    let file = derivation.as_ref().map(|derivation| derivation.marker_file_for(target));
    let Plan { delegated, tests, .. } = Plan::new(project, derivation, &[])?;
    if !delegated.keys().any(|name| tests[name].hints.goal == target) {
        return Ok(Err(tests.into_values().map(|test| test.hints.goal).collect()));
    }
    let is_plain = |part: &str| matches!(Path::new(part).components().next(), Some(Component::Normal(_)));
    if !target.split('/').all(is_plain) {
        let error = Error::new(printable(&format!("no file under proofs/ can be named after `{target}`")));
        return Err(error.remedy("rename the test"));
    }
    Ok(Ok(file.unwrap_or_else(|| format!("proofs/{target}.markers").into())))
}

pub(super) fn record(
    mut project: Project,
    target: &str,
    file: &Path,
    timeout_scale: Option<f64>,
) -> Result<Exit> {
    let refuse = |reason: &str, output: &[String]| {
        refusal(target, reason, output)
            .remedy(printable(&format!("`bootproof log {target}` shows what it printed")))
    };
    let _trial = project.try_added_markers(target, WATCHING)?;
    note!("running {} {RUNS} times", printable(target));
    let policy = Policy { repeat: Some(RUNS), timeout_scale, ..Policy::default() };
    let mut attempts = Vec::new();
    // The members of a matrix share one set, so it is made from them all.
    for Explained { outcome, diagnosis, attempts: failures } in trial::boot_all(&project, target, policy)? {
        let mut failures = diagnosis.into_iter().chain(failures.into_iter().flatten());
        if let Some(failure) = failures.find(|failure| failure.cause != Cause::Markers) {
            return Err(refuse(&failure.summary, &failure.detail()));
        }
        if outcome.verdict == Verdict::Skipped {
            return Err(refuse("it is skipped", &[]));
        }
        attempts.extend(outcome.attempts);
    }
    let runs = attempts.iter().map(boots).collect::<Result<Vec<_>>>()?;
    let resets =
        attempts.iter().flat_map(|attempt| &attempt.record.boots).any(|boot| Alarm::of(boot).is_some());
    let text = addition_text(target, runs, resets).map_err(|reason| refuse(&reason, &[]))?;
    let set = MarkerSet::parse(&text, &file.to_string_lossy())?.into_addition();
    confirm(&project, &attempts, &set)?.map_err(|reason| refuse(&reason, &[]))?;
    files::replace(file, text.as_bytes())?;
    say!("{text}");
    let wrote = format!("wrote {}; {target} now passes only if these markers hold too", file.display());
    say!("{}", printable(&wrote));
    Ok(Exit::Passed)
}

fn boots(attempt: &Attempt) -> Result<Vec<RecordedBoot>> {
    let started = attempt.record.boots.iter().filter(|boot| boot.started);
    started.map(|boot: &Boot| sample(&boot.logs, boot.status, 0.0)).collect()
}
