//! Evaluates the functions that expand all their arguments. An argument may hold probes.

use std::rc::Rc;

use super::Evaluator;
use super::references::Reading;
use crate::make::symbolic::shape;
use crate::support::error::{Error, Result};
use crate::template::functions::{self, Function, FunctionKind, is_space, words};
use crate::template::syntax::{Dialect, Node, parse};
use crate::template::{Folded, Value, ValueBuilder};

impl Evaluator<'_> {
    pub(super) fn function(
        &mut self,
        function: &Function,
        nodes: &[Vec<Node>],
        output: &mut ValueBuilder,
    ) -> Result<()> {
        function.accepts(nodes.len())?;
        match function.name {
            "if" => self.if_function(nodes, output),
            "or" => self.or(nodes, output),
            "and" => self.and(nodes, output),
            "foreach" => self.foreach(nodes, output),
            "let" => self.let_function(nodes, output),
            "intcmp" => self.intcmp(nodes, output),
            "info" | "warning" => self.message(&nodes[0]),
            _ => {
                let mut arguments = Vec::with_capacity(nodes.len());
                for argument in nodes {
                    arguments.push(self.expand(argument)?);
                }
                if function.name == "call" {
                    self.call(arguments, output)
                } else {
                    self.apply(function, arguments, output)
                }
            }
        }
    }

    /// Handles `$(info)` and `$(warning)`. Nobody reads the message, so it is only expanded if that could define
    /// something.
    fn message(&mut self, nodes: &[Node]) -> Result<()> {
        if self.can_define(nodes) {
            self.expand(nodes)?;
        }
        Ok(())
    }

    fn apply(&mut self, function: &Function, arguments: Vec<Value>, output: &mut ValueBuilder) -> Result<()> {
        let first = &arguments[0];
        let value = match function.name {
            name if function.kind == FunctionKind::Text => {
                return self.text_function(name, arguments, output);
            }
            "eval" => return (self.read_eval)(self, first, &mut output.folded),
            "value" | "origin" | "flavor" => return self.describe(function.name, first, output),
            "error" => return self.error(first),
            "shell" => self.shell(first)?,
            "file" if first.outline().starts_with('>') => Value::default(),
            "guile" => {
                self.problem(Error::new("`$(guile)` cannot be evaluated"));
                self.problems.unevaluable("`$(guile)`, which cannot be evaluated")
            }
            name => match first.known() {
                Some(names) if words(&names).all(|word| name == "abspath" && word.starts_with('/')) => {
                    output.folded.consume(first);
                    functions::absolute("", &names)?.as_str().into()
                }
                _ => Value::probe(name, arguments),
            },
        };
        output.value(&value);
        Ok(())
    }

    pub(super) fn text_function(
        &mut self,
        name: &'static str,
        arguments: Vec<Value>,
        output: &mut ValueBuilder,
    ) -> Result<()> {
        self.budget.spend(arguments.iter().map(|argument| argument.extent().bytes).sum())?;
        let Some(texts) = arguments.iter().map(Value::known).collect::<Option<Vec<_>>>() else {
            let simpler = shape::simplify(name, &arguments[0]);
            output.value(&simpler.unwrap_or_else(|| Value::probe(name, arguments)));
            return Ok(());
        };
        let text = functions::apply(name, &texts)?;
        arguments.iter().for_each(|argument| output.folded.consume(argument));
        if name == "strip" && text == texts[0] {
            output.value(&arguments[0]);
        } else {
            output.text(&text);
        }
        self.budget.spend(text.len())
    }

    /// Handles `$(error)`. During a guess it is assumed not to fire, because a host on which it does cannot run
    /// make at all.
    fn error(&mut self, message: &Value) -> Result<()> {
        let error = Error::new(format!("$(error {})", message.outline().replace(Value::HOLE, "…")));
        if !self.globals.is_guessing() && self.loaded.is_some() {
            return Err(error);
        }
        if !self.globals.is_guessing() {
            self.problem(error);
        }
        Ok(())
    }

    /// Expands `SHELL` and `.SHELLFLAGS`.
    pub(crate) fn interpreter(&mut self) -> Result<Value> {
        self.expand_text("$(SHELL) $(.SHELLFLAGS)")
    }

    pub(crate) fn shell(&mut self, command: &Value) -> Result<Value> {
        // `SHELL = $(shell which bash)` must not ask for itself.
        let defines_shell = self.stack.is_expanding("SHELL") || self.stack.is_expanding(".SHELLFLAGS");
        let interpreter = if defines_shell { Value::default() } else { self.interpreter()? };
        let mut script = ValueBuilder::default();
        if defines_shell || interpreter.outline() == "/bin/sh -c" {
            script.value(command);
        } else {
            script.value(&interpreter);
            script.text(" '");
            if command.outline().contains(['\'', Value::HOLE]) {
                self.text_function("subst", vec!["'".into(), r"'\''".into(), command.clone()], &mut script)?;
            } else {
                script.folded.consume(command);
                script.value(command);
            }
            script.text("'");
        }
        let script = script.finish();
        self.last_command = Some(script.clone());
        Ok(Value::probe("shell", vec![script]))
    }

    pub(super) fn shell_status(&self) -> Value {
        self.last_command.as_ref().map_or_else(Value::default, |command| {
            let mut script = ValueBuilder::default();
            script.text("( ");
            script.value(command);
            script.text("\n) >/dev/null; echo $?");
            Value::probe("shell", vec![script.finish()])
        })
    }

    /// Evaluates `$(value)`, `$(origin)` or `$(flavor)`.
    fn describe(&mut self, function: &str, name: &Value, output: &mut ValueBuilder) -> Result<()> {
        let name: Rc<str> = self.ask(name, &mut output.folded)?.into();
        if let Some(local) = self.local(&name) {
            match function {
                "value" => output.value(&local),
                "origin" => output.text("automatic"),
                _ => output.text("simple"),
            }
            return Ok(());
        }
        let variable = self.consult(&name).map(|(variable, _)| variable).unwrap_or_default();
        output.folded.variables.insert(name);
        output.folded.add(&variable.folded);
        let answer = match function {
            "value" => return self.parts(&variable.parts, Reading::Verbatim, output),
            "origin" => variable.origin.name().into(),
            _ => variable.simple.select("simple".into(), "recursive".into()),
        };
        output.value(&variable.defined.select(answer, "undefined".into()));
        Ok(())
    }

    fn call(&mut self, mut arguments: Vec<Value>, output: &mut ValueBuilder) -> Result<()> {
        let name: Rc<str> = self.ask(&arguments[0], &mut output.folded)?.trim_matches(is_space).into();
        if let Some(function) = Function::named(&name, Dialect::Make) {
            return self.call_builtin(function, arguments.split_off(1), output);
        }
        if let Some(local) = self.local(&name) {
            output.value(&local);
            return Ok(());
        }
        if self.stack.has_guessed_within(&name, self.globals.guess_depth()) {
            // Only the host knows where this recursion ends.
            self.require_certainty()?;
        }
        output.folded.variables.insert(name.clone());
        let Some((variable, layer)) = self.consult(&name) else { return Ok(()) };

        arguments[0] = (*name).into();
        self.stack.bind_arguments(arguments);
        let value = self.definition(&name, &variable, layer)?;
        self.budget.charge(value.extent().bytes);
        output.value(&value);
        Ok(())
    }

    /// Handles `$(call)` of a built-in function. One that chooses what to expand, such as `if`, expands its
    /// arguments a second time.
    fn call_builtin(
        &mut self,
        function: &Function,
        arguments: Vec<Value>,
        output: &mut ValueBuilder,
    ) -> Result<()> {
        if arguments.is_empty() {
            return Ok(());
        }
        function.accepts(arguments.len())?;
        let expands_again = matches!(function.name, "if" | "or" | "and" | "foreach" | "let" | "intcmp");
        let mut folded = Folded::default();
        let mut nodes = Vec::new();
        for argument in arguments.iter().take(function.most) {
            let text = self.mark(argument, &mut folded)?;
            nodes.push(if expands_again {
                parse(&text, Dialect::Make)
            } else {
                vec![Node::Text(text.into())]
            });
        }
        output.folded.add(&folded);
        self.because(&folded, |this| this.function(function, &nodes, output))
    }
}
