//! Reads conditionals. If the condition is known one branch is read, and if a probe decides it, both are.

use super::{BlockEnd, Reader};
use crate::make::evaluator::Evaluator;
use crate::make::symbolic::truth::Truth;
use crate::make::syntax::statement::{Condition, Statement};
use crate::make::syntax::text::first_word;
use crate::make::variable::consume_parts;
use crate::support::error::{Error, Location, Result};
use crate::template::{Folded, Value};

impl Reader<'_> {
    /// Reads up to the matching `endif`. `condition` is `None` if the whole conditional is in a branch that is not
    /// taken.
    pub(super) fn conditional(
        &mut self,
        evaluator: &mut Evaluator<'_>,
        condition: Option<Condition<'_>>,
    ) -> Result<()> {
        let start = evaluator.location().clone();
        evaluator.nested(|evaluator| {
            evaluator.budget().count_conditional()?;
            let Some(condition) = condition else { return self.branches(evaluator, [false, false], &start) };
            let test = test(evaluator, &condition)?;
            let truth = Truth::of(&test);
            if matches!(truth, Truth::When(_))
                && self.both_branches(evaluator, &truth, condition.negated, &start)
            {
                return if self.rule_ended { self.end_rule(evaluator) } else { Ok(()) };
            }
            let mut cause = Folded::default();
            let first = evaluator.decide(&test, &truth, &mut cause)? != condition.negated;
            evaluator.because(&cause, |evaluator| self.branches(evaluator, [first, !first], &start))
        })
    }

    /// Reads the branches. `live` says whether the first is taken, and whether the rest are.
    fn branches(&mut self, evaluator: &mut Evaluator<'_>, live: [bool; 2], start: &Location) -> Result<()> {
        let end = match self.block(evaluator, live[0])? {
            BlockEnd::Else(line) => match Statement::of(&line) {
                Statement::Else(Some(condition)) => {
                    return self.conditional(evaluator, live[1].then_some(condition));
                }
                _ => self.block(evaluator, live[1])?,
            },
            end => end,
        };
        match end {
            BlockEnd::Endif => Ok(()),
            BlockEnd::Else(_) => Err(Error::new("a conditional has a second `else`")),
            BlockEnd::File => Err(Error::new("missing `endif`").at(start)),
        }
    }

    /// Evaluates the conditional both ways and merges the results. If a branch does more than assign variables,
    /// evaluator changes nothing and returns false.
    fn both_branches(
        &mut self,
        evaluator: &mut Evaluator<'_>,
        truth: &Truth,
        negated: bool,
        start: &Location,
    ) -> bool {
        let (next, rule_ended) = (self.next, self.rule_ended);
        let mut ends_rule = false;
        let merged = evaluator
            .attempt(|evaluator| {
                let mut guess = |first: bool| {
                    (self.next, self.rule_ended) = (next, rule_ended);
                    let journal = evaluator
                        .guess_assignments(|evaluator| self.branches(evaluator, [first, !first], start));
                    ends_rule |= self.rule_ended;
                    journal
                };
                let (then, otherwise) = (guess(!negated)?, guess(negated)?);
                evaluator.merge(truth, &then, &otherwise)
            })
            .is_some();
        self.rule_ended = if merged { ends_rule } else { rule_ended };
        if !merged {
            self.next = next;
        }
        merged
    }
}

/// Gives a value that has text exactly on the hosts where the `ifeq` or `ifdef` holds.
fn test(evaluator: &mut Evaluator<'_>, condition: &Condition<'_>) -> Result<Value> {
    let mut folded = Folded::default();
    let mut test = if condition.compares {
        let (left, right) = condition.sides()?;
        let sides = [evaluator.expand_text(left)?, evaluator.expand_text(right)?];
        let differ = |one: &Value, other: &Value| {
            matches!((Truth::of(one), Truth::of(other)), (Truth::Yes, Truth::No))
        };
        let [left, right] = &sides;
        if (left.extent().has_probe || right.extent().has_probe)
            && !differ(left, right)
            && !differ(right, left)
        {
            return Ok(Value::probe("eq", sides.into()));
        }
        evaluator.budget().spend(left.extent().bytes + right.extent().bytes)?;
        sides.iter().for_each(|side| folded.consume(side));
        Truth::from(left.outline() == right.outline()).value()
    } else {
        let name = evaluator.expand_fully(condition.text, &mut folded)?;
        let (name, "") = first_word(&name) else {
            return Err(Error::new("invalid syntax in conditional").remedy("give `ifdef` one name"));
        };
        if let Some(local) = evaluator.local(name) {
            Value::clone(&local)
        } else {
            let variable = evaluator.consult(&name.into()).map(|(variable, _)| variable).unwrap_or_default();
            folded.variables.insert(name.into());
            folded.add(&variable.folded);
            consume_parts(&variable.parts, &mut folded);
            variable.filled.value()
        }
    };
    test.folded.add(&folded);
    Ok(test)
}
