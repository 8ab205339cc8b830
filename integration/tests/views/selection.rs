//! Which goals run, whether a list is split, and when a script has booted nothing.

use super::{elsewhere, project};
use crate::run::run;
use crate::support::{EXIT_DEVICE, Host, IDLE_MACHINE, Project, expect};

const LIST: &str = "test: test-a test-b\ntest-a test-b:\n\t$(call prove,kernel)\n";

#[test]
fn a_named_list_runs_whole_and_says_how_to_split_it() {
    project(Host::Native, LIST).bootproof(&["run", "-j1", "test"]).is(expect![[r#"
        status 0
        running 1 target, 1 at a time
        PASS <time>  test (script test)
                       2 boots

        evidence: .bootproof/evidence/<run>
        The run succeeded: 1 test ran, with no failure.
        1 passed, 0 failed, 0 skipped, 1 script test
        --- stderr
        `test` runs whole, as make runs it. If its tests do not depend on each other, `split = true` under `[targets."test"]` in bootproof.toml runs them side by side
    "#]]);
}

#[test]
fn split_runs_a_lists_members_but_drops_nothing_else_that_the_list_does() {
    let project = project(Host::Native, LIST);
    project.write("bootproof.toml", "[targets.test]\nsplit = true\n");
    for words in [&["test"][..], &[]] {
        assert_eq!(Vec::from_iter(run(&project, words, 0).as_object().unwrap().keys()), ["test-a", "test-b"]);
    }
    project.edit("Makefile", "test: test-a test-b\n", "test: test-a test-b lint\nlint:\n\tfalse\n");
    assert_eq!(Vec::from_iter(run(&project, &["test"], 1).as_object().unwrap().keys()), ["test"]);
}

#[test]
fn a_goal_that_is_named_like_a_test_and_is_left_out_is_listed() {
    let project = project(Host::Native, &format!("{LIST}check-format:\n\tfalse\n"));
    project
        .bootproof(&["run"])
        .passes()
        .says("skipped: check-format")
        .says_line("2 passed, 0 failed, 1 skipped");
}

#[test]
fn a_script_that_boots_nothing_fails_whatever_its_path_is() {
    for host in Host::each() {
        for setting in
            ["", "export PATH := $(CURDIR)/tools:$(PATH)\n", "export PATH := $(shell echo $$PATH)\n"]
        {
            let project = project(host, &format!("{setting}test-a:\n\t./suite\n"));
            project.write_script(
                "suite",
                "#!/bin/sh\ntest -e absent && qemu-system-x86_64 -kernel absent\ntrue\n",
            );
            assert_eq!(run(&project, &[], 1)["test-a"]["failure"]["cause"], "no-boot", "{host:?} {setting}");
        }
    }
}

#[test]
fn a_script_that_boots_a_qemu_of_its_own_passes_whatever_that_is_called() {
    let (real, tools) = (which::which("qemu-system-x86_64").unwrap().canonicalize().unwrap(), elsewhere());
    // QEMU finds its firmware and modules from its own place.
    let prefix = real.parent().and_then(|folder| folder.parent()).unwrap();
    for name in ["lib", "share"] {
        std::os::unix::fs::symlink(prefix.join(name), tools.path().join(name)).unwrap();
    }
    std::fs::create_dir(tools.path().join("bin")).unwrap();
    let project = |host| Project::new("test-a:\n\t./suite\n").on(host);
    project(Host::Native)
        .tool("cp", &[real.to_str().unwrap(), &format!("{}/bin/machine", tools.path().display())])
        .passes();
    let options = IDLE_MACHINE.split_once(' ').unwrap().1;
    let boot = format!(
        "{}/bin/machine {options} {EXIT_DEVICE} -drive file=disk,format=raw -serial stdio",
        tools.path().display()
    );
    for project in Host::each().map(project) {
        project
            .write_script("suite", &format!("#!/bin/sh\nqemu-system-x86_64 --version\n{boot} | grep ok\n"));
        run(project.write_disk("disk", "ok"), &[], 0);
        run(project.write_disk("disk", "PANIC"), &[], 1);
    }
}

#[test]
fn retries_in_a_table_are_for_that_test_alone() {
    let project = project(Host::Native, "include rules.mk\n");
    let first_time = format!("if mkdir {}/$@; then echo PANIC > kernel; fi", project.notes());
    project.write("rules.mk", format!("test-a test-b:\n\t{first_time}\n\t$(call prove,kernel)\n"));
    let results = run(project.write("bootproof.toml", "[targets.test-a]\nretries = 1\n"), &[], 1);
    assert_eq!([&results["test-a"]["verdict"], &results["test-b"]["verdict"]], ["flaky", "failed"]);
}

#[test]
fn every_test_that_the_settings_skip_is_named() {
    let project = project(Host::Native, "test-a test-b test-c:\n\t$(call prove,kernel)\n");
    project.write("bootproof.toml", "[targets.'test-[bc]']\nskip = 'slow'\n").bootproof(&["run"]).is(
        expect![[r#"
            status 0
            running 1 target on <processors>
            PASS <time>  test-a

            skipped: test-b (setting): slow
            skipped: test-c (setting): slow
            evidence: .bootproof/evidence/<run>
            The run succeeded: 1 test ran, with no failure.
            1 passed, 0 failed, 2 skipped
        "#]],
    );
}
