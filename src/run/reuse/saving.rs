//! A new boot on its way to being saved.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use super::saved::Saved;
use super::stores::BootStore;
use super::trace::{Trace, Traced};
use crate::run::machine::Scene;
use crate::run::machine::recording::Recording;
use crate::run::record::Boot;
use crate::run::test::MarkerRole;
use crate::support::error::Result;
use crate::support::folders::resolved;

/// A larger file takes longer to put back than most boots take.
const LARGEST_OUTPUT: u64 = 64 << 20;

pub(crate) struct Saving {
    pub(super) saved: Saved,
    /// Of the launch, among the test's.
    pub(super) number: usize,
    pub(crate) trace: Trace,
    pub(super) has_outputs: bool,
}

impl Saving {
    /// `seconds` count from the boot's start.
    pub(crate) fn note_pace(&mut self, seconds: f64, recording: &Recording) {
        if self.saved.circumstances.is_some() {
            self.saved.pace.note(seconds, &recording.files());
        }
    }

    /// As QEMU ends, before the recipe can change what it wrote. The error says why the boot cannot be saved.
    pub(crate) fn keep_outputs(
        &mut self,
        scene: &Scene<'_>,
        store: &BootStore,
        seconds: f64,
        is_qemu: bool,
        has_survivors: bool,
    ) -> Result<(), String> {
        if has_survivors {
            return Err("it leaves a process running".into());
        }
        self.saved.seconds = seconds;
        self.saved.environment.take_if(|_| is_qemu && !self.trace.has_run_another_program());
        let Traced { inputs, outputs } = self.trace.finish()?;
        // A boot that cannot be saved, as on a full disk, has still been judged fairly.
        let lost = |error: crate::support::error::Error| error.message().to_owned();
        for (path, before) in outputs {
            let digest = store.digests.of(&path).map_err(lost)?;
            if before.as_ref() == Some(&digest) {
                continue;
            }
            if before.is_some() && !scene.view.is_private(&resolved(&path)) {
                return Err(format!("{} changed, and others can write to it too", path.display()));
            }
            if fs::metadata(&path).is_ok_and(|file| file.blocks() * 512 <= LARGEST_OUTPUT) {
                store.own.add_file(&path, &digest, &store.digests).map_err(lost)?;
                self.saved.outputs.insert(self.trace.names.general(&path.to_string_lossy()), digest);
            } else if scene.test.job.marker_role != MarkerRole::ReplacesChecks {
                return Err(format!("it writes {}, which is too large to keep", path.display()));
            }
        }
        (self.saved.inputs, self.has_outputs) = (inputs, true);
        Ok(())
    }

    /// Adds the logs, and leaves the manifest for the verdict.
    pub(crate) fn finish(mut self, store: &BootStore, boot: &mut Boot, logs: &[PathBuf]) -> Result<()> {
        if !self.has_outputs {
            return Ok(());
        }
        for log in logs {
            let digest = store.digests.of(log)?;
            store.own.add_file(log, &digest, &store.digests)?;
            self.saved.logs.insert(log.file_name().unwrap_or_default().to_string_lossy().into(), digest);
        }
        self.saved.boot = boot.clone();
        self.saved.write(&store.last_boot(self.number))?;
        boot.saved_as = Some(self.number);
        Ok(())
    }
}
