//! Keeps a choice of options open for the host to make, as in `[ -w /dev/kvm ] && accel=-enable-kvm`.

use std::collections::BTreeSet;

use crate::recipe::model::diagram::Set;
use crate::recipe::model::outcomes::OutcomeSpace;
use crate::recipe::model::state::State;
use crate::recipe::model::symbols::{Symbol, SymbolTable};
use crate::recipe::model::text::RecipeText;
use crate::recipe::syntax::tree::{Chain, Command, CommandKind, FragmentKind, RedirectOperator, Token};

/// These commands change nothing, so they may be run again.
const QUESTIONS: [&str; 12] =
    ["[", "test", "true", "false", ":", "echo", "which", "type", "uname", "grep", "nproc", "id"];

/// Joins the states `after` a chain into one, if they differ only in their variables. Each variable that
/// differs becomes an expansion that runs the chain again on the host.
pub(super) fn defer_choice(
    chain: &Chain,
    before: &State,
    after: &[State],
    space: &mut OutcomeSpace,
    symbols: &mut SymbolTable,
    recipe: RecipeText<'_>,
) -> Option<State> {
    let is_candidate = |state: &State| state.is_running() && !state.has_launched();
    let differs = |state: &State| state.shell.variables != after[0].shell.variables;
    if !after.iter().all(is_candidate) || !after.iter().any(differs) {
        return None;
    }
    if !only_asks(std::slice::from_ref(chain)) || before.shell.arguments.is_some() {
        return None;
    }
    let source = recipe.source(&chain.bytes()).replace("\\\n", "");
    let preamble = symbols.preamble(&source, &before.shell).filter(|_| !source.contains("$?"))?;
    let mut state = State { guard: Set::NONE, ..after[0].clone() };
    for other in after {
        state.guard = space.diagram().or(state.guard, other.guard);
        state.horizon = state.horizon.max(other.horizon);
    }
    let all_names: BTreeSet<&String> = after.iter().flat_map(|state| state.shell.variables.keys()).collect();
    for name in all_names {
        if after.iter().any(|other| other.shell.variables.get(name) != after[0].shell.variables.get(name)) {
            let source = format!("$({preamble}{{ {source}; }} >/dev/null 2>&1; printf %s \"${name}\")");
            state.assign(name, symbols.character(Symbol::Host { source, quoted: false, instance: 1 }).into());
        }
    }
    Some(space.unknown_status(state, "a test of the host decides the verdict".into()))
}

fn only_asks(list: &[Chain]) -> bool {
    list.iter().all(|chain| {
        let pipelines = [&chain.first].into_iter().chain(chain.rest.iter().map(|(_, pipeline)| pipeline));
        !chain.background && pipelines.flat_map(|pipeline| &pipeline.commands).all(is_question)
    })
}

fn is_question(command: &Command) -> bool {
    let writes_nothing = command.redirects.iter().all(|redirect| match redirect.operator {
        RedirectOperator::Read | RedirectOperator::Duplicate => true,
        operator => operator == RedirectOperator::Write && redirect.target.text() == Some("/dev/null"),
    });
    writes_nothing
        && match &command.kind {
            CommandKind::Simple { assignments, words } => {
                let asks = match words.iter().map(Token::text).take(2).collect::<Vec<_>>()[..] {
                    [] | [Some("command"), Some("-v")] => true,
                    [name, ..] => name.is_some_and(|name| QUESTIONS.contains(&name)),
                };
                asks && words.iter().chain(assignments.iter().map(|(_, value)| value)).all(expands_harmlessly)
            }
            CommandKind::Group(list) => only_asks(list),
            CommandKind::If { branches, otherwise } => {
                only_asks(otherwise)
                    && branches.iter().all(|(condition, body)| only_asks(condition) && only_asks(body))
            }
            CommandKind::Case { subject, arms } => {
                expands_harmlessly(subject) && arms.iter().all(|arm| only_asks(&arm.body))
            }
            _ => false,
        }
}

fn expands_harmlessly(token: &Token) -> bool {
    token.pieces.iter().all(|piece| match &piece.kind {
        FragmentKind::Substitution { script, .. } => only_asks(script),
        kind => !matches!(kind, FragmentKind::Process(_)),
    })
}
