//! Failures that no marker shows, and processes that must not be left behind.

use std::fs;
use std::process::{Child, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::run::{IDLES, LAUNCH, boots, fails_with, passing, proof, run, wrap_qemu};
use crate::support::{Project, eventually, nothing_is_left, pid_of, processes};

/// Passes on any boot that says nothing, so only the supervision can fail it.
const LENIENT: &str = "exit-status 0 1 137\nforbid kernel text 'panic'\n";

/// Starts a command, and waits until QEMU has got as far as handling signals.
fn start(project: &Project, program: &str, arguments: &[&str]) -> (Child, Pid) {
    let child =
        project.command(program, arguments).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let is_up = |pid: &Pid| {
        let status = fs::read_to_string(format!("/proc/{}/status", pid.as_raw())).unwrap_or_default();
        let caught =
            status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigCgt:\t")?, 16).ok());
        status.starts_with("Name:\tqemu")
            && caught.is_some_and(|mask| mask >> (Signal::SIGTERM as i32 - 1) & 1 == 1)
    };
    (child, eventually(120, || processes(project, "-cdrom").into_iter().find(is_up)))
}

fn idling(recipe: &str) -> Project {
    proof(recipe, "kernel up\nhang\n", &format!("{LENIENT}timeout 600\n"))
}

#[test]
fn an_error_of_qemus_fails_beside_a_stale_log() {
    let project = proof(&format!("{LAUNCH} $(EXTRA)"), "kernel fine\nexit 0\n", LENIENT);
    project.write("build/kernel.log", "fine\n").bootproof(&["run"]).passes();
    project.edit("Makefile", "$(EXTRA)", "-device no-such-device");
    assert!(fails_with(&project, "qemu-error").contains("no-such-device"));
    project.edit("Makefile", "-device no-such-device", "-hda missing.img 2>/dev/null");
    assert!(fails_with(&project, "qemu-error").contains("missing.img"));
}

#[test]
fn a_log_that_this_boot_did_not_write_is_not_judged() {
    let project = proof(LAUNCH, "kernel fine\nexit 0\n", LENIENT);
    wrap_qemu(project.write("build/kernel.log", "fine\n"), "[ $boots = 1 ] || exit 1");
    project.bootproof(&["run"]).passes();
    project.bootproof(&["run", "--fresh"]).exits(1).says("forbid");
}

#[test]
fn a_missing_qemu_is_named() {
    let project = passing();
    assert!(
        fails_with(project.edit("guest.mk", "x86_64", "absent"), "launch").contains("qemu-system-absent")
    );
}

#[test]
fn qemu_killed_from_outside_fails() {
    for (signal, cause) in [(Signal::SIGTERM, "terminating on signal 15"), (Signal::SIGKILL, "SIGKILL")] {
        let project = idling(LAUNCH);
        let (child, qemu) = start(&project, "bootproof", &["run"]);
        kill(qemu, signal).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert!(String::from_utf8_lossy(&output.stdout).contains(cause), "{output:?}");
    }
}

#[test]
fn qemu_killed_behind_a_wrapper_fails_even_where_any_status_passes() {
    let project = proof(LAUNCH, "kernel ok\nexit 0\n", "exit-status any\nforbid kernel text 'panic'\n");
    wrap_qemu(&project, "\"$qemu\" \"$@\"; sh -c 'kill -KILL $$'; exit");
    assert!(fails_with(&project, "killed").contains("SIGKILL"));
}

#[test]
fn a_log_past_its_cap_fails_whether_or_not_the_guest_ends() {
    for ending in ["exit 0", "hang"] {
        let manifest = format!("{}{ending}\n", "kernel chatter chatter\n".repeat(20));
        let project = proof(LAUNCH, &manifest, &format!("{LENIENT}timeout 600\n"));
        fails_with(project.write("bootproof.toml", "max_log_bytes = 200\n"), "log-cap");
    }
}

#[test]
fn a_timeout_sends_term_then_kill_and_is_status_124() {
    let project = proof(LAUNCH, "", &format!("{IDLES}timeout 2\nrequire kernel text 'got TERM'\n"));
    let script = "for word; do case $word in file:*) log=${word#file:};; esac; done\n\
                  trap 'echo got TERM >>$log' TERM; echo up >$log; while :; do sleep 0.1; done";
    wrap_qemu(&project, script);
    assert_eq!(run(&project, &[], 0)["test-a"]["attempts"][0]["status"], 124);
    nothing_is_left(&project);
}

#[test]
fn output_that_comes_after_the_exit_is_judged() {
    let project = proof("$(BOOT) -cdrom $< -serial stdio", "", LENIENT);
    wrap_qemu(&project, "(sleep 0.1; echo panic) & exit 1");
    project.bootproof(&["run"]).exits(1).says("panic");
}

#[test]
fn qemu_has_no_terminal_and_an_input_that_never_ends() {
    let project = proof("$(BOOT) -cdrom $< -serial mon:stdio", "kernel fine\nexit 0\n", LENIENT);
    let script = "if [ -t 0 ] || [ -t 1 ] || (: </dev/tty); then exit 9; fi 2>/dev/null\n\
                  timeout 0.2 cat; [ $? = 124 ] || exit 9";
    wrap_qemu(&project, script);
    let on_a_terminal =
        "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(['bootproof', 'run'])))";
    project.tool("python3", &["-c", on_a_terminal]).passes();
}

#[test]
fn a_timeout_without_a_kernel_log_is_no_stall() {
    let project = proof("$(BOOT) -cdrom $< -serial null", "hang\n", "exit-status 1\ntimeout 0.3\n");
    let result = &run(&project, &[], 1)["test-a"];
    assert_eq!(result["attempts"].as_array().unwrap().len(), 1);
    project.write("manifests/a.manifest", "exit 0\n").write("proofs/test-a.markers", "exit-status 1\n");
    project.bootproof(&["run"]).passes();
    project.write("proofs/test-a.markers", LENIENT).bootproof(&["run"]).exits(1);
}

#[test]
fn no_signal_to_bootproof_or_ninja_leaves_qemu_and_the_next_run_works() {
    let project = idling(LAUNCH);
    project.bootproof(&["ninja"]).passes();
    for (program, arguments) in [("bootproof", &["run"][..]), ("ninja", &[])] {
        for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGKILL] {
            let (mut child, _) = start(&project, program, arguments);
            kill(pid_of(&child), signal).unwrap();
            assert!(!child.wait().unwrap().success());
            nothing_is_left(&project);
        }
    }
    project.write("manifests/a.manifest", "kernel up\nexit 0\n").bootproof(&["run"]).passes();
    project.tool("ninja", &[]).passes();
}

#[test]
fn a_run_whose_ninja_is_killed_fails() {
    let project = idling(&format!("sleep 600 | {LAUNCH}"));
    let (child, _) = start(&project, "bootproof", &["run"]);
    kill(processes(&project, "ninja -k0")[0], Signal::SIGKILL).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stdout).contains("before it was judged"), "{output:?}");
    nothing_is_left(&project);
}

#[test]
fn qemu_behind_timeout_and_setsid_ends_when_every_bootproof_is_killed_at_once() {
    let boot = "\ttimeout 600 setsid -w $(BOOT) -cdrom $<; test $$? = 1\n";
    let project = Project::with_guest(&format!("test-a: build/a.iso\n{boot}{boot}"));
    let (mut child, _) = start(project.write("manifests/a.manifest", "hang\n"), "bootproof", &["run"]);
    let ours = [processes(&project, "bootproof edge"), vec![pid_of(&child)]].concat();
    for signal in [Signal::SIGSTOP, Signal::SIGKILL] {
        ours.iter().for_each(|pid| _ = kill(*pid, signal));
    }
    child.wait().unwrap();
    nothing_is_left(&project);
}

#[test]
fn a_killed_run_leaves_no_build_and_no_half_written_image() {
    let project = passing();
    let begun = format!("echo yes >{}/begun", project.notes());
    let rule = format!(
        "test-a: half\nhalf:\n\techo part >$@; {begun}; test -e quick || sleep 600; echo whole >$@\ntest-a:"
    );
    wrap_qemu(project.edit("Makefile", "test-a: build/a.iso", &format!("{rule} build/a.iso")), "");
    let mut child =
        project.command("bootproof", &["run"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    eventually(120, || (!project.noted("begun").is_empty()).then_some(()));
    child.kill().and_then(|()| child.wait()).unwrap();
    nothing_is_left(&project);
    project.write("quick", "").bootproof(&["run"]).passes();
    assert_eq!((project.read("half").as_str(), boots(&project)), ("whole\n", 1));
}

#[test]
fn runs_in_one_tree_do_not_disturb_each_other() {
    let project = Project::suite(8);
    project.bootproof(&["ninja"]).passes();
    std::thread::scope(|scope| {
        scope.spawn(|| project.bootproof(&["run", "--fresh", "test-s*"]).passes());
        scope.spawn(|| project.bootproof(&["run", "--fresh", "test-{shared,disk}*"]).passes());
        scope.spawn(|| project.tool("ninja", &["test-submake-006", "test-shared-iso-003"]).passes());
    });
}
