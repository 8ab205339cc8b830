//! Answers a stand-in with a saved boot.

use std::os::fd::AsFd;
use std::path::PathBuf;

use super::replay::ReplayFiles;
use super::stores::BootStore;
use crate::run::machine::Scene;
use crate::run::machine::stand_in::protocol::{Channel, Direction};
use crate::run::record::{Boot, Ending};
use crate::support::error::Result;

/// A launch whose stand-in has had no answer yet.
pub(crate) struct Replaying {
    pub(crate) channel: Channel,
    /// The stand-in's folder in `/proc`.
    pub(crate) process: PathBuf,
    pub(crate) observed: Boot,
    /// Of the launch, among the test's.
    pub(crate) number: usize,
    pub(crate) replay: ReplayFiles,
}

impl Replaying {
    pub(crate) fn finish(mut self, scene: &Scene<'_>, store: &BootStore) -> Result<Boot> {
        let (then, streams) = self.replay.finish(store, self.number)?;
        let timeout =
            scene.stand_ins.obedient_timeout(&self.process).filter(|_| then.ending != Ending::Exited);
        let direction = Direction::Replay { wait_status: then.wait_status, timeout };
        self.channel.send(&direction, &Vec::from_iter(streams.iter().map(AsFd::as_fd)))?;
        let Boot { argv, program, difference, output_before, .. } = self.observed;
        Ok(Boot {
            argv,
            program,
            difference,
            output_before,
            saved_as: Some(self.number),
            miss: None,
            reused: true,
            checkpoint: None,
            ..then
        })
    }
}
