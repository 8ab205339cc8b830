//! `[targets."GLOB"]` in `bootproof.toml`.

use super::{boots, hello, scripted};
use crate::run::{fails_with, run};
use crate::support::{Host, Project};

const TWO_COMMANDS: &str =
    "[targets.first]\ncommand = './test.sh'\n[targets.second]\ncommand = './test.sh && true'\n";

fn without_makefile(host: Host, script: &str) -> Project {
    let project = scripted(host, &format!("$boot -serial stdio | grep -x hello\n{script}"));
    std::fs::remove_file(project.path("Makefile")).unwrap();
    project.write("bootproof.toml", TWO_COMMANDS);
    project
}

#[test]
fn commands_need_no_makefile() {
    for host in Host::each() {
        let project = without_makefile(host, "");
        let results = run(&project, &["--junit", "junit.xml", "--html", "page.html"], 0);
        assert_eq!(boots(&project, &results["second"]), [hello(33)]);
        assert!(["junit.xml", "page.html"].iter().all(|report| project.read(report).contains("second")));
        run(project.write_disk("disk", "PANIC"), &[], 1);
    }
}

#[test]
fn list_and_doctor_need_no_makefile() {
    let project = without_makefile(Host::Native, "");
    project.bootproof(&["list"]).passes().says("first").says("second");
    project.bootproof(&["doctor"]).passes();
}

#[test]
fn plain_ninja_needs_no_makefile() {
    let project = without_makefile(Host::Native, "");
    project.bootproof(&["ninja"]).passes();
    project.tool("ninja", &[]).passes();
    project
        .write_disk("disk", "PANIC")
        .tool("ninja", &["second"])
        .exits(1)
        .says_line("second failed: the command exited with status 1");
}

#[test]
fn commands_are_sharded_and_retried() {
    let project = without_makefile(Host::Native, "! mkdir $notes/tried");
    assert_eq!(run(&project, &["first", "--retries", "1"], 0)["first"]["verdict"], "flaky");
    for (shard, folder) in [("1/2", "one"), ("2/2", "two")] {
        assert_eq!(run(&project, &["--shard", shard, "--evidence", folder], 0).as_object().unwrap().len(), 1);
    }
    project.bootproof(&["evidence", "verify", "one", "two"]).passes();
}

#[test]
fn a_timeout_ends_the_test_and_its_guest() {
    for host in Host::each() {
        let project = scripted(host, "$idle -serial stdio");
        project.write("bootproof.toml", "[targets.'test-*']\ntimeout = 0.5\n");
        assert!(fails_with(&project, "command").contains("timed out after 0.5 s (`timeout`)"));
        crate::support::nothing_is_left(&project);
    }
}

#[test]
fn a_test_that_is_alone_runs_in_the_real_tree_with_nothing_beside_it() {
    let project =
        without_makefile(Host::Native, "mkdir $notes/busy; sleep 0.3; echo >>ran; rmdir $notes/busy");
    run(project.write("bootproof.toml", format!("{TWO_COMMANDS}alone = true\n")), &["-j2"], 0);
    assert_eq!(project.read("ran"), "\n");
}

#[test]
fn a_skipped_test_does_not_run_and_its_reason_is_shown() {
    let project = without_makefile(Host::Native, "");
    project.write("bootproof.toml", format!("{TWO_COMMANDS}[targets.'sec*']\nskip = 'needs the board'\n"));
    let output = project.bootproof(&["run"]).passes().says_line("skipped: second (setting): needs the board");
    output.says_line("1 passed, 0 failed, 1 skipped, 1 script test");
}

#[test]
fn a_table_that_is_wrong_or_idle_is_refused_with_its_line() {
    let project = without_makefile(Host::Native, "");
    for (table, message) in [
        ("[targets.third]\ncomand = 'true'", "unknown field `comand`"),
        ("[targets.secnod]\nalone = true", "did you mean `second`?"),
        ("[targets.'net-*']\nalone = true", "[targets.\"net-*\"] matches no test"),
        ("[targets.'*']\ncommand = 'true'", "its key must be a plain name"),
        ("[targets.'*']\ntimeout = 0", "a number of seconds above 0"),
    ] {
        project.write("bootproof.toml", format!("{TWO_COMMANDS}{table}\n"));
        project.bootproof(&["run"]).exits(2).says(message).says("bootproof.toml:");
    }
}

#[test]
fn a_build_that_fails_in_the_real_tree_is_not_tried_again() {
    let project = scripted(Host::Native, "$boot -serial stdio | grep -x hello");
    project.write("Makefile", "test-a: image\n\t./test.sh\nimage:\n\ttouch $@; false\n");
    project.write("bootproof.toml", "[targets.test-a]\nalone = true\n");
    project.copy().tool("make", &["test-a"]).exits(2);
    run(&project, &["--retries", "1"], 1);
}
