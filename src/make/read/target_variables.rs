//! Carries out an assignment for some targets or patterns.

use std::rc::Rc;

use super::assign;
use crate::make::evaluator::Evaluator;
use crate::make::prepared::Prepared;
use crate::make::rules::store::is_pattern;
use crate::make::symbolic::marks::has_mark;
use crate::make::syntax::statement::{Assignment, Operator};
use crate::make::variable::{Deferred, Origin};
use crate::support::error::Result;

pub(super) fn assign_to_each(
    evaluator: &mut Evaluator<'_>,
    targets: &[String],
    assignment: &Assignment<'_>,
) -> Result<()> {
    for target in targets {
        if is_pattern(target) || has_mark(target) {
            let prepared = prepare_scoped(evaluator, assignment)?;
            evaluator.collected().rules.add_late_variable(target, prepared);
            continue;
        }
        let mut table = evaluator.collected().rules.take_target_variables(target);
        evaluator.in_table(&mut table, |evaluator| {
            let prepared = prepare_scoped(evaluator, assignment)?;
            assign::assign_to_target(evaluator, &prepared)
        })?;
        evaluator.collected().rules.set_target_variables(target, table);
    }
    Ok(())
}

fn prepare_scoped(evaluator: &mut Evaluator<'_>, assignment: &Assignment<'_>) -> Result<Rc<Prepared>> {
    let mut prepared = assign::prepare(evaluator, assignment)?;
    // A value from the command line replaces evaluator one now, whatever a later `override` does to the global
    // variable.
    if let Some(text) = evaluator.invocation().overrides.get(&*prepared.name)
        && !assignment.modifiers.overrides
        && assignment.operator != Operator::IfUndefined
        && evaluator.globals().get(&prepared.name).is_some_and(|global| global.origin == Origin::CommandLine)
    {
        (prepared.operator, prepared.text, prepared.expanded) =
            (Operator::Recursive, Rc::new(Deferred::new(text)), None);
    }
    let prepared = Rc::new(prepared);
    evaluator.collected().rules.add_scoped_definition(&prepared);
    Ok(prepared)
}
