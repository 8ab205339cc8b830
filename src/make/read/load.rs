//! Reads the Makefiles once: defines the variables that make starts with, reads each file, and finishes the rules.

use std::path::Path;

use super::reader::Reader;
use crate::make::builtin;
use crate::make::database::Database;
use crate::make::evaluator::Evaluator;
use crate::make::invocation::Invocation;
use crate::make::mentions::SearchFor;
use crate::make::state::files::Files;
use crate::make::symbolic::installed;
use crate::make::syntax::text::{file_names, plain_name};
use crate::make::variable::{Origin, Settable, Variable};
use crate::support::error::Result;
use crate::template::functions::words;
use crate::template::{Folded, Value};

/// If a probe gives a rule's targets, the probe is only run to list them when the recipe mentions this word.
const LISTED_WORD: &str = "qemu";

pub(crate) fn read(invocation: &Invocation, files: Files) -> Result<Database> {
    let mut evaluator = Evaluator::for_reading(invocation, files, invocation.start(), Reader::eval);
    predefine(&mut evaluator);
    read_preamble(&mut evaluator)?;
    for path in &invocation.makefiles {
        let relative = path.strip_prefix(&invocation.folder).unwrap_or(path);
        Reader::read_file(&mut evaluator, relative, &plain_name(&relative.to_string_lossy()).into())?;
    }
    conclude(&mut evaluator).map_err(|error| error.at(evaluator.location()))?;
    Ok(evaluator.into_database())
}

pub(crate) fn command_line_variable(text: &str) -> Variable {
    Variable { settable: Settable::CommandLine, ..Variable::recursive(text, Origin::CommandLine) }
}

pub(crate) fn goals_variable(goals: &[String]) -> Variable {
    let variable = Variable::simple(goals.join(" ").as_str().into(), Origin::Default);
    Variable { settable: Settable::Never, ..if goals.is_empty() { Variable::default() } else { variable } }
}

fn predefine(evaluator: &mut Evaluator<'_>) {
    let invocation = evaluator.invocation();
    let mut set = |name: &str, variable| *evaluator.globals_mut().edit(&name.into()) = variable;
    for (name, text) in builtin::VARIABLES {
        set(name, Variable::recursive(text, Origin::Default));
    }
    for name in installed::VARIABLES {
        set(name, Variable::simple(installed::value(name), Origin::Default));
    }
    set("MAKELEVEL", Variable::recursive("0", Origin::Environment));
    for (name, text) in &invocation.environment {
        set(name, Variable::recursive(text, Origin::Environment));
    }
    let own = |value, settable| Variable { settable, ..Variable::simple(value, Origin::File) };
    set(
        "SHELL",
        Variable { settable: Settable::CommandLine, ..Variable::recursive("/bin/sh", Origin::File) },
    );
    set("CURDIR", own(Value::probe("abspath", vec![".".into()]), Settable::CommandLine));
    set("MAKEFILE_LIST", own(Value::default(), Settable::Never));
    set(".DEFAULT_GOAL", own(Value::default(), Settable::CommandLine));
    set("MAKEFLAGS", Variable { settable: Settable::Never, ..Variable::recursive("", Origin::File) });
    set("MAKECMDGOALS", goals_variable(&invocation.goals));
    for (name, text) in &invocation.overrides {
        set(name, command_line_variable(text));
    }
    evaluator.collected().rules.add_builtin_suffixes();
}

/// Reads the files that `MAKEFILES` names. They may be missing, and their rules give no default goal.
fn read_preamble(evaluator: &mut Evaluator<'_>) -> Result<()> {
    let names =
        evaluator.variable("MAKEFILES").and_then(|names| evaluator.ask(&names, &mut Folded::default()));
    evaluator.collected().in_preamble = true;
    for name in words(&names.map_err(|error| error.at(evaluator.location()))?) {
        evaluator.collected().files.note_include(name);
        if evaluator.invocation().folder.join(name).is_file() {
            Reader::read_file(evaluator, Path::new(name), &name.into())?;
        }
    }
    evaluator.collected().in_preamble = false;
    Ok(())
}

fn conclude(evaluator: &mut Evaluator<'_>) -> Result<()> {
    let folders = evaluator.variable("VPATH")?;
    let folders = evaluator.mark(&folders, &mut Folded::default())?;
    if !folders.trim().is_empty() {
        evaluator.collected().rules.set_search_path("%", &folders);
    }
    if evaluator.collected().rules.has(".POSIX")
        && evaluator.globals().get(".SHELLFLAGS").is_some_and(|flags| flags.origin == Origin::Default)
    {
        *evaluator.globals_mut().edit(&".SHELLFLAGS".into()) = Variable::recursive("-ec", Origin::Default);
    }
    let flags = evaluator.variable("MAKEFLAGS")?.outline();
    let drops_rules = |flag: &str| {
        flag.starts_with("--no-builtin-")
            || (!flag.starts_with("--") && !flag.contains(['=', '/']) && flag.contains(['r', 'R']))
    };
    let location = evaluator.location().clone();
    evaluator.collected().rules.convert_suffix_rules(!words(&flags).any(drops_rules), &location);
    list_probed_targets(evaluator)
}

fn list_probed_targets(evaluator: &mut Evaluator<'_>) -> Result<()> {
    for (names, clause) in evaluator.collected().rules.probed_rules().to_vec() {
        if evaluator.search(SearchFor::Word(LISTED_WORD)).finds_in_clause(&clause) {
            let names = evaluator.ask(&evaluator.unmark(&names), &mut Folded::default())?;
            evaluator.collected().rules.list_targets(file_names(&names));
        }
    }
    Ok(())
}
