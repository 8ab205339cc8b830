//! Finding a guest's ELF file, and doing without one.

use expect_test::expect;

use super::{X86, add_proof, add_rule, told_by_run};
use crate::support::Project;

/// `test-halt` boots a copy of the kernel that has no symbols. The original is `build/full`, if `keep` makes that.
fn stripped(keep: &str) -> Project {
    let project = X86.project(&[]);
    add_rule(&project, &format!("image: halt.elf\n\t@mkdir -p build; strip $< -o $@; {keep}; rm $<"));
    add_proof(&project, "halt", "image", "-kernel image");
    project
}

#[test]
fn a_kernel_in_an_iso_is_found_by_its_code() {
    let project = Project::fixture("x86");
    let source = project
        .read("kernel/kernel.c")
        .replace("    u32 found = 0;", "    for (;;) __asm__(\"cli; hlt\");\n    u32 found = 0;");
    let told = told_by_run(project.write("kernel/kernel.c", source), &["test-primes", "HAVE_KVM=no"]);
    expect![[r#"
        test-primes: the guest halted with its interrupts off, so it was not waited for; it stopped in `primes` at kernel/kernel.c:82 (2 of 3 assertions failed)
          the processor was halted in `primes` at kernel/kernel.c:82
              82 | for (;;) __asm__("cli; hlt");
            called from `execute` at kernel/kernel.c:121
            called from `start` at kernel/kernel.c:130
            called from `flat` at kernel/entry.S:13
    "#]].assert_eq(&told);
}

#[test]
fn a_kernel_that_exists_only_in_the_view_is_found() {
    let project = X86.project(&[]);
    let script = "#!/bin/sh\nmake -s halt.elf && timeout 5 $BOOT -kernel halt.elf 2>/dev/null\n";
    add_rule(project.write_script("boot.sh", script), "export BOOT\ntest-own:\n\t@./boot.sh");
    expect![[r#"
        test-own: the test failed after the line `booting`; it gave up in `kernel_main` at kernel.c:62 (make exited with status 2)
          the guest had been silent for N s
          the processor was halted in `halt` at machine.h:7
              7 | APART void halt(void) { __asm__ volatile("1: cli; hlt; jmp 1b"); }
            called from `kernel_main` at kernel.c:62
              62 | BUG();
            called from `_start`
    "#]].assert_eq(&told_by_run(&project, &["test-own"]));
    assert!(!project.path("halt.elf").exists());
}

#[test]
fn a_symbol_table_gives_the_function() {
    expect![[r#"
        test-halt: the guest halted with its interrupts off, so it was not waited for; it gave up in `kernel_main` (2 of 2 assertions failed)
          the processor was halted in `halt`
            called from `kernel_main`
            called from `_start`
          help: for source lines, build halt.elf with -g, and do not strip or compress that
    "#]].assert_eq(&told_by_run(&X86.project(&["halt"]), &["DEBUG="]));
}

#[test]
fn the_setting_names_a_file_that_nothing_leads_to() {
    let project = stripped("objcopy --only-keep-debug $< build/full");
    expect![[r#"
        test-halt: the guest halted with its interrupts off, so it was not waited for (2 of 2 assertions failed)
          the processor was halted at ADDRESS
          help: for source lines, build image with -g, and do not strip or compress that
    "#]].assert_eq(&told_by_run(&project, &[]));
    let with = |symbols: &str| {
        told_by_run(
            project.write("bootproof.toml", format!("[targets.\"*\"]\nsymbols = [\"{symbols}\"]\n")),
            &[],
        )
    };
    expect![[r#"
        test-halt: the guest halted with its interrupts off, so it was not waited for; it stopped in `halt` at machine.h:7 (2 of 2 assertions failed)
          the processor was halted in `halt` at machine.h:7
              7 | APART void halt(void) { __asm__ volatile("1: cli; hlt; jmp 1b"); }
    "#]].assert_eq(&with("build/f*"));
    expect![[r#"
        test-halt: the guest halted with its interrupts off, so it was not waited for (2 of 2 assertions failed)
          the processor was halted at ADDRESS
          help: `symbols` in bootproof.toml names no ELF file that can be read
    "#]].assert_eq(&with("absent"));
}

#[test]
fn a_broken_file_or_another_kernel_gives_no_line_and_changes_no_verdict() {
    let project = stripped(
        "head -c 3000 $< >build/cut; $(MAKE) -s spin.elf COMPILER='cc -m32 -fpatchable-function-entry=64'",
    );
    add_proof(&project, "pass", "pass.elf image", "-kernel pass.elf");
    project.write("bootproof.toml", "[targets.\"*\"]\nsymbols = [\"build/cut\", \"spin.elf\"]\n");
    expect![[r#"
        test-halt: the guest halted with its interrupts off, so it was not waited for (2 of 2 assertions failed)
          the processor was halted at ADDRESS
        test-pass: passed
    "#]].assert_eq(&told_by_run(&project, &[]));
}
