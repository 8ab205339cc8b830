//! `bootproof doctor`, and the pins that `run` enforces.

use crate::support::{Output, Project, expect};

const MAKEFILE: &str = "\
QEMU = qemu-system-x86_64
test-boot:
\ttimeout 60 $(QEMU) -accel tcg -kernel kernel -serial file:log
\tgrep -q ready log
";

/// A project whose QEMU is `own/qemu-system-toy`, version 9.1.2, which notes each time that it is started.
fn with_own_qemu(pin: &str) -> Project {
    let project = Project::new(&MAKEFILE.replace("qemu-system-x86_64", "own/qemu-system-toy"));
    project
        .write_script("own/qemu-system-toy", "#!/bin/sh\necho \"$1\" >> started\necho QEMU version 9.1.2\n");
    project.write("bootproof.toml", format!("[pins.qemu-system-toy]\n{pin}\n"));
    project
}

/// Runs `doctor`. What it finds on this machine is left out, and what it finds in the project is kept.
fn doctor(project: &Project, variables: &[&str]) -> Output {
    let root = regex::escape(project.root().to_str().unwrap());
    (project.bootproof(&[&["doctor"], variables].concat()))
        .masking(&root, "<temp>")
        .masking(r"[\d.]+ at /\S+", "<installed>")
        .masking(r"(?m)^\w+ +(KVM|views)\b.*\n( +.*\n)*", "<$1>\n")
}

#[test]
fn a_healthy_host_passes_with_or_without_kvm() {
    doctor(&Project::new(MAKEFILE), &[]).passes().is(expect![[r#"
        status 0
        ok      make: <installed>
        ok      ninja: <installed>
        ok      grep: <installed>
        ok      qemu-system-x86_64 (for test-boot): <installed>
        <KVM>
        <views>
    "#]]);
}

#[test]
fn the_registry_serves_where_there_is_no_makefile() {
    let project = Project::new(MAKEFILE);
    project.bootproof(&["refresh"]).passes();
    std::fs::remove_file(project.path("Makefile")).unwrap();
    doctor(&project, &[]).passes().is(expect![[r#"
        status 0
        ok      make: <installed>
        ok      ninja: <installed>
        ok      grep: <installed>
        ok      qemu-system-x86_64 (for test-boot): <installed>
        <KVM>
        <views>
    "#]]);
    doctor(&Project::empty(), &[]).passes().is(expect![[r#"
        status 0
        ok      make: <installed>
        ok      ninja: <installed>
        ok      grep: <installed>
        absent  QEMU: there is no Makefile or registry here to say which one is needed
        <KVM>
        <views>
    "#]]);
}

#[test]
fn a_missing_qemu_fails_with_its_package() {
    doctor(&Project::new(MAKEFILE), &["QEMU=absent/qemu-system-aarch64"]).exits(1).is(expect![[r#"
        status 1
        ok      make: <installed>
        ok      ninja: <installed>
        ok      grep: <installed>
        FAILED  absent/qemu-system-aarch64 (for test-boot): absent/qemu-system-aarch64 is not installed
                help: install it and put it on the PATH; on Debian or Ubuntu: `apt-get install qemu-system-arm`
        <KVM>
        <views>
    "#]]);
}

#[test]
fn every_unfit_tool_is_reported() {
    let project = Project::new(MAKEFILE);
    project.write_script("bin/ninja", "#!/bin/sh\necho 1.8.2\n");
    project.write_script("bin/grep", "#!/bin/sh\necho 'grep (BSD grep) 3.6.0'\n");
    project.write_script("bin/make", "#!/bin/sh\nexit 2\n");
    doctor(&project, &[]).exits(1).is(expect![[r#"
        status 1
        FAILED  make: cannot ask for the version of <temp>/bin/make: command ["<temp>/bin/make", "--version"] exited with code 2
                help: run it with --version to see why, and reinstall it
        FAILED  ninja: 1.8.2 at <temp>/bin/ninja is not ninja 1.10 or later
                help: install it and put it on the PATH; on Debian or Ubuntu: `apt-get install ninja-build`
        FAILED  grep: 3.6.0 at <temp>/bin/grep is not GNU grep 3.0 or later
                help: install it and put it on the PATH; on Debian or Ubuntu: `apt-get install grep`
        ok      qemu-system-x86_64 (for test-boot): <installed>
        <KVM>
        <views>
    "#]]);
}

#[test]
fn pins_apply_to_the_qemu_that_the_launch_starts() {
    let digest =
        with_own_qemu("").tool("sha256sum", &["own/qemu-system-toy"]).passes().stdout[..64].to_owned();
    doctor(&with_own_qemu(&format!("version = '9.1'\nsha256 = '{digest}'")), &[]).passes();
    doctor(&with_own_qemu("version = '9.10'"), &[]).exits(1).is(expect![[r#"
        status 1
        ok      make: <installed>
        ok      ninja: <installed>
        ok      grep: <installed>
        FAILED  own/qemu-system-toy (for test-boot): <temp>/own/qemu-system-toy has version 9.1.2, but bootproof.toml pins 9.10
                help: install the pinned program, or change [pins.qemu-system-toy]
        <KVM>
        <views>
    "#]]);
    doctor(&with_own_qemu(""), &[]).exits(1).is(expect![[r#"
        status 1
        ok      make: <installed>
        ok      ninja: <installed>
        ok      grep: <installed>
        FAILED  own/qemu-system-toy (for test-boot): [pins.qemu-system-toy] in bootproof.toml pins nothing
                help: give it a `version`, a `sha256` or both
        <KVM>
        <views>
    "#]]);
}

#[test]
fn a_run_refuses_a_program_with_another_digest_without_starting_it() {
    let project = with_own_qemu(&format!("sha256 = '{}'", "0".repeat(64)));
    project.bootproof(&["run"]).exits(2).is(expect![[r#"
        status 2
        --- stderr
        error: <temp>/own/qemu-system-toy has SHA-256 ffdfa044e5aa676b2b63fca1e530f628a72efe52c54eecb38481b0a6ff17859c, but bootproof.toml pins 0000000000000000000000000000000000000000000000000000000000000000
        help: install the pinned program, or change [pins.qemu-system-toy]
    "#]]);
    assert!(!project.path("started").exists());
}

#[test]
fn a_run_refuses_a_pinned_tool_of_another_version_or_a_misspelt_one() {
    let project = Project::new(MAKEFILE);
    project.write("bootproof.toml", "[pins.make]\nversion = '3.81'\n");
    project.bootproof(&["run"]).exits(2).masking(r"/\S+ has version [\d.]+", "<installed>").is(expect![[
        r#"
        status 2
        --- stderr
        error: <installed>, but bootproof.toml pins 3.81
        help: install the pinned program, or change [pins.make]
    "#
    ]]);
    project.write("bootproof.toml", "[pins.qemu-system-x86-64]\nversion = '7'\n");
    project.bootproof(&["run"]).exits(2).is(expect![[r#"
        status 2
        --- stderr
        error: qemu-system-x86-64 is not installed
        help: install it and put it on the PATH; on Debian or Ubuntu: `apt-get install qemu-system-x86-64`
    "#]]);
}

#[test]
fn it_names_the_qemu_of_a_script_and_does_not_fail_for_one_that_is_absent() {
    let project = Project::new("test:\n\tsh boot.sh\n");
    project.write("boot.sh", "qemu-system-x86_64 || qemu-system-absent\n");
    doctor(&project, &[]).passes().is(expect![[r#"
        status 0
        ok      make: <installed>
        ok      ninja: <installed>
        ok      grep: <installed>
        absent  qemu-system-absent (named by test): qemu-system-absent is not installed
                help: install it and put it on the PATH; on Debian or Ubuntu: `apt-get install qemu-system-absent`
        ok      qemu-system-x86_64 (named by test): <installed>
        <KVM>
        <views>
    "#]]);
}
