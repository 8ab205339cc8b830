//! Runs make on copies of a project, then `run` on the project itself, and lists how they differ.

use std::collections::BTreeMap;
use std::fs;
use std::time::{Duration, SystemTime};

use crate::support::{Project, nothing_is_left};

#[derive(PartialEq)]
pub struct File {
    content: Vec<u8>,
    modified: SystemTime,
}

/// Every file outside `.bootproof/`, by name.
pub fn files(project: &Project) -> BTreeMap<String, File> {
    let walk = walkdir::WalkDir::new(project.root()).into_iter();
    let entries = walk.filter_entry(|entry| entry.file_name() != ".bootproof").map(Result::unwrap);
    let file = |entry: walkdir::DirEntry| {
        let name = entry.path().strip_prefix(project.root()).unwrap().display().to_string();
        let modified = entry.metadata().unwrap().modified().unwrap();
        let target = fs::read_link(entry.path()).map(|target| target.into_os_string().into_encoded_bytes());
        (name, File { content: target.unwrap_or_else(|_| fs::read(entry.path()).unwrap()), modified })
    };
    entries.filter(|entry| !entry.file_type().is_dir()).map(file).collect()
}

/// File systems date by a coarse clock, and make tells files apart by their dates.
pub fn let_the_clock_tick() {
    std::thread::sleep(Duration::from_millis(12));
}

pub struct Comparison {
    pub make_passes: bool,
    pub differences: Vec<String>,
}

/// make gets each goal in a copy of its own. `run` gets `words`, which must select those goals.
pub fn compare(project: &Project, goals: &[&str], words: &[&str]) -> Comparison {
    let_the_clock_tick();
    let (before, original) = (files(project), project.copy());
    let made = Vec::from_iter(goals.iter().map(|goal| {
        let copy = project.copy();
        (copy.tool("make", &[goal]), files(&copy))
    }));
    let make_passes = made.iter().all(|(output, _)| output.status == 0);
    let run = project.bootproof(&[&["run", "--json", "-j2"], words].concat());
    nothing_is_left(project);

    let statuses = Vec::from_iter(goals.iter().zip(&made).map(|(goal, (output, _))| (*goal, output.status)));
    let mut differences = verdict_differences(&statuses, run.status, &run.stdout);
    let after = files(project);
    for name in before.keys().chain(after.keys().filter(|name| !before.contains_key(*name))) {
        let (old, new) = (before.get(name), after.get(name));
        let content = new.map(|file| &file.content);
        let changed =
            Vec::from_iter(made.iter().map(|(_, theirs)| theirs.get(name)).filter(|file| *file != old));
        let is_as_make_has_it = || {
            changed.iter().any(|theirs| theirs.map(|file| &file.content) == content)
                || (!changed.is_empty()
                    && content.is_some_and(|content| {
                        goals.iter().any(|goal| make_writes(&original, goal, name, content))
                    }))
        };
        if new != old && !is_as_make_has_it() {
            differences.push(format!("{name} has changed, and not as under make"));
        }
    }
    if !differences.is_empty() {
        differences.push(format!("run {words:?} said:\n{}", run.stderr));
        differences.extend(made.iter().map(|(output, _)| format!("make said:\n{}", output.text())));
    }
    Comparison { make_passes, differences }
}

/// `goals` has make's status for each. `run` must exit with 0 or 1, and give each goal make's verdict.
fn verdict_differences(goals: &[(&str, i32)], status: i32, json: &str) -> Vec<String> {
    let make_passes = goals.iter().all(|(_, status)| *status == 0);
    let mut differences = Vec::new();
    if status != i32::from(!make_passes) {
        differences.push(format!("run exits {status}, and make passes: {make_passes}"));
    }
    let report: serde_json::Value = serde_json::from_str(json).unwrap_or_default();
    for (goal, status) in goals {
        let mut results = report["results"].as_array().into_iter().flatten();
        let verdict =
            results.find(|result| result["target"] == *goal).and_then(|result| result["verdict"].as_str());
        if verdict != Some(if *status == 0 { "passed" } else { "failed" }) {
            differences.push(format!("{goal} has {verdict:?}, and make exits {status}"));
        }
    }
    differences
}

/// The oracle's one allowance. The project gets a test's shared steps, but not what the test's later steps write over
/// them. So a file may hold what it holds after any one of the commands that make runs for one goal.
fn make_writes(original: &Project, goal: &str, name: &str, content: &[u8]) -> bool {
    let copy = original.copy();
    let (shell, wanted, seen) =
        (copy.path("oracle.sh"), copy.path("oracle.wanted"), copy.path("oracle.seen"));
    fs::write(&wanted, content).unwrap();
    let look =
        format!("cmp -s '{}' '{}' && : > '{}'", copy.path(name).display(), wanted.display(), seen.display());
    copy.write_script("oracle.sh", &format!("#!/bin/sh\n/bin/sh \"$@\"\nstatus=$?\n{look}\nexit $status\n"));
    copy.tool("make", &[&format!("SHELL={}", shell.display()), goal]);
    seen.exists()
}

#[test]
fn a_file_may_hold_only_what_make_wrote_to_it_on_the_way() {
    let project =
        Project::new("test-a:\n\techo first > file\n\techo last > file\n\tfalse\n\techo other > file\n");
    assert!(make_writes(&project, "test-a", "file", b"first\n"));
    assert!(!make_writes(&project, "test-a", "file", b"other\n"));
}

#[test]
fn an_error_a_missing_result_and_unreadable_json_are_no_agreement() {
    let failed = r#"{"results": [{"target": "a", "verdict": "failed"}]}"#;
    assert_eq!(verdict_differences(&[("a", 2)], 1, failed), [""; 0]);
    assert_eq!(verdict_differences(&[("a", 2)], 2, failed), ["run exits 2, and make passes: false"]);
    for json in ["", "{", r#"{"results": []}"#] {
        assert_eq!(verdict_differences(&[("a", 2)], 1, json), ["a has None, and make exits 2"]);
    }
    let flaky = failed.replace("failed", "flaky");
    assert_eq!(verdict_differences(&[("a", 0)], 0, &flaky), ["a has Some(\"flaky\"), and make exits 0"]);
}

#[test]
fn a_wrong_verdict_and_a_file_that_make_would_not_write_are_both_found() {
    let project = Project::new("test-a:\n\ttrue\ntest-b:\n\ttouch stray; false\n");
    project.write("bootproof.toml", "[targets.test-b]\nalone = true\n");
    let differences = compare(&project, &["test-a"], &["test-b"]).differences;
    assert_eq!(
        differences[..3],
        [
            "run exits 1, and make passes: true",
            "test-a has None, and make exits 0",
            "stray has changed, and not as under make"
        ]
    );
}
