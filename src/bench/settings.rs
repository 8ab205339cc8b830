//! Reads the `[bench]` table of `bootproof.toml`.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::path::PathBuf;

use serde::{Deserialize, Deserializer, Serialize, de};

use super::pattern::{CostPattern, VersionPattern};
use super::profile::{BUILT_IN, DEFAULT, LimitProfile, Limits, Positive};
use crate::support::error::{Error, Result, nearest};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct BenchSettings {
    /// These values apply to every key that a benchmark does not set itself.
    #[serde(deserialize_with = "shared_keys")]
    pub(crate) defaults: Benchmark,
    /// Each benchmark's own keys, by its Makefile target or by the name of its host command.
    pub(crate) targets: BTreeMap<String, Benchmark>,
    pub(super) profiles: BTreeMap<String, LimitProfile>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Benchmark {
    /// A shell command to measure in place of a boot.
    pub(super) command: Option<String>,
    pub(crate) profile: Option<String>,
    pub(crate) height: Option<u64>,
    /// A height for each shape, which takes the place of `height`.
    pub(crate) heights: Option<BTreeMap<String, u64>>,
    pub(super) max_exponent: Option<Positive>,
    pub(crate) pattern: Option<CostPattern>,
    /// For each shape, the sizes that the log must hold.
    pub(super) sizes: Option<BTreeMap<String, Vec<u64>>>,
    pub(super) attachments: Option<Vec<Attachment>>,
    pub(crate) baseline: Option<PathBuf>,
    /// This pattern finds the verifier's version in the log. A baseline only applies to the version that it was
    /// written for.
    pub(super) version_pattern: Option<VersionPattern>,
    /// The gates that break if the log gives them nothing to judge.
    pub(super) require: Option<Vec<Gate>>,
}

/// One limit that a benchmark is held to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Gate {
    Log,
    Loads,
    SelfTests,
    Sizes,
    States,
    Wcet,
    Admission,
    Growth,
    Baseline,
}

/// Copies of one program on a periodic hook.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Attachment {
    pub(super) shape: String,
    pub(super) n: u64,
    pub(super) hz: Option<NonZeroU64>,
    pub(super) count: Option<NonZeroU64>,
}

fn shared_keys<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Benchmark, D::Error> {
    let defaults = Benchmark::deserialize(deserializer)?;
    if defaults.command.is_some() || defaults.baseline.is_some() {
        return Err(de::Error::custom(
            "a command or a baseline belongs to one benchmark: move it to [bench.targets.NAME]",
        ));
    }
    Ok(defaults)
}

impl BenchSettings {
    /// Gives the name and the shell command of each benchmark that runs on the host.
    pub(crate) fn commands(&self) -> BTreeMap<String, String> {
        self.targets.iter().filter_map(|(name, own)| Some((name.clone(), own.command.clone()?))).collect()
    }

    /// Gives the benchmark's own keys, with the defaults filled in.
    pub(crate) fn benchmark(&self, name: &str) -> Benchmark {
        let own = self.targets.get(name).cloned().unwrap_or_default();
        let defaults = self.defaults.clone();
        Benchmark {
            profile: own.profile.or(defaults.profile),
            height: own.height.or(defaults.height),
            heights: own.heights.or(defaults.heights),
            max_exponent: own.max_exponent.or(defaults.max_exponent),
            pattern: own.pattern.or(defaults.pattern),
            sizes: own.sizes.or(defaults.sizes),
            attachments: own.attachments.or(defaults.attachments),
            version_pattern: own.version_pattern.or(defaults.version_pattern),
            require: own.require.or(defaults.require),
            ..own
        }
    }

    pub(super) fn profile(&self, benchmark: &Benchmark) -> Result<Limits> {
        let mut profiles: BTreeMap<String, LimitProfile> =
            toml::from_str(BUILT_IN).expect("the built-in profiles are valid");
        profiles.extend(self.profiles.clone());
        let name = benchmark.profile.as_deref().unwrap_or(DEFAULT);
        let Some(mut profile) = profiles.remove(name) else {
            let known = profiles.into_keys().collect::<Vec<_>>().join(", ");
            return Err(Error::new(format!("there is no verifier profile `{name}`"))
                .remedy(format!("use one of {known}, or add [bench.profiles.{name}] to bootproof.toml")));
        };
        profile.height = benchmark.height.or(profile.height);
        profile.max_exponent = benchmark.max_exponent.or(profile.max_exponent);
        Ok(Limits { name: name.to_owned(), profile, heights: benchmark.heights.clone().unwrap_or_default() })
    }

    /// Refuses settings that no benchmark would use, because a misspelt name would silently drop its gates.
    /// `booted` lists the Makefile's benchmarks.
    pub(crate) fn check_against(&self, booted: &[&str]) -> Result<()> {
        self.profile(&self.defaults)?;
        for (name, own) in &self.targets {
            self.profile(own)?;
            match (booted.contains(&name.as_str()), &own.command) {
                (true, Some(_)) => {
                    return Err(Error::new(format!("`{name}` is both a Makefile target and a host command"))
                        .remedy("rename it under [bench.targets] in bootproof.toml"));
                }
                (false, None) => {
                    let remedy = match nearest(name, booted.iter().copied()) {
                        Some(meant) => format!("did you mean `{meant}`?"),
                        None => format!("give it a `command`, or see `bootproof explain {name}`"),
                    };
                    return Err(Error::new(format!(
                        "bootproof.toml has settings for `{name}`, which is not a benchmark"
                    ))
                    .remedy(remedy));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

impl Benchmark {
    /// Sets the baseline aside, for a run that is to replace it.
    pub(crate) fn take_baseline(&mut self) -> Option<PathBuf> {
        self.require.iter_mut().for_each(|gates| gates.retain(|gate| *gate != Gate::Baseline));
        self.baseline.take()
    }
}
