//! `check`: the staleness diff, and the launch check turning red on its own.

use crate::support::{BOOTPROOF, Output, Project, expect};

const REGISTRY: &str = "proof-registry.toml";

fn refreshed(project: Project) -> Project {
    project.bootproof(&["refresh"]).passes();
    project
}

#[test]
fn every_launch_of_the_suite_holds_with_and_without_kvm() {
    let project = refreshed(Project::suite(8));
    let holds = |arguments: &[&str]| {
        project.bootproof(arguments).passes().is(expect![[r#"
            status 0
            registry: proof-registry.toml matches the Makefile (8 proofs, 2 script tests, 1 skipped)
            launch: 8 holds, 0 not attempted, 0 violated
        "#]]);
    };
    holds(&["check"]);
    holds(&["check", "HAVE_KVM=yes", "QEMU_MEM=1G"]);
    holds(&["check", "QEMU_TIMEOUT=3", "BUILD=out"]);
    project.write("kvm", "");
    holds(&["check"]);
    assert!(!project.path("build").exists());
}

#[test]
fn both_sides_get_the_environment_and_makeflags() {
    let project = refreshed(Project::suite(3));
    for (name, value) in
        [("QEMU_MEM", "1G"), ("QEMU_TIMEOUT", "9"), ("MAKEFLAGS", "k -j2 -- QEMU_NET=-name\\ x")]
    {
        Output::of(project.command(BOOTPROOF, &["check"]).env(name, value)).passes().is(expect![[r#"
            status 0
            registry: proof-registry.toml matches the Makefile (3 proofs, 2 script tests, 1 skipped)
            launch: 3 holds, 0 not attempted, 0 violated
        "#]]);
    }
}

#[test]
fn a_stale_registry_names_the_proof_the_field_and_the_remedy() {
    let project = refreshed(Project::suite(2));
    project.edit("proofs.mk", "timeout 30s", "timeout 31s").edit("proofs.mk", "test-net-001", "test-nic-001");
    project.bootproof(&["check"]).exits(1).is(expect![[r#"
        status 1
        registry: proof-registry.toml is stale (- registry, + Makefile)
        - [proofs.test-net-001] is gone from the Makefile
          [proofs.test-plain-000]
        -   timeout = 30
        +   timeout = 31
        + [proofs.test-nic-001] is not in the registry
        help: run `bootproof refresh` and commit the result
        violated: test-net-001: make has no such target
        violated: test-nic-001: make's recipe starts QEMU, and the registry lacks the target
        violated: test-plain-000: the timeout is 31 s for make, 30 s in the registry
        launch: 0 holds, 0 not attempted, 3 violated
    "#]]);
}

#[test]
fn the_launch_check_alone_fails_when_the_evaluator_disagrees_with_make() {
    let project = refreshed(Project::suite(2));
    // This make reads one variable differently from our evaluator, which is how a wrong evaluator looks.
    let make = project.tool("sh", &["-c", "command -v make"]).stdout;
    project.write_script("bin/make", &format!("#!/bin/sh\nexec {} \"$@\" QEMU_NET=-usb\n", make.trim()));
    project.bootproof(&["check"]).exits(1).is(expect![[r#"
        status 1
        registry: proof-registry.toml matches the Makefile (2 proofs, 2 script tests, 1 skipped)
        violated: test-net-001: word 13 (after `isa-debug-exit,iobase=0xf4,iosize=0x04`) is `-usb` for make, `-netdev` in the registry
        launch: 1 holds, 0 not attempted, 1 violated
    "#]]);
}

#[test]
fn the_launch_check_sees_each_kind_of_tampering() {
    let outputs = [
        ("virtio-net-pci", "e1000"),
        ("iso = \"build/net-001.iso\"", "iso = \"build/plain-000.iso\""),
        ("timeout = 20", "timeout = 21"),
        ("profile = \"common-net\"", "profile = \"gone\""),
        ("\"-serial file:{kernel_log}\"", "\"-serial file:{terminal_log}\""),
    ]
    .map(|(old, new)| {
        refreshed(Project::suite(2)).edit(REGISTRY, old, new).bootproof(&["check"]).exits(1).whole()
    });
    expect![[r#"
        status 1
        registry: proof-registry.toml is stale (- registry, + Makefile)
          [profiles]
        -   common-net = ["-nodefaults", "-display none", "-no-reboot", "-boot d", "-m $(QEMU_MEM)", "$(QEMU_ACCEL)", "-device isa-debug-exit,iobase=0xf4,iosize=0x04", "-netdev user,id=net0,restrict=on", "-device e1000,netdev=net0,romfile="]
        +   common-net = ["-nodefaults", "-display none", "-no-reboot", "-boot d", "-m $(QEMU_MEM)", "$(QEMU_ACCEL)", "-device isa-debug-exit,iobase=0xf4,iosize=0x04", "-netdev user,id=net0,restrict=on", "-device virtio-net-pci,netdev=net0,romfile="]
        help: run `bootproof refresh` and commit the result
        violated: test-net-001: word 16 (after `-device`) is `virtio-net-pci,netdev=net0,romfile=` for make, `e1000,netdev=net0,romfile=` in the registry
        launch: 1 holds, 0 not attempted, 1 violated
        status 1
        registry: proof-registry.toml is stale (- registry, + Makefile)
          [proofs.test-net-001]
        -   iso = "build/plain-000.iso"
        +   iso = "build/net-001.iso"
        help: run `bootproof refresh` and commit the result
        violated: test-net-001: word 18 (after `-cdrom`) is `build/net-001.iso` for make, `build/plain-000.iso` in the registry
        launch: 1 holds, 0 not attempted, 1 violated
        status 1
        registry: proof-registry.toml is stale (- registry, + Makefile)
          [proofs.test-net-001]
        -   timeout = 21
        +   timeout = 20
        help: run `bootproof refresh` and commit the result
        violated: test-net-001: the timeout is 20 s for make, 21 s in the registry
        launch: 1 holds, 0 not attempted, 1 violated
        status 1
        registry: proof-registry.toml is stale (- registry, + Makefile)
          [proofs.test-net-001]
        -   profile = "gone"
        +   profile = "common-net"
        help: run `bootproof refresh` and commit the result
        violated: test-net-001: the registry has no profile `gone`
        launch: 1 holds, 0 not attempted, 1 violated
        status 1
        registry: proof-registry.toml is stale (- registry, + Makefile)
          [proofs.test-net-001]
        -   args = ["{profile}", "-cdrom {iso}", "-serial file:{terminal_log}", "-serial file:{terminal_log}"]
        +   args = ["{profile}", "-cdrom {iso}", "-serial file:{kernel_log}", "-serial file:{terminal_log}"]
          [proofs.test-plain-000]
        -   args = ["{profile}", "-cdrom {iso}", "-serial file:{terminal_log}", "-serial file:{terminal_log}"]
        +   args = ["{profile}", "-cdrom {iso}", "-serial file:{kernel_log}", "-serial file:{terminal_log}"]
        help: run `bootproof refresh` and commit the result
        violated: test-net-001: word 20 (after `-serial`) is `file:{kernel_log}` for make, `file:{terminal_log}` in the registry
        violated: test-plain-000: word 16 (after `-serial`) is `file:{kernel_log}` for make, `file:{terminal_log}` in the registry
        launch: 0 holds, 0 not attempted, 2 violated
    "#]].assert_eq(&outputs.concat());
}

#[test]
fn the_launch_check_sees_a_dropped_proof_and_an_emptied_registry() {
    let project = refreshed(Project::suite(5));
    let text = project.read(REGISTRY);
    let kept: Vec<&str> =
        text.split("\n\n").filter(|section| !section.starts_with("[proofs.test-template")).collect();
    project.write(REGISTRY, kept.join("\n\n"));
    project.bootproof(&["check", "--verify-launch", "1"]).exits(1).is(expect![[r#"
        status 1
        registry: proof-registry.toml is stale (- registry, + Makefile)
        + [proofs.test-template-004] is not in the registry
        help: run `bootproof refresh` and commit the result
        violated: test-template-004: make's recipe starts QEMU, and the registry lacks the target
        launch: 1 holds, 0 not attempted, 1 violated
    "#]]);
    project.write(REGISTRY, "schema = 1\n").bootproof(&["check"]).exits(1).is(expect![[r#"
        status 1
        registry: proof-registry.toml is stale (- registry, + Makefile)
        +   environment = ["HAVE_KVM", "ISO", "QEMU", "QEMU_MEM", "QEMU_TIMEOUT"]
        +   folded = ["BUILD", "ISO", "QEMU_COMMON", "QEMU_NET", "QEMU_RNG", "QEMU_TIMEOUT", "boot-and-assert", "proof"]
          [variables]
        +   QEMU = "qemu-system-x86_64"
        +   QEMU_MEM = "64M"
          [host_probed]
        +   HAVE_KVM = "$(shell test -w kvm && echo yes || echo no)"
        +   QEMU_ACCEL = "$(if $(eq $(HAVE_KVM),yes),-accel kvm -cpu host,-accel tcg)"
          [profiles]
        +   common = ["-nodefaults", "-display none", "-no-reboot", "-boot d", "-m $(QEMU_MEM)", "$(QEMU_ACCEL)", "-device isa-debug-exit,iobase=0xf4,iosize=0x04"]
        +   common-net = ["-nodefaults", "-display none", "-no-reboot", "-boot d", "-m $(QEMU_MEM)", "$(QEMU_ACCEL)", "-device isa-debug-exit,iobase=0xf4,iosize=0x04", "-netdev user,id=net0,restrict=on", "-device virtio-net-pci,netdev=net0,romfile="]
        +   common-rng = ["-nodefaults", "-display none", "-no-reboot", "-boot d", "-m $(QEMU_MEM)", "$(QEMU_ACCEL)", "-device isa-debug-exit,iobase=0xf4,iosize=0x04", "-device virtio-rng-pci", "-name 'entropy proof'"]
        + [proofs.test-memory-002] is not in the registry
        + [proofs.test-net-001] is not in the registry
        + [proofs.test-plain-000] is not in the registry
        + [proofs.test-shared-iso-003] is not in the registry
        + [proofs.test-template-004] is not in the registry
        + [skipped.run] is not in the registry
        + [skipped.test-legacy-check] is not in the registry
        + [skipped.test-reboot-persistence] is not in the registry
        help: run `bootproof refresh` and commit the result
        violated: run: make's recipe starts QEMU, and the registry lacks the target
        violated: test-legacy-check: make's recipe starts QEMU, and the registry lacks the target
        violated: test-memory-002: make's recipe starts QEMU, and the registry lacks the target
        violated: test-net-001: make's recipe starts QEMU, and the registry lacks the target
        violated: test-plain-000: make's recipe starts QEMU, and the registry lacks the target
        violated: test-reboot-persistence: make's recipe starts QEMU, and the registry lacks the target
        violated: test-shared-iso-003: make's recipe starts QEMU, and the registry lacks the target
        violated: test-template-004: make's recipe starts QEMU, and the registry lacks the target
        launch: 0 holds, 0 not attempted, 8 violated
    "#]]);
}

#[test]
fn too_few_holds_fail() {
    let project = refreshed(Project::suite(4));
    project.bootproof(&["check", "--min-holds", "4"]).passes();
    project.bootproof(&["check", "--min-holds", "5"]).exits(1).is(expect![[r#"
        status 1
        registry: proof-registry.toml matches the Makefile (4 proofs, 2 script tests, 1 skipped)
        failed: 4 launches hold, and the floor is 5
        launch: 4 holds, 0 not attempted, 0 violated
    "#]]);
    project.bootproof(&["check", "--verify-launch", "2"]).passes().is(expect![[r#"
        status 0
        registry: proof-registry.toml matches the Makefile (4 proofs, 2 script tests, 1 skipped)
        launch: 2 holds, 0 not attempted, 0 violated
    "#]]);
    project.bootproof(&["check", "--verify-launch", "0"]).exits(1);
    project.write("bootproof.toml", "min_holds = 5\n").bootproof(&["check"]).exits(1);
    project.bootproof(&["check", "--verify-launch", "2"]).exits(1);
    refreshed(Project::new("all: ; true\n")).bootproof(&["check"]).exits(1).is(expect![[r#"
        status 1
        registry: proof-registry.toml matches the Makefile (0 proofs, 0 skipped)
        failed: no launch holds, so nothing was checked; `bootproof list` says what would make a proof
        launch: 0 holds, 0 not attempted, 0 violated
    "#]]);
    let scripted = refreshed(Project::fixture("script"));
    scripted.bootproof(&["check"]).passes().is(expect![[r#"
        status 0
        registry: proof-registry.toml matches the Makefile (0 proofs, 0 skipped)
        note: no test is a proof, so there is no launch to compare; `bootproof run` runs the tests
        launch: 0 holds, 0 not attempted, 0 violated
    "#]]);
    scripted.bootproof(&["check", "--min-holds", "1"]).exits(1);
    Project::new("all: ; true\n").bootproof(&["check"]).exits(1).is(expect![[r#"
        status 1
        --- stderr
        error: there is no registry at proof-registry.toml
        help: run `bootproof refresh` to write it from the Makefile
    "#]]);
}

#[test]
fn the_dry_run_starts_no_qemu_and_no_sub_make() {
    let launch = "timeout 5 qemu-system-arm -M virt -m $(shell echo 64)";
    for preamble in
        ["", ".ONESHELL:\n", "override SHELL := /bin/bash\n", "test-%: SHELL = /bin/bash\n", ".POSIX:\n"]
    {
        let project = refreshed(Project::new(&format!(
            "{preamble}-include made.mk\nmade.mk: ; touch ran\n\
             build:\n\t+touch ran\n\
             test-make: build\n\t$(MAKE) build && {launch}\n\
             test-plus: missing.elf\n\t+{launch}\n"
        )));
        project.write_script("bin/qemu-system-arm", "#!/bin/sh\ntouch ran\n");
        project.bootproof(&["check"]).passes().is(expect![[r#"
            status 0
            registry: proof-registry.toml matches the Makefile (2 proofs, 0 skipped)
            launch: 2 holds, 0 not attempted, 0 violated
        "#]]);
        assert!(!project.path("ran").exists(), "{preamble}");
    }
}

#[test]
fn a_recipe_that_stops_make_is_not_attempted_and_the_rest_are_asked() {
    let launch = "timeout 5 qemu-system-arm -M virt";
    let guard = "$(if $(wildcard firmware),,$(error fetch the firmware))";
    let project = refreshed(Project::new(&format!("test-a:\n\t{guard}\n\t{launch}\ntest-b:\n\t{launch}\n")));
    project.bootproof(&["check"]).passes().is(expect![[r#"
        status 0
        registry: proof-registry.toml matches the Makefile (2 proofs, 0 skipped)
        not attempted: test-a: Makefile:2: *** fetch the firmware.  Stop.
        launch: 1 holds, 1 not attempted, 0 violated
    "#]]);
}

#[test]
fn each_launch_shape_holds() {
    let shapes = [
        "timeout -k 1 --signal=TERM 0.5m qemu-system-arm -M virt -nographic",
        "A=1 env B='two words' timeout 5 qemu-kvm --machine pc --append \"a  b\" -name x\\ y",
        "cd build && timeout 5 qemu-system-arm -kernel ../k </dev/null -M virt >log 2>&1",
        "-(sleep 1; echo ls) | timeout 5 qemu-system-arm -M virt -serial stdio | tee log",
        "m=64; o='-smp 2'; exec qemu-system-arm -m $$m $$o -name \"$$HOME\" -smp $$(echo 2) -D `echo x`",
        "d=$$(mktemp -d); qemu-system-arm -chardev file,id=c,path=$$d/log -serial chardev:c $(EMPTY) || true",
        "$(shell echo qemu-system-arm) -M virt $(if $(wildcard disk),-hda disk) -name '$$a,(b'",
        "$(shell echo timeout 5) qemu-system-arm -M virt \\\n\t  -m 64 \\\n\t  -nographic",
        "timeout $(shell echo 7) qemu-system-arm -M virt -semihosting",
        "$(MAKE) --no-print-directory shape0 MODE=x",
        "qemu-system-arm -name $(MAKECMDGOALS)",
        "n=$$(nproc); [ -e nothing ] && a=-usb; qemu-system-arm -smp $$n $$a",
        "if [ arm = x86 ]; then qemu-system-i386 -m 1; fi\n\tqemu-system-arm -M virt &\n\tsleep 1",
    ];
    let project = Project::new(
        &shapes.iter().enumerate().map(|(n, shape)| format!("shape{n}:\n\t{shape}\n")).collect::<String>(),
    );
    for n in 0..shapes.len() {
        project.write(&format!("proofs/shape{n}.markers"), "exit-status 0\n");
    }
    refreshed(project).bootproof(&["check"]).passes().is(expect![[r#"
        status 0
        registry: proof-registry.toml matches the Makefile (13 proofs, 0 skipped)
        launch: 13 holds, 0 not attempted, 0 violated
        --- stderr
        warning: Makefile:8: QEMU's status is lost in a pipe (in shape3)
    "#]]);
}

#[test]
fn a_registry_as_an_editor_saves_it_still_matches() {
    let project = refreshed(Project::suite(2));
    project.write(REGISTRY, format!("\u{feff}{}", project.read(REGISTRY).trim_end().replace('\n', "\r\n")));
    project.bootproof(&["check"]).passes();
    project
        .write(REGISTRY, "schema = 1\n[proofs.a]\ntimeot = 1\n")
        .bootproof(&["check"])
        .exits(2)
        .is(expect![[r#"
            status 2
            --- stderr
            error: unknown field `timeot`, expected one of `target`, `variables`, `manifest`, `iso`, `profile`, `timeout`, `recipe_timeout`, `harness`, `markers`, `inline_markers`, `statuses`, `overrides`, `prerequisites`, `setup`, `shell`, `reenters`, `directory`, `env`, `stdin`, `qemu`, `args`, `kernel_log`, `terminal_log`, `locks`
             --> proof-registry.toml:3:1
              |
            3 | timeot = 1
              | ^
              |
            help: run `bootproof refresh` to write it from the Makefile
        "#]]);
}

#[test]
fn a_probe_that_never_answers_the_same_is_not_attempted() {
    let project =
        refreshed(Project::new("LOG := $(shell mktemp -u)\ntest:\n\ttimeout 5 qemu-system-arm -D $(LOG)\n"));
    project.bootproof(&["check"]).exits(1).is(expect![[r#"
        status 1
        registry: proof-registry.toml matches the Makefile (1 proof, 0 skipped)
        not attempted: test: a probe in its launch answers differently each time
        failed: no launch holds, so nothing was checked; `bootproof list` says what would make a proof
        launch: 0 holds, 1 not attempted, 0 violated
    "#]]);
}
