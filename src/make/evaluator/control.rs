//! Evaluates the functions that choose which of their arguments to expand, such as `if` and `foreach`.

use std::cmp::Ordering;
use std::rc::Rc;

use super::Evaluator;
use crate::make::mentions::SearchFor;
use crate::make::symbolic::truth::Truth;
use crate::make::syntax::text::first_word;
use crate::support::error::{Error, Result};
use crate::template::functions::{is_space, words};
use crate::template::syntax::Node;
use crate::template::{Folded, MAX_EXPANSION_BYTES, Value, ValueBuilder, too_large};

impl Evaluator<'_> {
    /// Writes the branch that the condition chooses. If a probe decides, both are written under an `if`, unless one
    /// of them needs the host's answer.
    pub(super) fn branch(
        &mut self,
        condition: &Value,
        output: &mut ValueBuilder,
        write: &mut dyn FnMut(&mut Self, bool, &mut ValueBuilder) -> Result<()>,
    ) -> Result<()> {
        let truth = Truth::of(condition);
        if let Truth::When(_) = truth {
            let mut side = |holds| {
                self.guess(|this| {
                    let mut side = ValueBuilder::default();
                    write(this, holds, &mut side)?;
                    this.finish(side)
                })
            };
            if let Some((then, otherwise)) = side(true).and_then(|then| Some((then, side(false)?))) {
                output.value(&truth.select(then, otherwise));
                return Ok(());
            }
        }
        let mut cause = Folded::default();
        let holds = self.decide(condition, &truth, &mut cause)?;
        output.folded.add(&cause);
        self.because(&cause, |this| write(this, holds, output))
    }

    /// Says whether the condition holds on this host, and runs its probes if `truth` does not settle that.
    pub(crate) fn decide(&mut self, condition: &Value, truth: &Truth, cause: &mut Folded) -> Result<bool> {
        if let Truth::When(_) = truth {
            return Ok(!self.ask(condition, cause)?.is_empty());
        }
        self.budget.spend(condition.extent().bytes)?;
        cause.consume(condition);
        Ok(matches!(truth, Truth::Yes))
    }

    /// Notes that any recipe could be different if the enclosing conditions were.
    pub(crate) fn make_everything_conditional(&mut self) {
        let causes = self.conditions.causes();
        self.collected.structural.variables.extend(causes.variables);
    }

    /// Whether expanding this could reach an `$(eval)`.
    pub(crate) fn can_define(&self, nodes: &[Node]) -> bool {
        self.search(SearchFor::Eval).finds_in_text(nodes)
    }

    /// Notes that text was not expanded, though with other variables it could have defined anything.
    fn pass_over(&mut self, nodes: &[Vec<Node>]) {
        let matters = self.loaded.is_none() && !self.conditions.is_empty();
        if matters && nodes.iter().any(|nodes| self.can_define(nodes)) {
            self.make_everything_conditional();
        }
    }

    pub(super) fn if_function(&mut self, nodes: &[Vec<Node>], output: &mut ValueBuilder) -> Result<()> {
        let condition = self.expand(&nodes[0])?;
        self.branch(&condition, output, &mut |this, holds, output| {
            let (then, otherwise) = nodes[1..].split_at(1);
            let (taken, untaken) = if holds { (then, otherwise) } else { (otherwise, then) };
            this.pass_over(untaken);
            taken.first().map_or(Ok(()), |nodes| this.expand_into(nodes, output))
        })
    }

    pub(super) fn or(&mut self, nodes: &[Vec<Node>], output: &mut ValueBuilder) -> Result<()> {
        let (first, rest) = (self.expand(&nodes[0])?, &nodes[1..]);
        if rest.is_empty() {
            output.value(&first);
            return Ok(());
        }
        self.branch(&first, output, &mut |this, holds, output| {
            if !holds {
                return this.or(rest, output);
            }
            this.pass_over(rest);
            output.value(&first);
            Ok(())
        })
    }

    pub(super) fn and(&mut self, nodes: &[Vec<Node>], output: &mut ValueBuilder) -> Result<()> {
        let (first, rest) = (self.expand(&nodes[0])?, &nodes[1..]);
        if rest.is_empty() {
            output.value(&first);
            return Ok(());
        }
        self.branch(&first, output, &mut |this, holds, output| {
            if holds {
                return this.and(rest, output);
            }
            this.pass_over(rest);
            Ok(())
        })
    }

    pub(super) fn foreach(&mut self, nodes: &[Vec<Node>], output: &mut ValueBuilder) -> Result<()> {
        let (name, list) = (self.expand(&nodes[0])?, self.expand(&nodes[1])?);
        let name: Rc<str> = words(&self.ask(&name, &mut output.folded)?).next().unwrap_or("").into();
        if list.extent().has_probe
            && let Some(value) = self.guess(|this| this.probed_loop(&name, &list, &nodes[2]))
        {
            output.value(&value);
            return Ok(());
        }
        let mut cause = Folded::default();
        let list = self.ask(&list, &mut cause)?;
        output.folded.add(&cause);
        self.because(&cause, |this| {
            if words(&list).next().is_none() {
                this.pass_over(&nodes[2..]);
            }
            for (index, word) in words(&list).enumerate() {
                output.text(if index > 0 { " " } else { "" });
                this.budget.spend(word.len())?;
                this.stack.bind(name.clone(), word.into());
                this.expand_into(&nodes[2], output)?;
                this.stack.unbind();
                if output.extent().bytes > MAX_EXPANSION_BYTES {
                    return Err(too_large());
                }
            }
            Ok(())
        })
    }

    /// Writes a loop whose words only the host knows as one probe.
    fn probed_loop(&mut self, name: &Rc<str>, list: &Value, body: &[Node]) -> Result<Value> {
        let item = self.stack.bind_probed_item(name.clone());
        Ok(Value::probe("foreach", vec![item, list.clone(), self.expand(body)?]))
    }

    pub(super) fn let_function(&mut self, nodes: &[Vec<Node>], output: &mut ValueBuilder) -> Result<()> {
        let mut cause = Folded::default();
        let (names, list) = (self.expand(&nodes[0])?, self.expand(&nodes[1])?);
        let (names, list) = (self.ask(&names, &mut cause)?, self.ask(&list, &mut cause)?);
        let mut rest = list.trim_start_matches(is_space);
        let mut names = words(&names).peekable();
        while let Some(name) = names.next() {
            let word;
            (word, rest) = if names.peek().is_some() { first_word(rest) } else { (rest, "") };
            self.stack.bind(name.into(), word.into());
        }
        output.folded.add(&cause);
        self.because(&cause, |this| this.expand_into(&nodes[2], output))
    }

    pub(super) fn intcmp(&mut self, nodes: &[Vec<Node>], output: &mut ValueBuilder) -> Result<()> {
        let mut cause = Folded::default();
        let mut number = |nodes| {
            let value = self.expand(nodes)?;
            let text = self.ask(&value, &mut cause)?;
            (text.trim_matches(is_space).parse::<i128>())
                .map_err(|_| Error::new(format!("`intcmp` needs a number, not `{text}`")))
        };
        let (left, right) = (number(&nodes[0])?, number(&nodes[1])?);
        output.folded.add(&cause);
        if nodes.len() == 2 && left == right {
            output.text(&left.to_string());
        }
        let chosen = match left.cmp(&right) {
            Ordering::Less => nodes.get(2),
            Ordering::Equal => nodes.get(3),
            Ordering::Greater => nodes.get(4).or(nodes.get(3)),
        };
        self.because(&cause, |this| {
            this.pass_over(&nodes[2..]);
            chosen.map_or(Ok(()), |nodes| this.expand_into(nodes, output))
        })
    }
}
