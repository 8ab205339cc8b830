//! Reads the limits of the gates, from the built-in `profiles/verifier.toml` or from the user's own profile.

use std::collections::BTreeMap;
use std::num::NonZeroU64;

use serde::{Deserialize, Serialize};

pub(super) const BUILT_IN: &str = include_str!("../../profiles/verifier.toml");
pub(super) const DEFAULT: &str = "embedded";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct LimitProfile {
    pub(super) height: Option<u64>,
    pub(super) max_states: Option<u64>,
    pub(super) max_exponent: Option<Positive>,
    pub(super) budget: Option<Budget>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Budget {
    pub(super) ns_per_unit: NonZeroU64,
    pub(super) period_ns: u64,
    pub(super) utilisation_ns_per_s: u64,
    pub(super) hz: NonZeroU64,
}

/// A limit that is a real number. TOML also allows `nan` and `inf`, which nothing could exceed.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(try_from = "f64")]
pub(crate) struct Positive(pub(super) f64);

impl TryFrom<f64> for Positive {
    type Error = &'static str;

    fn try_from(value: f64) -> Result<Self, Self::Error> {
        (value.is_finite() && value > 0.0).then_some(Self(value)).ok_or("expected a finite number above 0")
    }
}

impl std::str::FromStr for Positive {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().unwrap_or(f64::NAN).try_into()
    }
}

/// A profile with one benchmark's own limits laid over it.
#[derive(Debug, Serialize)]
pub(super) struct Limits {
    pub(super) name: String,
    #[serde(flatten)]
    pub(super) profile: LimitProfile,
    pub(super) heights: BTreeMap<String, u64>,
}

impl Limits {
    pub(super) fn height(&self, shape: &str) -> Option<u64> {
        self.heights.get(shape).copied().or(self.profile.height)
    }
}
