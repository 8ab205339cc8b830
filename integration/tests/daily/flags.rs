//! `run --failed`, `--exclude`, `--fail-fast` and `--follow`.

use std::fs::File;

use nix::sys::signal::{Signal, kill};

use needs::needs;

use super::{FAILS, IDLES, PASSES, add_test, each, kernel, script, shows};
use crate::support::{Project, eventually, nothing_is_left, pid_of};

#[track_caller]
fn selected(project: &Project, arguments: &[&str], status: i32) -> String {
    let output = project.bootproof(&[&["run", "--json"], arguments].concat()).exits(status);
    Vec::from_iter(each(&output, "/verdict").into_keys()).join(" ")
}

#[test]
fn failed_runs_what_has_not_passed_since_it_failed() {
    let project = kernel(&[("a", PASSES), ("b", FAILS), ("c", FAILS)]);
    assert_eq!(selected(&project, &[], 1), "test-a test-b test-c");
    assert_eq!(selected(&project, &["test-a"], 0), "test-a");
    assert_eq!(selected(project.write("b.txt", PASSES), &["--failed"], 1), "test-b test-c");
    assert_eq!(selected(project.write("c.txt", PASSES), &["--failed"], 0), "test-c");
    let nothing = "error: nothing to run: no selected target failed when it last ran";
    project.bootproof(&["run", "--failed"]).exits(1).says_line(nothing);
}

#[test]
fn failed_runs_every_failure_of_a_shard_again() {
    let project = kernel(&[("a", PASSES), ("b", FAILS), ("c", PASSES), ("d", FAILS)]);
    assert_eq!(selected(&project, &["--shard", "2/2"], 1), "test-b test-d");
    assert_eq!(selected(project.write("d.txt", PASSES), &["--shard", "2/2", "--failed"], 1), "test-b test-d");
}

#[test]
fn failed_runs_a_goal_that_runs_only_when_it_is_named() {
    let project = Project::new("lint:\n\ttest -e tidy\n");
    project.bootproof(&["run", "lint"]).exits(1).says("the test failed after the line `test -e tidy`");
    assert_eq!(selected(project.write("tidy", ""), &["--failed"], 0), "lint");
}

#[test]
fn exclude_leaves_out_what_it_matches_and_refuses_a_misspelt_name() {
    let project = kernel(&[("a", PASSES), ("net-1", FAILS), ("net-2", FAILS), ("b", FAILS)]);
    assert_eq!(selected(&project, &["--exclude", "test-net*", "--exclude", "test-b"], 0), "test-a");
    project.bootproof(&["run", "--exclude", "test-nett-1"]).exits(2).says("test-net-1");
    let nothing = "error: nothing to run: --exclude leaves no target";
    project.bootproof(&["run", "test-b", "--exclude", "test-?"]).exits(1).says_line(nothing);
}

/// Elsewhere a command runs alone.
#[needs(namespaces)]
#[test]
fn fail_fast_ends_what_still_runs_and_tells_the_real_failure_first() {
    let project = kernel(&[("a", IDLES)]);
    let wait = format!("until test -e {}/started; do sleep 0.05; done", project.notes());
    project.write_script("late.sh", &format!("#!/bin/sh\n{wait}\necho FAIL: on purpose\nexit 1\n"));
    project.edit(
        "Makefile",
        "\t$(call prove,a)",
        &format!("\t@touch {}/started\n\t$(call prove,a)", project.notes()),
    );
    project.write("bootproof.toml", "[targets.test-z]\ncommand = './late.sh'\n");
    shows(&project.bootproof(&["run", "-j2", "--fail-fast"]).exits(1), "fail-fast", "FAIL: on purpose");
    nothing_is_left(&project);
    project.write("a.txt", PASSES);
    assert_eq!(selected(&project, &["--failed", "--exclude", "test-z"], 0), "test-a");
}

#[test]
fn follow_shows_lines_while_the_guest_runs_and_names_each_of_several_tests() {
    let project = kernel(&[("a", IDLES), ("b", "second\n!idle\n")]);
    let mut command = project.bootproof_command(&["run", "-j2", "--follow"]);
    let mut run = command.stdout(File::create(project.path(".out")).unwrap()).spawn().unwrap();
    let has = |line| project.read(".out").lines().any(|shown| shown == line);
    eventually(60, || (has("test-a | waiting for the disk") && has("test-b | second")).then_some(()));
    kill(pid_of(&run), Signal::SIGTERM).unwrap();
    run.wait().unwrap();
    assert_eq!(project.read(".out").matches("test-a | booting\n").count(), 1);
}

#[test]
fn follow_shows_all_of_one_test_without_its_name() {
    let project = script(&["first\nall done\n", "second\nall done"]);
    add_test(&project, "piped", "@$(BOOT) -initrd 2.txt -serial stdio | grep -q done");
    for (target, lines) in
        [("test-script", "first\nall done\nsecond\nall done\n"), ("test-piped", "second\nall done\n")]
    {
        let output = project.bootproof(&["run", "-j2", "--follow", target]).passes();
        output.says(&format!("running 1 target, 2 at a time\n{lines}PASS "));
    }
}
