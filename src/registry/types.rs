//! The registry as it is stored. The doc comments become the descriptions in its JSON Schema.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Text in make's syntax: `$(NAME)` and `$(function …)` are evaluated, and `$$` is a dollar sign.
pub(crate) type Expression = String;

/// The proofs of one Makefile.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Registry {
    /// The version of this format.
    pub(crate) schema: u32,
    /// The variables that the environment may set.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) environment: Vec<String>,
    /// The variables that were used up in deriving the registry: to set one, derive it again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) folded: Vec<String>,
    /// Expressions that are the same on every host.
    #[serde(default)]
    pub(crate) variables: BTreeMap<String, Expression>,
    /// Expressions that a runner evaluates on the host that boots.
    #[serde(default)]
    pub(crate) host_probed: BTreeMap<String, Expression>,
    /// Probes that had to be run to derive the registry, with the answers that they gave.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) assumed: BTreeMap<Expression, String>,
    /// Named lists of arguments. Each entry is evaluated, then split into words as a shell would.
    #[serde(default)]
    pub(crate) profiles: BTreeMap<String, Vec<Expression>>,
    /// By target.
    #[serde(default)]
    pub(crate) proofs: BTreeMap<String, Proof>,
    /// Boots that are measured, by target.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) benchmarks: BTreeMap<String, Proof>,
    /// The other targets that start QEMU.
    #[serde(default)]
    pub(crate) skipped: BTreeMap<String, Skipped>,
}

/// A target that boots QEMU once.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Proof {
    /// The goal that make is given, for a scenario or a member of a matrix. Needs schema 2.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) target: Option<String>,
    /// The `VAR=value`s that make is given with it, which the other keys have taken in already. Needs schema 2.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) variables: BTreeMap<String, String>,
    /// The source that describes the image.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) manifest: Option<String>,
    /// The boot medium; `{iso}` in the arguments.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) iso: Option<Expression>,
    /// The entry of `profiles` that `{profile}` stands for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) profile: Option<String>,
    /// After this long the boot is ended, with status 124.
    pub(crate) timeout: Timeout,
    /// The recipe's own timeout (0 for none), where the marker set or the default takes its place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) recipe_timeout: Option<Timeout>,
    /// The script that the recipe calls with `assert`. It decides the verdict unless there are markers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) harness: Option<String>,
    /// The marker file that decides the verdict.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) markers: Option<String>,
    /// The lines of the marker set that was lifted from the recipe's own checks.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) inline_markers: Vec<String>,
    /// The accepted exit statuses. Absent where any is accepted, or a harness decides.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) statuses: Option<Vec<u8>>,
    /// The variables whose values differ in this target's scope.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) overrides: BTreeMap<String, Expression>,
    /// What make builds first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) prerequisites: Vec<Expression>,
    /// The scripts that run before the launch, each in its own shell. A leading `-` ignores a failure.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) setup: Vec<Expression>,
    /// The shell and flags for `setup` and `stdin`, where they are not `/bin/sh -c`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) shell: Vec<String>,
    /// The calls of make that lead from this target to the one that boots.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) reenters: Vec<Reentry>,
    /// The folder that QEMU starts in, relative to the Makefile's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) directory: Option<Expression>,
    /// What the recipe adds to QEMU's environment.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) env: BTreeMap<String, Expression>,
    /// A script whose output is QEMU's standard input.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) stdin: Option<Expression>,
    /// The binary, evaluated and split like an argument.
    pub(crate) qemu: Expression,
    /// The arguments in order. Each entry is evaluated, then split into words as a shell would.
    pub(crate) args: Vec<Expression>,
    /// Where the kernel log appears. Absent where the launch has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) kernel_log: Option<LogSource>,
    /// Where the terminal log appears. Absent where the launch has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) terminal_log: Option<LogSource>,
    /// The fixed ports, sockets and devices that the launch binds, as far as no probe hides them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) locks: Vec<String>,
}

/// Seconds, or an expression that gives a duration as `timeout` reads it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub(crate) enum Timeout {
    Whole(u64),
    Fractional(f64),
    Probed(Expression),
}

/// `$(MAKE) TARGET VAR=value…` as the last step of a recipe.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Reentry {
    pub(crate) target: String,
    /// The `VAR=value` arguments.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) variables: BTreeMap<String, Expression>,
    /// The environment prefixes.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) env: BTreeMap<String, Expression>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) prerequisites: Vec<Expression>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) setup: Vec<Expression>,
}

/// One of QEMU's output streams, or a file that it writes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum LogSource {
    Stdout,
    Stderr,
    StdoutAndStderr,
    /// As the arguments spell it.
    File(Expression),
}

/// A target that starts QEMU and is no proof.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Skipped {
    pub(crate) reason: Reason,
    pub(crate) detail: String,
    /// What would turn it into a proof.
    pub(crate) remedy: String,
    /// It is named like a test, so a run has make run it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) delegated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Reason {
    MultiBoot,
    NoAssertion,
    CustomAssertion,
    Background,
    Unsupported,
    /// Only a plan has these: a test that is no goal of make's, one that the settings skip, and one that ctest does.
    #[schemars(skip)]
    Command,
    #[schemars(skip)]
    Setting,
    #[schemars(skip)]
    Disabled,
}

impl Default for Timeout {
    fn default() -> Self {
        Self::Whole(60)
    }
}

impl std::fmt::Display for Reason {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}
