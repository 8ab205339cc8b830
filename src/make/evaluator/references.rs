//! Expands references to variables.

use std::rc::Rc;

use super::Evaluator;
use crate::make::symbolic::marks::has_mark;
use crate::make::symbolic::spacing::joint;
use crate::make::symbolic::truth::{Truth, is_unwieldy};
use crate::make::variable::{Choice, DefinitionPart, Origin, Variable};
use crate::support::error::{Error, Result};
use crate::template::syntax::{Dialect, Node, parse};
use crate::template::{
    Binding, Folded, MAX_EXPANSION_BYTES, PercentPattern, Piece, Value, ValueBuilder, too_large,
};

/// Past this depth, as in a long series of `X := $(X) y`, a value forgets its inner variables.
const MAX_PROVENANCE: usize = 100;

/// Whether the unexpanded parts of a definition are expanded or, for `$(value)`, copied.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reading {
    Expanded,
    Verbatim,
}

impl Evaluator<'_> {
    pub(crate) fn expand_text(&mut self, text: &str) -> Result<Value> {
        if text.contains('$') {
            self.expand(&parse(text, Dialect::Make))
        } else {
            Ok(self.marks.unmark(text))
        }
    }

    pub(crate) fn expand(&mut self, nodes: &[Node]) -> Result<Value> {
        let mut output = ValueBuilder::default();
        self.expand_into(nodes, &mut output)?;
        self.finish(output)
    }

    /// Expands text whose result decides structure, asking the host if need be.
    pub(crate) fn expand_fully(&mut self, text: &str, folded: &mut Folded) -> Result<String> {
        if !text.contains('$') && !has_mark(text) {
            return Ok(text.to_owned());
        }
        let value = self.expand_text(text)?;
        self.ask(&value, folded)
    }

    pub(super) fn expand_into(&mut self, nodes: &[Node], output: &mut ValueBuilder) -> Result<()> {
        for node in nodes {
            self.budget.spend(if let Node::Text(text) = node { text.len() } else { 0 })?;
            match node {
                Node::Text(text) => self.marks.unmark_into(text, output),
                Node::Variable(name) if has_mark(name) => self.computed(&self.marks.unmark(name), output)?,
                Node::Variable(name) => self.reference(name, output)?,
                Node::Computed(name) => {
                    let name = self.nested(|this| this.expand(name))?;
                    self.computed(&name, output)?;
                }
                Node::Call(function, arguments) => {
                    self.nested(|this| this.function(function, arguments, output))?
                }
                Node::Invalid(complaint) => return Err(Error::new(complaint)),
            }
            if output.extent().bytes > MAX_EXPANSION_BYTES && !output.extent().has_probe {
                return Err(too_large());
            }
        }
        Ok(())
    }

    /// Finishes a value, and checks it against the limits. In real Makefiles a series of compiler tests can nest
    /// probes very deeply, so such a value is not an error until something uses it.
    pub(super) fn finish(&mut self, output: ValueBuilder) -> Result<Value> {
        let extent = output.extent();
        if is_unwieldy(extent) {
            let value = self.too_many_probes();
            // A recipe would fail in the end anyway, after much more work.
            return if self.loaded.is_some() {
                self.check_evaluable([&value]).map(|()| value)
            } else {
                Ok(value)
            };
        }
        if extent.bytes > MAX_EXPANSION_BYTES {
            return Err(too_large());
        }
        let value = output.finish();
        if extent.has_probe || extent.depth <= MAX_PROVENANCE {
            return Ok(value);
        }
        let mut folded = Folded::default();
        let text = self.ask(&value, &mut folded)?;
        Ok(Value { folded, ..text.as_str().into() })
    }

    /// Gives what stands for a value that has outgrown the limits. Whatever uses it fails.
    pub(crate) fn too_many_probes(&mut self) -> Value {
        self.problems.unevaluable("an expression of probes that is too large to write down")
    }

    /// Expands `$(name)`.
    pub(crate) fn variable(&mut self, name: &str) -> Result<Value> {
        self.expand(&[Node::Variable(name.into())])
    }

    pub(crate) fn local(&self, name: &str) -> Option<Rc<Value>> {
        self.stack.local(name).or_else(|| self.target.automatic(name).map(Rc::new))
    }

    fn reference(&mut self, name: &Rc<str>, output: &mut ValueBuilder) -> Result<()> {
        if let Some(value) = self.local(name) {
            output.value(&value);
            return self.budget.spend(value.extent().bytes);
        }
        if &**name == ".SHELLSTATUS" {
            output.value(&self.shell_status());
            return Ok(());
        }
        if &**name == ".VARIABLES" {
            output.value(&self.problems.unevaluable("`.VARIABLES`, which lists the host's environment"));
            return Ok(());
        }
        let binding = self.binding(name)?;
        if self.stack.is_in_probed_loop() {
            // Its value may hold the loop's variable, which means nothing outside the loop.
            output.folded.variables.insert(name.clone());
            output.value(&binding.value);
        } else {
            output.piece(&Piece::Variable(binding));
        }
        Ok(())
    }

    pub(crate) fn binding(&mut self, name: &Rc<str>) -> Result<Rc<Binding>> {
        let Some((variable, layer)) = self.consult(name) else {
            return Ok(Binding::new(name.clone(), Value::default()));
        };
        if let Some(binding) = variable.expansion.get() {
            return Ok(binding.clone());
        }
        if self.stack.is_expanding(name) && variable.has_references() {
            return Err(Error::new(format!("the recursive variable `{name}` refers to itself"))
                .remedy("assign it with `:=`, or add to it with `+=`"));
        }
        let binding = Binding::new(name.clone(), self.definition(name, &variable, layer)?);
        if matches!(variable.simple, Truth::Yes) && !variable.appends {
            variable.expansion.get_or_init(|| binding.clone());
        }
        Ok(binding)
    }

    /// Expands a definition, after those that it appends to.
    pub(super) fn definition(
        &mut self,
        name: &Rc<str>,
        variable: &Variable,
        layer: Option<usize>,
    ) -> Result<Value> {
        self.nested(|this| {
            this.stack.begin_expanding(name.clone(), this.globals.guess_depth());
            let mut output = ValueBuilder::default();
            let outer = layer.filter(|_| variable.appends).and_then(|layer| this.find(name, layer + 1));
            if let Some((outer, layer)) = outer {
                let inherited = this.definition(name, &outer, layer)?;
                let filled = Truth::of(&inherited);
                if matches!(filled, Truth::No) {
                    output.folded.consume(&inherited);
                }
                output.value(&inherited);
                this.parts(&[DefinitionPart::Space(filled)], Reading::Expanded, &mut output)?;
            }
            if layer.is_some()
                && this.globals.get(name).is_some_and(|global| global.origin == Origin::Override)
            {
                // Whether the command line reaches this definition depends on which of the two came first.
                output.folded.variables.insert(name.clone());
            }
            output.folded.add(&variable.folded);
            this.parts(&variable.parts, Reading::Expanded, &mut output)?;
            this.finish(output)
        })
    }

    pub(super) fn parts(
        &mut self,
        parts: &[DefinitionPart],
        reading: Reading,
        output: &mut ValueBuilder,
    ) -> Result<()> {
        for part in parts {
            let before = output.extent().bytes;
            match part {
                DefinitionPart::Deferred(deferred)
                    if reading == Reading::Expanded && deferred.text.contains('$') =>
                {
                    self.expand_into(deferred.nodes(), output)?;
                    continue;
                }
                DefinitionPart::Deferred(deferred) => self.marks.unmark_into(&deferred.text, output),
                DefinitionPart::Expanded(value) => output.value(value),
                DefinitionPart::Space(Truth::No) => {}
                DefinitionPart::Space(Truth::Yes) => output.text(" "),
                DefinitionPart::Space(truth) => {
                    output.piece(&joint());
                    output.value(&truth.select(" ".into(), Value::default()));
                    output.piece(&joint());
                }
                DefinitionPart::Choice(choice) => self.choice(choice, reading, output)?,
            }
            self.budget.charge(output.extent().bytes - before);
        }
        Ok(())
    }

    fn choice(&mut self, choice: &Choice, reading: Reading, output: &mut ValueBuilder) -> Result<()> {
        let branches = [&choice.then, &choice.otherwise];
        if branches.iter().all(|parts| matches!(parts.first(), None | Some(DefinitionPart::Space(_)))) {
            output.piece(&joint());
        }
        self.branch(&choice.condition.value(), output, &mut |this, holds, output| {
            this.parts(branches[usize::from(!holds)], reading, output)
        })
    }

    /// Expands a reference whose name was itself expanded, or which has the form `NAME:FROM=TO`.
    fn computed(&mut self, name: &Value, output: &mut ValueBuilder) -> Result<()> {
        let text = self.mark(name, &mut output.folded)?;
        let substitution = text.split_once(':').and_then(|(name, rest)| Some((name, rest.split_once('=')?)));
        let name = substitution.map_or(text.as_str(), |(name, _)| name);
        let name: Rc<str> = self.ask(&self.marks.unmark(name), &mut output.folded)?.into();
        let Some((_, (from, to))) = substitution else {
            return self.reference(&name, output);
        };
        let mut words = ValueBuilder::default();
        self.reference(&name, &mut words)?;
        let (from, to) = match PercentPattern::new(from) {
            PercentPattern { prefix, suffix: None } => (format!("%{prefix}"), format!("%{to}")),
            _ => (from.to_owned(), to.to_owned()),
        };
        let arguments = vec![self.marks.unmark(&from), self.marks.unmark(&to), words.finish()];
        self.text_function("patsubst", arguments, output)
    }
}
