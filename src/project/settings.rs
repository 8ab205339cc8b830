//! The optional `bootproof.toml`.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::path::{Path, PathBuf};

use globset::{Glob, GlobSet, GlobSetBuilder};
use serde::{Deserialize, Serialize};

use super::targets::{NonBlank, TargetKey, TargetSettings};
use crate::support::error::{Error, Location, Result, nearest};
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
    /// The build folders whose tests are the project's.
    pub(super) ctest: Option<NonBlank>,
    pub(super) meson: Option<NonBlank>,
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
            ctest: None,
            meson: None,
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

    /// What every table that applies to a test of this goal says, together.
    pub(crate) fn target(&self, goal: &str, name: &str) -> TargetSettings {
        let tables =
            self.targets.iter().filter(|(key, _)| key.applies_to(goal, name)).map(|(_, table)| table.clone());
        tables.fold(TargetSettings::default(), |vaguer, table| TargetSettings {
            command: table.command.or(vaguer.command),
            timeout: table.timeout.or(vaguer.timeout),
            alone: table.alone.or(vaguer.alone),
            skip: table.skip.or(vaguer.skip),
            matrix: table.matrix.or(vaguer.matrix),
            expect_failure: table.expect_failure.or(vaguer.expect_failure),
            retries: table.retries.or(vaguer.retries),
            split: table.split.or(vaguer.split),
            keep: table.keep.or(vaguer.keep),
            symbols: table.symbols.or(vaguer.symbols),
        })
    }

    /// Makes each goal one plain test again.
    pub(super) fn forget_targets(&mut self) {
        self.targets.retain(|_, table| table.command.is_some());
    }

    pub(super) fn keep_the_way_to_run(&mut self, name: &str, table: TargetSettings) {
        let TargetSettings { command, timeout, alone, matrix, .. } = table;
        let table = TargetSettings { command, timeout, alone, matrix, ..TargetSettings::default() };
        self.targets.extend(TargetKey::try_from(name.to_owned()).map(|key| (key, table)));
    }

    /// The keys that are plain names.
    pub(crate) fn named_targets(&self) -> impl Iterator<Item = &str> {
        self.targets.keys().filter(|key| key.is_name()).map(|key| key.text.as_str())
    }

    /// The tests that the settings define, by name.
    pub(crate) fn commands(&self) -> impl Iterator<Item = (&String, &str)> {
        self.targets.iter().filter_map(|(key, table)| Some((&key.text, table.command.as_ref()?.0.as_str())))
    }

    /// Fails on a table that has no effect, or whose command would hide a target that boots. `names` holds each
    /// test's goal and name.
    pub(crate) fn check_targets(
        &self,
        names: &[(&str, &str)],
        is_in_registry: impl Fn(&str) -> bool,
    ) -> Result<()> {
        for (key, table) in &self.targets {
            let refuse = |problem: &str, remedy: String| {
                let error = Error::new(format!("[targets.{:?}] {problem}", key.text)).remedy(remedy);
                let text = files::read_text(SETTINGS_FILE.as_ref()).unwrap_or_default();
                let line = text.lines().position(|line| line.contains("targets") && line.contains(&key.text));
                Err(error
                    .at(&Location { file: SETTINGS_FILE.into(), line: line.map_or(1, |index| index + 1) }))
            };
            if table.command.is_some() && !key.is_name() {
                return refuse("has a command, so its key must be a plain name", "drop the wildcards".into());
            }
            if table.command.is_some() && is_in_registry(&key.text) {
                return refuse(
                    "has a command, but the Makefile has a target of that name",
                    "rename it".into(),
                );
            }
            if !names.iter().any(|(goal, name)| key.applies_to(goal, name)) {
                let remedy = match nearest(&key.text, names.iter().map(|(_, name)| *name)) {
                    Some(meant) => format!("did you mean `{meant}`?"),
                    None => "`bootproof list` shows the tests; a new one needs a `command`".into(),
                };
                return refuse("matches no test", remedy);
            }
        }
        Ok(())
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
