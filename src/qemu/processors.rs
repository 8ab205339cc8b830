//! Tells from `info registers -a` whether a machine's processors can go on.
//!
//! Only x86 says that a processor has halted. On Arm and RISC-V, one that takes no interrupt is stuck if its code is
//! a loop of a wait alone. Cortex-M does not show its masks, so it is never taken to be stuck. Nor is a processor that
//! spins, whose program counter QEMU does not keep up to date.

use super::arguments::{option_name, options};
use super::monitor;

/// Machines whose own ways to wake a processor the monitor can look at.
const PLAIN_MACHINES: [&str; 5] = ["pc", "q35", "isapc", "microvm", "virt"];
const WATCHDOGS: [&str; 6] = ["watchdog", "i6300esb", "ib700", "wdt", "ipmi", "noreboot"];
/// These give an Arm a higher level, whose interrupts a kernel cannot mask.
const HIGHER_LEVELS: [&str; 2] = ["secure", "virtualization"];

/// The instructions of a loop that only waits. One of two bytes is given as it is.
struct Loops {
    waits: &'static [u32],
    /// Each branches to the instruction of four bytes before it.
    steps_back: &'static [u32],
}

const AARCH64: Loops = Loops { waits: &[0xd503_207f, 0xd503_205f], steps_back: &[0x17ff_ffff] };
const ARM: Loops = Loops { waits: &[0xe320_f003, 0xe320_f002], steps_back: &[0xeaff_fffd] };
const RISCV: Loops = Loops { waits: &[0x1050_0073], steps_back: &[0xffdf_f06f, 0xbff5] };

/// A processor that takes no interrupt, and so is stuck if its code only waits.
pub(crate) struct DeafProcessor {
    pub(crate) index: usize,
    /// Of the four bytes before its next instruction.
    address: u64,
    loops: &'static Loops,
}

impl DeafProcessor {
    /// The monitor's command that shows its code.
    pub(crate) fn question(&self) -> String {
        format!("x /12xb {:#x}", self.address)
    }

    /// `code` is the answer to [`Self::question`].
    pub(crate) fn is_stuck_in(&self, code: &str) -> bool {
        let bytes =
            code.split_whitespace().filter_map(|word| u8::from_str_radix(word.strip_prefix("0x")?, 16).ok());
        let bytes = Vec::from_iter(bytes);
        let is_at = |offset: usize, instructions: &[u32]| {
            instructions.iter().any(|&instruction| {
                let length = if instruction <= 0xffff { 2 } else { 4 };
                bytes.get(offset..offset + length) == Some(&instruction.to_le_bytes()[..length])
            })
        };
        let waits_at = |offset| is_at(offset, self.loops.waits) && is_at(offset + 4, self.loops.steps_back);
        waits_at(0) || waits_at(4)
    }
}

/// The processors whose code decides whether the machine is dead. `None` if one can go on whatever its code.
pub(crate) fn suspects(registers: &str) -> Option<Vec<DeafProcessor>> {
    let (_, processors) = registers.split_once("CPU#")?;
    let suspect = |dump: &str| {
        let (counter, loops) = deaf_arm(dump).or_else(|| deaf_riscv(dump))?;
        let index = dump.split_whitespace().next()?.parse().ok()?;
        Some(DeafProcessor { index, address: counter.checked_sub(4)?, loops })
    };
    processors.split("CPU#").filter(|dump| !is_halted_x86(dump)).map(suspect).collect()
}

/// Whether no processor has moved between two answers. RISC-V's may hold clocks, so only its program counter is compared.
pub(crate) fn have_rested(earlier: &str, later: &str) -> bool {
    fn states(registers: &str) -> impl Iterator<Item = Result<u64, &str>> {
        registers.split("CPU#").map(|dump| register(dump, "pc").ok_or(dump))
    }
    states(earlier).eq(states(later))
}

/// The index of each x86 processor that has halted with its interrupts off.
pub(super) fn halted_x86(registers: &str) -> impl Iterator<Item = usize> {
    let halted = registers.split("CPU#").filter(|dump| is_halted_x86(dump));
    halted.filter_map(|dump| dump.split_whitespace().next()?.parse().ok())
}

/// A register is shown as `NAME=VALUE` or `NAME VALUE`.
fn register(dump: &str, name: &str) -> Option<u64> {
    let words = dump.split(|c: char| c == '=' || c.is_whitespace()).filter(|word| !word.is_empty());
    u64::from_str_radix(words.skip_while(|word| *word != name).nth(1)?, 16).ok()
}

fn is_halted_x86(dump: &str) -> bool {
    const INTERRUPT_FLAG: u64 = 1 << 9;
    let flags = register(dump, "EFL").or_else(|| register(dump, "RFL"));
    register(dump, "HLT") == Some(1) && flags.is_some_and(|flags| flags & INTERRUPT_FLAG == 0)
}

/// The program counter of an Arm processor that takes no interrupt.
fn deaf_arm(dump: &str) -> Option<(u64, &'static Loops)> {
    const MASKS: u64 = 0xc0;
    const THUMB: u64 = 0x20;
    match (register(dump, "PSTATE"), register(dump, "PSR")) {
        (Some(state), _) if state & MASKS == MASKS => Some((register(dump, "PC")?, &AARCH64)),
        (_, Some(state)) if state & (MASKS | THUMB) == MASKS => Some((register(dump, "R15")?, &ARM)),
        _ => None,
    }
}

/// The dump does not give the privilege level, but a wait traps in user mode, so it is a kernel's.
fn deaf_riscv(dump: &str) -> Option<(u64, &'static Loops)> {
    /// Only another processor can raise these, and each of those is stuck too.
    const SOFTWARE_INTERRUPTS: u64 = 0b1010;
    const SUPERVISOR_ENABLE: u64 = 0b10;
    let enabled = register(dump, "mie")? & !SOFTWARE_INTERRUPTS;
    let is_masked = enabled & !register(dump, "mideleg")? == 0
        && register(dump, "mstatus")? & SUPERVISOR_ENABLE == 0
        && register(dump, "V").unwrap_or(0) == 0;
    Some((register(dump, "pc")?, &RISCV)).filter(|_| enabled == 0 || is_masked)
}

/// Whether something that the registers do not show could wake a machine whose processors are all stuck.
pub(crate) fn may_be_woken(arguments: &[String]) -> bool {
    let machines = options(arguments).into_iter().filter_map(|group| match &arguments[group] {
        [option, value] if matches!(option_name(option), Some("M" | "machine")) => Some(value),
        _ => None,
    });
    let is_unusual = |item: &str| match item.split_once('=').unwrap_or(("type", item)) {
        ("type", name) => !PLAIN_MACHINES.iter().any(|plain| name.split('-').next() == Some(plain)),
        (property, value) => HIGHER_LEVELS.contains(&property) && value != "off",
    };
    !monitor::may_hold(arguments)
        || arguments.iter().any(|word| WATCHDOGS.iter().any(|name| word.contains(name)))
        || machines.flat_map(|machine| machine.split(',')).any(is_unusual)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_dead(registers: &str, code: &[u32]) -> bool {
        let bytes = code.iter().flat_map(|word| word.to_le_bytes());
        let answer =
            format!("0000000080000000:{}", String::from_iter(bytes.map(|byte| format!(" {byte:#04x}"))));
        suspects(registers)
            .is_some_and(|suspects| suspects.iter().all(|suspect| suspect.is_stuck_in(&answer)))
    }

    #[test]
    fn an_x86_is_dead_only_if_every_processor_has_halted_with_its_interrupts_off() {
        let processor = |flags: &str, halted: u8| {
            format!("CPU#0\nRIP=0 RFL={flags} [-------] CPL=0 II=0 A20=1 SMM=0 HLT={halted}\n")
        };
        assert!(is_dead(&(processor("00000046", 1) + &processor("00000002", 1)), &[]));
        assert!(!is_dead(&(processor("00000046", 1) + &processor("00000246", 1)), &[]));
        assert!(!is_dead(&processor("00000046", 0), &[]) && !is_dead("", &[]));
    }

    #[test]
    fn a_riscv_is_dead_only_in_an_endless_loop_that_no_interrupt_can_leave() {
        let hart = |enabled: &str, status: &str| {
            format!(
                "CPU#0\n V      =   0\n pc  80000004\n mstatus  {status}\n mie  {enabled}\n mideleg  0222\n"
            )
        };
        let (wait, poll) = ([0x1050_0073, 0xbff5, 0], [0x1050_0073, 0x0052_c303, 0]);
        let verdicts = |hart: String| [wait, poll].map(|code| is_dead(&hart, &code));
        assert_eq!(verdicts(hart("008", "2")), [true, false]);
        // The supervisor can mask its own timer, but not the machine's.
        assert_eq!(verdicts(hart("028", "0")), [true, false]);
        assert_eq!(verdicts(hart("028", "2")), [false; 2]);
        assert_eq!(verdicts(hart("088", "0")), [false; 2]);
    }

    #[test]
    fn a_riscv_rests_while_its_clocks_run() {
        let hart = |counter: u32, time: u32| format!("CPU#0\n pc  {counter:x}\n time  {time:x}\n");
        assert!(have_rested(&hart(4, 1), &hart(4, 2)));
        assert!(!have_rested(&hart(4, 1), &hart(8, 1)) && !have_rested("", &hart(4, 1)));
        assert!(!have_rested("CPU#0\nEAX=1 EIP=4\n", "CPU#0\nEAX=2 EIP=4\n"));
    }

    #[test]
    fn a_cortex_m_and_code_that_cannot_be_read_are_never_dead() {
        assert!(!is_dead(
            "CPU#0\nR15=00000100\nXPSR=400000c0 -Z-- A priv-thread\n",
            &[0xe320_f003, 0xeaff_fffd, 0]
        ));
        assert!(!is_dead("CPU#0\n PC=0000000000000200\nPSTATE=000003c5 ---- EL1h\n", &[]));
    }

    #[test]
    fn only_a_plain_machine_without_a_watchdog_or_a_client_stays_dead() {
        let may_wake = |line: &str| may_be_woken(&Vec::from_iter(line.split(' ').map(str::to_owned)));
        for line in ["-monitor none", "-M pc-q35-7.2", "-machine type=virt,secure=off -machine accel=tcg"] {
            assert!(!may_wake(line), "{line}");
        }
        for line in ["-device i6300esb", "-s", "-M raspi3b", "-machine virt,virtualization=on"] {
            assert!(may_wake(line), "{line}");
        }
    }
}
