//! `bootproof mutate` on files and on a Makefile's proofs.

use crate::support::{Project, expect};

const SOUND: &str = "exit-status 1\nrequire kernel regex '^up [0-9]+$'\nforbid kernel text 'panic'\n";

#[test]
fn files_need_no_makefile() {
    let project = Project::empty();
    project
        .write("a.markers", SOUND)
        .write("b.markers", format!("{SOUND}count-ge-0 kernel text 'x'\n"))
        .write("plain", SOUND);
    project.bootproof(&["mutate", "a.markers", "plain"]).is(expect![[r#"
            status 0
            mutate: 2 sets, 6 assertions, 18 mutants; 0 failures, 0 warnings, 0 outside the gate
        "#]]);
    project.bootproof(&["mutate", "*.markers"]).is(expect![[r#"
            status 1
            mutate: 2 sets, 7 assertions, 19 mutants; 1 failure, 0 warnings, 0 outside the gate
            --- stderr
            error: b.markers:4: `count-ge-0 kernel text 'x'` cannot fail: every count is at least 0
            help: raise the count, or delete the line
        "#]]);
    project.bootproof(&["mutate", "c.markers", "b.markers"]).is(expect![[r#"
            status 2
            mutate: 2 sets, 4 assertions, 10 mutants; 2 failures, 0 warnings, 0 outside the gate
            --- stderr
            error: b.markers:4: `count-ge-0 kernel text 'x'` cannot fail: every count is at least 0
            help: raise the count, or delete the line
            error: cannot read c.markers: No such file or directory (os error 2)
        "#]]);
}

#[test]
fn shards_share_the_sets_out() {
    let project = Project::empty();
    project.write("a.markers", SOUND).write("b.markers", "require kernel text ''").write("c.markers", SOUND);
    project.bootproof(&["mutate", "--shard", "1/2", "c.markers", "b.markers", "a.markers"]).is(expect![[
        r#"
            status 0
            mutate: 2 sets, 6 assertions, 18 mutants; 0 failures, 0 warnings, 0 outside the gate
        "#
    ]]);
    project.bootproof(&["mutate", "--shard", "2/2", "*.markers"]).is(expect![[r#"
        status 1
        mutate: 1 set, 2 assertions, 5 mutants; 1 failure, 0 warnings, 0 outside the gate
        --- stderr
        error: b.markers:1: `require kernel text ''` cannot fail: any line satisfies it
        help: make the pattern need some text, or use `require-file`
    "#]]);
    project.bootproof(&["mutate", "--shard", "4/4", "*.markers"]).is(expect![[r#"
        status 1
        --- stderr
        error: this shard has no marker set
        help: use no more shards than sets
    "#]]);
}

#[test]
fn finding_no_set_fails() {
    Project::empty().bootproof(&["mutate"]).exits(1).says("no marker set");
    Project::new("all:\n\ttrue\n").bootproof(&["mutate"]).exits(1).says("no marker set");
}

#[test]
fn the_suite_passes_and_its_harnesses_and_stray_files_are_listed() {
    let project = Project::suite(8);
    project.bootproof(&["mutate"]).is(expect![[r#"
            status 0
            outside the gate: test-script-007 is judged by the hand-written tools/qemu-script-007-smoke.sh
            mutate: 7 sets, 81 assertions, 236 mutants; 0 failures, 0 warnings, 1 outside the gate
        "#]]);
    project.write("tools/proofs/old.markers", SOUND).write("proofs/typo.markers", SOUND);
    project.bootproof(&["mutate"]).is(expect![[r#"
            status 0
            outside the gate: test-script-007 is judged by the hand-written tools/qemu-script-007-smoke.sh
            mutate: 7 sets, 81 assertions, 236 mutants; 0 failures, 2 warnings, 1 outside the gate
            --- stderr
            warning: proofs/typo.markers: no proof uses this marker file
            warning: tools/proofs/old.markers: no proof uses this marker file
        "#]]);

    project.edit("tools/proofs/qemu-net-001-smoke.markers", "text-i 'panic'", "text-i 'BOOT'");
    project
        .bootproof(&["mutate"]).is(expect![[r#"
            status 1
            outside the gate: test-script-007 is judged by the hand-written tools/qemu-script-007-smoke.sh
            mutate: 7 sets, 81 assertions, 201 mutants; 1 failure, 2 warnings, 1 outside the gate
            --- stderr
            warning: proofs/typo.markers: no proof uses this marker file
            warning: tools/proofs/old.markers: no proof uses this marker file
            error: tools/proofs/qemu-net-001-smoke.markers:5: `require kernel text '[boot] guest started'` cannot hold, so nothing can satisfy the set: every line that was tried for it breaks tools/proofs/qemu-net-001-smoke.markers:15
            help: if a real boot can print such a line, give it as `witness 'LINE'`
        "#]]);
    project.bootproof(&["mutate", "test-plain-*"]).is(expect![[r#"
        status 0
        mutate: 1 set, 11 assertions, 32 mutants; 0 failures, 0 warnings, 0 outside the gate
    "#]]);
}

#[test]
fn a_lifted_assertion_is_named_by_its_makefile_line() {
    let project = Project::new(
        "WANTED = ok\ntest:\n\ttimeout 5 qemu-system-x86_64 -kernel k -serial file:log\n\tgrep -q boot log\n\tgrep -q '$(WANTED)' log\n",
    );
    project.bootproof(&["mutate"]).is(expect![[r#"
        status 0
        mutate: 1 set, 3 assertions, 9 mutants; 0 failures, 1 warning, 0 outside the gate
        --- stderr
        warning: Makefile:4: the set would pass on the output of SeaBIOS and iPXE alone, with status 0
        help: `require` a line that only your kernel prints
    "#]]);
    project.bootproof(&["mutate", "WANTED=x*"]).is(expect![[r#"
        status 1
        mutate: 1 set, 3 assertions, 9 mutants; 1 failure, 1 warning, 0 outside the gate
        --- stderr
        error: Makefile:5: `require kernel basic 'x*'` cannot fail: any line satisfies it
        help: make the pattern need some text, or use `require-file`
        warning: Makefile:5: `require kernel basic 'x*'` is implied by Makefile:4
    "#]]);
}

#[test]
fn an_included_file_is_gated_with_its_set_and_is_not_unused() {
    let project = Project::new("qemu:\n\tqemu-system-x86_64 -kernel k -serial stdio\n");
    project
        .write("proofs/qemu.markers", format!("{SOUND}include 'then.markers'\n"))
        .write("proofs/then.markers", "then kernel text 'ready'\n");
    project.bootproof(&["mutate"]).is(expect![[r#"
        status 0
        mutate: 1 set, 4 assertions, 13 mutants; 0 failures, 0 warnings, 0 outside the gate
    "#]]);
    project.bootproof(&["mutate", "proofs/*.markers"]).is(expect![[r#"
        status 0
        mutate: 1 set, 4 assertions, 13 mutants; 0 failures, 0 warnings, 0 outside the gate
    "#]]);
    project.bootproof(&["list"]).is(expect![[r#"
        status 0
        proof      qemu  proofs/qemu.markers
        1 proof, 0 skipped
    "#]]);

    project.write("proofs/then.markers", "\ncount-ge-0 kernel text 'x'\n");
    project.bootproof(&["mutate"]).is(expect![[r#"
        status 1
        mutate: 1 set, 4 assertions, 10 mutants; 1 failure, 0 warnings, 0 outside the gate
        --- stderr
        error: proofs/then.markers:2: `count-ge-0 kernel text 'x'` cannot fail: every count is at least 0
        help: raise the count, or delete the line
    "#]]);
    project.write("proofs/qemu.markers", SOUND);
    project.bootproof(&["mutate"]).is(expect![[r#"
        status 0
        mutate: 1 set, 3 assertions, 9 mutants; 0 failures, 1 warning, 0 outside the gate
        --- stderr
        warning: proofs/then.markers: no proof uses this marker file
    "#]]);
    project.bootproof(&["list"]).is(expect![[r#"
        status 0
        proof      qemu  proofs/qemu.markers
        1 proof, 0 skipped
        --- stderr
        warning: proofs/then.markers: no proof uses this marker file
    "#]]);
}

#[test]
fn a_set_that_needs_nothing_of_the_kernel_gets_a_warning() {
    let project = Project::empty();
    project
        .write("echo.markers", "require kernel text '$ '\nsend 'echo PASS'\nrequire kernel text 'PASS'\n")
        .write("bios.markers", "require kernel text 'Booting'\nstop-after 1\n");
    project
        .bootproof(&["mutate", "*.markers"]).is(expect![[r#"
            status 0
            mutate: 2 sets, 5 assertions, 15 mutants; 0 failures, 2 warnings, 0 outside the gate
            --- stderr
            warning: bios.markers:1: the set would pass on the output of SeaBIOS alone, with status 124
            help: `require` a line that only your kernel prints
            warning: echo.markers:3: `require kernel text 'PASS'` can be met by the echo of what echo.markers:2 types
            help: match something that the command prints, and that is not in the command itself
        "#]]);
}
