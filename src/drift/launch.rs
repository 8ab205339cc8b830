//! Compares each launch, as rebuilt from the registry, with what make would run.

use std::collections::{BTreeMap, BTreeSet};

use super::database::PrintedDatabase;
use super::dry_run::{Goal, GoalOutput, Inputs, dry_run};
use super::{compare, printed, shell_words};
use crate::derive::Applied;
use crate::project::Project;
use crate::recipe::{Checks, Stream, Word};
use crate::registry::{Launch, Proof};
use crate::support::error::Result;
use crate::template::Temporary;

#[derive(Debug, PartialEq)]
pub(crate) enum LaunchStanding {
    Holds,
    NotAttempted(String),
    Violated(String),
}

/// A launch that will be compared once the shell has split make's version of it into words.
struct Pending {
    name: String,
    launch: Launch,
    printer: String,
    kernel_temp: Option<String>,
}

struct Checker<'a> {
    project: &'a Project,
    applied: &'a Applied,
    database: &'a PrintedDatabase,
}

/// Checks `sample` proofs spread evenly over the registry, or all, and every target that the registry lacks.
pub(crate) fn verify(
    project: &Project,
    applied: &Applied,
    database: &PrintedDatabase,
    sample: Option<usize>,
) -> Result<BTreeMap<String, LaunchStanding>> {
    let registry = &applied.registry;
    let all: Vec<(&String, &Proof)> = registry.boots().collect();
    let count = sample.unwrap_or(all.len()).min(all.len());
    let proofs: Vec<_> = (0..count).map(|index| all[index * all.len() / count]).collect();
    if let Some(failure) = &database.failure {
        return Ok(proofs
            .iter()
            .map(|(name, _)| (name.to_string(), LaunchStanding::NotAttempted(failure.clone())))
            .collect());
    }
    let checker = Checker { project, applied, database };
    let suspects = database.suspects(|name| registry.has_goal(name));
    // A member of a matrix needs a make of its own, and the scenarios of one goal share its answer.
    let plain = proofs.iter().filter(|(_, proof)| proof.variables.is_empty());
    let goals =
        BTreeMap::from_iter(plain.map(|(name, proof)| {
            (proof.goal(name), checker.goal(name, proof.goal(name), &proof.prerequisites))
        }));
    let goals = goals.into_values();
    let goals = goals.chain(suspects.iter().map(|name| checker.goal(name, name, &[])));
    let answers = checker.ask(&Inputs::default(), goals.collect())?;

    let mut standings = BTreeMap::new();
    for name in suspects {
        if answers[name]
            .as_ref()
            .is_ok_and(|printed| checker.scripts(printed).into_iter().any(printed::boots))
        {
            let lacking = LaunchStanding::Violated(
                "make's recipe starts QEMU, and the registry lacks the target".into(),
            );
            standings.insert(name.to_owned(), lacking);
        }
    }
    let mut by_shell: BTreeMap<&str, Vec<Pending>> = BTreeMap::new();
    for (name, proof) in proofs {
        let inputs = Inputs { variables: proof.variables.clone(), ..Inputs::default() };
        let answer = match answers.get(proof.goal(name)).filter(|_| proof.variables.is_empty()) {
            Some(answer) => answer.clone(),
            None => checker.ask_anew(&inputs, name, proof.goal(name), &proof.prerequisites)?,
        };
        let answer = checker.follow(name, proof, inputs, answer)?;
        match answer.and_then(|printed| checker.prepare(name, proof, &printed)) {
            Ok(pending) => by_shell.entry(splitting_shell(proof)).or_default().push(pending),
            Err(standing) => drop(standings.insert(name.clone(), standing)),
        }
    }
    for (shell, pending) in by_shell {
        let printers: Vec<&str> = pending.iter().map(|pending| pending.printer.as_str()).collect();
        let mut splits = shell_words::split(project, shell, &printers)?.into_iter();
        for Pending { name, launch, kernel_temp, .. } in pending {
            let standing = match splits.next() {
                Some(split) => match compare::difference(&split, &launch, kernel_temp.as_deref()) {
                    None => LaunchStanding::Holds,
                    Some(_) if applied.is_volatile(project, &name) => LaunchStanding::NotAttempted(
                        "a probe in its launch answers differently each time".into(),
                    ),
                    Some(difference) => LaunchStanding::Violated(difference),
                },
                None => LaunchStanding::NotAttempted(format!("{shell} could not split make's words")),
            };
            standings.insert(name, standing);
        }
    }
    Ok(standings)
}

fn splitting_shell(proof: &Proof) -> &'static str {
    if proof.shell.iter().any(|word| word.ends_with("bash")) { "bash" } else { "/bin/sh" }
}

impl Checker<'_> {
    /// Prepares a goal for a dry run. Make lists no prerequisites for what a pattern rule builds, so there the
    /// registry's `hints` are used.
    fn goal(&self, proof: &str, target: &str, hints: &[String]) -> Goal {
        let rule = self.database.rules.get(target);
        let mut prerequisites = rule.map(|rule| rule.prerequisites.clone()).unwrap_or_default();
        if rule.is_none_or(|rule| rule.recipe.is_empty()) {
            let lists = hints.iter().filter_map(|hint| self.applied.text(proof, hint).ok());
            lists.for_each(|list| prerequisites.extend(list.split_whitespace().map(str::to_owned)));
        }
        Goal { name: target.to_owned(), prerequisites }
    }

    /// Asks about the goals in as few runs of make as still give each the answer that it would get alone.
    fn ask(&self, inputs: &Inputs, goals: Vec<Goal>) -> Result<BTreeMap<String, GoalOutput>> {
        let names: BTreeSet<String> = goals.iter().map(|goal| goal.name.clone()).collect();
        let needs_another = |goal: &Goal| goal.prerequisites.iter().any(|name| names.contains(name));
        let (alone, together): (Vec<_>, Vec<_>) =
            goals.into_iter().partition(|goal| self.database.reads_goals || needs_another(goal));
        let mut answers = dry_run(self.project, inputs, &together)?;
        for goal in alone {
            let mut inputs = inputs.clone();
            inputs.variables.insert("MAKECMDGOALS".into(), goal.name.clone());
            answers.extend(dry_run(self.project, &inputs, &[goal])?);
        }
        Ok(answers)
    }

    /// Asks about one target with other variables. These may change the rules, so make's list of them is read
    /// again.
    fn ask_anew(&self, inputs: &Inputs, proof: &str, target: &str, hints: &[String]) -> Result<GoalOutput> {
        let database = PrintedDatabase::ask_with(self.project, inputs)?;
        let inner = Checker { database: &database, ..*self };
        let mut answers = inner.ask(inputs, vec![inner.goal(proof, target, hints)])?;
        Ok(answers.remove(target).unwrap_or_else(|| Ok(String::new())))
    }

    fn scripts<'a>(&self, printed: &'a str) -> Vec<&'a str> {
        printed::scripts(printed, self.database.rules.contains_key(".ONESHELL"))
    }

    /// Repeats each call of make that leads to the boot, with the arguments that make itself printed.
    fn follow(
        &self,
        name: &str,
        proof: &Proof,
        mut inputs: Inputs,
        mut answer: GoalOutput,
    ) -> Result<Result<String, LaunchStanding>> {
        for step in &proof.reenters {
            let Ok(printed) = &answer else { break };
            let Some(call) = printed::call_of_make(&self.scripts(printed), &proof.shell, &step.target) else {
                return Ok(Err(LaunchStanding::Violated(format!(
                    "make's recipe does not call `make {}`",
                    step.target
                ))));
            };
            let texts = |words: Vec<(String, Word)>| words.into_iter().map(|(name, word)| (name, word.text));
            inputs.variables.extend(texts(call.variables));
            inputs.environment.extend(texts(call.environment));
            answer = self.ask_anew(&inputs, name, &step.target, &step.prerequisites)?;
        }
        let target = proof.reenters.last().map_or(proof.goal(name), |step| &step.target);
        Ok(answer.map_err(|reason| match reason.contains(&format!("No rule to make target '{target}'.")) {
            true => LaunchStanding::Violated("make has no such target".into()),
            false => LaunchStanding::NotAttempted(reason),
        }))
    }

    fn prepare(&self, name: &str, proof: &Proof, printed: &str) -> Result<Pending, LaunchStanding> {
        let launch =
            self.applied.launch(name).map_err(|error| match self.applied.text(name, &proof.qemu) {
                Ok(binary) if binary.trim().is_empty() && !proof.qemu.is_empty() => {
                    LaunchStanding::NotAttempted("the Makefile finds no QEMU on this host".into())
                }
                _ => {
                    LaunchStanding::Violated(error.message().trim_start_matches(&format!("{name}: ")).into())
                }
            })?;
        let (script, boot) = printed::launch(&self.scripts(printed), &proof.shell, &launch.argv[0])
            .map_err(LaunchStanding::Violated)?;
        let kernel_temp = match &boot.checks {
            Checks::Harness { kernel_log: Stream::File(path), .. } if Temporary::is_all_of(path) => {
                Some(path.clone())
            }
            _ => None,
        };
        Ok(Pending {
            name: name.to_owned(),
            launch,
            printer: shell_words::printer(script, &boot.launch),
            kernel_temp,
        })
    }
}
