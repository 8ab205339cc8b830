//! `launch`: the command from the registry alone, under overrides, the environment and probes.

use crate::support::{BOOTPROOF, Output, Project, expect};

const MAKEFILE: &str = "\
ARCH ?= arm
MEM ?= 64M
EXTRA ?=
DEVICES ?= -usb -device usb-kbd
CPU = max
ifeq ($(ARCH),arm)
MACHINE = virt
else
MACHINE = q35
endif
test-small test-big:
\ttimeout 5 qemu-system-$(ARCH) -M $(MACHINE) -m $(MEM) $(EXTRA) -cpu $(CPU) $(DEVICES)
test-big: MEM = 1G
test-mode:
\t$(MAKE) test-small MEM=2G
";

fn without_makefile(project: Project) -> Project {
    project.bootproof(&["refresh"]).passes();
    std::fs::remove_file(project.path("Makefile")).unwrap();
    project
}

fn launch(project: &Project, arguments: &[&str], environment: &[(&str, &str)]) -> Output {
    Output::of(project.command(BOOTPROOF, &["launch"]).args(arguments).envs(environment.iter().copied()))
}

#[test]
fn a_launch_follows_the_probe_with_the_makefile_deleted() {
    let project = without_makefile(Project::suite(5));
    launch(&project, &["test-template-004"], &[]).passes().is(expect![[r#"
        status 0
        qemu-system-x86_64 -nodefaults -display none -no-reboot -boot d -m 64M -accel tcg -device isa-debug-exit,iobase=0xf4,iosize=0x04 -device virtio-rng-pci -name 'entropy proof' -cdrom build/template-004.iso -serial file:{kernel_log} -serial file:{terminal_log}
    "#]]);
    project.write("kvm", "");
    let argv = launch(&project, &["--json", "test-plain-000"], &[]).passes().is(expect![[r#"
        status 0
        ["qemu-system-x86_64","-nodefaults","-display","none","-no-reboot","-boot","d","-m","64M","-accel","kvm","-cpu","host","-device","isa-debug-exit,iobase=0xf4,iosize=0x04","-cdrom","build/plain-000.iso","-serial","file:{kernel_log}","-serial","file:{terminal_log}"]
    "#]]).json();
    assert_eq!(argv[0], "qemu-system-x86_64");
    assert_eq!(argv.as_array().unwrap().last().unwrap(), "file:{terminal_log}");
    launch(&project, &["test-plain-000", "HAVE_KVM=no"], &[]).passes().is(expect![[r#"
        status 0
        qemu-system-x86_64 -nodefaults -display none -no-reboot -boot d -m 64M -accel tcg -device isa-debug-exit,iobase=0xf4,iosize=0x04 -cdrom build/plain-000.iso -serial file:{kernel_log} -serial file:{terminal_log}
    "#]]);
    launch(&project, &["test-plain-000"], &[("HAVE_KVM", "no")]).passes().is(expect![[r#"
        status 0
        qemu-system-x86_64 -nodefaults -display none -no-reboot -boot d -m 64M -accel tcg -device isa-debug-exit,iobase=0xf4,iosize=0x04 -cdrom build/plain-000.iso -serial file:{kernel_log} -serial file:{terminal_log}
    "#]]);
    launch(&project, &["run"], &[]).exits(2).is(expect![[r#"
        status 2
        --- stderr
        error: run is skipped (no-assertion): nothing checks the boot
        help: say what the boot must print in proofs/run.markers
    "#]]);
}

#[test]
fn overrides_and_the_environment_act_as_they_do_under_make() {
    let (project, bare) = (Project::new(MAKEFILE), without_makefile(Project::new(MAKEFILE)));
    project.bootproof(&["refresh"]).passes();
    let variables = [("MEM", "3G"), ("EXTRA", "-s -S"), ("DEVICES", ""), ("CPU", "host"), ("ARCH", "x86_64")];
    for target in ["test-small", "test-big", "test-mode"] {
        for (name, value) in variables {
            let assignment = format!("{name}={value}");
            for (arguments, environment) in
                [(vec![target, &assignment], vec![]), (vec![target], vec![(name, value)])]
            {
                let mut make = project.command("make", &["-n", "--no-print-directory"]);
                let printed = Output::of(make.args(&arguments).envs(environment.clone())).passes().stdout;
                let expected: Vec<&str> =
                    printed.lines().last().unwrap().split_whitespace().skip(2).collect();
                let from = if name == "ARCH" { &project } else { &bare };
                assert_eq!(
                    launch(from, &arguments, &environment).passes().stdout.trim(),
                    expected.join(" "),
                    "{assignment}"
                );
            }
        }
    }
}

#[test]
fn an_override_that_changes_what_was_derived_needs_the_makefile() {
    let project = without_makefile(Project::new(MAKEFILE));
    launch(&project, &["test-small", "ARCH=x86_64"], &[]).exits(2).is(expect![[r#"
        status 2
        --- stderr
        error: setting ARCH changes what was derived, and the Makefile is missing
        help: restore the Makefile, or leave ARCH unset
    "#]]);
}

#[test]
fn a_wrapper_can_stand_in_for_qemu() {
    let project = Project::suite(1);
    project.bootproof(&["list", "QEMU=./my-emulator"]).passes().is(expect![[r#"
        status 0
        proof      test-plain-000           tools/proofs/qemu-plain-000-smoke.markers
        script     test-legacy-check        `awk` decides the verdict
        script     test-reboot-persistence  the recipe starts QEMU more than once
        skipped    run                      no-assertion: nothing checks the boot
        1 proof, 2 script tests, 1 skipped
        `bootproof explain TARGET` says what would turn a skipped target into a proof.
    "#]]);
}

#[test]
fn the_folder_and_the_file_are_chosen_as_make_chooses_them() {
    let project = Project::empty();
    project.write("a b/é.mk", MAKEFILE.replace("$(MAKE)", "$(MAKE) -f é.mk"));
    let place = ["-C", "a b", "-f", "é.mk", "--registry", "docs/proofs.toml"];
    project.bootproof(&[&place[..], &["refresh"]].concat()).passes().is(expect![[r#"
        status 0
        docs/proofs.toml: 3 proofs, 0 skipped
    "#]]);
    assert!(project.path("a b/docs/proofs.toml").exists());
    project.bootproof(&[&["check"], &place[..]].concat()).passes().is(expect![[r#"
        status 0
        registry: docs/proofs.toml matches the Makefile (3 proofs, 0 skipped)
        launch: 3 holds, 0 not attempted, 0 violated
    "#]]);
    project.bootproof(&["-C", "a b", "list"]).exits(2).is(expect![[r#"
        status 2
        --- stderr
        error: there is no Makefile in <temp>/a b
        help: name the folder with -C DIR, or the file with -f FILE
    "#]]);
}
