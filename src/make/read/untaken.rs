//! Records what a line in an untaken branch would have changed, so that those things depend on the condition.

use crate::make::evaluator::Evaluator;
use crate::make::symbolic::shape;
use crate::make::syntax::statement::{Operator, Statement};
use crate::make::syntax::text::{ExpansionStage, file_names, split_unquoted};
use crate::support::error::Result;
use crate::template::Value;
use crate::template::functions::words;
use crate::template::syntax::{Dialect, parse};

pub(super) fn note_untaken(
    evaluator: &mut Evaluator<'_>,
    statement: &Statement<'_>,
    line: &str,
    is_indented: bool,
) {
    if evaluator.conditions().is_empty() {
        return;
    }
    match statement {
        Statement::Assign(assignment) | Statement::Define(assignment) => {
            note_untaken_variables(evaluator, assignment.name);
            if assignment.operator != Operator::Recursive {
                note_untaken_expansion(evaluator, assignment.value);
            }
        }
        Statement::Undefine(names, _) | Statement::Export { names, .. } => {
            note_untaken_variables(evaluator, names)
        }
        Statement::Include { names, .. } if names_dependency_files(evaluator, names) => {}
        Statement::Other if is_indented => {}
        Statement::Other => {
            note_untaken_expansion(evaluator, line);
            note_untaken_rule(evaluator, line);
        }
        _ => evaluator.make_everything_conditional(),
    }
}

/// Notes the variables that form the names which an `$(eval)` assigns. With other values it could assign any
/// variable.
pub(super) fn note_computed_names(evaluator: &mut Evaluator<'_>, text: &Value) -> Result<()> {
    let mut start = 0;
    for line in text.outline().split_inclusive('\n') {
        if let Some(end) = line.find('=').filter(|_| !line.starts_with(evaluator.collected().recipe_prefix)) {
            evaluator.budget().spend(size_of_val(text.pieces.as_slice()))?;
            let mut names = evaluator.conditions().causes();
            names.consume(&text.slice(start..start + end));
            evaluator.collected().structural.variables.extend(names.variables);
        }
        start += line.len();
    }
    Ok(())
}

fn note_untaken_expansion(evaluator: &mut Evaluator<'_>, text: &str) {
    if text.contains('$') && evaluator.can_define(&parse(text, Dialect::Make)) {
        evaluator.make_everything_conditional();
    }
}

fn note_untaken_variables(evaluator: &mut Evaluator<'_>, names: &str) {
    let Some(names) =
        evaluator.guess(|evaluator| evaluator.expand_text(names)).and_then(|names| names.known())
    else {
        return evaluator.make_everything_conditional();
    };
    let causes = evaluator.conditions().causes();
    for name in words(&names) {
        evaluator.globals_mut().edit(&name.into()).folded.add(&causes);
    }
}

fn note_untaken_rule(evaluator: &mut Evaluator<'_>, line: &str) {
    let (targets, rest) = split_unquoted(line, b":", ExpansionStage::Unexpanded);
    let Some(targets) = evaluator.guess(|evaluator| evaluator.expand_text(&targets)) else { return };
    let targets = targets.outline();
    let Some(targets) =
        targets.split_once(':').map(|(names, _)| names).or((!rest.is_empty()).then_some(&targets))
    else {
        return;
    };
    let causes = evaluator.conditions().causes();
    for target in file_names(targets) {
        if matches!(target.as_str(), ".ONESHELL" | ".IGNORE" | ".SECONDEXPANSION" | ".POSIX") {
            evaluator.make_everything_conditional();
        }
        evaluator.collected().rules.add_untaken(&target, &causes);
    }
}

fn names_dependency_files(evaluator: &mut Evaluator<'_>, names: &str) -> bool {
    evaluator
        .guess(|evaluator| evaluator.expand_text(names))
        .is_some_and(|names| shape::lists_dependency_files(&names))
}
