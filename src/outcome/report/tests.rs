//! The reports of runs that are made of sample events.

use std::collections::BTreeMap;

use anstream::adapter::strip_str;
use expect_test::expect;

use super::finished::FinishedRun;
use super::{Outputs, Reporter, annotations, json, junit, page, summary};
use crate::outcome::evidence::samples::{Sample, events, plan};
use crate::registry::{Reason, Skipped};
use crate::run::events::Planned;
use crate::run::judge::{Outcome, Verdict};
use crate::run::record::{Ending, Interruption, Mishap};
use crate::run::test::{Criteria, Kind, MarkerRole};
use crate::support::error::Exit;
use crate::support::text::printable;

const HOSTILE: &[u8] =
    b"::error::panic ##[error] \x1b[2J \xff \xc2\x9b \xef\xbf\xbe ]]></script><!-- 100%0A\r\n\0\n";

pub(super) fn reporter(sample: &Sample, plan: Planned, outcomes: Vec<Outcome>) -> Reporter {
    let mut reporter =
        Reporter::new(&sample.project, &Outputs { quiet: true, ..Outputs::default() }).unwrap();
    events(plan, outcomes).into_iter().for_each(|event| reporter.event(event).unwrap());
    reporter
}

pub(super) fn run(sample: &Sample, plan: Planned, outcomes: Vec<Outcome>) -> FinishedRun {
    reporter(sample, plan, outcomes).close().unwrap()
}

fn summary_of(run: &FinishedRun) -> String {
    strip_str(&summary::render(run)).to_string().replace(&run.seal.qualification.run_id, "RUN")
}

pub(super) fn page_data(run: &FinishedRun) -> serde_json::Value {
    let page = page::render(run).unwrap();
    serde_json::from_str(page.split_once("id=\"run\">").unwrap().1.split_once("</script>").unwrap().0)
        .unwrap()
}

#[test]
fn printable_text_cannot_command_a_terminal_or_a_ci_runner() {
    assert_eq!(printable("a::b\té \\ #1"), "a::b\té \\ #1");
    assert_eq!(
        printable("  ::error::\x1b[2J\0\r\n\u{9b}\u{202e}"),
        "  \\x3a:error::\\x1b[2J\\x00\\r\\n\\u{9b}\\u{202e}"
    );
    assert_eq!(printable("x ###[error] ##vso[task]"), "x ##\\x23[error] #\\x23vso[task]");
}

#[test]
fn the_summary_has_failures_weaknesses_skips_and_counts() {
    let sample = Sample::new();
    let mut plan = plan(&["bad", "flaky", "lost", "made", "reused", "stall", "stopped"]);
    plan.targets.insert("made".into(), Kind::Script);
    plan.weaknesses.insert("bad".into(), vec!["Makefile:3: the status is lost".to_owned().into()]);
    let skipped = Skipped {
        reason: Reason::MultiBoot,
        detail: "twice".into(),
        remedy: String::new(),
        delegated: false,
    };
    plan.skipped.insert("reboot".into(), skipped);
    let passed = |target| sample.outcome(target, "ready\n");
    let mut bad = sample.outcome("bad", "ready\npanic\n");
    bad.attempts[0].record.boots[0].stderr = sample.logs.log("qemu: warning: odd\n");
    let [mut stopped, mut reused, mut made] = ["stopped", "reused", "made"].map(passed);
    stopped.attempts[0].record.boots[0].ending = Ending::StoppedEarly;
    reused.attempts[0].record.boots[0].reused = true;
    made.criteria.kind = Kind::Script;
    let unfinished = Mishap::Unfinished { interruption: Interruption::FailFast };
    let lost = Outcome::new("lost", Criteria::default()).with_mishap(unfinished, None);
    let flaky = Outcome { verdict: Verdict::Flaky, ..passed("flaky") };
    let run = run(&sample, plan, vec![bad, stopped, sample.outcome("stall", ""), flaky, reused, made, lost]);
    expect![[r#"

        FAIL bad: the guest printed `panic` (`forbid kernel text 'panic'` failed)
          set.markers:4: forbid kernel text 'panic'
            a forbidden line appears
            in the kernel log:
                  1 | ready
            >     2 | panic
          QEMU's stderr:
            qemu: warning: odd
          the guest's last lines:
            ready
            panic
          see kernel log, line 2: panic
          show the log:  bootproof log bad
          run it again:  bootproof run bad
          debug it:      bootproof debug bad

        STALL stall: it timed out before the guest showed a sign of life
          show the log:  bootproof log stall
          run it again:  bootproof run stall
          debug it:      bootproof debug stall

        FAIL lost: the run stopped at the first failure, before it was judged
          run it again:  bootproof run lost

        warning: a check that cannot fail: Makefile:3: the status is lost
        skipped: reboot (multi-boot): twice
        evidence: .bootproof/evidence/RUN
        The run was cut short: 1 of 7 tests did not finish, and 2 more did not pass.
        4 passed, 3 failed, 1 skipped, 1 script test, 1 stalled, 1 flaky, 1 reused, 1 stopped early"#]]
    .assert_eq(&summary_of(&run));
    assert_eq!(run.seal.exit, Exit::Failed);
}

#[test]
fn only_stalls_are_exit_3_and_a_scripts_failure_fails() {
    let sample = Sample::new();
    let exit = |logs: [&str; 2], kind| {
        let mut plan = plan(&["a", "b"]);
        plan.targets.insert("b".into(), kind);
        let mut second = sample.outcome("b", logs[1]);
        second.criteria.kind = kind;
        run(&sample, plan, vec![sample.outcome("a", logs[0]), second]).seal.exit
    };
    assert_eq!(exit(["ready", "ready"], Kind::Script), Exit::Passed);
    assert_eq!(exit(["ready", "panic"], Kind::Script), Exit::Failed);
    assert_eq!(exit(["ready", ""], Kind::Proof), Exit::Stalled);
    assert_eq!(exit(["panic", ""], Kind::Proof), Exit::Failed);
}

#[test]
fn an_empty_plan_fails_even_as_a_shard() {
    let sample = Sample::new();
    let empty = |shard: &str, registry| {
        run(
            &sample,
            Planned { targets: BTreeMap::new(), shard: shard.parse().ok(), ..plan(registry) },
            Vec::new(),
        )
    };
    for run in [empty("", &["a"]), empty("2/2", &["a"]), empty("2/2", &[])] {
        assert_eq!(run.seal.exit, Exit::Failed);
        assert!(summary_of(&run).contains("nothing ran") && junit::render(&run).unwrap().contains("<error"));
    }
}

#[test]
fn hostile_text_stays_text_in_every_report() {
    let sample = Sample::new();
    let name = String::from_utf8_lossy(HOSTILE);
    let mut plan = plan(&[&name]);
    plan.locations.insert(name.to_string(), ("a,b:c".into(), 7));
    let run = run(&sample, plan, vec![sample.outcome(&name, HOSTILE)]);
    let (json, junit) = (json::render(&run), junit::render(&run).unwrap());
    let annotations = annotations::render(&run, sample.project.folder.parent());
    for text in [&summary_of(&run), &json, &junit, &annotations[0][2..]] {
        assert!(!text.contains(|character: char| character.is_control() && character != '\n'), "{text}");
        assert!(
            text == junit
                || !text.contains("##[") && !text.lines().any(|line| line.trim_start().starts_with("::")),
            "{text}"
        );
    }
    assert!(
        annotations[0].contains("/a%2Cb%3Ac,line=7,title=") && annotations[0].contains("100%250A"),
        "{annotations:?}"
    );
    assert_eq!(annotations.concat().lines().count(), 1);
    assert_eq!(serde_json::from_str::<serde_json::Value>(&json).unwrap()["results"][0]["target"], *name);
    let document = roxmltree::Document::parse(&junit).unwrap();
    let log = document.descendants().find(|node| node.has_tag_name("system-out")).unwrap().text().unwrap();
    assert!(log.contains("\\x1b[2J") && log.contains("]]></script>"), "{log}");
    assert_eq!(
        page_data(&run)["results"][0]["attempts"][0]["logs"][0]["lines"][0][1],
        log.lines().next().unwrap()
    );
}

#[test]
fn markers_that_take_the_place_of_their_own_harness_are_no_news() {
    let sample = Sample::new();
    let replacing = |target, role, check: &str| {
        let mut outcome = sample.outcome(target, "ready\n");
        (outcome.criteria.marker_role, outcome.criteria.replaced) = (role, vec![check.into()]);
        outcome
    };
    let outcomes = vec![
        replacing("a", MarkerRole::ReplacesHarness, "harness"),
        replacing("b", MarkerRole::ReplacesChecks, "grep"),
    ];
    assert_eq!(
        summary_of(&run(&sample, plan(&["a", "b"]), outcomes)),
        "\nmarker files replace these checks of the recipes:\n  b: grep\n\nevidence: .bootproof/evidence/RUN\n\
         The run succeeded: 2 tests ran, with no failure.\n2 passed, 0 failed, 0 skipped"
    );
}
