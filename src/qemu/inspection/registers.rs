//! Reads each processor's state from `info registers -a`.

use std::collections::BTreeMap;

use super::memory::GuestMemory;

/// How much of a stack is read, from its top.
const STACK_BYTES: u64 = 8 << 10;

const INTERRUPT_FLAG: u64 = 1 << 9;

/// Each list is in the order of DWARF's numbers.
const X86: [&str; 8] = ["EAX", "ECX", "EDX", "EBX", "ESP", "EBP", "ESI", "EDI"];
const X86_64: [&str; 16] = [
    "RAX", "RDX", "RCX", "RBX", "RSI", "RDI", "RBP", "RSP", "R8", "R9", "R10", "R11", "R12", "R13", "R14",
    "R15",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum InstructionSet {
    X86,
    X86_64,
    /// With Thumb.
    Arm,
    Aarch64,
    Riscv32,
    Riscv64,
}

impl InstructionSet {
    /// The bytes of an address.
    pub(crate) fn width(self) -> usize {
        if matches!(self, Self::X86 | Self::Arm | Self::Riscv32) { 4 } else { 8 }
    }

    /// DWARF's number for it.
    pub(crate) fn stack_pointer(self) -> u16 {
        match self {
            Self::X86 => 4,
            Self::X86_64 => 7,
            Self::Arm => 13,
            Self::Aarch64 => 31,
            Self::Riscv32 | Self::Riscv64 => 2,
        }
    }
}

#[derive(Debug)]
pub(crate) struct Processor {
    pub(crate) index: usize,
    pub(crate) set: InstructionSet,
    /// The virtual address of its next instruction.
    pub(crate) counter: u64,
    /// By DWARF's numbers. It is empty where segments keep the registers from being addresses.
    pub(crate) registers: BTreeMap<u16, u64>,
    /// Only x86 tells.
    is_halted: bool,
    /// It is an x86 whose interrupts are off.
    pub(crate) is_deaf: bool,
    /// An x86's `CS`.
    code_selector: Option<u64>,
}

impl Processor {
    /// How many bytes of its code are read, to tell which file that comes from.
    pub(crate) const CODE_BYTES: usize = 32;

    /// A processor of another architecture is left out.
    pub(crate) fn all(dumps: &str) -> Vec<Self> {
        dumps.split("CPU#").skip(1).filter_map(Self::read).collect()
    }

    fn read(dump: &str) -> Option<Self> {
        let words = Vec::from_iter(dump.split(['=', ' ', '\r', '\n']).filter(|word| !word.is_empty()));
        // RISC-V writes `x2/sp`.
        let place = |name: &str| words.iter().position(|word| word.split('/').next() == Some(name));
        let field =
            |name: &str, offset: usize| u64::from_str_radix(words.get(place(name)? + offset)?, 16).ok();
        let value = |name: &str| field(name, 1);
        let numbered = |count: u16, name: fn(u16) -> String| Vec::from_iter((0..count).map(name));
        let (set, counter, mut names) = if let Some(counter) = value("RIP") {
            (InstructionSet::X86_64, counter, X86_64.map(String::from).to_vec())
        } else if let Some(offset) = value("EIP") {
            let (code, stack) = (field("CS", 2)?, field("SS", 2)?);
            let names = X86.into_iter().filter(|_| code == 0 && stack == 0).map(String::from);
            (InstructionSet::X86, code.wrapping_add(offset) & u64::from(u32::MAX), names.collect())
        } else if place("PSTATE").is_some() {
            (InstructionSet::Aarch64, value("PC")?, numbered(31, |number| format!("X{number:02}")))
        } else if place("PSR").or(place("XPSR")).is_some() {
            (InstructionSet::Arm, value("R15")?, numbered(15, |number| format!("R{number:02}")))
        } else {
            let is_narrow = words.get(place("mstatus")? + 1)?.len() == 8;
            let set = if is_narrow { InstructionSet::Riscv32 } else { InstructionSet::Riscv64 };
            // Stopping a machine delivers the interrupts that are due, and the place before one says more than its handler.
            let interrupted = |level: &str| {
                let is_an_interrupt = value(&format!("{level}cause"))? >> (8 * set.width() - 1) == 1;
                let has_just_entered = value(&format!("{level}tvec"))? & !3 == value("pc")?;
                value(&format!("{level}epc")).filter(|_| is_an_interrupt && has_just_entered)
            };
            (
                set,
                interrupted("m").or(interrupted("s")).or(value("pc"))?,
                numbered(32, |number| format!("x{number}")),
            )
        };
        names.extend((set == InstructionSet::Aarch64).then(|| "SP".into()));
        let registers = (0..).zip(names).filter_map(|(number, name)| Some((number, value(&name)?))).collect();
        let (index, is_halted) = (words.first()?.parse().ok()?, value("HLT") == Some(1));
        let is_deaf = value("EFL").or(value("RFL")).is_some_and(|flags| flags & INTERRUPT_FLAG == 0);
        Some(Self { index, set, counter, registers, is_halted, is_deaf, code_selector: value("CS") })
    }

    /// Where an x86 was, if it has only just taken an interrupt. What that has pushed is then on top of its stack.
    pub(crate) fn before_its_interrupt(&self, memory: &GuestMemory) -> Option<Self> {
        /// Those that are always set or always clear, and the one that lets an interrupt in.
        const KNOWN_FLAGS: u64 = !0x3f_7dd5;
        let (width, pointer) = (self.set.width(), self.set.stack_pointer());
        let after = |words: usize| Some(self.registers.get(&pointer)?.wrapping_add((words * width) as u64));
        let pushed = |index: usize| memory.number(after(index)?, width);
        (pushed(1)? & 0xffff == self.code_selector? && pushed(2)? & KNOWN_FLAGS == INTERRUPT_FLAG | 0b10)
            .then_some(())?;
        let mut registers = self.registers.clone();
        registers.insert(pointer, if self.set == InstructionSet::X86_64 { pushed(3) } else { after(3) }?);
        Some(Self { counter: pushed(0)?, registers, is_halted: false, is_deaf: false, ..*self })
    }

    /// The monitor's commands that show its code and its stack. The code before it may lie in a page that is not mapped.
    pub(crate) fn questions(&self) -> Vec<String> {
        let code = [(self.counter.saturating_sub(4), 4), (self.counter, Self::CODE_BYTES as u64)];
        let stack = self.registers.get(&self.set.stack_pointer()).map(|top| (*top, STACK_BYTES));
        code.into_iter()
            .chain(stack)
            .map(|(address, length)| GuestMemory::question(address, length))
            .collect()
    }

    /// Whether it waits for an interrupt. Its counter is then past the instruction that waits.
    pub(crate) fn is_waiting(&self, memory: &GuestMemory) -> bool {
        let before = |length: usize| memory.number(self.counter.wrapping_sub(length as u64), length);
        match self.set {
            InstructionSet::X86 | InstructionSet::X86_64 => self.is_halted,
            InstructionSet::Arm => before(4) == Some(0xe320_f003) || before(2) == Some(0xbf30),
            InstructionSet::Aarch64 => before(4) == Some(0xd503_207f),
            InstructionSet::Riscv32 | InstructionSet::Riscv64 => before(4) == Some(0x1050_0073),
        }
    }
}
