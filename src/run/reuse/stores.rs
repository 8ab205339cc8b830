//! The places where one test's boots are saved and looked for, and what its verdict does to them.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::digests::Digests;
use super::saved::{LAST_BOOT, Saved};
use super::store::Store;
use crate::run::record::{Boot, Moment, Passage};
use crate::support::clock::now;
use crate::support::error::{Error, Result};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reuse {
    /// The boot is neither replayed nor saved.
    Off,
    SaveOnly,
    /// A pass may stand for it.
    Passes,
    /// So may the test's last boot, which failed under markers that have changed since.
    PassesOrLast,
}

/// How a test takes part in a checkpoint.
#[derive(Clone)]
pub(crate) struct CheckpointTerms {
    /// One that was saved earlier is not resumed.
    pub(crate) since: Moment,
    /// The lock that keeps the tests with the same checkpoint from starting, if this one has it.
    pub(crate) lead: Option<Rc<File>>,
}

pub(crate) struct BootStore {
    /// `None` for a test that boots cold, and saves no checkpoint.
    pub(crate) checkpoints: Option<CheckpointTerms>,
    pub(crate) reuse: Reuse,
    /// Only a script test has them.
    pub(crate) circumstances: Option<String>,
    pub(crate) digests: Digests,
    job_folder: PathBuf,
    pub(super) own: Store,
    cache: Option<Store>,
}

impl BootStore {
    pub(crate) fn open(
        reuse: Reuse,
        work_folder: &Path,
        job_folder: &Path,
        cache: Option<&Path>,
    ) -> Result<Self> {
        let (own, cache) = (Store::open(work_folder)?, cache.map(Store::open).transpose()?);
        Ok(Self {
            checkpoints: None,
            circumstances: None,
            reuse,
            digests: Digests::in_folder(work_folder),
            job_folder: job_folder.to_owned(),
            own,
            cache,
        })
    }

    pub(super) fn stores(&self) -> Vec<&Store> {
        [&self.own].into_iter().chain(&self.cache).collect()
    }

    /// `number` counts the test's launches from 1.
    pub(super) fn last_boot(&self, number: usize) -> PathBuf {
        self.job_folder.join(format!("{LAST_BOOT}-{number}"))
    }

    /// Once the checkpoint is saved, or nothing is gained by waiting for this test.
    pub(crate) fn let_the_others_start(&self) {
        // The lock goes with the attempt in any case.
        self.checkpoints.iter().flat_map(|terms| &terms.lead).for_each(|lock| _ = lock.unlock());
    }

    /// A whole file with this digest.
    pub(super) fn kept(&self, digest: &str) -> Result<PathBuf> {
        let holder = self.stores().into_iter().find(|holder| holder.has(digest, &self.digests));
        holder.map(|holder| holder.file(digest)).ok_or_else(|| Error::new("a saved file is damaged"))
    }

    /// What is filed under this key, and has not been voided by a failure.
    pub(super) fn passes(&self, key: &str) -> impl Iterator<Item = Saved> {
        let failed_at = self.stores().iter().filter_map(|store| store.failed_at(key)).max();
        let passes = self.stores().into_iter().flat_map(move |store| store.passes(key));
        passes.filter(move |saved| saved.passed_at > failed_at)
    }

    pub(super) fn add_pass(&self, saved: &Saved) -> Result<()> {
        let stores = self.stores();
        stores.iter().try_for_each(|store| store.add_pass(saved, &stores, &self.digests))
    }

    /// The saved boots that may stand for a launch with this key, if their files still hold.
    pub(super) fn candidates(&self, key: &str, number: usize) -> impl Iterator<Item = Saved> {
        let passes = matches!(self.reuse, Reuse::Passes | Reuse::PassesOrLast).then(|| self.passes(key));
        let last =
            (self.reuse == Reuse::PassesOrLast).then(|| Saved::read(&self.last_boot(number))).flatten();
        let last = last.filter(|last| last.key == key).map(|last| Saved { passed_at: None, ..last });
        last.into_iter().chain(passes.into_iter().flatten())
    }

    pub(super) fn has_failed(&self, key: &str) -> bool {
        self.stores().iter().any(|store| store.failed_at(key).is_some() && store.passes(key).next().is_none())
    }

    /// For the boots of a test that has passed at its first try.
    pub(crate) fn enter_pass(&self, boots: &[Boot]) -> Result<()> {
        for number in boots.iter().filter_map(|boot| boot.saved_as) {
            let Some(mut saved) = Saved::read(&self.last_boot(number)) else { continue };
            saved.passed_at.get_or_insert_with(now);
            self.add_pass(&saved)?;
        }
        Ok(())
    }

    /// For the boots of a test that has failed after resuming, and then passed cold.
    pub(crate) fn drop_checkpoints(&self, boots: &[Boot]) -> Result<()> {
        for boot in boots {
            if let Some(Passage::Resumed { key }) = &boot.checkpoint {
                self.stores().iter().try_for_each(|store| store.add_failure(key))?;
            }
        }
        Ok(())
    }

    /// For the boots of an attempt that has not passed.
    pub(crate) fn enter_failure(&self, boots: &[Boot]) -> Result<()> {
        let mut keys = boots.iter().filter_map(|boot| boot.reuse_key.as_ref());
        keys.try_for_each(|key| self.stores().iter().try_for_each(|store| store.add_failure(key)))
    }
}
