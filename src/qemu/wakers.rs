//! Tells from the monitor's answers whether anything is set to wake a machine whose processors are all stuck.
//!
//! An x86 that has its interrupts off still takes an NMI, an SMI and an INIT, and the chipset of q35 has a watchdog.

use super::processors::halted_x86;

/// Something to look at.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Waker {
    /// A machine that sleeps is woken by its clock.
    RunState,
    IoApic,
    LocalApic(usize),
    /// It says where the next two are.
    AddressMap,
    Hpet(u64),
    /// The watchdog, by the port of its counter or of its status.
    Tco(u64),
}

impl Waker {
    /// What to look at first, given the answer to `info registers -a`.
    pub(crate) fn all(registers: &str) -> Vec<Self> {
        let mut wakers = Vec::from_iter(halted_x86(registers).map(Self::LocalApic));
        if !wakers.is_empty() {
            wakers.extend([Self::RunState, Self::IoApic, Self::AddressMap]);
        }
        wakers
    }

    /// The monitor's command, and the processor that it is about.
    pub(crate) fn question(self) -> (String, Option<usize>) {
        match self {
            Self::RunState => ("info status".into(), None),
            Self::IoApic => ("info pic".into(), None),
            Self::LocalApic(processor) => ("info lapic".into(), Some(processor)),
            Self::AddressMap => ("info mtree -f".into(), None),
            Self::Hpet(address) => (format!("xp /24wx {:#x}", address + 0x100), None),
            Self::Tco(port) => (format!("i /h {port:#x}"), None),
        }
    }

    /// What else there is to look at. `None` if this can wake the machine.
    pub(crate) fn read(self, answer: &str) -> Option<Vec<Self>> {
        const SENDS_MESSAGES: u64 = 1 << 14 | 1 << 2;
        let numbers = |text: &str| {
            Vec::from_iter(
                text.split_whitespace()
                    .filter_map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok()),
            )
        };
        let has_entry = |names: &[&str]| {
            let named = answer
                .lines()
                .filter(|line| line.split_whitespace().next().is_some_and(|name| names.contains(&name)));
            named.filter_map(|line| numbers(line).first().copied()).any(cannot_be_masked)
        };
        let wakes = match self {
            Self::RunState => !answer.contains("running"),
            Self::IoApic => has_entry(&["pin"]),
            // Firmware always sets the second line to NMI, and only a watchdog or the monitor raises it.
            Self::LocalApic(_) => has_entry(&["LVT0", "LVTT"]),
            Self::AddressMap => return Some(devices(answer)),
            Self::Hpet(_) => {
                numbers(answer).iter().step_by(8).any(|timer| timer & SENDS_MESSAGES == SENDS_MESSAGES)
            }
            Self::Tco(_) => numbers(answer).last() != Some(&0),
        };
        (!wakes).then(Vec::new)
    }
}

/// Whether an entry of an APIC is enabled, and delivers an SMI, an NMI or an INIT.
fn cannot_be_masked(entry: u64) -> bool {
    entry & 1 << 16 == 0 && [2, 4, 5].contains(&(entry >> 8 & 7))
}

fn devices(address_map: &str) -> Vec<Waker> {
    let start_of = |device: &str| {
        let line = address_map.lines().find(|line| line.trim_end().ends_with(device))?;
        u64::from_str_radix(line.trim_start().split('-').next()?, 16).ok()
    };
    let watchdog = start_of(": sm-tco").into_iter().flat_map(|port| [Waker::Tco(port), Waker::Tco(port + 4)]);
    watchdog.chain(start_of(": hpet").map(Waker::Hpet)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_source_that_is_armed_wakes() {
        let timers = |first: &str| format!("fed00100: {first} 0x00ff0104 0xffffffff 0xffffffff");
        for (waker, idle, armed) in [
            (Waker::RunState, "VM status: running", "VM status: paused (suspended)"),
            (
                Waker::IoApic,
                "  pin 8  0x0000000000010400\n  pin 9  0x0000000000000030",
                "  pin 8  0x0000000000000400 dest=0",
            ),
            (Waker::LocalApic(0), "LVT0\t 0x00008700\nLVT1\t 0x00008400", "LVT0\t 0x00000400"),
            (Waker::Hpet(0), &timers("0x00000034"), &timers("0x00004034")),
            (Waker::Tco(0x660), "portw[0x0660] = 0x0000", "portw[0x0660] = 0x0003"),
        ] {
            assert_eq!((waker.read(idle), waker.read(armed)), (Some(Vec::new()), None), "{waker:?}");
        }
    }
}
