//! Recognises the instructions that call a function, and where they lead.

use crate::qemu::inspection::InstructionSet;

/// The last `length` bytes, as a little-endian number.
fn last_unit(code: &[u8], length: usize) -> Option<u64> {
    Some(code[code.len().checked_sub(length)?..].iter().rfold(0, |unit, byte| unit << 8 | u64::from(*byte)))
}

/// `code` is the few bytes before a return address.
pub(super) fn ends_in_a_call(set: InstructionSet, is_thumb: bool, code: &[u8]) -> bool {
    let last = |length: usize| code.len().checked_sub(length).map(|start| &code[start..]);
    let has =
        |length, mask: u64, value: u64| last_unit(code, length).is_some_and(|unit| unit & mask == value);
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

/// Where the call or the jump at the end of `code` leads, from that end. `None` if it names no address, and on x86.
pub(super) fn branch_distance(set: InstructionSet, is_thumb: bool, code: &[u8]) -> Option<i64> {
    let matching =
        |length, mask: u64, value: u64| last_unit(code, length).filter(|unit| unit & mask == value);
    match set {
        InstructionSet::X86 | InstructionSet::X86_64 => None,
        InstructionSet::Arm if is_thumb => {
            let long = matching(4, 0x9000_f800, 0x9000_f000).map(|unit| {
                // Two bits are stored as whether they equal the sign.
                let unit = if unit >> 10 & 1 == 0 { unit ^ 0x2800_0000 } else { unit };
                gathered(unit, &[(10, 1), (29, 1), (27, 1), (0, 10), (16, 11)]) * 2
            });
            long.or_else(|| Some(gathered(matching(2, 0xf800, 0xe000)?, &[(0, 11)]) * 2 + 2))
        }
        InstructionSet::Arm => {
            let unit = matching(4, 0x0e00_0000, 0x0a00_0000)?;
            let half_word = if unit >> 28 == 0xf { (unit >> 24 & 1) as i64 * 2 } else { 0 };
            Some(gathered(unit, &[(0, 24)]) * 4 + 4 + half_word)
        }
        InstructionSet::Aarch64 => Some(gathered(matching(4, 0x7c00_0000, 0x1400_0000)?, &[(0, 26)]) * 4 - 4),
        InstructionSet::Riscv32 | InstructionSet::Riscv64 => {
            const SHORT: [(u32, u32); 8] = [(12, 1), (8, 1), (9, 2), (6, 1), (7, 1), (2, 1), (11, 1), (3, 3)];
            // `auipc` and `jalr`, then `jal`, then `c.j` and `c.jal`.
            let pair = matching(8, 0x707f_0000_007f, 0x0067_0000_0017)
                .map(|unit| (gathered(unit, &[(12, 20)]) << 12) + gathered(unit, &[(52, 12)]) - 8);
            let long =
                || Some(gathered(matching(4, 0x7f, 0x6f)?, &[(31, 1), (12, 8), (20, 1), (21, 10)]) * 2 - 4);
            let is_through_a_register = matching(4, 0x7fff, 0xe7).is_some();
            let short = || {
                Some(
                    gathered(matching(2, 0x6003, 0x2001).filter(|_| !is_through_a_register)?, &SHORT) * 2 - 2,
                )
            };
            pair.or_else(long).or_else(short)
        }
    }
}

/// The signed number that these fields of an instruction spell, from its highest bit. Each is a position and a length.
fn gathered(unit: u64, fields: &[(u32, u32)]) -> i64 {
    let join = |(number, bits): (u64, u32), &(position, length): &(u32, u32)| {
        (number << length | unit >> position & ((1 << length) - 1), bits + length)
    };
    let (number, bits) = fields.iter().fold((0, 0), join);
    ((number << (64 - bits)) as i64) >> (64 - bits)
}
