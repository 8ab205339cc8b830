//! `bootproof run`

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZero;
use std::path::PathBuf;

use super::Folders;
use crate::derive::Derivation;
use crate::derive::plan::Plan;
use crate::drift;
use crate::host::limits;
use crate::host::process::die_of;
use crate::outcome::coverage::CoverageFolder;
use crate::outcome::report::{Outputs, Reporter};
use crate::project::Project;
use crate::project::doctor;
use crate::run::events::{Event, Planned};
use crate::run::graph::{self, Filters, Follower, Ninja, Selection, Wanted};
use crate::run::judge::Outcome;
use crate::run::record::{Interruption, Mishap};
use crate::run::reuse::{Digests, Store};
use crate::run::test::{Criteria, Kind};
use crate::run::test::{Graph, Policy, Setup, locks};
use crate::support::clock::now;
use crate::support::error::{Exit, Result};
use crate::support::files;
use crate::support::folders::{read_json, write_json};
use crate::support::output::note;
use crate::support::text::printable;

/// Build, boot and judge the proofs, in parallel
#[derive(clap::Args)]
pub(super) struct Args {
    /// The targets to run [default: every proof]
    #[arg(value_name = "GLOB | VAR=value")]
    arguments: Vec<String>,
    /// Write to this folder which source lines the guests ran, as lcov; every test boots afresh
    #[arg(long, value_name = "DIR")]
    coverage: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
}

#[derive(Clone, Default, clap::Args)]
pub(super) struct Options {
    /// Run at most N tests at a time [default: as many as keep the processors busy]
    #[arg(short, long, value_name = "N")]
    pub(super) jobs: Option<NonZero<usize>>,
    #[command(flatten)]
    pub(super) filters: Filters,
    /// Stop at the first failure
    #[arg(long)]
    pub(super) fail_fast: bool,
    /// Print what the guests print, as it comes
    #[arg(long)]
    pub(super) follow: bool,
    #[command(flatten)]
    pub(super) policy: Policy,
    #[command(flatten)]
    pub(super) outputs: Outputs,
}

pub(super) fn run(place: &Folders, mut args: Args) -> Result<Exit> {
    args.options.outputs.place = place.flags();
    args.options.outputs.empty_earlier_reports()?;
    let (project, globs) = place.project_and_words(&args.arguments)?;
    if let Some(folder) = &args.coverage {
        args.options.outputs.coverage = Some(CoverageFolder::prepare(&project.folder, folder)?);
        args.options.policy.covers = true;
    }
    execute(&project, Wanted::Proofs, &globs, &args.options).map(|(exit, _)| exit)
}

/// The files that the outcomes name last until the next run in the project.
pub(super) fn execute(
    project: &Project,
    wanted: Wanted,
    globs: &[String],
    options: &Options,
) -> Result<(Exit, Vec<Outcome>)> {
    let graph = Graph::of(project, "run");
    let (tree_lock, derivation) = super::prepare::build_and_derive(project)?;
    super::print_warnings(&derivation.as_ref().map(Derivation::idle_marker_files).unwrap_or_default());
    let mut locations = derivation.as_ref().map(Derivation::locations).unwrap_or_default();
    // A goal that runs only when it is named is named by its failure too.
    let failures = options.filters.failures(&graph).filter(|_| globs.is_empty());
    let mut plan = Plan::new(project, derivation, failures.as_deref().unwrap_or(globs))?;
    plan.globs.retain(|_| failures.is_none());
    super::print_warnings(&plan.warnings());
    plan.notices.iter().for_each(|notice| note!("{}", printable(notice)));

    // The markers that `record` and `exec` make are in no registry.
    if project.trial_markers.is_none()
        && let Some(notice) = drift::staleness_notice(project, &plan.registry)?
    {
        note!("{notice}");
    }
    let selection = Selection::new(project, &plan, &graph, wanted, &options.filters)?;
    doctor::enforce_pins(project, &plan.registry)?;
    let ninja = Ninja::find()?;
    graph.create()?;
    let _lock = locks::work_folder(&graph)?;
    // Under a launcher the processors are not this host's.
    let fills = options.jobs.is_none() && options.policy.launcher.is_none();
    let most = || graph::default_jobs(project, &plan, &graph, &selection.targets);
    let jobs = options.jobs.map_or_else(|| if fills { most() } else { limits::processors() }, NonZero::get);
    let setup = graph::setup(project, &plan, jobs, options.policy.clone(), true)?;
    let setup = Setup { processors: fills.then(limits::processors), ..setup };
    graph::write_private(project, &plan, &graph, &setup, &selection)?;

    let sources = options.filters.shard.map(|_| digests_of_sources(&plan, &graph)).unwrap_or_default();
    let Selection { globs, targets, skipped, all_targets } = selection;
    let is_selected = |name: &String| targets.contains_key(name) || skipped.contains_key(name);
    locations.retain(|name, _| is_selected(name));
    plan.weaknesses.retain(|name, _| is_selected(name));
    let unjudged = targets.clone();
    let mut reporter = Reporter::new(project, &options.outputs)?;
    reporter.event(Event::Planned(Planned {
        started: now(),
        jobs,
        processors: setup.processors,
        targets,
        all_targets,
        registry_sha256: files::sha256(plan.registry.to_toml()),
        globs,
        shard: options.filters.shard,
        overrides: project.overrides.clone(),
        matching: setup.matching.clone(),
        skipped,
        weaknesses: plan.weaknesses,
        locations,
        sources,
    }))?;

    let (outcomes, signal) = watch(&ninja, &graph, jobs, options, unjudged, &mut reporter)?;
    if project.trial_markers.is_none() {
        remember_failures(&graph, &outcomes)?;
    }
    let exit = reporter.finish()?;
    for folder in [graph.work_folder()].iter().chain(&setup.policy.cache) {
        Store::open(folder)?.trim(project.settings.max_cache_bytes);
    }
    drop(tree_lock);
    // A shell that runs us in a loop must see that we were interrupted.
    signal.into_iter().for_each(die_of);
    Ok((exit, outcomes))
}

fn digests_of_sources(plan: &Plan, graph: &Graph) -> BTreeMap<String, String> {
    let digests = Digests::in_folder(&graph.work_folder());
    let files = plan.input_names().into_iter().map(|name| (graph.project.join(&name), name));
    files
        .filter(|(path, _)| path.is_file())
        .filter_map(|(path, name)| Some((name, digests.of(&path).ok()?)))
        .collect()
}

/// Runs the graph, and has every target judged. Also returns the signal that interrupted the run, if one did.
fn watch(
    ninja: &Ninja,
    graph: &Graph,
    jobs: usize,
    options: &Options,
    mut unjudged: BTreeMap<String, Kind>,
    reporter: &mut Reporter,
) -> Result<(Vec<Outcome>, Option<i32>)> {
    let (mut outcomes, mut has_failed) = (Vec::new(), false);
    let (mut follower, is_alone) =
        (options.follow.then(|| Follower::new(graph)), jobs == 1 || unjudged.len() == 1);
    let finish = ninja.run(graph, jobs, |event| {
        for (target, line) in follower.iter_mut().flat_map(|follower| follower.lines(event.as_ref())) {
            reporter.guest_line((!is_alone).then_some(&target), &line);
        }
        if let Some(Event::Judged(outcome)) = &event {
            unjudged.remove(&outcome.target);
            has_failed |= outcome.verdict.is_failure();
            outcomes.push(Outcome::clone(outcome));
        }
        event.into_iter().try_for_each(|event| reporter.event(event))?;
        Ok(!(options.fail_fast && has_failed))
    })?;
    for (target, kind) in unjudged {
        let outcome = Outcome::new(&target, Criteria { kind, ..Criteria::default() })
            .with_mishap(Mishap::Unfinished { interruption: finish.interruption }, finish.log.clone());
        outcomes.push(outcome.clone());
        reporter.event(Event::Judged(Box::new(outcome)))?;
    }
    let Interruption::Signal { number } = finish.interruption else { return Ok((outcomes, None)) };
    Ok((outcomes, Some(number)))
}

/// For `--failed`. A target that this run left out stays as it was.
fn remember_failures(graph: &Graph, outcomes: &[Outcome]) -> Result<()> {
    let mut failed: BTreeSet<String> = read_json(&graph.failures_file()).unwrap_or_default();
    for Outcome { target, verdict, .. } in outcomes {
        if verdict.is_failure() {
            failed.insert(target.clone())
        } else {
            failed.remove(target)
        };
    }
    write_json(&graph.failures_file(), &failed)
}
