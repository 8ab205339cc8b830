//! Decides where a launch's logs come from, and changes its arguments where the test needs that.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::Scene;
use crate::markers::Log;
use crate::qemu::{self, Access, Usage, edits};
use crate::registry::LogSource;
use crate::run::test::{MarkerRole, consoles};
use crate::support::error::{Error, Result};
use crate::support::folders::resolved;

/// A launch as it will really be started.
pub(crate) struct Wiring {
    pub(crate) arguments: Vec<String>,
    pub(crate) usage: Usage,
    /// Where the kernel log and the terminal log appear.
    pub(crate) logs: [Option<LogSource>; 2],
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
        let mut wiring = Self { arguments: arguments.to_vec(), usage, logs };
        let role = scene.task.job.marker_role;
        // Markers that were lifted from a recipe read what the recipe reads, and no more.
        if role != MarkerRole::Explains || expected.is_none() {
            let is_a_pipe = |file: &str| directory.join(file).metadata().is_ok_and(|file| !file.is_file());
            wiring.logs[0].take_if(|log| matches!(log, LogSource::File(file) if is_a_pipe(file)));
            wiring.find_the_guests_text(scene, &format!("{}/tap-{number}.log", scene.room.display()));
        }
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
        if let Some(port) = scene.gdb_port {
            wiring.edit(edits::waiting_for_gdb(&wiring.arguments, port));
        }
        Ok(wiring)
    }

    fn edit(&mut self, arguments: Vec<String>) {
        if arguments != self.arguments {
            (self.usage, self.arguments) = (qemu::usage(&arguments), arguments);
        }
    }

    /// Taps a serial port that leads to no log, and takes in what the guest prints by semihosting.
    fn find_the_guests_text(&mut self, scene: &Scene<'_>, tap: &str) {
        let is_read = scene.task.job.proof().is_none() || scene.set.is_some_and(|set| set.reads(Log::Kernel));
        let default = || edits::tap_default_port(&self.arguments, &self.usage, tap).filter(|_| is_read);
        if self.logs[0].is_none()
            && let Some(tapped) = edits::tap_serial_port(&self.arguments, tap).or_else(default)
        {
            self.edit(tapped);
            self.logs[0] = Some(LogSource::File(tap.to_owned()));
        }
        // Which of the two streams semihosting prints on depends on the call that the guest makes.
        let free = self.logs.iter_mut().find(|source| !matches!(source, Some(LogSource::File(_))));
        if let Some(source) = free.filter(|_| self.usage.semihosting) {
            *source = Some(LogSource::StdoutAndStderr);
        }
    }

    /// Whether the guest's writes may reach anything but the files that the command names.
    fn may_write_elsewhere(&self, directory: &Path) -> bool {
        let mut disks = self.usage.files.iter().filter(|(_, access)| *access == Access::ReadWrite);
        self.usage.has_unlisted_disk
            || disks.any(|(disk, _)| keeps_its_data_apart(&directory.join(&disk.path)))
    }

    /// A disk that the guest can write to, and that the view does not keep private.
    fn shared_disk(&self, scene: &Scene<'_>, directory: &Path, owns_temporaries: bool) -> Option<&String> {
        let is_private = |name: &str| {
            let disk = resolved(&directory.join(name));
            let is_temporary =
                owns_temporaries && disk.starts_with("/tmp") && !disk.starts_with(&scene.task.graph.project);
            is_temporary || scene.view.private(&disk).is_some()
        };
        let mut disks = self.usage.files.iter().filter(|(_, access)| *access == Access::ReadWrite);
        disks.find(|(disk, _)| !is_private(&disk.path)).map(|(disk, _)| &disk.path)
    }
}

/// Whether an image is a VMDK descriptor, or a qcow2 with a data file.
fn keeps_its_data_apart(image: &Path) -> bool {
    let mut start = Vec::new();
    // Opening a FIFO would wait for ever, and QEMU itself reports an image that cannot be read.
    let _ =
        image.is_file().then(|| File::open(image).and_then(|file| file.take(512).read_to_end(&mut start)));
    let has_data_file =
        start.starts_with(b"QFI\xfb\0\0\0\x03") && start.get(79).is_some_and(|bits| bits & 4 != 0);
    let text = start.split(|byte| *byte == 0).next().unwrap_or_default();
    has_data_file || memchr::memmem::find(text, b"createType").is_some()
}
