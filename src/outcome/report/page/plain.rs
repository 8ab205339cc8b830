//! The parts of the page that need no script. Some CI viewers block styles too, so the markup alone must read well.

use chrono::DateTime;

use super::data::ShownResult;
use super::logs::Output;
use crate::outcome::report::finished::FinishedRun;
use crate::support::text::visible;

/// Further failures get one line each, so that a run in which everything fails does not double in size.
const FAILURES_IN_FULL: usize = 50;
/// How many lines are shown before and after the one that a failure opens at.
const CONTEXT: u64 = 12;

/// The last two replacements keep a CI runner from obeying a page that is printed into its log.
fn escaped(text: &str) -> String {
    let html = text.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;");
    html.replace("::", "&#58;:").replace("#[", "&#35;[").replace("#vso[", "&#35;vso[")
}

fn project(run: &FinishedRun) -> String {
    escaped(&visible(&run.project_folder.file_name().unwrap_or_default().to_string_lossy()))
}

pub(super) fn title(run: &FinishedRun) -> String {
    format!("{}: {}", if run.seal.qualification.passed { "Passed" } else { "Failed" }, project(run))
}

pub(super) fn header(run: &FinishedRun) -> String {
    let (plan, qualification) = (&run.seal.plan, &run.seal.qualification);
    let origin = &qualification.origin;
    let verdict = if qualification.passed { "passed" } else { "failed" };
    let changes = if origin.dirty { " with changes" } else { "" };
    let started = DateTime::from_timestamp_millis(qualification.started as i64);
    let facts = [
        Some(format!("{} of the registry's {} targets", run.results.len(), plan.all_targets.len())),
        plan.shard.map(|shard| format!("shard {shard}")),
        started.map(|time| time.format("%F %R UTC").to_string()),
        origin.commit.as_ref().map(|commit| format!("commit {commit:.12}{changes}")),
        Some(format!("bootproof {}", origin.bootproof)),
    ];
    let seconds = qualification.ended.saturating_sub(qualification.started) as f64 / 1000.0;
    [
        format!("<h1>{} <span class=\"badge {verdict}\">{verdict}</span></h1>", project(run)),
        format!("<p class=\"counts\">{} in {seconds:.2} s</p>", qualification.counts),
        run.emptiness().map(|text| format!("<p>{text}</p>")).unwrap_or_default(),
        format!(
            "<p class=\"soft\">{}</p>",
            escaped(&Vec::from_iter(facts.into_iter().flatten()).join(" · "))
        ),
    ]
    .concat()
}

pub(super) fn footer(run: &FinishedRun) -> String {
    format!("The whole logs are in {}", escaped(&visible(&run.shown(&run.seal.folder))))
}

/// This is no `<noscript>`, which stays hidden where a viewer blocks scripts by a content security policy.
pub(super) fn failures(results: &[ShownResult]) -> String {
    let mut html = String::new();
    let mut failures =
        Vec::from_iter(results.iter().filter_map(|result| Some((result, result.headline.as_ref()?))));
    failures.sort_by_key(|(result, _)| result.unfinished);
    for (index, (result, summary)) in failures.into_iter().enumerate() {
        let verb = if result.unfinished { "did not finish" } else { "failed" };
        let body = if index < FAILURES_IN_FULL { explanation(result) } else { String::new() };
        let (target, summary) = (escaped(&result.target), escaped(summary));
        html +=
            &format!("\n<section class=\"plain\"><h2>{target} {verb}</h2><p>{summary}</p>{body}</section>");
    }
    html + "\n<section class=\"soft\">The other results, the logs and the timeline need JavaScript.</section>"
}

fn explanation(result: &ShownResult) -> String {
    let attempt = result.deciding.map(|index| &result.attempts[index]);
    let mut lines = result.advice.clone();
    if let Some(attempt) = attempt {
        for assertion in attempt.assertions.iter().filter(|assertion| !assertion.held) {
            lines.push(format!("{}: {}", assertion.location, assertion.directive));
            lines.extend(assertion.explanation.iter().map(|line| format!("  {line}")));
        }
        let failed = attempt.cases.iter().filter(|case| case.failed());
        lines.extend(failed.map(|case| format!("failed case: {}", case.name)));
    }
    lines.extend_from_slice(&result.notes);
    let mut html =
        if lines.is_empty() { String::new() } else { format!("<pre>{}</pre>", escaped(&lines.join("\n"))) };
    html.extend(attempt.map(|attempt| &attempt.output).or(result.build.as_ref()).and_then(around_focus));
    for url in result.screenshots.iter().filter_map(|image| image.url.as_ref()) {
        html += &format!("<img class=\"screenshot\" alt=\"The guest's screen\" src=\"{url}\">");
    }
    html
}

fn around_focus(output: &Output) -> Option<String> {
    let focus = output.focus.as_ref()?;
    let log = output.logs.iter().find(|log| log.name == focus.log)?;
    let near = log.lines.iter().filter(|(number, _)| number.abs_diff(focus.line) <= CONTEXT);
    let lines = near.map(|(number, text)| match format!("{number:>6} | {}", escaped(text)) {
        line if *number == focus.line => format!("<mark>{line}</mark>\n"),
        line => line + "\n",
    });
    Some(format!(
        "<h3>{} · {}</h3><pre>{}</pre>",
        escaped(&log.name),
        escaped(&log.file),
        String::from_iter(lines)
    ))
}
