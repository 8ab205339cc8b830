//! What a failure says.

use super::Saved;

#[track_caller]
fn says(log: impl AsRef<[u8]>, markers: &str, expected: &str) {
    let text = Saved::kernel(log).judge(markers, 0).describe().join("\n");
    assert!(text.contains(expected), "{text}");
}

#[test]
fn a_missing_marker_shows_the_nearest_line() {
    let log = "[boot] start\n[fcntl] F_GETFL=3 done\n[fcntl] closed\n";
    says(log, "require kernel text 'F_GETFL=2'", "line 2: [fcntl] F_GETFL=3 done");
    says(log, "require kernel text 'F_GETFL=2'", "[fcntl] F_GETFL=[-2-]{+3+} done");
    says(log, "require kernel line '[fcntl] F_GETFL=3'", "F_GETFL=3{+ done+}");
    says(log, "require kernel regex 'F_GETFL=[0-9]+ ok'", "F_GETFL=[0-9]+ [-ok-]");
    says(log, "require kernel regex 'F_GETFL=\\d'", "write [0-9]");
}

#[test]
fn a_small_obstacle_is_named() {
    says("ok\r\n", "require kernel line 'ok'", "but for a carriage return:");
    says("ok\r\n", "require kernel regex '^ok$'", "use the target `kernel-clean`");
    says("\x1b[32mok\x1b[0m go\r\n", "require kernel text 'ok go'", "but for an ANSI colour");
    says(b"o\xffk\n", "require kernel text 'ok'", "but for an invalid byte: o\\xffk");
    says("OK\r\n", "require kernel-clean line 'ok'", "but for letter case:");
    says(
        "ok\nOK\r\n",
        "count-eq-2 kernel line 'ok'",
        "line 2 would match but for a carriage return and letter case",
    );
}

#[test]
fn a_forbid_that_holds_narrowly_passes_with_a_warning() {
    let judgement = Saved::kernel("up\npanic\r\n").judge("forbid kernel line 'panic'", 0);
    assert!(judgement.passed());
    assert!(judgement.warnings[0].contains("only because of a carriage return on kernel log line 2"));
    assert!(Saved::kernel("no panic\r\n").judge("forbid kernel line 'panic'", 0).warnings.is_empty());
    for pattern in ["panichere", "panic.here", "panic.*here", "panic[^ ]+here"] {
        let judgement =
            Saved::kernel(b"panic\xffhere\n").judge(&format!("forbid kernel regex '{pattern}'"), 0);
        assert!(judgement.passed() && judgement.warnings[0].contains("an invalid byte"), "{pattern}");
    }
}

#[test]
fn a_forbidden_line_is_shown_in_context() {
    let judgement =
        Saved::kernel("1\n2\n3\npanic\r\n5\n6\n7\n").judge("# Never.\nforbid kernel text 'panic'", 0);
    let expected = [
        "set:2: forbid kernel text 'panic'",
        "  # Never.",
        "  a forbidden line appears",
        "  in the kernel log:",
        "        2 | 2",
        "        3 | 3",
        "  >     4 | panic",
        "        5 | 5",
        "        6 | 6",
    ];
    assert_eq!(judgement.describe(), expected);
}

#[test]
fn order_and_counts_are_explained() {
    says(
        "b\na\n",
        "require kernel text 'a'\nthen kernel text 'b'",
        "after kernel log line 2, which satisfied set:1",
    );
    says("b\na\n", "require kernel text 'a'\nthen kernel text 'b'", "too early");
    says("a\na\na\n", "count-le-2 kernel text 'a'", "3 lines match; the count must be at most 2");
}

#[test]
fn the_end_of_a_large_log_is_looked_through() {
    let log = format!("{}boot complet\n", format!("{}\n", "x".repeat(299)).repeat(5000));
    says(log, "require kernel line 'boot complete'", "line 5001: boot complet");
}
