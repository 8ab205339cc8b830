//! `bootproof record` on a script test.

use super::scripted;
use crate::run::run;
use crate::support::{Host, expect};

const TWO_BOOTS: &str = "$boot -serial stdio | grep hello\ncp second disk\n$boot -serial file:log || grep -q . log\ntest ! -e broken";

#[test]
fn the_set_fails_what_the_script_would_pass_and_the_script_still_fails_by_itself() {
    let project = scripted(Host::Native, TWO_BOOTS);
    project.write("bootproof.toml", "[targets.test-a]\nalone = false\ntimeout = 60");
    project.write_disk("second", "disk is mounted").bootproof(&["record", "test-a"]).is(expect![[r#"
        status 0
        # Recorded from 3 runs of `test-a`. It adds to the test's own verdict. Edit it freely.

        # Boot 1 printed these each time.
        require kernel-plain text 'hello'

        # Boot 2 printed these each time.
        require kernel-plain text 'disk is mounted'

        # The usual signs of a panic, on every console.
        forbid any regex '[Kk]ernel [Pp]anic|PANIC|[Pp]anic(ked at|:|!)|Oops|(^|[^E])BUG:|[Uu]nhandled (exception|interrupt|trap)|[Dd]ouble [Ff]ault|[Aa]ssertion .*failed'
        # A test of the guest's own can fail without ending the boot.
        forbid any regex '(^|[^A-Za-z])FAIL([^A-Za-z]|$)|FAILED'
        # A triple fault resets the machine.
        forbid machine regex 'reset|panic'

        wrote proofs/test-a.markers; test-a now passes only if these markers hold too
        --- stderr
        running test-a 3 times
    "#]]);
    project.bootproof(&["mutate"]).passes();
    run(&project, &[], 0);
    for text in ["disk is missing", "disk is mounted\nKernel panic"] {
        project.write_disk("second", text).copy().tool("make", &["test-a"]).passes();
        assert_eq!(run(&project, &[], 1)["test-a"]["failure"]["cause"], "markers");
    }
    project.write_disk("second", "disk is mounted").write("broken", "");
    assert_eq!(run(&project, &[], 1)["test-a"]["failure"]["cause"], "command");
    project.bootproof(&["record", "test-a"]).is(expect![[r#"
        status 2
        --- stderr
        error: proofs/test-a.markers exists already
        help: --force replaces it
    "#]]);
}

#[test]
fn a_command_that_fails_panics_or_boots_nothing_gets_no_set() {
    let project = scripted(Host::Native, TWO_BOOTS);
    std::fs::remove_file(project.path("Makefile")).unwrap();
    project.write("bootproof.toml", "targets.boots.command = './test.sh'\ntargets.host.command = 'true'");
    project.write_disk("second", "Kernel panic");
    let refusals = ["boots", "host", "boats"].map(|name| project.bootproof(&["record", name]).whole());
    expect![[r#"
        status 1
        --- stderr
        running boots 3 times
        error: boots cannot be recorded: the guest panics: it printed `Kernel panic`
        help: `bootproof log boots` shows what it printed
        status 1
        --- stderr
        running host 3 times
        error: host cannot be recorded: it passed, but no machine was started
          3 of 3 attempts (1, 2, 3): it passed, but no machine was started
        help: `bootproof log host` shows what it printed
        status 2
        --- stderr
        error: no target that starts QEMU matches `boats`
        help: did you mean `boots`?
    "#]]
    .assert_eq(&refusals.concat());
    project.write_disk("second", "disk is mounted").write("broken", "");
    project.bootproof(&["record", "boots"]).is(expect![[r#"
        status 1
        --- stderr
        running boots 3 times
        error: boots cannot be recorded: the command exited with status 1
          hello
          only boot 1 printed that line
          3 of 3 attempts (1, 2, 3): the test failed after the line `hello` (the command exited with status 1)
        help: `bootproof log boots` shows what it printed
    "#]]);
    assert!(!project.path("proofs").exists());
}
