//! Under `debug`, finds the boot of a script that is to wait for gdb, and keeps the script's time limits from it.

use std::path::PathBuf;

use nix::sys::signal::Signal;

use super::admit::WaitingStandIn;
use super::debugging;
use super::launch::LiveLaunch;
use crate::host::process::family;
use crate::host::trace;
use crate::qemu;
use crate::run::machine::Scene;
use crate::run::reuse::Digests;
use crate::support::error::Result;
use crate::support::folders::remove;

pub(super) struct ChosenBoot {
    /// From 1, among the launches that start a machine.
    number: usize,
    /// The index of the latest launch that could be it. One that QEMU refuses was only a probe.
    launch: Option<usize>,
    /// That launch's command and folder, until the user has been told of it.
    unannounced: Option<(Vec<String>, PathBuf)>,
}

impl ChosenBoot {
    pub(super) fn new(number: usize) -> Self {
        Self { number, launch: None, unannounced: None }
    }

    /// Says whether the caller's launch is the one, given the `earlier` ones.
    pub(super) fn is_next(
        &mut self,
        scene: &Scene<'_>,
        earlier: &[LiveLaunch<'_>],
        caller: &WaitingStandIn,
    ) -> Result<bool> {
        let boots = earlier.iter().filter(|launch| launch.running.is_some() || launch.observed.started);
        if boots.count() + 1 != self.number {
            return Ok(false);
        }
        remove(&scene.gdb_socket())?;
        self.launch = Some(earlier.len());
        self.unannounced = Some((caller.launching.argv.clone(), caller.launching.directory.clone()));
        // The script's other boots may rely on their `timeout` to end, so only those around this one are held.
        let keeper = family::this_process();
        let callers = family::lineage(&caller.launching.process).take_while(|process| *process != keeper);
        family::signal(
            &Vec::from_iter(callers.filter(|process| family::is_a_timeout(process))),
            Signal::SIGSTOP,
        );
        trace::shield(caller.id);
        Ok(true)
    }

    /// Tells the user once gdb can attach. Says whether there is nothing left to debug.
    pub(super) fn is_over(
        &mut self,
        scene: &Scene<'_>,
        digests: &Digests,
        launches: &[LiveLaunch<'_>],
        has_script_ended: bool,
    ) -> bool {
        if let Some((argv, directory)) = self.unannounced.take_if(|_| scene.gdb_socket().exists()) {
            debugging::announce(scene, digests, &argv[0], &directory, &qemu::usage(&argv[1..]));
        }
        match self.launch.and_then(|index| launches.get(index)) {
            Some(launch) if launch.running.is_some() => false,
            Some(launch) if launch.observed.started => true,
            _ => has_script_ended,
        }
    }
}
