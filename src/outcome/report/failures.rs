//! Each failure on the terminal: its cause, the guest's last lines, and the commands to go on with.

use super::finished::FinishedRun;
use super::style::{BRIEF, DIM, label, line};
use crate::outcome::explain::{Diagnosis, Explained, boot_lines, named_logs};
use crate::run::judge::Outcome;
use crate::run::test::Kind;

/// The details of a failure that are shown unless all are asked for.
const OUTPUT_LINES: usize = 14;
const MARKER_LINES: usize = 24;
/// So are this many of a script's boots, from its last.
const BOOT_LINES: usize = 4;

/// What is told of a failure. Targets that agree in all of it share one telling.
#[derive(PartialEq)]
struct Story {
    headline: String,
    detail: Vec<String>,
    pointer: Option<String>,
    /// The run ended while it was running.
    was_cut_off: bool,
}

pub(super) fn render(run: &FinishedRun, lines: &mut Vec<String>) {
    let mut stories: Vec<(Story, Vec<&Outcome>)> = Vec::new();
    for Explained { outcome, diagnosis, .. } in &run.results {
        let Some(diagnosis) = diagnosis else { continue };
        let was_cut_off = run.cut_off.contains(&outcome.target);
        let mut detail = detail(diagnosis, run.is_verbose);
        detail.extend(was_cut_off.then(|| "it was still running".into()));
        let story =
            Story { headline: diagnosis.headline.clone(), detail, pointer: diagnosis.pointer(), was_cut_off };
        match stories.iter_mut().find(|(told, _)| *told == story) {
            Some((_, outcomes)) => outcomes.push(outcome),
            None => stories.push((story, vec![outcome])),
        }
    }
    // Real failures come first, and last those tests that never began.
    stories.sort_by_key(|(story, outcomes)| (outcomes[0].is_unfinished(), !story.was_cut_off));
    for (story, outcomes) in stories {
        tell(run, story, &outcomes, lines);
    }
}

/// The end of a program's output says most, and so do the first markers that fail.
fn detail(diagnosis: &Diagnosis, is_verbose: bool) -> Vec<String> {
    let mut shown = diagnosis.clone();
    if !is_verbose {
        shown.output.drain(..shown.output.len().saturating_sub(OUTPUT_LINES));
        let mut lines = 0;
        let is_too_late = |marker: &Vec<String>| {
            lines += marker.len();
            lines - marker.len() >= MARKER_LINES
        };
        if let Some(end) = shown.markers.iter().position(is_too_late) {
            shown.markers.splice(end.., [vec!["--verbose lists the rest".into()]]);
        }
    }
    [shown.detail(), shown.excerpts].concat()
}

fn tell(
    run: &FinishedRun,
    Story { headline, detail, pointer, .. }: Story,
    outcomes: &[&Outcome],
    lines: &mut Vec<String>,
) {
    let (outcome, others) = (outcomes[0], &outcomes[1..]);
    let (word, style) = label(outcome.verdict);
    lines.push(format!("{style}{word} {}{style:#}: {}", line(&outcome.target), line(&headline)));
    if !others.is_empty() {
        let names = Vec::from_iter(others.iter().take(BRIEF).map(|other| other.target.as_str())).join(", ");
        let rest =
            if others.len() > BRIEF { format!(" and {} more", others.len() - BRIEF) } else { String::new() };
        lines.push(line(&format!("  the same for {names}{rest}")));
    }
    lines.extend(detail.iter().map(|text| format!("  {}", line(text))));
    let places = if run.is_verbose { whereabouts(run, outcome) } else { last_boots(outcome) };
    let pointers = pointer.into_iter().chain(places).chain(commands(run, outcome, !others.is_empty()));
    lines.extend(pointers.map(|text| format!("  {DIM}{}{DIM:#}", line(&text))));
    lines.push(String::new());
}

fn last_boots(outcome: &Outcome) -> Vec<String> {
    let mut boots = outcome.deciding().map(|attempt| boot_lines(&attempt.record)).unwrap_or_default();
    if boots.len() > BOOT_LINES + 1 {
        boots.splice(..boots.len() - BOOT_LINES, ["--verbose lists the earlier boots".into()]);
    }
    boots
}

fn commands(run: &FinishedRun, outcome: &Outcome, has_company: bool) -> Vec<String> {
    let variables =
        Vec::from_iter(run.seal.plan.overrides.iter().map(|(name, value)| format!("{name}={value}")));
    let command = |verb: &str, target: &str, variables: &[String]| {
        let words = run
            .place
            .iter()
            .map(String::as_str)
            .chain([verb, target])
            .chain(variables.iter().map(String::as_str));
        format!("bootproof {}", shlex::try_join(words).unwrap_or_default())
    };
    let (target, verb) =
        (&outcome.target, if outcome.criteria.kind == Kind::Benchmark { "bench" } else { "run" });
    let was_cut_off = run.cut_off.contains(target);
    let has_started =
        outcome.deciding().is_some_and(|attempt| attempt.record.boots.iter().any(|boot| boot.started));
    let has_booted = outcome.criteria.kind == Kind::Proof && (has_started || was_cut_off);
    let has_log = !outcome.attempts.is_empty() || outcome.build_log.is_some() || was_cut_off;
    let commands = [
        has_log.then(|| format!("show the log:  {}", command("log", target, &[]))),
        Some(format!(
            "run it again:  {}",
            command(verb, if has_company { "--failed" } else { target }, &variables)
        )),
        has_booted.then(|| format!("debug it:      {}", command("debug", target, &variables))),
    ];
    commands.into_iter().flatten().collect()
}

/// The boots of a failure, and where its logs are.
pub(super) fn whereabouts(run: &FinishedRun, outcome: &Outcome) -> Vec<String> {
    let boots = outcome.deciding().map(|attempt| boot_lines(&attempt.record)).unwrap_or_default();
    let logs = outcome.deciding().map(named_logs).unwrap_or_default();
    let logs = logs.iter().map(|log| (log.name.as_str(), log.path));
    let logs = logs.chain(outcome.build_log.as_deref().map(|path| ("build log", path)));
    boots.into_iter().chain(logs.map(|(name, path)| format!("{name}: {}", run.shown(path)))).collect()
}
