//! Turns the code that has run into lines of source files, and writes those as lcov.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::outcome::sources::own_source;
use crate::symbols::{DebugInfo, Elf};

/// The statements of one ELF file, by the user's source files.
#[derive(Default)]
pub(super) struct Statements(BTreeMap<PathBuf, SourceStatements>);

#[derive(Default)]
struct SourceStatements {
    /// Each is a line, and an address at which a statement of it begins.
    lines: Vec<(u32, u64)>,
    /// Each is a symbol, its line and its address.
    functions: Vec<(String, u32, u64)>,
}

impl Statements {
    pub(super) fn of(project: &Path, elf: &Elf) -> Self {
        let functions = elf.functions.iter().filter(|function| !function.is_a_label);
        let mut entries: HashMap<_, _> =
            functions.map(|function| (function.addresses.start, &function.name)).collect();
        let (mut statements, mut sources) = (Self::default(), HashMap::new());
        DebugInfo::for_each_statement(elf, |name, line, address| {
            let function = entries.remove(&address);
            if !sources.contains_key(name) {
                // lcov has no way to spell a line break in a name.
                let source = own_source(project, name).filter(|file| file.to_str().is_some_and(is_one_line));
                sources.insert(name.to_owned(), source);
            }
            let Some(source) = &sources[name] else { return };
            let file = statements.0.entry(source.clone()).or_default();
            file.lines.push((line, address));
            let function = function.filter(|name| is_one_line(name) && !name.contains(','));
            file.functions.extend(function.map(|name| (name.clone(), line, address)));
        });
        statements
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

fn is_one_line(text: &str) -> bool {
    !text.contains(char::is_control)
}

/// By source file: how many tests have run each line that has code.
#[derive(Default)]
pub(super) struct LineCounts(pub(super) BTreeMap<PathBuf, FileCounts>);

#[derive(Default)]
pub(super) struct FileCounts {
    lines: BTreeMap<u32, usize>,
    /// By symbol, with its line.
    functions: BTreeMap<String, (u32, usize)>,
}

impl FileCounts {
    /// How many lines have run, and how many have code.
    pub(super) fn figures(&self) -> (usize, usize) {
        (self.lines.values().filter(|count| **count > 0).count(), self.lines.len())
    }
}

impl LineCounts {
    /// Enters a boot of the one test that these counts are of. `executed` is in order.
    pub(super) fn enter(&mut self, statements: &Statements, executed: &[Range<u64>]) {
        let has_run = |address: &u64| {
            let next = executed.get(executed.partition_point(|range| range.end <= *address));
            usize::from(next.is_some_and(|range| range.contains(address)))
        };
        for (source, SourceStatements { lines, functions }) in &statements.0 {
            let counts = self.0.entry(source.clone()).or_default();
            for (line, address) in lines {
                *counts.lines.entry(*line).or_default() |= has_run(address);
            }
            for (name, line, address) in functions {
                counts.functions.entry(name.clone()).or_insert((*line, 0)).1 |= has_run(address);
            }
        }
    }

    /// Adds those of another test.
    pub(super) fn add(&mut self, other: Self) {
        for (source, FileCounts { lines, functions }) in other.0 {
            let counts = self.0.entry(source).or_default();
            lines.into_iter().for_each(|(line, count)| *counts.lines.entry(line).or_default() += count);
            for (name, (line, count)) in functions {
                counts.functions.entry(name).or_insert((line, 0)).1 += count;
            }
        }
    }

    /// `test` has only letters, digits and `_`.
    pub(super) fn to_lcov(&self, test: &str) -> String {
        let mut text = format!("TN:{test}\n");
        for (source, counts) in &self.0 {
            let FileCounts { lines, functions } = counts;
            let _ = writeln!(text, "SF:{}", source.display());
            text.extend(functions.iter().map(|(name, (line, _))| format!("FN:{line},{name}\n")));
            text.extend(functions.iter().map(|(name, (_, count))| format!("FNDA:{count},{name}\n")));
            let entered = functions.values().filter(|(_, count)| *count > 0).count();
            let _ = writeln!(text, "FNF:{}\nFNH:{entered}", functions.len());
            text.extend(lines.iter().map(|(line, count)| format!("DA:{line},{count}\n")));
            let (run, all) = counts.figures();
            let _ = writeln!(text, "LF:{all}\nLH:{run}\nend_of_record");
        }
        text
    }
}
