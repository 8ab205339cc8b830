//! The record of a real run, and `evidence verify`.

use std::fs;
use std::process::Stdio;
use std::time::Duration;

use serde_json::Value;

use crate::support::{BOOTPROOF, Output, Project, REPOSITORY, expect};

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
    let output = project.bootproof(&[&["evidence", "verify"], arguments].concat());
    output.masking("[0-9a-f]{64}", "<digest>").masking("[0-9a-f]{40}", "<commit>")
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
    verify(&elsewhere, &["moved here"]).is(expect![[r#"
            status 0
            moved here: intact record of a run that passed: 3 passed, 0 failed, 0 skipped
              commit: <commit>
              digest: <digest>
            coverage: complete, all 3 targets of the registry
            verified: the evidence is intact, and the run passed
        "#]]);
}

#[test]
fn a_record_of_format_1_keeps_verifying() {
    verify(&committed_record(), &["record"]).is(expect![[r#"
            status 0
            record: intact record of a run that passed: 3 passed, 0 failed, 1 skipped, 1 script test
              digest: <digest>
            coverage: complete, all 3 targets of the registry
            verified: the evidence is intact, and the run passed
        "#]]);
}

#[test]
fn every_kind_of_tampering_turns_red() {
    let mut refusals = String::new();
    for script in [
        ": > journal.jsonl",
        "rm journal.jsonl",
        "sed -i '$d' journal.jsonl",
        "truncate -s -1 journal.jsonl",
        "sed -i 3d journal.jsonl",
        "sed -i '2{h;d};3G' journal.jsonl",
        "sed -i '$p' journal.jsonl",
        "sed -i 's/\"pid\":/&1/' journal.jsonl",
        "sed -i '$s/\"ended\":/&1/' journal.jsonl",
        "sed -i '2s/\"run_id\":\"/&1/' journal.jsonl",
        "sed -i 's/$/\\r/' journal.jsonl",
        "echo >> logs/test-a.kernel.log",
        "rm logs/test-a.kernel.log",
        "mv logs .. && ln -s ../logs",
        "rm journal.jsonl && mkfifo journal.jsonl",
        "touch logs/.extra",
        "sed -i s/true/false/ qualification.json",
        "rm qualification.json",
    ] {
        let project = committed_record();
        project.tool("sh", &["-c", &format!("cd record && {script}")]).passes();
        let output = verify(&project, &["record"]).exits(1);
        assert_eq!(
            output.stdout,
            "record: does not verify\nnot verified: a record is not intact, or cannot be read\n"
        );
        refusals += &format!("{script}\n    {}", output.stderr);
    }
    expect![[r#"
        : > journal.jsonl
            error: the journal does not begin with a plan
        rm journal.jsonl
            error: journal.jsonl is missing from the folder
        sed -i '$d' journal.jsonl
            error: the journal has no terminal record: the run was interrupted, or the file was cut
        truncate -s -1 journal.jsonl
            error: journal.jsonl:21: the line is cut off
        sed -i 3d journal.jsonl
            error: journal.jsonl:3: seq is 3, so a line was removed, added or moved
        sed -i '2{h;d};3G' journal.jsonl
            error: journal.jsonl:2: seq is 2, so a line was removed, added or moved
        sed -i '$p' journal.jsonl
            error: journal.jsonl:22: seq is 20, so a line was removed, added or moved
        sed -i 's/"pid":/&1/' journal.jsonl
            error: journal.jsonl:4: the line was altered: it does not match its hash
        sed -i '$s/"ended":/&1/' journal.jsonl
            error: journal.jsonl:21: the line was altered: it does not match its hash
        sed -i '2s/"run_id":"/&1/' journal.jsonl
            error: journal.jsonl:2: the line is from another run
        sed -i 's/$/\r/' journal.jsonl
            error: journal.jsonl:1: its line endings were changed to CR LF
        echo >> logs/test-a.kernel.log
            error: journal.jsonl:10: logs/test-a.kernel.log was altered: it does not match its hash
        rm logs/test-a.kernel.log
            error: journal.jsonl:10: logs/test-a.kernel.log is missing from the folder
        mv logs .. && ln -s ../logs
            error: logs is not a plain file
        rm journal.jsonl && mkfifo journal.jsonl
            error: journal.jsonl is not a plain file
        touch logs/.extra
            error: logs/.extra is not part of the record
        sed -i s/true/false/ qualification.json
            error: journal.jsonl:21: qualification.json was altered: it does not match its hash
        rm qualification.json
            error: journal.jsonl:21: qualification.json is missing from the folder
    "#]]
    .assert_eq(&refusals);
}

#[test]
fn a_newer_schema_and_a_missing_folder_are_bad_input() {
    let project = committed_record();
    project.edit("record/journal.jsonl", "{\"schema\":1,", "{\"schema\":3,");
    verify(&project, &["record"]).is(expect![[r#"
        status 2
        record: does not verify
        not verified: a record is not intact, or cannot be read
        --- stderr
        error: journal.jsonl:1: the record has schema 3, and this bootproof reads schema 2
        help: verify it with a newer bootproof
    "#]]);
    verify(&project, &["nowhere"]).is(expect![[r#"
        status 2
        nowhere: does not verify
        not verified: a record is not intact, or cannot be read
        --- stderr
        error: cannot read the folder nowhere: No such file or directory (os error 2)
    "#]]);
}

#[test]
fn an_intact_record_of_a_failed_run_does_not_verify() {
    let project = three_proofs();
    project.write("manifests/b.manifest", "kernel panic\nexit 0\n");
    fs::remove_file(project.path("manifests/c.manifest")).unwrap();
    project.bootproof(&["run", "--evidence", "record"]).exits(1);
    verify(&project, &["record"]).is(expect![[r#"
            status 1
            record: intact record of a run that FAILED: 1 passed, 2 failed, 0 skipped
              failed: test-b
              failed: test-c
              digest: <digest>
            coverage: complete, all 3 targets of the registry
            not verified: the evidence is intact, but the run failed
        "#]]);
}

#[test]
fn only_all_the_shards_together_cover_the_registry() {
    let project = three_proofs();
    for (shard, folder) in [("1/3", "1"), ("2/3", "2"), ("3/3", "3")] {
        project.bootproof(&["run", "--shard", shard, "--evidence", folder]).passes();
    }
    verify(&project, &["3", "1", "2"]).is(expect![[r#"
        status 0
        3: intact record of shard 3/3 that passed: 1 passed, 0 failed, 0 skipped
          digest: <digest>
        1: intact record of shard 1/3 that passed: 1 passed, 0 failed, 0 skipped
          digest: <digest>
        2: intact record of shard 2/3 that passed: 1 passed, 0 failed, 0 skipped
          digest: <digest>
        coverage: complete, all 3 targets of the registry
        verified: the evidence is intact, and the run passed
    "#]]);
    verify(&project, &["1", "3"]).is(expect![[r#"
        status 1
        1: intact record of shard 1/3 that passed: 1 passed, 0 failed, 0 skipped
          digest: <digest>
        3: intact record of shard 3/3 that passed: 1 passed, 0 failed, 0 skipped
          digest: <digest>
        coverage: partial, 2 of the registry's 3 targets; missing shards: 2/3; not judged: test-b
        not verified: the shards leave a gap; give every shard's folder, or --partial
    "#]]);
    verify(&project, &["1"]).is(expect![[r#"
        status 1
        1: intact record of shard 1/3 that passed: 1 passed, 0 failed, 0 skipped
          digest: <digest>
        coverage: partial, 1 of the registry's 3 targets; missing shards: 2/3, 3/3; not judged: test-b, test-c
        not verified: the shards leave a gap; give every shard's folder, or --partial
    "#]]);
    verify(&project, &["1", "--partial"]).is(expect![[r#"
        status 0
        1: intact record of shard 1/3 that passed: 1 passed, 0 failed, 0 skipped
          digest: <digest>
        coverage: partial, 1 of the registry's 3 targets; missing shards: 2/3, 3/3; not judged: test-b, test-c
        verified: the evidence is intact, and the run passed
    "#]]);
    verify(&project, &["1", "1", "2", "3"]).is(expect![[r#"
        status 1
        1: intact record of shard 1/3 that passed: 1 passed, 0 failed, 0 skipped
          digest: <digest>
        1: intact record of shard 1/3 that passed: 1 passed, 0 failed, 0 skipped
          digest: <digest>
        2: intact record of shard 2/3 that passed: 1 passed, 0 failed, 0 skipped
          digest: <digest>
        3: intact record of shard 3/3 that passed: 1 passed, 0 failed, 0 skipped
          digest: <digest>
        not verified: the folders are not the shards of one run
        --- stderr
        error: shard 1/3 is given twice
    "#]]);

    project.bootproof(&["run", "test-[ab]", "--evidence", "some"]).passes();
    verify(&project, &["some"]).is(expect![[r#"
            status 0
            some: intact record of a run that passed: 2 passed, 0 failed, 0 skipped, 2 reused
              digest: <digest>
            coverage: partial, 2 of the registry's 3 targets, selected by test-[ab]
            verified: the evidence is intact, and the run passed
        "#]]);

    project.edit("Makefile", "timeout 120", "timeout 121");
    project.bootproof(&["run", "--shard", "2/3", "--evidence", "later"]).passes();
    verify(&project, &["1", "later", "3"]).is(expect![[r#"
        status 1
        1: intact record of shard 1/3 that passed: 1 passed, 0 failed, 0 skipped
          digest: <digest>
        later: intact record of shard 2/3 that passed: 1 passed, 0 failed, 0 skipped
          digest: <digest>
        3: intact record of shard 3/3 that passed: 1 passed, 0 failed, 0 skipped
          digest: <digest>
        not verified: the folders are not the shards of one run
        --- stderr
        error: 1 and later differ in their registry
    "#]]);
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
    verify(&project, &["clean", "edited-2"]).is(expect![[r#"
        status 1
        clean: intact record of shard 1/2 that passed: 2 passed, 0 failed, 0 skipped
          commit: <commit>
          digest: <digest>
        edited-2: intact record of shard 2/2 that passed: 1 passed, 0 failed, 0 skipped
          commit: <commit>, with uncommitted changes
          digest: <digest>
        not verified: the folders are not the shards of one run
        --- stderr
        error: clean and edited-2 differ in their uncommitted changes
        help: run every shard on the same files; `git status` shows what has changed
    "#]]);
    verify(&project, &["edited-1", "edited-again"]).is(expect![[r#"
        status 1
        edited-1: intact record of shard 1/2 that passed: 2 passed, 0 failed, 0 skipped, 1 reused
          commit: <commit>, with uncommitted changes
          digest: <digest>
        edited-again: intact record of shard 2/2 that passed: 1 passed, 0 failed, 0 skipped, 1 reused
          commit: <commit>, with uncommitted changes
          digest: <digest>
        not verified: the folders are not the shards of one run
        --- stderr
        error: edited-1 and edited-again differ in their uncommitted changes
        help: run every shard on the same files; `git status` shows what has changed
    "#]]);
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
    project.bootproof(&["run", "--evidence", "taken"]).is(expect![[r#"
        status 2
        --- stderr
        error: <temp>/taken already exists
        help: evidence is never overwritten: name a new folder
    "#]]);
    project.bootproof(&["run", "--evidence", "taken/notes/below"]).is(expect![[r#"
        status 74
        --- stderr
        error: cannot create <temp>/taken/notes/below: File exists (os error 17)
        help: a run needs its evidence: make room, or name another folder with --evidence
    "#]]);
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
    verify(&project, &["one", "edited"]).is(expect![[r#"
        status 1
        one: intact record of shard 1/2 that passed: 2 passed, 0 failed, 0 skipped
          digest: <digest>
        edited: intact record of shard 2/2 that passed: 1 passed, 0 failed, 0 skipped, 1 reused
          digest: <digest>
        not verified: the folders are not the shards of one run
        --- stderr
        error: one and edited differ in their guest/guest.c
        help: run every shard on the same files
    "#]]);
}

#[test]
fn repeated_reused_and_rejudged_boots_verify() {
    let project = three_proofs();
    project.bootproof(&["run", "test-a", "--repeat", "2", "--evidence", "repeated"]).passes();
    project.bootproof(&["run", "test-b"]).passes();
    project.edit("proofs/test-b.markers", "text 'ready'", "regex '^rea'");
    project.bootproof(&["run", "test-b", "--evidence", "reused"]).passes();
    assert!(project.read("repeated/logs/test-a.2.kernel.log").contains("ready"));
    verify(&project, &["repeated", "reused"]).is(expect![[r#"
        status 0
        repeated: intact record of a run that passed: 1 passed, 0 failed, 0 skipped
          digest: <digest>
        reused: intact record of a run that passed: 1 passed, 0 failed, 0 skipped, 1 reused
          digest: <digest>
        coverage of repeated: partial, 1 of the registry's 3 targets, selected by test-a
        coverage of reused: partial, 1 of the registry's 3 targets, selected by test-b
        verified: the evidence is intact, and the run passed
    "#]]);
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
    verify(&project, &["record"]).is(expect![[r#"
        status 1
        record: does not verify
        not verified: a record is not intact, or cannot be read
        --- stderr
        error: the journal has no terminal record: the run was interrupted, or the file was cut
    "#]]);
    assert_eq!(project.read("junit.xml"), "");
}
