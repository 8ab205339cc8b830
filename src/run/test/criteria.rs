//! The part of a test that its verdict depends on. Evidence keeps it, so that the verdict can be given again.

use serde::{Deserialize, Serialize};

use crate::markers::MarkerSet;
use crate::suite::SuiteTool;
use crate::support::error::Result;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Kind {
    #[default]
    Proof,
    /// A test that is no proof.
    #[serde(rename = "delegated")]
    Script,
    Benchmark,
}

/// What a test's markers have to do with its recipe's own verdict.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum MarkerRole {
    /// They were lifted from the recipe, or there are none. The recipe decides.
    #[default]
    Explains,
    /// Both must pass.
    Adds,
    /// They take the place of the harness, and the rest of the recipe must pass.
    ReplacesHarness,
    /// They take the place of everything after the launch.
    ReplacesChecks,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Criteria {
    pub(crate) kind: Kind,
    /// The marker set's name and text.
    pub(crate) markers: Option<(String, String)>,
    pub(crate) marker_role: MarkerRole,
    /// The recipe's own checks that a marker file takes the place of.
    pub(crate) replaced: Vec<String>,
    /// The hand-written harness that the recipe calls.
    pub(crate) harness: Option<String>,
    /// It is a command from the settings, and no goal of make's.
    pub(crate) is_command: bool,
    /// The tool whose verdict counts, in the place of an exit status.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) tool: Option<SuiteTool>,
    pub(crate) time_limit: TimeLimit,
    /// The recipe takes a timeout for its boot's normal end.
    pub(crate) expects_timeout: bool,
    /// A script that names QEMU must start a machine.
    pub(crate) names_qemu: bool,
    /// Every attempt must pass, as with `--repeat`.
    pub(crate) is_repeated: bool,
    /// Why the settings expect it to fail.
    pub(crate) expected_failure: Option<String>,
}

/// How long a script may take, or a proof's recipe after its boot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct TimeLimit {
    pub(crate) seconds: f64,
    /// It comes from the test's own table in the settings.
    pub(crate) is_its_own: bool,
}

impl Criteria {
    pub(crate) fn marker_set(&self) -> Result<Option<MarkerSet>> {
        self.markers.as_ref().map(|source| marker_set(source, self.kind)).transpose()
    }
}

/// Reads a set as it judges a test of this kind. A script has judged its boots' statuses already.
pub(super) fn marker_set((name, text): &(String, String), kind: Kind) -> Result<MarkerSet> {
    MarkerSet::parse(text, name).map(|set| if kind == Kind::Script { set.into_addition() } else { set })
}
