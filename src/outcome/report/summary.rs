//! What a run ends with: its failures, what it did not prove, its outcome and the counts.

use std::collections::{BTreeMap, BTreeSet};

use super::failures;
use super::finished::FinishedRun;
use super::style::{BRIEF, DIM, label, line};
use crate::outcome::explain::{misses, warnings};
use crate::registry::Reason;
use crate::run::judge::Verdict;
use crate::run::test::MarkerRole;
use crate::support::text::counted;

pub(super) fn render(run: &FinishedRun) -> String {
    let mut lines = vec![String::new()];
    failures::render(run, &mut lines);
    let doubts = run.outcomes().flat_map(|outcome| {
        warnings(outcome).into_iter().map(|warning| format!("{}: {warning}", outcome.target))
    });
    list(run, "warnings:", doubts.collect(), &mut lines);
    list(run, "marker files replace these checks of the recipes:", replacements(run), &mut lines);
    unproved(run, &mut lines);
    lines.extend(run.emptiness().map(str::to_owned));
    lines.push(format!("{DIM}evidence: {}{DIM:#}", line(&run.shown(&run.seal.folder))));
    let (_, style) = label(if run.seal.qualification.passed { Verdict::Passed } else { Verdict::Failed });
    lines.push(format!("{style}{}{style:#}", outcome(run)));
    lines.push(format!("{style}{}{style:#}", run.seal.qualification.counts));
    lines.join("\n")
}

fn outcome(run: &FinishedRun) -> String {
    let ran = run.outcomes().filter(|outcome| outcome.verdict != Verdict::Skipped).count();
    let (counts, total) = (&run.seal.qualification.counts, counted(ran, "test"));
    let unfinished = run.outcomes().filter(|outcome| outcome.is_unfinished()).count();
    match (counts.failed - unfinished, unfinished) {
        _ if ran == 0 => "The run failed: no test ran.".into(),
        (0, 0) if counts.expected_failures > 0 => {
            format!("The run succeeded: {total} ran, and each did as expected.")
        }
        (0, 0) => format!("The run succeeded: {total} ran, with no failure."),
        (failed, 0) => format!("The run failed: {failed} of {total} did not pass."),
        (0, _) => format!("The run was cut short: {unfinished} of {total} did not finish."),
        (failed, _) => format!(
            "The run was cut short: {unfinished} of {total} did not finish, and {failed} more did not pass."
        ),
    }
}

/// The weak checks and the skipped targets, in a line each unless all are asked for.
fn unproved(run: &FinishedRun, lines: &mut Vec<String>) {
    let plan = &run.seal.plan;
    let mut seen = BTreeSet::new();
    let weaknesses = Vec::from_iter(
        plan.weaknesses.values().flatten().filter(|weakness| seen.insert(*weakness)).map(ToString::to_string),
    );
    // A test that the settings leave out is easily forgotten, so each is always named.
    let (by_settings, others): (Vec<_>, Vec<_>) =
        plan.skipped.iter().partition(|(_, skip)| skip.reason == Reason::Setting);
    let [by_settings, skipped] = [by_settings, others].map(|skipped| {
        Vec::from_iter(
            skipped.iter().map(|(target, skip)| format!("{target} ({}): {}", skip.reason, skip.detail)),
        )
    });
    lines.extend(by_settings.iter().map(|skipped| format!("skipped: {}", line(skipped))));
    lines.extend(slow_builds(run));
    if run.is_verbose {
        let unreused =
            run.outcomes().flat_map(|o| misses(o).map(move |miss| format!("{}: {miss}", o.target)));
        list(run, "not reused:", unreused.collect(), lines);
        list(run, "checks that cannot fail:", weaknesses, lines);
        return list(run, "skipped (`bootproof explain TARGET` says what to do):", skipped, lines);
    }
    for (heading, items) in [("warning: a check that cannot fail", weaknesses), ("skipped", skipped)] {
        let rest = if items.len() > 1 {
            format!(" (and {} more; --verbose lists them)", items.len() - 1)
        } else {
            String::new()
        };
        lines.extend(items.first().map(|first| format!("{heading}: {}{rest}", line(first))));
    }
}

/// What a test builds in its view is built again in the next run.
fn slow_builds(run: &FinishedRun) -> Option<String> {
    const LONG: u64 = 10_000;
    let firsts = run.outcomes().filter_map(|outcome| outcome.attempts.first());
    let times = Vec::from_iter(firsts.map(|attempt| attempt.record.build_time).filter(|time| *time >= 1000));
    let total: u64 = times.iter().sum();
    (total >= LONG).then(|| {
        format!(
            "help: tests spent {} s building in their views, and the next run will build that again. Compile with \
             ccache, or build it beforehand with `build = \"COMMAND\"` in bootproof.toml",
            total / 1000
        )
    })
}

/// Targets that lose the same checks share a line. A recipe that calls the marker harness loses nothing.
fn replacements(run: &FinishedRun) -> Vec<String> {
    let mut targets: BTreeMap<&[String], Vec<&str>> = BTreeMap::new();
    let losers = run.outcomes().filter(|outcome| outcome.criteria.marker_role == MarkerRole::ReplacesChecks);
    for outcome in losers.filter(|outcome| !outcome.criteria.replaced.is_empty()) {
        targets.entry(&outcome.criteria.replaced).or_default().push(&outcome.target);
    }
    let line = |(checks, targets): (&[String], Vec<&str>)| match targets[..] {
        [only] => format!("{only}: {}", checks.join("; ")),
        _ => format!("{} and {} more: {}", targets[0], targets.len() - 1, checks.join("; ")),
    };
    targets.into_iter().map(line).collect()
}

fn list(run: &FinishedRun, heading: &str, items: Vec<String>, lines: &mut Vec<String>) {
    if items.is_empty() {
        return;
    }
    let shown = if run.is_verbose { items.len() } else { BRIEF };
    lines.push(heading.to_owned());
    lines.extend(items.iter().take(shown).map(|item| format!("  {}", line(item))));
    lines.extend((items.len() > shown).then(|| format!("  and {} more", items.len() - shown)));
    lines.push(String::new());
}
