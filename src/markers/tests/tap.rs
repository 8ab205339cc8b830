//! TAP and KTAP as kernels print them.

use super::watching::Running;
use super::{Saved, cases, jumble, set};
use crate::markers::cases::CaseReader;
use crate::markers::{Cue, Judgement, Log, Matching};

const TAP: &str = "cases kernel tap";
const NESTED: &str = "\
KTAP version 1
1..2
  KTAP version 1
  # Subtest: mm
  1..2
  ok 1 map
    KTAP version 1
    # Subtest: sizes
    ok 1 4 KiB
    # expected 1, got 0
    not ok 2 2 MiB
  not ok 2 sizes
not ok 1 mm
ok 2 net # SKIP no card
";

#[track_caller]
fn reads(log: &str, passes: bool, cases: &str) {
    let saved = Saved::kernel(log);
    assert_eq!((saved.passes(TAP), saved.cases(TAP).as_str()), (passes, cases), "{log}");
}

#[test]
fn nested_cases_have_their_parents_names_and_their_own_lines() {
    let expected =
        "mm/map Passed 6-6, mm/sizes/4 KiB Passed 8-9, mm/sizes/2 MiB Failed 10-11, net Skipped 14-14";
    for prefix in
        ["", "[    0.120000] ", "<6>[ 1.5][  T1] ", "12:00:01.5 ", "2026-01-02T03:04:05Z ", "\x1b[32m"]
    {
        for end in ["\n", "\r\n"] {
            reads(&String::from_iter(NESTED.lines().flat_map(|line| [prefix, line, end])), false, expected);
        }
    }
    let description = Saved::kernel(NESTED).judge(TAP, 0).describe();
    assert_eq!(
        description,
        ["set:1: cases kernel tap", "  case `mm/sizes/2 MiB` failed, on kernel log lines 10-11"]
    );
}

#[test]
fn whole_reports_pass() {
    for (log, cases) in [
        ("ok 1 - a\nok 2\n1..2", "a Passed 1-1, 2 Passed 2-2"),
        ("1..2\nok\nok b\n", "1 Passed 2-2, b Passed 3-3"),
        ("1..2\nok 2 b\nok 1 b\n", "b Passed 2-2, b (2) Passed 3-3"),
        ("ok\nfirmware..TAP version 13\n1..1\nokay\nok 1 a\nok then\n", "a Passed 4-5"),
        ("Booting from ROM..1..1\n\0ok 1 a # took 2 s\n", "a Passed 2-2"),
        ("KTAP version 1\n1..1\nok\nok 1 a\n", "a Passed 3-4"),
        ("1..2\nnot ok 1 a # TODO later\nok 2 b # todo\n", "a Skipped 2-2, b Passed 3-3"),
        ("1..2\nnot ok 1 a # skip\nnot ok 2 # XFAIL\n", "a Skipped 2-2, 2 Skipped 3-3"),
        ("1..1\nok 1 bug #7 \\# SKIP\n", "bug #7 # SKIP Passed 2-2"),
        ("1..1\n  1..0\nok 1 a\n", "a Skipped 2-3"),
        ("  TAP version 13\n  1..1\n  ok 1 a\n", "a Passed 3-3"),
        ("1..0 # SKIP no disk\n", "all Skipped 1-1"),
        ("1..1\nok 1 a\n  ---\n  out: |\n    not ok 1\n  ...\n", "a Passed 2-2"),
        ("1..1\n# TAP version 13\n# 1..1\n# # ok 1 c\n# ok 1 b\nok 1 a\n", "a/b/c Passed 4-4"),
        ("1..1\n# 1..3\n# ok 1 b\nok 1 a # SKIP\n", "a/b Passed 3-3"),
        ("# not ok 1 before\n1..1\n# ok\nok 1 a\n# not ok 1 after\n", "a Passed 3-4"),
        ("1..1\nok 1 a \\\\ b # note # SKIP\n", "a \\ b Passed 2-2"),
        ("        ok 1 c\n        1..1\n    ok 1 b\n    1..1\nok 1 a\n1..1\n", "a/b/c Passed 1-1"),
        ("1..1\n# Subtest: a\n    not ok 1 b\n    1..1\nnot ok 1 # TODO\n", "a/b Skipped 3-3"),
        ("KTAP version 1\n1..1\nok 1 a\nKTAP version 1\n1..1\nok 1 b\n", "a Passed 3-3, b Passed 6-6"),
        ("ok 1 a\n1..1\nok 1 b\n1..1\n", "a Passed 1-1, b Passed 3-3"),
    ] {
        reads(log, true, cases);
    }
}

#[test]
fn each_broken_report_fails_with_its_reason() {
    for (log, reason) in [
        ("booting\n", "the log has no TAP"),
        ("TAP version 14\n", "has no plan"),
        ("ok 1 a\n", "has no plan"),
        ("# Subtest: a\n    ok 1 b\n    1..1\npanic\n", "from line 2 on have no parent's result"),
        ("1..0\n", "the plan has no case"),
        ("1..3\nok 1 a\npanic\n", "case `2` failed, on kernel log line 3: it has no result"),
        ("1..3\nok 1 a\n", "line 1 plans 1..3, and 1 has a result"),
        ("1..1\nok 1 a\nok 2 b\n", "plans 1..1, and 2 have a result"),
        ("1..2\nok 1 a\nok 1 a\n", "line 3 gives case 1 a second result"),
        ("1..2\nok 1 a\nok 3 c\n", "case `2` failed"),
        ("1..99999999999999999999999\nok 1\n", "case `2` failed"),
        ("1..1\nok 1 a\n  Bail out! no disk\n", "gave up on line 3: Bail out! no disk"),
        ("1..1\nok 1 a # TIMEOUT 30 s\n", "case `a` failed, on kernel log line 2: TIMEOUT 30 s"),
        ("1..1\nnot ok 1 a # skipping is broken\n", "case `a` failed"),
        ("1..1\nnot ok 1 a # note # SKIP\n", "case `a` failed"),
        ("1..1\nnot ok 1 bug #7 # TODO\n", "case `bug #7` failed"),
        ("1..1\nnot ok 1 a \\# SKIP\n", "case `a # SKIP` failed"),
        ("1..1\n# not ok 1 b\nok 1 a\n", "case `a/b` failed"),
        ("1..1\n# 1..2\n# ok 1 b\nok 1 a\n", "case `a/2` failed"),
        ("1..1\n# Bail out! no disk\nok 1 a\n", "a program gave up on line 2"),
        ("1..1\nok 1 a\nnot ok\n", "case `2` failed"),
        ("1..1\n  1..1\n  not ok 1 b\nok 1 a\n", "case `a/b` failed"),
        ("1..1\n  1..1\n  ok 1 b\nnot ok 1 a\n", "case `a` failed, on kernel log lines 2-4"),
        ("1..1\n  1..2\n  ok 1 b\nok 1 a\n", "case `a/2` failed"),
        (
            "1..1\n\t# Subtest: mm\n\t1..2\n\tok 1 b\noops\nhalt\n",
            "case `mm/2` failed, on kernel log lines 5-6",
        ),
        ("1..1\nok 1 a\n  1..1\n  ok 1 b\n", "case `2` failed"),
        (
            "TAP version 13\n1..2\nok 1 a\nTAP version 13\n1..2\nok 1 a\nok 2 b\n",
            "line 2 plans 1..2, and 1 has",
        ),
        (&String::from_iter((0..40).map(|depth| " ".repeat(depth) + "1..1\n")), "32 levels"),
    ] {
        let judgement = Saved::kernel(log).judge(TAP, 0);
        let description = judgement.describe().join("\n");
        assert!(!judgement.passed() && description.contains(reason), "{log}\n{description}");
    }
    assert!(Saved::none().judge(TAP, 0).describe()[1].contains("the kernel log does not exist"));
}

#[test]
fn ktap_without_a_plan_passes_only_where_something_else_shows_its_end() {
    let (ktap, last) = ("up\nKTAP version 1\nok 1 a\ndone\n", "require kernel text 'done'");
    for (log, markers, status, passes) in [
        (ktap, last, 0, true),
        (ktap, "exit-status 33", 33, true),
        ("$ t\nKTAP version 1\nok 1 a\n$ ", "prompt '$ '\nrun 't'", 0, true),
        (ktap, "", 33, false),
        (ktap, "exit-status 0", 0, false),
        (ktap, "require kernel text 'up'", 0, false),
        (ktap, "require kernel text 'ok 1'", 0, false),
        (&format!("{ktap}ok 2 b\n"), last, 0, false),
        (&format!("KTAP version 1\nok 1 a\n{ktap}"), last, 0, false),
        (&ktap.replace("ok 1", "ok 2"), last, 0, false),
        (&ktap.replace("KTAP version 1", "TAP version 14"), last, 0, false),
    ] {
        assert_eq!(
            Saved::kernel(log).judge(&format!("{TAP}\n{markers}"), status).passed(),
            passes,
            "{log}{markers}"
        );
    }
    assert_eq!(Running::new(&format!("{TAP}\n{last}")).print(ktap), [Cue::Complete]);
    assert_eq!(Running::new(&format!("{TAP}\nrequire kernel text 'up'")).print(ktap), []);
}

#[test]
fn a_flood_of_cases_is_refused_and_a_long_line_is_clipped() {
    let flood = Saved::kernel(format!("1..100500\n{}", "ok\n".repeat(100_500))).judge(TAP, 0);
    assert!(flood.cases.len() < 100_010 && flood.describe().join("\n").contains("limit of 100000 cases"));
    let long = Saved::kernel(format!("1..1\nok 1 {}\n", "x".repeat(1 << 20))).judge(TAP, 0);
    assert!(long.passed() && long.cases[0].name.chars().count() == 201);
}

#[test]
fn cases_are_stored_only_where_there_are_some() {
    let old = r#"{"stalled":false,"assertions":[],"warnings":[]}"#;
    assert_eq!(serde_json::to_string(&serde_json::from_str::<Judgement>(old).unwrap()).unwrap(), old);
    let stored = serde_json::to_value(Saved::kernel(NESTED).judge(TAP, 0)).unwrap();
    let expected = r#"{"name":"net","verdict":"skipped","log":"kernel","first_line":14,"last_line":14,
                       "detail":"SKIP no card"}"#;
    assert_eq!(stored["cases"][3], serde_json::from_str::<serde_json::Value>(expected).unwrap());
}

#[test]
fn a_running_boot_is_complete_with_its_plan_and_doomed_by_a_bail_out() {
    let mut boot = Running::new(TAP);
    let (most, last) = NESTED.split_at(NESTED.len() - 5);
    assert_eq!(boot.print(most), []);
    assert_eq!(boot.print(last), [Cue::Complete]);
    assert_eq!(Running::new(TAP).print("    ok 1 inner\n    1..1\n"), []);
    assert_eq!(Running::new(TAP).print("1..2\nBail out!\n"), [Cue::Doomed]);
}

#[test]
fn any_jumble_reads_the_same_in_pieces_and_no_failure_is_lost() {
    let lines = [
        "1..1\n",
        "1..2\n",
        "ok 1 a\n",
        "ok 2\n",
        "ok\n",
        "not ok 1 é\n",
        "  ",
        "\t",
        "KTAP version 1\n",
        "# Subtest: s\n",
        "[ 1.0] ",
        "\r",
        "\0",
        "...\n",
    ];
    let tap = set(TAP);
    for seed in cases(3000) {
        let mut random = fastrand::Rng::with_seed(seed);
        let log = jumble(&mut random, &lines, 14);
        let read = |size: usize| {
            let mut reader = CaseReader::new(tap.cases().next().unwrap().1, &Matching::default()).unwrap();
            log.chunks(size).for_each(|piece| reader.push(Log::Kernel, piece));
            reader.finish(&Default::default())
        };
        let whole = read(usize::MAX);
        assert_eq!(whole.cases, read(random.usize(1..9)).cases, "seed {seed}");
        assert!(whole.cases.iter().all(|case| case.first_line <= case.last_line), "seed {seed}");
        assert!(!whole.holds() || !bstr::ByteSlice::contains_str(&log[..], "\nnot ok"), "seed {seed}");
    }
}
