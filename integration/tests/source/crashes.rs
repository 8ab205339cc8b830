//! The addresses that a guest prints as it crashes.

use expect_test::expect;
use needs::needs;

use super::{CORTEX_M, RISCV, X86, add_rule, told_by_run};
use crate::support::Project;

#[test]
fn a_counter_and_a_backtrace_reach_every_report() {
    let mut project = X86.project(&["report"]);
    expect![[r#"
        test-report: the guest never printed 'all done'; it crashed in `divide` at kernel.c:30 (`require kernel basic 'all done'` failed)
          `pc=ADDRESS` is in `divide` at kernel.c:30
              30 | steps = 100 / zero;
          the guest's backtrace begins in `kernel_main` at kernel.c:62
              62 | BUG();
    "#]].assert_eq(&told_by_run(&project, &[]));
    project.environment.insert("GITHUB_ACTIONS".into(), "true".into());
    let output = project.bootproof(&["run", "--json", "--html=page.html", "--junit=junit.xml"]).exits(1);
    let failure = &output.json()["results"][0]["failure"];
    expect![[r#"
        {"file":"kernel.c","function":"divide","line":30}
        [{"file":"kernel.c","function":"divide","line":30},{"file":"kernel.c","function":"kernel_main","line":62}]"#]].assert_eq(&format!("{}\n{}", failure["location"], failure["frames"]));
    assert!(output.text().contains("::error file=kernel.c,line=30,title=test-report failed::"));
    for report in ["page.html", "junit.xml"] {
        assert!(project.read(report).contains("30 | steps = 100 / zero;"), "{report}");
    }
}

#[needs("command -v arm-none-eabi-gcc", "command -v riscv64-unknown-elf-gcc")]
#[test]
fn on_thumb_and_riscv() {
    let first_lines =
        |project: Project| String::from_iter(told_by_run(&project, &[]).split_inclusive('\n').take(5));
    let told = first_lines(CORTEX_M.project(&["report"]));
    expect![[r#"
        test-report: the guest hung until its timeout; it crashed in `divide` at kernel.c:30 (2 of 2 assertions failed, and the boot timed out)
          `pc=ADDRESS` is in `divide` at kernel.c:30
              30 | steps = 100 / zero;
          the guest's backtrace begins in `kernel_main` at kernel.c:62
              62 | BUG();
    "#]].assert_eq(&told);
    assert_eq!(first_lines(RISCV.project(&["report"])), told);
}

#[test]
fn a_panic_without_an_address_is_traced_to_its_caller() {
    let project = X86.project(&[]);
    add_rule(&project, "qemu: give_up.elf\n\t$(BOOT) -kernel $<");
    project.write("proofs/qemu.markers", "require kernel text 'all done'\nforbid kernel text 'PANIC'\n");
    expect![[r#"
        qemu: the guest printed `PANIC: out of luck`; it gave up in `give_up` at kernel.c:39 (2 of 3 assertions failed, so the boot was ended early)
          the processor was busy in `panic` at kernel.c:35
              35 | __asm__ volatile(SPIN);
            called from `give_up` at kernel.c:39
              39 | panic();
            called from `kernel_main` at kernel.c:62
            called from `_start`
    "#]].assert_eq(&told_by_run(&project, &[]));
}

/// The guest is a script here, and the files are built as Linux builds its own.
#[test]
fn an_oops_of_linux_is_resolved_by_name() {
    let project =
        Project::new("test-oops: oops\n\t@./qemu-system-x86_64 -serial stdio >log\n\t@! grep -q BUG log\n");
    let function = |name: &str| format!("void {name}(void) {{\n    *(volatile int *)0 = 1;\n}}\n");
    let in_init = "__attribute__((section(\".init.text\")))\n";
    project.write("main.c", function("do_one_initcall") + &function("_start"));
    project.write("drivers/disk.c", function("disk_read") + in_init + &function("disk_init"));
    add_rule(
        &project,
        "vmlinux: main.c\n\tcc -g -nostdlib -static $< -o $@\n%/my-disk.ko: %/disk.c\n\tcc -g -c $< -o $@",
    );
    let script = "#!/bin/sh\nsize() { nm -S $1 | awk -v name=$2 '$4 == name { sub(/^0*/, \"\", $2); print $2 }'; }\n\
                  echo 'BUG: kernel NULL pointer dereference, address: 0000000000000000'\n\
                  echo \"RIP: 0010:disk_init+0x9/0x$(size drivers/my-disk.ko disk_init) [my_disk]\"\n\
                  printf 'Call Trace:\\n <TASK>\\n ? stale+0x1/0x10\\n'\n\
                  echo \" disk_read+0xa/0x$(size drivers/my-disk.ko disk_read) [my_disk]\"\n\
                  echo \" do_one_initcall+0xa/0x$(size vmlinux do_one_initcall)\"\n\
                  echo ' _start+0xa/0x999'\n";
    project.write_script("oops.sh", script).write_script("qemu-system-x86_64", "#!/bin/sh\ncat oops\n");
    add_rule(&project, "oops: vmlinux drivers/my-disk.ko\n\t./oops.sh >$@");
    let told = told_by_run(&project, &[]);
    expect![[r#"
        test-oops: the guest printed `BUG: kernel NULL pointer dereference, address: 0000000000000000`; it crashed in `disk_init` at drivers/disk.c:6 (`forbid kernel basic 'BUG'` failed)
          `disk_init+0x9/SIZE [my_disk]` is in `disk_init` at drivers/disk.c:6
              6 | *(volatile int *)0 = 1;
          the guest's backtrace begins in `disk_read` at drivers/disk.c:2
              2 | *(volatile int *)0 = 1;
            called from `do_one_initcall` at main.c:2
            called from `_start`
    "#]].assert_eq(&regex::Regex::new("/0x[0-9a-f]+").unwrap().replace(&told, "/SIZE"));
}

#[test]
fn an_oops_in_a_header_is_told_by_its_first_line_and_the_modules_own_frame() {
    let project = Project::new(
        "test-oops: root/disk.ko\n\t@./qemu-system-x86_64 -serial stdio >log\n\
         root/disk.ko: disk.ko\n\tmkdir root; cp $< $@\n\
         disk.ko: disk.c\n\tcc -g -O1 -I$(HEADERS) -c $< -o $@\n",
    );
    // A hidden folder beside the project is a toolchain's.
    let headers = tempfile::Builder::new().prefix(".headers").tempdir_in("/var/tmp").unwrap();
    std::fs::write(
        headers.path().join("poke.h"),
        "static inline void poke(void) { *(volatile int *)8 = 1; }\n",
    )
    .unwrap();
    project.write("disk.c", "#include <poke.h>\nvoid disk_read(void) {\n    poke();\n}\n");
    let log = "BUG: bad access\nRIP: 0010:disk_read+0x0/0x40 [disk]\nKernel panic\n";
    project.write("oops", log).write_script("qemu-system-x86_64", "#!/bin/sh\ncat oops\n");
    project.write("proofs/test-oops.markers", "forbid kernel text 'panic'\nforbid kernel text 'BUG'\n");
    let folder = headers.path().display().to_string();
    expect![[r#"
        test-oops: the guest printed `BUG: bad access`; it crashed in `disk_read` at disk.c:3 (2 of 3 assertions failed)
          `disk_read+0x0/0x40 [disk]` is in `poke` at HEADERS/poke.h:1
            called from `disk_read` at disk.c:3
              3 | poke();
    "#]]
        .assert_eq(&told_by_run(&project, &[&format!("HEADERS={folder}")]).replace(&folder, "HEADERS"));
}
