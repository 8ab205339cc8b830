//! The rules that give an attempt its verdict, and those that add attempts up. No guest is started.

use std::fs;

use tempfile::TempDir;

use super::{attempt as judge, retries};
use crate::host::view::Isolation;
use crate::outcome::event::Verdict::{Failed, Flaky, Passed, Stalled};
use crate::outcome::event::{Attempt, Boot, Cause, Ending, Fault, Kind, Verdict};
use crate::registry::Registry;
use crate::run::record::{Record, new_attempt};
use crate::run::test::{Graph, Job, MarkerRole, Task, Work, samples};

const MARKERS: &str = "exit-status 0\nrequire kernel text 'ready'\n";

struct Sample {
    task: Task,
    folder: TempDir,
}

impl Sample {
    fn delegated(markers: Option<&str>, marker_role: MarkerRole) -> Self {
        let folder = TempDir::new().unwrap();
        let markers = markers.map(|text| ("a.markers".into(), text.into()));
        let task = Task {
            graph: Graph::here("run", Some(folder.path().join("work"))).unwrap(),
            setup: samples::setup(Isolation::Overlay),
            slug: "test-boot".into(),
            job: Job { markers, marker_role, ..samples::job("test-boot") },
        };
        Self { task, folder }
    }

    fn proof(markers: Option<&str>, marker_role: MarkerRole) -> Self {
        let file = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/x86/proof-registry.toml");
        let registry: Registry = toml::from_str(&fs::read_to_string(file).unwrap()).unwrap();
        let mut sample = Self::delegated(markers, marker_role);
        (sample.task.job.kind, sample.task.job.work) = (Kind::Proof, Work::Boot(Box::new(registry)));
        sample
    }

    /// One boot that printed `log`. A silent one has timed out.
    fn boot(&self, log: &str, cause: Option<Cause>) -> Attempt {
        let path = tempfile::NamedTempFile::new_in(&self.folder).unwrap().keep().unwrap().1;
        fs::write(&path, log).unwrap();
        let (status, ending) = if log.is_empty() { (124, Ending::TimedOut) } else { (0, Ending::Exited) };
        Attempt {
            status: Some(status),
            ending,
            joined_log: (self.task.job.kind == Kind::Delegated).then(|| path.clone()),
            kernel_log: Some(path),
            fault: cause.map(|cause| Fault { cause, summary: String::new(), detail: Vec::new() }),
            boots: vec![Boot::default()],
            ..new_attempt()
        }
    }

    fn judged(&self, mut attempt: Attempt) -> Attempt {
        judge::attempt(&self.task, &mut attempt);
        attempt
    }

    /// How many of `attempts` the job asks for, and how many of them it has judged on the way.
    fn tries(&self, attempts: &[Attempt]) -> (usize, usize) {
        let mut record = Record::new(&self.task);
        retries::attempts(&self.task, &mut record, |number, _| Ok(attempts[number as usize - 1].clone()))
            .unwrap();
        (record.outcome.attempts.len(), record.attempts_judged)
    }
}

fn verdict_and_cause(attempt: &Attempt) -> (Verdict, Option<Cause>) {
    (attempt.verdict, attempt.fault.as_ref().map(|fault| fault.cause))
}

#[test]
fn markers_never_explain_away_a_failure_that_is_not_the_recipes() {
    let sample = Sample::proof(Some(MARKERS), MarkerRole::Adds);
    for cause in [Cause::ImageBuild, Cause::QemuError, Cause::Killed, Cause::LogCap] {
        for log in ["ready\n", "other\n", ""] {
            let attempt = sample.boot(log, Some(cause));
            assert!(!judge::stalled(&sample.task, &attempt).unwrap(), "{cause:?} {log:?}");
            assert_eq!(verdict_and_cause(&sample.judged(attempt)), (Failed, Some(cause)), "{log:?}");
        }
    }
}

#[test]
fn only_a_proof_that_should_have_printed_can_stall() {
    let screen = "require screen text 'menu'\nstop-after 1\n";
    for (sample, log, expected) in [
        (Sample::proof(Some(MARKERS), MarkerRole::Adds), "", true),
        (Sample::proof(None, MarkerRole::Explains), "", true),
        (Sample::proof(Some(MARKERS), MarkerRole::Adds), "other\n", false),
        (Sample::proof(Some(screen), MarkerRole::Adds), "", false),
        (Sample::delegated(None, MarkerRole::Explains), "", false),
    ] {
        let attempt = sample.boot(log, Some(Cause::Command));
        assert_eq!(judge::stalled(&sample.task, &attempt).unwrap(), expected);
        let attempt = sample.judged(attempt);
        assert_eq!(attempt.verdict, if expected { Stalled } else { Failed });
        assert_eq!(attempt.judgement.is_some_and(|judgement| judgement.stalled), expected);
    }
}

#[test]
fn a_boot_that_was_ended_for_a_forbidden_line_never_passes() {
    let sample = Sample::proof(Some(MARKERS), MarkerRole::ReplacesChecks);
    let attempt = Attempt { ending: Ending::FailedEarly, ..sample.boot("ready\n", None) };
    assert_eq!(verdict_and_cause(&sample.judged(attempt)), (Failed, Some(Cause::Launch)));
}

#[test]
fn lifted_markers_only_cast_doubt_on_a_recipe_that_passed() {
    let sample = Sample::proof(Some(MARKERS), MarkerRole::Explains);
    let attempt = sample.judged(sample.boot("other\n", None));
    assert_eq!(attempt.verdict, Passed);
    assert_eq!(
        attempt.warnings,
        ["the recipe passed, though `require kernel text 'ready'`, as read from it, fails"]
    );
    assert_eq!(sample.judged(sample.boot("other\n", Some(Cause::Command))).verdict, Failed);
    let cut_short = Attempt { ending: Ending::Halted, ..sample.boot("other\n", None) };
    assert_eq!(sample.judged(cut_short).verdict, Failed);
}

#[test]
fn markers_that_add_to_a_recipe_need_both_to_pass() {
    let proof = Sample::proof(Some(MARKERS), MarkerRole::Adds);
    let script = Sample::delegated(Some(MARKERS), MarkerRole::Adds);
    let command = Some(Cause::Command);
    for (sample, log, cause, expected) in [
        (&proof, "ready\n", None, (Passed, None)),
        (&proof, "other\n", None, (Failed, None)),
        (&proof, "ready\n", command, (Failed, command)),
        (&proof, "other\n", command, (Failed, None)),
        (&script, "ready\n", None, (Passed, None)),
        (&script, "other\n", None, (Failed, None)),
        (&script, "other\n", command, (Failed, command)),
    ] {
        assert_eq!(verdict_and_cause(&sample.judged(sample.boot(log, cause))), expected, "{log:?} {cause:?}");
    }
}

#[test]
fn stalls_and_failures_have_their_own_retries() {
    let mut sample = Sample::proof(Some(MARKERS), MarkerRole::Adds);
    let [good, bad, silent] = ["ready\n", "other\n", ""].map(|log| sample.boot(log, None));
    let unbuilt = sample.boot("other\n", Some(Cause::ImageBuild));
    for (stall_retries, retries, attempts, expected) in [
        (0, 0, [&bad; 5], (1, 0)),
        (2, 0, [&bad; 5], (1, 0)),
        (2, 0, [&silent; 5], (3, 2)),
        (0, 1, [&silent; 5], (2, 1)),
        (1, 2, [&silent; 5], (4, 3)),
        (0, 2, [&bad; 5], (3, 2)),
        (0, 3, [&bad, &good, &bad, &bad, &bad], (2, 2)),
        (2, 2, [&unbuilt; 5], (1, 0)),
    ] {
        (sample.task.setup.stall_retries, sample.task.setup.policy.retries) = (stall_retries, retries);
        assert_eq!(sample.tries(&attempts.map(Attempt::clone)), expected, "{stall_retries} {retries}");
    }
    sample.task.setup.policy.repeat = Some(3);
    assert_eq!(sample.tries(&[&good, &bad, &good, &good].map(Attempt::clone)), (3, 0));
}

#[test]
fn a_test_in_the_real_tree_is_retried_only_after_a_boot() {
    let mut sample = Sample::delegated(None, MarkerRole::Explains);
    sample.task.setup.policy.retries = 1;
    let booted = sample.boot("other\n", Some(Cause::Command));
    let unbooted = Attempt { boots: Vec::new(), ..booted.clone() };
    for (alone, attempt, expected) in [(true, &unbooted, 1), (true, &booted, 2), (false, &unbooted, 2)] {
        sample.task.job.alone = alone;
        assert_eq!(sample.tries(&[attempt.clone(), attempt.clone()]).0, expected);
    }
}

#[test]
fn attempts_add_up_to_one_verdict() {
    let table: [(&[Verdict], Verdict, Verdict); 8] = [
        // The attempts, their sum as retries, and their sum as repeats.
        (&[], Failed, Failed),
        (&[Passed], Passed, Passed),
        (&[Stalled], Stalled, Stalled),
        (&[Failed, Passed], Flaky, Failed),
        (&[Stalled, Passed], Flaky, Stalled),
        (&[Failed, Stalled], Failed, Failed),
        (&[Stalled, Failed], Failed, Failed),
        (&[Passed, Passed], Passed, Passed),
    ];
    for (verdicts, retried, repeated) in table {
        let attempts = Vec::from_iter(verdicts.iter().map(|&verdict| Attempt { verdict, ..new_attempt() }));
        assert_eq!(retries::verdict(&attempts, false), retried, "{verdicts:?}");
        assert_eq!(retries::verdict(&attempts, true), repeated, "{verdicts:?}");
    }
}
