//! `bootproof debug`

use super::Folders;
use super::prepare::{build_and_derive, derive_for_run};
use crate::derive::plan::Plan;
use crate::outcome::explain::Diagnosis;
use crate::registry;
use crate::run::graph::{self, edges};
use crate::run::judge::Judge;
use crate::run::record::Record;
use crate::run::test::{Graph, Policy, Test};
use crate::support::error::{Error, Exit, Result};
use crate::support::text::printable;

/// Its folder is apart from that of `run`, whose logs and saved boots stay as they are.
pub(super) const GRAPH: &str = "debug";

/// Boot one proof on this terminal, stopped for gdb and with no timeout
#[derive(clap::Args)]
pub(super) struct Args {
    /// The proof, and any VAR=value
    #[arg(value_name = "TARGET | VAR=value", required = true)]
    arguments: Vec<String>,
}

pub(super) fn run(place: &Folders, args: Args) -> Result<Exit> {
    let (mut project, target) = place.project_and_target(&args.arguments)?;
    let plan = Plan::new(&project, build_and_derive(&project).map(|(_, derivation)| derivation)?, &[])?;
    // A target that only starts the guest can be debugged too, once something stands for its markers.
    let is_unchecked = plan.registry.skipped.contains_key(&target);
    let trial = is_unchecked
        .then(|| project.try_markers(&target, "exit-status any\nforbid machine text 'never'\n"))
        .transpose()?;
    let plan = if trial.is_some() { Plan::new(&project, derive_for_run(&project)?, &[])? } else { plan };
    if plan.delegated.contains_key(&target) {
        return Err(Error::new(format!("`{target}` is no proof, so its boot is not known before it runs"))
            .remedy(format!(
                "`bootproof log {target}` shows each boot's command: add `-s -S` to the one that fails"
            )));
    }
    if plan.registry.boot(&target).is_none() {
        return Err(match plan.registry.skipped.get(&target) {
            Some(skip) => Error::new(format!("{target} is skipped ({}): {}", skip.reason, skip.detail))
                .remedy(&skip.remedy),
            None => registry::unknown_target(&target, plan.registry.targets()),
        });
    }
    let graph = Graph::of(&project, GRAPH);
    graph.create()?;
    let setup = graph::setup(&project, &plan, 1, Policy::default(), false)?;
    graph::install_alone(&project, &plan, &graph, &setup, &target)?;
    let test = Test::load(&graph, &Graph::slug(&target))?;
    // Once the machine has started, what became of it is the user's doing.
    let is_failure =
        |record: &Record| record.mishap.is_some() || record.boots.iter().all(|boot| !boot.started);
    let Some(record) = edges::debug(&test)?.filter(is_failure) else { return Ok(Exit::Passed) };
    let criteria = test.criteria();
    let attempt = Judge { criteria: &criteria, set: None, matching: &setup.matching }.attempt(record);
    let Some(diagnosis) = Diagnosis::of(&criteria, &attempt) else { return Ok(Exit::Passed) };
    let detail = String::from_iter(diagnosis.detail().iter().map(|line| format!("\n  {}", printable(line))));
    Err(Error::new(printable(&diagnosis.headline) + &detail).exiting(Exit::Failed))
}
