//! Carries out assignments of every flavour, both global ones and those for a target.

use std::rc::Rc;

use crate::make::evaluator::{Destination, Evaluator};
use crate::make::prepared::Prepared;
use crate::make::symbolic::truth::Truth;
use crate::make::syntax::statement::{Assignment, Modifiers, Operator};
use crate::make::variable::{Choice, Deferred, DefinitionPart, Origin, Settable, Variable};
use crate::support::error::{Error, Result};
use crate::template::functions::{is_space, words};
use crate::template::{Folded, Value, ValueBuilder};

fn variable_name(evaluator: &mut Evaluator<'_>, text: &str, folded: &mut Folded) -> Result<Rc<str>> {
    let name = evaluator.expand_fully(text, folded)?;
    if name.is_empty() {
        return Err(Error::new("empty variable name"));
    }
    Ok(name.into())
}

pub(super) fn prepare(evaluator: &mut Evaluator<'_>, assignment: &Assignment<'_>) -> Result<Prepared> {
    let Assignment { name, operator, value, modifiers } = *assignment;
    let mut folded = Folded::default();
    let name = variable_name(evaluator, name, &mut folded)?;
    // With another value, the name would be that of some other variable.
    evaluator.collected().structural.variables.extend(folded.variables.iter().cloned());
    folded.add(&evaluator.conditions().causes());
    let expanded = match operator {
        Operator::Simple | Operator::Immediate => Some(evaluator.expand_text(value)?),
        Operator::Shell => {
            let command = evaluator.expand_text(value)?;
            Some(evaluator.shell(&command)?)
        }
        _ => None,
    };
    let text = Rc::new(Deferred::new(value));
    Ok(Prepared { name, operator, text, expanded: expanded.map(Rc::new), modifiers, folded })
}

pub(super) fn assign(evaluator: &mut Evaluator<'_>, assignment: &Assignment<'_>) -> Result<()> {
    let prepared = prepare(evaluator, assignment)?;
    Assigner { evaluator, prepared: &prepared, destination: Destination::Global }.define()?;
    if prepared.modifiers.export {
        evaluator.collected().exports.set(prepared.name.clone(), true);
    }
    if &*prepared.name == ".RECIPEPREFIX" {
        evaluator.require_certainty()?;
        let prefix = evaluator.expand_fully("$(value .RECIPEPREFIX)", &mut Folded::default())?;
        evaluator.collected().recipe_prefix = prefix.chars().next().unwrap_or('\t');
    }
    Ok(())
}

pub(crate) fn assign_to_target(evaluator: &mut Evaluator<'_>, prepared: &Prepared) -> Result<()> {
    Assigner { evaluator, prepared, destination: Destination::Target }.define()
}

pub(super) fn undefine(evaluator: &mut Evaluator<'_>, name: &str, modifiers: Modifiers) -> Result<()> {
    let mut folded = evaluator.conditions().causes();
    let name = variable_name(evaluator, name.trim_matches(is_space), &mut folded)?;
    if modifiers.overrides {
        evaluator.globals_mut().note_override(&name);
    }
    let variable = evaluator.globals_mut().edit(&name);
    if modifiers.overrides || !variable.resists_assignment() {
        let settable = if modifiers.overrides { Settable::Never } else { Settable::CommandLine };
        *variable = Variable { folded, settable, ..Variable::default() };
    }
    Ok(())
}

/// Carries out `export` or `unexport`. As in make, a name that is not defined yet becomes defined.
pub(super) fn export(evaluator: &mut Evaluator<'_>, names: &str, exported: bool) -> Result<()> {
    if names.trim().is_empty() {
        evaluator.collected().exports.set_all(exported);
    }
    let mut folded = evaluator.conditions().causes();
    for name in words(&evaluator.expand_fully(names, &mut folded)?) {
        let name: Rc<str> = name.into();
        if evaluator.globals().get(&name).is_none_or(|variable| !matches!(variable.defined, Truth::Yes)) {
            let variable = evaluator.globals_mut().edit(&name);
            if variable.is_undefined() {
                (variable.origin, variable.simple) = (Origin::File, Truth::Yes);
            }
            variable.defined = Truth::Yes;
        }
        if !folded.is_empty() {
            evaluator.globals_mut().edit(&name).folded.add(&folded);
        }
        evaluator.collected().exports.set(name, exported);
    }
    Ok(())
}

/// Adds a word to one of make's own variables, such as `MAKEFILE_LIST`.
pub(super) fn append_word(evaluator: &mut Evaluator<'_>, name: &str, word: &Value) {
    let mut spaced = ValueBuilder::default();
    let variable = evaluator.globals_mut().edit(&name.into());
    spaced.text(if matches!(variable.filled, Truth::No) { "" } else { " " });
    spaced.value(word);
    variable.parts.push(DefinitionPart::Expanded(Rc::new(spaced.finish())));
    variable.filled = Truth::Yes;
}

/// One assignment on its way into one table of variables.
struct Assigner<'e, 'a> {
    evaluator: &'e mut Evaluator<'a>,
    prepared: &'e Prepared,
    destination: Destination,
}

impl Assigner<'_, '_> {
    fn stored(&self) -> Option<&Rc<Variable>> {
        self.evaluator.stored(&self.prepared.name, self.destination)
    }

    fn slot(&mut self) -> &mut Variable {
        self.evaluator.slot(&self.prepared.name, self.destination)
    }

    fn define(&mut self) -> Result<()> {
        let (prepared, destination) = (self.prepared, self.destination);
        let Prepared { name, operator, modifiers, .. } = prepared;
        if !modifiers.overrides && self.stored().is_some_and(|old| old.resists_assignment()) {
            return Ok(());
        }
        let visible = match destination {
            Destination::Global => self.evaluator.globals().get(name).cloned(),
            Destination::Target => self.evaluator.find(name, 0).map(|(variable, _)| variable),
        };
        let reach = visible.as_ref().map_or(Settable::Environment, |old| old.settable);
        let is_new = self.stored().is_none_or(|old| old.is_undefined());
        match (operator, visible) {
            (Operator::IfUndefined, Some(old)) if matches!(old.defined, Truth::Yes) => {
                if let Some(old) = self.stored().is_some().then(|| self.slot()) {
                    old.exported |= modifiers.export;
                }
                return Ok(());
            }
            (Operator::IfUndefined, Some(old))
                if (destination == Destination::Target || modifiers.overrides) && !old.is_undefined() =>
            {
                // No one definition could stand for both outcomes.
                let mut folded = Folded::default();
                let is_defined = self.evaluator.decide(&old.defined.value(), &old.defined, &mut folded)?;
                if is_defined {
                    self.evaluator.collected().structural.add(&folded);
                    return Ok(());
                }
                *self.slot() = Variable { folded, ..prepared.definition() };
            }
            (Operator::IfUndefined, Some(old)) => {
                *self.slot() = match old.defined {
                    Truth::When(_) => Variable::merge(&old.defined, &old, &prepared.definition()),
                    _ => Variable { folded: old.folded.clone(), ..prepared.definition() },
                };
                self.slot().defined = Truth::Yes;
            }
            (Operator::Append, old) if !is_new || destination == Destination::Global => {
                // A second owner would make every append copy the whole definition.
                drop(old);
                self.append()?;
            }
            _ => {
                let appends = *operator == Operator::Append;
                let exported = self.stored().is_some_and(|old| old.exported);
                *self.slot() = Variable { appends, exported, ..prepared.definition() };
            }
        }
        self.label(reach);
        Ok(())
    }

    /// Records where a new definition came from, and who can still reach it from outside.
    fn label(&mut self, reach: Settable) {
        let Prepared { name, operator, modifiers, folded, .. } = self.prepared;
        let uses_old = *operator == Operator::Append || self.evaluator.globals().was_consulted(name);
        let own = if modifiers.overrides { Settable::Never } else { Settable::CommandLine };
        if modifiers.overrides {
            self.evaluator.globals_mut().note_override(name);
        }
        let variable = self.slot();
        variable.origin = if modifiers.overrides { Origin::Override } else { Origin::File };
        variable.private |= modifiers.private;
        variable.exported |= modifiers.export;
        variable.folded.add(folded);
        variable.settable = if uses_old || *operator == Operator::IfUndefined { own.max(reach) } else { own };
        if uses_old && reach > own {
            // A value from the command line or the environment would be combined with this one, and not just
            // replace it.
            variable.folded.variables.insert(name.clone());
        }
    }

    fn append(&mut self) -> Result<()> {
        let prepared = self.prepared;
        let simple = self.stored().map(|old| old.simple.clone()).unwrap_or_default();
        let mut part = DefinitionPart::Deferred(prepared.text.clone());
        let mut filled = Truth::from(!prepared.text.text.is_empty());
        let mut folded = Folded::default();
        if !matches!(simple, Truth::No) && prepared.text.text.contains('$') {
            let value = self.evaluator.expand(prepared.text.nodes())?;
            let has_text = Truth::of(&value);
            if matches!(has_text, Truth::No) {
                // If other variables gave it text, a space would come before it.
                folded.consume(&value);
            }
            filled = simple.choose(&has_text, &filled);
            let expanded = DefinitionPart::Expanded(Rc::new(value));
            part = match simple {
                Truth::Yes => expanded,
                condition => DefinitionPart::Choice(Rc::new(Choice {
                    condition,
                    then: vec![expanded],
                    otherwise: vec![part],
                })),
            };
        }
        let variable = self.slot();
        if let (Truth::No, Some(DefinitionPart::Expanded(empty))) = (&variable.filled, variable.parts.last())
        {
            folded.consume(empty);
        }
        variable.folded.add(&folded);
        variable.parts.extend([DefinitionPart::Space(variable.filled.choose(&filled, &Truth::No)), part]);
        variable.filled = variable.filled.choose(&Truth::Yes, &filled);
        variable.defined = Truth::Yes;
        if variable.filled.is_too_large() {
            let value = self.evaluator.too_many_probes();
            *self.slot() = Variable::simple(value, Origin::File);
        }
        Ok(())
    }
}
