//! Tests that need what a view lacks. `sudo` and `docker` are mocks.

use needs::needs;

use super::{boots, hello, scripted};
use crate::run::{fails_with, run};
use crate::support::Host;

#[needs(namespaces)]
#[test]
fn a_test_that_calls_sudo_runs_alone_on_the_host_and_the_report_says_why() {
    let project = scripted(Host::Native, "sudo $boot -serial stdio | grep -x hello");
    let notes = project.notes();
    project.write_script(
        "bin/sudo",
        &format!("#!/bin/sh\nreadlink /proc/self/ns/net >>{notes}/calls\nexec \"$@\"\n"),
    );
    let result = &run(&project, &[], 0)["test-a"];
    assert_eq!(result["notes"][0], "ran alone on the host, because it calls sudo");
    assert_eq!(boots(&project, result), [hello(33)]);
    let ours = std::fs::read_link("/proc/self/ns/net").unwrap();
    assert_eq!(project.noted("calls"), format!("{}\n", ours.display()));
    project.bootproof(&["run"]).passes().says("ran alone on the host, because it calls sudo");
}

#[test]
fn a_container_sees_the_real_tree_and_its_boot_is_out_of_sight() {
    for host in Host::each() {
        let project = scripted(host, "echo built >image; docker run builder $boot");
        let real = project.path("image");
        project.write_script(
            "bin/docker",
            &format!("#!/bin/sh\ntest -e '{}' && test ! -e veto\n", real.display()),
        );
        let result = &run(&project, &[], 0)["test-a"];
        assert_eq!(result["notes"][0], "ran alone on the host, because it calls docker");
        assert_eq!(result["warnings"][0], "no boot was seen, but one may have been out of sight");
        assert_eq!(project.read("image"), "built\n");
        fails_with(project.write("veto", ""), "command");
    }
}

#[test]
fn a_test_that_only_asks_for_a_version_or_fails_never_runs_in_the_real_tree() {
    for host in Host::each() {
        let project = scripted(host, "echo >>$notes/runs; docker --version; touch stray; false");
        fails_with(project.write_script("bin/docker", "#!/bin/sh\n"), "command");
        assert_eq!(project.noted("runs"), "\n\n");
        assert!(!project.path("stray").exists());
    }
}
