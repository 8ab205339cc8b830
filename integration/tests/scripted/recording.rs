//! `bootproof record` on a script test.

use super::scripted;
use crate::run::run;
use crate::support::{Host, expect};

const TWO_BOOTS: &str = "$boot -serial stdio | grep hello\ncp second disk\n$boot -serial file:log || grep -q . log\ntest ! -e broken";

#[test]
fn the_set_fails_what_the_script_would_pass_and_the_script_still_fails_by_itself() {
    let project = scripted(Host::Native, TWO_BOOTS);
    project.write("bootproof.toml", "[targets.test-a]\nalone = false\ntimeout = 60");
    project.write_disk("second", "disk is mounted").bootproof(&["record", "test-a"]).is(expect![[""]]);
    project.bootproof(&["mutate"]).passes();
    run(&project, &[], 0);
    for text in ["disk is missing", "disk is mounted\nKernel panic"] {
        project.write_disk("second", text).copy().tool("make", &["test-a"]).passes();
        assert_eq!(run(&project, &[], 1)["test-a"]["failure"]["cause"], "markers");
    }
    project.write_disk("second", "disk is mounted").write("broken", "");
    assert_eq!(run(&project, &[], 1)["test-a"]["failure"]["cause"], "command");
    project.bootproof(&["record", "test-a"]).is(expect![[""]]);
}

#[test]
fn a_command_that_fails_panics_or_boots_nothing_gets_no_set() {
    let project = scripted(Host::Native, TWO_BOOTS);
    std::fs::remove_file(project.path("Makefile")).unwrap();
    project.write("bootproof.toml", "targets.boots.command = './test.sh'\ntargets.host.command = 'true'");
    project.write_disk("second", "Kernel panic");
    let refusals = ["boots", "host", "boats"].map(|name| project.bootproof(&["record", name]).whole());
    expect![[""]].assert_eq(&refusals.concat());
    project.write_disk("second", "disk is mounted").write("broken", "");
    project.bootproof(&["record", "boots"]).is(expect![[""]]);
    assert!(!project.path("proofs").exists());
}
