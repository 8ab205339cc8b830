//! Decides which of a launch's consoles each log comes from.

use std::collections::BTreeMap;

use crate::markers::Log;
use crate::qemu::{ConsoleKind, Sink};
use crate::registry::LogSource;

#[derive(Clone, Debug, Default)]
pub(crate) struct LogSources {
    pub(super) own: BTreeMap<Log, LogSource>,
    /// A log that is only another name for one of those.
    pub(super) aliases: BTreeMap<Log, Log>,
}

/// `None` for a sink that cannot be read.
pub(super) fn source_of(sink: &Sink) -> Option<LogSource> {
    match sink {
        Sink::Stdio => Some(LogSource::Stdout),
        Sink::Stderr => Some(LogSource::Stderr),
        Sink::File(file) => Some(LogSource::File(file.path.clone())),
        Sink::Elsewhere(_) => None,
    }
}

impl LogSources {
    /// From the kernel log's source and the terminal log's.
    pub(super) fn new(serial: [Option<LogSource>; 2]) -> Self {
        let own = Log::SERIAL.into_iter().zip(serial).filter_map(|(log, source)| Some((log, source?)));
        Self { own: own.collect(), aliases: BTreeMap::new() }
    }

    pub(crate) fn kernel(&self) -> Option<&LogSource> {
        self.own.get(&Log::Kernel)
    }

    /// Those that are files, as the launch names them.
    pub(crate) fn files(&self) -> impl Iterator<Item = &str> {
        self.own.values().filter_map(|source| match source {
            LogSource::File(name) => Some(name.as_str()),
            _ => None,
        })
    }

    /// Gives a console a log, unless it has one. Says whether there was one to give.
    pub(super) fn add(&mut self, kind: ConsoleKind, source: LogSource) -> bool {
        let is_a_stream = !matches!(source, LogSource::File(_));
        let holds_it =
            |own: &LogSource| *own == source || (is_a_stream && *own == LogSource::StdoutAndStderr);
        let known = self.own.iter().find(|(_, own)| holds_it(own)).map(|(log, _)| *log);
        let names = Log::Debugcon.alone().iter().filter(|_| kind == ConsoleKind::Debug).chain(Log::FURTHER);
        let free = names.copied().find(|log| !self.own.contains_key(log) && !self.aliases.contains_key(log));
        match (known, free) {
            (Some(known), Some(Log::Debugcon)) => _ = self.aliases.insert(Log::Debugcon, known),
            (Some(_), _) => {}
            (None, Some(free)) => _ = self.own.insert(free, source),
            (None, None) => return false,
        }
        true
    }

    /// Where the first serial port gives no log, the kernel log is the console that the user would see.
    pub(super) fn stand_in_for_the_first_port(&mut self, readable: impl Iterator<Item = LogSource>) {
        let Some(source) = readable.min_by_key(|source| matches!(source, LogSource::File(_))) else { return };
        if self.own.get(&Log::Terminal) == Some(&source) {
            self.own.remove(&Log::Terminal);
            self.aliases.insert(Log::Terminal, Log::Kernel);
        }
        self.own.insert(Log::Kernel, source);
    }
}
