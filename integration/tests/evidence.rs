//! The record of a real run, and `evidence verify`.

use std::fs;
use std::process::Stdio;
use std::time::Duration;

use serde_json::Value;

use crate::support::{BOOTPROOF, Output, Project, REPOSITORY};

/// Proofs `test-a`, `test-b` and `test-c`, which pass if their guest prints `ready`.
pub fn three_proofs() -> Project {
    let project = Project::with_guest(
        "test-a test-b test-c: test-%: build/%.iso\n\ttimeout 120 $(BOOT) -cdrom $< -serial file:build/$*.log\n",
    );
    for name in ["a", "b", "c"] {
        project.write(&format!("manifests/{name}.manifest"), "kernel ready\nexit 0\n");
        project.write(
            &format!("proofs/test-{name}.markers"),
            "exit-status 1\n# the guest came up\nrequire kernel text 'ready'\nforbid kernel text 'panic'\n",
        );
    }
    project
}

fn verify(project: &Project, arguments: &[&str]) -> Output {
    project.bootproof(&[&["evidence", "verify"], arguments].concat())
}

fn journal(project: &Project, folder: &str) -> Vec<Value> {
    let text = project.read(&format!("{folder}/journal.jsonl"));
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// A project that holds only `record`: a copy of the committed evidence of format 1.
fn committed_record() -> Project {
    let project = Project::empty();
    project.tool("cp", &["-R", &format!("{REPOSITORY}/integration/tests/evidence-1"), "record"]).passes();
    project
}

#[test]
fn a_run_leaves_a_record_that_verifies_elsewhere() {
    let project = three_proofs();
    let commit =
        "git init -q && git add . && git -c user.name=n -c user.email=e -c commit.gpgsign=false commit -qm m";
    project.tool("sh", &["-c", commit]).passes();
    project.bootproof(&["run", "--evidence", "record"]).passes().says("evidence: record\n");

    let lines = journal(&project, "record");
    for (seq, line) in lines.iter().enumerate() {
        assert!(line["schema"] == 2 && line["seq"] == seq && line["run_id"] == lines[0]["run_id"], "{line}");
    }
    assert!(lines[0]["event"] == "planned" && lines[lines.len() - 1]["event"] == "finished");
    let states: Vec<&Value> = lines.iter().filter(|line| line["target"] == "test-a").collect();
    let names: Vec<&Value> = states.iter().map(|line| &line["event"]).collect();
    assert_eq!(names, ["launching", "running", "exited", "judged"]);
    assert!(states[1]["pid"].is_u64() && states[2]["status"] == 1);

    let qualification: Value = serde_json::from_str(&project.read("record/qualification.json")).unwrap();
    let first_word = |script| {
        project.tool("sh", &["-c", script]).passes().stdout.split_whitespace().next().unwrap().to_owned()
    };
    let standing = &qualification["targets"]["test-a"];
    assert_eq!(qualification["commit"], first_word("git rev-parse HEAD"));
    assert_eq!(standing["inputs"]["build/a.iso"], first_word("make -s build/a.iso && sha256sum build/a.iso"));
    assert_eq!(standing["markers_sha256"], first_word("sha256sum proofs/test-a.markers"));
    assert_eq!(standing["qemu_sha256"], first_word("sha256sum $(command -v qemu-system-x86_64)"));

    let elsewhere = Project::empty();
    fs::rename(project.path("record"), elsewhere.path("moved here")).unwrap();
    drop(project);
    verify(&elsewhere, &["moved here"])
        .passes()
        .says_line("moved here: intact record of a run that passed: 3 passed, 0 failed, 0 skipped")
        .says("coverage: complete, all 3 targets");
}

#[test]
fn a_record_of_format_1_keeps_verifying() {
    verify(&committed_record(), &["record"])
        .passes()
        .says("verified: the evidence is intact, and the run passed");
}

#[test]
fn every_kind_of_tampering_turns_red() {
    for (script, reason) in [
        (": > journal.jsonl", "does not begin with a plan"),
        ("rm journal.jsonl", "journal.jsonl is missing"),
        ("sed -i '$d' journal.jsonl", "no terminal record"),
        ("truncate -s -1 journal.jsonl", "cut off"),
        ("sed -i 3d journal.jsonl", "journal.jsonl:3: seq is 3"),
        ("sed -i '2{h;d};3G' journal.jsonl", "journal.jsonl:2: seq is 2"),
        ("sed -i '$p' journal.jsonl", "removed, added or moved"),
        ("sed -i 's/\"pid\":/&1/' journal.jsonl", "the line was altered"),
        ("sed -i '$s/\"ended\":/&1/' journal.jsonl", "the line was altered"),
        ("sed -i '2s/\"run_id\":\"/&1/' journal.jsonl", "from another run"),
        ("sed -i 's/$/\\r/' journal.jsonl", "CR LF"),
        ("echo >> logs/test-a.kernel.log", "logs/test-a.kernel.log was altered"),
        ("rm logs/test-a.kernel.log", "logs/test-a.kernel.log is missing"),
        ("mv logs .. && ln -s ../logs", "logs is not a plain file"),
        ("rm journal.jsonl && mkfifo journal.jsonl", "journal.jsonl is not a plain file"),
        ("touch logs/.extra", "logs/.extra is not part of the record"),
        ("sed -i s/true/false/ qualification.json", "qualification.json was altered"),
        ("rm qualification.json", "qualification.json is missing"),
    ] {
        let project = committed_record();
        project.tool("sh", &["-c", &format!("cd record && {script}")]).passes();
        verify(&project, &["record"]).exits(1).says(reason).says("not verified").never_says("passed");
    }
}

#[test]
fn a_newer_schema_and_a_missing_folder_are_bad_input() {
    let project = committed_record();
    project.edit("record/journal.jsonl", "{\"schema\":1,", "{\"schema\":3,");
    verify(&project, &["record"]).exits(2).says("has schema 3").says("newer bootproof");
    verify(&project, &["nowhere"]).exits(2).says("cannot read the folder nowhere");
}

#[test]
fn an_intact_record_of_a_failed_run_does_not_verify() {
    let project = three_proofs();
    project.write("manifests/b.manifest", "kernel panic\nexit 0\n");
    fs::remove_file(project.path("manifests/c.manifest")).unwrap();
    project.bootproof(&["run", "--evidence", "record"]).exits(1);
    verify(&project, &["record"])
        .exits(1)
        .says("failed: test-b\n  failed: test-c")
        .says("intact, but the run failed");
}

#[test]
fn only_all_the_shards_together_cover_the_registry() {
    let project = three_proofs();
    for (shard, folder) in [("1/3", "1"), ("2/3", "2"), ("3/3", "3")] {
        project.bootproof(&["run", "--shard", shard, "--evidence", folder]).passes();
    }
    verify(&project, &["3", "1", "2"]).passes().says("coverage: complete, all 3 targets");
    verify(&project, &["1", "3"]).exits(1).says("missing shards: 2/3").never_says("complete");
    verify(&project, &["1"]).exits(1).says("intact record of shard 1/3").never_says("complete");
    verify(&project, &["1", "--partial"]).passes().says("coverage: partial, 1 of the registry's 3");
    verify(&project, &["1", "1", "2", "3"]).exits(1).says("given twice");

    project.bootproof(&["run", "test-[ab]", "--evidence", "some"]).passes();
    verify(&project, &["some"])
        .passes()
        .says("partial, 2 of the registry's 3 targets, selected by test-[ab]");

    project.edit("Makefile", "timeout 120", "timeout 121");
    project.bootproof(&["run", "--shard", "2/3", "--evidence", "later"]).passes();
    verify(&project, &["1", "later", "3"]).exits(1).says("differ in their registry");
}

#[test]
fn shards_must_have_the_same_uncommitted_changes() {
    let project = three_proofs();
    let commit = "git init -q && git add . && git -c user.name=a -c user.email=a@b commit -qm first";
    project.tool("sh", &["-c", commit]).passes();
    let shard = |part, folder| project.bootproof(&["run", "--shard", part, "--evidence", folder]).passes();
    shard("1/2", "clean");
    project.edit("manifests/a.manifest", "ready", "ready now");
    shard("1/2", "edited-1");
    shard("2/2", "edited-2");
    project.edit("manifests/a.manifest", "now", "again");
    shard("2/2", "edited-again");
    verify(&project, &["edited-1", "edited-2"]).passes();
    for pair in [["clean", "edited-2"], ["edited-1", "edited-again"]] {
        verify(&project, &pair).exits(1).says("differ in their uncommitted changes");
    }
}

#[test]
fn no_earlier_report_outlives_an_error() {
    for command in ["run", "bench"] {
        for (file, text, argument) in
            [("Makefile", "oops\n", "A=1"), ("bootproof.toml", "oops = 1\n", "A=1"), ("other", "", "A+=1")]
        {
            let project = three_proofs();
            project
                .write("out/a.xml", "<testsuites/>")
                .write("a.html", "<!doctype html>\n<title>Passed: a</title>\n<style>")
                .write(file, text);
            project.bootproof(&[command, argument, "--junit", "out/a.xml", "--html", "a.html"]).exits(2);
            assert_eq!([project.read("out/a.xml"), project.read("a.html")], ["", ""], "{command}, {file}");
        }
    }
    let project = committed_record();
    project.bootproof(&["run", "--evidence", "record", "--junit", "record/journal.jsonl"]).exits(2);
    verify(&project, &["record"]).passes();
}

#[test]
fn evidence_is_never_overwritten_and_must_be_writable() {
    let project = three_proofs();
    project.write("taken/notes", "mine");
    project.bootproof(&["run", "--evidence", "taken"]).exits(2).says("already exists");
    project.bootproof(&["run", "--evidence", "taken/notes/below"]).exits(74).says("cannot create");
    assert!(project.read("taken/notes") == "mine" && !project.path("build").exists());

    project.write("bootproof.toml", "[targets.test-a]\nalone = true\n");
    project.edit("Makefile", "\ttimeout", "\trm -rf record\n\ttimeout");
    project.bootproof(&["run", "test-a", "--evidence", "record"]).exits(74).never_says("1 passed");
}

#[test]
fn shards_of_different_sources_do_not_verify_as_one_run_even_without_git() {
    let project = three_proofs();
    let shard = |part: &str, folder: &str| {
        project.bootproof(&["run", "--shard", part, "--evidence", folder]).passes()
    };
    shard("1/2", "one");
    shard("2/2", "two");
    verify(&project, &["one", "two"]).passes();
    project.write("guest/guest.c", project.read("guest/guest.c") + "\n");
    shard("2/2", "edited");
    verify(&project, &["one", "edited"]).exits(1).says("one and edited differ in their guest/guest.c");
}

#[test]
fn repeated_reused_and_rejudged_boots_verify() {
    let project = three_proofs();
    project.bootproof(&["run", "test-a", "--repeat", "2", "--evidence", "repeated"]).passes();
    project.bootproof(&["run", "test-b"]).passes();
    project.edit("proofs/test-b.markers", "text 'ready'", "regex '^rea'");
    project.bootproof(&["run", "test-b", "--evidence", "reused"]).passes();
    assert!(project.read("repeated/logs/test-a.2.kernel.log").contains("ready"));
    verify(&project, &["repeated", "reused"]).passes().says("1 reused").says("coverage of repeated: partial");
}

#[test]
fn an_interrupted_run_never_verifies_and_leaves_no_old_report() {
    let project = three_proofs();
    project.write("manifests/a.manifest", "kernel ready\nhang\n").write("junit.xml", "<testsuites/>");
    let arguments = ["run", "test-a", "--evidence", "record", "--junit", "junit.xml"];
    let mut run = project.command(BOOTPROOF, &arguments).stdout(Stdio::null()).spawn().unwrap();
    let is_booting = || {
        fs::read_to_string(project.path("record/journal.jsonl")).is_ok_and(|text| text.contains("\"pid\""))
    };
    while !is_booting() && run.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(20));
    }
    run.kill().unwrap();
    run.wait().unwrap();
    verify(&project, &["record"]).exits(1).says("the run was interrupted");
    assert_eq!(project.read("junit.xml"), "");
}
