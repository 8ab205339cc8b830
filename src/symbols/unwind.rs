//! Finds a processor's callers by the compiler's call frame information. It never guesses: a wrong frame is worse than none.

use std::collections::BTreeMap;

use gimli::{
    BaseAddresses, CfaRule, DebugFrame, EhFrame, EndianSlice, LittleEndian, RegisterRule, UnwindContext,
    UnwindSection,
};

use super::elf::Elf;
use crate::qemu::inspection::{GuestMemory, InstructionSet, Processor};

const MOST_CALLERS: usize = 32;

type Registers = BTreeMap<u16, u64>;

/// The innermost first. It ends at the first function that `elf` does not describe, or that no call has entered.
/// `place` lies in the instruction that the processor is at.
pub(crate) fn return_addresses(
    elf: &Elf,
    (processor, mut place): (&Processor, u64),
    memory: &GuestMemory,
) -> Vec<u64> {
    let width = processor.set.width() as u8;
    let (address, bytes) = elf.section(".eh_frame");
    let (mut loaded, mut debug) =
        (EhFrame::new(bytes, LittleEndian), DebugFrame::new(elf.section(".debug_frame").1, LittleEndian));
    loaded.set_address_size(width);
    debug.set_address_size(width);
    let stack = Stack { set: processor.set, memory, bases: BaseAddresses::default().set_eh_frame(address) };

    let (mut registers, mut found) = (processor.registers.clone(), Vec::new());
    while found.len() < MOST_CALLERS {
        let is_innermost = found.is_empty();
        let caller = stack.caller(&debug, elf, (place, is_innermost), &registers);
        let caller = caller.or_else(|| stack.caller(&loaded, elf, (place, is_innermost), &registers));
        let Some((address, callers)) =
            caller.filter(|(address, _)| elf.follows_a_call(*address) && elf.may_return_to(place, *address))
        else {
            break;
        };
        found.push(elf.without_mode(address));
        (place, registers) = (elf.without_mode(address) - 1, callers);
    }
    found
}

struct Stack<'a> {
    set: InstructionSet,
    memory: &'a GuestMemory,
    bases: BaseAddresses,
}

impl Stack<'_> {
    /// The return address of the function at `place`, and the registers that its caller has.
    fn caller<'a, S: UnwindSection<EndianSlice<'a, LittleEndian>>>(
        &self,
        section: &S,
        elf: &Elf,
        (place, is_innermost): (u64, bool),
        registers: &Registers,
    ) -> Option<(u64, Registers)> {
        let (mut context, pointer) = (Box::new(UnwindContext::new()), self.set.stack_pointer());
        let entry = section.fde_for_address(&self.bases, place, S::cie_from_offset).ok()?;
        // The linker leaves the entry of a function that it has dropped at address 0.
        (entry.initial_address() != 0 || elf.function_at(0).is_some()).then_some(())?;
        let row = entry.unwind_info_for_address(section, &self.bases, &mut context, place).ok()?;
        let CfaRule::RegisterAndOffset { register, offset } = row.cfa() else { return None };
        let frame = registers.get(&register.0)?.checked_add_signed(*offset)?;
        let link = entry.cie().return_address_register().0;

        let mut callers = registers.clone();
        // Each call overwrites the link register, so only the innermost function can still have its own there.
        callers.retain(|number, _| is_innermost || *number != link);
        for (register, rule) in row.registers() {
            let value = match rule {
                RegisterRule::SameValue => continue,
                RegisterRule::Offset(offset) => {
                    self.memory.number(frame.wrapping_add_signed(*offset), self.set.width())
                }
                RegisterRule::ValOffset(offset) => Some(frame.wrapping_add_signed(*offset)),
                RegisterRule::Register(other) => registers.get(&other.0).copied(),
                _ => None,
            };
            match value {
                Some(value) => callers.insert(register.0, value),
                None => callers.remove(&register.0),
            };
        }
        let is_in_order = frame >= callers.insert(pointer, frame)?;
        Some((*callers.get(&link).filter(|_| is_in_order)?, callers))
    }
}
