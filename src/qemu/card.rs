//! Reads a VGA card from the memory of its QEMU.
//!
//! The monitor cannot serve. It reads the card's registers only through the index register, which the guest may be
//! using, and it no longer answers once the guest has ended QEMU. So this follows QEMU's `VGACommonState`:
//!
//! ```text
//! vram_ptr, MemoryRegion, vram_size, vram_size_mb, vbe_size, vbe_size_mask, 16 bytes, MemoryRegion, the registers
//! ```

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::screen::Screen;

/// The state's alignment, and the length of its four sizes.
const ALIGNMENT: usize = 16;
const LARGEST_MEMORY_REGION: usize = 1024;
/// Where the graphics and the CRT controller's registers lie among all of the card's.
const GRAPHICS: usize = 514;
const CRT: usize = 797;
/// The card's memory interleaves four planes, and the characters are in the first.
const PLANES: usize = 4;

pub(crate) struct Card {
    process: File,
    registers: u64,
    memory: Range<u64>,
}

impl Card {
    /// `process` is a folder in `/proc`. There is no card before the machine is built.
    pub(crate) fn find(process: &Path) -> io::Result<Vec<Self>> {
        let (file, maps) = (File::open(process.join("mem"))?, fs::read_to_string(process.join("maps"))?);
        let range = |line: &str| {
            let (start, end) = line.split(' ').next()?.split_once('-')?;
            Some(u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?)
        };
        let mappings = Vec::from_iter(maps.lines().filter_map(range));
        let mut cards = Vec::new();
        for heap in maps.lines().filter(|line| line.ends_with("[heap]")).filter_map(range) {
            let mut bytes = vec![0; (heap.end - heap.start) as usize];
            let length = file.read_at(&mut bytes, heap.start)?;
            let ends_a_mask = |sizes: &usize| bytes[sizes + 12] == u8::MAX;
            for sizes in (0..length.saturating_sub(ALIGNMENT)).step_by(ALIGNMENT).filter(ends_a_mask) {
                if let Some((memory, distance)) = video_memory(&bytes, sizes, &mappings) {
                    let registers = heap.start + (sizes + 2 * ALIGNMENT + distance) as u64;
                    cards.push(Self { process: file.try_clone()?, registers, memory });
                }
            }
        }
        Ok(cards)
    }

    /// What it displays, which in a graphics mode is no text. It fails once QEMU has gone.
    pub(crate) fn screen(&self) -> io::Result<Screen> {
        let mut registers = [0; CRT + 0x19];
        self.process.read_exact_at(&mut registers, self.registers)?;
        if registers[GRAPHICS + 6] & 1 == 1 {
            return Ok(Screen::default());
        }
        let crt = |index: usize| usize::from(registers[CRT + index]);
        let bit = |index: usize, bit: usize, place: usize| (crt(index) >> bit & 1) << place;
        let (columns, row_height, row_bytes) =
            (crt(0x01) + 1, (crt(0x09) & 0x1f) + 1, crt(0x13) * 2 * PLANES);
        let rows = ((crt(0x12) | bit(0x07, 1, 8) | bit(0x07, 6, 9)) + 1) / row_height;
        // Below this scan line the card starts again at the beginning of its memory.
        let split = (crt(0x18) | bit(0x07, 4, 8) | bit(0x09, 6, 9)).div_ceil(row_height).max(1);
        let start = (crt(0x0c) << 8 | crt(0x0d)) * PLANES;
        let mut characters = Vec::new();
        for row in 0..rows {
            let offset = if row < split { start + row * row_bytes } else { (row - split) * row_bytes };
            let mut cells = vec![0; columns * PLANES];
            if self.memory.contains(&(self.memory.start + (offset + cells.len()) as u64)) {
                self.process.read_exact_at(&mut cells, self.memory.start + offset as u64)?;
            }
            characters.push(cells.into_iter().step_by(PLANES).collect());
        }
        Ok(Screen::of_rows(characters.into_iter()))
    }
}

/// The card's memory and the size of a `MemoryRegion`, if the four sizes of a card stand at this place of the heap.
fn video_memory(heap: &[u8], sizes: usize, mappings: &[Range<u64>]) -> Option<(Range<u64>, usize)> {
    let number =
        |index: usize| Some(u64::from(u32::from_ne_bytes(*heap[sizes..].get(4 * index..)?.first_chunk()?)));
    let (bytes, mebibytes, window, mask) = (number(0)?, number(1)?, number(2)?, number(3)?);
    if bytes != mebibytes << 20 || !bytes.is_power_of_two() || !window.is_power_of_two() || mask != window - 1
    {
        return None;
    }
    (ALIGNMENT..LARGEST_MEMORY_REGION).step_by(ALIGNMENT).find_map(|distance| {
        let pointer = u64::from_ne_bytes(*heap[sizes.checked_sub(distance + 8)?..].first_chunk()?);
        let is_its_memory = |mapping: &Range<u64>| mapping.start == pointer && mapping.end - pointer >= bytes;
        mappings.iter().any(is_its_memory).then(|| (pointer..pointer + bytes, distance))
    })
}
