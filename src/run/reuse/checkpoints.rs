//! Saved checkpoints. Each is a saved boot that ends part of the way, and has the machine's state among its files.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use super::decide::miss;
use super::key::checkpoint_digest;
use super::replay::put_back;
use super::saved::{Saved, SavedMachine};
use super::saving::Saving;
use super::stores::BootStore;
use super::trace::{PathAliases, Trace};
use crate::markers::StepsMet;
use crate::qemu::Access;
use crate::run::machine::Scene;
use crate::run::machine::control::MachineHistory;
use crate::run::machine::rewiring::Wiring;
use crate::run::machine::stand_in::protocol::Launching;
use crate::run::record::Moment;
use crate::support::clock::now;
use crate::support::error::{Context, Error, Result};
use crate::support::files;
use crate::support::folders::{Stamp, resolved};

/// The checkpoint of one launch, whether or not it has been saved yet.
pub(crate) struct CheckpointSlot<'a> {
    store: &'a BootStore,
    names: PathAliases,
    saved: Saved,
    /// Each with its general name.
    disks: Vec<(String, PathBuf)>,
    /// The files that the guest's consoles are written to.
    consoles: Vec<PathBuf>,
}

/// A saved checkpoint whose disks and logs have been put in place.
pub(crate) struct RestoredCheckpoint {
    pub(crate) state: File,
    pub(crate) steps: StepsMet,
    pub(crate) history: MachineHistory,
    pub(crate) seconds: f64,
}

impl<'a> CheckpointSlot<'a> {
    /// `saving` is that of the whole boot. The error says why the launch can have no checkpoint.
    pub(crate) fn of(
        store: &'a BootStore,
        scene: &Scene<'_>,
        launching: &Launching,
        (wiring, as_one): (&Wiring, bool),
        saving: &Saving,
    ) -> Result<Self, String> {
        if wiring.usage.semihosting {
            return Err("QEMU does not save what the guest has opened by semihosting".into());
        }
        let names = saving.trace.names.clone();
        let place = |name: &str| resolved(&launching.directory.join(name));
        let writable = wiring.usage.files.iter().filter(|(_, access)| *access == Access::ReadWrite);
        let disks = Vec::from_iter(writable.map(|(disk, _)| (names.general(&disk.path), place(&disk.path))));
        if let Some((name, _)) = disks.iter().find(|(_, disk)| !scene.view.is_private(disk)) {
            return Err(format!("the disk {} is not the test's own", names.real(name)));
        }
        let command = checkpoint_digest(scene, &store.digests, launching, (wiring, as_one), &names);
        let Saved { named_inputs, environment, .. } = saving.saved.clone();
        let key = files::sha256(format!("checkpoint {command} {named_inputs:?}"));
        let saved = Saved { key, command, named_inputs, environment, ..Saved::default() };
        let consoles = wiring.logs.files().map(place).collect();
        Ok(Self { store, names, saved, disks, consoles })
    }

    pub(crate) fn key(&self) -> &str {
        &self.saved.key
    }

    /// Says whether a checkpoint that was saved `since` then can stand for the boot so far. The error says why the
    /// one that was saved for these inputs, at whatever time, did not load.
    pub(crate) fn find(&mut self, since: Moment) -> Result<bool, String> {
        let (store, key) = (self.store, self.saved.key.clone());
        let holds = |saved: &Saved| miss(store, saved, &self.saved, &self.names).is_none();
        let mut found = Vec::from_iter(store.passes(&key).filter(holds));
        if let Some(reason) = found.iter_mut().find_map(|saved| saved.refusal.take()) {
            return Err(reason);
        }
        let is_whole = |saved: &Saved| saved.files().all(|digest| store.kept(digest).is_ok());
        let usable = found.into_iter().find(|saved| saved.passed_at >= Some(since) && is_whole(saved));
        Ok(usable.map(|saved| self.saved = saved).is_some())
    }

    /// After [`Self::find`]. The logs go on the end of those in `folder`, and the `trace` starts with all that the
    /// shared part depended on.
    pub(crate) fn restore(&self, trace: &mut Trace, folder: &Path) -> Result<RestoredCheckpoint> {
        let (store, saved) = (self.store, &self.saved);
        let SavedMachine { state, steps, history, seconds } =
            saved.machine.clone().ok_or_else(|| Error::new("a saved checkpoint is damaged"))?;
        trace.begin_with(&saved.inputs);
        for (name, disk) in &self.disks {
            saved.outputs.get(name).map(|digest| put_back(&store.kept(digest)?, disk)).transpose()?;
        }
        for (name, digest) in &saved.logs {
            let (kept, log) = (store.kept(digest)?, folder.join(name));
            let append =
                |mut kept| io::copy(&mut kept, &mut File::options().append(true).create(true).open(&log)?);
            File::open(kept).and_then(append).cannot("write", &log)?;
        }
        let state = store.kept(&state)?;
        Ok(RestoredCheckpoint { state: File::open(&state).cannot("read", &state)?, steps, history, seconds })
    }

    pub(crate) fn disk_stamps(&self) -> Vec<Option<Stamp>> {
        self.disks.iter().map(|(_, disk)| Stamp::of(disk)).collect()
    }

    /// Takes in what the boot has depended on so far. The error says why another QEMU could not go on from here.
    pub(crate) fn take_trace(&mut self, trace: &Trace, is_qemu: bool) -> Result<(), String> {
        let own = BTreeSet::from_iter(self.disks.iter().map(|(_, disk)| disk).chain(&self.consoles));
        // The next QEMU would start such a file afresh. The hidden disk of `-snapshot` is one.
        if let Some(file) = trace.written().find(|file| !own.contains(&resolved(file))) {
            return Err(match file.exists() {
                true => format!("it writes {}, which is neither a disk nor a console", file.display()),
                false => "it writes a temporary file, as a disk with `snapshot` does".into(),
            });
        }
        self.saved.inputs = trace.clone().finish()?.inputs;
        self.saved.environment.take_if(|_| is_qemu && !trace.has_run_another_program());
        Ok(())
    }

    /// After [`Self::take_trace`], while the machine is stopped.
    pub(crate) fn save(
        &mut self,
        (state, logs): (&Path, &[PathBuf]),
        (steps, history, seconds): (StepsMet, MachineHistory, f64),
    ) -> Result<()> {
        let BootStore { digests, own, .. } = self.store;
        let keep = |file: &Path| {
            let digest = digests.of(file)?;
            own.add_file(file, &digest, digests).map(|()| digest)
        };
        for (name, disk) in &self.disks {
            if self.saved.named_inputs.get(name) != Some(&digests.of(disk)?) {
                self.saved.outputs.insert(name.clone(), keep(disk)?);
            }
        }
        for log in logs {
            self.saved.logs.insert(log.file_name().unwrap_or_default().to_string_lossy().into(), keep(log)?);
        }
        self.saved.machine = Some(SavedMachine { state: keep(state)?, steps, history, seconds });
        self.saved.passed_at = Some(now());
        self.enter()
    }

    /// Enters it in every store, as the one that was used last.
    pub(crate) fn enter(&self) -> Result<()> {
        self.store.add_pass(&self.saved)
    }

    /// Puts the reason why it cannot be used in the checkpoint's place, so that it is not tried again.
    pub(crate) fn refuse(&self, reason: &str) -> Result<()> {
        let Saved { key, command, named_inputs, inputs, environment, .. } = self.saved.clone();
        let (refusal, passed_at) = (Some(reason.to_owned()), Some(now()));
        let refused =
            Saved { key, command, named_inputs, inputs, environment, refusal, passed_at, ..Saved::default() };
        self.store.add_pass(&refused)
    }
}
