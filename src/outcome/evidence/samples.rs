//! Events for tests, with real logs that the real asserter has judged.

use std::collections::BTreeMap;

use crate::project::Project;
use crate::project::settings::Settings;
use crate::run::events::{Event, Planned};
use crate::run::judge::Outcome;
use crate::run::judge::samples::{Logbook, concluded, criteria};
use crate::run::record::Record;
use crate::run::test::{Kind, MarkerRole};

const MARKERS: &str = "outcome qemu-startup-stall-guard.sh\nexit-status 0 124\nrequire kernel text 'ready'\nforbid kernel text 'panic'\n";

pub(crate) struct Sample {
    pub(crate) project: Project,
    /// Its folder is the project's.
    pub(crate) logs: Logbook,
}

pub(crate) fn plan(targets: &[&str]) -> Planned {
    Planned {
        started: 1000,
        jobs: 2,
        processors: None,
        targets: targets.iter().map(|target| (target.to_string(), Kind::Proof)).collect(),
        all_targets: targets.iter().map(ToString::to_string).collect(),
        registry_sha256: "registry".into(),
        globs: Vec::new(),
        shard: None,
        overrides: BTreeMap::new(),
        matching: Settings::default().matching(),
        skipped: BTreeMap::new(),
        weaknesses: BTreeMap::new(),
        locations: BTreeMap::new(),
        sources: BTreeMap::new(),
    }
}

/// The plan, then each outcome after the boots that led to it.
pub(crate) fn events(plan: Planned, outcomes: Vec<Outcome>) -> Vec<Event> {
    let mut events = vec![Event::Planned(plan)];
    for outcome in outcomes {
        let target = || outcome.target.clone();
        for (boot, attempt) in outcome.attempts.iter().zip(1..) {
            events.push(Event::Launching { target: target(), attempt, argv: Vec::new() });
            events.push(Event::Running { target: target(), attempt, pid: 7 });
            events.push(Event::Exited {
                target: target(),
                attempt,
                pid: 7,
                status: boot.record.status().unwrap_or(u8::MAX),
            });
        }
        events.push(Event::Judged(Box::new(outcome)));
    }
    events
}

impl Sample {
    pub(crate) fn new() -> Self {
        let logs = Logbook::new();
        let project = Project {
            folder: logs.0.path().to_owned(),
            named_makefiles: Vec::new(),
            overrides: BTreeMap::new(),
            settings: Settings::default(),
            linked_folder: None,
            other_work_folder: None,
            trial_markers: None,
        };
        Self { project, logs }
    }

    /// A boot that printed `log`. It passes on `ready`, fails on `panic`, and stalls if the log is empty.
    pub(crate) fn outcome(&self, target: &str, log: impl AsRef<[u8]>) -> Outcome {
        Self::judged(target, self.logs.proof(log))
    }

    /// By the same markers.
    pub(crate) fn judged(target: &str, record: Record) -> Outcome {
        concluded(target, criteria(Some(MARKERS), MarkerRole::Adds), [record])
    }
}
