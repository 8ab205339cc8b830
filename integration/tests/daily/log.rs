//! `bootproof log`, and the link to the latest evidence.

use super::{FAILS, PASSES, kernel, script, steady};
use crate::support::expect;

#[test]
fn it_prints_the_last_boot_and_how_that_differs_from_the_last_pass() {
    let project = kernel(&[("boot", FAILS)]);
    let (log, diff) = (["log", "test-boot"], ["log", "test-boot", "--diff"]);
    project.bootproof(&log).is(expect![[r#"
        status 2
        --- stderr
        error: `test-boot` has not been run here
        help: run it first: `bootproof run test-boot`
    "#]]);
    project.bootproof(&["run"]).exits(1);
    project.bootproof(&["log", "test-boat"]).is(expect![[r#"
        status 2
        --- stderr
        error: `test-boat` has not been run here
        help: did you mean `test-boot`?
    "#]]);
    project.bootproof(&diff).is(expect![[r#"
        status 2
        --- stderr
        error: `test-boot` has not passed here yet, so there is nothing to compare with
        help: leave out --diff
    "#]]);

    project.write("boot.txt", "[0.11] heap at 0xc0001000\n12 pages\nall done\n").bootproof(&["run"]).passes();
    let same = "the last boot printed the same as the last pass, but for timestamps and addresses\n";
    assert_eq!(project.bootproof(&diff).passes().text(), same);

    let broken = "[0.27] heap at 0xc0420000\n\x1b[1m0 pages\x1b[0m\r\n";
    project.write("boot.txt", broken).bootproof(&["run"]).exits(1);
    assert_eq!(project.bootproof(&log).passes().text(), broken);
    assert_eq!(project.read(".bootproof/evidence/latest/logs/test-boot.kernel.log"), broken);
    assert_eq!(
        project.bootproof(&diff).passes().text(),
        "--- last pass\n+++ last boot\n@@ -1,3 +1,2 @@\n <time> heap at <address>\n-12 pages\n-all done\n+0 pages\n"
    );

    project.write("kernel.c", "#error unfinished\n").bootproof(&["run"]).exits(1);
    for arguments in [&log[..], &diff] {
        let output =
            project.bootproof(arguments).passes().says_line("kernel.c:1:2: error: #error unfinished");
        assert_eq!(output.stderr, "no boot of test-boot left a log; this is what make printed\n");
    }
}

#[test]
fn it_prints_the_complaint_of_a_qemu_that_did_not_start() {
    let project = kernel(&[("boot", PASSES)]);
    project.edit("Makefile", "-kernel kernel.elf", "-kernel absent.elf");
    project.bootproof(&["run"]).exits(1);
    project.bootproof(&["log", "test-boot"]).is(expect![[r#"
        status 0
        qemu: could not open kernel file 'absent.elf': No such file or directory
        make: *** [Makefile:13: test-boot] Error 1
        --- stderr
        no boot of test-boot left a log; this is what make printed
    "#]]);
    project.write("proofs/test-boot.markers", "exit-status 33\n").bootproof(&["run"]).exits(1);
    project.bootproof(&["log", "test-boot"]).is(expect![[r#"
        status 0
        qemu: could not open kernel file 'absent.elf': No such file or directory
        make: *** [Makefile:13: test-boot] Error 1
        --- stderr
        no boot of test-boot left a log; this is what make printed
    "#]]);
}

#[test]
fn it_prints_each_boot_of_a_script_and_then_the_scripts_own_output() {
    let project = script(&[PASSES, PASSES]);
    project.bootproof(&["run"]).passes();
    project.write("2.txt", "booting\nlogin: ").bootproof(&["run"]).exits(1);
    assert_eq!(
        steady(&project.bootproof(&["log", "test-script"]).passes()),
        "==> boot 1: <qemu> -initrd 1.txt -serial file:log\nbooting\nall done\n\
         ==> boot 2: <qemu> -initrd 2.txt -serial file:log\nbooting\nlogin: \n\
         ==> the test's own output\nFAIL: 2.txt never finished\nmake: *** [Makefile:13: test-script] Error 1\n"
    );
    assert_eq!(
        project.bootproof(&["log", "test-script", "--diff"]).passes().text(),
        "--- last pass\n+++ last boot\n@@ -3,4 +3,4 @@\n all done\n ==> boot 2\n booting\n-all done\n+login: \n"
    );
}

#[test]
fn what_differs_between_two_passes_is_left_out() {
    let project = kernel(&[]);
    super::add_test(&project, "boot", "$(call prove,boot)");
    for (text, status) in
        [("seed 17\nhart 1\nall done\n", 0), ("seed 42\nall done\n", 0), ("seed 5\nhart 1\noops\n", 1)]
    {
        project.write("boot.txt", text).bootproof(&["run"]).exits(status);
    }
    assert_eq!(
        project.bootproof(&["log", "test-boot", "--diff"]).whole(),
        "status 0\n--- last pass\n+++ last boot\n@@ -1,2 +1,2 @@\n seed <varies>\n-all done\n+oops\n"
    );
}
