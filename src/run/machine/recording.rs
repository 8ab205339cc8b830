//! Our own copies of what one boot prints. They hold nothing of an earlier boot, and outlive the recipe's files.

use std::fs::File;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use super::mirror::Mirror;
use super::relay::Relay;
use super::sources::LogSources;
use super::stand_in::protocol::StandardStream;
use crate::markers::{Log, Logs};
use crate::registry::LogSource;
use crate::run::record::Mishap;
use crate::support::error::{Context, Result};
use crate::support::folders::{create_folder, create_log};

pub(crate) const STDOUT_LOG: &str = "stdout.log";
pub(crate) const STDERR_LOG: &str = "stderr.log";

fn file_name(log: Log) -> String {
    format!("{log}.log")
}

/// The name of each log that QEMU writes to a file, and that file.
pub(crate) fn console_files(
    sources: &LogSources,
    directory: &Path,
) -> impl Iterator<Item = (String, PathBuf)> {
    sources.own.iter().filter_map(|(log, source)| {
        let LogSource::File(path) = source else { return None };
        Some((file_name(*log), directory.join(path)))
    })
}

pub(crate) struct Recording {
    pub(crate) folder: PathBuf,
    sources: LogSources,
    /// The other logs that the markers read.
    others: Vec<Log>,
    mirrors: Vec<Mirror>,
    relays: Vec<Relay>,
    cap: u64,
    /// Why a log is not whole.
    cut: Option<Mishap>,
}

impl Recording {
    /// A file among `sources` is relative to `directory`.
    pub(crate) fn new(
        folder: PathBuf,
        sources: LogSources,
        others: Vec<Log>,
        directory: &Path,
        cap: u64,
    ) -> Result<Self> {
        create_folder(&folder)?;
        let mirrors =
            console_files(&sources, directory).map(|(name, file)| Mirror::new(file, folder.join(name)));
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
            let takes_it = |source: &LogSource| match source {
                LogSource::File(_) => false,
                source => as_one || *source == own || *source == LogSource::StdoutAndStderr,
            };
            let logs = self.sources.own.iter().filter(|(_, source)| takes_it(source));
            let open = |name| {
                let path = self.folder.join(name);
                File::options().append(true).create(true).open(&path).cannot("write", &path)
            };
            let logs =
                logs.map(|(log, _)| file_name(*log)).chain([name.into()]).map(open).collect::<Result<_>>()?;
            let (relay, end) =
                Relay::start(destination, logs, self.cap).context(|| "cannot relay output".into())?;
            self.relays.push(relay);
            ends.push((stream, end));
        }
        Ok(ends)
    }

    pub(crate) fn logs(&self) -> Logs {
        let own = self.sources.own.keys().chain(&self.others).map(|log| (log, log));
        own.chain(&self.sources.aliases)
            .map(|(log, owner)| (*log, self.folder.join(file_name(*owner))))
            .collect()
    }

    pub(crate) fn kernel_log_is_a_file(&self) -> bool {
        matches!(self.sources.kernel(), Some(LogSource::File(_)))
    }

    pub(crate) fn files(&self) -> Vec<PathBuf> {
        self.places().filter(|path| path.exists()).collect()
    }

    fn places(&self) -> impl Iterator<Item = PathBuf> {
        let names = self.sources.own.keys().chain(&self.others).map(|log| file_name(*log));
        let names = names.chain([STDOUT_LOG, STDERR_LOG].map(String::from));
        names.map(|name| self.folder.join(name))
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
        let overflow = self.places().find_map(|log| Mishap::cut_at_cap(&log, self.cap));
        let failure = self.relays.iter().find_map(Relay::failure).map(|cause| lost(cause));
        self.cut = self.cut.take().or(overflow).or(failure);
        self.cut.as_ref()
    }

    /// As QEMU ends, and before the recipe learns of that.
    pub(crate) fn close(&mut self, timed_out: bool) -> Result<()> {
        self.drain();
        self.mirrors.iter_mut().try_for_each(Mirror::rewind)?;
        self.catch_up();
        self.mirrors.drain(..).try_for_each(Mirror::hand_back)?;
        // A QEMU that hung before it opened its log has stalled like any other.
        let kernel = self.folder.join(file_name(Log::Kernel));
        if timed_out && self.sources.kernel().is_some() && !kernel.exists() {
            create_log(&kernel)?;
        }
        Ok(())
    }

    /// For copies that begin with what a checkpoint has saved.
    pub(crate) fn keep_what_is_there(&mut self) {
        self.mirrors.iter_mut().for_each(Mirror::keep_the_copy);
    }

    /// The log that has QEMU's own messages.
    pub(crate) fn messages(&self) -> PathBuf {
        self.folder.join(if self.relays.len() > 1 { STDERR_LOG } else { STDOUT_LOG })
    }

    /// Between a QEMU whose power was cut and the next.
    pub(crate) fn mark_power_cut(&mut self) -> Result<()> {
        self.drain();
        self.catch_up();
        self.logs().mark_power_cut()?;
        self.mirrors.iter_mut().try_for_each(Mirror::restart)
    }

    pub(crate) fn drain(&self) {
        self.relays.iter().for_each(Relay::drain);
    }
}
