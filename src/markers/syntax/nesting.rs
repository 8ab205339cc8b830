//! Follows the lines that mark where an included or a built-in set begins and ends.

use std::path::{Path, PathBuf};

use super::built_in::{BEGIN_USE, END_USE};
use super::fields::Fields;
use super::include::{self, BEGIN, END, MAX_INCLUDES};
use crate::markers::set::Places;
use crate::support::error::{Location, Result};

pub(super) struct Nesting {
    origin: PathBuf,
    /// The includes that have not ended, outermost first: the file, and the `include` line.
    open: Vec<(PathBuf, Location)>,
    /// The `use` line of the built-in set that has not ended.
    used: Option<Location>,
}

impl Nesting {
    pub(super) fn new(origin: &str) -> Self {
        Self { origin: origin.into(), open: Vec::new(), used: None }
    }

    pub(super) fn is_outermost(&self) -> bool {
        self.open.is_empty()
    }

    /// Says whether this line of the text, whose first word is `name`, was such a mark.
    pub(super) fn read(
        &mut self,
        name: &str,
        line: usize,
        fields: &mut Fields<'_>,
        places: &mut Places,
    ) -> Result<bool> {
        match name {
            BEGIN if places.included.len() >= MAX_INCLUDES => return Err(include::too_many(fields)),
            BEGIN => {
                let including: &Path = self.open.last().map_or(&self.origin, |(file, _)| file);
                let path = include::beside(including, fields.quoted()?);
                places.resume(line + 1, Location { file: include::shown(&path).into(), line: 1 });
                places.included.push(path.clone());
                self.open.push((path, fields.location.clone()));
            }
            END => {
                let (_, include) = self.open.pop().ok_or_else(|| {
                    fields.error(format!("no `{BEGIN}` comes before this `{END}`")).remedy("delete the line")
                })?;
                places.resume(line + 1, Location { line: include.line + 1, ..include });
            }
            BEGIN_USE if self.used.is_none() => {
                fields.word();
                places.built_in.push(line..usize::MAX);
                self.used = Some(fields.location.clone());
            }
            END_USE if self.used.is_some() => {
                places.built_in.last_mut().into_iter().for_each(|lines| lines.end = line + 1);
                self.used
                    .take()
                    .into_iter()
                    .for_each(|used| places.resume(line + 1, Location { line: used.line + 1, ..used }));
            }
            _ => return Ok(false),
        }
        fields.finish().map(|()| true)
    }

    /// Refuses a text that was cut short inside an included set.
    pub(super) fn finish(&self) -> Result<()> {
        if let Some(used) = &self.used {
            let error =
                Fields::new(BEGIN_USE, used.clone()).error(format!("this `{BEGIN_USE}` has no `{END_USE}`"));
            return Err(error.remedy("write `use NAME` in its place"));
        }
        self.open.last().map_or(Ok(()), |(_, include)| {
            Err(Fields::new(BEGIN, include.clone())
                .error(format!("this `{BEGIN}` has no `{END}`"))
                .remedy("write `include 'FILE'` in its place"))
        })
    }
}
