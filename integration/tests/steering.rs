//! Marker sets that type into a boot, or end it early.

use crate::run::{IDLES, LAUNCH, SAYS_OK, fails_with, proof, run};

const ASKS_TWICE: &str = "kernel first?\nread\nkernel second?\nread\nexit 0\n";
const ANSWERS: &str = "exit-status 1\nrequire kernel text 'first?'\nsend 'one $x'\nthen kernel text '[read] one $x'\n\
                       then kernel text 'second?'\nsend 'two'\nthen kernel text '[read] two'\n";

#[test]
fn send_types_on_every_kind_of_port() {
    for port in [
        "-serial stdio",
        "-serial mon:stdio",
        "-serial file:log",
        "-chardev file,id=c,path=log -serial chardev:c",
        "-chardev stdio,id=c,logfile=log -serial chardev:c",
    ] {
        let project = proof(&format!("$(BOOT) -cdrom $< {port}"), ASKS_TWICE, ANSWERS);
        project.bootproof(&["run"]).passes();
    }
    // Without `graphics=on` the firmware reads the port too, and takes some of the keys.
    let project = proof("$(BOOT) -cdrom $< -nographic -machine graphics=on", ASKS_TWICE, ANSWERS);
    project.edit("guest.mk", "-nodefaults -display none", "").bootproof(&["run"]).passes();
}

#[test]
fn a_prompt_needs_no_newline_and_a_typed_boot_serves_only_its_set() {
    let markers = "exit-status 1\nrequire kernel text '[read] '\nsend 'hi'\nrequire kernel text 'hi'\n";
    let project = proof(LAUNCH, "read\nexit 0\n", markers);
    run(&project, &[], 0);
    assert_eq!(run(&project, &[], 0)["test-a"]["reused"], true);
    project.edit("proofs/test-a.markers", "send 'hi'", "send 'ho'");
    assert_eq!(run(&project, &[], 1)["test-a"]["reused"], false);
}

#[test]
fn send_fails_clearly_where_it_cannot_type() {
    for recipe in ["$(BOOT) -cdrom $< -serial null", "echo x | $(BOOT) -cdrom $< -serial stdio"] {
        assert!(fails_with(&proof(recipe, ASKS_TWICE, ANSWERS), "launch").contains("`send` cannot type"));
    }
}

#[test]
fn a_recipes_own_feed_reaches_the_guest_and_ends_with_the_boot() {
    let recipe = "(while :; do echo ok; sleep 0.2; done) | $(BOOT) -cdrom $< -serial stdio";
    proof(recipe, "read\nread\nread\nexit 0\n", SAYS_OK).bootproof(&["run"]).passes();
}

#[test]
fn stop_after_ends_the_boot_and_still_sees_what_follows() {
    let markers =
        format!("{IDLES}timeout 600\nrequire kernel text 'ok'\nforbid kernel text 'panic'\nstop-after 0.2\n");
    let project = proof(LAUNCH, "kernel ok\nhang\n", &markers);
    assert_eq!(run(&project, &[], 0)["test-a"]["stopped_early"], true);
    assert_eq!(
        run(project.edit("proofs/test-a.markers", "'panic'", "'oops'"), &[], 0)["test-a"]["reused"],
        false
    );
    project.edit("proofs/test-a.markers", "0.2", "300").edit(
        "manifests/a.manifest",
        "hang",
        "sleep 300\nkernel oops",
    );
    project.bootproof(&["run"]).exits(1).says("oops");
}

#[test]
fn the_flag_stops_only_proofs_that_accept_a_timeout() {
    let project =
        proof(LAUNCH, "kernel ok\nhang\n", &format!("{IDLES}timeout 600\nrequire kernel text 'ok'\n"));
    project.bootproof(&["run", "--stop-after", "0"]).passes().says("stopped early");
    let project = proof(LAUNCH, "kernel ok\nsleep 500\nexit 0\n", SAYS_OK);
    project.bootproof(&["run", "--stop-after", "0"]).passes().never_says("stopped early");
}

#[test]
fn a_forbidden_line_ends_the_boot_and_what_follows_is_kept() {
    let markers = format!("{IDLES}timeout 600\nforbid kernel regex 'pan+ic'\n");
    let project = proof(LAUNCH, "kernel panic\nkernel backtrace\nhang\n", &markers);
    let attempt = &run(&project, &[], 1)["test-a"]["attempts"][0];
    assert_eq!(attempt["ending"], "failed-early");
    assert!(project.read(attempt["kernel_log"].as_str().unwrap()).contains("backtrace"));
    // The boot was cut short, so it serves no other set.
    project.edit("proofs/test-a.markers", "'pan+ic'", "'backtrace'");
    assert_eq!(run(&project, &[], 1)["test-a"]["reused"], false);
}

#[test]
fn a_markers_timeout_overrides_the_recipes() {
    let project =
        proof(&format!("timeout 0.01 {LAUNCH}"), "kernel ok\nexit 0\n", &format!("{SAYS_OK}timeout 60\n"));
    project.bootproof(&["run"]).passes();
}
