//! Decides where a launch's logs come from, and changes its arguments where the test needs that.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::unistd::{AccessFlags, access};

use super::sources::{LogSources, source_of};
use super::{GdbStub, Scene};
use crate::markers::{Log, MarkerSet};
use crate::qemu::{self, Access, GuestConsole, Sink, Usage, edits};
use crate::registry::LogSource;
use crate::run::test::{MarkerRole, consoles};
use crate::support::error::{Error, Result};
use crate::support::folders::{resolved, start_of};

/// A launch as it will really be started.
pub(crate) struct Wiring {
    pub(crate) arguments: Vec<String>,
    pub(crate) usage: Usage,
    pub(crate) logs: LogSources,
}

impl Wiring {
    /// `directory` is the one that QEMU starts in, and `number` counts the test's launches.
    pub(crate) fn new(
        scene: &Scene<'_>,
        arguments: &[String],
        directory: &Path,
        number: usize,
    ) -> Result<Self> {
        let (usage, expected) = (qemu::usage(arguments), scene.expected);
        let logs = expected.map_or_else(|| consoles(&usage), |expected| expected.logs(&usage));
        let mut wiring = Self { arguments: arguments.to_vec(), usage, logs: LogSources::new(logs) };
        let role = scene.test.job.marker_role;
        // Markers that were lifted from a recipe read what the recipe reads, and no more.
        let may_tap = role != MarkerRole::Explains || expected.is_none();
        wiring.hear_every_console(scene, directory, may_tap.then_some(number))?;
        if role == MarkerRole::ReplacesChecks && !scene.is_debugged() {
            wiring.edit(edits::without_window(&wiring.arguments));
        }
        let has_snapshots = edits::without_snapshots(arguments) != arguments;
        if scene.cuts_power() {
            wiring.edit(edits::without_snapshots(&wiring.arguments));
            if has_snapshots && wiring.may_write_elsewhere(directory) {
                return Err(Error::new("`power-cycle` would write to a disk that may not be the test's own")
                    .remedy("name each disk as one plain image file in the project, with -drive or -hda"));
            }
        }
        if has_snapshots
            && role == MarkerRole::ReplacesChecks
            && scene.set.is_some_and(MarkerSet::has_checkpoint)
        {
            wiring.write_to_own_disks(scene, directory);
        }
        // A temporary disk is the recipe's own on any host, unless the recipe keeps the guest's writes from it.
        let owns_temporaries =
            scene.view.isolation.has_namespaces() || (!scene.is_debugged() && !has_snapshots);
        match wiring.shared_disk(scene, directory, owns_temporaries) {
            Some(disk) if scene.cuts_power() => {
                return Err(Error::new(format!(
                    "`power-cycle` would write to {disk}, which is not the test's own"
                ))
                .remedy("keep the disk in the project, and do not set `alone`"));
            }
            Some(_) if scene.is_debugged() => wiring.arguments.push("-snapshot".into()),
            _ => {}
        }
        if let Some(stub) = scene.gdb {
            let device = match stub {
                GdbStub::Port(port) => format!("tcp:127.0.0.1:{port}"),
                GdbStub::Socket { .. } => format!("unix:{},server=on,wait=off", scene.gdb_socket().display()),
            };
            wiring.edit(edits::waiting_for_gdb(&wiring.arguments, device));
        }
        Ok(wiring)
    }

    fn edit(&mut self, arguments: Vec<String>) {
        if arguments != self.arguments {
            (self.usage, self.arguments) = (qemu::usage(&arguments), arguments);
        }
    }

    /// A checkpoint cannot save the hidden disk of `snapshot`. The test's own copy of the image does the same job,
    /// where QEMU can open that for writing.
    fn write_to_own_disks(&mut self, scene: &Scene<'_>, directory: &Path) {
        let before = self.arguments.clone();
        self.edit(edits::without_snapshots(&before));
        let place = |name: &str| resolved(&directory.join(name));
        let can_be_opened = |name: &str| {
            access(&place(name), AccessFlags::W_OK).is_ok()
                && place(name).metadata().is_ok_and(|disk| !disk.permissions().readonly())
                && self.usage.files.iter().filter(|(file, _)| place(&file.path) == place(name)).count() == 1
        };
        let mut disks = self.usage.files.iter().filter(|(_, access)| *access == Access::ReadWrite);
        let are_own =
            disks.all(|(disk, _)| scene.view.is_private(&place(&disk.path)) && can_be_opened(&disk.path));
        if !are_own || self.may_write_elsewhere(directory) {
            self.edit(before);
        }
    }

    /// Gives each console a log. With the `launch`'s number, one that leads to nothing readable is tapped.
    fn hear_every_console(
        &mut self,
        scene: &Scene<'_>,
        directory: &Path,
        launch: Option<usize>,
    ) -> Result<()> {
        let is_a_pipe = |source: &LogSource| matches!(source, LogSource::File(file) if directory.join(file).metadata().is_ok_and(|file| !file.is_file()));
        let consoles = self.usage.every_console.clone();
        let mut sources = Vec::from_iter(
            consoles.iter().map(|console| source_of(&console.sink).filter(|source| !is_a_pipe(source))),
        );
        if let Some(launch) = launch {
            self.logs.own.retain(|_, source| !is_a_pipe(source));
            let readable = Vec::from_iter(sources.iter().flatten().cloned());
            let first =
                consoles.iter().position(|console| Some(&console.sink) == self.usage.consoles.first());
            let first = first
                .filter(|first| self.logs.kernel().is_none() && is_worth_hearing(scene, &consoles[*first]));
            for (index, console) in consoles.iter().enumerate() {
                let tap = format!("{}/tap-{launch}-{index}.log", scene.room.display());
                let shared = consoles[..index].iter().position(|other| other.origin == console.origin);
                if sources[index].is_some() || (scene.set.is_none() && Some(index) != first) {
                    continue;
                } else if let Some(other) = shared {
                    sources[index] = sources[other].clone();
                } else if let Some(tapped) = edits::tap(&self.arguments, console, &tap) {
                    self.edit(tapped);
                    sources[index] = Some(LogSource::File(tap));
                }
            }
            match first.and_then(|first| sources[first].clone()) {
                Some(source) => _ = self.logs.own.insert(Log::Kernel, source),
                None if self.logs.kernel().is_none() => {
                    self.logs.stand_in_for_the_first_port(readable.into_iter())
                }
                None => {}
            }
            self.hear_semihosting();
        }
        let heard =
            consoles.iter().zip(sources).filter_map(|(console, source)| Some((console.kind, source?)));
        let unheard = heard.filter(|(kind, source)| !self.logs.add(*kind, source.clone())).count();
        if unheard > 0 && scene.set.is_some_and(|set| set.reads(Log::Console8)) {
            return Err(Error::new(
                "the machine has more consoles than the eight that `any` can read, beside the debug console",
            )
            .remedy("name the logs one by one, or give the machine fewer consoles"));
        }
        Ok(())
    }

    /// Which of QEMU's two streams semihosting prints on depends on the call that the guest makes.
    fn hear_semihosting(&mut self) {
        if self.usage.semihosting {
            let is_free = |log: &Log| !matches!(self.logs.own.get(log), Some(LogSource::File(_)));
            let log = Log::SERIAL.into_iter().find(is_free).unwrap_or(Log::FURTHER[0]);
            self.logs.aliases.remove(&log);
            self.logs.own.insert(log, LogSource::StdoutAndStderr);
        }
    }

    /// Whether the guest's writes may reach anything but the files that the command names. A hard link may have its
    /// other name outside the view.
    fn may_write_elsewhere(&self, directory: &Path) -> bool {
        let mut disks = self.usage.files.iter().filter(|(_, access)| *access == Access::ReadWrite);
        self.usage.has_unlisted_disk
            || disks.any(|(disk, _)| {
                let image = directory.join(&disk.path);
                keeps_its_data_apart(&image) || image.metadata().is_ok_and(|image| image.nlink() > 1)
            })
    }

    /// A disk that the guest can write to, and that the view does not keep private.
    fn shared_disk(&self, scene: &Scene<'_>, directory: &Path, owns_temporaries: bool) -> Option<&String> {
        let is_private = |name: &str| {
            let disk = resolved(&directory.join(name));
            let is_temporary =
                owns_temporaries && disk.starts_with("/tmp") && !disk.starts_with(&scene.test.graph.project);
            is_temporary || scene.view.private(&disk).is_some()
        };
        let mut disks = self.usage.files.iter().filter(|(_, access)| *access == Access::ReadWrite);
        disks.find(|(disk, _)| !is_private(&disk.path)).map(|(disk, _)| &disk.path)
    }
}

/// Whether a first serial port that leads to nothing readable is the kernel's console all the same.
fn is_worth_hearing(scene: &Scene<'_>, port: &GuestConsole) -> bool {
    match &port.sink {
        Sink::Elsewhere(place) if place == "null" || place == "/dev/null" => false,
        Sink::Elsewhere(place) if place == "vc" => {
            scene.test.job.proof().is_none() || scene.set.is_some_and(|set| set.reads(Log::Kernel))
        }
        _ => true,
    }
}

/// Whether an image is a VMDK descriptor, or a qcow2 with a data file.
fn keeps_its_data_apart(image: &Path) -> bool {
    // QEMU itself reports an image that cannot be read.
    let start = start_of(image, 512);
    let has_data_file =
        start.starts_with(b"QFI\xfb\0\0\0\x03") && start.get(79).is_some_and(|bits| bits & 4 != 0);
    let text = start.split(|byte| *byte == 0).next().unwrap_or_default();
    has_data_file || memchr::memmem::find(text, b"createType").is_some()
}
