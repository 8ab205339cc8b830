//! The page's data and its plain HTML. `scripts/test-report-page` tests its script in a browser.

use std::fs;

use serde_json::{Value, json};

use crate::outcome::evidence::samples::{Sample, plan};
use crate::outcome::report::tests::{page_data, reporter, run};
use crate::run::events::{Edge, Event, Stage};
use crate::run::judge::Outcome;
use crate::run::judge::samples::{concluded, criteria};
use crate::run::record::{Ending, Mishap, Record};
use crate::run::test::{Criteria, MarkerRole};

/// The page's data for a run of the one target `a`.
fn result_of(sample: &Sample, outcome: Outcome) -> Value {
    page_data(&run(sample, plan(&["a"]), vec![outcome]))["results"][0].take()
}

fn failed_build(sample: &Sample, target: &str, output: &str) -> Outcome {
    let mishap = Mishap::SharedBuildFailed { status: Some(2) };
    Outcome::new(target, Criteria::default()).with_mishap(mishap, sample.logs.log(output))
}

/// A build that fails in the test's own view has an attempt.
fn failed_own_build(sample: &Sample, output: &str) -> Outcome {
    let (recipe_status, output) = (Some(2), sample.logs.log(output));
    Sample::judged("a", Record { recipe_status, output, boots: Vec::new(), ..sample.logs.proof("") })
}

#[test]
fn a_huge_log_keeps_its_ends_and_its_marked_lines() {
    let sample = Sample::new();
    let filler = "filler\n".repeat(50_000);
    let log = format!("ready\n{filler}panic\n{filler}{}\nlast", "x".repeat(1 << 20));
    let result = result_of(&sample, sample.outcome("a", log));
    assert!(result.to_string().len() < 300_000);
    let log = &result["attempts"][0]["logs"][0];
    assert_eq!(log["marks"], json!({ "1": [1], "50002": [2] }));
    for line in [(1, "ready"), (50_001, "filler"), (50_002, "panic"), (100_004, "last")] {
        assert!(log["lines"].as_array().unwrap().contains(&json!(line)), "{line:?}");
    }
}

#[test]
fn a_cut_line_keeps_each_match_wherever_it_lies() {
    let sample = Sample::new();
    for offset in [0, 78, 298, 998, 70_000] {
        let line = format!("{}panic{}ready{}\n", "x".repeat(offset), "\0y".repeat(2000), "z".repeat(9000));
        let result = result_of(&sample, sample.outcome("a", line));
        let shown = result["attempts"][0]["logs"][0]["lines"][0][1].as_str().unwrap();
        assert!(shown.contains("panic") && shown.contains("ready") && shown.ends_with("z…"), "{shown}");
        assert!(shown.len() < 2000, "{offset}: {}", shown.len());
    }
}

#[test]
fn a_failure_opens_at_the_line_that_explains_it() {
    let sample = Sample::new();
    for (log, line, notes) in [
        ("one\nredy\npanic\nfour\n", 3, json!({ "2": "nearest line" })),
        ("one\nnot read yet\nthree\n", 2, json!({ "2": "nearest line" })),
        ("one\nREADY\nthree\n", 2, json!({ "2": "nearest line" })),
        ("one\nkernel log line 1\nsix\n", 3, json!({ "3": "the log ends here" })),
    ] {
        let attempt = &result_of(&sample, sample.outcome("a", log))["attempts"][0];
        assert_eq!(attempt["focus"], json!({ "log": "kernel log", "line": line }), "{log}");
        assert_eq!(attempt["logs"][0]["notes"], notes, "{log}");
    }
    assert_eq!(result_of(&sample, sample.outcome("a", "ready\n"))["attempts"][0]["focus"], Value::Null);
}

#[test]
fn a_timeout_opens_at_the_end_unless_the_markers_expect_it() {
    let sample = Sample::new();
    for (is_expected, line) in [(false, 3), (true, 2)] {
        let mut outcome = sample.outcome("a", "one\nREADY\nthree\n");
        outcome.attempts[0].record.boots[0].ending = Ending::TimedOut;
        outcome.attempts[0].judgement.as_mut().unwrap().assertions[0].held = is_expected;
        assert_eq!(result_of(&sample, outcome)["attempts"][0]["focus"]["line"], line);
    }
}

#[test]
fn a_failed_build_is_summed_up_by_its_first_error() {
    let sample = Sample::new();
    let result =
        result_of(&sample, failed_build(&sample, "a", "cc k.c\nk.c:3: error: oops\nk.c:4: error: more\n"));
    assert_eq!(result["headline"], "the build failed: k.c:3: error: oops (make exited with status 2)");
    assert_eq!(result["build"]["focus"], json!({ "log": "build log", "line": 2 }));
    let result = result_of(&sample, failed_build(&sample, "a", "cc k.c\nKilled\n"));
    assert_eq!(result["headline"], "the build failed: Killed (make exited with status 2)");
}

#[test]
fn a_build_that_failed_in_the_tests_own_view_opens_at_its_first_error() {
    let sample = Sample::new();
    let result = result_of(&sample, failed_own_build(&sample, "cc k.c\nk.c:3: error: oops\nmore\n"));
    assert_eq!(result["headline"], "the build failed: k.c:3: error: oops (make exited with status 2)");
    assert_eq!(result["attempts"][0]["focus"], json!({ "log": "build log", "line": 2 }));
}

#[test]
fn a_failed_case_is_kept_in_a_huge_log_and_opened() {
    let sample = Sample::new();
    let filler = "filler\n".repeat(50_000);
    let record = sample.logs.proof(format!("{filler}not ok 1 fork\n1..1\n{filler}"));
    let outcome = concluded("a", criteria(Some("cases kernel tap\n"), MarkerRole::Adds), [record]);
    let shown = result_of(&sample, outcome)["attempts"][0].take();
    assert_eq!(
        shown["cases"],
        json!([{ "name": "fork", "verdict": "failed", "log": "kernel log", "line": 50_001 }])
    );
    assert_eq!(shown["focus"]["line"], 50_001);
    assert!(shown["logs"][0]["lines"].as_array().unwrap().contains(&json!([50_001, "not ok 1 fork"])));
}

#[test]
fn a_screenshot_is_embedded_unless_it_is_too_large() {
    let sample = Sample::new();
    let artifacts =
        [("small.png", b"\x89PNG".to_vec()), ("large.png", vec![0; 5 << 20])].map(|(name, bytes)| {
            let path = sample.project.folder.join(name);
            fs::write(&path, bytes).unwrap();
            path
        });
    let result =
        result_of(&sample, Outcome { artifacts: artifacts.into(), ..sample.outcome("a", "panic\n") });
    let expected = json!([
        { "file": "logs/a.small.png", "url": "data:image/png;base64,iVBORw==" },
        { "file": "logs/a.large.png", "url": null },
    ]);
    assert_eq!(result["screenshots"], expected);
}

#[test]
fn failures_are_in_the_markup_as_text() {
    let sample = Sample::new();
    let outcomes =
        vec![sample.outcome("<b>", "ready\npanic <img> &amp; ##[x]\n"), sample.outcome("fine", "ready\n")];
    let page = super::render(&run(&sample, plan(&["<b>", "fine"]), outcomes)).unwrap();
    let plain = page.split_once("<main>").unwrap().1.split_once("</main>").unwrap().0;
    assert!(plain.contains("<h2>&lt;b> failed</h2>") && !plain.contains("fine"), "{plain}");
    assert!(plain.contains("<mark>     2 | panic &lt;img> &amp;amp; #&#35;[x]</mark>"), "{plain}");
}

/// The timeline of these outcomes and edges. An edge is its stage, its label, its start and its end.
fn slots(sample: &Sample, outcomes: Vec<Outcome>, edges: &[(Stage, &str, u64, u64)]) -> Value {
    let targets: Vec<&str> = outcomes.iter().map(|outcome| outcome.target.as_str()).collect();
    let mut reporter = reporter(sample, plan(&targets), outcomes.clone());
    for &(stage, label, started, ended) in edges {
        reporter.event(Event::Edge(Edge { stage, label: label.into(), started, ended })).unwrap();
    }
    page_data(&reporter.close().unwrap())["slots"].take()
}

fn column(slot: &Value, key: &str) -> Value {
    slot.as_array().unwrap().iter().map(|bar| bar[key].clone()).collect()
}

#[test]
fn edges_that_overlap_get_different_slots() {
    let sample = Sample::new();
    let edges =
        [(Stage::Boot, "b", 1005, 1020), (Stage::Boot, "a", 1000, 1010), (Stage::Boot, "c", 1010, 1030)];
    let slots = slots(&sample, vec![sample.outcome("a", "ready")], &edges);
    assert_eq!(column(&slots[0], "label"), json!(["a", "c"]));
    assert_eq!(
        slots[1],
        json!([{ "stage": "boot", "label": "b", "start": 5, "milliseconds": 15, "state": "done" }])
    );
}

#[test]
fn a_boot_edge_that_only_failed_to_build_is_shown_as_a_build() {
    let sample = Sample::new();
    let edges = [(Stage::Boot, "a", 1001, 1002), (Stage::Assert, "a", 1002, 1003)];
    let bars = &slots(&sample, vec![failed_own_build(&sample, "")], &edges)[0];
    assert_eq!(column(bars, "stage"), json!(["image", "assert"]));
    assert_eq!(column(bars, "state"), json!(["failed", "not-run"]));
}

#[test]
fn the_step_that_failed_is_the_one_that_is_marked() {
    let sample = Sample::new();
    let gate =
        Sample::judged("a", Record { broken_gates: vec!["slow".into()], ..sample.logs.proof("ready\n") });
    let mut reused = sample.outcome("a", "ready\n");
    reused.attempts[0].record.boots[0].reused = true;
    for (outcome, image, expected) in [
        (failed_build(&sample, "a", ""), "a", ["failed", "not-run", "not-run"]),
        (failed_build(&sample, "a", ""), "2 images", ["failed", "not-run", "not-run"]),
        (sample.outcome("a", "panic\n"), "2 images", ["done", "failed", "failed"]),
        (sample.outcome("a", ""), "a", ["done", "failed", "done"]),
        (gate, "a", ["done", "done", "failed"]),
        (reused, "a", ["done", "reused", "done"]),
    ] {
        let edges = [
            (Stage::Image, image, 1000, 1001),
            (Stage::Boot, "a", 1001, 1002),
            (Stage::Assert, "a", 1002, 1003),
        ];
        assert_eq!(column(&slots(&sample, vec![outcome], &edges)[0], "state"), json!(expected));
    }
}
