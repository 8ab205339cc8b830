//! Boots a target under markers that are in no file of the project.

use std::num::NonZero;

use crate::cli::run::{Options, execute};
use crate::derive::Derivation;
use crate::outcome::explain::Explained;
use crate::outcome::report::Outputs;
use crate::project::Project;
use crate::registry;
use crate::run::graph::Wanted;
use crate::run::test::Policy;
use crate::support::error::{Error, Result};

/// The goal that boots for this one: itself, or the one that it only forwards to, as in `run: run-$(ARCH)`.
pub(super) fn booting_goal(derivation: &Derivation, goal: &str) -> Result<String> {
    match &derivation.forwarded_to(goal)[..] {
        [] => Ok(goal.to_owned()),
        [only] => Ok(only.clone()),
        several => Err(Error::new(format!("{goal} leads to several targets that start QEMU"))
            .remedy(format!("name one of them: {}", several.join(", ")))),
    }
}

/// Fails unless markers can steer the target's boot. `cannot` completes "TARGET cannot".
pub(super) fn check_is_a_proof(derivation: &Derivation, target: &str, cannot: &str) -> Result<()> {
    match derivation.registry.skipped.get(target) {
        _ if derivation.registry.proofs.contains_key(target) => Ok(()),
        Some(skip) => {
            Err(Error::new(format!("{target} cannot {cannot}: {}", skip.detail)).remedy(&skip.remedy))
        }
        None => Err(registry::unknown_target(target, derivation.registry.targets())),
    }
}

/// It prints nothing of the run.
pub(super) fn boot(project: &Project, target: &str, policy: Policy) -> Result<Explained> {
    boot_all(project, target, policy)?.pop().ok_or_else(|| Error::new(format!("{target} did not run")))
}

/// The same for each member of the target's matrix.
pub(super) fn boot_all(project: &Project, target: &str, policy: Policy) -> Result<Vec<Explained>> {
    let outputs = Outputs { silent: true, ..Outputs::default() };
    let options = Options { jobs: Some(NonZero::<usize>::MIN), policy, outputs, ..Options::default() };
    let (_, outcomes) = execute(project, Wanted::Proofs, &[target.to_owned()], &options)?;
    Ok(outcomes.into_iter().map(Explained::of).collect())
}
