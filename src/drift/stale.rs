//! Says how a stored registry differs from a fresh one, by proof and field.

use toml::{Table, Value};

use crate::project::Project;
use crate::project::settings::Settings;
use crate::registry::{Registry, toml_entry};

/// Lists the differences, with `-` for what is stored and `+` for what the Makefile gives. The list is empty if
/// they agree. The version of the format is no difference, because a key means the same in each.
pub(crate) fn differences(stored: &Registry, fresh: &Registry) -> Vec<String> {
    let stored = Registry { schema: fresh.schema, ..stored.clone() };
    let mut lines = Vec::new();
    if stored != *fresh {
        compare("", &stored.to_table(), &fresh.to_table(), &mut lines);
    }
    lines
}

fn compare(section: &str, stored: &Table, fresh: &Table, lines: &mut Vec<String>) {
    let is_target = section.contains('.');
    let mut fields = Vec::new();
    let mut sections = Vec::new();
    for key in stored.keys().chain(fresh.keys().filter(|key| !stored.contains_key(*key))) {
        let name = if section.is_empty() { key.clone() } else { format!("{section}.{key}") };
        match (stored.get(key), fresh.get(key)) {
            (old, new) if old == new => {}
            (Some(Value::Table(old)), Some(Value::Table(new))) if !is_target => {
                compare(&name, old, new, &mut sections)
            }
            (Some(Value::Table(old)), None) if section.is_empty() => {
                compare(&name, old, &Table::new(), &mut sections)
            }
            (None, Some(Value::Table(new))) if section.is_empty() => {
                compare(&name, &Table::new(), new, &mut sections)
            }
            (Some(Value::Table(_)), None) if !is_target => {
                sections.push(format!("- [{name}] is gone from the Makefile"))
            }
            (None, Some(Value::Table(_))) if !is_target => {
                sections.push(format!("+ [{name}] is not in the registry"))
            }
            (old, new) => {
                fields.extend(old.map(|old| format!("-   {}", toml_entry(key, old))));
                fields.extend(new.map(|new| format!("+   {}", toml_entry(key, new))));
            }
        }
    }
    if !fields.is_empty() && !section.is_empty() {
        lines.push(format!("  [{section}]"));
    }
    lines.extend(fields.into_iter().chain(sections));
}

/// The command that rewrites this project's registry, from the project's folder.
pub(crate) fn refresh_command(project: &Project) -> String {
    let mut words = vec!["bootproof".into(), "refresh".into()];
    for file in &project.named_makefiles {
        words.extend(["-f".into(), file.to_string_lossy()]);
    }
    if project.settings.registry != Settings::default().registry {
        words.extend(["--registry".into(), project.settings.registry.to_string_lossy()]);
    }
    shlex::try_join(words.iter().map(|word| &**word)).unwrap_or_else(|_| words.join(" "))
}
