//! Writes included sets out in place, so that the text can be parsed again with no access to the files.
//!
//! An `include 'FILE'` line becomes `begin-include 'FILE'`, the lines of that file, and `end-include`. From these
//! the parser works out the file and the line that each directive came from.

use std::fs;
use std::path::{Path, PathBuf};

use super::fields::{Fields, check_characters};
use crate::support::error::{Context, Error, Location, Result};
use crate::support::files::{self, MAX_FILE_BYTES};

pub(super) const BEGIN: &str = "begin-include";
pub(super) const END: &str = "end-include";
/// How many `include` lines one set may follow, however they nest.
pub(super) const MAX_INCLUDES: usize = 200;

/// The text of the set at `path` with all that it includes, and the files that were read, `path` first.
pub(super) fn expand(folder: &Path, path: &Path) -> Result<(String, Vec<PathBuf>)> {
    let text = files::read_text_without_waiting(&folder.join(path))?;
    if !text.contains("include") {
        return Ok((text, vec![path.to_owned()]));
    }
    let mut expander = Expander { folder, text: String::new(), read: Vec::new(), open: Vec::new() };
    expander.write(path, &text)?;
    Ok((if expander.read.len() == 1 { text } else { expander.text }, expander.read))
}

struct Expander<'a> {
    folder: &'a Path,
    text: String,
    read: Vec<PathBuf>,
    /// The real path and the name of each file that is being written out, outermost first.
    open: Vec<(PathBuf, String)>,
}

impl Expander<'_> {
    fn write(&mut self, path: &Path, text: &str) -> Result<()> {
        let name = if self.open.is_empty() { path.to_string_lossy().into() } else { shown(path) };
        let text = text.trim_start_matches('\u{feff}');
        check_characters(text, &name)?;
        self.read.push(path.to_owned());
        // A pipe has no real path, and nothing can include it.
        self.open.push((fs::canonicalize(self.folder.join(path)).unwrap_or_default(), name.clone()));
        let file = name.into();
        for (line, number) in text.lines().zip(1..) {
            let mut fields = Fields::new(line, Location { file: Clone::clone(&file), line: number });
            if fields.word() == Some("include") {
                self.include(path, &mut fields)?;
            } else {
                self.text.extend([line, "\n"]);
            }
        }
        self.open.pop();
        Ok(())
    }

    fn include(&mut self, including: &Path, fields: &mut Fields<'_>) -> Result<()> {
        let written = fields.quoted()?;
        let path = beside(including, written);
        let (name, file) = (shown(&path), self.folder.join(&path));
        let real = fs::canonicalize(&file).cannot("include", Path::new(&name));
        let real = real.map_err(|error| fields.error(error.message()).remedy(RELATIVE))?;
        if !real.is_file() {
            return Err(fields.error(format!("cannot include {name}: it is not a file")).remedy(RELATIVE));
        }
        if let Some(start) = self.open.iter().position(|(open, _)| *open == real) {
            let circle = Vec::from_iter(self.open[start..].iter().map(|(_, name)| name.as_str()));
            return Err(fields
                .error(format!("the includes form a circle: {} -> {name}", circle.join(" -> ")))
                .remedy("move the shared lines into a file that includes none of these"));
        }
        if self.read.len() > MAX_INCLUDES {
            return Err(too_many(fields));
        }
        let text = files::read_text(&file).map_err(|error| error.at(&fields.location))?;
        if (self.text.len() + text.len()) as u64 > MAX_FILE_BYTES {
            return Err(fields
                .error(format!("with {name}, the set is past the limit of {} MiB", MAX_FILE_BYTES >> 20))
                .remedy("check that it is the right file, and include each file once"));
        }
        self.text += &format!("{BEGIN} '{written}'\n");
        self.write(&path, &text)?;
        self.text.extend([END, "\n"]);
        Ok(())
    }
}

const RELATIVE: &str = "name a marker file, relative to the folder of the set that includes it";

pub(super) fn too_many(fields: &Fields<'_>) -> Error {
    fields
        .error(format!("the set is past the limit of {MAX_INCLUDES} includes"))
        .remedy("include each file once")
}

/// The file that an `include` in the set at `including` names.
pub(super) fn beside(including: &Path, written: &str) -> PathBuf {
    including.parent().unwrap_or(Path::new("")).join(written)
}

/// The name for messages, which has no `folder/..` in it.
pub(super) fn shown(path: &Path) -> String {
    let mut short = PathBuf::new();
    for part in path.iter().filter(|part| *part != ".") {
        if part == ".." && short.file_name().is_some() {
            short.pop();
        } else {
            short.push(part);
        }
    }
    short.to_string_lossy().into()
}
