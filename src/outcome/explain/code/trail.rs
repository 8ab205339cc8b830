//! Puts what is known of a failed boot's code into words, and chooses the one place to look at first.

use std::path::Path;

use super::crash::PrintedCrash;
use super::resolver::{SymbolResolver, culprit, gives_up, place};
use super::stop::{ProcessorStop, TripleFault, most_telling, processor_stops};
use crate::outcome::explain::lines::QuotedLine;
use crate::outcome::explain::logs::Shelf;
use crate::run::record::{Boot, Ending, Inspection, Silence, SymbolTie};
use crate::support::folders::read_json;
use crate::symbols::{Elf, Frame};

/// A guest that has been silent for fewer seconds is still printing.
const SHORTEST_SILENCE: f64 = 1.0;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct CodeTrail {
    pub(crate) location: Option<Frame>,
    /// The chain of calls that the location is in, the innermost first.
    pub(crate) frames: Vec<Frame>,
    /// What the headline says of it.
    pub(crate) clause: Option<String>,
    pub(crate) lines: Vec<String>,
}

impl CodeTrail {
    /// `alarm` is a line with which the guest is known to have announced its failure.
    pub(in crate::outcome::explain) fn of(
        boot: &Boot,
        shelf: &Shelf<'_>,
        alarm: Option<&QuotedLine>,
    ) -> Self {
        let read = |path: Option<&Path>| read_json::<Inspection>(path?).ok();
        let inquest = read(boot.inquest.as_deref());
        let fault = inquest.and_then(|inquest| {
            Self::with_symbols(&inquest, |trail, resolver| trail.tell_triple_fault(resolver, &inquest))
        });
        let other = || {
            let inspection = read(boot.inspection.as_deref())?;
            Self::with_symbols(&inspection, |trail, resolver| {
                let has_crashed = trail.tell_crash(resolver, boot, shelf, alarm);
                trail.tell_stop(resolver, boot, &inspection) || has_crashed
            })
        };
        fault.or_else(other).unwrap_or_default()
    }

    /// `tell` says whether it had any address. `None` if it has nothing to say.
    fn with_symbols(
        inspection: &Inspection,
        tell: impl FnOnce(&mut Self, &SymbolResolver<'_>) -> bool,
    ) -> Option<Self> {
        let files =
            Vec::from_iter(inspection.symbols.iter().filter_map(|file| Some((file, Elf::open(&file.copy)?))));
        let (resolver, mut trail) = (SymbolResolver::new(&inspection.project, &files), Self::default());
        if tell(&mut trail, &resolver) && trail.frames.iter().all(|frame| frame.line.is_none()) {
            trail.lines.extend(remedy(&resolver, inspection));
        }
        (!trail.lines.is_empty()).then_some(trail)
    }

    /// The first chain of calls that is offered is the one that counts.
    fn offer(&mut self, resolver: &SymbolResolver<'_>, opening: &str, frames: &[Frame], index: usize) {
        let index = resolver.nearest_own(frames, index);
        if let Some(frame) = frames.get(index).filter(|_| self.location.is_none()) {
            self.clause = Some(format!("{opening} {}", place(frame)));
            (self.location, self.frames) = (Some(frame.clone()), frames.to_vec());
        }
    }

    fn tell_triple_fault(&mut self, resolver: &SymbolResolver<'_>, inquest: &Inspection) -> bool {
        let log = inquest.exceptions.as_deref().unwrap_or_default();
        let Some(TripleFault { cause, address, frames }) =
            TripleFault::find(resolver, log, inquest.snapshot.as_ref())
        else {
            return false;
        };
        let clause = format!("it was a triple fault, from {cause}");
        self.offer(resolver, &clause, &frames, 0);
        self.clause.get_or_insert_with(|| format!("{clause} at {address:#x}"));
        let opening = format!("booted again, its first exception was {cause} at {address:#x}");
        self.lines =
            if frames.is_empty() { vec![opening] } else { resolver.tell(&format!("{opening},"), &frames) };
        true
    }

    fn tell_crash(
        &mut self,
        resolver: &SymbolResolver<'_>,
        boot: &Boot,
        shelf: &Shelf<'_>,
        alarm: Option<&QuotedLine>,
    ) -> bool {
        let mut own_logs = boot.logs.iter().filter_map(|(_, path)| shelf.get(Some(path)));
        // A script's markers read all of its boots as one log, whose lines have other numbers.
        let announced =
            alarm.and_then(|alarm| own_logs.find_map(|log| Some((log, log.again(alarm)?.number))));
        let Some(log) = announced.map(|(log, _)| log).or(shelf.guests(boot)) else { return false };
        let PrintedCrash { counter, backtrace, has_a_counter } =
            PrintedCrash::find(resolver, log, announced.map(|(_, line)| line));
        if let Some((text, frames)) = &counter {
            // Some backtraces begin with the counter's own function.
            let callers = backtrace.strip_prefix(&frames[..]).unwrap_or(&backtrace);
            self.offer(resolver, "it crashed", &[frames, callers].concat(), 0);
            self.lines.extend(resolver.tell(&format!("`{text}` is"), frames));
        }
        self.offer(resolver, "it crashed", &backtrace, culprit(&backtrace));
        self.lines.extend(resolver.tell("the guest's backtrace begins", &backtrace));
        has_a_counter || !backtrace.is_empty()
    }

    fn tell_stop(&mut self, resolver: &SymbolResolver<'_>, boot: &Boot, inspection: &Inspection) -> bool {
        let Some(silence) = inspection.silence else { return false };
        let Some(snapshot) = &inspection.snapshot else {
            if boot.was_monitored && boot.ending == Ending::Exited && silence.seconds >= SHORTEST_SILENCE {
                self.lines
                    .extend([silence_text(silence), "help: run it again to see where it is by then".into()]);
            }
            return false;
        };
        let mut stops = processor_stops(resolver, snapshot);
        let count = stops.len();
        // A guest that was ended for what it printed is wherever that found it, unless it has given up.
        let is_stuck = boot.ending != Ending::FailedEarly;
        stops.retain(|stop| is_stuck || stop.frames.iter().any(gives_up));
        let state = |stop: &ProcessorStop| match stop.is_waiting {
            _ if stop.is_halted || boot.ending == Ending::Halted => "halted",
            true => "idle",
            false => "busy",
        };
        if let Some(stop) = most_telling(&stops) {
            let opening = match state(stop) {
                _ if culprit(&stop.frames) > 0 => "it gave up".into(),
                "halted" => "it stopped".into(),
                _ if is_printing(silence) => "it was still printing, last seen".into(),
                state => format!("it was {state}"),
            };
            self.offer(resolver, &opening, &stop.frames, culprit(&stop.frames));
        }
        // A guest that has halted is not slow, however lately it printed.
        let has_just_halted =
            is_printing(silence) && !stops.is_empty() && stops.iter().all(|stop| stop.is_halted);
        self.lines.extend(
            (is_stuck && boot.ending != Ending::Halted && !has_just_halted).then(|| silence_text(silence)),
        );
        let is_alike = |one: &ProcessorStop, other: &ProcessorStop| {
            (one.is_waiting, &one.frames) == (other.is_waiting, &other.frames)
                && (!one.frames.is_empty() || one.counter == other.counter)
        };
        for (index, stop) in stops
            .iter()
            .enumerate()
            .filter(|(index, stop)| !stops[..*index].iter().any(|other| is_alike(stop, other)))
        {
            let alike = Vec::from_iter(
                stops[index..]
                    .iter()
                    .filter(|other| is_alike(stop, other))
                    .map(|stop| stop.index.to_string()),
            );
            let who = match alike.len() {
                _ if count == 1 => "the processor was".into(),
                1 => format!("processor {} was", stop.index),
                _ => format!("processors {} were", alike.join(", ")),
            };
            self.lines.extend(
                stop.frames.is_empty().then(|| format!("{who} {} at {:#x}", state(stop), stop.counter)),
            );
            self.lines.extend(resolver.tell(&format!("{who} {}", state(stop)), &stop.frames));
        }
        !stops.is_empty()
    }
}

fn is_printing(silence: Silence) -> bool {
    silence.has_printed && silence.seconds < SHORTEST_SILENCE
}

fn silence_text(silence: Silence) -> String {
    match silence.has_printed {
        _ if is_printing(silence) => "the guest printed in its last second, so it may only be slow".into(),
        true => format!("the guest had been silent for {:.0} s", silence.seconds),
        false => format!("the guest had printed nothing in {:.0} s", silence.seconds),
    }
}

/// What would give a source line.
fn remedy(resolver: &SymbolResolver<'_>, inspection: &Inspection) -> Option<String> {
    let surest = resolver
        .files
        .iter()
        .filter(|(file, _)| file.tie != SymbolTie::Built)
        .min_by_key(|(file, _)| file.tie);
    Some(match surest {
        Some((_, info)) if info.elf.has_lines() => return None,
        Some((file, _)) => format!(
            "help: for source lines, build {} with -g, and do not strip or compress that",
            file.name.display()
        ),
        None if inspection.are_symbols_set => {
            "help: `symbols` in bootproof.toml names no ELF file that can be read".into()
        }
        None => "help: for source lines, name the kernel's ELF file in bootproof.toml: symbols = [\"PATH\"]"
            .into(),
    })
}
