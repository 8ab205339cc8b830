//! An assignment that is ready to be carried out. One for a pattern waits in this form until its target is known.

use std::rc::Rc;

use super::symbolic::truth::Truth;
use super::syntax::statement::{Modifiers, Operator};
use super::variable::{Deferred, DefinitionPart, Variable};
use crate::template::{Folded, Value};

/// An assignment whose name has been expanded. Its value has been too, if the operator asks for that.
pub(crate) struct Prepared {
    pub(crate) name: Rc<str>,
    pub(crate) operator: Operator,
    pub(crate) text: Rc<Deferred>,
    pub(crate) expanded: Option<Rc<Value>>,
    pub(crate) modifiers: Modifiers,
    pub(crate) folded: Folded,
}

impl Prepared {
    /// The definition that it gives a variable which had none.
    pub(crate) fn definition(&self) -> Variable {
        let (part, filled) = match &self.expanded {
            Some(value) => (DefinitionPart::Expanded(value.clone()), Truth::of(value)),
            None => (DefinitionPart::Deferred(self.text.clone()), (!self.text.text.is_empty()).into()),
        };
        let simple = (self.operator == Operator::Simple).into();
        Variable { parts: vec![part], defined: Truth::Yes, simple, filled, ..Variable::default() }
    }
}
