//! What must never be a pass, or never a silent one, on either kind of host.

use std::os::unix::process::CommandExt;
use std::process::Stdio;

use nix::sys::signal::{Signal, kill, killpg};

use needs::needs;

use crate::run::{fails_with, run, wrap_qemu};
use crate::support::{
    EXIT_DEVICE, Host, IDLE_MACHINE, Output, Project, eventually, nothing_is_left, pid_of, sector,
};

const MOCK_BOOT: &str = "timeout 60 qemu-system-x86_64 -display none -kernel kernel -serial file:log";
const PROVE: &str = "test $$? = 33 && grep -q ok log";

/// Loads an empty interrupt table, enters protected mode and faults.
const TRIPLE_FAULT: &[u8] =
    b"\xfa\x31\xc0\x8e\xd8\x0f\x01\x1e\x00\x06\x0f\x20\xc0\x0c\x01\x0f\x22\xc0\x0f\x0b";

fn mocked(host: Host, makefile: &str) -> Project {
    let project = Project::new(makefile).on(host);
    project.mock_qemu().write("kernel", "ok\n");
    project
}

#[test]
fn a_triple_fault_is_named_with_and_without_reboots() {
    let boot = format!("{IDLE_MACHINE} -drive file=disk,format=raw -serial file:log");
    for host in Host::each() {
        let project = Project::new(&format!("test-a:\n\ttimeout 60 {boot}\n\t! grep -q FAIL log\n")).on(host);
        project.write("disk", sector(TRIPLE_FAULT));
        for _ in ["booted", "reused"] {
            let warning = "  test-a: the guest reset the machine, by a triple fault or a reboot";
            project.bootproof(&["run"]).says_line(warning);
        }
        project.edit("Makefile", " -no-reboot", "").edit("Makefile", "timeout 60", "timeout 2");
        project.write("proofs/test-a.markers", "exit-status 0\n");
        let output = project.bootproof(&["run"]).says("triple fault");
        assert_ne!(output.status, 0);
    }
}

#[test]
fn a_boot_that_a_forbidden_line_ended_is_not_called_a_timeout() {
    let boot = format!("timeout 600 {IDLE_MACHINE} -drive file=disk,format=raw -serial file:log");
    for host in Host::each() {
        let project =
            Project::new(&format!("test-a:\n\t{boot}; test $$? = 1\n\t! grep -q PANIC log\n")).on(host);
        project.write_disk("disk", "PANIC: early");
        project.bootproof(&["run"]).exits(1).says("PANIC: early").never_says("timed out");
    }
}

#[test]
fn a_wrapper_that_complains_of_kvm_fails_no_boot() {
    for host in Host::each() {
        let boot =
            format!("timeout 60 {IDLE_MACHINE} {EXIT_DEVICE} -drive file=disk,format=raw -serial file:log");
        let project = Project::new(&format!("test-a:\n\t{boot}; {PROVE}\n")).on(host);
        let complaint =
            "echo 'qemu-system-x86_64: -accel kvm: failed to initialize kvm: Permission denied' >&2";
        wrap_qemu(project.write_disk("disk", "ok"), complaint);
        project.bootproof(&["run"]).passes();
    }
}

#[test]
fn a_benchmark_fails_where_make_would() {
    let cost = "AXIOM VERIFIER COST prog_id=1 insns=10 states=10 cycles=76 wcet=19\n";
    for host in Host::each() {
        let check = "awk '/PANIC/ { exit 1 }' log";
        let project =
            mocked(host, &format!("bench-a test-bench:\n\t{MOCK_BOOT}; test $$? = 33\n\t{check}\n"));
        project.write("kernel", cost).bootproof(&["bench", "bench-a"]).passes();
        project.write("kernel", format!("{cost}PANIC\n")).bootproof(&["bench", "bench-a"]).exits(1);
        project.bootproof(&["run"]).exits(1).says("FAIL test-bench");
        project.write("kernel", cost).write("Makefile", format!("bench-a:\n\t{MOCK_BOOT}\n"));
        project.tool("make", &["bench-a"]).exits(2);
        project.bootproof(&["bench"]).exits(1);
    }
}

#[test]
fn the_output_of_a_build_is_capped() {
    for host in Host::each() {
        let project =
            mocked(host, &format!("test-a: noise\n\t{MOCK_BOOT}; {PROVE}\nnoise:\n\tyes | head -c 8M\n"));
        project.write("bootproof.toml", "max_log_bytes = 100000\n").bootproof(&["run"]);
        assert_eq!(project.tool("find", &[".bootproof", "-size", "+1024k"]).passes().stdout, "", "{host:?}");
    }
}

#[needs(namespaces)]
#[test]
fn a_log_that_a_full_disk_has_cut_is_no_pass() {
    let project = mocked(Host::Native, &format!("test-a:\n\t{MOCK_BOOT}; {PROVE}\n\t! grep -q PANIC log\n"));
    project.write("kernel", format!("ok\n{}PANIC\n", "chatter\n".repeat(200_000)));
    // First the project's disk is too small for the log, and then the one that holds the views.
    for (size, use_it) in [("2m", "cp Makefile kernel $0; cd $0"), ("1m", "export TMPDIR=$0")] {
        let script = format!("mount -t tmpfs -o size={size} none $0; {use_it}; echo mounted; bootproof run");
        let scratch = tempfile::tempdir_in("/var/tmp").unwrap();
        let output =
            project.tool("unshare", &["-Urm", "sh", "-ec", &script, scratch.path().to_str().unwrap()]);
        assert_ne!(output.status, 0, "{script}\n{}", output.text());
        output.says_line("mounted");
    }
}

#[test]
fn doctor_names_the_mode_and_fails_where_no_run_can_start() {
    for host in Host::each() {
        let project = mocked(host, &format!("test-a:\n\t{MOCK_BOOT}; {PROVE}\n"));
        let output = project.bootproof(&["doctor"]).passes();
        if host.has_namespaces() {
            output.says_line(
                "ok      views: with namespaces, so each test has its own files, /tmp, ports and processes",
            );
            let without_proc = |command: &str| {
                project.tool(
                    "unshare",
                    &["-Urm", "sh", "-c", &format!("mount -t tmpfs none /proc && bootproof {command}")],
                )
            };
            assert_eq!(without_proc("doctor").status == 0, without_proc("run").status == 0);
        } else {
            output.says("absent  views with namespaces").says("user.max_user_namespaces");
        }
    }
}

#[test]
fn an_interrupted_harness_leaves_the_users_disk() {
    for host in Host::each() {
        let project =
            mocked(host, &format!("test-a:\n\t{MOCK_BOOT} -hda disk; ./judge.sh assert log /dev/null $$?\n"));
        let harness = format!("#!/bin/sh\necho yes >{}/judging\nsleep 600\n", project.notes());
        project.write("disk", "precious\n").write_script("judge.sh", &harness);
        let mut command = project.bootproof_command(&["run"]);
        let mut child = command.process_group(0).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        eventually(120, || (project.noted("judging") == "yes\n").then_some(()));
        killpg(pid_of(&child), Signal::SIGINT).unwrap();
        assert!(!child.wait().unwrap().success());
        nothing_is_left(&project);
        assert_eq!(project.read("disk"), "precious\n");
        project.edit("judge.sh", "sleep 600", "grep -q scribbled disk").bootproof(&["run"]).passes();
        assert_eq!(project.read("disk"), "precious\n");
    }
}

#[test]
fn a_rule_that_remakes_a_makefile_ends_with_the_run() {
    for host in Host::each() {
        let remake = "include made.mk\nmade.mk:\n\ttouch started; sleep 600";
        let project = mocked(host, &format!("{remake}\ntest-a:\n\t{MOCK_BOOT}; {PROVE}\n"));
        let mut child = project.bootproof_command(&["run"]).stderr(Stdio::null()).spawn().unwrap();
        eventually(120, || project.path("started").exists().then_some(()));
        kill(pid_of(&child), Signal::SIGTERM).unwrap();
        child.wait().unwrap();
        nothing_is_left(&project);
    }
}

#[test]
fn a_check_that_is_added_later_sees_the_disk_of_a_saved_boot() {
    for host in Host::each() {
        let project = mocked(host, &format!("test-a:\n\t{MOCK_BOOT} -hda disk; {PROVE}\n"));
        run(project.write("disk", "clean\n"), &[], 0);
        project.write_script("judge.sh", "#!/bin/sh\n! grep -q scribbled disk\n");
        fails_with(project.edit("Makefile", PROVE, "./judge.sh assert log /dev/null $$?"), "harness");
    }
}

#[test]
fn a_variable_that_a_wrapper_reads_prevents_reuse() {
    for host in Host::each() {
        let project = mocked(
            host,
            &format!(
                "QEMU = ./wrap\ntest-a:\n\ttimeout 60 $(QEMU) -kernel kernel -serial file:log; {PROVE}\n"
            ),
        );
        project.write_script("wrap", "#!/bin/sh\nexec qemu-system-x86_64 \"$@\" ${OTHER:+-kernel $OTHER}\n");
        run(project.write("other", "PANIC\n"), &[], 0);
        Output::of(project.bootproof_command(&["run"]).env("OTHER", "other")).exits(1);
    }
}

#[test]
fn a_pass_after_a_stall_is_flaky_and_is_not_saved() {
    for host in Host::each() {
        let project =
            mocked(host, &format!("test-a:\n\t{MOCK_BOOT}; {PROVE}\n").replace("timeout 60", "timeout 1"));
        let script = "[ $boots != 1 ] || { : >log; exec sleep 600; }\necho ok >log; exit 33";
        wrap_qemu(&project, script);
        assert_eq!(run(&project, &[], 0)["test-a"]["verdict"], "flaky");
        assert_eq!(run(&project, &[], 0)["test-a"]["reused"], false);
    }
}

#[test]
fn a_socket_works_however_deep_the_project_lies() {
    let boot =
        format!("{IDLE_MACHINE} {EXIT_DEVICE} -drive file=disk,format=raw -qmp unix:qmp,server=on,wait=off");
    let folder = ["a-folder-with-a-long-name"; 8].join("/");
    for host in Host::each() {
        let project = Project::empty().on(host);
        project.write(
            &format!("{folder}/Makefile"),
            format!("test-a:\n\ttimeout 60 {boot} -serial file:log; {PROVE}\n"),
        );
        project.write_disk(&format!("{folder}/disk"), "ok").bootproof(&["-C", &folder, "run"]).passes();
    }
}

#[test]
fn a_log_and_a_report_outlive_their_view() {
    for host in Host::each() {
        let project = mocked(
            host,
            &format!("test-a:\n\t{MOCK_BOOT}; {PROVE}\n\techo '<testsuite></testsuite>' > report.xml\n"),
        );
        let result = &run(&project, &[], 0)["test-a"];
        let mut exports = result["exports"].as_array().unwrap().iter().filter_map(|path| path.as_str());
        assert_eq!(
            project.read(exports.find(|path| path.ends_with("report.xml")).unwrap()),
            "<testsuite></testsuite>\n"
        );
        assert!(!project.path("report.xml").exists());
    }
}
