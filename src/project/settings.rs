//! The optional `bootproof.toml`.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::path::{Path, PathBuf};

use globset::{Glob, GlobSet, GlobSetBuilder};
use serde::{Deserialize, Serialize};

use super::targets::{NonBlank, TargetKey, TargetSettings};
use crate::support::error::Result;
use crate::support::files;

pub(crate) const SETTINGS_FILE: &str = "bootproof.toml";

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Settings {
    pub(crate) registry: PathBuf,
    /// `VAR=value`s that the project always needs. Unlike those on the command line, they reach the registry.
    pub(crate) variables: BTreeMap<String, String>,
    pub(crate) manifests: Globs,
    pub(crate) tests: Globs,
    pub(crate) benchmarks: Globs,
    pub(crate) min_holds: usize,
    pub(crate) locale: String,
    pub(crate) startup: Option<CheckedRegex>,
    pub(crate) stall_retries: u32,
    /// Seconds.
    pub(crate) delegated_timeout: u32,
    pub(crate) max_log_bytes: u64,
    /// How many of the evidence folders under `.bootproof/` are kept.
    pub(crate) keep_runs: usize,
    /// By program name, such as `qemu-system-x86_64` or `make`.
    pub(crate) pins: BTreeMap<String, Pin>,
    pub(crate) bench: crate::bench::BenchSettings,
    /// A shell command that runs once, in the project itself, before anything else.
    pub(crate) build: Option<NonBlank>,
    /// The `-j` of the builds that tests share.
    pub(crate) build_jobs: NonZero<usize>,
    /// The most that saved boots may take, under `.bootproof/` and again in `--cache`.
    pub(crate) max_cache_bytes: u64,
    pub(super) targets: BTreeMap<TargetKey, TargetSettings>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            registry: crate::registry::DEFAULT_FILE.into(),
            variables: BTreeMap::new(),
            manifests: Globs::of(&["*.cue", "*manifest*"]),
            tests: Globs::of(&[
                "{test,tests,check,smoke}",
                "{test,tests,check,smoke}[-_]*",
                "*[-_]{test,tests,check,smoke}",
                "*[-_]{test,smoke}[-_]*",
            ]),
            benchmarks: Globs::of(&["bench-*", "*-bench"]),
            min_holds: 0,
            locale: "C.UTF-8".into(),
            startup: None,
            stall_retries: 2,
            delegated_timeout: 600,
            max_log_bytes: 256 << 20,
            keep_runs: 10,
            pins: BTreeMap::new(),
            build: None,
            build_jobs: NonZero::<usize>::MIN,
            max_cache_bytes: 2 << 30,
            targets: BTreeMap::new(),
            bench: crate::bench::BenchSettings::default(),
        }
    }
}

impl Settings {
    pub(crate) fn load(folder: &Path) -> Result<Self> {
        let path = folder.join(SETTINGS_FILE);
        if !path.exists() {
            return Ok(Self::default());
        }
        files::parse_toml(&path, &files::read_text(&path)?)
    }

    pub(crate) fn matching(&self) -> crate::markers::Matching {
        crate::markers::Matching {
            locale: self.locale.clone(),
            startup: self.startup.as_ref().map(|pattern| pattern.0.clone()),
        }
    }
}

/// What a program must be for a run to start.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Pin {
    pub(crate) version: Option<String>,
    pub(crate) sha256: Option<String>,
}

/// An extended regular expression that grep accepts.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct CheckedRegex(String);

impl TryFrom<String> for CheckedRegex {
    type Error = String;

    fn try_from(pattern: String) -> Result<Self, String> {
        crate::markers::check_regex(&pattern).map(|()| Self(pattern))
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub(crate) struct Globs(GlobSet);

impl Globs {
    pub(crate) fn new<S: AsRef<str>>(patterns: &[S]) -> Result<Self, globset::Error> {
        let mut set = GlobSetBuilder::new();
        for pattern in patterns {
            set.add(Glob::new(pattern.as_ref())?);
        }
        set.build().map(Self)
    }

    fn of(patterns: &[&str]) -> Self {
        Self::new(patterns).expect("the default globs are valid")
    }

    pub(crate) fn matches(&self, name: &str) -> bool {
        self.0.is_match(name)
    }
}

impl TryFrom<Vec<String>> for Globs {
    type Error = globset::Error;

    fn try_from(patterns: Vec<String>) -> Result<Self, Self::Error> {
        Self::new(&patterns)
    }
}
