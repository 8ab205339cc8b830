//! `[targets."GLOB"]` in the settings.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use globset::{Glob, GlobMatcher};
use serde::Deserialize;

use crate::template::Overrides;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct TargetSettings {
    /// Makes a test that no Makefile has. The table's key is then its name.
    pub(crate) command: Option<NonBlank>,
    pub(crate) timeout: Option<Seconds>,
    pub(crate) alone: Option<bool>,
    /// Why it does not run.
    pub(crate) skip: Option<String>,
    pub(crate) matrix: Option<Matrix>,
    /// Why it is known to fail.
    pub(crate) expect_failure: Option<NonBlank>,
    /// How many more times a failure is tried, where `--retries` gives fewer.
    pub(crate) retries: Option<u32>,
    /// The tests that this goal lists do not depend on each other.
    pub(crate) split: Option<bool>,
    /// The files of a test's that go into the evidence too.
    pub(crate) keep: Option<Vec<FileGlob>>,
    /// The guest's ELF files, in the place of those that would be found.
    pub(crate) symbols: Option<Vec<FileGlob>>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct FileGlob(pub(crate) String);

impl TryFrom<String> for FileGlob {
    type Error = globset::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Glob::new(&text).map(|_| Self(text.trim_start_matches("./").to_owned()))
    }
}

/// The most tests that one matrix may stand for.
const LARGEST_MATRIX: usize = 256;

/// For each variable, the values that it takes in turn.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "BTreeMap<String, Vec<toml::Value>>")]
pub(crate) struct Matrix(BTreeMap<String, Vec<String>>);

impl TryFrom<BTreeMap<String, Vec<toml::Value>>> for Matrix {
    type Error = String;

    fn try_from(table: BTreeMap<String, Vec<toml::Value>>) -> Result<Self, String> {
        let size = table.values().try_fold(1_usize, |size, values| size.checked_mul(values.len()));
        if size.is_none_or(|size| size > LARGEST_MATRIX) {
            return Err(format!(
                "this matrix is past the limit of {LARGEST_MATRIX} members; give it fewer values"
            ));
        }
        let column = |(name, values): (String, Vec<toml::Value>)| {
            let text = |value: toml::Value| match value {
                toml::Value::String(text) if !text.contains(['\n', '\0']) => Some(text),
                toml::Value::Integer(number) => Some(number.to_string()),
                _ => None,
            };
            let texts = values.into_iter().map(text).collect::<Option<Vec<_>>>();
            let texts =
                texts.filter(|texts| !texts.is_empty() && BTreeSet::from_iter(texts).len() == texts.len());
            if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c)) {
                return Err(format!("{name:?} is not the name of a variable"));
            }
            Ok((
                name.clone(),
                texts.ok_or(format!("give {name} a list of different values, such as [\"1\", \"3\"]"))?,
            ))
        };
        table.into_iter().map(column).collect::<Result<_, _>>().map(Self)
    }
}

impl Matrix {
    /// Every combination. The empty matrix has one, which sets nothing.
    pub(crate) fn members(&self) -> Vec<Overrides> {
        self.0.iter().fold(vec![Overrides::new()], |members, (name, values)| {
            let with = |member: &Overrides, value: &String| {
                member.clone().into_iter().chain([(name.clone(), value.clone())]).collect()
            };
            members.iter().flat_map(|member| values.iter().map(move |value| with(member, value))).collect()
        })
    }
}

/// Text that is not blank.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct NonBlank(pub(crate) String);

impl TryFrom<String> for NonBlank {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if text.trim().is_empty() { Err("this must not be empty") } else { Ok(Self(text)) }
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "f64")]
pub(crate) struct Seconds(pub(crate) f64);

impl TryFrom<f64> for Seconds {
    type Error = &'static str;

    fn try_from(seconds: f64) -> Result<Self, Self::Error> {
        if seconds.is_finite() && seconds > 0.0 {
            Ok(Self(seconds))
        } else {
            Err("write a number of seconds above 0")
        }
    }
}

/// A table's key. Keys sort from the vaguest to the most exact, so that an exact name has the last word.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct TargetKey {
    pub(super) text: String,
    matcher: GlobMatcher,
}

impl TryFrom<String> for TargetKey {
    type Error = globset::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Ok(Self { matcher: Glob::new(&text)?.compile_matcher(), text })
    }
}

impl TargetKey {
    pub(super) fn is_name(&self) -> bool {
        !self.text.contains(['*', '?', '[', '{'])
    }

    fn matches(&self, name: &str) -> bool {
        self.text == name || self.matcher.is_match(name)
    }

    /// A member of a matrix is also known by its name without the values, and a scenario by its goal's.
    pub(super) fn applies_to(&self, goal: &str, name: &str) -> bool {
        let without_values =
            name.get(goal.len()..).and_then(|rest| rest.find('@')).map(|at| &name[..goal.len() + at]);
        [goal, name].into_iter().chain(without_values).any(|name| self.matches(name))
    }
}

impl Ord for TargetKey {
    fn cmp(&self, other: &Self) -> Ordering {
        let rank = |key: &Self| (key.is_name(), key.text.len());
        rank(self).cmp(&rank(other)).then_with(|| self.text.cmp(&other.text))
    }
}

impl PartialOrd for TargetKey {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for TargetKey {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for TargetKey {}
