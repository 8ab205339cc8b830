//! What reports call an attempt's logs and boots.

use std::path::Path;

use super::lines::{BUILD_LOG, NamedLog};
use crate::markers::Log;
use crate::run::judge::{Attempt, Fault, Outcome};
use crate::run::record::{Boot, Record};

/// An attempt's logs, each file once, the most telling first.
pub(crate) fn named_logs(Attempt { record, fault, .. }: &Attempt) -> Vec<NamedLog<'_>> {
    let is_of_a_build = fault.as_ref().is_some_and(Fault::is_of_a_build);
    let output_name = if is_of_a_build { BUILD_LOG } else { "output" };
    let output = record.output.as_deref().map(|path| (output_name.to_owned(), path));
    let mut logs = Vec::from_iter(output.clone().filter(|_| is_of_a_build || !record.is_of_one_boot));
    logs.extend(record.logs().iter().map(|(log, path)| (format!("{log} log"), path)));
    logs.extend(record.boot().into_iter().flat_map(streams).map(|(name, path)| (name.into(), path)));
    for (boot, number) in record.boots.iter().zip(1..) {
        logs.extend(boot.logs.iter().map(|(log, path)| (format!("boot {number} {log} log"), path)));
        let refusal = streams(boot).filter(|(_, log)| !boot.started && has_text(log));
        logs.extend(refusal.map(|(name, path)| (format!("boot {number} {name}"), path)));
    }
    logs.extend(output.filter(|_| blames_output(fault.as_ref())));
    let mut named: Vec<NamedLog<'_>> = Vec::new();
    for (name, path) in logs {
        if named.iter().all(|known| known.path != path) {
            named.push(NamedLog { name, path });
        }
    }
    named
}

fn streams(boot: &Boot) -> impl Iterator<Item = (&'static str, &Path)> {
    let both = [("stderr", &boot.stderr), ("stdout", &boot.stdout)];
    both.into_iter().filter_map(|(name, path)| Some((name, path.as_deref()?)))
}

/// Where the guest's logs explain a proof, what make printed only repeats them.
fn blames_output(fault: Option<&Fault>) -> bool {
    !matches!(fault, None | Some(Fault::Markers | Fault::Stall))
}

fn has_text(log: &Path) -> bool {
    log.metadata().is_ok_and(|log| log.len() > 0)
}

/// Finds logs by their paths.
pub(super) struct Shelf<'a>(pub(super) Vec<NamedLog<'a>>);

impl<'a> Shelf<'a> {
    pub(super) fn get(&self, path: Option<&Path>) -> Option<&NamedLog<'a>> {
        self.0.iter().find(|log| Some(log.path) == path)
    }

    /// The first of a boot's logs on which the guest printed anything.
    pub(super) fn guests(&self, boot: &Boot) -> Option<&NamedLog<'a>> {
        let log = boot.logs.iter().find(|(log, path)| boot.started && *log != Log::Machine && has_text(path));
        self.get(log.map(|(_, path)| path))
    }
}

/// What make printed, where that shows a proof's failure better than its guest's logs do.
pub(crate) fn blamed_output(outcome: &Outcome) -> Option<&Path> {
    let is_blamed =
        |attempt: &&Attempt| attempt.record.is_of_one_boot && blames_output(attempt.fault.as_ref());
    outcome.build_log.as_deref().or_else(|| outcome.deciding().filter(is_blamed)?.record.output.as_deref())
}

/// The boots of a script. Those that follow each other and were alike share a line.
pub(crate) fn boot_lines(record: &Record) -> Vec<String> {
    let describe = |boot: &Boot| {
        let status = boot.status.map_or_else(String::new, |status| format!(", status {status}"));
        let events = boot.machine.first().map_or_else(String::new, |event| format!(", {event}"));
        let state = if boot.started { "started" } else { "never started" };
        format!("({state}{status}{events}): {}", boot.argv.join(" "))
    };
    let described =
        Vec::from_iter(record.boots.iter().filter(|_| !record.is_of_one_boot).map(describe).zip(1..));
    let lines = described.chunk_by(|one, other| one.0 == other.0).map(|alike| match alike {
        [(text, first), .., (_, last)] => format!("boots {first} to {last} {text}"),
        _ => format!("boot {} {}", alike[0].1, alike[0].0),
    });
    lines.collect()
}
