//! What `list` and a plain `run` say about the goals that they take, and about those that they leave.

use crate::support::{Project, expect};

fn project(makefile: &str) -> Project {
    let project = Project::new(makefile);
    let boot = "#!/bin/sh\nqemu-system-x86_64 -kernel kernel -serial stdio | grep ok\n";
    project.mock_qemu().write("kernel", "ok\n").write_script("boot.sh", boot);
    project
}

#[test]
fn script_tests_are_listed_as_tests_and_counted_as_passed() {
    let project = project("test-memory test-disk:\n\t./boot.sh\n");
    project.bootproof(&["list"]).is(expect![[r#"
        status 0
        script     test-disk    QEMU is started inside ./boot.sh
        script     test-memory  QEMU is started inside ./boot.sh
        0 proofs, 2 script tests, 0 skipped
    "#]]);
    project.bootproof(&["explain", "test-disk"]).is(expect![[r#"
        status 0
        test-disk: script test
          rule          Makefile:1
          why no proof  QEMU is started inside ./boot.sh
          remedy        start QEMU once, as a plain command in this target's own recipe
          judged by     its own exit status
    "#]]);
    let output = project.bootproof(&["run", "--json", "--evidence", "record"]).passes();
    assert_eq!(output.stderr.lines().last(), Some("2 passed, 0 failed, 0 skipped, 2 script tests"));
    assert_eq!([&output.json()["counts"]["passed"], &output.json()["counts"]["delegated"]], [2, 2]);
    project.bootproof(&["evidence", "verify", "record"]).passes();
}

#[test]
fn an_empty_list_says_how_to_name_a_test() {
    project("all:\n\ttrue\n").bootproof(&["list"]).passes().says("No test was found. Name a goal");
}

#[test]
fn goals_that_download_or_deploy_are_no_tests_and_those_that_look_for_qemu_need_no_boot() {
    let project = project(
        "test-a check-boot:\n\t./boot.sh\ncheck-tools:\n\tcommand -v qemu-system-x86_64; echo \"next: make test-a\"\nversion-check:\n\t./version.sh\n\
         download-test-image:\n\t./fetch.sh\ntest-board:\n\t./board.sh\ntest-server:\n\t./server.sh\n",
    );
    for (name, line) in [
        ("version.sh", "qemu-system-x86_64 --version"),
        ("fetch.sh", "false"),
        ("board.sh", "false && openocd"),
        ("server.sh", "./deploy_image.sh"),
        ("deploy_image.sh", "false"),
    ] {
        project.write_script(name, &format!("#!/bin/sh\n{line}\n"));
    }
    let results = crate::run::run(&project, &[], 0);
    assert_eq!(
        Vec::from_iter(results.as_object().unwrap().keys()),
        ["check-boot", "check-tools", "test-a", "version-check"]
    );
}

#[test]
fn a_plain_run_names_what_it_leaves_out_of_the_test_goal() {
    let project =
        project("test: image unit test-a\nunit:\n\tfalse\ntest-a: image\n\t./boot.sh\nimage:\n\ttouch $@\n");
    let notice = "`test` also makes `unit`, which this run leaves out; `bootproof run test` does not";
    project.bootproof(&["run"]).passes().says_line(notice);
    project.bootproof(&["run", "test"]).exits(1);
    project.edit("Makefile", " unit test-a", " test-a").bootproof(&["run"]).passes().never_says("leaves out");
}
