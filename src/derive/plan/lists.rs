//! Goals that list tests, such as `test: test-a test-b`. One runs whole unless the settings split it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use super::pattern::pattern;
use super::sharing::is_harmless;
use super::steps::{BuildStep, Walk, Walker};
use crate::make::Scope;

pub(super) struct TestList {
    /// The tests that it reaches, in make's order.
    pub(super) members: Vec<String>,
    /// What it does besides listing tests, as a clause.
    obstacle: Option<String>,
    may_split: bool,
}

/// The goals that a recipe has make build, if it does nothing else but print.
pub(super) fn is_plain_list_recipe(step: &BuildStep) -> Option<Vec<String>> {
    const MAKE: &str = r"make(?: +(?:-s|--silent|--no-print-directory))*";
    const GOALS: &str = r"((?: +[\w.+/][\w.+/-]*)+)";
    static CALLS: LazyLock<Regex> = LazyLock::new(|| {
        let each = format!(r#"for \w+ in{GOALS} *; *do +{MAKE} +"?\$\{{?\w+\}}?"?"#);
        pattern(&format!(
            r"^(?:{MAKE}{GOALS}|set -e *; *{each} *; *done|{each} *\|\| *exit(?: 1)? *; *done)$"
        ))
    });
    if step.is_unread || step.is_guarded {
        return None;
    }
    let mut goals = Vec::new();
    for line in step.lines.iter().filter(|line| !is_harmless(line) || line.trim_start().starts_with("mkdir"))
    {
        let line = Vec::from_iter(line.replace("\\\n", " ").split_whitespace()).join(" ");
        let listed = CALLS.captures(&line)?.iter().skip(1).flatten().next()?;
        goals.extend(listed.as_str().split_whitespace().map(str::to_owned));
    }
    Some(goals)
}

/// Says what a list does besides its tests, if anything, since a plain run takes the tests alone.
pub(super) fn left_out(walker: &mut Walker<'_>, walks: &BTreeMap<&str, &Walk>, goal: &str) -> Option<String> {
    let (list, others) = TestList::gather(walker, walks, goal);
    let is_run = |name: &str| walks.values().flat_map(|walk| walk.steps()).any(|step| step.name == name);
    let is_a_task = |name: &&String| {
        let step = walker.global_step(name);
        step.is_some_and(|step| is_plain_list_recipe(&step).is_none() && !name.contains(['.', '/']))
            && !is_run(name)
    };
    let name = others.iter().map(|(name, _)| name).find(is_a_task).filter(|_| !list.members.is_empty())?;
    let what = if name == goal { "has a recipe of its own".into() } else { format!("also makes `{name}`") };
    Some(format!("`{goal}` {what}, which this run leaves out; `bootproof run {goal}` does not"))
}

impl TestList {
    /// Also returns what else the goal makes, each with the number of members that come before it.
    fn gather(
        walker: &mut Walker<'_>,
        walks: &BTreeMap<&str, &Walk>,
        goal: &str,
    ) -> (Self, Vec<(String, usize)>) {
        let derivation = walker.derivation;
        let mut list = Self { members: Vec::new(), obstacle: None, may_split: false };
        let (mut pending, mut seen, mut others) = (vec![goal.to_owned()], BTreeSet::new(), Vec::new());
        while let Some(name) = pending.pop() {
            if !seen.insert(name.clone()) {
                continue;
            }
            if name != goal && walks.get(&*name).is_some_and(|walk| is_member(walker, &name, walk)) {
                list.members.push(name);
                continue;
            }
            let Some(step) = walker.global_step(&name) else {
                others.push((name, list.members.len()));
                continue;
            };
            let calls = is_plain_list_recipe(&step);
            if calls.is_none() || !derivation.makefile.scope(&name, &Scope::default()).is_global() {
                others.push((name, list.members.len()));
            }
            pending.extend(step.prerequisites.iter().cloned().chain(calls.unwrap_or_default()).rev());
        }
        (list, others)
    }

    /// `walks` holds every test, by its goal. `may_split` says that the settings call its members independent.
    pub(super) fn read(
        walker: &mut Walker<'_>,
        walks: &BTreeMap<&str, &Walk>,
        goal: &str,
        may_split: bool,
    ) -> Self {
        let derivation = walker.derivation;
        let (mut list, others) = Self::gather(walker, walks, goal);
        let members = Vec::from_iter(list.members.iter().map(|name| (name, walks[&**name])));
        // What every member builds for itself anyway, and alike, may be listed in front of them.
        let is_extra = |(name, members_before): &(String, usize)| {
            *members_before > 0 || !members.iter().all(|(_, walk)| builds_as_listed(walker, walk, name))
        };
        let other = others.into_iter().find(is_extra);
        list.obstacle = match other {
            Some((name, _)) if name == goal => Some("it has a recipe or variables of its own".into()),
            Some((name, _)) => Some(format!("it also makes `{name}`")),
            None if derivation.makefile.reads_goals() && differs_as_goal(walker, goal, &members) => {
                Some("the Makefile reads which goal was named".into())
            }
            None => None,
        };
        list.may_split = may_split;
        list
    }

    pub(super) fn is_split(&self) -> bool {
        self.may_split && self.obstacle.is_none() && !self.members.is_empty()
    }

    pub(super) fn notice(&self, goal: &str) -> Option<String> {
        match &self.obstacle {
            _ if self.members.is_empty() => None,
            None if !self.may_split => Some(format!(
                "`{goal}` runs whole, as make runs it. If its tests do not depend on each other, `split = true` under \
                 `[targets.{goal:?}]` in bootproof.toml runs them side by side"
            )),
            None => {
                Some(format!("`{goal}` selects the {} targets under it that start QEMU", self.members.len()))
            }
            Some(obstacle) => Some(format!("`{goal}` runs whole, as one test, because {obstacle}")),
        }
    }
}

fn is_member(walker: &mut Walker<'_>, name: &str, walk: &Walk) -> bool {
    let registry = &walker.derivation.registry;
    let is_listed = registry.has_goal(name);
    !registry.benchmarks.contains_key(name)
        && (is_listed || walk.steps().any(|step| !walker.mentions(step).emulators.is_empty()))
}

/// Whether a test needs this target, and builds it as a list without variables would.
fn builds_as_listed(walker: &mut Walker<'_>, walk: &Walk, name: &String) -> bool {
    let mut steps = walk.own.iter().map(|visit| &visit.step);
    match walker.global_step(name) {
        Some(global) => steps.any(|step| step.name == *name && step.is_built_like(&global)),
        None => steps.any(|step| step.prerequisites.contains(name)),
    }
}

fn differs_as_goal(walker: &mut Walker<'_>, goal: &str, members: &[(&String, &Walk)]) -> bool {
    let whole = walker.walk(goal);
    let alone = || members.iter().flat_map(|(_, walk)| walk.steps());
    whole.steps().any(|step| {
        let mut others =
            alone().filter(|other| other.name == step.name).cloned().chain(walker.global_step(&step.name));
        others.any(|other| !other.is_built_like(step))
    })
}
