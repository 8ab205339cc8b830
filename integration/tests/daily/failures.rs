//! Each kind of failure explains itself on one screen.

use super::{FAILS, IDLES, PASSES, add_test, kernel, script, shows};
use crate::support::{Output, Project, expect};

fn failing(project: &Project, arguments: &[&str]) -> Output {
    project.bootproof(&[&["run", "-j1"], arguments].concat()).exits(1)
}

#[test]
fn a_compile_error() {
    let project = kernel(&[("boot", PASSES)]);
    let output = failing(project.write("kernel.c", "#error no frame allocator\n"), &[]);
    shows(&output, "compile-error", "kernel.c:1:2: error: #error no frame allocator");
}

#[test]
fn a_compile_error_that_the_recipe_ignores_and_that_leaves_qemu_no_kernel() {
    let project = kernel(&[]);
    let rule = "test-boot:\n\t@$(MAKE) -s kernel.elf; timeout 120 $(BOOT) -serial file:log; test $$? -eq 1\n";
    project
        .write("Makefile", project.read("Makefile") + rule)
        .write("kernel.c", "#error no frame allocator\n");
    failing(&project, &[]).is(expect![[r#"
            status 1
            running 1 target, 1 at a time
            FAIL <time>  test-boot
                           the build failed: kernel.c:1:2: error: #error no frame allocator (a build failed before the launch: make[1]: *** [Makefile:10: kernel.elf] Error 1)

            FAIL test-boot: the build failed: kernel.c:1:2: error: #error no frame allocator (a build failed before the launch: make[1]: *** [Makefile:10: kernel.elf] Error 1)
              kernel.c:1:2: error: #error no frame allocator
              make[1]: *** [Makefile:10: kernel.elf] Error 1
              qemu: could not open kernel file 'kernel.elf': No such file or directory
              see build log, line 1: kernel.c:1:2: error: #error no frame allocator
              show the log:  bootproof log test-boot
              run it again:  bootproof run test-boot

            warning: a check that cannot fail: Makefile:13: a failure of this build is ignored, so an old image may boot
            evidence: .bootproof/evidence/<run>
            The run failed: 1 of 1 test did not pass.
            0 passed, 1 failed, 0 skipped
        "#]]);
    project.bootproof(&["log", "test-boot"]).is(expect![[r#"
        status 0
        kernel.c:1:2: error: #error no frame allocator
        make[1]: *** [Makefile:10: kernel.elf] Error 1
        qemu: could not open kernel file 'kernel.elf': No such file or directory
        --- stderr
        no boot of test-boot left a log; this is what make printed
    "#]]);
}

#[test]
fn a_wrong_status_with_the_guests_report_far_above_its_last_lines() {
    let log = format!("0 failed\n[\x1b[31mFAIL\x1b[0m] free\n{}", "[PASS] map\n".repeat(20));
    let project = kernel(&[("boot", &log)]);
    failing(project.write("proofs/test-boot.markers", "exit-status 1\n"), &[]).is(expect![[r#"
            status 1
            running 1 target, 1 at a time
            FAIL <time>  test-boot
                           the guest printed `[FAIL] free` (`exit-status 1` failed)

            FAIL test-boot: the guest printed `[FAIL] free` (`exit-status 1` failed)
              proofs/test-boot.markers:1: exit-status 1
                the exit status is 33
              the guest's last lines:
                [PASS] map
                [PASS] map
                [PASS] map
                [PASS] map
                [PASS] map
                [PASS] map
                [PASS] map
                [PASS] map
              see kernel log, line 2: [FAIL] free
              show the log:  bootproof log test-boot
              run it again:  bootproof run test-boot
              debug it:      bootproof debug test-boot

            marker files replace these checks of the recipes:
              test-boot: exit-status 33; require kernel basic 'all done'; forbid kernel basic 'PANIC'

            evidence: .bootproof/evidence/<run>
            The run failed: 1 of 1 test did not pass.
            0 passed, 1 failed, 0 skipped
        "#]]);
}

#[test]
fn a_missing_marker() {
    let output = failing(&kernel(&[("boot", "booting\nall gone\n")]), &[]);
    shows(&output, "missing-marker", "the guest never printed 'all done'");
}

#[test]
fn a_marker_that_another_message_has_cut() {
    let project = kernel(&[("boot", "TEST net RES[1.5] link up\nULT=pass\nTEST disk RESULT=pass\n")]);
    project.write("proofs/test-boot.markers", "require kernel text 'TEST net RESULT=pass'\nexit-status 33\n");
    failing(&project, &[]).is(expect![[r#"
        status 1
        running 1 target, 1 at a time
        FAIL <time>  test-boot
                       the guest never printed 'TEST net RESULT=pass' (`require kernel text 'TEST net RESULT=pass'` failed)

        FAIL test-boot: the guest never printed 'TEST net RESULT=pass' (`require kernel text 'TEST net RESULT=pass'` failed)
          proofs/test-boot.markers:1: require kernel text 'TEST net RESULT=pass'
            no line matches
            kernel log line 1 begins so, but another message has cut it in two: TEST net RES[1.5] link up
            help: have the guest print whole lines under a lock, or match a shorter part
          the guest's last lines:
            TEST net RES[1.5] link up
            ULT=pass
            TEST disk RESULT=pass
          see kernel log, line 1: TEST net RES[1.5] link up
          show the log:  bootproof log test-boot
          run it again:  bootproof run test-boot
          debug it:      bootproof debug test-boot

        marker files replace these checks of the recipes:
          test-boot: exit-status 33; require kernel basic 'all done'; forbid kernel basic 'PANIC'

        evidence: .bootproof/evidence/<run>
        The run failed: 1 of 1 test did not pass.
        0 passed, 1 failed, 0 skipped
    "#]]);
}

#[test]
fn a_panic_which_is_not_called_a_timeout() {
    let output = failing(&kernel(&[("boot", "booting\nPANIC: no memory\n  at alloc+0x12\n!idle\n")]), &[]);
    shows(&output.never_says("timed out"), "panic", "the guest printed `PANIC: no memory`");
}

#[test]
fn a_hang() {
    shows(&failing(&kernel(&[("boot", IDLES)]), &["SECONDS=4"]), "hang", "the guest hung until its timeout");
}

#[test]
fn a_dead_guest() {
    let output = failing(&kernel(&[("boot", "booting\n!halt\n")]), &[]);
    shows(&output, "dead-guest", "the guest halted with its interrupts off");
}

#[test]
fn a_triple_fault() {
    let output = failing(&kernel(&[("boot", "booting\npaging is on\n!triple\n")]), &[]);
    shows(&output, "triple-fault", "triple fault");
}

#[test]
fn a_missing_qemu() {
    let project = kernel(&[("boot", PASSES)]);
    let output = failing(project.edit("Makefile", "qemu-system-x86_64", "qemu-system-vax"), &[]);
    shows(&output, "missing-qemu", "cannot find the program `qemu-system-vax`");
}

#[test]
fn a_failed_script_test() {
    shows(&failing(&script(&[PASSES, FAILS]), &[]), "script", "FAIL: 2.txt never finished");
}

#[test]
fn a_forbidden_line_names_the_boot_that_printed_it() {
    let project = script(&[PASSES, "PANIC: ignored\nall done\n", PASSES]);
    let output = failing(project.write("proofs/test-script.markers", "forbid kernel text 'PANIC'\n"), &[]);
    shows(&output, "script-forbid", "the guest printed `PANIC: ignored` in boot 2");
}

#[test]
fn a_failed_case() {
    let project = kernel(&[("boot", "1..3\nok 1 alloc\nnot ok 2 free\n# freed twice\nok 3 map\n")]);
    let output =
        failing(project.write("proofs/test-boot.markers", "exit-status 33\ncases kernel tap\n"), &[]);
    shows(&output, "case", "the case free failed");
    project.edit("proofs/test-boot.markers", "exit-status 33", "forbid kernel text 'twice'\nexit-status 33");
    failing(&project, &[]).is(expect![[r#"
        status 1
        running 1 target, 1 at a time
        FAIL           test-boot (reused)
                       the guest printed `# freed twice`; the case free failed (2 of 3 assertions failed)
                       case passed: alloc
                       case failed: free
                       case passed: map
                       3 cases: 2 passed, 1 failed, 0 skipped

        FAIL test-boot: the guest printed `# freed twice`; the case free failed (2 of 3 assertions failed)
          proofs/test-boot.markers:1: forbid kernel text 'twice'
            a forbidden line appears
            in the kernel log:
                  2 | ok 1 alloc
                  3 | not ok 2 free
            >     4 | # freed twice
                  5 | ok 3 map
          proofs/test-boot.markers:3: cases kernel tap
            case `free` failed, on kernel log line 3
          the lines of the case free:
            not ok 2 free
            # freed twice
          see kernel log, line 4: # freed twice
          show the log:  bootproof log test-boot
          run it again:  bootproof run test-boot
          debug it:      bootproof debug test-boot

        marker files replace these checks of the recipes:
          test-boot: exit-status 33; require kernel basic 'all done'; forbid kernel basic 'PANIC'

        evidence: .bootproof/evidence/<run>
        The run failed: 1 of 1 test did not pass.
        0 passed, 1 failed, 0 skipped, 1 reused
    "#]]);
}

#[test]
fn long_lists_of_markers_and_of_boots_are_cut_unless_all_are_asked_for() {
    let project = script(&[PASSES; 6]);
    let markers = String::from_iter((1..=40).map(|number| format!("require kernel text 'X{number}'\n")));
    project.write("proofs/test-script.markers", markers);
    let last_marker = "  proofs/test-script.markers:40: require kernel text 'X40'";
    let brief = failing(&project, &[]).never_says(last_marker).never_says("boot 2 (").says("boot 3 (");
    let brief =
        brief.says_line("  --verbose lists the rest").says_line("  --verbose lists the earlier boots");
    assert!(brief.stdout.lines().count() < 50, "{}", brief.stdout);
    failing(&project, &["--verbose"]).says_line(last_marker).says("boot 1 (");
}

#[test]
fn many_failures_with_one_cause_are_told_once_and_skipped_targets_take_one_line() {
    let names = Vec::from_iter(('a'..='m').map(String::from));
    let project = kernel(&Vec::from_iter(names.iter().map(|name| (name.as_str(), PASSES))));
    ["debug", "gdb"].iter().for_each(|name| add_test(&project, name, "$(BOOT) -s -S"));
    let output = failing(project.write("kernel.c", "#error no frame allocator\n"), &[]);
    // Tests that never began are judged in any order.
    let (verdicts, summary) = output.stdout.split_once("\n\n").unwrap();
    assert_eq!(verdicts.matches("no frame allocator").count(), 1, "{verdicts}");
    shows(&Output { stdout: summary.into(), ..output }, "one-cause", "no frame allocator");
}

#[test]
fn a_script_shows_the_boot_that_stands_out_or_says_that_none_does() {
    let project = script(&[PASSES, "PANIC: the inode table is corrupt\n", PASSES]);
    project.edit("boots.sh", "{ echo \"FAIL: $text never finished\"; exit 1; }", "bad=1");
    project.edit("boots.sh", "\ndone\n", "\ndone\necho \"$bad of 3 suites failed\"; exit 1\n");
    shows(&failing(&project, &[]), "script-odd-boot", "1 of 3 suites failed");
    shows(&failing(project.write("2.txt", FAILS), &[]), "script-no-odd-boot", "1 of 3 suites failed");
    let reset = failing(project.write("2.txt", "paging is on\n!triple\n"), &[]);
    shows(&reset, "script-reset-boot", "1 of 3 suites failed");
}

#[test]
fn repeated_failures_are_grouped_by_cause_and_place() {
    let project =
        kernel(&[("1", "PANIC: at 0x1000\n"), ("2", PASSES), ("3", FAILS), ("4", "PANIC: at 0x2000\n")]);
    let count = format!("{}/count", project.notes());
    add_test(
        &project,
        "boot",
        &format!("@echo >> {count}; cp $$(wc -l < {count}).txt boot.txt\n\t$(call prove,boot)"),
    );
    shows(&failing(&project, &["test-boot", "--repeat", "4"]), "repeat", "PANIC: at 0x2000");
}

#[test]
fn one_triple_fault_is_no_reboot_loop() {
    let project = kernel(&[]);
    // It leaves a mark in the machine's CMOS, which a reset keeps, and faults only where it finds none.
    let once = b"\xb0\x48\xe6\x70\xe4\x71\x3c\x5a\x74\x12\xb0\x48\xe6\x70\xb0\x5a\xe6\x71\
                 \xfa\x2e\x0f\x01\x1e\x00\x7d\xcc\x90\x90";
    let printer = b"\xba\xf8\x03\xb0\x41\xee\xb0\x10\xe6\xf4";
    let machine = "$(filter-out -no-reboot,$(MACHINE)) -drive file=disk,format=raw -serial file:log";
    project.write("disk", crate::support::sector(&[&once[..], printer].concat()));
    add_test(&project, "boot", &format!("@timeout 120 {machine}; test $$? -eq 33\n\t@grep -q ready log"));
    shows(&failing(&project, &[]), "one-fault", "the guest reset the machine");
}
