//! Groups a command line into options, and tells a boot from a question.

use std::ops::Range;

use super::table::{self, OptionRole};

/// Whether a program is a system emulator: `qemu-system-*`, `qemu-kvm`, `kvm`, `qemu`, with any folder or `.exe`.
pub(crate) fn is_emulator(program: &str) -> bool {
    let name = file_name(program);
    let name = name.strip_suffix(".exe").unwrap_or(name);
    name.starts_with("qemu-system-") || matches!(name, "qemu-kvm" | "kvm" | "qemu")
}

fn file_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}

/// Whether the arguments boot a machine, unlike `-version`, `-machine help` or `dumpdtb`.
pub(crate) fn boots(arguments: &[String]) -> bool {
    !options(arguments).into_iter().any(|group| {
        let value = arguments[group.clone()].get(1).map_or("", String::as_str);
        let asks = |item: &str| matches!(item, "help" | "?" | "model=help" | "model=?" | "accel=help");
        match option_name(&arguments[group.start]) {
            None | Some("append" | "name") => false,
            Some("dump-vmstate") => true,
            Some("machine" | "M") if value.split(',').any(|item| item.starts_with("dumpdtb=")) => true,
            Some(name) => match table::role(name) {
                Some(OptionRole::Query) => true,
                Some(OptionRole::Plain | OptionRole::Folder | OptionRole::Properties(_)) => {
                    value.split(',').any(asks)
                }
                _ => false,
            },
        }
    })
}

/// Groups the arguments (no binary) into options with their values. A word that is no option stands alone.
pub(crate) fn options(arguments: &[String]) -> Vec<Range<usize>> {
    let mut groups = Vec::new();
    let mut start = 0;
    while let Some(word) = arguments.get(start) {
        let takes_value = option_name(word).zip(arguments.get(start + 1)).is_some_and(|(name, next)| {
            table::role(name).map_or_else(|| !next.starts_with('-'), OptionRole::takes_value)
        });
        let end = start + 1 + usize::from(takes_value);
        groups.push(start..end);
        start = end;
    }
    groups
}

pub(super) fn option_name(word: &str) -> Option<&str> {
    word.strip_prefix("--").or_else(|| word.strip_prefix('-'))
}

/// Private-use characters stand for text that only a probe can tell.
pub(super) fn is_unknown(character: char) -> bool {
    character >= '\u{F0000}'
}

/// Whether one of these options is given.
pub(super) fn has_option(arguments: &[String], names: &[&str]) -> bool {
    options(arguments)
        .iter()
        .any(|group| option_name(&arguments[group.start]).is_some_and(|name| names.contains(&name)))
}
