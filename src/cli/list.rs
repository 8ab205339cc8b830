//! `bootproof list`

use std::collections::BTreeSet;

use super::Folders;
use crate::derive;
use crate::derive::plan::Plan;
use crate::registry::{self, Proof, Registry};
use crate::support::error::{Context, Exit, Result};
use crate::support::output::say;
use crate::support::text::printable;

/// List the tests, the benchmarks and the skipped targets
#[derive(clap::Args)]
pub(super) struct Args {
    /// Print them as the registry's tables, in JSON
    #[arg(long)]
    json: bool,
    /// Print only their names, one on each line
    #[arg(long, conflicts_with = "json")]
    names: bool,
    /// Globs that select targets, and any VAR=value
    #[arg(value_name = "GLOB")]
    words: Vec<String>,
}

pub(super) fn run(place: &Folders, args: Args) -> Result<Exit> {
    let (project, mut globs) = place.project_and_words(&args.words)?;
    let mut registry = if project.needs_no_makefile() {
        with_every_test(Plan::new(&project, None, &[])?)
    } else if project.makefiles().is_err() && project.settings.registry.exists() {
        Registry::load(&project.settings.registry)?
    } else {
        let derivation = derive::current(&project)?;
        super::refresh::warn(&derivation);
        let plan = Plan::new(&project, Some(derivation), &globs)?;
        globs.clone_from(&plan.globs);
        with_every_test(plan)
    };
    retain_selected(&mut registry, &globs)?;
    if args.names {
        registry.targets().for_each(|name| say!("{}", printable(name)));
        return Ok(Exit::Passed);
    }
    if args.json {
        let Registry { proofs, benchmarks, skipped, .. } = registry;
        let tables = serde_json::json!({ "proofs": proofs, "benchmarks": benchmarks, "skipped": skipped });
        say!("{}", serde_json::to_string_pretty(&tables).context(|| "cannot write JSON".into())?);
        return Ok(Exit::Passed);
    }
    let proofs = registry.proofs.iter().map(|(name, proof)| ("proof", name, judge(proof).to_owned()));
    let benchmarks = registry.benchmarks.keys().map(|name| ("benchmark", name, "cost gates".to_owned()));
    let others = |runs: bool| {
        let entries = registry.skipped.iter().filter(move |(_, entry)| entry.delegated == runs);
        entries.map(|(name, entry)| match entry.delegated {
            true => ("script", name, entry.detail.clone()),
            false => ("skipped", name, format!("{}: {}", entry.reason, entry.detail)),
        })
    };
    let rows: Vec<_> = proofs.chain(others(true)).chain(benchmarks).chain(others(false)).collect();
    let width = rows.iter().map(|(_, name, _)| name.chars().count()).max().unwrap_or(0);
    for (kind, name, detail) in &rows {
        say!("{}", printable(&format!("{kind:9}  {name:width$}  {detail}")));
    }
    if rows.is_empty() {
        say!(
            "No test was found. Name a goal, as in `bootproof run GOAL`, or put `[targets.NAME]` and \
             `command = \"./SCRIPT\"` in bootproof.toml."
        );
    }
    say!("{}", registry.census());
    if others(false).next().is_some() {
        say!("`bootproof explain TARGET` says what would turn a skipped target into a proof.");
    }
    Ok(Exit::Passed)
}

/// The registry, with the tests that a run finds besides, and without those that the settings skip.
fn with_every_test(plan: Plan) -> Registry {
    super::print_warnings(&plan.warnings());
    let Plan { mut registry, delegated, skipped, .. } = plan;
    registry.proofs.retain(|name, _| !skipped.contains_key(name));
    registry.benchmarks.retain(|name, _| !skipped.contains_key(name));
    registry.skipped = delegated.into_iter().chain(skipped).collect();
    registry
}

fn retain_selected(registry: &mut Registry, globs: &[String]) -> Result<()> {
    let names: Vec<&str> = registry.targets().collect();
    let selected: BTreeSet<String> = registry::select(&names, globs)?.into_iter().map(Into::into).collect();
    registry.proofs.retain(|name, _| selected.contains(name));
    registry.benchmarks.retain(|name, _| selected.contains(name));
    registry.skipped.retain(|name, _| selected.contains(name));
    Ok(())
}

/// What decides the proof's verdict.
pub(super) fn judge(proof: &Proof) -> &str {
    let lifted =
        if proof.inline_markers.is_empty() { "its cost gates alone" } else { "the recipe's own checks" };
    proof.markers.as_deref().or(proof.harness.as_deref()).unwrap_or(lifted)
}
