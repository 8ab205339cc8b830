//! `bootproof record`

use super::kernel;
use crate::support::{IDLE_MACHINE, PRINTER, Project, sector};

/// A kernel whose target `run` has these serial port and commands.
fn starting(serial: &str, commands: &str) -> Project {
    let project = kernel();
    project.edit("Makefile", "-serial stdio", &format!("-serial {serial} -append '{commands}'"));
    project
}

/// The recorded directives that start with this word.
fn recorded(project: &Project, word: &str) -> Vec<String> {
    project.read("proofs/run.markers").lines().filter(|line| line.starts_with(word)).map(Into::into).collect()
}

#[test]
fn a_recorded_set_passes_and_fails_once_the_kernel_hangs_early() {
    let project = starting("stdio", "memory;echo mounted the disk;poweroff");
    project.bootproof(&["record", "run"]).passes();
    let texts = ["toy kernel booting", "memory:", "mounted the disk"];
    assert_eq!(
        recorded(&project, "require"),
        texts.map(|text| format!("require kernel-plain text '{text}'"))
    );
    assert_eq!(recorded(&project, "exit-status"), ["exit-status 1"]);
    project.bootproof(&["mutate", "run"]).passes().says("0 failures, 0 warnings");
    project.bootproof(&["run", "run", "MEMORY=64"]).passes();

    project.edit("Makefile", "memory;echo", "memory;halt;echo");
    project
        .bootproof(&["run", "run"])
        .exits(1)
        .says("markers:6: require kernel-plain text 'mounted the disk'");
}

#[test]
fn a_recorded_set_fails_once_a_test_of_the_guests_own_does() {
    let project = starting("stdio", "echo clock ok;echo 0 failed;poweroff");
    project.bootproof(&["refresh"]).passes();
    project.bootproof(&["record", "run"]).passes().never_says("stale");
    project.bootproof(&["run", "run"]).passes().never_says("letter case");
    project.edit("Makefile", "echo clock ok", "echo clock ok;echo [FAIL] disk");
    project.bootproof(&["run", "run"]).exits(1).says("the guest printed `[FAIL] disk`");
}

#[test]
fn boots_that_differ_are_recorded_from_ten_more() {
    let project =
        Project::new("run: kernel\n\tqemu-system-x86_64 -display none -serial stdio -kernel kernel\n");
    // It prints `lucky` in each of its first three boots, and after that only in some.
    let mock = format!(
        "#!/bin/sh\ncase $1 in -display) ;; *) exit ;; esac\necho >>{0}/boots; boots=$(wc -l <{0}/boots)\n\
         echo booting; [ $boots = 2 ] && echo noise; [ $boots = 7 ] || echo lucky; echo ready\n",
        project.notes()
    );
    project.write("kernel", "").write_script("bin/qemu-system-x86_64", &mock);
    project.bootproof(&["record", "run"]).passes();
    let expected = ["require kernel-plain text 'booting'", "require kernel-plain text 'ready'"];
    assert_eq!(recorded(&project, "require"), expected);
    project.bootproof(&["run"]).passes();
}

#[test]
fn a_guest_that_idles_is_stopped_after_its_last_line() {
    let project =
        Project::new(&format!("run:\n\t{IDLE_MACHINE} -drive file=disk,format=raw -serial stdio\n"));
    let enable_interrupts = b"\xfb";
    project.write("disk", sector(&[enable_interrupts, &PRINTER[1..], b"login: "].concat()));
    project.bootproof(&["record", "run"]).passes();
    assert_eq!(recorded(&project, "require"), ["require kernel-plain text 'login:'"]);
    project.bootproof(&["run"]).passes().says_line("1 passed, 0 failed, 0 skipped, 1 stopped early");
}

#[test]
fn a_guest_with_no_serial_port_is_recorded_from_its_screen() {
    let project = starting("none", "echo welcome;halt");
    project.bootproof(&["record", "run"]).passes();
    let expected = ["require screen text 'toy kernel booting'", "require screen text 'welcome'"];
    assert_eq!(recorded(&project, "require"), expected);
    project.bootproof(&["mutate", "run"]).passes();
    project.bootproof(&["run", "run"]).passes();

    project.edit("Makefile", "echo welcome;halt", "halt");
    project.bootproof(&["run", "run"]).exits(1).says("`require screen text 'welcome'` failed");
}

#[test]
fn a_guest_that_panics_reboots_or_shows_nothing_is_refused() {
    let silent = Project::new(&format!("run:\n\t{IDLE_MACHINE} -vga std -drive file=disk,format=raw\n"));
    silent.write("disk", sector(PRINTER));
    for (project, reason) in [
        (starting("stdio", "panic no root"), "the guest panics: it printed `PANIC: no root`"),
        (starting("stdio -no-reboot", "reboot"), "the guest reboots, as it does after a triple fault"),
        (silent, "the guest shows nothing that is the same each time, on a console or on a text screen"),
    ] {
        project
            .bootproof(&["record", "run"])
            .exits(1)
            .says_line(&format!("error: run cannot be recorded: {reason}"));
        assert!(!project.path("proofs").exists());
    }
}

#[test]
fn a_failed_build_and_a_missing_image_are_each_shown_with_their_own_remedy() {
    let launch = "qemu-system-x86_64 -display none -serial stdio -kernel kernel";
    let project = Project::new(&format!("run: kernel\n\t{launch}\nkernel:\n\t@echo no such linker; false\n"));
    project.bootproof(&["record", "run"]).exits(1).says("\n  no such linker\n").says("shows the whole build");
    project.write("Makefile", format!("run:\n\t{launch}\n"));
    project.bootproof(&["record", "run"]).exits(1).says_line(
        "help: see that `make run` starts the guest; if it does not build its image, build that first",
    );
}

#[test]
fn the_timeout_of_a_guest_that_never_goes_quiet_is_that_of_its_markers() {
    let project =
        Project::new("run: kernel\n\tqemu-system-x86_64 -display none -serial stdio -kernel kernel\n");
    let mock = "#!/bin/sh\ncase $1 in -display) ;; *) exit ;; esac\n\
                echo booting; while echo tick; do sleep 0.1; done\n";
    project.write("kernel", "").write_script("bin/qemu-system-x86_64", mock);
    project.bootproof(&["record", "run", "--timeout-scale", "0.2"]).passes().says("to time the set");
    // Each watched boot took 6 seconds, and the timed one is ended after 5.
    let timeout: u32 = recorded(&project, "timeout")[0]["timeout ".len()..].parse().unwrap();
    assert!((20..24).contains(&timeout), "{timeout}");
    project.bootproof(&["run"]).passes();
}

#[test]
fn neither_a_marker_file_nor_a_recipes_checks_are_replaced_unasked() {
    let project = starting("stdio", "poweroff");
    project.bootproof(&["record", "test-memory"]).exits(2).says("test-memory has checks of its own");
    project.write("proofs/run.markers", "# mine\n");
    project.bootproof(&["record", "run"]).exits(2).says_line("error: proofs/run.markers exists already");
    assert_eq!(project.read("proofs/run.markers"), "# mine\n");
    project.bootproof(&["record", "run", "--force"]).passes();
    assert_eq!(recorded(&project, "require"), ["require kernel-plain text 'toy kernel booting'"]);
}
