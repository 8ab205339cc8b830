//! One test, as the edge that runs it is told of it.

use super::criteria::{self, Criteria, Kind, MarkerRole, TimeLimit};
use super::layout::Graph;
use super::placement::{Guard, Placement};
use crate::derive::plan::RunHints;
use crate::host::view::{Isolation, Tree};
use crate::markers::{MarkerSet, Matching};
use crate::project::Overrides;
use crate::registry::{Proof, Registry};
use crate::suite::ToolCall;
use crate::support::error::Result;
use crate::support::folders::read_json;
use serde::{Deserialize, Serialize};
use std::num::NonZero;
use std::path::PathBuf;

/// The flags that decide how often and how long a proof boots.
#[derive(Clone, Debug, Default, Serialize, Deserialize, clap::Args)]
pub(crate) struct Policy {
    /// Boot every proof, even where a saved boot could be reused
    #[arg(long)]
    pub(crate) fresh: bool,
    /// Try a failed proof up to N more times; a pass after a failure is flaky
    #[arg(long, value_name = "N", default_value_t)]
    pub(crate) retries: u32,
    /// Boot each proof N times; any failure fails it
    #[arg(long, value_name = "N", conflicts_with = "retries", value_parser = clap::value_parser!(u32).range(1..))]
    pub(crate) repeat: Option<u32>,
    /// Multiply every timeout by X, for a slow host
    #[arg(long, value_name = "X", value_parser = positive)]
    pub(crate) timeout_scale: Option<f64>,
    /// End each boot that accepts status 124 this long after everything required has appeared
    #[arg(long, value_name = "SECONDS", value_parser = not_negative)]
    pub(crate) stop_after: Option<f64>,
    /// Start each boot through this command, such as 'srun -N1 -n1', on a shared filesystem
    #[arg(long, value_name = "COMMAND", value_parser = command_line)]
    pub(crate) launcher: Option<String>,
    /// Let make run N steps of the shared builds at a time [default: 1]
    #[arg(long, value_name = "N")]
    pub(crate) build_jobs: Option<NonZero<usize>>,
    /// Keep passing boots in this folder too, and reuse those that other checkouts have put there
    #[arg(long, value_name = "DIR")]
    pub(crate) cache: Option<PathBuf>,
    /// `record` is watching the boot, which therefore ends once the guest has gone quiet.
    #[arg(skip)]
    pub(crate) records: bool,
    /// `exec` or `record` wants a guest that really runs, though it may go on from a checkpoint.
    #[arg(skip)]
    pub(crate) asks: bool,
    /// `--coverage` wants the code that each boot runs.
    #[arg(skip)]
    pub(crate) covers: bool,
}

fn not_negative(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|number: &f64| number.is_finite() && *number >= 0.0)
        .ok_or("write a number such as 0.5")
}

pub(crate) fn positive(text: &str) -> Result<f64, &'static str> {
    not_negative(text).ok().filter(|number| *number > 0.0).ok_or("write a number above 0, such as 2.5")
}

fn command_line(text: &str) -> Result<String, &'static str> {
    let words = shlex::split(text).filter(|words| !words.is_empty());
    words.map(|_| text.to_owned()).ok_or("write a command and its arguments, with every quote closed")
}

impl Policy {
    pub(crate) fn scaled(&self, seconds: f64) -> f64 {
        seconds * self.timeout_scale.unwrap_or(1.0)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Setup {
    /// Milliseconds since the epoch. It tells this run's builds from those of another.
    pub(crate) started: u64,
    pub(crate) tree: Tree,
    /// The makefiles that this run has generated, with its own variables.
    pub(crate) generated: Vec<String>,
    /// The host has Landlock.
    pub(crate) can_fence: bool,
    /// The `timeout` on the `PATH`, if it can be told that its time is up.
    pub(crate) timeout_program: Option<PathBuf>,
    pub(crate) makefiles: Vec<PathBuf>,
    pub(crate) variables: Overrides,
    /// The most tests that run at once.
    pub(crate) jobs: usize,
    /// How many there are to fill, in a run that has no `-j`.
    pub(crate) processors: Option<usize>,
    /// The `-j` of the shared builds.
    pub(crate) build_jobs: usize,
    pub(crate) policy: Policy,
    pub(crate) matching: Matching,
    pub(crate) stall_retries: u32,
    /// Seconds, for script tests and host benchmarks.
    pub(crate) command_timeout: u32,
    pub(crate) max_log_bytes: u64,
    /// The best that the host of the planner offers.
    pub(crate) isolation: Isolation,
    /// `run` reads the events and does the printing. Under plain Ninja an edge prints its own failure.
    pub(crate) observed: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Job {
    pub(crate) target: String,
    pub(crate) kind: Kind,
    pub(crate) work: Work,
    /// The marker set's name and text, read once so that the same set steers and judges a boot.
    pub(crate) markers: Option<(String, String)>,
    pub(crate) marker_role: MarkerRole,
    /// How a benchmark is reduced.
    pub(crate) bench: Option<crate::bench::BenchSettings>,
    pub(crate) hints: RunHints,
    /// The numbers of the segments that it shares, in its order.
    pub(crate) segments: Vec<usize>,
    /// From `[targets]`.
    pub(crate) retries: u32,
    /// From `[targets]`: the globs of the files that go into the evidence.
    pub(crate) keep: Vec<String>,
    /// From `[targets]`: the guest's ELF files.
    pub(crate) symbols: Vec<String>,
    /// Seconds, from `[targets]`.
    pub(crate) timeout: Option<f64>,
    /// From `[targets]`: it runs in the project itself, with nothing beside it.
    pub(crate) alone: bool,
    /// From `[targets]`: why it is expected to fail.
    pub(crate) expected_failure: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Work {
    /// A goal of make's that boots once. The registry holds its entry alone.
    Boot(Box<Registry>),
    /// Any other goal of make's.
    Make,
    /// A command from the settings.
    Shell(String),
    /// A test that ctest or Meson runs and judges.
    Tool(Box<ToolCall>),
}

impl Setup {
    /// `wants_tracing` says that Landlock would most likely fail the work, and leave the cause unknown.
    pub(crate) fn placement(&self, isolation: Isolation, wants_tracing: bool) -> Placement {
        match isolation {
            Isolation::Copy if wants_tracing || self.tree.names_its_path || !self.can_fence => {
                Placement::copy(Guard::Trace)
            }
            Isolation::Copy => Placement::copy(Guard::Fence),
            _ => Placement { isolation, guard: Guard::None },
        }
    }
}

impl Job {
    /// The registry's entry, for a proof or a benchmark that boots.
    pub(crate) fn proof(&self) -> Option<&Proof> {
        match &self.work {
            Work::Boot(registry) => registry.boot(&self.target),
            Work::Make | Work::Shell(_) | Work::Tool(_) => None,
        }
    }

    pub(crate) fn tool_call(&self) -> Option<&ToolCall> {
        if let Work::Tool(call) = &self.work { Some(call) } else { None }
    }

    pub(crate) fn runs_in_place(&self) -> bool {
        self.alone || (self.kind == Kind::Benchmark && self.proof().is_none())
    }

    /// How it is kept apart, on a host that offers `best`. A build folder works only at its own path.
    pub(crate) fn isolation(&self, best: Isolation) -> Isolation {
        if self.runs_in_place() || (self.tool_call().is_some() && !best.has_namespaces()) {
            Isolation::InPlace
        } else {
            best
        }
    }

    /// Whether it must have nothing beside it: it is timed, or could collide with another test.
    pub(crate) fn runs_alone(&self, isolation: Isolation) -> bool {
        match isolation {
            _ if self.kind == Kind::Benchmark || self.tool_call().is_some_and(|call| call.is_serial) => true,
            Isolation::InPlace => true,
            Isolation::Copy => self.proof().is_none() || self.hints.touches_the_host,
            Isolation::Overlay | Isolation::MountedCopy => {
                self.proof().is_none() && self.hints.uses_a_shared_place
            }
        }
    }
}

/// A job, as the edge that does it sees it.
pub(crate) struct Test {
    pub(crate) graph: Graph,
    pub(crate) setup: Setup,
    pub(crate) slug: String,
    pub(crate) job: Job,
}

impl Test {
    pub(crate) fn load(graph: &Graph, slug: &str) -> Result<Self> {
        let job = read_json(&graph.job_folder(slug).join("job.json"))?;
        Ok(Self { graph: graph.clone(), setup: read_json(&graph.setup_file())?, slug: slug.to_owned(), job })
    }

    /// Where it runs unless it shows that it needs another place.
    pub(crate) fn placement(&self) -> Placement {
        self.setup.placement(self.job.isolation(self.setup.isolation), self.wants_tracing())
    }

    /// A fence around a project in `/tmp` keeps new files out of `/tmp` itself.
    pub(crate) fn wants_tracing(&self) -> bool {
        let hints = &self.job.hints;
        hints.is_tied_to_its_path || (hints.names_tmp && self.graph.project.starts_with("/tmp"))
    }

    /// The generated makefiles that its own make must generate again, since its variables may reach their recipes.
    pub(crate) fn makefiles_to_generate(&self) -> &[String] {
        if self.job.hints.variables.is_empty() { &[] } else { &self.setup.generated }
    }

    /// Holds what the test wrote in its last run.
    pub(crate) fn files_folder(&self) -> PathBuf {
        self.graph.work_folder().join("files").join(&self.slug)
    }

    /// In the job's folder.
    pub(crate) fn file(&self, name: &str) -> PathBuf {
        self.graph.job_folder(&self.slug).join(name)
    }

    pub(crate) fn marker_set(&self) -> Result<Option<MarkerSet>> {
        self.job.markers.as_ref().map(|source| criteria::marker_set(source, self.job.kind)).transpose()
    }

    /// The part of it that the judge reads.
    pub(crate) fn criteria(&self) -> Criteria {
        let job = &self.job;
        let replaces = matches!(job.marker_role, MarkerRole::ReplacesChecks | MarkerRole::ReplacesHarness);
        Criteria {
            kind: job.kind,
            markers: job.markers.clone(),
            marker_role: job.marker_role,
            replaced: if replaces { job.hints.checks.clone() } else { Vec::new() },
            harness: self.harness().map(str::to_owned),
            is_command: matches!(job.work, Work::Shell(_)),
            tool: job.tool_call().map(|call| call.folder.tool),
            time_limit: TimeLimit { seconds: self.command_timeout(), is_its_own: job.timeout.is_some() },
            expects_timeout: job.hints.expects_timeout,
            names_qemu: job.hints.names_qemu && !job.hints.only_looks_for_qemu,
            is_repeated: self.setup.policy.repeat.is_some(),
            expected_failure: job.expected_failure.clone(),
        }
    }

    /// Every `VAR=value` of this test: those of its matrix win over those of the command.
    pub(crate) fn variables(&self) -> Overrides {
        self.setup.variables.clone().into_iter().chain(self.job.hints.variables.clone()).collect()
    }

    /// The hand-written harness, where the recipe's call of it is real.
    pub(crate) fn harness(&self) -> Option<&str> {
        self.job.proof().filter(|_| self.job.markers.is_none())?.harness.as_deref()
    }

    /// Seconds for a test that is no proof, and for what a proof's recipe does after its boot.
    pub(crate) fn command_timeout(&self) -> f64 {
        // ctest's and Meson's own timeouts must come first.
        let usual =
            f64::from(self.setup.command_timeout) + self.job.tool_call().map_or(0.0, ToolCall::allowance);
        self.setup.policy.scaled(self.job.timeout.unwrap_or(usual))
    }
}
