//! Finds the tests that are no proofs, whether or not the registry lists them.

use std::collections::BTreeMap;

use super::lists::is_plain_list_recipe;
use super::mentions::{Mentions, OUTWARD_WORDS};
use super::steps::{BuildStep, Walk, Walker};
use crate::derive::Derivation;
use crate::derive::skip::NOTHING_CHECKS;
use crate::project::Project;
use crate::registry::{Reason, Skipped};

/// A goal whose name starts with one of these prepares a test, as `download-test-image` does.
const PREPARING_WORDS: [&str; 8] =
    ["build", "compile", "create", "download", "fetch", "gen", "generate", "prepare"];
const CLEANING_WORDS: [&str; 4] = ["clean", "clobber", "distclean", "mrproper"];
const DEBUGGING_WORDS: [&str; 3] = ["debug", "gdb", "interactive"];
const INTERACTIVE_WORDS: [&str; 7] = ["console", "debug", "gdb", "interactive", "qemu", "run", "shell"];

/// `grade` is the test goal of the teaching kernels.
pub(super) const CONVENTIONAL_GOALS: [&str; 4] = ["check", "grade", "test", "tests"];

const NAMES_QEMU: &str = "a script or a prerequisite of it names QEMU";

/// The entry of a test that the registry does not hold.
pub(super) fn unlisted(reason: Reason, detail: String) -> Skipped {
    Skipped { reason, detail, remedy: "nothing: it runs as it is".into(), delegated: true }
}

fn has_word(name: &str, words: &[&str]) -> bool {
    name.split(['-', '_', '/']).any(|word| words.contains(&word))
}

type SkippedTable = BTreeMap<String, Skipped>;

/// The delegated tests, and the targets that do not run. A target among `named` runs unless it would never end.
pub(super) fn tests(
    project: &Project,
    derivation: &Derivation,
    walker: &mut Walker<'_>,
    named: &[String],
) -> (SkippedTable, SkippedTable) {
    let (mut delegated, mut skipped) = (SkippedTable::new(), SkippedTable::new());
    let is_named_like_a_test =
        |name: &str| project.settings.tests.matches(name) || CONVENTIONAL_GOALS.contains(&name);
    for (name, entry) in &derivation.registry.skipped {
        let entry =
            reconsidered(walker, name, entry.clone(), named.contains(name), is_named_like_a_test(name));
        let table = if entry.delegated { &mut delegated } else { &mut skipped };
        table.insert(name.clone(), entry);
    }
    let is_a_command = |name: &str| project.settings.commands().any(|(command, _)| command == name);
    let mut found = Vec::new();
    for name in derivation.makefile.targets() {
        let is_adopted = derivation.adopted.contains_key(name);
        let has_table = project.settings.named_targets().any(|named| named == name);
        if !(is_adopted || has_table || is_named_like_a_test(name))
            || !is_unlisted_goal(derivation, name)
            || is_a_command(name)
        {
            continue;
        }
        let walk = walker.walk(name);
        let is_a_goal =
            named.iter().any(|word| word == name) && walk.goal().is_some_and(|goal| goal.does_something());
        let by_settings =
            has_table.then_some("the settings name it").or(is_a_goal.then_some("a goal that was named"));
        let detail = if is_adopted {
            Some("it has a marker file")
        } else {
            why_it_is_a_test(walker, &walk).or(by_settings)
        };
        let Some(detail) = detail else {
            // Its name calls it a test, so it is not left out in silence.
            let is_ours = |goal: &BuildStep| name.starts_with("proof-") && goal.text().contains("bootproof");
            if walk.goal().is_some_and(|goal| goal.does_something() && !is_a_file(goal) && !is_ours(goal)) {
                let detail =
                    "nothing shows that it boots, and it looks like a lint or a step towards a test".into();
                let remedy =
                    format!("name it to run it, or give it a `[targets.{name:?}]` in bootproof.toml");
                skipped.insert(
                    name.to_owned(),
                    Skipped { reason: Reason::Unsupported, detail, remedy, delegated: false },
                );
            }
            continue;
        };
        delegated.insert(name.to_owned(), unlisted(Reason::Unsupported, detail.into()));
        // The members of a list would run without the values of its matrix.
        let has_matrix = has_table && project.settings.target(name, name).matrix.is_some();
        if !is_adopted && !has_matrix {
            found.push((name, walk));
        }
    }
    for (name, walk) in found {
        replace_list(walker, name, &walk, &mut delegated);
    }
    (delegated, skipped)
}

/// Decides whether a target that the registry skips is run by make.
fn reconsidered(
    walker: &mut Walker<'_>,
    name: &str,
    mut entry: Skipped,
    is_named: bool,
    is_named_like_a_test: bool,
) -> Skipped {
    let is_unchecked = entry.reason == Reason::NoAssertion;
    let is_interactive = is_unchecked && !is_named_like_a_test && has_word(name, &INTERACTIVE_WORDS);
    if is_named {
        let will_end = !is_unchecked || (entry.detail == NOTHING_CHECKS && !is_interactive);
        entry.delegated |= will_end && !name.contains('%');
    } else if is_named_like_a_test && !is_unchecked && has_word(name, &DEBUGGING_WORDS) && !name.contains('%')
    {
        entry.delegated = true;
    } else if entry.delegated && !walker.derivation.adopted.contains_key(name) {
        // The name of a test, or of one of its steps, says nothing against it.
        let is_outward = !is_named_like_a_test && reaches_out(&walker.walk(name));
        if is_outward {
            entry.detail = "it installs, flashes, publishes or cleans".into();
            entry.remedy = format!("name it to run it: `bootproof run {name}`");
        }
        entry.delegated = !is_interactive && !is_outward;
    }
    entry
}

/// A list of tests would repeat its members, so it gives way to them. A member that boots is a test by any name.
fn replace_list(walker: &mut Walker<'_>, name: &str, walk: &Walk, delegated: &mut SkippedTable) {
    let derivation = walker.derivation;
    let Some(called) = walk.goal().and_then(|goal| is_plain_list_recipe(goal)) else { return };
    let is_a_test = |other: &String, delegated: &SkippedTable| {
        delegated.contains_key(other)
            || (derivation.registry.has_goal(other) && !derivation.registry.skipped.contains_key(other))
    };
    let mut reached = walk.steps().map(|step| &step.name).chain(&called);
    if !reached.any(|other| other != name && is_a_test(other, delegated)) {
        return;
    }
    delegated.remove(name);
    let listed = walk.goal().into_iter().flat_map(|goal| &goal.prerequisites).chain(&called);
    for member in listed.filter(|member| is_unlisted_goal(derivation, member)) {
        let walk = walker.walk(member);
        let repeats_a_test = walk.steps().any(|step| is_a_test(&step.name, delegated));
        if !repeats_a_test && why_it_is_a_test(walker, &walk) == Some(NAMES_QEMU) {
            delegated.insert(member.clone(), unlisted(Reason::Unsupported, NAMES_QEMU.into()));
        }
    }
}

/// Whether make has a rule for this name, of which the registry says nothing.
pub(super) fn is_unlisted_goal(derivation: &Derivation, name: &str) -> bool {
    !derivation.registry.has_goal(name)
        && derivation.registry.boot(name).is_none()
        && !name.contains(['*', '?', '[', '{'])
        && derivation.has_rule(name)
}

fn reaches_out(walk: &Walk) -> bool {
    let is_outward =
        |step: &&std::rc::Rc<BuildStep>| !step.name.contains('.') && has_word(&step.name, &OUTWARD_WORDS);
    walk.steps().any(|step| is_outward(&step))
        || walk.goal().is_some_and(|goal| has_word(&goal.name, &CLEANING_WORDS))
}

fn all_mentions(walker: &mut Walker<'_>, walk: &Walk) -> Mentions {
    let mut all = Mentions::default();
    walk.steps().for_each(|step| all.add(walker.mentions(step)));
    all
}

/// `check-format` and its like are lints far more often than tests.
fn is_lint(name: &str) -> bool {
    has_word(name, &["check"]) && !CONVENTIONAL_GOALS.contains(&name)
}

fn is_a_file(goal: &BuildStep) -> bool {
    let text = goal.text();
    // `test` is also a command of the shell's.
    let names_itself = match CONVENTIONAL_GOALS.contains(&goal.name.as_str()) {
        true => super::mentions::written(&text).any(|file| file == goal.name),
        false => super::mentions::words(&text).any(|word| word == goal.name),
    };
    !goal.phony && !goal.is_unread && (goal.name.contains(['.', '/']) || names_itself)
}

/// For a goal that is named like a test. One that leads to QEMU always is.
fn why_it_is_a_test(walker: &mut Walker<'_>, walk: &Walk) -> Option<&'static str> {
    let goal = walk.goal()?;
    let (all, own, text) = (all_mentions(walker, walk), walker.mentions(goal), goal.text());
    let prepares = goal.name.split(['-', '_']).next().is_some_and(|word| PREPARING_WORDS.contains(&word));
    let registry = &walker.derivation.registry;
    let calls_a_boot = own.calls_make
        && super::mentions::words(&super::mentions::without_messages(&text))
            .any(|word| registry.targets().any(|target| target == word));
    let is_conventional = CONVENTIONAL_GOALS.contains(&goal.name.as_str());
    match () {
        () if goal.is_unread => Some("its rule could not be read"),
        () if !own.emulators.is_empty() && own.has_boot_options => Some(NAMES_QEMU),
        () if is_a_file(goal) => None,
        () if !all.emulators.is_empty() => Some(NAMES_QEMU),
        () if calls_a_boot => Some("it has make boot, and checks more"),
        // Nothing shows that it boots, so the doubt goes against a goal that may change more than the tree.
        () if all.reaches_out || prepares || reaches_out(walk) || has_word(&goal.name, &DEBUGGING_WORDS) => {
            None
        }
        () if is_conventional && walk.steps().any(|step| step.does_something()) => {
            Some("it is the project's own test goal")
        }
        () if is_lint(&goal.name) && !(own.runs_a_script && own.calls_make) => None,
        () => goal.does_something().then_some("it runs a program, which may boot"),
    }
}
