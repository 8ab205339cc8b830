//! Parts of a guest's virtual memory, as the monitor's `x` shows them.

use std::collections::BTreeMap;

/// The monitor reads this many bytes at a time, and stops at the first line that is not mapped.
const LINE: u64 = 16;

/// The guest is taken to be little-endian.
#[derive(Default)]
pub(crate) struct GuestMemory(BTreeMap<u64, u8>);

impl GuestMemory {
    /// The monitor's command that shows at least these bytes.
    pub(super) fn question(address: u64, length: u64) -> String {
        format!("x /{}xw {:#x}", (address % LINE + length).div_ceil(4), address - address % LINE)
    }

    pub(crate) fn from_answers(answers: &str) -> Self {
        let mut memory = Self::default();
        for (address, words) in answers.lines().filter_map(|line| line.split_once(": ")) {
            let Ok(address) = u64::from_str_radix(address, 16) else { continue };
            let words = words.split_whitespace();
            let words = words.map_while(|word| u32::from_str_radix(word.strip_prefix("0x")?, 16).ok());
            memory.0.extend((address..=u64::MAX).zip(words.flat_map(u32::to_le_bytes)));
        }
        memory
    }

    /// As many of them as are known, from the first.
    pub(crate) fn bytes(&self, address: u64, length: usize) -> Vec<u8> {
        (address..=u64::MAX).take(length).map_while(|address| self.0.get(&address).copied()).collect()
    }

    pub(crate) fn number(&self, address: u64, length: usize) -> Option<u64> {
        let bytes = self.bytes(address, length);
        (bytes.len() == length).then(|| bytes.iter().rfold(0, |number, byte| number << 8 | u64::from(*byte)))
    }
}
