//! Where each processor was when a boot was ended, and what began a triple fault.

use super::resolver::{SymbolResolver, gives_up, is_named_like};
use crate::qemu::inspection::exceptions::{self, Exception, PAGE_FAULT};
use crate::qemu::inspection::{GuestMemory, Processor};
use crate::run::record::Snapshot;
use crate::symbols::{Frame, return_addresses};

/// By vector.
const EXCEPTIONS: [&str; 20] = [
    "a division error (#DE)",
    "a debug exception (#DB)",
    "a non-maskable interrupt",
    "a breakpoint (#BP)",
    "an overflow (#OF)",
    "an exceeded bound (#BR)",
    "an invalid opcode (#UD)",
    "an unavailable FPU (#NM)",
    "a double fault (#DF)",
    "exception 9",
    "an invalid TSS (#TS)",
    "an absent segment (#NP)",
    "a stack fault (#SS)",
    "a general protection fault (#GP)",
    "a page fault (#PF)",
    "exception 15",
    "an FPU error (#MF)",
    "an alignment check (#AC)",
    "a machine check (#MC)",
    "a SIMD error (#XM)",
];

pub(super) struct ProcessorStop {
    pub(super) index: usize,
    pub(super) counter: u64,
    pub(super) is_waiting: bool,
    /// It waits for an interrupt, and takes none.
    pub(super) is_halted: bool,
    /// The innermost first. Empty if its code is in no file that is known.
    pub(super) frames: Vec<Frame>,
}

pub(super) fn processor_stops(resolver: &SymbolResolver<'_>, snapshot: &Snapshot) -> Vec<ProcessorStop> {
    Processor::all(&snapshot.registers)
        .iter()
        .map(|processor| stop(resolver, snapshot, processor, false))
        .collect()
}

/// With `has_faulted`, it is at the instruction that did, though QEMU has halted it since.
fn stop(
    resolver: &SymbolResolver<'_>,
    snapshot: &Snapshot,
    processor: &Processor,
    has_faulted: bool,
) -> ProcessorStop {
    let memory = GuestMemory::from_answers(snapshot.memory.get(&processor.index).map_or("", String::as_str));
    let interrupted = processor.before_its_interrupt(&memory).filter(|_| snapshot.is_exact && !has_faulted);
    let processor = interrupted.as_ref().unwrap_or(processor);
    let (counter, is_waiting) = (processor.counter, !has_faulted && processor.is_waiting(&memory));
    // One that waits is past the instruction that does, which may be the last of its function.
    let place = counter.wrapping_sub(is_waiting.into());
    let frames = resolver.running(place, &memory.bytes(place, Processor::CODE_BYTES)).map(|info| {
        let callers = (snapshot.is_exact || is_waiting)
            .then(|| return_addresses(info.elf, (processor, place), &memory));
        let places = [place].into_iter().chain(callers.into_iter().flatten().map(|address| address - 1));
        places
            .map(|place| resolver.frames(info, place))
            .take_while(|frames| !frames.is_empty())
            .flatten()
            .collect()
    });
    let is_halted = is_waiting && processor.is_deaf;
    ProcessorStop {
        index: processor.index,
        counter,
        is_waiting,
        is_halted,
        frames: frames.unwrap_or_default(),
    }
}

/// The processor that the others most likely wait for. One that looks for work, or for a lock, is only an effect.
pub(super) fn most_telling(stops: &[ProcessorStop]) -> Option<&ProcessorStop> {
    let is_in =
        |stop: &ProcessorStop, words: &[&str]| stop.frames.iter().any(|frame| is_named_like(frame, words));
    let outermost = |stop: &ProcessorStop| stop.frames.last().map(|frame| frame.function.clone());
    stops.iter().min_by_key(|stop| {
        let company = stops.iter().filter(|other| outermost(other) == outermost(stop)).count();
        let (seeks_work, seeks_a_lock) =
            (is_in(stop, &["idle", "scheduler"]), is_in(stop, &["acquire", "lock", "spinlock"]));
        (
            !stop.frames.iter().any(gives_up),
            stop.is_waiting,
            stop.frames.is_empty(),
            seeks_work,
            seeks_a_lock,
            company,
        )
    })
}

pub(super) struct TripleFault {
    /// What its first exception was.
    pub(super) cause: String,
    pub(super) address: u64,
    pub(super) frames: Vec<Frame>,
}

impl TripleFault {
    pub(super) fn find(
        resolver: &SymbolResolver<'_>,
        log: &str,
        snapshot: Option<&Snapshot>,
    ) -> Option<Self> {
        let first = exceptions::first_of_a_triple_fault(log)?;
        let processors = snapshot.map(|snapshot| Processor::all(&snapshot.registers)).unwrap_or_default();
        let at_fault = processors.iter().find(|processor| processor.counter == first.address).zip(snapshot);
        let frames = match at_fault {
            Some((processor, snapshot)) => stop(resolver, snapshot, processor, true).frames,
            None => resolver
                .holding(first.address)
                .map(|info| resolver.frames(info, first.address))
                .unwrap_or_default(),
        };
        Some(Self { cause: cause(&first), address: first.address, frames })
    }
}

fn cause(&Exception { vector, is_a_fault, accessed, .. }: &Exception) -> String {
    const BREAKPOINT: u8 = 3;
    match (EXCEPTIONS.get(usize::from(vector)).filter(|_| is_a_fault || vector == BREAKPOINT), accessed) {
        (Some(name), Some(address)) if vector == PAGE_FAULT => format!("{name} for {address:#x}"),
        (Some(name), _) => (*name).to_owned(),
        (None, _) if is_a_fault => format!("exception {vector}"),
        (None, _) => format!("an interrupt without a handler (vector {vector})"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_headline_is_about_the_processor_that_holds_the_others_up() {
        let chosen = |stacks: &[&str]| {
            let frame = |name: &str| Frame { function: Some(name.into()), ..Frame::default() };
            let stop = |(index, stack): (usize, &&str)| {
                let frames = stack.split(' ').map(frame).collect();
                ProcessorStop { index, counter: 0, is_waiting: false, is_halted: false, frames }
            };
            most_telling(&Vec::from_iter(stacks.iter().enumerate().map(stop))).unwrap().index
        };
        assert_eq!(chosen(&["release scheduler main", "push_off acquire read trap", "write trap"]), 2);
        assert_eq!(chosen(&["poll main", "yield main", "write trap"]), 2);
        assert_eq!(chosen(&["write trap", "panic acquire read trap"]), 1);
    }
}
