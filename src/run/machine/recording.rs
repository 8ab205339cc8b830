//! Our own copies of what one boot prints. They hold nothing of an earlier boot, and outlive the recipe's files.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use super::relay::Relay;
use crate::markers::{Log, Logs};
use crate::registry::LogSource;
use crate::run::machine::stand_in::protocol::StandardStream;
use crate::run::record::Mishap;
use crate::support::error::{Context, Result};
use crate::support::folders::{Stamp, create_folder, create_log};

pub(crate) const LOG_NAMES: [&str; 2] = ["kernel.log", "terminal.log"];
pub(crate) const SCREEN_LOG: &str = "screen.log";
pub(crate) const MACHINE_LOG: &str = "machine.log";
pub(crate) const STDOUT_LOG: &str = "stdout.log";
pub(crate) const STDERR_LOG: &str = "stderr.log";

/// QEMU ignores a failed write to a log, so with less room than this the log may be cut.
const LEAST_FREE_BYTES: u64 = 64 << 10;

/// Follows a file that QEMU writes.
struct Mirror {
    source: PathBuf,
    copy: PathBuf,
    /// The file as an earlier boot left it.
    stale: Option<Stamp>,
    /// Where this boot's part of it begins.
    start: u64,
    copied: u64,
    /// How much of the copy comes from before the last power cut.
    kept: u64,
}

impl Mirror {
    fn catch_up(&mut self, cap: u64) -> io::Result<()> {
        let Ok(file) = fs::metadata(&self.source) else { return Ok(()) };
        let is_behind = self.copied == 0 || file.len() > self.start + self.copied;
        if file.is_file() && self.stale != Some(Stamp::new(&file)) && is_behind && self.copied <= cap {
            let mut source = File::open(&self.source)?;
            source.seek(SeekFrom::Start(self.start + self.copied))?;
            let mut copy = File::options().append(true).create(true).open(&self.copy)?;
            self.copied += io::copy(&mut source.take(cap + 1 - self.copied), &mut copy)?;
        }
        Ok(())
    }

    fn is_out_of_room(&self) -> bool {
        let is_full =
            |disk: rustix::fs::StatVfs| disk.f_blocks > 0 && disk.f_bavail * disk.f_frsize < LEAST_FREE_BYTES;
        rustix::fs::statvfs(&self.source).is_ok_and(is_full)
    }
}

pub(crate) struct Recording {
    pub(crate) folder: PathBuf,
    sources: [Option<LogSource>; 2],
    /// The other logs that the markers read.
    others: Vec<Log>,
    mirrors: Vec<Mirror>,
    relays: Vec<Relay>,
    cap: u64,
    /// Why a log is not whole.
    cut: Option<Mishap>,
}

impl Recording {
    /// A file among `sources` is relative to `directory`. With `appends`, QEMU keeps what such a file held.
    pub(crate) fn new(
        folder: PathBuf,
        sources: [Option<LogSource>; 2],
        others: Vec<Log>,
        directory: &Path,
        appends: bool,
        cap: u64,
    ) -> Result<Self> {
        create_folder(&folder)?;
        let mirrors = sources.iter().zip(LOG_NAMES).filter_map(|(source, name)| {
            let Some(LogSource::File(path)) = source else { return None };
            let source = directory.join(path);
            let start = fs::metadata(&source).ok().filter(|_| appends).map_or(0, |file| file.len());
            Some(Mirror {
                stale: Stamp::of(&source),
                source,
                copy: folder.join(name),
                start,
                copied: 0,
                kept: 0,
            })
        });
        Ok(Self { mirrors: mirrors.collect(), folder, sources, others, relays: Vec::new(), cap, cut: None })
    }

    /// Puts a relay in front of stdout and stderr, and returns the ends for QEMU. With `as_one` they share a pipe,
    /// which keeps their order.
    pub(crate) fn relay(
        &mut self,
        outputs: Vec<OwnedFd>,
        as_one: bool,
    ) -> Result<Vec<(StandardStream, OwnedFd)>> {
        let streams = [
            (StandardStream::Stdout, STDOUT_LOG, LogSource::Stdout),
            (StandardStream::Stderr, STDERR_LOG, LogSource::Stderr),
        ];
        let mut ends: Vec<(StandardStream, OwnedFd)> = Vec::new();
        for ((stream, name, own), destination) in streams.into_iter().zip(outputs) {
            if let Some((_, end)) = ends.first().filter(|_| as_one) {
                ends.push((stream, end.try_clone().context(|| "cannot share a pipe".into())?));
                break;
            }
            let takes_it = |source: &Option<LogSource>| match source {
                None | Some(LogSource::File(_)) => false,
                Some(source) => as_one || *source == own || *source == LogSource::StdoutAndStderr,
            };
            let logs = self.sources.iter().zip(LOG_NAMES).filter(|(source, _)| takes_it(source));
            let open = |name| {
                let path = self.folder.join(name);
                File::options().append(true).create(true).open(&path).cannot("write", &path)
            };
            let logs = logs.map(|(_, name)| name).chain([name]).map(open).collect::<Result<_>>()?;
            let (relay, end) =
                Relay::start(destination, logs, self.cap).context(|| "cannot relay output".into())?;
            self.relays.push(relay);
            ends.push((stream, end));
        }
        Ok(ends)
    }

    pub(crate) fn logs(&self) -> Logs {
        let path = |index: usize| self.sources[index].as_ref().map(|_| self.folder.join(LOG_NAMES[index]));
        let other = |log, name| self.others.contains(&log).then(|| self.folder.join(name));
        let paths = [path(0), path(1), other(Log::Screen, SCREEN_LOG), other(Log::Machine, MACHINE_LOG)];
        Log::ALL.into_iter().zip(paths).filter_map(|(log, path)| Some((log, path?))).collect()
    }

    pub(crate) fn kernel_log_is_a_file(&self) -> bool {
        matches!(self.sources[0], Some(LogSource::File(_)))
    }

    pub(crate) fn files(&self) -> Vec<PathBuf> {
        let names = LOG_NAMES.into_iter().chain([SCREEN_LOG, MACHINE_LOG, STDOUT_LOG, STDERR_LOG]);
        names.map(|name| self.folder.join(name)).filter(|path| path.exists()).collect()
    }

    /// Brings the copies up to date, and says why a log is cut, if one is.
    pub(crate) fn catch_up(&mut self) -> Option<&Mishap> {
        let lost = |cause: &dyn std::fmt::Display| Mishap::LogNotWritten { error: cause.to_string() };
        for mirror in &mut self.mirrors {
            if let Err(cause) = mirror.catch_up(self.cap) {
                self.cut.get_or_insert_with(|| lost(&cause));
            } else if mirror.is_out_of_room() {
                self.cut.get_or_insert_with(|| Mishap::DiskFull { file: mirror.source.clone() });
            }
        }
        let overflow = self.files().iter().find_map(|log| Mishap::cut_at_cap(log, self.cap));
        let failure = self.relays.iter().find_map(Relay::failure).map(|cause| lost(cause));
        self.cut = self.cut.take().or(overflow).or(failure);
        self.cut.as_ref()
    }

    /// As QEMU ends, and before the recipe learns of that.
    pub(crate) fn close(&mut self, timed_out: bool) -> Result<()> {
        self.drain();
        // A file may have been written over since it was copied.
        for mirror in self.mirrors.iter_mut().filter(|mirror| mirror.source.exists() && mirror.copied > 0) {
            let copy = File::options().write(true).open(&mirror.copy);
            copy.and_then(|copy| copy.set_len(mirror.kept)).cannot("write", &mirror.copy)?;
            mirror.copied = 0;
        }
        self.catch_up();
        // The recipe's own checks must see the boots before a power cut too.
        for mirror in self.mirrors.drain(..).filter(|mirror| mirror.kept > 0 && mirror.source.is_file()) {
            fs::copy(&mirror.copy, &mirror.source).cannot("write", &mirror.source)?;
        }
        // A QEMU that hung before it opened its log has stalled like any other.
        let kernel = self.folder.join(LOG_NAMES[0]);
        if timed_out && self.sources[0].is_some() && !kernel.exists() {
            create_log(&kernel)?;
        }
        Ok(())
    }

    /// Between a QEMU whose power was cut and the next, which starts its files from the beginning.
    pub(crate) fn mark_power_cut(&mut self) -> Result<()> {
        self.drain();
        self.catch_up();
        self.logs().mark_power_cut()?;
        for mirror in self.mirrors.iter_mut().filter(|mirror| mirror.source.is_file()) {
            File::create(&mirror.source).cannot("write", &mirror.source)?;
            (mirror.start, mirror.copied) = (0, 0);
            mirror.kept = mirror.copy.metadata().map_or(0, |copy| copy.len());
        }
        Ok(())
    }

    pub(crate) fn drain(&self) {
        self.relays.iter().for_each(Relay::drain);
    }
}
