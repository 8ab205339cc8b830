//! Keys, line ends and power cuts: what is cued, and how the finished log is judged.

use std::fs;

use super::watching::Running;
use super::{Saved, set};
use crate::markers::logs::CUT_LINE;
use crate::markers::{Cue, Log};

const CRASH: &str = "require kernel text 'synced'\npower-cycle\nthen kernel text '$ '\nsend 'cat f'\n\
                     require kernel line 'data'\n";

fn keys(chords: &str) -> Cue {
    Cue::Keys(chords.split(' ').map(|chord| chord.split('-').map(String::from).collect()).collect())
}

fn with_cuts(text: &str) -> Saved {
    Saved::kernel(text.replace("CUT", CUT_LINE))
}

#[test]
fn enter_says_how_a_line_ends() {
    for (enter, sent) in [("", "ls\n"), ("enter cr", "ls\r"), ("enter crlf", "ls\r\n")] {
        let markers = format!("require kernel text '>'\nsend 'ls'\n{enter}");
        assert_eq!(Running::new(&markers).print(">"), [Cue::Send(sent.into()), Cue::Complete]);
        assert!(set(&markers).canonical().trim_end().ends_with(enter));
    }
}

#[test]
fn keys_wait_for_their_step_and_come_in_order() {
    let markers = "require screen text 'menu'\npress down  ctrl-alt-f1\ntype 'a B_1?'\nthen screen text 'ok'\npress ret";
    let mut boot = Running::new(markers);
    assert_eq!(boot.print_on(Log::Screen, "booting\n"), []);
    assert_eq!(
        boot.print_on(Log::Screen, "menu\n"),
        [keys("down ctrl-alt-f1"), keys("a spc shift-b shift-minus 1 shift-slash")]
    );
    assert_eq!(boot.print_on(Log::Screen, "ok\n"), [keys("ret"), Cue::Complete]);
    assert!(set(markers).drives() && !set(markers).sends() && !set("exit-status 1").drives());
    assert!(set(markers).canonical().starts_with(&markers.replace("  ", " ")));
}

#[test]
fn every_printable_character_has_a_chord_of_its_own_that_press_accepts() {
    let text = String::from_iter(' '..='~');
    let cues = Running::new(&format!("require kernel text '>'\ntype '{text}'")).print(">");
    let Cue::Keys(chords) = &cues[0] else { panic!("{cues:?}") };
    assert_eq!(std::collections::BTreeSet::from_iter(chords).len(), text.len());
    let names = Vec::from_iter(chords.iter().map(|chord| chord.join("-"))).join(" ");
    assert_eq!(Running::new(&format!("require kernel text '>'\npress {names}")).print(">"), cues);
}

#[test]
fn nothing_that_the_first_boot_prints_meets_a_step_after_the_cut() {
    let mut boot = Running::new(CRASH);
    assert_eq!(boot.print("$ write\ndata\nsynced\n"), [Cue::PowerCycle]);
    assert_eq!(boot.print("data\n$ "), []);
    boot.saved.logs.mark_power_cut().unwrap();
    assert_eq!(boot.print("booting\n"), []);
    assert_eq!(boot.print("$ "), [Cue::Send("cat f\n".into())]);
    assert!(!boot.saved.passes(CRASH));
    assert_eq!(boot.print("cat f\ndata\n"), [Cue::Complete]);
    assert!(boot.saved.passes(CRASH));
    assert!(
        fs::read_to_string(boot.saved.path(Log::Kernel))
            .unwrap()
            .contains(&format!("$ \n{CUT_LINE}\nbooting"))
    );
    assert!(!boot.saved.path(Log::Terminal).exists());
    assert_eq!(Vec::from_iter(Log::ALL.into_iter().filter(|log| set(CRASH).reads(*log))), [Log::Kernel]);
}

#[test]
fn each_power_cycle_needs_a_cut_of_its_own() {
    let twice =
        "require kernel text 'a'\npower-cycle\nthen kernel text 'b'\npower-cycle\nthen kernel text 'c'";
    assert!(with_cuts("a\nCUT\nb\nCUT\nc\n").passes(twice));
    assert!(!with_cuts("a\nCUT\nb\nc\nCUT\n").passes(twice));
    assert!(!with_cuts("a\nb\nCUT\nCUT\n").passes(twice));
    let description = with_cuts("a\nCUT\nb\nc\n").judge(twice, 0).describe().join("\n");
    assert!(description.starts_with("set:4: power-cycle\n  the power was not cut"), "{description}");
}

#[test]
fn no_marker_sees_the_line_of_a_cut() {
    let cycle = "require kernel text 'up'\npower-cycle\n";
    let saved = with_cuts("up\nCUT\nboot\n").and_terminal(format!("{CUT_LINE}\n"));
    for (marker, passes) in [
        ("forbid either text 'power'", true),
        ("count-eq-1 kernel regex 'bo+t'", true),
        ("forbid kernel text 'boot'", false),
        ("require kernel text 'power'", false),
        ("require kernel text 'boot'\nthen kernel text 'boot'", false),
        ("require-file terminal nonempty", false),
    ] {
        assert_eq!(saved.passes(&format!("{marker}\n{cycle}")), passes, "{marker}");
    }
    let mut boot = Running::new(&format!("{cycle}forbid kernel text 'power'"));
    assert_eq!(boot.print("up\n"), [Cue::PowerCycle]);
    boot.saved.logs.mark_power_cut().unwrap();
    assert_eq!(boot.print("up\n"), [Cue::Complete]);
    assert_eq!(boot.print("power lost\n"), [Cue::Doomed]);
}

#[test]
fn a_marker_that_an_echo_met_is_a_warning() {
    for (step, log, warning) in [
        ("require", "ready\n# echo OK\r\nnot found\n", Some("line 2: # echo OK")),
        ("then", "ready\n# echo OK\nOK\n", Some("line 2: # echo OK")),
        ("count-eq-2", "ready\nOK\n# echo OK", Some("line 3: # echo OK")),
        ("then", "ready # echo OK\nOK\n", None),
        ("require", "ready\nOK\n", None),
    ] {
        let markers = format!("require kernel text 'ready'\nsend 'echo OK'\n{step} kernel text 'OK'");
        let judgement = Saved::kernel(log).judge(&markers, 0);
        let expected = warning.map(|place| {
            format!("set:3: `{step} kernel text 'OK'` is met by the echo of what set:2 typed, on kernel log {place}")
        });
        assert_eq!((judgement.passed(), judgement.warnings), (true, Vec::from_iter(expected)));
    }
}

#[test]
fn a_line_that_was_never_entered_suggests_a_carriage_return() {
    for (enter, log, suggests) in [
        ("", "Shell> ver", true),
        ("", "Shell> ", true),
        ("", "Shell> ver\nunknown command\nShell> ", false),
        ("", "no prompt", false),
        ("enter cr", "Shell> ver", false),
    ] {
        let markers = format!("require kernel text 'Shell> '\nsend 'ver'\nthen kernel text 'v2'\n{enter}");
        let description = Saved::kernel(log).judge(&markers, 0).describe().join("\n");
        assert_eq!(description.contains("add `enter cr`"), suggests, "{description}");
    }
    let twice = "require kernel text '>'\nsend 'a'\nthen kernel text '>'\nsend 'b'\nthen kernel text 'ok'";
    assert!(!Saved::kernel(">a\n>b").judge(twice, 0).describe().concat().contains("enter cr"));
}
