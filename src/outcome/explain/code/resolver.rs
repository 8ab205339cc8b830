//! Gives an address its frames, from the one of a boot's ELF files that it belongs to, and words them.

use std::cmp::Reverse;
use std::path::Path;

use bstr::ByteSlice;

use crate::outcome::explain::lines::plain;
use crate::outcome::sources::{own_source, relative};
use crate::run::record::{SymbolFile, SymbolTie};
use crate::support::iterators::only;
use crate::symbols::{DebugInfo, Elf, Frame};

/// A kernel may patch some of its own code, so not every byte of a processor's need be the file's.
const LEAST_LIKENESS: f64 = 0.75;

pub(super) struct SymbolResolver<'a> {
    project: &'a Path,
    pub(super) files: Vec<(&'a SymbolFile, DebugInfo<'a>)>,
}

impl<'a> SymbolResolver<'a> {
    pub(super) fn new(project: &'a Path, files: &'a [(&'a SymbolFile, Elf)]) -> Self {
        Self { project, files: files.iter().map(|(file, elf)| (*file, DebugInfo::of(elf))).collect() }
    }

    fn linked(&self) -> impl Iterator<Item = &(&'a SymbolFile, DebugInfo<'a>)> {
        self.files.iter().filter(|(_, info)| !info.elf.is_module)
    }

    /// The file whose code a processor has at this address. Programs that share both say nothing.
    pub(super) fn running(&self, address: u64, code: &[u8]) -> Option<&DebugInfo<'a>> {
        // Broken page tables hide the code.
        if code.is_empty() {
            return self.holding(address);
        }
        let alike =
            self.linked().map(|(file, info)| ((info.elf.likeness(address, code), Reverse(file.tie)), info));
        let alike = Vec::from_iter(alike.filter(|((likeness, _), _)| *likeness >= LEAST_LIKENESS));
        let best =
            alike.iter().map(|(rank, _)| *rank).reduce(|one, other| if other > one { other } else { one })?;
        only(alike.into_iter().filter(|(rank, _)| *rank == best).map(|(_, info)| info))
    }

    /// The file that an address in a log can only be in. A name alone does not show that it was loaded there.
    pub(super) fn holding(&self, address: u64) -> Option<&DebugInfo<'a>> {
        let holders = || {
            self.linked().filter(|(file, info)| file.tie != SymbolTie::Namesake && info.elf.contains(address))
        };
        let surest = holders().map(|(file, _)| file.tie).min()?;
        only(holders().filter(|(file, _)| file.tie == surest).map(|(_, info)| info))
    }

    /// The file with this function of Linux's, and its address there.
    pub(super) fn naming(
        &self,
        function: &str,
        size: u64,
        module: Option<&str>,
    ) -> Option<(&DebugInfo<'a>, u64)> {
        let is_meant = |file: &SymbolFile, elf: &Elf| {
            let name = file.name.file_stem().map(|name| name.to_string_lossy().replace('-', "_"));
            name.as_deref().filter(|_| elf.is_module) == module
        };
        let meant = self.files.iter().filter(|(file, info)| is_meant(file, info.elf));
        only(meant.filter_map(|(_, info)| Some((info, info.elf.address_of(function, size)?))))
    }

    /// With the user's own files named from the project.
    pub(super) fn frames(&self, info: &DebugInfo<'_>, address: u64) -> Vec<Frame> {
        let mut frames = info.frames(address);
        for name in frames.iter_mut().flat_map(|frame| &mut frame.file) {
            if let Some(file) = own_source(self.project, name) {
                *name = relative(self.project, &file);
            }
        }
        frames
    }

    /// From `index` outward, the first frame that is not in a file of others', such as a header of Linux's.
    pub(super) fn nearest_own(&self, frames: &[Frame], index: usize) -> usize {
        let is_own = |file: &String| own_source(self.project, file).is_some();
        let mut with_files = frames.iter().skip(index).map_while(|frame| frame.file.as_ref());
        index + with_files.position(is_own).unwrap_or(0)
    }

    /// The lines that tell of a chain of calls, the innermost first. `opening` leads to that one.
    pub(super) fn tell(&self, opening: &str, frames: &[Frame]) -> Vec<String> {
        let mut lines = Vec::new();
        let quoted = [0, culprit(frames)].map(|index| self.nearest_own(frames, index));
        for (index, frame) in frames.iter().enumerate() {
            lines.push(match index {
                0 => format!("{opening} {}", place(frame)),
                _ => format!(
                    "  called {}",
                    place(frame).replacen("in", "from", usize::from(frame.function.is_some()))
                ),
            });
            lines.extend(self.source_line(frame).filter(|_| quoted.contains(&index)));
        }
        lines
    }

    fn source_line(&self, frame: &Frame) -> Option<String> {
        let (file, number) = (own_source(self.project, frame.file.as_ref()?)?, frame.line?);
        let text = std::fs::read(file).ok()?;
        Some(format!("    {number} | {}", plain(text.lines().nth((number as usize).checked_sub(1)?)?.trim())))
    }
}

/// As in "in `acquire` at spinlock.c:32".
pub(super) fn place(Frame { file, line, function }: &Frame) -> String {
    let function = function.iter().map(|function| format!("in `{function}`"));
    let line = file.iter().zip(line).map(|(file, line)| format!("at {file}:{line}"));
    Vec::from_iter(function.chain(line)).join(" ")
}

/// Whether the name of its function has one of these words.
pub(super) fn is_named_like(frame: &Frame, words: &[&str]) -> bool {
    let name = frame.function.as_deref().unwrap_or_default().to_lowercase();
    name.split(|character: char| !character.is_alphanumeric()).any(|word| words.contains(&word))
}

/// Whether the function is, by its name, one with which a kernel gives up.
pub(super) fn gives_up(frame: &Frame) -> bool {
    is_named_like(
        frame,
        &["panic", "kpanic", "panicking", "abort", "assert", "die", "fatal", "halt", "backtrace"],
    )
}

/// The index of the frame to look at: the one that called for a panic, or else the innermost.
pub(super) fn culprit(frames: &[Frame]) -> usize {
    frames.iter().rposition(gives_up).map_or(0, |index| (index + 1).min(frames.len() - 1))
}
