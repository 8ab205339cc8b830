//! Splits an option's `KEY=VALUE,…` or JSON into properties that know where they stand.

use std::ops::Range;

use serde_json::Value;

use super::usage::Mention;

pub(super) struct Property {
    /// Dotted where it is nested.
    pub(super) key: String,
    pub(super) value: Mention,
}

impl Property {
    /// The key's last part.
    pub(super) fn name(&self) -> &str {
        self.key.rsplit('.').next().unwrap_or_default()
    }
}

pub(super) struct Properties(pub(super) Vec<Property>);

impl Properties {
    /// `None` for JSON that is invalid, or whose strings cannot be found in its text.
    pub(super) fn parse(option: &Mention, implied: &str) -> Option<Self> {
        let mut properties = Vec::new();
        if option.path.starts_with("{\"") || option.path.starts_with("{ ") || option.path.starts_with("{'") {
            flatten(option, "", &serde_json::from_str(&option.path).ok()?, &mut properties)?;
            return Some(Self(properties));
        }
        for item in items(option) {
            let (key, value) = match item.path.split_once('=') {
                Some((key, _)) => (key, item.part(key.len() + 1..item.path.len())),
                None if item.bytes.start == option.bytes.start && !implied.is_empty() => {
                    (implied, item.clone())
                }
                // The short form of a switch: `server`, `nowait`.
                None => match item.path.strip_prefix("no") {
                    Some(key) => (key, Mention::whole(item.argument, "off")),
                    None => (item.path.as_str(), Mention::whole(item.argument, "on")),
                },
            };
            properties.push(Property { key: key.to_owned(), value });
        }
        Some(Self(properties))
    }

    /// As in QEMU, the last of a repeated key counts.
    pub(super) fn mention(&self, key: &str) -> Option<&Mention> {
        self.0.iter().rfind(|property| property.key == key).map(|property| &property.value)
    }

    pub(super) fn text(&self, key: &str) -> Option<&str> {
        self.mention(key).map(|value| value.path.as_str())
    }

    pub(super) fn switch(&self, key: &str) -> Option<bool> {
        self.text(key).map(|value| matches!(value, "on" | "yes" | "true" | "y"))
    }
}

/// The pieces between single commas.
pub(super) fn items(option: &Mention) -> Vec<Mention> {
    let text = option.path.as_bytes();
    let item = |bytes: Range<usize>| Mention {
        argument: option.argument,
        bytes: option.bytes.start + bytes.start..option.bytes.start + bytes.end,
        path: option.path[bytes].replace(",,", ","),
        doubles_commas: true,
    };
    let (mut items, mut start, mut position) = (Vec::new(), 0, 0);
    while position < text.len() {
        if text[position..].starts_with(b",,") {
            position += 1;
        } else if text[position] == b',' {
            items.push(item(start..position));
            start = position + 1;
        }
        position += 1;
    }
    items.extend((start < text.len()).then(|| item(start..text.len())));
    items
}

fn flatten(option: &Mention, key: &str, value: &Value, properties: &mut Vec<Property>) -> Option<()> {
    let value = match value {
        Value::Object(members) => {
            return members.iter().try_for_each(|(name, member)| {
                flatten(option, format!("{key}.{name}").trim_start_matches('.'), member, properties)
            });
        }
        Value::Array(members) => {
            return members.iter().try_for_each(|member| flatten(option, key, member, properties));
        }
        Value::String(text) => {
            let name = format!("\"{}\"", key.rsplit('.').next()?);
            let follows_its_key = |start: &usize| {
                option.path[..*start].trim_end_matches([' ', '\t', '\n', ':', '[']).ends_with(&name)
            };
            let quote = option
                .path
                .match_indices(&format!("\"{text}\""))
                .map(|(start, _)| start)
                .find(follows_its_key)?;
            option.part(quote + 1..quote + 1 + text.len())
        }
        other => Mention::whole(option.argument, &other.to_string()),
    };
    properties.push(Property { key: key.to_owned(), value });
    Some(())
}

/// Whether a value is a number, size, address or switch, and so names no file.
pub(super) fn is_scalar(value: &str) -> bool {
    let digits = value.strip_prefix('-').unwrap_or(value);
    let number = match digits.strip_prefix("0x") {
        Some(hexadecimal) => hexadecimal.bytes().all(|byte| byte.is_ascii_hexdigit()),
        None => digits.trim_end_matches(|unit| "kKmMgGtTbBi".contains(unit)).parse::<f64>().is_ok(),
    };
    number || matches!(value, "" | "on" | "off" | "yes" | "no" | "true" | "false" | "auto" | "null")
}
