//! Recognises the instructions that call a function.

use crate::qemu::inspection::InstructionSet;

/// `code` is the few bytes before a return address.
pub(super) fn ends_in_a_call(set: InstructionSet, is_thumb: bool, code: &[u8]) -> bool {
    let last = |length: usize| code.len().checked_sub(length).map(|start| &code[start..]);
    let has = |length: usize, mask: u32, value: u32| {
        let unit = |bytes: &[u8]| bytes.iter().rfold(0, |unit, byte| unit << 8 | u32::from(*byte));
        last(length).is_some_and(|bytes| unit(bytes) & mask == value)
    };
    match set {
        InstructionSet::X86 | InstructionSet::X86_64 => {
            last(5).is_some_and(|bytes| bytes[0] == 0xe8)
                || (2..=7).filter_map(last).any(is_indirect_x86_call)
        }
        // `bl` and `blx`, to an address or through a register.
        InstructionSet::Arm if is_thumb => has(4, 0xc000_f800, 0xc000_f000) || has(2, 0xff87, 0x4780),
        InstructionSet::Arm => {
            has(4, 0x0f00_0000, 0x0b00_0000)
                || has(4, 0xfe00_0000, 0xfa00_0000)
                || has(4, 0x0fff_fff0, 0x012f_ff30)
        }
        InstructionSet::Aarch64 => has(4, 0xfc00_0000, 0x9400_0000) || has(4, 0xffff_fc1f, 0xd63f_0000),
        // `jal` and `jalr` that write `ra`, `c.jalr`, and `c.jal`, which only 32 bits have.
        InstructionSet::Riscv32 | InstructionSet::Riscv64 => {
            has(4, 0xfff, 0x0ef)
                || has(4, 0x7fff, 0x0e7)
                || has(2, 0xf07f, 0x9002)
                || (set == InstructionSet::Riscv32 && has(2, 0xe003, 0x2001))
        }
    }
}

/// Whether the bytes are one whole `call` through a register or memory.
fn is_indirect_x86_call(bytes: &[u8]) -> bool {
    let [0xff, operand, rest @ ..] = bytes else { return false };
    let (mode, has_index) = (operand >> 6, operand >> 6 != 3 && operand & 7 == 4);
    let base = if has_index { rest.first().unwrap_or(&0) & 7 } else { operand & 7 };
    let displacement = match (mode, base) {
        (0, 5) | (2, _) => 4,
        (1, _) => 1,
        _ => 0,
    };
    operand >> 3 & 7 == 2 && rest.len() == usize::from(has_index) + displacement
}
