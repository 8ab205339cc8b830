//! Reads and writes the registry as a TOML file.

use std::fmt::Write;
use std::path::Path;

use serde::Deserialize;
use toml::{Table, Value};

use super::Registry;
use crate::support::error::{Error, Result};
use crate::support::files;

/// The version that is written. Version 1 is the same without a proof's `target` and `variables`, and is read too.
pub(crate) const SCHEMA: u32 = 2;

const HEADER: &str = "# Derived from the Makefile by `bootproof refresh`. Do not edit.\n";
const REMEDY: &str = "run `bootproof refresh` to write it from the Makefile";

/// Arrays that would make a longer line than this get one item a line, which keeps diffs small.
const LINE_WIDTH: usize = 100;

/// Where the registry is kept unless a setting or a flag says otherwise.
pub(crate) const DEFAULT_FILE: &str = "proof-registry.toml";

impl Registry {
    /// Reads a registry file.
    pub fn load(path: &Path) -> Result<Self> {
        if !path.exists() {
            return Err(Error::new(format!("there is no registry at {}", path.display())).remedy(REMEDY));
        }
        Self::parse(path, &files::read_text(path)?)
    }

    pub(crate) fn parse(path: &Path, text: &str) -> Result<Self> {
        let parsed = files::parse_toml::<Self>(path, text);
        if !parsed.as_ref().is_ok_and(|registry| registry.schema <= SCHEMA) {
            Self::refuse_newer(path, text)?;
        }
        match parsed {
            Ok(Self { schema: 0, .. }) => Err(Error::new("there is no schema 0")
                .in_text(path, text, text.find("schema").unwrap_or(0))
                .remedy(REMEDY)),
            parsed => parsed.map_err(|error| error.remedy(REMEDY)),
        }
    }

    /// Fails where writing over the file would lose something: a later release's registry, or another file altogether.
    pub(crate) fn check_replaceable(path: &Path, text: &str) -> Result<()> {
        Self::refuse_newer(path, text)?;
        let is_ours = path.file_name() == Some(DEFAULT_FILE.as_ref());
        if is_ours || text.trim().is_empty() || text.contains("schema = ") {
            return Ok(());
        }
        Err(Error::new(format!("{} exists and is not a registry", path.display()))
            .remedy("name another path, or remove it"))
    }

    fn refuse_newer(path: &Path, text: &str) -> Result<()> {
        #[derive(Deserialize)]
        struct Versioned {
            schema: toml::Spanned<u32>,
        }
        match toml::from_str(text) {
            Ok(Versioned { schema }) if *schema.get_ref() > SCHEMA => Err(Error::new(format!(
                "the registry has schema {}, and this bootproof reads up to schema {SCHEMA}",
                schema.get_ref()
            ))
            .in_text(path, text, schema.span().start)
            .remedy("upgrade bootproof")),
            _ => Ok(()),
        }
    }

    /// Writes `$(CURDIR)` where evaluation had to spell out the project's folder, as in a target's name.
    pub(crate) fn without_folder(self, folder: &Path) -> Self {
        let folder = crate::template::escape(&folder.to_string_lossy());
        let names_it = |proof: &super::Proof| proof.expressions().any(|text| text.contains(&folder));
        let mut shared =
            self.variables.values().chain(self.host_probed.values()).chain(self.profiles.values().flatten());
        let is_named = !self.assumed.is_empty()
            || shared.any(|text| text.contains(&folder))
            || self.boots().any(|(_, proof)| names_it(proof));
        if folder == "/" || !is_named {
            return self;
        }
        let mut table = self.to_table();
        let replaced =
            table.iter_mut().filter_map(|(_, item)| replace_folder(item, &folder).then_some(())).count() > 0;
        let mut registry: Self = toml::from_str(&as_text(table)).unwrap_or(self);
        if replaced {
            registry.host_probed.insert("CURDIR".into(), "$(abspath .)".into());
        }
        registry
    }

    pub(crate) fn to_table(&self) -> Table {
        Table::try_from(self).expect("a registry holds only what TOML can")
    }

    pub(crate) fn to_toml(&self) -> String {
        as_text(self.to_table())
    }
}

/// Writes the file's text. Each target is one `[section]` with no sub-sections, so that it reads, diffs and
/// merges as a unit.
fn as_text(registry: Table) -> String {
    let mut text = HEADER.to_owned();
    for (key, value) in registry {
        match value {
            Value::Table(targets) if targets.values().any(Value::is_table) => {
                for (name, target) in targets {
                    if let Value::Table(fields) = target {
                        write_section(&mut text, &format!("{key}.{}", toml_key(&name)), fields);
                    }
                }
            }
            Value::Table(entries) => write_section(&mut text, &key, entries),
            value => write_entry(&mut text, &key, &value),
        }
    }
    text
}

fn replace_folder(value: &mut Value, folder: &str) -> bool {
    match value {
        Value::String(text) => {
            let is_name = |character: char| character.is_alphanumeric() || "._-".contains(character);
            let whole = text.match_indices(folder).map(|(at, _)| at).filter(|at| {
                !text[..*at].ends_with(is_name) && !text[at + folder.len()..].starts_with(is_name)
            });
            let starts: Vec<usize> = whole.collect();
            starts.iter().rev().for_each(|at| text.replace_range(*at..at + folder.len(), "$(CURDIR)"));
            !starts.is_empty()
        }
        Value::Array(items) => {
            items.iter_mut().filter_map(|item| replace_folder(item, folder).then_some(())).count() > 0
        }
        Value::Table(entries) => {
            entries.iter_mut().filter_map(|(_, item)| replace_folder(item, folder).then_some(())).count() > 0
        }
        _ => false,
    }
}

fn write_section(text: &mut String, header: &str, entries: Table) {
    let _ = writeln!(text, "\n[{header}]");
    for (key, value) in &entries {
        write_entry(text, key, value);
    }
}

fn write_entry(text: &mut String, key: &str, value: &Value) {
    let entry = toml_entry(key, value);
    let _ = match value {
        Value::Array(items) if entry.len() > LINE_WIDTH && items.iter().all(Value::is_str) => {
            let items: String = items.iter().map(|item| format!("    {item},\n")).collect();
            writeln!(text, "{} = [\n{items}]", toml_key(key))
        }
        _ => writeln!(text, "{entry}"),
    };
}

/// Writes `key = value` in TOML.
pub(crate) fn toml_entry(key: &str, value: &Value) -> String {
    format!("{} = {value}", toml_key(key))
}

fn toml_key(key: &str) -> String {
    toml_writer::ToTomlKey::to_toml_key(key)
}
