//! For `--coverage`: has QEMU log the code that it translates, and credits that to the files that it comes from.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::BufReader;
use std::ops::Range;
use std::path::PathBuf;

use super::search::{FoundElf, LaunchFiles, search};
use crate::qemu::inspection::translated::{self, Instruction};
use crate::run::machine::Scene;
use crate::run::machine::rewiring::Wiring;
use crate::support::error::{Context, Error, Result};
use crate::support::folders::{create_folder, entries};
use crate::support::iterators::only;

/// A block that differs from a file's code is still the file's if half of it is the same, and this many bytes.
/// Linux patches its own code.
const FEWEST_SAME_BYTES: usize = 8;

pub(super) struct Translation {
    /// As they were when the boot began. A script may build another kernel for its next one.
    pub(super) files: Vec<FoundElf>,
    /// Has a log for each QEMU, of which a power cut makes several. `None` if the launch has its own use for the log.
    pub(super) folder: Option<PathBuf>,
}

impl Translation {
    pub(super) fn prepare(
        scene: &Scene<'_>,
        wiring: &mut Wiring,
        launch: &LaunchFiles,
        number: usize,
    ) -> Result<Self> {
        if wiring.usage.accelerator.split(':').next() != Some("tcg") {
            return Err(Error::new(format!(
                "--coverage needs TCG, and this launch uses {}",
                wiring.usage.accelerator
            ))
            .remedy("have the Makefile or the script give QEMU `-accel tcg`, and no other accelerator"));
        }
        let files = search(scene, launch, &BTreeSet::new());
        if translated::is_log_taken(&wiring.arguments) {
            return Ok(Self { files, folder: None });
        }
        let folder = scene.room.join(format!("translated-{number}"));
        create_folder(&folder)?;
        let counted = files.iter().filter(|file| file.elf.has_lines() && !file.elf.is_module);
        let code = joined(counted.flat_map(|file| file.elf.code_ranges()).collect());
        if !code.is_empty() {
            wiring.arguments.extend(translated::options(&format!("{}/", folder.display()), &code));
        }
        Ok(Self { files, folder: Some(folder) })
    }

    /// For each file, its code that has run.
    pub(super) fn executed(&self) -> Result<Vec<Vec<Range<u64>>>> {
        let mut executed = vec![Vec::new(); self.files.len()];
        for log in self.folder.iter().flat_map(|folder| entries(folder)).map(|log| log.path()) {
            let credit = |block: &[Instruction]| {
                if let Some(owner) = self.owner(block) {
                    let extent =
                        |(address, bytes): &Instruction| *address..address.saturating_add(bytes.len() as u64);
                    executed[owner].extend(joined(block.iter().map(extent).collect()));
                }
            };
            File::open(&log)
                .and_then(|file| translated::for_each_block(BufReader::new(file), credit))
                .cannot("read", &log)?;
        }
        Ok(executed.into_iter().map(joined).collect())
    }

    /// An address does not tell: a boot loader may have run there before the kernel, and programs share theirs.
    fn owner(&self, block: &[Instruction]) -> Option<usize> {
        let (start, _) = block.first()?;
        let length = |(_, bytes): &Instruction| bytes.len();
        let same_bytes = |file: &FoundElf| -> usize {
            block
                .iter()
                .filter(|(address, bytes)| file.elf.likeness(*address, bytes) == 1.0)
                .map(length)
                .sum()
        };
        let holders = self
            .files
            .iter()
            .enumerate()
            .filter(|(_, file)| !file.elf.is_module && file.elf.contains(*start));
        let holders = Vec::from_iter(holders.map(|(index, file)| (index, same_bytes(file))));
        let whole: usize = block.iter().map(length).sum();
        if let [(index, same)] = holders[..] {
            return (same == whole || (same >= FEWEST_SAME_BYTES && 2 * same >= whole)).then_some(index);
        }
        let exact =
            Vec::from_iter(holders.into_iter().filter(|(_, same)| *same == whole).map(|(index, _)| index));
        let surest = exact.iter().map(|index| self.files[*index].tie).min()?;
        only(exact.into_iter().filter(|index| self.files[*index].tie == surest))
    }
}

/// In order, and with no two that touch.
fn joined(mut ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        kept.end = if touches { kept.end.max(next.end) } else { kept.end };
        touches
    });
    ranges
}
