//! Handles targets that start no QEMU themselves but lead to a boot, such as lists of tests and tests that boot in
//! a script.

use std::collections::BTreeSet;

use super::reach::{BootFinder, goals, known_prerequisites};
use super::target::{Target, is_meant_to_end, may_launch};
use crate::derive::skip::Skip;
use crate::make::{Makefile, Rule};
use crate::recipe::{Analysis, Checks, SubMake};
use crate::support::files;

/// A file that is larger than this is taken for data, and is not searched as a script.
const MAX_SCRIPT_BYTES: u64 = 256 << 10;

impl BootFinder<'_> {
    /// Says why this test must be run as a whole, if running only the other targets would leave out its boot or its
    /// check.
    pub(crate) fn boots_indirectly(&self, rule: &Rule, is_run: &dyn Fn(&str) -> bool) -> Option<Skip> {
        let (mut target, Analysis::NoLaunch(calls)) =
            Target::read(&self.makefile, &rule.target, &*self.host).ok()??
        else {
            let earlier = self.booting_among(known_prerequisites(rule))?;
            return Some(follows(&earlier));
        };
        if let Some(script) = self.script_that_names_qemu(&target) {
            return Some(Skip::Unsupported(format!("QEMU is started inside {script}")));
        }
        if let Some(detail) = calls.iter().find_map(|call| self.call_that_boots_otherwise(&mut target, call))
        {
            return Some(Skip::Unsupported(detail));
        }
        let booting: BTreeSet<_> =
            known_prerequisites(rule).filter_map(|name| self.booting_among([name])).collect();
        let first = booting.first()?;
        if calls.is_empty() && !target.lines.iter().all(|line| only_prints(&line.text)) {
            return Some(follows(first));
        }
        let is_scoped = !target.scope.is_global() || self.is_tested_as_goal(&rule.target);
        let left_out =
            booting.iter().find(|name| !is_run(name) && !self.project.settings.tests.matches(name));
        if !is_scoped && left_out.is_some_and(|name| self.is_session(name)) {
            return Some(Skip::Session(left_out?.clone()));
        }
        let name = left_out.or(is_scoped.then_some(first))?;
        Some(Skip::Unsupported(format!("it boots only through its prerequisite `{name}`")))
    }

    /// Whether the target's boot goes on until a person ends it.
    fn is_session(&self, name: &str) -> bool {
        let read = Target::read(&self.makefile, name, &*self.host);
        matches!(read, Ok(Some((_, Analysis::Single(boot)))) if matches!(boot.checks, Checks::Unchecked) && !is_meant_to_end(&boot))
    }

    /// Whether the Makefile compares `MAKECMDGOALS` with this name, which can change what its prerequisites boot.
    fn is_tested_as_goal(&self, name: &str) -> bool {
        let names_it = |line: &str| {
            line.contains("MAKECMDGOALS")
                && line.split(|c: char| c.is_whitespace() || ",()'\"".contains(c)).any(|word| word == name)
        };
        let mut texts = self.makefile.files().iter().filter_map(|file| files::read_bytes(file).ok());
        texts.any(|text| String::from_utf8_lossy(&text).lines().any(names_it))
    }

    fn script_that_names_qemu(&self, target: &Target) -> Option<String> {
        let is_separator = |character: char| character.is_whitespace() || ";&|()'\"".contains(character);
        let mut words = target.lines.iter().flat_map(|line| line.text.split(is_separator));
        let script = words.find(|word| {
            let path = self.project.folder.join(word);
            let is_small = path.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_SCRIPT_BYTES);
            is_small
                && !self.makefile.files().contains(&path)
                && self.makefile.rule(word).is_ok_and(|rule| rule.is_none_or(|rule| !rule.has_recipe))
                && files::read_text(&path).is_ok_and(|text| text.contains("qemu-system-"))
        });
        script.map(str::to_owned)
    }

    /// Describes a call of make whose boots are not the registry's, because it uses another Makefile or other
    /// variables.
    fn call_that_boots_otherwise(&self, target: &mut Target, call: &SubMake) -> Option<String> {
        if !self.is_local(call) {
            let launches = |callee: &Makefile| {
                let mut rules = callee
                    .targets()
                    .into_iter()
                    .chain(callee.patterns())
                    .filter_map(|name| callee.rule(name).ok()?);
                rules.any(|rule| may_launch(callee, &rule))
            };
            // If the other Makefile cannot be read yet, only the goal's name can tell whether it boots.
            let is_test = call.goals.is_empty()
                || call.goals.iter().any(|goal| self.project.settings.tests.matches(goal));
            let may_boot =
                self.callee(target, call).ok().flatten().map_or(is_test, |callee| launches(&callee));
            return may_boot.then(|| "it calls another Makefile, which may boot".into());
        }
        let is_changed = call.is_checked || !call.variables.is_empty() || !call.environment.is_empty();
        let booting = self.booting_among(goals(&self.makefile, call)).filter(|_| is_changed)?;
        Some(format!("it has make reach `{booting}` with other variables or a check of its own"))
    }
}

fn follows(boot: &str) -> Skip {
    Skip::CustomAssertion(format!("the recipe follows a boot in its prerequisite `{boot}`"))
}

/// Whether the line does no more than print, as `echo all passed` does.
fn only_prints(script: &str) -> bool {
    let unquoted: String = script.split(['\'', '"']).step_by(2).collect();
    let program = unquoted.split_whitespace().next();
    program
        .is_none_or(|program| ["echo", "printf", "true", ":"].contains(&program) || program.starts_with('#'))
        && !unquoted.contains([';', '&', '|', '\n'])
}

/// Skips the target if a prerequisite's recipe assigns a variable that the launch reads. Only make can follow that.
pub(crate) fn assigned_on_the_way(target: &Target) -> Option<Skip> {
    let mut seen = BTreeSet::new();
    let mut pending: Vec<&str> = target.makefile.listed_prerequisites(&target.rule.target).collect();
    while let Some(name) = pending.pop() {
        for variable in target.makefile.assigned_by_recipe(name) {
            let mut read = target.recipe.folded.clone();
            target.recipe.lines.iter().for_each(|line| read.consume(&line.text));
            if read.variables.contains(variable) {
                return Some(Skip::Unsupported(format!(
                    "the recipe of its prerequisite `{name}` assigns {variable}"
                )));
            }
        }
        pending.extend(target.makefile.listed_prerequisites(name).filter(|name| seen.insert(*name)));
    }
    None
}
