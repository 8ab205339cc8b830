//! Describes each target of a run to its edges.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::selection::{Wanted, runnable};
use crate::derive::plan::{Plan, RunHints};
use crate::host::limits;
use crate::host::process::family;
use crate::host::view::{Isolation, Tree, can_fence, require_start};
use crate::markers::{MarkerSet, TIMED_OUT};
use crate::project::{Overrides, Project};
use crate::qemu::size;
use crate::registry::Timeout;
use crate::run::reuse::{Digests, Store};
use crate::run::stored::{StoredOutcome, last_boot};
use crate::run::test::Kind;
use crate::run::test::{Graph, Job, MarkerRole, Policy, Setup, Work, locks};
use crate::support::clock::now;
use crate::support::error::Result;
use crate::support::folders::keep_only;
use crate::template::probe::Prober;

/// As many as could fit on the processors, or as many of the largest guest as the memory has room for.
pub(crate) fn default_jobs(
    project: &Project,
    plan: &Plan,
    graph: &Graph,
    targets: &BTreeMap<String, Kind>,
) -> usize {
    let (none, prober) = (Overrides::new(), Prober::new(&project.folder));
    let guest = |name: &String| {
        let launch = plan.registry.resolver(name, &none, &prober).and_then(|resolver| resolver.launch());
        // What a script will launch is known only from its last run.
        let last = || StoredOutcome::of(graph, name).into_iter().flat_map(|stored| stored.outcome.attempts);
        let last = || {
            last().flat_map(|attempt| attempt.record.boots).map(|boot| size::memory(&boot.argv[1..])).max()
        };
        launch.map_or_else(|_| last().unwrap_or(size::memory(&[])), |launch| size::memory(&launch.argv[1..]))
    };
    jobs_within(locks::parts_on_offer(limits::processors()), limits::memory(), || {
        targets.keys().map(guest).max().unwrap_or(0)
    })
}

fn jobs_within(most: usize, memory: Option<u64>, largest_guest: impl FnOnce() -> u64) -> usize {
    /// What QEMU, make and a view take besides the guest's memory.
    const OVERHEAD: u64 = 128 << 20;
    let room = memory.map_or(u64::MAX, |limit| limit / largest_guest().saturating_add(OVERHEAD));
    room.clamp(1, most as u64) as usize
}

pub(crate) fn setup(
    project: &Project,
    plan: &Plan,
    jobs: usize,
    mut policy: Policy,
    observed: bool,
) -> Result<Setup> {
    require_start(&project.folder)?;
    policy.cache = policy.cache.map(|cache| project.folder.join(cache));
    policy.cache.as_deref().map(Store::open).transpose()?;
    let settings = &project.settings;
    let build_folders = plan.tests.values().flat_map(|test| test.hints.outside.iter().cloned());
    let named = plan.tests.values().flat_map(|test| test.hints.neighbours.iter().cloned());
    let mut tree = Tree::survey(
        &project.folder,
        project.linked_folder.as_deref(),
        build_folders.collect(),
        named.collect(),
    );
    let isolation = Isolation::on_this_host(&tree)?;
    tree.names_its_path = isolation == Isolation::Copy && tree.is_named_in_its_files();
    let timeout = which::which("timeout").ok().filter(|program| family::takes_alarms(program));
    Ok(Setup {
        started: now(),
        generated: plan.generated.clone(),
        can_fence: can_fence(),
        timeout_program: timeout.and_then(|program| program.canonicalize().ok()),
        makefiles: project.makefiles().unwrap_or_default(),
        variables: project.make_variables(),
        jobs,
        processors: None,
        build_jobs: policy.build_jobs.unwrap_or(settings.build_jobs).get(),
        policy,
        matching: settings.matching(),
        stall_retries: settings.stall_retries,
        command_timeout: settings.delegated_timeout,
        max_log_bytes: settings.max_log_bytes,
        isolation,
        tree,
        observed,
    })
}

/// Writes the job files, and returns the jobs in the order in which they should start.
pub(super) fn install(
    project: &Project,
    plan: &Plan,
    graph: &Graph,
    setup: &Setup,
    targets: &BTreeMap<String, Kind>,
) -> Result<Vec<Job>> {
    if targets.values().any(|kind| *kind == Kind::Benchmark) {
        let names: Vec<_> = plan.registry.benchmarks.keys().map(String::as_str).collect();
        project.settings.bench.check_against(&names)?;
    }
    let mut jobs =
        targets.iter().map(|(name, kind)| job(project, plan, name, *kind)).collect::<Result<Vec<_>>>()?;
    let sources = jobs.iter().filter_map(|job| job.markers.as_ref());
    let sets = sources.map(|(name, text)| MarkerSet::parse(text, name)).collect::<Result<Vec<_>>>()?;
    MarkerSet::check_patterns(&Vec::from_iter(&sets), &setup.matching)?;

    let (segments, mut numbers) = plan.segments(&jobs.iter().map(|job| &job.target).collect::<BTreeSet<_>>());
    jobs.iter_mut().for_each(|job| job.segments = numbers.remove(&job.target).unwrap_or_default());
    let known =
        [Wanted::Proofs, Wanted::Benchmarks].map(|wanted| runnable(project, plan, wanted).into_keys());
    let known = Vec::from_iter(known.into_iter().flatten());
    graph.install(setup, &jobs, &segments, &known)?;
    keep_only(
        &graph.work_folder().join("files"),
        &known.iter().map(|name| Graph::slug(name).into()).collect(),
    )?;
    Digests::in_folder(&graph.work_folder()).prune();
    jobs.sort_by_cached_key(|job| priority(setup, job, last_boot(graph, &job.target)));
    Ok(jobs)
}

/// Writes the job of one test, which builds everything in its own view.
pub(crate) fn install_alone(
    project: &Project,
    plan: &Plan,
    graph: &Graph,
    setup: &Setup,
    target: &str,
) -> Result<()> {
    let kind = if plan.delegated.contains_key(target) { Kind::Script } else { Kind::Proof };
    graph.install(setup, &[job(project, plan, target, kind)?], &[], &[target.to_owned()])
}

fn job(project: &Project, plan: &Plan, target: &str, kind: Kind) -> Result<Job> {
    let test = plan.tests.get(target);
    let settings = project.settings.target(test.map_or(target, |test| &test.hints.goal), target);
    let hints = test.map_or_else(RunHints::default, |test| test.hints.clone());
    let (mut markers, mut marker_role) = (None, MarkerRole::Explains);
    let work = if let Some(proof) = plan.registry.boot(target) {
        markers = proof.marker_source(target, &project.folder)?.map(|(text, name)| (name, text));
        let set = markers.as_ref().map(|(name, text)| MarkerSet::parse(text, name)).transpose()?;
        marker_role = match (&proof.markers, &proof.harness) {
            (None, _) => MarkerRole::Explains,
            _ if set.is_some_and(|set| set.keeps_recipe_checks()) => MarkerRole::Adds,
            (Some(_), Some(_)) => MarkerRole::ReplacesHarness,
            (Some(_), None) => MarkerRole::ReplacesChecks,
        };
        Work::Boot(Box::new(plan.registry.subset(target)))
    } else if kind == Kind::Benchmark {
        Work::Shell(project.settings.bench.commands().remove(target).unwrap_or_default())
    } else {
        if let Some(file) = test.and_then(|test| test.markers.as_ref()) {
            let (text, _) = MarkerSet::expand(&project.folder, file.as_ref())?;
            MarkerSet::parse(&text, file)?.check_as_addition()?;
            (markers, marker_role) = (Some((file.clone(), text)), MarkerRole::Adds);
        }
        match test.and_then(|test| test.call.clone()) {
            Some(call) => Work::Tool(Box::new(call)),
            None => settings.command.map_or(Work::Make, |command| Work::Shell(command.0)),
        }
    };
    Ok(Job {
        target: target.to_owned(),
        kind,
        work,
        markers,
        marker_role,
        bench: (kind == Kind::Benchmark).then(|| project.settings.bench.clone()),
        hints,
        segments: Vec::new(),
        retries: settings.retries.unwrap_or(0),
        keep: settings.keep.into_iter().flatten().map(|glob| glob.0).collect(),
        symbols: settings.symbols.into_iter().flatten().map(|glob| glob.0).collect(),
        timeout: settings.timeout.map(|seconds| seconds.0),
        alone: settings.alone.unwrap_or(false),
        expected_failure: settings.expect_failure.map(|reason| reason.0),
    })
}

/// Ninja starts ready edges in the order of the manifest: first what failed, then what is long. What runs alone
/// comes last. `last` says whether it passed last time, and how many milliseconds it took.
fn priority(setup: &Setup, job: &Job, last: Option<(bool, u64)>) -> impl Ord + use<> {
    let guess = match job.proof() {
        Some(proof) => match (proof.statuses.as_deref(), &proof.timeout) {
            (Some([TIMED_OUT]), Timeout::Whole(seconds)) => *seconds,
            _ => 0,
        },
        // A script most often holds several boots.
        None => 1,
    };
    let (passed, seconds) = last.map_or((true, guess), |(ok, ms)| (ok, ms / 1000));
    (job.runs_alone(job.isolation(setup.isolation)), passed, Reverse(seconds.checked_ilog2()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::run::test::samples;

    #[test]
    fn failures_start_first_then_the_longest_and_what_runs_alone_comes_last() {
        let setup = samples::setup(Isolation::Overlay);
        let mut jobs = [
            (Job { alone: true, ..samples::job("alone") }, Some((false, 90_000))),
            (samples::job("quick"), Some((true, 100))),
            (samples::job("new"), None),
            (samples::job("long"), Some((true, 60_000))),
            (samples::job("failed"), Some((false, 100))),
        ];
        jobs.sort_by_key(|(job, last)| priority(&setup, job, *last));
        assert_eq!(jobs.map(|(job, _)| job.target), ["failed", "long", "new", "quick", "alone"]);
    }

    #[test]
    fn a_limit_on_memory_lowers_the_default_jobs_but_never_to_none() {
        let jobs = |limit: Option<u64>| jobs_within(8, limit.map(|gibibytes| gibibytes << 30), || 1 << 30);
        assert_eq!([None, Some(64), Some(4), Some(1)].map(jobs), [8, 8, 3, 1]);
    }
}
