//! The rules of a verdict, case by case.

use super::{Saved, set};
use crate::markers::matching::file::PIECE_BYTES;
use crate::markers::matching::form::LogForm;
use crate::markers::{Log, Matching, stalled};

#[test]
fn a_marker_on_a_missing_log_fails_and_either_covers_the_rest() {
    let saved = Saved::kernel("a\n");
    assert!(!saved.passes("forbid terminal text 'x'") && !saved.passes("count-ge-0 terminal text 'x'"));
    assert!(saved.passes("forbid either text 'x'\ncount-eq-1 either text 'a'"));
    assert!(!Saved::none().passes("forbid either text 'x'"));
    assert!(saved.and_terminal("a\na").passes("count-eq-3 either line 'a'"));
}

#[test]
fn a_stall_is_a_timeout_before_the_first_sign_of_life() {
    assert!(Saved::kernel("").judge("exit-status 1", 124).stalled);
    assert!(Saved::none().and_terminal("a").judge("exit-status any\nrequire terminal text 'a'", 124).stalled);
    assert!(!Saved::kernel("").judge("exit-status 1", 0).stalled);
    assert!(!stalled(None, 124, &Matching::default()).unwrap());

    let matching = Matching { startup: Some("^boot".into()), ..Matching::default() };
    assert!(stalled(Saved::kernel("SeaBIOS\n").logs.path(Log::Kernel), 124, &matching).unwrap());
    assert!(!stalled(Saved::kernel("SeaBIOS\nboot\n").logs.path(Log::Kernel), 124, &matching).unwrap());
}

#[test]
fn a_hang_fails_a_set_that_says_nothing_of_the_status() {
    let saved = Saved::kernel("ok\n");
    assert!(saved.judge("require kernel text 'ok'", 33).passed());
    assert!(!saved.judge("require kernel text 'ok'", 124).passed());
    assert!(saved.judge("require kernel text 'ok'\nexit-status any", 124).passed());
}

#[test]
fn then_needs_a_later_line() {
    let steps = "require kernel text 'a'\nforbid kernel text 'z'\nthen kernel-clean regex '^b$'\nthen kernel text 'a'";
    assert!(Saved::kernel("b\r\na\r\nb\r\na").passes(steps));
    assert!(Saved::kernel("a\0b\0a").passes(steps));
    assert!(!Saved::kernel("b\na\na\n").passes(steps));
    assert!(!Saved::kernel("a\na\nb\n").passes(steps));
    assert!(!Saved::kernel("ab\n").passes("require kernel text 'a'\nthen kernel text 'b'"));
}

#[test]
fn then_follows_its_own_log() {
    let saved = Saved::kernel("a\nb\n").and_terminal("x\nx\nx\nc\nd\n");
    assert!(saved.passes("require kernel text 'a'\nrequire terminal text 'c'\nthen kernel text 'b'"));
    assert!(saved.passes("require either text 'c'\nthen either text 'd'"));
    assert!(!saved.passes("require either text 'a'\nthen either text 'd'"));
}

#[test]
fn the_plain_view_is_the_same_wherever_the_log_is_cut() {
    let log = b"\x1bc\x1b[?7l\x1b[1;32mo\rk\x1b(B\x1b]0;title\x07 \x1b]2;t\x1b\\go\x1b[1\nnext\x1b";
    for cut in 0..log.len() {
        let (mut filter, mut seen) = (LogForm::Plain.filter(), Vec::new());
        filter.push(&log[..cut], &mut seen);
        filter.push(&log[cut..], &mut seen);
        assert_eq!(seen, b"ok go\nnext");
    }
}

#[test]
fn a_line_longer_than_a_piece_is_still_one_line() {
    for shift in 0..4 {
        let filler = "x".repeat(PIECE_BYTES - shift);
        let saved = Saved::kernel(format!("{filler}mark{filler}mark\nlast"));
        assert!(saved.passes(
            "count-eq-1 kernel text 'mark'\ncount-eq-1 kernel regex 'mark$'\nforbid kernel line 'mark'"
        ));
        assert!(
            Saved::kernel(format!("ma{}rk", "\r".repeat(2 * PIECE_BYTES)))
                .passes("require kernel-clean line 'mark'")
        );
    }
}

#[test]
fn located_lines_are_numbered_as_in_an_editor() {
    let saved = Saved::kernel("x\0x\0a\nx\na\na\n").and_terminal("a\n");
    let markers = set("exit-status 0\nrequire kernel regex '^a$'\nrequire either text 'a'");
    let [first, third, fourth] = [1, 3, 4].map(|line| (Log::Kernel, line));
    let located = markers.locate(&saved.logs, &Matching::default(), 4).unwrap();
    assert_eq!(located, [vec![], vec![first, third, fourth], vec![first, third, fourth, (Log::Terminal, 1)]]);
    assert_eq!(markers.locate(&saved.logs, &Matching::default(), 1).unwrap()[2], [first]);
}

#[test]
fn the_screen_and_the_machine_are_logs_of_their_own() {
    let saved = Saved::kernel("up\n").and(Log::Screen, "menu\nready\n").and(Log::Machine, "reset\nhalt\n");
    for (markers, passes) in [
        ("require screen line 'menu'\nthen screen text 'ready'\nrequire-file screen nonempty", true),
        ("require screen line 'ready'\nthen screen text 'menu'", false),
        ("count-eq-1 machine line 'reset'\nforbid machine text 'panic'", true),
        ("forbid machine line 'halt'", false),
        ("require screen text 'up'", false),
        ("forbid either regex 'menu|halt'", true),
    ] {
        assert_eq!(saved.passes(markers), passes, "{markers}");
    }
    assert!(!Saved::kernel("up\n").passes("forbid machine line 'reset'"));
    let reads = |markers| Log::ALL.map(|log| set(markers).reads(log));
    assert_eq!(reads("forbid either text 'a'")[..4], [true, true, false, false]);
    assert_eq!(reads("forbid screen text 'a'\nrequire-file machine exists")[..4], [false, false, true, true]);
}

#[test]
fn a_set_that_reads_no_serial_port_cannot_stall() {
    let saved = Saved::kernel("").and(Log::Screen, "ready\n");
    let markers = "stop-after 1\nrequire screen text 'ready'\n";
    assert!(saved.judge(markers, 124).passed());
    assert!(saved.judge(&format!("{markers}forbid kernel text 'panic'"), 124).stalled);
}

#[test]
fn an_addition_says_only_what_is_written_in_it() {
    let added = |markers: &str, kernel: &str, status| {
        let logs = Saved::kernel(kernel);
        set(markers).into_addition().judge(&logs.logs, status, &Matching::default()).unwrap().passed()
    };
    assert!(added("forbid kernel text 'panic'", "", 124));
    assert!(added("stop-after 1\nforbid kernel text 'panic'", "up", 0));
    assert!(!added("forbid kernel text 'panic'", "panic", 0));
    assert!(!added("exit-status 1", "up", 0));
}

#[test]
fn a_set_that_keeps_the_recipes_checks_leaves_the_status_to_them() {
    let markers = "keep-recipe-checks\nforbid kernel text 'panic'\n";
    assert!(set(markers).keeps_recipe_checks() && set(markers).statuses().is_none());
    assert_ne!(set(markers).canonical(), set("exit-status any\nforbid kernel text 'panic'").canonical());
    assert!(Saved::kernel("up").judge(markers, 124).passed());
    assert!(Saved::kernel("").judge(markers, 124).stalled);
    assert!(!Saved::kernel("up").passes(&format!("{markers}exit-status 1")));
}
