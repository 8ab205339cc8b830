//! QEMU's log of the guest's code, which has each block when it is first about to run.

use std::io::{self, BufRead};
use std::ops::Range;

use bstr::ByteSlice;
use bstr::io::BufReadExt;

use crate::qemu::arguments::has_option;

/// An instruction's address and bytes. A long one comes in parts, and so does code that QEMU cannot disassemble.
pub(crate) type Instruction = (u64, Vec<u8>);

/// Whether the arguments use QEMU's log already. It has only one.
pub(crate) fn is_log_taken(arguments: &[String]) -> bool {
    has_option(arguments, &["d", "D", "dfilter", "trace"])
}

/// Logs the blocks within `code`. Each QEMU gets a file of its own, whose name begins with `prefix`.
pub(crate) fn options(prefix: &str, code: &[Range<u64>]) -> [String; 6] {
    let ranges = Vec::from_iter(code.iter().map(|range| format!("{:#x}..{:#x}", range.start, range.end - 1)));
    ["-d", "in_asm", "-D", &format!("{prefix}%d"), "-dfilter", &ranges.join(",")].map(String::from)
}

pub(crate) fn for_each_block(mut log: impl BufRead, mut visit: impl FnMut(&[Instruction])) -> io::Result<()> {
    let (mut block, mut next) = (Vec::new(), 0_u64);
    log.for_byte_line(|line| {
        if line.starts_with(b"IN:") {
            visit(&std::mem::take(&mut block));
        }
        let bytes = if let Some(digits) = line.strip_prefix(b"OBJD-T: ") {
            Vec::from_iter(digits.chunks(2).map_while(|pair| Some(number(pair)? as u8)))
        } else if let Some((address, rest)) =
            line.strip_prefix(b"0x").and_then(|line| line.split_once_str(":"))
        {
            next = number(address).unwrap_or(next);
            encoding(rest.trim_ascii_start())
        } else {
            Vec::new()
        };
        if !bytes.is_empty() {
            let address = next;
            next = next.wrapping_add(bytes.len() as u64);
            block.push((address, bytes));
        }
        Ok(true)
    })?;
    visit(&block);
    Ok(())
}

fn number(digits: &[u8]) -> Option<u64> {
    u64::from_str_radix(digits.to_str().ok()?, 16).ok()
}

/// One space parts the little-endian units of an instruction, and two part them from its name.
fn encoding(text: &[u8]) -> Vec<u8> {
    let units = text.split(|byte| *byte == b' ').map_while(|unit| Some((number(unit)?, unit.len() / 2)));
    units.flat_map(|(value, length)| value.to_le_bytes().into_iter().take(length)).collect()
}
