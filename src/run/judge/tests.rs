//! The rules that give an attempt its verdict, and those that add attempts up. No guest is started.

use super::Verdict::{ExpectedFailure, Failed, Flaky, Passed, Stalled};
use super::samples::{Logbook, READY, concluded, criteria, judged};
use super::{Alarm, Attempt, Doubt, Fault, Outcome, Verdict};
use crate::markers::Log;
use crate::run::record::{Boot, Ending, HostNeed, Interruption, Mishap, Record};
use crate::run::test::Difference;
use crate::run::test::MarkerRole::{Adds, Explains, ReplacesChecks, ReplacesHarness};
use crate::run::test::{Criteria, Kind};

fn found(criteria: &Criteria, record: Record) -> (Option<Fault>, Vec<Doubt>) {
    let attempt = judged(criteria, record);
    let verdict = match attempt.fault {
        None => Passed,
        Some(Fault::Stall) => Stalled,
        Some(_) => Failed,
    };
    assert_eq!(attempt.verdict, verdict);
    (attempt.fault, attempt.doubts)
}

fn fault(criteria: &Criteria, record: Record) -> Option<Fault> {
    found(criteria, record).0
}

fn with_boot(mut record: Record, change: impl FnOnce(&mut Boot)) -> Record {
    change(record.boots.last_mut().unwrap());
    record
}

fn failing(record: Record) -> Record {
    Record { recipe_status: Some(2), ..record }
}

fn script(markers: Option<&str>) -> Criteria {
    Criteria { kind: Kind::Script, ..criteria(markers, Adds) }
}

fn on_host() -> Option<HostNeed> {
    Some(HostNeed::Network)
}

fn events(names: &[&str]) -> Vec<String> {
    names.iter().map(ToString::to_string).collect()
}

#[test]
fn markers_never_explain_away_a_fault_that_is_not_the_guests() {
    let (logs, criteria) = (Logbook::new(), criteria(Some(READY), ReplacesChecks));
    let lost = || Some(Fault::Mishap(Mishap::KeeperKilled));
    for log in ["ready\n", "other\n", ""] {
        let changed = |change: fn(&mut Boot)| with_boot(logs.proof(log), change);
        for (record, expected) in [
            (Record { mishap: Some(Mishap::KeeperKilled), ..logs.proof(log) }, lost()),
            (changed(|boot| boot.mishap = Some(Mishap::KeeperKilled)), lost()),
            (changed(|boot| boot.killed_by = Some(9)), Some(Fault::Killed { boot: 0, signal: 9 })),
            (
                changed(|boot| boot.failed_make = Some("*".into())),
                Some(Fault::IgnoredBuild { line: "*".into() }),
            ),
            (
                changed(|boot| (boot.started, boot.ending) = (false, Ending::Exited)),
                Some(Fault::NeverStarted { boot: 0 }),
            ),
        ] {
            let attempt = judged(&criteria, record);
            assert_eq!((attempt.fault, attempt.judgement), (expected, None), "{log:?}");
        }
    }
}

#[test]
fn only_a_proof_that_should_have_printed_can_stall() {
    let (logs, screen) = (Logbook::new(), "require screen text 'menu'\nstop-after 1\n");
    let timed_out = Record { recipe_status: None, timed_out: true, ..logs.script(&[""]) };
    let unwatched = Record { joined: Default::default(), ..timed_out.clone() };
    for (criteria, record, expected) in [
        (criteria(Some(READY), Adds), logs.proof(""), Fault::Stall),
        (criteria(None, Explains), logs.proof(""), Fault::Stall),
        (criteria(None, Explains), with_boot(logs.proof(""), |boot| boot.started = false), Fault::Stall),
        (criteria(None, Explains), failing(logs.proof("other\n")), Fault::Recipe),
        (criteria(Some(READY), Adds), logs.proof("other\n"), Fault::Markers),
        (criteria(Some(screen), Adds), logs.proof(""), Fault::Markers),
        (script(None), unwatched, Fault::Recipe),
        (script(Some(READY)), timed_out, Fault::Recipe),
    ] {
        assert_eq!(fault(&criteria, record), Some(expected));
    }
}

#[test]
fn a_boot_that_was_ended_for_a_forbidden_line_never_passes() {
    let (logs, markers) = (Logbook::new(), "exit-status any\nrequire kernel text 'ready'\n");
    let ended = |ending| with_boot(logs.proof("ready\n"), |boot| boot.ending = ending);
    let criteria = criteria(Some(markers), ReplacesChecks);
    assert_eq!(fault(&criteria, ended(Ending::FailedEarly)), Some(Fault::ForbiddenLineLost));
    assert_eq!(fault(&criteria, ended(Ending::StoppedEarly)), None);
}

#[test]
fn lifted_markers_only_cast_doubt_on_a_recipe_that_passed() {
    let (logs, criteria) = (Logbook::new(), criteria(Some(READY), Explains));
    let doubt = Doubt::LiftedMarkerFails { directive: "require kernel text 'ready'".into() };
    assert_eq!(found(&criteria, logs.proof("other\n")), (None, vec![doubt]));
    assert_eq!(fault(&criteria, failing(logs.proof("other\n"))), Some(Fault::Markers));
    let cut_short = with_boot(logs.proof("other\n"), |boot| boot.ending = Ending::Halted);
    assert_eq!(fault(&criteria, cut_short), Some(Fault::Markers));
}

#[test]
fn the_recipe_must_pass_too_unless_markers_replace_its_checks() {
    let logs = Logbook::new();
    let [adds, harness, checks] =
        [Adds, ReplacesHarness, ReplacesChecks].map(|role| criteria(Some(READY), role));
    let script = script(Some("require kernel text 'ready'\n"));
    for (criteria, record, expected, has_judgement) in [
        (&adds, logs.proof("ready\n"), None, true),
        (&adds, logs.proof("other\n"), Some(Fault::Markers), true),
        (&adds, failing(logs.proof("ready\n")), Some(Fault::Recipe), true),
        (&adds, failing(logs.proof("other\n")), Some(Fault::Markers), true),
        (&harness, failing(logs.proof("ready\n")), Some(Fault::Recipe), true),
        (&checks, failing(logs.proof("ready\n")), None, true),
        (&script, logs.script(&["ready\n"]), None, true),
        (&script, logs.script(&["other\n"]), Some(Fault::Markers), true),
        (&script, failing(logs.script(&["other\n"])), Some(Fault::Recipe), true),
        (&script, failing(logs.script(&[])), Some(Fault::Recipe), false),
        (&script, Record { out_of_sight: true, ..logs.script(&[]) }, Some(Fault::Markers), true),
    ] {
        let attempt = judged(criteria, record);
        assert_eq!((attempt.fault, attempt.judgement.is_some()), (expected, has_judgement));
    }
}

#[test]
fn a_qemu_that_nothing_would_have_ended_fails_where_the_recipe_decides() {
    let logs = Logbook::new();
    let endless = with_boot(logs.proof("ready\n"), |boot| boot.outlived_our_limit = true);
    for (role, is_fault) in
        [(Explains, true), (Adds, true), (ReplacesHarness, false), (ReplacesChecks, false)]
    {
        assert_eq!(fault(&criteria(Some(READY), role), endless.clone()), is_fault.then_some(Fault::Endless));
    }
}

#[test]
fn an_ignored_build_is_only_a_doubt_where_the_recipe_decides_and_the_machine_started() {
    let (logs, criteria) = (Logbook::new(), criteria(None, Explains));
    let ignored = with_boot(logs.proof("ready\n"), |boot| boot.failed_make = Some("*".into()));
    assert_eq!(found(&criteria, ignored.clone()), (None, vec![Doubt::IgnoredBuild { line: "*".into() }]));
    let refused = with_boot(ignored, |boot| boot.started = false);
    assert_eq!(found(&criteria, refused), (Some(Fault::IgnoredBuild { line: "*".into() }), Vec::new()));
}

#[test]
fn a_proof_is_about_its_last_boot_that_is_the_registrys() {
    let (logs, criteria) = (Logbook::new(), criteria(Some(READY), Adds));
    let other = |log| Boot { difference: Some(Difference { real: None, expected: None }), ..logs.boot(log) };
    let of = |boots| found(&criteria, Record { boots, ..logs.proof("") });
    assert_eq!(of(vec![logs.boot("no\n"), logs.boot("ready\n"), other("no\n")]), (None, Vec::new()));
    assert_eq!(of(vec![other("no\n"), other("ready\n")]), (None, vec![Doubt::LaunchDiffers]));
}

#[test]
fn a_wrappers_status_is_a_signal_unless_the_markers_single_it_out() {
    let logs = Logbook::new();
    let list = |last: u8| {
        String::from_iter((9..=last).filter(|status| *status != 124).map(|status| format!(" {status}")))
    };
    let exits = |statuses: &str| format!("exit-status {statuses}\nrequire kernel text 'ready'\n");
    let killed = |signal| Some(Fault::Killed { boot: 0, signal });
    for (markers, is_script, ending, status, expected) in [
        (Some(exits("any")), true, Ending::Exited, 137, killed(9)),
        (Some(exits("0")), true, Ending::Exited, 139, killed(11)),
        (Some(exits(&list(137))), true, Ending::Exited, 137, killed(9)),
        (Some(exits(&list(136))), true, Ending::Exited, 134, None),
        (Some(exits("any")), true, Ending::Exited, 129, None),
        (Some(exits("any")), false, Ending::Exited, 137, None),
        (Some(exits("any")), true, Ending::TimedOut, 137, None),
        (None, true, Ending::Exited, 137, None),
    ] {
        let record = with_boot(logs.proof("ready\n"), |boot| {
            (boot.is_script, boot.ending, boot.status) = (is_script, ending, Some(status));
        });
        assert_eq!(fault(&criteria(markers.as_deref(), Adds), record), expected, "{markers:?} {status}");
    }
}

#[test]
fn a_restart_is_a_doubt_unless_the_markers_read_the_machine() {
    let (logs, criteria) = (Logbook::new(), criteria(None, Explains));
    for (names, restart) in [
        (&["shutdown guest-shutdown"][..], None),
        (&["reset", "panic"], Some(Alarm::Panic)),
        (&["shutdown guest-reset"], Some(Alarm::Reset)),
        (&["reset"; 6], Some(Alarm::Reset)),
        (&["reset"; 7], Some(Alarm::Loop { resets: 7 })),
    ] {
        let record = with_boot(logs.proof("ready\n"), |boot| boot.machine = events(names));
        assert_eq!(found(&criteria, record.clone()), (None, Vec::from_iter(restart.map(Doubt::Alarm))));
        assert_eq!(found(&criteria, with_boot(record, |boot| boot.logs = logs.only(Log::Machine, ""))).1, []);
    }
}

#[test]
fn a_benchmark_that_nothing_checks_must_run_to_its_end_and_hold_its_gates() {
    let logs = Logbook::new();
    let bench = Criteria { kind: Kind::Benchmark, ..criteria(None, Explains) };
    let reset = with_boot(logs.proof("ready\n"), |boot| boot.machine = events(&["reset"]));
    let hung = with_boot(logs.proof("ready\n"), |boot| boot.ending = Ending::TimedOut);
    let slow = Record { broken_gates: vec!["slow".into()], ..logs.proof("ready\n") };
    for (criteria, record, expected) in [
        (bench.clone(), logs.proof("ready\n"), None),
        (bench.clone(), logs.script(&[]), None),
        (Criteria { names_qemu: true, ..bench.clone() }, logs.script(&[]), None),
        (bench.clone(), reset.clone(), Some(Fault::Crash(Alarm::Reset))),
        (bench.clone(), hung.clone(), Some(Fault::Hang)),
        (bench.clone(), slow.clone(), Some(Fault::Gate)),
        (bench.clone(), failing(slow), Some(Fault::Recipe)),
        (Criteria { expects_timeout: true, ..bench.clone() }, hung, None),
        (Criteria { harness: Some("check.sh".into()), ..bench }, reset.clone(), None),
        (Criteria { kind: Kind::Benchmark, ..criteria(Some(READY), Adds) }, reset, None),
    ] {
        assert_eq!(fault(&criteria, record), expected);
    }
}

#[test]
fn a_proof_without_a_launch_passes_only_on_makes_word_from_the_host() {
    let empty = Record { boots: Vec::new(), ..Logbook::new().proof("") };
    let outside = Record { needs_host: on_host(), out_of_sight: true, ..empty.clone() };
    let missing = Record { missing_program: Some("qemu".into()), ..failing(empty.clone()) };
    let no_boot = || (Some(Fault::NoBoot { refused: None }), Vec::new());
    for (role, record, expected) in [
        (Explains, missing, (Some(Fault::MissingProgram { name: "qemu".into() }), Vec::new())),
        (Explains, failing(outside.clone()), (Some(Fault::Build), Vec::new())),
        (Explains, empty, no_boot()),
        (Adds, outside.clone(), no_boot()),
        (Explains, outside, (None, vec![Doubt::OutOfSight])),
    ] {
        assert_eq!(found(&criteria(Some(READY), role), record), expected);
    }
}

#[test]
fn a_script_that_is_meant_to_boot_must_start_a_machine() {
    let logs = Logbook::new();
    let (plain, named) = (script(None), Criteria { names_qemu: true, ..script(None) });
    let marked = script(Some("forbid kernel text 'panic'\n"));
    let none = logs.script(&[]);
    let unseen = |record: &Record| Record { out_of_sight: true, ..record.clone() };
    let refused = Record { boots: vec![Boot::default(); 3], ..none.clone() };
    let no_boot = |refused| (Some(Fault::NoBoot { refused }), Vec::new());
    let doubted = || (None, vec![Doubt::OutOfSight]);
    for (criteria, record, expected) in [
        (&plain, none.clone(), (None, Vec::new())),
        (&plain, unseen(&none), (None, Vec::new())),
        (&named, logs.script(&["up\n"]), (None, Vec::new())),
        (&named, none.clone(), no_boot(None)),
        (&marked, none.clone(), no_boot(None)),
        (&plain, Record { probed: true, ..none.clone() }, no_boot(None)),
        (&named, unseen(&none), doubted()),
        (&plain, refused.clone(), no_boot(Some(2))),
        (&named, unseen(&refused), doubted()),
    ] {
        assert_eq!(found(criteria, record), expected);
    }
}

#[test]
fn a_boot_that_a_scripts_markers_could_not_read_is_named() {
    let logs = Logbook::new();
    let mut record = logs.script(&["up\n"]);
    record.boots.extend([Boot { started: true, ..Boot::default() }, Boot::default()]);
    assert_eq!(
        found(&script(Some("require kernel text 'up'\n")), record.clone()).1,
        [Doubt::Unread { boot: 1 }]
    );
    assert_eq!(found(&script(None), record).1, []);
}

#[test]
fn a_log_that_cannot_be_read_fails() {
    let logs = Logbook::new();
    let record = with_boot(logs.proof("ready\n"), |boot| {
        boot.logs = [(Log::Kernel, logs.0.path().into())].into_iter().collect()
    });
    let fault = fault(&criteria(Some(READY), Adds), record);
    assert!(matches!(fault, Some(Fault::Mishap(Mishap::Error { .. }))), "{fault:?}");
}

#[test]
fn attempts_add_up_to_one_verdict() {
    let table: [(&[Verdict], _, _); 9] = [
        // The attempts, and then their sum and the deciding one: as retries, and as repeats.
        (&[], (Failed, None), (Failed, None)),
        (&[Passed], (Passed, Some(0)), (Passed, Some(0))),
        (&[Stalled], (Stalled, Some(0)), (Stalled, Some(0))),
        (&[Failed, Passed], (Flaky, Some(1)), (Failed, Some(0))),
        (&[Stalled, Passed], (Flaky, Some(1)), (Stalled, Some(0))),
        (&[Failed, Stalled], (Failed, Some(0)), (Failed, Some(0))),
        (&[Stalled, Failed], (Failed, Some(1)), (Failed, Some(1))),
        (&[Passed, Stalled], (Stalled, Some(1)), (Stalled, Some(1))),
        (&[Passed, Passed], (Passed, Some(1)), (Passed, Some(1))),
    ];
    for (verdicts, retried, repeated) in table {
        let attempts =
            verdicts.iter().map(|&verdict| Attempt { verdict, ..Attempt::unjudged(Record::default()) });
        for (is_repeated, expected) in [(false, retried), (true, repeated)] {
            let mut outcome = Outcome::new("a", Criteria { is_repeated, ..Criteria::default() });
            outcome.attempts.extend(attempts.clone());
            outcome.conclude();
            assert_eq!((outcome.verdict, outcome.deciding_index()), expected, "{verdicts:?}");
            assert_eq!(outcome.deciding().map(|attempt| attempt.verdict), expected.1.map(|at| verdicts[at]));
        }
    }
}

#[test]
fn only_the_guests_own_failure_is_excused_and_a_pass_is_not() {
    let logs = Logbook::new();
    let expecting =
        Criteria { expected_failure: Some("a bug".into()), is_repeated: true, ..criteria(Some(READY), Adds) };
    let killed = with_boot(logs.proof("other\n"), |boot| boot.killed_by = Some(9));
    let unstarted = with_boot(logs.proof(""), |boot| boot.started = false);
    for (records, expected) in [
        (vec![logs.proof("other\n"), logs.proof("ready\n")], (ExpectedFailure, None, Some(0))),
        (vec![logs.proof("")], (ExpectedFailure, None, Some(0))),
        (vec![logs.proof("ready\n")], (Failed, Some(Fault::UnexpectedPass), Some(0))),
        (vec![logs.proof("other\n"), killed], (Failed, None, Some(1))),
        (vec![unstarted], (Stalled, None, Some(0))),
        (Vec::new(), (Failed, None, None)),
    ] {
        let mut outcome = concluded("a", expecting.clone(), records);
        assert_eq!((outcome.verdict, outcome.fault.clone(), outcome.deciding_index()), expected);
        outcome.conclude();
        assert_eq!((outcome.verdict, outcome.fault.clone(), outcome.deciding_index()), expected);
    }
}

#[test]
fn a_mishap_fails_a_test_whatever_its_attempts_gave() {
    let logs = Logbook::new();
    let passed = concluded("a", criteria(None, Explains), [logs.proof("ready\n")]);
    for (mishap, is_unfinished, is_of_a_build) in [
        (Mishap::Unfinished { interruption: Interruption::FailFast }, true, false),
        (Mishap::SharedBuildFailed { status: Some(2) }, false, true),
    ] {
        let mut outcome = passed.clone().with_mishap(mishap, Some("log".into()));
        outcome.conclude();
        assert_eq!((outcome.verdict, outcome.is_unfinished()), (Failed, is_unfinished));
        assert_eq!(
            (outcome.fault.unwrap().is_of_a_build(), outcome.build_log),
            (is_of_a_build, Some("log".into()))
        );
    }
}

#[test]
fn an_outcome_tells_how_its_boots_came_about() {
    let logs = Logbook::new();
    let of = |change: fn(&mut Boot)| {
        let outcome = concluded("a", criteria(None, Explains), [with_boot(logs.proof("ready\n"), change)]);
        (outcome.is_reused(), outcome.stopped_early())
    };
    assert_eq!(of(|boot| boot.reused = true), (true, false));
    assert_eq!(of(|boot| boot.ending = Ending::StoppedEarly), (false, true));
    let verdicts = [Passed, Flaky, Failed, Stalled, ExpectedFailure];
    assert_eq!(verdicts.map(Verdict::is_pass), [true, true, false, false, false]);
    assert_eq!(verdicts.map(Verdict::is_failure), [false, false, true, true, false]);
}
