//! Chooses the targets of a run.

use std::collections::{BTreeMap, BTreeSet};

use crate::derive::plan::Plan;
use crate::project::Project;
use crate::registry::{self, Skipped};
use crate::run::test::Graph;
use crate::run::test::Kind;
use crate::run::test::Shard;
use crate::support::error::{Error, Exit, Result};
use crate::support::folders::read_json;
use crate::support::text::printable;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Wanted {
    /// With the script tests.
    Proofs,
    Benchmarks,
}

/// The flags that narrow a selection.
#[derive(Clone, Default, clap::Args)]
pub(crate) struct Filters {
    /// Run only part I of N, counted from 1
    #[arg(long, value_name = "I/N")]
    pub(crate) shard: Option<Shard>,
    /// Run only what did not pass when it last ran
    #[arg(long)]
    failed: bool,
    /// Leave out the targets that match GLOB; may be given more than once
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
}

pub(crate) struct Selection {
    /// They select the targets of all shards together.
    pub(crate) globs: Vec<String>,
    pub(crate) targets: BTreeMap<String, Kind>,
    /// The selected targets that do not run.
    pub(crate) skipped: BTreeMap<String, Skipped>,
    /// What could have been selected.
    pub(crate) all_targets: Vec<String>,
}

/// Every target of the wanted sort that can run.
pub(super) fn runnable(project: &Project, plan: &Plan, wanted: Wanted) -> BTreeMap<String, Kind> {
    let (registry, settings) = (&plan.registry, &project.settings);
    let mut targets: BTreeMap<String, Kind> = match wanted {
        Wanted::Benchmarks => {
            let names = settings.bench.commands().into_keys().chain(registry.benchmarks.keys().cloned());
            names.map(|name| (name, Kind::Benchmark)).collect()
        }
        Wanted::Proofs => {
            // `test-bench` is named like a benchmark, but that must not take it out of the tests.
            let tests = registry.benchmarks.keys().filter(|name| settings.tests.matches(name));
            let proofs = registry.proofs.keys().chain(tests).map(|name| (name.clone(), Kind::Proof));
            plan.delegated.keys().map(|name| (name.clone(), Kind::Script)).chain(proofs).collect()
        }
    };
    targets.retain(|name, _| !plan.skipped.contains_key(name));
    targets
}

impl Filters {
    /// With `--failed`, the targets that did not pass when they last ran.
    pub(crate) fn failures(&self, graph: &Graph) -> Option<Vec<String>> {
        self.failed.then(|| read_json(&graph.failures_file()).unwrap_or_default())
    }
}

impl Selection {
    /// Fails unless each glob selects something that runs.
    pub(crate) fn new(
        project: &Project,
        plan: &Plan,
        graph: &Graph,
        wanted: Wanted,
        filters: &Filters,
    ) -> Result<Self> {
        let mut globs = plan.globs.clone();
        let other = if wanted == Wanted::Proofs { Wanted::Benchmarks } else { Wanted::Proofs };
        let [all, others] = [wanted, other].map(|wanted| runnable(project, plan, wanted));
        let skipped = &plan.skipped;
        let names: BTreeSet<_> =
            all.keys().chain(others.keys()).chain(skipped.keys()).map(String::as_str).collect();
        let names = Vec::from_iter(names);
        let mut assignments = project.overrides.iter().map(|(name, value)| format!("{name}={value}"));
        if let Some(name) = assignments.find(|assignment| all.contains_key(assignment)) {
            return Err(Error::new(format!("`{name}` is a test's name, but it reads as a variable"))
                .remedy(format!("to select the test, write '{}'", name.replace('=', "?"))));
        }
        for glob in globs.chunks(1).chain(globs.is_empty().then_some(&globs[..])) {
            let selected = registry::select(&names, glob)?;
            if !selected.iter().any(|name| all.contains_key(*name)) {
                return Err(nothing_to_run(project, wanted, glob.first(), &selected, skipped));
            }
        }
        let mut selected = registry::select(&names, &globs)?;
        if !filters.exclude.is_empty() {
            let excluded = BTreeSet::from_iter(registry::select(&names, &filters.exclude)?);
            selected.retain(|name| !excluded.contains(name));
        }
        // A host knows only the failures of its own shard, so those must not be dealt out again.
        let shard = filters.shard.unwrap_or(Shard { index: 1, count: 1 });
        let dealt = BTreeSet::from_iter(
            shard.select(selected.iter().copied().filter(|name| all.contains_key(*name))),
        );
        if let Some(failed) = filters.failures(graph) {
            selected.retain(|name| failed.iter().any(|failure| failure == name));
        }
        if filters.failed || !filters.exclude.is_empty() {
            globs = selected
                .iter()
                .filter(|name| all.contains_key(**name))
                .map(|name| (*name).to_owned())
                .collect();
            if globs.is_empty() {
                let why = if filters.failed {
                    "no selected target failed when it last ran"
                } else {
                    "--exclude leaves no target"
                };
                return Err(Error::new(format!("nothing to run: {why}"))
                    .remedy("leave out the flag")
                    .exiting(Exit::Failed));
            }
        }
        let is_shown = |name: &str| wanted == Wanted::Proofs || project.settings.benchmarks.matches(name);
        let skipped = (selected.iter().filter_map(|name| skipped.get_key_value(*name)))
            .filter(|(name, _)| is_shown(name))
            .map(|(name, skip)| (name.clone(), skip.clone()))
            .collect();
        let all_targets = all.keys().cloned().collect();
        selected.retain(|name| dealt.contains(name));
        let targets = selected.into_iter().map(|name| (name.to_owned(), all[name])).collect();
        Ok(Self { globs, targets, skipped, all_targets })
    }
}

pub(super) fn nothing_to_run(
    project: &Project,
    wanted: Wanted,
    glob: Option<&String>,
    selected: &[&str],
    skipped: &BTreeMap<String, Skipped>,
) -> Error {
    const SHOWN: usize = 10;
    let (noun, other) = match wanted {
        Wanted::Proofs => ("proof", "is a benchmark: `bootproof bench` runs it"),
        Wanted::Benchmarks => ("benchmark", "is a proof: `bootproof run` runs it"),
    };
    let mut message = match glob {
        Some(glob) => format!("nothing to run: `{glob}` selects no {noun}"),
        None => format!("nothing to run: the Makefile has no {noun}"),
    };
    let explained = if glob.is_some() || wanted == Wanted::Proofs { selected } else { &[] };
    for name in explained.iter().take(SHOWN) {
        let line = match skipped.get(*name) {
            Some(skip) => format!("{name} is skipped ({}): {}; {}", skip.reason, skip.detail, skip.remedy),
            None => format!("{name} {other}"),
        };
        message += &format!("\n  {}", printable(&line));
    }
    if explained.len() > SHOWN {
        message += &format!("\n  and {} more", explained.len() - SHOWN);
    }
    if wanted == Wanted::Proofs && glob.is_none() {
        let files = project.makefiles().unwrap_or_default();
        let files = Vec::from_iter(files.iter().map(|file| file.to_string_lossy())).join(", ");
        message += &format!(
            "\n  looked at: the recipes of {files}, the goals named like tests and the scripts that they name, and bootproof.toml"
        );
    }
    let remedy = match wanted {
        Wanted::Benchmarks => "name a booting target `bench-*` or `*-bench`, or see [bench] in the manual",
        Wanted::Proofs if selected.is_empty() => {
            "any goal of make's runs when it is named: `bootproof run GOAL`. For a script, put \
             `[targets.NAME]` and `command = \"./SCRIPT\"` in bootproof.toml"
        }
        Wanted::Proofs => {
            "`bootproof record TARGET` makes a test of a target that only starts the guest, `bootproof explain TARGET` \
             says what else would, and any other goal runs when it is named: `bootproof run GOAL`"
        }
    };
    Error::new(message).remedy(remedy).exiting(Exit::Failed)
}
