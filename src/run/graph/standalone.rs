//! The manifest that a user runs with plain `ninja`.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use ninja_syntax::Rule;

use super::jobs;
use super::rules::{Edges, HEADING};
use super::selection::{Wanted, nothing_to_run, runnable};
use super::writer::{quote, spellable};
use crate::derive::plan::Plan;
use crate::host::limits::processors;
use crate::project::Project;
use crate::project::settings::SETTINGS_FILE;
use crate::run::test::Kind;
use crate::run::test::{Graph, Job, Policy, Setup};
use crate::support::error::{Context, Error, Result};
use crate::support::files;

/// Names the manifest that a graph's folder serves.
const OWNER_FILE: &str = "manifest";

/// Writes the manifest and its jobs. Returns whether it now has other edges than before.
pub(crate) fn write_standalone(project: &Project, plan: &Plan, output: &Path) -> Result<bool> {
    let before = previous_text(output)?;
    // A test that is also named like a benchmark has one goal, which is the test unless its costs are configured.
    let mut targets = runnable(project, plan, Wanted::Benchmarks);
    targets.extend(runnable(project, plan, Wanted::Proofs).into_iter().filter(|(name, _)| {
        !plan.registry.benchmarks.contains_key(name) || !project.settings.bench.targets.contains_key(name)
    }));
    if targets.is_empty() {
        return Err(nothing_to_run(
            project,
            Wanted::Proofs,
            None,
            &Vec::from_iter(plan.skipped.keys().map(String::as_str)),
            &plan.skipped,
        ));
    }
    let names = names(project, output)?;
    let graph = Graph::of(project, &format!("ninja-{}", &files::sha256(&names[0])[..8]));
    graph.create()?;
    let setup = jobs::setup(project, plan, processors(), Policy::default(), false)?;
    let jobs = jobs::install(project, plan, &graph, &setup, &targets)?;

    let mut edges = Edges::new(&graph, names.len() == 1, 0)?;
    regeneration(&mut edges, project, plan, &names)?;
    let default = goals(&mut edges, &jobs, &setup, &names);
    let text = edges.manifest.finish(&default);
    files::replace(output, text.as_bytes())?;
    files::replace(&graph.folder().join(OWNER_FILE), names[0].as_bytes())?;
    graph.drop_abandoned(OWNER_FILE)?;
    // Neither the order of the edges, which follows the last run's results, nor a new source is a change.
    let edges = |text: &str| -> BTreeSet<String> {
        let names = text.split_whitespace().filter(|word| word.contains(&graph.name));
        names.map(str::to_owned).collect()
    };
    Ok(edges(&before) != edges(&text))
}

fn previous_text(output: &Path) -> Result<String> {
    match fs::read(output) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(String::new()),
        Ok(text) if !text.starts_with(format!("# {HEADING}").as_bytes()) => {
            Err(Error::new(format!("{} exists, and bootproof did not write it", output.display()))
                .remedy("choose another file with -o FILE, and run it with `ninja -f FILE`"))
        }
        text => Ok(String::from_utf8_lossy(&text.cannot("read", output)?).into_owned()),
    }
}

/// What Ninja may call the manifest, first from the project. One elsewhere can be run with `-f` or with `-C`.
fn names(project: &Project, output: &Path) -> Result<Vec<String>> {
    let absolute: PathBuf = project.folder.join(output).components().collect();
    let relative = absolute.strip_prefix(&project.folder).unwrap_or(&absolute);
    let mut names = vec![relative, Path::new(absolute.file_name().unwrap_or_default())];
    names.dedup();
    let names: Vec<_> = names.iter().map(|name| name.display().to_string()).collect();
    if !names.iter().all(|name| spellable(name))
        || names.len() > 1 && !spellable(&project.folder.to_string_lossy())
    {
        return Err(Error::new(format!("Ninja cannot spell the path {absolute:?}"))
            .remedy("choose another with -o FILE"));
    }
    Ok(names)
}

/// The manifest follows the Makefiles. The jobs also follow the environment and the tree, so they are derived
/// again before the first edge of each run.
fn regeneration(edges: &mut Edges, project: &Project, plan: &Plan, names: &[String]) -> Result<()> {
    let mut words = vec![format!("--output={}", names[0])];
    words.extend(project.named_makefiles.iter().map(|file| format!("--file={}", file.display())));
    words.extend(project.overrides.iter().map(|(name, value)| format!("{name}={value}")));
    let manifest = &mut edges.manifest;
    manifest.variable("arguments", &quote(words.iter().map(String::as_str))?)?;
    let rule =
        |name, flag| Rule::new(name, &format!("exec $bootproof ninja --for-ninja={flag} $place $arguments"));
    manifest
        .rule(&rule("regenerate", "manifest").description("REGENERATE $out").generator(true).restat(true));
    manifest.rule(&rule("prepare", "jobs").description("PREPARE jobs"));
    manifest.blank_line();

    let settings = Some(PathBuf::from(SETTINGS_FILE));
    let sources: BTreeSet<_> = (plan.sources.iter().chain(&settings))
        .filter_map(|source| {
            fs::canonicalize(project.folder.join(source)).ok()?.into_os_string().into_string().ok()
        })
        .filter(|source| spellable(source))
        .collect();
    let sources = Vec::from_iter(&sources);
    manifest.edge(&Vec::from_iter(names.iter().map(String::as_str)), "regenerate", &sources, None);
    // So that a deleted source is a change, and no error.
    sources.iter().for_each(|source| manifest.edge(&[source], "phony", &[""; 0], None));
    let prepared = edges.name("jobs.prepare");
    edges.manifest.edge(&[&prepared], "prepare", &[""; 0], None);
    edges.first.push(prepared);
    Ok(())
}

/// The edges, a goal for each target, `all` and `bench`. Returns the default goal.
fn goals(edges: &mut Edges, jobs: &[Job], setup: &Setup, manifest_names: &[String]) -> String {
    let verdicts = edges.all(jobs, setup, false);
    let mut taken: BTreeSet<String> = manifest_names.iter().cloned().collect();
    let mut alias = |edges: &mut Edges, name: &str, goal: &str| {
        let is_free = spellable(name) && !name.starts_with('/') && taken.insert(name.to_owned());
        if is_free {
            edges.manifest.edge(&[name], "phony", &[goal], None);
        }
    };
    let (mut proofs, mut benchmarks) = (Vec::new(), Vec::new());
    for (job, verdict) in jobs.iter().zip(verdicts) {
        let goal = edges.only(job);
        if job.target != "all" && (job.kind != Kind::Benchmark || job.target != "bench") {
            alias(edges, &job.target, &goal);
        }
        if job.kind == Kind::Benchmark { benchmarks.push(goal) } else { proofs.push(verdict) }
    }
    if !benchmarks.is_empty() {
        let group = edges.group("benchmarks", &benchmarks);
        alias(edges, "bench", &group);
    }
    if proofs.is_empty() {
        let complaint = "echo 'there is no proof to run; `ninja bench` runs the benchmarks' >&2; exit 1";
        edges.manifest.rule(&Rule::new("nothing", complaint));
        proofs.push(edges.name("no.proof"));
        edges.manifest.edge(&[&proofs[0]], "nothing", &[""; 0], None);
    }
    const DEFAULT: &str = "bootproof+all";
    edges.manifest.edge(&[DEFAULT], "phony", &proofs, None);
    alias(edges, "all", DEFAULT);
    DEFAULT.to_owned()
}
