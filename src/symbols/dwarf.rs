//! What a file's debug information says of an address, and which lines have code.

use std::path::PathBuf;

use gimli::{Dwarf, EndianSlice, RunTimeEndian};
use serde::Serialize;

use super::elf::Elf;

type Slice<'a> = EndianSlice<'a, RunTimeEndian>;

/// A place in the guest's code. A symbol table gives only the function, and assembly may give only the line.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub(crate) struct Frame {
    pub(crate) file: Option<String>,
    pub(crate) line: Option<u32>,
    pub(crate) function: Option<String>,
}

pub(crate) struct DebugInfo<'a> {
    pub(crate) elf: &'a Elf,
    context: Option<addr2line::Context<Slice<'a>>>,
}

impl<'a> DebugInfo<'a> {
    pub(crate) fn of(elf: &'a Elf) -> Self {
        Self { elf, context: load(elf).and_then(|dwarf| addr2line::Context::from_dwarf(dwarf).ok()) }
    }

    /// The function at an address, and then each that it is inlined in. Empty if nothing is known.
    pub(crate) fn frames(&self, address: u64) -> Vec<Frame> {
        let mut frames = Vec::new();
        let mut found =
            self.context.as_ref().and_then(|context| context.find_frames(address).skip_all_loads().ok());
        while let Some(frame) = found.as_mut().and_then(|found| found.next().ok()?) {
            let place = frame.location.and_then(|place| place.file.zip(place.line));
            let function = frame.function.and_then(|name| Some(demangled(&name.raw_name().ok()?)));
            let (file, line) = place.map(|(file, line)| (file.to_owned(), line)).unzip();
            frames.push(Frame { file, line, function });
        }
        frames.extend(frames.is_empty().then(Frame::default));
        if let Some(outermost) = frames.last_mut().filter(|frame| frame.function.is_none()) {
            let symbol = self.elf.function_at(address);
            outermost.function = symbol.map(|symbol| demangled(&symbol.name));
            // Assembly in a C file has no lines, and the last of the function before it seems to go on.
            let row = self.context.as_ref().and_then(|context| {
                context.find_location_range(address, address.saturating_add(1)).ok()?.next()
            });
            if row.zip(symbol).is_some_and(|((start, ..), symbol)| start < symbol.addresses.start) {
                (outermost.file, outermost.line) = (None, None);
            }
        }
        frames.retain(|frame| *frame != Frame::default());
        frames
    }

    /// Gives `visit` the file, the line and the address of each statement, a file's statements together.
    pub(crate) fn for_each_statement(elf: &Elf, mut visit: impl FnMut(&str, u32, u64)) {
        let Some(dwarf) = load(elf) else { return };
        let mut headers = dwarf.units();
        while let Ok(Some(header)) = headers.next() {
            let Ok(unit) = dwarf.unit(header) else { continue };
            let Some(mut rows) = unit.line_program.clone().map(|program| program.rows()) else { continue };
            let (mut file, mut is_dropped) = (None, None);
            while let Ok(Some((header, row))) = rows.next_row() {
                // The linker leaves the lines of a function that it has dropped at address 0.
                let starts_nothing = || row.address() == 0 && elf.function_at(0).is_none();
                let is_kept = !*is_dropped.get_or_insert_with(starts_nothing);
                if row.end_sequence() {
                    is_dropped = None;
                } else if let Some(line) =
                    row.line().filter(|_| is_kept && row.is_stmt() && elf.contains(row.address()))
                {
                    file.take_if(|(index, _)| *index != row.file_index());
                    let named = || (row.file_index(), path(&dwarf, &unit, header, row.file_index()));
                    if let (_, Some(name)) = file.get_or_insert_with(named) {
                        visit(name, line.get() as u32, row.address());
                    }
                }
            }
        }
    }
}

fn load(elf: &Elf) -> Option<Dwarf<Slice<'_>>> {
    let order = if elf.is_little_endian { RunTimeEndian::Little } else { RunTimeEndian::Big };
    Dwarf::load(|section| Ok::<_, ()>(EndianSlice::new(elf.section(section.name()).1, order))).ok()
}

fn path(
    dwarf: &Dwarf<Slice<'_>>,
    unit: &gimli::Unit<Slice<'_>>,
    header: &gimli::LineProgramHeader<Slice<'_>>,
    index: u64,
) -> Option<String> {
    let file = header.file(index)?;
    // The folder with index 0 is that of the compilation.
    let names =
        file.directory(header).filter(|_| file.directory_index() != 0).into_iter().chain([file.path_name()]);
    let names = names.map(|name| dwarf.attr_string(unit, name).ok()).collect::<Option<Vec<_>>>()?;
    let parts = unit.comp_dir.iter().chain(&names).map(|part| part.to_string_lossy().into_owned());
    Some(PathBuf::from_iter(parts).to_string_lossy().into_owned())
}

/// Of a C++ name only the scopes and the name are read, which spares the build a large crate. Any other stays as it is.
pub(super) fn demangled(name: &str) -> String {
    if let Some(rust) = addr2line::demangle(name, gimli::DW_LANG_Rust) {
        return rust;
    }
    let Some(mangled) = name.strip_prefix("_Z") else { return name.to_owned() };
    let (mut rest, mut parts) = (mangled.trim_start_matches(['N', 'K', 'L']), Vec::new());
    let is_nested = mangled.starts_with('N');
    while is_nested || parts.is_empty() {
        let (digits, after) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
        let Some((part, after)) = digits.parse().ok().and_then(|length| after.split_at_checked(length))
        else {
            break;
        };
        parts.push(part);
        rest = after.trim_start_matches('L');
    }
    if parts.is_empty() || (is_nested && !rest.starts_with('E')) { name.to_owned() } else { parts.join("::") }
}
