//! `debugcon` and `any`, and text that a marker could not see.

use super::watching::Running;
use super::{Saved, set};
use crate::markers::{Cue, Log, Matching};

#[test]
fn any_reads_each_console_and_the_screen_but_not_the_machine() {
    for log in Log::ALL {
        let saved = Saved::kernel("up\n").and(log, "\x1b[1mt=3\r\n1..1\nok 1 a\n");
        for markers in
            ["require any line 't=3'", "measure t any 't=(.)'", "cases any tap", "count-eq-1 any text 't=3'"]
        {
            assert_eq!(saved.passes(markers), log != Log::Machine, "{log}: {markers}");
        }
        assert_eq!(saved.passes("forbid any text 't=3'"), log == Log::Machine);
        assert_eq!(
            saved.passes("require debugcon line 't=3'\nthen debugcon text 'ok'"),
            log == Log::Debugcon
        );
    }
    assert!(!Saved::none().passes("forbid any text 'panic'"));
    assert!(!Saved::kernel("").passes("require-file any nonempty"));
}

#[test]
fn a_console_that_is_two_logs_counts_once() {
    let mut saved = Saved::kernel("tick\n");
    saved.logs.insert(Log::Debugcon, saved.path(Log::Kernel).to_owned());
    assert!(saved.passes("count-eq-1 any line 'tick'\ncount-eq-1 debugcon line 'tick'"));
}

#[test]
fn a_report_on_one_console_cannot_hide_a_failure_on_another_and_the_screen_yields_to_them() {
    let with = |log, text| Saved::kernel("1..1\nok 1 a\n").and(log, text).passes("cases any tap");
    assert!(!with(Log::Console3, "1..1\nnot ok 1 b\n") && with(Log::Screen, "1..1\n"));
}

#[test]
fn a_set_on_any_stalls_only_if_every_console_is_silent() {
    let stalls = |saved: Saved| saved.judge("forbid any text 'panic'\nstop-after 1", 124).stalled;
    assert!(stalls(Saved::kernel("")) && !stalls(Saved::kernel("").and(Log::Debugcon, "up")));
}

#[test]
fn a_forbid_whose_text_stands_on_another_console_is_a_warning() {
    let saved = Saved::kernel("up\n").and(Log::Debugcon, "trace\nPANIC: no stack\n");
    let judgement = saved.judge("forbid either text 'PANIC'", 0);
    let warning = "set:1: `forbid either text 'PANIC'` holds, but `any` would match debugcon log line 2: PANIC: no stack";
    assert_eq!((judgement.passed(), judgement.warnings), (true, vec![warning.to_owned()]));
    assert_eq!(saved.judge("forbid kernel text 'PANIC'\nrequire debugcon text 'PANIC'", 0).warnings, [""; 0]);
}

#[test]
fn a_failure_says_where_lines_may_have_scrolled_by() {
    let last =
        |screen| Saved::none().and(Log::Screen, screen).judge("require screen text 'zz'", 0).describe().pop();
    let remark = "  lines may have scrolled by unseen, first at screen log line 2; a serial port loses none";
    assert_eq!([last("a\n\nb\n").unwrap(), last("a\nb\n").unwrap()], [remark, "  no line matches"]);
}

#[test]
fn a_set_that_waits_only_for_the_screen_stops_its_boot() {
    for (markers, seconds) in [
        ("require screen text 'a'\nforbid machine line 'reset'", Some(1.0)),
        ("require screen text 'a'\nexit-status any", Some(1.0)),
        ("require screen text 'a'\nexit-status 1", None),
        ("require screen text 'a'\nkeep-recipe-checks", None),
        ("require screen text 'a'\nforbid kernel text 'b'", None),
        ("forbid screen text 'a'", None),
    ] {
        assert_eq!(set(markers).stop_after(), seconds, "{markers}");
        assert!(set(markers).audit(&Matching::default()).unwrap().failures.is_empty());
    }
    let passes =
        |status| Saved::none().and(Log::Screen, "a\n").judge("require screen text 'a'", status).passed();
    assert_eq!([0, 124].map(passes), [true; 2]);
}

#[test]
fn an_anchored_prompt_stays_met_once_the_echo_has_made_its_line_longer() {
    let markers = "require kernel regex '\\$ $'\nsend 'count'\nthen kernel line '3'\nthen kernel line '$ '";
    let mut boot = Running::new(markers);
    assert_eq!(boot.print_and_wait("toy$ "), [Cue::Send("count\n".into())]);
    assert_eq!(boot.print_and_wait("count\n3\n$ "), [Cue::Complete]);
    assert!(boot.saved.passes(markers) && !Saved::kernel("toy$ recount\n3\n$ ").passes(markers));
}
