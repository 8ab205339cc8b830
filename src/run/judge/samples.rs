//! Records for tests, with real logs.

use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;

use super::attempt::{Attempt, Judge};
use super::outcome::Outcome;
use crate::markers::{Log, Logs};
use crate::project::settings::Settings;
use crate::run::record::{Boot, Ending, Record};
use crate::run::test::{Criteria, MarkerRole};

pub(crate) const READY: &str = "exit-status 0\nrequire kernel text 'ready'\n";

/// Of a proof.
pub(crate) fn criteria(markers: Option<&str>, marker_role: MarkerRole) -> Criteria {
    let markers = markers.map(|text| ("set.markers".into(), text.into()));
    Criteria { markers, marker_role, ..Criteria::default() }
}

pub(crate) fn judged(criteria: &Criteria, record: Record) -> Attempt {
    let set = criteria.marker_set().unwrap();
    Judge { criteria, set: set.as_ref(), matching: &Settings::default().matching() }.attempt(record)
}

pub(crate) fn concluded(
    target: &str,
    criteria: Criteria,
    records: impl IntoIterator<Item = Record>,
) -> Outcome {
    let attempts = records.into_iter().map(|record| judged(&criteria, record)).collect();
    let mut outcome = Outcome { attempts, ..Outcome::new(target, criteria) };
    outcome.conclude();
    outcome
}

/// A folder for logs.
pub(crate) struct Logbook(pub(crate) TempDir);

impl Logbook {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub(crate) fn log(&self, text: impl AsRef<[u8]>) -> Option<PathBuf> {
        let path = tempfile::NamedTempFile::new_in(&self.0).unwrap().keep().unwrap().1;
        fs::write(&path, text).unwrap();
        Some(path)
    }

    pub(crate) fn only(&self, log: Log, text: impl AsRef<[u8]>) -> Logs {
        Logs::from_iter(self.log(text).map(|path| (log, path)))
    }

    /// One that printed `log` and exited with status 0. A silent one has timed out.
    pub(crate) fn boot(&self, log: impl AsRef<[u8]>) -> Boot {
        let ending = if log.as_ref().is_empty() { Ending::TimedOut } else { Ending::Exited };
        let logs = self.only(Log::Kernel, log);
        Boot { argv: vec!["qemu".into()], started: true, status: Some(0), ending, logs, ..Boot::default() }
    }

    /// A recipe that passed, with such a boot.
    pub(crate) fn proof(&self, log: impl AsRef<[u8]>) -> Record {
        let (started, ended, boots) = (1000, 1250, vec![self.boot(log)]);
        Record { started, ended, is_of_one_boot: true, recipe_status: Some(0), boots, ..Record::default() }
    }

    /// A script that passed, with a boot for each log.
    pub(crate) fn script(&self, logs: &[&str]) -> Record {
        let boots = logs.iter().map(|log| self.boot(log)).collect();
        let mut record = Record { is_of_one_boot: false, boots, output: self.log(""), ..self.proof("") };
        record.joined = self.only(Log::Kernel, logs.concat());
        record
    }
}
