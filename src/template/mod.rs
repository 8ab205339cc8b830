//! `$(…)` expressions and make's functions, over values that may depend on the host.

use std::collections::BTreeSet;
use std::rc::Rc;

use crate::error::Result;

/// Answers the functions that depend on the machine: `shell`, `wildcard`, `realpath`, `abspath`, `file`.
pub(crate) trait Host {
    fn probe(&self, function: &str, arguments: &[String]) -> Result<String>;
}

pub(crate) type Names = BTreeSet<Rc<str>>;

/// Partly evaluated text that remembers where its pieces came from.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Value {
    pub(crate) pieces: Vec<Piece>,
    /// What shaped this value without surviving as a piece of it.
    pub(crate) folded: Folded,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Folded {
    /// Variables that a function, a computed name or a conditional consumed.
    pub(crate) variables: Names,
    /// Probes that had to be run: each one's expression (variables inlined), and its answer.
    pub(crate) assumed: BTreeSet<(Rc<str>, Rc<str>)>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Piece {
    Text(Rc<str>),
    /// The whole expansion of one variable, also when it is empty or undefined.
    Variable(Rc<Binding>),
    /// A call that only the host can finish.
    Probe(Rc<Call>),
}

#[derive(Debug, PartialEq)]
pub(crate) struct Binding {
    pub(crate) name: Rc<str>,
    pub(crate) value: Value,
}

/// A host function, `if`, `eq`, or a text function with a probe among its arguments.
#[derive(Debug, PartialEq)]
pub(crate) struct Call {
    pub(crate) function: &'static str,
    pub(crate) arguments: Vec<Value>,
}

impl Value {
    /// The text, if no probe is left in it.
    pub(crate) fn known(&self) -> Option<String> {
        todo!()
    }

    /// The text on this host.
    pub(crate) fn force(&self, host: &dyn Host) -> Result<String> {
        todo!()
    }

    /// An expression that [`evaluate`] turns into exactly this value. A variable is written as `$(NAME)` where
    /// `keep` says so, and is inlined otherwise. `keep` sees every binding that the output reaches, outermost first.
    pub(crate) fn expression(&self, keep: &mut dyn FnMut(&Rc<Binding>) -> bool) -> String {
        todo!()
    }

    /// Everything folded into this value or into any piece of it, at any depth.
    pub(crate) fn all_folded(&self) -> Folded {
        todo!()
    }
}

/// The expression whose value is `text`.
pub(crate) fn escape(text: &str) -> String {
    text.replace('$', "$$")
}

/// Evaluates a registry expression. `variable` gives a name's expression; an unknown name is empty.
pub(crate) fn evaluate(
    expression: &str,
    variable: &dyn Fn(&str) -> Option<String>,
    host: &dyn Host,
) -> Result<String> {
    todo!()
}

/// The variables that an expression names directly.
pub(crate) fn references(expression: &str) -> BTreeSet<String> {
    todo!()
}
