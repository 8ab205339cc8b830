//! `expect_failure`

use super::suite;
use crate::run::run;
use crate::support::{EXIT_DEVICE, IDLE_MACHINE, Project};

#[test]
fn a_known_failure_is_counted_and_an_unexpected_pass_fails() {
    let project = suite();
    let output = project.bootproof(&["run", "run/uptime", "--junit", "junit.xml"]).passes();
    output.says_line("0 passed, 0 failed, 0 skipped, 1 expected failure");
    let skipped = r#"<skipped message="expected failure: the kernel has no clock yet"/>"#;
    assert!(project.read("junit.xml").contains(skipped));

    project.edit("proofs/run/uptime.markers", "'uptime'", "'echo 0 seconds since boot'");
    // The second run reuses the boot of the first.
    for _ in 0..2 {
        assert_eq!(run(&project, &["run/uptime"], 1)["run/uptime"]["failure"]["cause"], "unexpected-pass");
    }
}

#[test]
fn an_earlier_boot_does_not_excuse_a_qemu_that_never_starts() {
    let project = Project::empty();
    let boot = format!("{IDLE_MACHINE} {EXIT_DEVICE} -hda");
    let test = format!("command = '{boot} disk; {boot} missing'\nexpect_failure = 'known'\n");
    project.write_disk("disk", "ok").write("bootproof.toml", format!("[targets.twice]\n{test}"));
    assert_eq!(run(&project, &[], 1)["twice"]["verdict"], "failed");
}

#[test]
fn a_failed_build_a_qemu_that_never_starts_and_a_bad_set_are_never_excused() {
    let project = suite();
    project.write("bootproof.toml", "[targets.'*']\nexpect_failure = 'known'\n");
    let causes = |variable| {
        let tests = ["run/uptime", "test-twice"];
        let results = run(&project, &[tests[0], tests[1], variable], 1);
        assert!(tests.iter().all(|test| results[test]["verdict"] == "failed"), "{results}");
        results[tests[0]]["failure"]["cause"].clone()
    };
    assert_eq!(causes("CC=false"), "image-build");
    assert_eq!(causes("MEMORY=none"), "qemu-error");
    project.edit("proofs/run/uptime.markers", "forbid", "forbit");
    project.bootproof(&["run", "run/uptime"]).exits(2).says("proofs/run/uptime.markers:4");
}
