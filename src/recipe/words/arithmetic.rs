//! Evaluates `$(( ))` over known numbers and over one status, such as `$(($? >> 1))`.

use std::collections::BTreeMap;

use brush_parser::ast::{ArithmeticExpr, ArithmeticTarget, BinaryOperator, UnaryOperator};

use super::expand::WordExpander;
use crate::recipe::model::atoms::Meaning;
use crate::recipe::model::diagram::{Atom, Set};
use crate::recipe::model::outcomes::OutcomeSpace;
use crate::recipe::model::state::State;
use crate::recipe::model::symbols::Symbol;
use crate::recipe::syntax::limits;
use crate::recipe::syntax::names::{is_name, names};

const EXPRESSION_BYTES: usize = 100;
/// `$?` is replaced by this name, because the grammar of expressions does not know it.
const LAST_STATUS: &str = "_last_status_";

enum Operand {
    Known(i64),
    Status(Atom),
}

/// Splits `state` by the value of the expression. Gives `None` if the value cannot be worked out.
pub(crate) fn split_by_value(
    source: &str,
    state: &State,
    expander: &mut WordExpander<'_, '_>,
    space: &mut OutcomeSpace,
) -> Option<Vec<(State, String)>> {
    let plain = source.replace("$?", LAST_STATUS).replace(['$', '{', '}'], "");
    let is_plain = source.len() <= EXPRESSION_BYTES && !source.contains("$(") && !plain.contains('[');
    let parse = || brush_parser::arithmetic::parse(&plain).map_err(|error| error.to_string());
    let expression = is_plain.then(|| limits::shielded(parse))?.ok()?;
    let mut operands = BTreeMap::new();
    for name in names(&plain).filter(|name| is_name(name)) {
        operands.insert(name, operand(name, state, expander, space)?);
    }
    let status = operands.values().find_map(|operand| match operand {
        Operand::Status(atom) => Some(*atom),
        Operand::Known(_) => None,
    });
    let evaluate = |value: u8| {
        evaluate(&expression, &|name| match operands.get(name)? {
            Operand::Known(number) => Some(*number),
            Operand::Status(atom) => (Some(*atom) == status).then_some(value.into()),
        })
    };
    let Some(status) = status else { return Some(vec![(state.clone(), evaluate(0)?.to_string())]) };
    let mut results = BTreeMap::new();
    for value in 0..=u8::MAX {
        let outcomes = space.diagram().within(status, value.into()..=value.into());
        let all = results.entry(evaluate(value)?).or_insert(Set::NONE);
        *all = space.diagram().or(*all, outcomes);
    }
    let part =
        |(number, outcomes): (i64, Set)| Some((space.split(state.clone(), outcomes).0?, number.to_string()));
    Some(results.into_iter().filter_map(part).collect())
}

fn operand(
    name: &str,
    state: &State,
    expander: &mut WordExpander<'_, '_>,
    space: &OutcomeSpace,
) -> Option<Operand> {
    let text = expander.parameter(if name == LAST_STATUS { "?" } else { name }, state)?;
    match expander.symbol(&text) {
        Some(&Symbol::Number(atom)) => {
            (*space.meaning(atom) == Meaning::Status).then_some(Operand::Status(atom))
        }
        _ if text.is_empty() => Some(Operand::Known(0)),
        // A leading 0 would be octal.
        _ => text.parse().ok().filter(|number: &i64| number.to_string() == text).map(Operand::Known),
    }
}

fn evaluate(expression: &ArithmeticExpr, variable: &dyn Fn(&str) -> Option<i64>) -> Option<i64> {
    match expression {
        ArithmeticExpr::Literal(number) => Some(*number),
        ArithmeticExpr::Reference(ArithmeticTarget::Variable(name)) => variable(name),
        ArithmeticExpr::UnaryOp(UnaryOperator::LogicalNot, operand) => {
            Some((evaluate(operand, variable)? == 0).into())
        }
        ArithmeticExpr::UnaryOp(UnaryOperator::UnaryMinus, operand) => {
            evaluate(operand, variable)?.checked_neg()
        }
        ArithmeticExpr::Conditional(condition, then, otherwise) => {
            evaluate(if evaluate(condition, variable)? == 0 { otherwise } else { then }, variable)
        }
        ArithmeticExpr::BinaryOp(operator, left, right) => {
            apply(*operator, evaluate(left, variable)?, evaluate(right, variable)?)
        }
        _ => None,
    }
}

fn apply(operator: BinaryOperator, left: i64, right: i64) -> Option<i64> {
    match operator {
        BinaryOperator::Add => left.checked_add(right),
        BinaryOperator::Subtract => left.checked_sub(right),
        BinaryOperator::Multiply => left.checked_mul(right),
        BinaryOperator::Divide => left.checked_div(right),
        BinaryOperator::Modulo => left.checked_rem(right),
        BinaryOperator::ShiftLeft => left.checked_shl(right.try_into().ok()?),
        BinaryOperator::ShiftRight => left.checked_shr(right.try_into().ok()?),
        BinaryOperator::BitwiseAnd => Some(left & right),
        BinaryOperator::BitwiseOr => Some(left | right),
        BinaryOperator::BitwiseXor => Some(left ^ right),
        BinaryOperator::Equals => Some((left == right).into()),
        BinaryOperator::NotEquals => Some((left != right).into()),
        BinaryOperator::LogicalAnd => Some((left != 0 && right != 0).into()),
        BinaryOperator::LogicalOr => Some((left != 0 || right != 0).into()),
        _ => None,
    }
}
