//! `bootproof debug`

use std::num::NonZero;

use nix::sys::signal::Signal;

use super::Folders;
use super::prepare::{build_and_derive, derive_for_run};
use crate::derive::plan::Plan;
use crate::outcome::explain::Diagnosis;
use crate::registry;
use crate::run::graph::{self, edges};
use crate::run::judge::Judge;
use crate::run::test::{Graph, Policy, Test};
use crate::support::error::{Error, Exit, Result};
use crate::support::output::note;
use crate::support::text::{counted, printable};

/// Its folder is apart from that of `run`, whose logs and saved boots stay as they are.
pub(super) const GRAPH: &str = "debug";

/// Boot one test on this terminal, stopped for gdb and with no timeout
#[derive(clap::Args)]
pub(super) struct Args {
    /// Stop the Nth boot of a script test
    #[arg(long, value_name = "N", default_value = "1")]
    boot: NonZero<usize>,
    /// The test, and any VAR=value
    #[arg(value_name = "TARGET | VAR=value", required = true)]
    arguments: Vec<String>,
}

pub(super) fn run(place: &Folders, args: Args) -> Result<Exit> {
    let (project, target) = place.project_and_target(&args.arguments)?;
    let plan = Plan::new(&project, build_and_derive(&project).map(|(_, derivation)| derivation)?, &[])?;
    // A target that only starts the guest can be debugged too, once something stands for its markers.
    let is_unchecked = plan.registry.skipped.contains_key(&target);
    let mut tried = project.clone();
    let trial = is_unchecked
        .then(|| tried.try_markers(&target, "exit-status any\nforbid machine text 'never'\n"))
        .transpose()?;
    let tried_plan = trial.as_ref().map(|_| Plan::new(&tried, derive_for_run(&tried)?, &[])).transpose()?;
    // A script test that this does not make a proof keeps its own settings.
    let (project, plan) = match tried_plan {
        Some(other) if other.registry.boot(&target).is_some() || !plan.delegated.contains_key(&target) => {
            (tried, other)
        }
        _ => (project, plan),
    };
    let (is_a_script, boot) = (plan.delegated.contains_key(&target), args.boot.get());
    if !is_a_script && plan.registry.boot(&target).is_none() {
        return Err(match plan.skipped.get(&target) {
            Some(skip) => Error::new(format!("{target} is skipped ({}): {}", skip.reason, skip.detail))
                .remedy(&skip.remedy),
            None => registry::unknown_target(
                &target,
                plan.registry.targets().chain(plan.delegated.keys().map(String::as_str)),
            ),
        });
    }
    if !is_a_script && boot > 1 {
        return Err(Error::new(format!("{} is a proof, which boots once", printable(&target)))
            .remedy("leave out --boot"));
    }
    let graph = Graph::of(&project, GRAPH);
    graph.create()?;
    let setup = graph::setup(&project, &plan, 1, Policy::default(), false)?;
    graph::install_alone(&project, &plan, &graph, &setup, &target)?;
    let test = Test::load(&graph, &Graph::slug(&target))?;
    let Some(record) = edges::debug(&test, boot)? else { return Ok(Exit::Passed) };
    let started = Vec::from_iter(record.boots.iter().filter(|boot| boot.started));
    // Once the machine has started, what became of it is the user's doing.
    if let Some(debugged) = started.get(boot - 1).filter(|_| record.mishap.is_none()) {
        if is_a_script && debugged.wait_status == Signal::SIGKILL as i32 {
            note!("QEMU was killed. If the script did that, it has a time limit that only you can raise.");
        }
        return Ok(Exit::Passed);
    }
    let too_few = format!("{} ended after {}", printable(&target), counted(started.len(), "boot"));
    if is_a_script && record.needs_host.is_some() {
        return Err(Error::new(format!("{too_few}, because it needs what its view lacks"))
            .remedy("give it `alone = true` in bootproof.toml, which runs it in your tree")
            .exiting(Exit::Failed));
    }
    let criteria = test.criteria();
    let attempt = Judge { criteria: &criteria, set: None, matching: &setup.matching }.attempt(record);
    let Some(diagnosis) = Diagnosis::of(&criteria, &attempt) else {
        let error = Error::new(format!("{too_few}, so it has no boot {boot}"));
        return Err(error.remedy("after a run, `bootproof log TARGET` shows each boot with its number"));
    };
    let detail = String::from_iter(diagnosis.detail().iter().map(|line| format!("\n  {}", printable(line))));
    let lead = if is_a_script { format!("{too_few}: ") } else { String::new() };
    Err(Error::new(lead + &printable(&diagnosis.headline) + &detail).exiting(Exit::Failed))
}
