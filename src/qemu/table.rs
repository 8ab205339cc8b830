//! `profiles/qemu.toml`: the role of each option, and of each key in its value.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use serde::Deserialize;

const SOURCE: &str = include_str!("../../profiles/qemu.toml");

static TABLE: LazyLock<OptionTable> =
    LazyLock::new(|| toml::from_str(SOURCE).expect("the compiled-in table is valid"));

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct OptionTable {
    options: BTreeMap<OptionRole, WordSet>,
    properties: Vec<Family>,
}

#[derive(Deserialize)]
struct WordSet(String);

impl WordSet {
    fn has(&self, word: &str) -> bool {
        self.0.split_ascii_whitespace().any(|listed| listed == word)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum OptionRole {
    Switch,
    Pause,
    /// Prints something and exits.
    Query,
    UntrackedSwitch,
    Read,
    /// Files between colons.
    ReadEach,
    /// One file, or multiboot's list of files with their arguments.
    Modules,
    Cdrom,
    Disk,
    Firmware,
    Write,
    Folder,
    /// A file that holds further options.
    Configuration,
    CharacterDevice,
    Untracked,
    /// After every other role of a key, so that `*` yields to them.
    Plain,
    /// The number of its [`Family`].
    #[serde(skip)]
    Properties(usize),
}

impl OptionRole {
    pub(super) fn takes_value(self) -> bool {
        !matches!(self, Self::Switch | Self::Pause | Self::Query | Self::UntrackedSwitch)
    }
}

/// Options that take the same keys.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct Family {
    options: WordSet,
    #[serde(default)]
    pub(super) implied: String,
    kinds: Option<WordSet>,
    untracked_kinds: Option<WordSet>,
    #[serde(default)]
    keys: BTreeMap<OptionRole, WordSet>,
}

impl Family {
    pub(super) fn numbered(number: usize) -> &'static Self {
        &TABLE.properties[number]
    }

    pub(super) fn role(&self, key: &str) -> Option<OptionRole> {
        self.keys.iter().find(|(_, keys)| keys.has(key) || keys.0 == "*").map(|(role, _)| *role)
    }

    /// Like [`Self::role`], for a key that the table names. `*` says nothing of what a key holds.
    pub(super) fn listed_role(&self, key: &str) -> Option<OptionRole> {
        self.keys.iter().find(|(_, keys)| keys.has(key)).map(|(role, _)| *role)
    }

    pub(super) fn tracks(&self, kind: &str) -> bool {
        let mut prefixes = self.untracked_kinds.iter().flat_map(|words| words.0.split_ascii_whitespace());
        self.kinds.as_ref().is_none_or(|kinds| kinds.has(kind))
            && !prefixes.any(|prefix| kind.starts_with(prefix))
    }
}

pub(super) fn role(option: &str) -> Option<OptionRole> {
    static ROLES: LazyLock<FxHashMap<&str, OptionRole>> = LazyLock::new(|| {
        let families = TABLE.properties.iter().enumerate();
        let families = families.map(|(number, family)| (OptionRole::Properties(number), &family.options));
        let lists = TABLE.options.iter().map(|(role, names)| (*role, names)).chain(families);
        lists
            .flat_map(|(role, names)| names.0.split_ascii_whitespace().map(move |name| (name, role)))
            .collect()
    });
    ROLES.get(option).copied()
}
