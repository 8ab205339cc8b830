//! What is stored for a variable, and how two possible definitions become one.

use std::cell::OnceCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::make::symbolic::truth::Truth;
use crate::template::syntax::{Dialect, Node, parse};
use crate::template::{Binding, Folded, Value};

pub(crate) type VariableTable = FxHashMap<Rc<str>, Rc<Variable>>;

/// Who may replace a variable from outside the Makefile.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Settable {
    /// Nobody can. It is set with `override`, or is one of make's automatic or read-only variables.
    Never,
    CommandLine,
    /// The environment can too. The variable is undefined, has a built-in default, or is set with `?=`, under
    /// `ifndef`, or by `+=` alone.
    #[default]
    Environment,
}

/// Where a definition comes from. A later origin takes precedence over an earlier one.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub(crate) enum Origin {
    #[default]
    Default,
    Environment,
    File,
    CommandLine,
    Override,
}

impl Origin {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Default => "default",
            Self::Environment => "environment",
            Self::File => "file",
            Self::CommandLine => "command line",
            Self::Override => "override",
        }
    }
}

/// Unexpanded text, parsed when it is first needed.
pub(crate) struct Deferred {
    pub(crate) text: Box<str>,
    nodes: OnceCell<Vec<Node>>,
}

impl Deferred {
    pub(crate) fn new(text: &str) -> Self {
        Self { text: text.into(), nodes: OnceCell::new() }
    }

    pub(crate) fn nodes(&self) -> &[Node] {
        self.nodes.get_or_init(|| parse(&self.text, Dialect::Make))
    }
}

/// One part of a definition. `+=` adds parts, so it never copies or parses what is already there.
#[derive(Clone)]
pub(crate) enum DefinitionPart {
    Deferred(Rc<Deferred>),
    Expanded(Rc<Value>),
    /// The space that `+=` puts between two texts. It is only there on the hosts where the condition holds.
    Space(Truth),
    Choice(Rc<Choice>),
}

pub(crate) struct Choice {
    pub(crate) condition: Truth,
    pub(crate) then: Vec<DefinitionPart>,
    pub(crate) otherwise: Vec<DefinitionPart>,
}

impl DefinitionPart {
    fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Deferred(left), Self::Deferred(right)) => Rc::ptr_eq(left, right),
            (Self::Expanded(left), Self::Expanded(right))
            | (Self::Space(Truth::When(left)), Self::Space(Truth::When(right))) => Rc::ptr_eq(left, right),
            (Self::Choice(left), Self::Choice(right)) => Rc::ptr_eq(left, right),
            _ => false,
        }
    }
}

/// Adds what the parts that are already expanded depend on.
pub(crate) fn consume_parts(parts: &[DefinitionPart], folded: &mut Folded) {
    for part in parts {
        match part {
            DefinitionPart::Expanded(value) => folded.consume(value),
            DefinitionPart::Choice(choice) => {
                consume_parts(&choice.then, folded);
                consume_parts(&choice.otherwise, folded);
            }
            DefinitionPart::Deferred(_) | DefinitionPart::Space(_) => {}
        }
    }
}

/// The definition of a variable. The default is an undefined one, which is stored only to remember what could have
/// defined it.
#[derive(Clone, Default)]
pub(crate) struct Variable {
    pub(crate) parts: Vec<DefinitionPart>,
    pub(crate) defined: Truth,
    /// Whether the variable is simple, as after `:=`, rather than recursive.
    pub(crate) simple: Truth,
    /// Whether its unexpanded value has any text.
    pub(crate) filled: Truth,
    pub(crate) origin: Origin,
    pub(crate) settable: Settable,
    pub(crate) private: bool,
    pub(crate) exported: bool,
    /// This is a target-specific `+=`, so its value follows that of the enclosing scope.
    pub(crate) appends: bool,
    /// The variables and probes that decided on this definition.
    pub(crate) folded: Folded,
    /// How many conditionals on probes shaped it.
    pub(crate) merges: usize,
    /// The expansion of a simple variable, shared by every reference to it.
    pub(crate) expansion: OnceCell<Rc<Binding>>,
}

impl Variable {
    pub(crate) fn recursive(text: &str, origin: Origin) -> Self {
        let parts = vec![DefinitionPart::Deferred(Rc::new(Deferred::new(text)))];
        Self { parts, defined: Truth::Yes, filled: (!text.is_empty()).into(), origin, ..Self::default() }
    }

    pub(crate) fn simple(value: Value, origin: Origin) -> Self {
        let filled = Truth::of(&value);
        let parts = vec![DefinitionPart::Expanded(Rc::new(value))];
        Self { parts, defined: Truth::Yes, simple: Truth::Yes, filled, origin, ..Self::default() }
    }

    pub(crate) fn is_undefined(&self) -> bool {
        matches!(self.defined, Truth::No)
    }

    pub(crate) fn has_references(&self) -> bool {
        self.parts.iter().any(|part| match part {
            DefinitionPart::Deferred(deferred) => deferred.text.contains('$'),
            DefinitionPart::Choice(_) => true,
            _ => false,
        })
    }

    /// Whether an assignment without `override` leaves the variable alone.
    pub(crate) fn resists_assignment(&self) -> bool {
        self.origin > Origin::File
    }

    /// Gives a definition that is `then` where the condition holds, and `otherwise` elsewhere. The parts that both
    /// start with stay outside the choice.
    pub(crate) fn merge(condition: &Truth, then: &Self, otherwise: &Self) -> Self {
        let is_space = |part: &DefinitionPart| matches!(part, DefinitionPart::Space(Truth::Yes));
        let pairs = then.parts.iter().zip(&otherwise.parts);
        let shared =
            pairs.take_while(|(left, right)| left.is(right) || is_space(left) && is_space(right)).count();
        let mut parts = then.parts[..shared].to_vec();
        if shared < then.parts.len().max(otherwise.parts.len()) {
            parts.push(DefinitionPart::Choice(Rc::new(Choice {
                condition: condition.clone(),
                then: then.parts[shared..].to_vec(),
                otherwise: otherwise.parts[shared..].to_vec(),
            })));
        }
        let mut folded = then.folded.clone();
        folded.add(&otherwise.folded);
        Self {
            parts,
            defined: condition.choose(&then.defined, &otherwise.defined),
            simple: condition.choose(&then.simple, &otherwise.simple),
            filled: condition.choose(&then.filled, &otherwise.filled),
            origin: if then.origin > otherwise.origin { then.origin } else { otherwise.origin },
            settable: then.settable.max(otherwise.settable),
            private: then.private || otherwise.private,
            exported: then.exported || otherwise.exported,
            appends: then.appends || otherwise.appends,
            folded,
            merges: then.merges.max(otherwise.merges) + 1,
            expansion: OnceCell::new(),
        }
    }
}
