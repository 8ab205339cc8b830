//! `use`, on samples in the format of each piece of software.

use super::{Saved, set};
use crate::markers::{MarkerSet, Matching};

/// Each set, with a whole report, its cases, and a change that makes a test fail.
const REPORTS: &[(&str, &str, &str, (&str, &str))] = &[
    (
        "unity",
        "t/ring.c:10:test_push:PASS\nt/ring.c:20:test_wrap:IGNORE: later\nTEST(ring, pop) PASS\n\n-----------------------\n\
         3 Tests 0 Failures 1 Ignored \nOK\n",
        "test_push Passed, test_wrap Skipped, TEST(ring, pop) Passed",
        (":PASS", ":FAIL: Expected 1 Was 2"),
    ),
    (
        "gtest",
        "[==========] Running 2 tests from 1 test suite.\n[ RUN      ] Ring.Push\n[       OK ] Ring.Push (0 ms)\n\
         [ RUN      ] Sizes/Ring.Wrap/0\n[  SKIPPED ] Sizes/Ring.Wrap/0 (0 ms)\n\
         [==========] 2 tests from 1 test suite ran. (0 ms total)\n[  PASSED  ] 1 test.\n\
         [  SKIPPED ] 1 test, listed below:\n[  SKIPPED ] Sizes/Ring.Wrap/0\n",
        "Ring.Push Passed, Sizes/Ring.Wrap/0 Skipped",
        ("[       OK ]", "[  FAILED  ]"),
    ),
    (
        "ztest",
        "Running TESTSUITE ring\nSTART - test_push\n PASS - test_push in 0.001 seconds\nSTART - test_wrap\n \
         SKIP - test_wrap in 0.000 seconds\nTESTSUITE ring succeeded\n\
         SUITE PASS - 100.00% [ring]: pass = 1, fail = 0, skip = 1, total = 2 duration = 0.001 seconds\n \
         - PASS - [ring.test_push] duration = 0.001 seconds\nPROJECT EXECUTION SUCCESSFUL\n",
        "test_push Passed, test_wrap Skipped",
        (" PASS - test", " FAIL - test"),
    ),
    (
        "rust-test",
        "running 3 tests\ntest ring::push ... ok\ntest ring::pop ... some output\nok\ntest ring::wrap ... ignored, later\n\n\
         test result: ok. 2 passed; 0 failed; 1 ignored; 0 measured; 0 filtered out; finished in 0.00s\n",
        "ring::push Passed, ring::pop Passed, ring::wrap Skipped",
        ("... ok", "... FAILED"),
    ),
    (
        "kselftest",
        "TAP version 13\n1..2\n# timeout set to 45\n# selftests: ring: push\n# TAP version 13\n# 1..1\n# ok 1 once\n\
         # # Totals: pass:1 fail:0 xfail:0 xpass:0 skip:0 error:0\nok 1 selftests: ring: push\nok 2 selftests: ring: wrap # SKIP\n",
        "selftests: ring: push/once Passed, selftests: ring: wrap Skipped",
        ("# ok 1", "# not ok 1"),
    ),
];

#[test]
fn a_report_passes_whole_and_fails_with_a_failed_test_or_when_it_is_cut() {
    for (name, report, cases, (good, bad)) in REPORTS {
        let markers = format!("use {name}");
        let judgement = Saved::kernel(report.replace('\n', "\r\n")).judge(&markers, 0);
        let found = judgement.cases.iter().map(|case| format!("{} {:?}", case.name, case.verdict));
        assert_eq!((judgement.describe(), &*Vec::from_iter(found).join(", ")), (vec![], *cases));
        assert!(Saved::kernel(report.replace(good, bad)).judge(&markers, 0).cases[0].failed(), "{name}");
        let summary = ["3 Tests", "[  PASSED", "PROJECT", "test result", "ok 2"]
            .iter()
            .find_map(|word| report.find(word));
        for cut in (0..=summary.unwrap()).filter(|cut| report[..*cut].ends_with('\n')) {
            assert!(!Saved::kernel(&report[..cut]).passes(&markers), "{name}: {}", &report[..cut]);
            assert!(
                !Saved::kernel(format!("{report}{}", &report[..cut])).passes(&markers) || *name == "ztest",
                "{name}: {cut}"
            );
        }
    }
}

const CRASHES: &[(&str, &[&str], &[&str])] = &[
    (
        "linux",
        &[
            "Kernel panic - not syncing: Attempted to kill init! exitcode=0x00000100",
            "Oops: 0002 [#1] PREEMPT SMP NOPTI",
            "general protection fault, probably for non-canonical address 0xdead000000000100: 0000 [#1] SMP",
            "Internal error: Oops - BUG: 00000000f2000800 [#1] PREEMPT SMP",
            "Oops - load access fault [#1]",
            "Unable to handle kernel NULL pointer dereference at virtual address 0000000000000008",
            "kernel BUG at drivers/ring.c:12!",
            "WARNING: CPU: 0 PID: 71 at drivers/ring.c:12 ring_push+0x5/0x10 [ring]",
            "WARNING: drivers/ring.c:12 at ring_push+0x5/0x10, CPU#0: insmod/71",
            "WARNING: possible circular locking dependency detected",
            "WARNING: suspicious RCU usage",
            "watchdog: BUG: soft lockup - CPU#0 stuck for 22s! [insmod:71]",
            "NMI watchdog: Watchdog detected hard LOCKUP on cpu 1",
            "rcu: INFO: rcu_preempt self-detected stall on CPU",
            "rcu: INFO: rcu_sched detected stalls on CPUs/tasks:",
            "INFO: task sync:71 blocked for more than 120 seconds.",
            "BUG: KASAN: slab-out-of-bounds in ring_push+0x5/0x10",
            "BUG: KCSAN: data-race in ring_push / ring_pop",
            "BUG: KFENCE: use-after-free read in ring_pop+0x5/0x10",
            "BUG kmalloc-64 (Not tainted): Redzone overwritten",
            "UBSAN: shift-out-of-bounds in drivers/ring.c:12:3",
            "kmemleak: 2 new suspected memory leaks (see /sys/kernel/debug/kmemleak)",
        ],
        &[
            "Linux version 6.1.0 (builder@host) #1 SMP PREEMPT_DYNAMIC",
            "Kernel command line: console=ttyS0 panic=-1 oops=panic",
            "Spectre V2 : WARNING: Unprivileged eBPF is enabled with eIBRS on",
            "[Firmware Bug]: TSC doesn't count with P0 frequency!",
            "DEBUG: ring is ready",
            "kfence: initialized - using 2097152 bytes for 255 objects",
        ],
    ),
    (
        "zephyr",
        &[
            "E: >>> ZEPHYR FATAL ERROR 2: Stack overflow on CPU 0",
            "ASSERTION FAIL [size > 0] @ src/ring.c:12",
            "<err> os: ***** USAGE FAULT *****",
            "E: Halting system",
        ],
        &["*** Booting Zephyr OS build v3.7.0 ***"],
    ),
    (
        "rust-panic",
        &[
            "panicked at src/ring.rs:12:5:",
            "thread 'main' panicked at 'full', src/ring.rs:12:5",
            "memory allocation of 64 bytes failed",
        ],
        &["panic handler installed"],
    ),
];

#[test]
fn each_crash_fails_and_no_line_of_a_healthy_boot_does() {
    for (name, crashes, healthy) in CRASHES {
        let judge =
            |line| Saved::kernel(format!("[    1.000000] {line}\r\n")).judge(&format!("use {name}"), 0);
        crashes.iter().for_each(|line| assert!(!judge(line).passed(), "{line}"));
        healthy.iter().for_each(|line| assert_eq!(judge(line).describe(), [""; 0]));
    }
}

#[test]
fn a_healthy_line_that_is_a_sign_in_another_letter_case_gets_no_warning() {
    let boot = Saved::kernel("[    0.044000] ..MP-BIOS bug: 8254 timer not connected to IO-APIC\r\n");
    assert_eq!(boot.judge("use linux", 0).warnings, [""; 0]);
    assert_eq!(boot.judge("forbid any text 'BUG: '", 0).warnings.len(), 1);
}

#[test]
fn every_built_in_set_passes_the_gate_without_a_warning() {
    for name in REPORTS.iter().map(|report| report.0).chain(CRASHES.iter().map(|crash| crash.0)) {
        let markers = format!("use {name}\nrequire kernel text 'my kernel'\nstop-after 1");
        let audit = set(&markers).audit(&Matching::default()).unwrap();
        assert_eq!(
            Vec::from_iter(audit.failures.iter().chain(&audit.warnings).map(|remark| &remark.message)),
            [""; 0]
        );
    }
}

#[test]
fn the_stored_text_holds_the_lines_and_a_failure_names_the_use() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "\u{feff}use  rust-panic\r\nuse rust-panic\r\nrequire kernel text 'up'").unwrap();
    let (text, _) = MarkerSet::expand("".as_ref(), file.path()).unwrap();
    let lines = include_str!("../../../profiles/rust-panic.markers");
    assert_eq!(
        text,
        format!(
            "begin-use rust-panic\n{lines}end-use\nbegin-use rust-panic\nend-use\nrequire kernel text 'up'"
        )
    );
    let findings = Saved::kernel("memory allocation of 8 bytes failed").judge(&text, 0).assertions;
    assert_eq!(
        Vec::from_iter(findings.iter().filter(|finding| !finding.held).map(|finding| finding.location.line)),
        [1, 3]
    );
}
