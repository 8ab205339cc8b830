//! An ELF file's code, symbols and sections.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::path::Path;

use object::{
    Architecture, CompressionFormat, Object, ObjectKind, ObjectSection, ObjectSymbol, RelocationKind,
    RelocationTarget, SectionKind, SymbolKind,
};

use super::calls;
use crate::qemu::inspection::InstructionSet;
use crate::support::iterators::only;

/// A module's sections have no addresses yet, so each gets this much room by its index.
const MODULE_SECTION_ROOM: u64 = 1 << 22;

/// How many of a function are searched for a jump.
const MOST_INSTRUCTIONS: usize = 1 << 14;

pub(crate) struct Elf {
    data: Vec<u8>,
    /// The same for a module, with the addresses in its debug information filled in.
    relocated: Option<Vec<u8>>,
    /// `None` for another architecture.
    set: Option<InstructionSet>,
    pub(super) is_little_endian: bool,
    /// It is still to be linked, as a Linux module is.
    pub(crate) is_module: bool,
    /// The addresses of each section of code, and its place in the file. A file of debug information alone lacks that.
    code: Vec<(Range<u64>, Range<usize>)>,
    /// In the order of their addresses.
    pub(crate) functions: Vec<FunctionSymbol>,
    /// The address of each section that is not compressed, and its place in the file.
    sections: BTreeMap<String, (u64, Range<usize>)>,
}

pub(crate) struct FunctionSymbol {
    pub(crate) name: String,
    pub(crate) addresses: Range<u64>,
    /// It is only a label, as in assembly, and is taken to reach to the next symbol.
    pub(crate) is_a_label: bool,
}

impl Elf {
    pub(crate) fn open(path: &Path) -> Option<Self> {
        Self::parse(fs::read(path).ok()?)
    }

    pub(super) fn parse(data: Vec<u8>) -> Option<Self> {
        let file = object::File::parse(&*data).ok()?;
        let (mut code, mut sections) = (Vec::new(), BTreeMap::new());
        for section in file.sections() {
            let start = section.address().wrapping_add(base(&file, section.index()));
            let Ok(stored) = section.compressed_file_range() else { continue };
            let place = stored.offset as usize..stored.offset.saturating_add(stored.compressed_size) as usize;
            if stored.format != CompressionFormat::None || data.get(place.clone()).is_none() {
                continue;
            }
            if is_code(&section) && section.size() > 0 {
                code.push((start..start.checked_add(section.size())?, place.clone()));
            }
            sections.insert(section.name().unwrap_or_default().to_owned(), (start, place));
        }
        let (is_module, is_little_endian) = (file.kind() == ObjectKind::Relocatable, file.is_little_endian());
        let (set, functions) = (instruction_set(file.architecture()), functions(&file, &code));
        let relocated = is_module.then(|| relocate(&file, &data)).flatten();
        if is_module && relocated.is_none() {
            sections.clear();
        }
        Some(Self { data, relocated, set, is_little_endian, is_module, code, functions, sections })
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.data
    }

    /// Its address and its bytes, which are none if it is absent.
    pub(super) fn section(&self, name: &str) -> (u64, &[u8]) {
        let data = self.relocated.as_ref().unwrap_or(&self.data);
        self.sections.get(name).map_or((0, &[]), |(address, place)| (*address, &data[place.clone()]))
    }

    pub(crate) fn has_lines(&self) -> bool {
        !self.section(".debug_line").1.is_empty()
    }

    pub(crate) fn code_ranges(&self) -> impl Iterator<Item = Range<u64>> {
        self.code.iter().map(|(addresses, _)| addresses.clone())
    }

    /// The bytes of its largest section of code.
    pub(crate) fn main_code(&self) -> &[u8] {
        let largest = self.code.iter().map(|(_, place)| place.clone()).max_by_key(Range::len);
        &self.data[largest.unwrap_or_default()]
    }

    pub(crate) fn contains(&self, address: u64) -> bool {
        self.code_ranges().any(|range| range.contains(&address))
    }

    /// The code before an address and from it on, within its section.
    fn code_around(&self, address: u64) -> Option<(&[u8], &[u8])> {
        let (addresses, place) = self.code.iter().find(|(addresses, _)| addresses.contains(&address))?;
        let offset = (address - addresses.start) as usize;
        Some(self.data[place.clone()].split_at_checked(offset).unwrap_or_default())
    }

    /// The share of the guest's `bytes` at this address that are the file's. A file that holds no code is believed.
    pub(crate) fn likeness(&self, address: u64, bytes: &[u8]) -> f64 {
        match self.code_around(address) {
            None => 0.0,
            Some((_, [])) => 1.0,
            Some((_, own)) => {
                let same = own.iter().zip(bytes).filter(|(own, guests)| own == guests).count();
                same as f64 / own.len().min(bytes.len()).max(1) as f64
            }
        }
    }

    /// Arm marks an address of Thumb code in its lowest bit.
    pub(crate) fn without_mode(&self, address: u64) -> u64 {
        if self.set == Some(InstructionSet::Arm) { address & !1 } else { address }
    }

    /// The last bytes of code before an address.
    fn code_before(&self, address: u64) -> Vec<u8> {
        let (before, rest) = self.code_around(self.without_mode(address).wrapping_sub(1)).unwrap_or_default();
        before[before.len().saturating_sub(7)..].iter().chain(rest.first()).copied().collect()
    }

    /// Whether a call ends just before this address, as it does before any true return address.
    pub(crate) fn follows_a_call(&self, address: u64) -> bool {
        self.set.is_some_and(|set| calls::ends_in_a_call(set, address & 1 == 1, &self.code_before(address)))
    }

    /// Whether the call before a return address can have led to `callee`, itself or by one more jump. A function that
    /// is entered in another way, as by `mret`, finds the return address of some earlier call in its link register.
    pub(super) fn may_return_to(&self, callee: u64, address: u64) -> bool {
        let mode = address - self.without_mode(address);
        let target = |end: u64| {
            let distance = calls::branch_distance(self.set?, mode == 1, &self.code_before(end))?;
            Some(end.wrapping_add_signed(distance))
        };
        let Some(called) = target(address - mode) else { return true };
        let [called, callee] = [called, callee].map(|address| self.function_at(address));
        called.zip(callee).is_some_and(|(called, callee)| {
            let mut places = called.addresses.clone().step_by(2).take(MOST_INSTRUCTIONS);
            // A compiler names the parts that it moves out of a function `NAME.cold` and the like.
            called.name.split('.').next() == callee.name.split('.').next()
                || places.any(|place| target(place.wrapping_add(2)) == Some(callee.addresses.start))
        })
    }

    pub(super) fn function_at(&self, address: u64) -> Option<&FunctionSymbol> {
        let holders = self.functions.iter().filter(|function| function.addresses.contains(&address));
        holders.min_by_key(|function| function.is_a_label)
    }

    /// The start of the one function that has this name and this size, as Linux counts it: with its padding.
    pub(crate) fn address_of(&self, name: &str, size: u64) -> Option<u64> {
        let fits = |function: &&FunctionSymbol| {
            let Range { start, end } = function.addresses;
            let next = self.functions.iter().map(|other| other.addresses.start).find(|other| *other > start);
            let section_end =
                self.code_ranges().find(|range| range.contains(&start)).map_or(end, |range| range.end);
            // The last function of a module reaches to whatever the kernel has put behind it.
            match next.filter(|next| *next < section_end) {
                Some(next) => size == end - start || size == next - start,
                None if self.is_module => size >= end - start,
                None => size == end - start || size == section_end - start,
            }
        };
        let fitting = self.functions.iter().filter(|function| function.name == name).filter(fits);
        only(fitting).map(|function| function.addresses.start)
    }
}

/// In a file of debug information alone, such a section has only its flags.
fn is_code(section: &object::Section<'_, '_>) -> bool {
    let is_executable = matches!(section.flags(), object::SectionFlags::Elf { sh_flags, .. } if sh_flags.contains(object::elf::SHF_EXECINSTR));
    section.kind() == SectionKind::Text || is_executable
}

/// What is added to the addresses of a section.
fn base(file: &object::File<'_>, index: object::SectionIndex) -> u64 {
    let is_placed =
        file.kind() == ObjectKind::Relocatable && file.section_by_index(index).is_ok_and(|s| is_code(&s));
    if is_placed { index.0 as u64 * MODULE_SECTION_ROOM } else { 0 }
}

fn symbol_address(file: &object::File<'_>, symbol: &object::Symbol<'_, '_>) -> u64 {
    symbol.address().wrapping_add(symbol.section_index().map_or(0, |index| base(file, index)))
}

fn instruction_set(architecture: Architecture) -> Option<InstructionSet> {
    Some(match architecture {
        Architecture::I386 => InstructionSet::X86,
        Architecture::X86_64 | Architecture::X86_64_X32 => InstructionSet::X86_64,
        Architecture::Arm => InstructionSet::Arm,
        Architecture::Aarch64 => InstructionSet::Aarch64,
        Architecture::Riscv32 => InstructionSet::Riscv32,
        Architecture::Riscv64 => InstructionSet::Riscv64,
        _ => return None,
    })
}

fn functions(file: &object::File<'_>, code: &[(Range<u64>, Range<usize>)]) -> Vec<FunctionSymbol> {
    let function = |symbol: object::Symbol<'_, '_>| {
        // Assemblers mark the kind of code with `$`, and their own labels with `.L`.
        let name = symbol.name().ok().filter(|name| !name.is_empty() && !name.starts_with(['$', '.']))?;
        let start = symbol_address(file, &symbol) & !u64::from(file.architecture() == Architecture::Arm);
        let (section, _) = code.iter().find(|(addresses, _)| addresses.contains(&start))?;
        let is_a_label = symbol.size() == 0;
        let end = if is_a_label { section.end } else { start.checked_add(symbol.size())? };
        let is_code = matches!(symbol.kind(), SymbolKind::Text | SymbolKind::Label | SymbolKind::Unknown);
        (is_code && symbol.section_index().is_some()).then(|| FunctionSymbol {
            name: name.to_owned(),
            addresses: start..end,
            is_a_label,
        })
    };
    let mut functions = Vec::from_iter(file.symbols().filter_map(function));
    functions.sort_by_key(|function| (function.addresses.start, !function.is_a_label));
    let mut next = u64::MAX;
    for function in functions.iter_mut().rev() {
        if function.is_a_label {
            function.addresses.end = function.addresses.end.min(next);
        }
        next = function.addresses.start;
    }
    functions
}

/// Writes into a module's debug information what linking would. `None` if some of that is of an unknown kind.
fn relocate(file: &object::File<'_>, data: &[u8]) -> Option<Vec<u8>> {
    let mut relocated = data.to_vec();
    for section in
        file.sections().filter(|section| section.name().is_ok_and(|name| name.starts_with(".debug_")))
    {
        for (offset, relocation) in section.relocations() {
            let RelocationTarget::Symbol(symbol) = relocation.target() else { return None };
            (relocation.kind() == RelocationKind::Absolute && file.is_little_endian()).then_some(())?;
            let length = usize::from(relocation.size() / 8);
            let stored = section.data().ok()?.get(offset as usize..)?.get(..length)?;
            let stored = stored.iter().rfold(0, |number, byte| number << 8 | u64::from(*byte));
            let addend = if relocation.has_implicit_addend() { stored } else { relocation.addend() as u64 };
            let start = (section.file_range()?.0 + offset) as usize;
            let target = symbol_address(file, &file.symbol_by_index(symbol).ok()?);
            let value = target.wrapping_add(addend).to_le_bytes();
            relocated.get_mut(start..start + length)?.copy_from_slice(value.get(..length)?);
        }
    }
    Some(relocated)
}
