//! What happens in a run. One stream of these feeds the terminal, the evidence and every report.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::derive::WeakCheck;
use crate::markers::{Case, Judgement, Log, Logs, MarkerSet, Matching};
use crate::outcome::shard::Shard;
use crate::registry::Skipped;
use crate::support::error::Result;

/// Milliseconds since the Unix epoch.
pub(crate) type Moment = u64;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
#[expect(clippy::large_enum_variant, reason = "events are handled one at a time, and never collected")]
pub(crate) enum Event {
    /// Always first.
    Planned(Planned),
    Launching {
        target: String,
        attempt: u32,
        argv: Vec<String>,
    },
    Running {
        target: String,
        attempt: u32,
        pid: u32,
    },
    /// QEMU has ended and its output is drained.
    Exited {
        target: String,
        attempt: u32,
        pid: u32,
        status: u8,
    },
    /// One edge of the graph has ended.
    Edge(Edge),
    /// Exactly one for each planned target.
    Judged(Box<Outcome>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Planned {
    pub(crate) started: Moment,
    pub(crate) jobs: usize,
    /// What this run must judge.
    pub(crate) targets: BTreeMap<String, Kind>,
    /// Every proof and delegated target of the registry, whether selected or not.
    pub(crate) all_targets: Vec<String>,
    pub(crate) registry_sha256: String,
    pub(crate) globs: Vec<String>,
    pub(crate) shard: Option<Shard>,
    pub(crate) overrides: BTreeMap<String, String>,
    pub(crate) matching: Matching,
    /// The selected targets that do not run.
    pub(crate) skipped: BTreeMap<String, Skipped>,
    /// By selected target: its checks that cannot fail, each as `FILE:LINE: what`.
    pub(crate) weaknesses: BTreeMap<String, Vec<WeakCheck>>,
    /// By target: where its verdict is written down, as a file and a line, for annotations.
    pub(crate) locations: BTreeMap<String, (String, usize)>,
    /// For a shard: the digest of each source file that any test of the project names, so that shards can be compared.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) sources: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Kind {
    Proof,
    Delegated,
    Benchmark,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Edge {
    pub(crate) stage: Stage,
    /// The target, or a few words for an edge that serves several.
    pub(crate) label: String,
    pub(crate) started: Moment,
    pub(crate) ended: Moment,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Stage {
    Image,
    Boot,
    Assert,
    Delegated,
    Reduce,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Verdict {
    Passed,
    /// Passed on a retry after a failure.
    Flaky,
    Failed,
    Stalled,
    /// It failed, as the settings said that it would. Only an outcome has this verdict, and never an attempt.
    ExpectedFailure,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub(crate) target: String,
    pub(crate) kind: Kind,
    pub(crate) verdict: Verdict,
    /// Why it failed without a boot, such as a failed image build.
    pub(crate) fault: Option<Fault>,
    /// What make printed: in the last attempt, or in the shared build that failed.
    pub(crate) build_log: Option<PathBuf>,
    /// In order. With `--repeat` any failure decides; otherwise the last attempt does.
    pub(crate) attempts: Vec<Attempt>,
    /// The boot is a saved one.
    pub(crate) reused: bool,
    /// The marker set that judged it: its name, and its text.
    pub(crate) markers: Option<(String, String)>,
    /// The hand-written harness that judged it.
    pub(crate) harness: Option<String>,
    pub(crate) qemu: Option<Program>,
    pub(crate) argv: Vec<String>,
    pub(crate) accelerator: Option<String>,
    /// The SHA-256 of each file that the boot read, by the name that the launch gives it.
    pub(crate) inputs: BTreeMap<String, String>,
    pub(crate) probed: BTreeMap<String, String>,
    /// Further files to keep with the evidence, such as a benchmark's table, figures and `.svg` plot.
    pub(crate) artifacts: Vec<PathBuf>,
    /// Lines worth showing whatever the verdict, such as why the boot cannot be reused.
    pub(crate) notes: Vec<String>,
    /// The logs and reports that the test wrote in its view.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) exports: Vec<PathBuf>,
    /// The recipe's own checks that a marker file took the place of.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) replaced: Vec<String>,
    /// Why the settings expect it to fail.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) expected_failure: Option<String>,
    /// The markers were lifted from the recipe, so they only explain what the recipe decides.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) markers_are_lifted: bool,
}

impl Outcome {
    /// With nothing known about it yet.
    pub(crate) fn failed(target: &str, kind: Kind, fault: Option<Fault>) -> Self {
        Self {
            target: target.to_owned(),
            kind,
            verdict: Verdict::Failed,
            fault,
            build_log: None,
            attempts: Vec::new(),
            reused: false,
            markers: None,
            harness: None,
            qemu: None,
            argv: Vec::new(),
            accelerator: None,
            inputs: BTreeMap::new(),
            probed: BTreeMap::new(),
            artifacts: Vec::new(),
            notes: Vec::new(),
            exports: Vec::new(),
            replaced: Vec::new(),
            markers_are_lifted: false,
            expected_failure: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Program {
    pub(crate) path: PathBuf,
    pub(crate) sha256: String,
    pub(crate) version: String,
}

/// One boot, or one run of a delegated target or host benchmark (whose output is `kernel_log`).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Attempt {
    pub(crate) verdict: Verdict,
    pub(crate) started: Moment,
    pub(crate) ended: Moment,
    pub(crate) host: String,
    /// `None` if it never started.
    pub(crate) status: Option<u8>,
    pub(crate) ending: Ending,
    /// Absolute paths; each is `None` where that log does not exist.
    pub(crate) kernel_log: Option<PathBuf>,
    pub(crate) terminal_log: Option<PathBuf>,
    pub(crate) stderr: Option<PathBuf>,
    /// A failure that was decided without the markers.
    pub(crate) fault: Option<Fault>,
    pub(crate) judgement: Option<Judgement>,
    /// The status of make, or of the command that stands for it. `None` if that was ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) recipe_status: Option<u8>,
    /// Each start of QEMU, in order. Probes such as `-version` are not among them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) boots: Vec<Boot>,
    /// The kernel logs of a delegated target's boots as one, where markers read them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) joined_log: Option<PathBuf>,
    /// Recorded only where the markers read them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) screen_log: Option<PathBuf>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) machine_log: Option<PathBuf>,
    /// What casts doubt on a pass, such as a guest that reset itself.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) warnings: Vec<String>,
}

impl Attempt {
    /// One of the logs that markers read.
    pub(crate) fn log(&self, log: Log) -> Option<&Path> {
        match log {
            Log::Kernel => self.joined_log.as_deref().or(self.kernel_log.as_deref()),
            Log::Terminal => self.terminal_log.as_deref(),
            Log::Screen => self.screen_log.as_deref(),
            Log::Machine => self.machine_log.as_deref(),
            _ => None,
        }
    }

    pub(crate) fn logs(&self) -> Logs {
        Logs::from_fn(|log| self.log(log).map(Path::to_owned))
    }

    pub(crate) fn cases(&self) -> &[Case] {
        self.judgement.as_ref().map_or(&[], |judgement| &judgement.cases)
    }
}

/// Reads a set as it judges a target of this kind. A delegated test's own command has judged its status already.
pub(crate) fn marker_set((name, text): &(String, String), kind: Kind) -> Result<MarkerSet> {
    MarkerSet::parse(text, name).map(|set| if kind == Kind::Delegated { set.into_addition() } else { set })
}

/// One start of QEMU, as the stand-in saw it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Boot {
    pub(crate) argv: Vec<String>,
    /// As a shell would give it.
    pub(crate) status: Option<u8>,
    /// QEMU built the machine. Of a program that has no monitor, this is taken for granted unless it failed mutely.
    pub(crate) started: bool,
    /// One line for each `reset`, `shutdown CAUSE` and `panic` that the monitor told of.
    pub(crate) machine: Vec<String>,
    pub(crate) kernel_log: Option<PathBuf>,
    pub(crate) terminal_log: Option<PathBuf>,
    pub(crate) stderr: Option<PathBuf>,
}

impl Boot {
    pub(crate) fn logs_mut(&mut self) -> [(&'static str, &mut Option<PathBuf>); 3] {
        [("kernel", &mut self.kernel_log), ("terminal", &mut self.terminal_log), ("stderr", &mut self.stderr)]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Ending {
    #[default]
    Exited,
    TimedOut,
    /// `stop-after` ended it once everything required had appeared.
    StoppedEarly,
    /// A forbidden line ended it.
    FailedEarly,
    /// Every processor had halted with its interrupts off, and the boot could no longer pass.
    Halted,
    LogCap,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Fault {
    pub(crate) cause: Cause,
    /// One line.
    pub(crate) summary: String,
    /// The raw text that shows it: QEMU's stderr, the end of make's output, a harness's output.
    pub(crate) detail: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Cause {
    ImageBuild,
    /// The launch could not be resolved or started.
    Launch,
    QemuError,
    Killed,
    /// A log was cut, by its cap or by a full disk.
    LogCap,
    Harness,
    /// A recipe, a delegated target or a host benchmark failed or timed out.
    Command,
    /// The test passed without starting the machine that it is meant to.
    NoBoot,
    /// A benchmark's guest crashed or hung.
    Crash,
    /// It passed, though the settings expect it to fail.
    UnexpectedPass,
    Gate,
    /// Ninja ended without judging it.
    Unfinished,
}

impl Outcome {
    /// Whether the guest itself failed, which is all that `expect_failure` may excuse.
    pub(crate) fn is_excusable(&self) -> bool {
        let is_the_guests = |attempt: &Attempt| {
            let cause = attempt.fault.as_ref().map(|fault| fault.cause);
            matches!(cause, None | Some(Cause::Command | Cause::Harness | Cause::Crash))
                && attempt.boots.last().is_some_and(|boot| boot.started)
        };
        self.fault.is_none() && !self.attempts.is_empty() && self.attempts.iter().all(is_the_guests)
    }
}
