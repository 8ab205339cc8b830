//! Recording, and the records that only someone who recomputes the hashes could make.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::format::{JOURNAL, LOGS, QUALIFICATION};
use super::journal::{Entry, Hashes, JournalWriter};
use super::samples::{Sample, events, plan};
use super::*;
use crate::run::events::{Event, Planned};
use crate::run::judge::Outcome;
use crate::support::error::Exit;
use crate::support::files;

fn record(sample: &Sample, plan: Planned, outcomes: Vec<Outcome>) -> Seal {
    let mut recorder = Recorder::create(&sample.project, None).unwrap();
    for event in events(plan, outcomes) {
        recorder.record(event).unwrap();
    }
    recorder.finish().unwrap()
}

/// Lines 0 to 5 of its journal: planned, launching, running, exited, judged, finished.
fn one_boot(sample: &Sample, log: &str) -> PathBuf {
    record(sample, plan(&["a"]), vec![sample.outcome("a", log)]).folder
}

/// Edits the journal, then mends its sequence and every hash.
fn forge(folder: &Path, edit: impl FnOnce(&mut Vec<Value>)) {
    let text = fs::read_to_string(folder.join(JOURNAL)).unwrap();
    let mut lines: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    edit(&mut lines);
    let run_id = lines[0]["run_id"].as_str().unwrap().to_owned();
    let mut journal = JournalWriter::new(File::create(folder.join(JOURNAL)).unwrap(), run_id);
    for mut event in lines {
        event
            .as_object_mut()
            .unwrap()
            .retain(|key, _| !["schema", "run_id", "seq", "chain"].contains(&&**key));
        for (name, hash) in event.get_mut("files").and_then(Value::as_object_mut).into_iter().flatten() {
            *hash = files::sha256_of_file(&folder.join(name)).unwrap().into();
        }
        journal.append(&Entry { event, origin: None, files: Hashes::new() }).unwrap();
    }
}

#[track_caller]
fn assert_refused(folder: &Path, reason: &str) {
    let error = verify(folder).unwrap_err();
    assert!(
        error.message().contains(reason) && error.exit() == Exit::Failed,
        "expected {reason:?} in: {error}"
    );
}

#[test]
fn no_byte_of_a_record_can_change() {
    let sample = Sample::new();
    let folder = one_boot(&sample, "ready\n");
    assert!(verify(&folder).unwrap().qualification.passed);
    for name in [JOURNAL, QUALIFICATION, "logs/a.kernel.log"] {
        let intact = fs::read(folder.join(name)).unwrap();
        for position in (0..intact.len()).rev().step_by(5) {
            let mut altered = intact.clone();
            altered[position] ^= 1;
            for content in [&altered[..], &intact[..position]] {
                fs::write(folder.join(name), content).unwrap();
                assert!(verify(&folder).is_err(), "byte {position} of {name}");
            }
        }
        fs::write(folder.join(name), intact).unwrap();
    }
}

#[test]
fn mended_hashes_do_not_make_a_false_record_verify() {
    type Edit = fn(&mut Vec<Value>);
    let cases: [(&str, Edit, &str); 13] = [
        ("ready\n", |lines| lines[4]["attempts"][0]["record"]["recipe_status"] = json!(2), "did not pass"),
        (
            "panic\n",
            |lines| lines[4]["verdict"] = json!("expected-failure"),
            "does not follow from its attempts",
        ),
        ("panic\n", |lines| lines[4]["verdict"] = json!("passed"), "does not follow from its attempts"),
        ("panic\n", |lines| lines[4]["attempts"][0]["verdict"] = json!("passed"), "did not pass"),
        ("panic\n", |lines| lines[5]["exit"] = json!(0), "exit status does not follow"),
        ("ready\n", |lines| lines[4]["markers"] = Value::Null, "not what its markers give"),
        ("ready\n", |lines| lines[3]["status"] = json!(3), "a boot that the journal does not show"),
        ("ready\n", |lines| _ = lines.remove(2), "skips or repeats a state"),
        ("ready\n", |lines| lines[0]["targets"]["b"] = json!("proof"), "b was planned but never judged"),
        ("ready\n", |lines| lines[4]["target"] = json!("b"), "b was judged but not planned"),
        ("ready\n", |lines| lines.push(lines[1].clone()), "follows the terminal record"),
        ("ready\n", |lines| lines[4]["build_log"] = json!("../outside"), "not a hashed file"),
        ("ready\n", |lines| lines[4]["files"]["../../../outside"] = json!(""), "missing from the folder"),
    ];
    for (log, edit, reason) in cases {
        let sample = Sample::new();
        fs::write(sample.project.folder.join("outside"), "").unwrap();
        let folder = one_boot(&sample, log);
        forge(&folder, |_| {});
        verify(&folder).unwrap();
        forge(&folder, edit);
        assert_refused(&folder, reason);
    }
}

#[test]
fn verdicts_and_the_qualification_are_recomputed() {
    for (name, old, new, reason) in [
        ("logs/a.kernel.log", "ready", "panic", "not what its markers give on its logs"),
        (QUALIFICATION, "\"passed\": 1", "\"passed\": 2", "does not follow from the journal"),
    ] {
        let sample = Sample::new();
        let folder = one_boot(&sample, "ready\n");
        fs::write(folder.join(name), fs::read_to_string(folder.join(name)).unwrap().replace(old, new))
            .unwrap();
        forge(&folder, |_| {});
        assert_refused(&folder, reason);
    }
}

#[test]
fn any_target_gets_files_of_its_own_inside_the_folder() {
    let sample = Sample::new();
    let long = "x".repeat(300);
    let targets = ["../../a", "a/b", "a b", "A_b", ".é", &long];
    let outcomes = targets.iter().map(|target| sample.outcome(target, format!("ready {target}\n"))).collect();
    let folder = record(&sample, plan(&targets), outcomes).folder;
    assert_eq!(fs::read_dir(folder.join(LOGS)).unwrap().count(), targets.len());
    assert_eq!(verify(&folder).unwrap().qualification.counts.passed, targets.len());
}

#[test]
fn a_shared_log_is_copied_once() {
    let sample = Sample::new();
    let first = sample.outcome("a", "ready\n");
    let second = Outcome { target: "b".into(), ..first.clone() };
    let folder = record(&sample, plan(&["a", "b"]), vec![first, second]).folder;
    assert_eq!(fs::read_dir(folder.join(LOGS)).unwrap().count(), 1);
    verify(&folder).unwrap();
}

#[test]
fn pruning_spares_the_newest_the_running_and_the_named() {
    let mut sample = Sample::new();
    sample.project.settings.keep_runs = 1;
    let runs = sample.project.work_folder().join("evidence");
    let [old, running, named] =
        ["20200101-000000.000-0000", "20200102-000000.000-0000", "1.0"].map(|name| runs.join(name));
    fs::create_dir_all(&old).unwrap();
    fs::create_dir_all(&named).unwrap();
    let mut other = Recorder::create(&sample.project, Some(&running)).unwrap();
    other.record(Event::Planned(plan(&["a"]))).unwrap();
    let newest = one_boot(&sample, "ready\n");
    assert_eq!([old, running, named, newest].map(|folder| folder.exists()), [false, true, true, true]);
}

#[test]
fn evidence_that_vanishes_during_the_run_is_exit_74() {
    let sample = Sample::new();
    let mut recorder = Recorder::create(&sample.project, None).unwrap();
    recorder.record(Event::Planned(plan(&[]))).unwrap();
    fs::remove_file(recorder.folder().join(JOURNAL)).unwrap();
    assert_eq!(recorder.finish().err().unwrap().exit(), Exit::EvidenceUnwritable);
}

#[test]
fn shards_must_partition_one_registry() {
    let sample = Sample::new();
    let shard = |shard: &str, targets: &[&str], registry: &str| {
        let plan = Planned {
            all_targets: vec!["a".into(), "b".into(), "c".into()],
            shard: shard.parse().ok(),
            registry_sha256: registry.into(),
            ..plan(targets)
        };
        let outcomes = targets.iter().map(|target| sample.outcome(target, "ready\n")).collect();
        verify(&record(&sample, plan, outcomes).folder).unwrap()
    };
    let first = shard("1/2", &["a", "c"], "one");
    for (others, expected) in [
        (vec![shard("2/2", &["b"], "one")], "complete, all 3 targets"),
        (vec![], "partial, 2 of the registry's 3 targets; missing shards: 2/2; not judged: b"),
        (vec![shard("2/2", &[], "one")], "partial, 2 of the registry's 3 targets; not judged: b"),
        (vec![shard("2/2", &["b", "c"], "one")], "overlap: both judged c"),
        (vec![shard("1/2", &["b"], "one")], "shard 1/2 is given twice"),
        (vec![shard("2/2", &["b"], "two")], "differ in their registry"),
        (vec![shard("2/3", &["b"], "one")], "differ in their number of shards"),
    ] {
        let found =
            coverage(&first, &others).map_or_else(|error| error.to_string(), |coverage| coverage.to_string());
        assert!(found.contains(expected), "expected {expected:?} in: {found}");
    }
}
