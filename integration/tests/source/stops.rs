//! Where a guest was when it hung, halted or had a triple fault.

use expect_test::expect;
use needs::needs;

use super::{ARM, CORTEX_M, Machine, RISCV, X86, X86_64, add_proof, add_rule, told_by_run};
use crate::run::run;
use crate::support::{EXIT_DEVICE, IDLE_MACHINE, Project, sector};

/// What is told of `kernel.c` on every machine.
const SPINS: &str = "  the processor was busy in `acquire` at kernel.c:17
      17 | __asm__ volatile(SPIN);
    called from `spin` at kernel.c:21
    called from `kernel_main` at kernel.c:62
";
const IDLES: &str = "  the processor was idle in `idle` at kernel.c:26
      26 | __asm__ volatile(IDLE);
    called from `kernel_main` at kernel.c:62
";
const DIVIDES: &str =
    "  booted again, its first exception was a division error (#DE) at ADDRESS, in `divide` at kernel.c:30
      30 | steps = 100 / zero;
    called from `kernel_main` at kernel.c:62
";

fn told_in_short(project: &Project, words: &[&str]) -> String {
    let passages = [(SPINS, "  <SPINS>\n"), (IDLES, "  <IDLES>\n"), (DIVIDES, "  <DIVIDES>\n")];
    passages.iter().fold(told_by_run(project, words), |told, (passage, name)| told.replace(passage, name))
}

#[test]
fn on_x86() {
    expect![[r#"
        test-divide: the guest reset the machine, by a triple fault or a reboot; it was a triple fault, from a division error (#DE) in `divide` at kernel.c:30 (2 of 2 assertions failed)
          <DIVIDES>
            called from `_start`
        test-halt: the guest halted with its interrupts off, so it was not waited for; it gave up in `kernel_main` at kernel.c:62 (2 of 2 assertions failed)
          the processor was halted in `halt` at machine.h:7
              7 | APART void halt(void) { __asm__ volatile("1: cli; hlt; jmp 1b"); }
            called from `kernel_main` at kernel.c:62
              62 | BUG();
            called from `_start`
        test-idle: the guest hung until its timeout; it was idle in `idle` at kernel.c:26 (2 of 2 assertions failed, and the boot timed out)
          the guest had been silent for N s
          <IDLES>
            called from `_start`
        test-spin: the guest hung until its timeout; it was busy in `acquire` at kernel.c:17 (2 of 2 assertions failed, and the boot timed out)
          the guest had been silent for N s
          <SPINS>
            called from `_start`
    "#]].assert_eq(&told_in_short(&X86.project(&["divide", "halt", "idle", "spin"]), &[]));
}

#[test]
fn on_x86_64_behind_a_stripped_copy() {
    let [narrow, wide] =
        [X86, X86_64].map(|machine| told_in_short(&machine.project(&["divide", "spin"]), &[]));
    assert_eq!(wide, narrow);
    expect![[r#"
        test-stray: the guest reset the machine, by a triple fault or a reboot; it was a triple fault, from a page fault (#PF) for 0x400000 in `stray` at machine.h:26 (2 of 2 assertions failed)
          booted again, its first exception was a page fault (#PF) for 0x400000 at ADDRESS, in `stray` at machine.h:26
              26 | APART void stray(void) { *(volatile char *)0x400000 = 1; }
            called from `kernel_main` at kernel.c:62
            called from `_start`
    "#]].assert_eq(&told_in_short(&X86_64.project(&["stray"]), &[]));
}

#[needs("command -v arm-none-eabi-gcc")]
#[test]
fn on_arm() {
    let [arm, x86] = [ARM, X86].map(|machine| told_in_short(&machine.project(&["idle", "spin"]), &[]));
    assert_eq!(arm, x86);
}

#[needs("command -v arm-none-eabi-gcc")]
#[test]
fn on_a_cortex_m() {
    expect![[r#"
        test-idle: the guest hung until its timeout; it was idle in `idle` at kernel.c:26 (2 of 2 assertions failed, and the boot timed out)
          the guest had been silent for N s
          <IDLES>
        test-spin: the guest hung until its timeout; it was busy in `acquire` at kernel.c:17 (2 of 2 assertions failed, and the boot timed out)
          the guest had been silent for N s
          <SPINS>
    "#]].assert_eq(&told_in_short(&CORTEX_M.project(&["idle", "spin"]), &[]));
}

#[needs("command -v aarch64-linux-gnu-as")]
#[test]
fn on_aarch64_in_assembly() {
    let project = Project::new(
        "BOOT = qemu-system-aarch64 -M virt -cpu cortex-a53 -nodefaults -display none -serial stdio\n",
    );
    let build = "aarch64-linux-gnu-as -g $< -o k.o && aarch64-linux-gnu-ld -Ttext 0x40200000 k.o -o $@";
    add_rule(project.write("k.s", include_str!("aarch64.s")), &format!("k.elf: k.s\n\t@{build}"));
    add_proof(&project, "spin", "k.elf", "-kernel k.elf");
    expect![[r#"
        test-spin: the guest hung until its timeout; it was busy in `spin` at k.s:19 (2 of 2 assertions failed, and the boot timed out)
          the guest had been silent for N s
          the processor was busy in `spin` at k.s:19
              19 | b spin
            called from `outer` at k.s:15
            called from `_start` at k.s:9
    "#]].assert_eq(&told_in_short(&project, &[]));
}

#[needs("command -v riscv64-unknown-elf-gcc")]
#[test]
fn on_riscv_with_three_processors() {
    expect![[r#"
        test-spin: the guest hung until its timeout; it was busy in `acquire` at kernel.c:17 (2 of 2 assertions failed, and the boot timed out)
          the guest had been silent for N s
          processor 0 was busy in `acquire` at kernel.c:17
              17 | __asm__ volatile(SPIN);
            called from `spin` at kernel.c:21
            called from `kernel_main` at kernel.c:62
            called from `_start`
          processors 1, 2 were idle in `park`
    "#]].assert_eq(&told_in_short(&RISCV.project(&["spin"]), &[]));
}

#[needs("command -v arm-none-eabi-gcc", "command -v riscv64-unknown-elf-gcc")]
#[test]
fn a_tail_call_is_followed_and_a_stale_link_register_is_not() {
    let unrelaxed = Machine { linker: "riscv64-unknown-elf-ld --no-relax -Ttext 0x80000000", ..RISCV };
    for machine in [ARM, CORTEX_M, RISCV, unrelaxed] {
        let results =
            machine.project(&["leap", "outer"]).bootproof(&["run", "--json", "-j2"]).exits(1).json();
        let functions = |index: usize| {
            let frames = results["results"][index]["failure"]["frames"].as_array().unwrap();
            Vec::from_iter(frames.iter().take(5).map(|frame| frame["function"].as_str().unwrap())).join(" ")
        };
        assert_eq!([0, 1].map(functions), ["acquire spin inner", "acquire spin inner outer kernel_main"]);
    }
}

#[test]
fn a_slow_guest_is_told_from_one_that_hangs() {
    let told = told_in_short(&X86.project(&["chatter"]), &[]);
    // It may be anywhere in its loop.
    assert!(told.starts_with(
        "test-chatter: the guest hung until its timeout; it was still printing, last seen in `"
    ));
    assert_eq!(told.lines().nth(1), Some("  the guest printed in its last second, so it may only be slow"));
}

#[test]
fn a_stall_and_a_reboot_loop() {
    let project = X86.project(&[]);
    add_proof(&project, "stall", "spin.elf", "-kernel spin.elf");
    add_rule(&project, "test-stall: BOOT := $(subst stdio,null,$(BOOT)) -serial stdio");
    add_proof(&project, "loop", "divide.elf", "-kernel divide.elf");
    add_rule(&project, "test-loop: QEMU = qemu-system-x86_64");
    let told = told_in_short(project.write("bootproof.toml", "stall_retries = 0\n"), &[]);
    let told = regex::Regex::new("the guest (is in a reboot loop|reset the machine)[^;]*")
        .unwrap()
        .replace(&told, "RESETS");
    expect![[r#"
        test-loop: RESETS; it was a triple fault, from a division error (#DE) in `divide` at kernel.c:30 (2 of 2 assertions failed, and the boot timed out)
          <DIVIDES>
            called from `_start`
        test-stall: it timed out before the guest showed a sign of life; it was busy in `acquire` at kernel.c:17
          the guest had printed nothing in N s
          <SPINS>
            called from `_start`
    "#]].assert_eq(&told);
}

#[test]
fn in_a_script() {
    let project = X86.project(&[]);
    let script = "#!/bin/sh\n$BOOT -kernel pass.elf\n$LIMIT $BOOT -kernel $1.elf\ntest $? -eq 33 || { echo FAIL; exit 1; }\n";
    add_rule(project.write_script("boots.sh", script), "export BOOT");
    for (name, bug, limit) in
        [("own", "spin", "timeout -s KILL 5"), ("ours", "spin", ""), ("fault", "divide", "")]
    {
        add_rule(
            &project,
            &format!("test-{name}: pass.elf {bug}.elf boots.sh\n\t@LIMIT='{limit}' ./boots.sh {bug}"),
        );
    }
    project.write("bootproof.toml", "[targets.test-ours]\ntimeout = 6\n");
    expect![[r#"
        test-fault: the test said `FAIL`; it was a triple fault, from a division error (#DE) in `divide` at kernel.c:30 (make exited with status 2)
          <DIVIDES>
            called from `_start`
          only boot 2 reset or panicked
        test-ours: make timed out after 6 s (`timeout`); it was busy in `acquire` at kernel.c:17
          the guest had been silent for N s
          <SPINS>
            called from `_start`
        test-own: the test said `FAIL`; it was busy in `acquire` at kernel.c:17 (make exited with status 2)
          the guest had been silent for N s
          <SPINS>
            called from `_start`
          only boot 2 was ended by a signal
    "#]].assert_eq(&told_in_short(&project, &["test-*"]));
}

#[test]
fn a_script_that_gives_no_notice_is_watched_in_the_run_after_its_failure() {
    let project = X86.project(&[]);
    let script = "#!/bin/sh\n$BOOT -kernel spin.elf >log &\nuntil grep -qs booting log; do sleep 0.1; done\nsleep 2\nkill -9 $!\nwait\nexit 1\n";
    add_rule(project.write_script("boot.sh", script), "export BOOT\ntest-kill: spin.elf\n\t@./boot.sh");
    expect![[r#"
        test-kill: make exited with status 2
          the guest had been silent for N s
          help: run it again to see where it is by then
    "#]]
    .assert_eq(&told_in_short(&project, &["test-kill"]));
    expect![[r#"
        test-kill: make exited with status 2; it was busy in `acquire` at kernel.c:17
          the guest had been silent for N s
          <SPINS>
            called from `_start`
    "#]]
    .assert_eq(&told_in_short(&project, &["test-kill"]));
}

/// The test's own monitor hears every `stop`, whoever has sent it.
#[needs(socat)]
#[test]
fn a_machine_with_a_monitor_of_its_own_is_not_stopped() {
    let project = X86.project(&[]);
    let script = "#!/bin/sh\ntimeout 5 $BOOT -kernel idle.elf -qmp unix:qmp,server=on 2>/dev/null &\n\
                  (echo '{\"execute\":\"qmp_capabilities\"}'; sleep 6) | socat - unix-connect:qmp,retry=100,interval=0.05 >events\n\
                  echo FAIL: $(grep -o '\"event\": \"[A-Z]*' events | cut -d'\"' -f4)\nexit 1\n";
    add_rule(project.write_script("boot.sh", script), "export BOOT\ntest-own: idle.elf\n\t@./boot.sh");
    expect![[r#"
        test-own: the test said `FAIL: SHUTDOWN`; it was idle in `idle` at kernel.c:26 (make exited with status 2)
          the guest had been silent for N s
          <IDLES>
            called from `_start`
    "#]].assert_eq(&told_in_short(&project, &["test-own"]));
}

#[test]
fn a_pass_is_not_looked_at() {
    let project = X86.project(&[]);
    // QEMU logs each command that its monitors get.
    let trace = "-trace 'enable=handle_qmp_command' 2>$@.log";
    add_rule(&project, &format!("test-ends: pass.elf\n\t@$(BOOT) -kernel $< {trace}; test $$? -eq 33"));
    let waits = |name: &str, line: &str| {
        let recipe =
            format!("@timeout 4 $(BOOT) -kernel $< >log {trace}; test $$? -eq 124\n\t@grep -q {line} log");
        add_rule(&project, &format!("test-{name}: idle.elf\n\t{recipe}"));
    };
    waits("waits", "booting");
    waits("fails", "absent");
    let is_looked_at =
        |name: &str| project.read(&format!(".bootproof/files/{name}/{name}.log")).contains("\"look\"");
    project.bootproof(&["run", "test-ends", "test-waits"]).exits(0);
    assert!(!project.path(".bootproof/run/builds/inspections").exists());
    project.bootproof(&["run", "test-fails"]).exits(1);
    assert!(project.path(".bootproof/run/builds/inspections").exists());
    assert_eq!(["test-ends", "test-waits", "test-fails"].map(is_looked_at), [false, false, true]);
}

#[test]
fn a_look_does_not_start_a_machine_that_has_paused_itself() {
    // It reports a panic to QEMU, counts down for a moment, and leaves with status 33.
    let code = b"\xba\x05\x05\xb0\x01\xee\x66\xb9\xc0\xc6\x2d\x00\x66\x49\x75\xfc\xb0\x10\xe6\xf4";
    let boot = format!("timeout 4 {IDLE_MACHINE} {EXIT_DEVICE} -drive file=disk,format=raw -device pvpanic");
    let project = Project::new(&format!("test-a:\n\t{boot} -action panic=$(ACTION); test $$? -eq 33\n"));
    project.write("disk", sector(code)).bootproof(&["run", "ACTION=none", "--timeout-scale=20"]).passes();
    project.tool("make", &["ACTION=pause"]).exits(2);
    assert_ne!(run(&project, &["ACTION=pause"], 1)["test-a"]["verdict"], "passed");
}

#[test]
fn a_look_does_not_undo_a_scripts_own_stop() {
    let script = "#!/bin/sh\n(sleep 1.5; printf '\\001cstop\\n'; sleep 3; echo info status; echo quit) |\n\
                  qemu-system-x86_64 -accel tcg -nographic -kernel spin.elf | grep -a 'VM status: paused' && test ! -e bug\n";
    let project = X86.project(&[]);
    add_rule(project.write_script("pause.sh", script), "test-pause: spin.elf\n\t./pause.sh");
    // The run after a failure looks at a guest that falls silent.
    run(project.write("bug", ""), &[], 1);
    project.tool("rm", &["bug"]).passes();
    assert_eq!(run(&project, &[], 0)["test-pause"]["verdict"], "passed");
}

#[needs(ctest)]
#[test]
fn a_timeout_of_ctests_gets_its_place_in_the_first_run() {
    let project = X86.project(&[]);
    let boot = "qemu-system-x86_64 -accel tcg -nodefaults -display none -serial stdio -kernel ../spin.elf";
    let lines = format!(
        "project(guest NONE)\nenable_testing()\nadd_test(spin {boot})\nset_tests_properties(spin PROPERTIES TIMEOUT 5)\n"
    );
    project
        .write("CMakeLists.txt", lines)
        .write("bootproof.toml", "ctest = 'b'\nbuild = 'make spin.elf && cmake -B b'");
    assert_eq!(
        told_by_run(&project, &[]).lines().next(),
        Some("spin: ctest says that it timed out; it was busy in `acquire` at kernel.c:17")
    );
}
