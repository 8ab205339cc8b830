//! Which goals a plain `run` takes for tests.

use crate::run::run;
use crate::support::Project;

const BOOT: &str = "qemu-system-x86_64 -kernel kernel -serial stdio";

fn project(makefile: &str) -> Project {
    let project = Project::new(makefile);
    project
        .mock_qemu()
        .write("kernel", "ok\n")
        .write_script("boot.sh", &format!("#!/bin/sh\n{BOOT} | grep ok\n"));
    project
}

fn targets(project: &Project, words: &[&str], status: i32) -> Vec<String> {
    run(project, words, status).as_object().unwrap().keys().cloned().collect()
}

#[test]
fn qemu_is_found_in_a_script_a_sub_makefile_a_prerequisite_and_a_file_that_a_script_reads() {
    let project = project(&format!(
        "test-script:\n\t./boot.sh\ntest-sub:\n\t$(MAKE) -C sub\ntest-read:\n\tsh read.sh\n\
         test-log: boot.log\n\tgrep ok $<\nboot.log: kernel\n\t-{BOOT} > $@\n"
    ));
    project.write("sub/Makefile", format!("all:\n\tcd .. && {BOOT} | grep ok\n"));
    project
        .write("read.sh", ". ./machine.conf\n$machine | grep ok\n")
        .write("machine.conf", format!("machine='{BOOT}'\n"));
    let results = run(&project, &[], 0);
    for name in ["test-log", "test-read", "test-script", "test-sub"] {
        assert_eq!(results[name]["boots"].as_array().map(Vec::len), Some(1), "{name}: {results:#}");
    }
    let results = run(project.write("kernel", "PANIC\n"), &[], 1);
    assert!(results.as_object().unwrap().values().all(|result| result["verdict"] == "failed"), "{results:#}");
}

#[test]
fn a_conventional_goal_is_found_and_does_not_repeat_its_members() {
    assert_eq!(targets(&project("check:\n\t./boot.sh\n"), &[], 0), ["check"]);
    assert_eq!(targets(&project("test: test-a\ntest-a:\n\t./boot.sh\n"), &[], 0), ["test-a"]);
}

#[test]
fn a_test_that_leads_to_qemu_runs_whatever_words_its_name_has() {
    let project = project(
        "test-a test-flash test-publish test-clean:\n\t./boot.sh\ntest-installed: install\n\t./boot.sh\ninstall:\n\ttrue\n",
    );
    assert_eq!(
        targets(&project, &[], 0),
        ["test-a", "test-clean", "test-flash", "test-installed", "test-publish"]
    );
    assert_eq!(targets(&project, &["test-flash", "install"], 0), ["install", "test-flash"]);
}

#[test]
fn a_target_that_only_starts_the_guest_is_not_started() {
    let project = project(&format!("test-a:\n\t./boot.sh\nrun:\n\t{BOOT}\nqemu: run\n"));
    assert_eq!(targets(&project, &[], 0), ["test-a"]);
}

#[test]
fn when_nothing_is_found_the_remedy_works() {
    let project = project("try:\n\t./boot.sh\n");
    project.bootproof(&["run"]).exits(1).says("looked at: ").says("`bootproof run GOAL`");
    assert_eq!(targets(&project, &["try"], 0), ["try"]);
}
