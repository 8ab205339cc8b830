//! Holds text that is only partly evaluated, and remembers where each piece came from.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::{Host, PIECE_BYTES, evaluate};
use crate::support::error::Result;

pub(crate) type Names = BTreeSet<Rc<str>>;

/// Partly evaluated text that remembers where its pieces came from.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Value {
    pub(crate) pieces: Vec<Piece>,
    /// The variables and probes that shaped this value, and can no longer be seen in its pieces.
    pub(crate) folded: Folded,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Folded {
    /// The variables that a function, a computed name or a conditional used up. These are called *folded*: setting
    /// one means evaluating the Makefile again.
    pub(crate) variables: Names,
    /// Each probe that had to be run, as an expression without variables, with its answer.
    pub(crate) assumed: BTreeSet<(Rc<str>, Rc<str>)>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Piece {
    Text(Rc<str>),
    /// The whole expansion of one variable, even if the variable is empty or undefined.
    Variable(Rc<Binding>),
    /// A call that only the host can finish.
    Probe(Rc<Call>),
}

#[derive(Debug, PartialEq)]
pub(crate) struct Binding {
    pub(crate) name: Rc<str>,
    pub(crate) value: Value,
    extent: Extent,
}

/// A call that is left for the host. It is a probe, a text function with a probe among its arguments, or one of
/// `if`, `eq`, `foreach` and the `item` that stands for a loop's variable.
#[derive(Debug, PartialEq)]
pub(crate) struct Call {
    pub(crate) function: &'static str,
    pub(crate) arguments: Vec<Value>,
}

/// The size of a value if it were written out. Pieces are shared, so this can be vastly more than the memory in
/// use.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Extent {
    pub(crate) bytes: usize,
    pub(crate) depth: usize,
    pub(crate) has_probe: bool,
}

impl Extent {
    pub(super) fn beside(self, other: Self) -> Self {
        Self {
            bytes: self.bytes.saturating_add(other.bytes),
            depth: self.depth.max(other.depth),
            has_probe: self.has_probe || other.has_probe,
        }
    }

    fn wrapped(self) -> Self {
        Self { bytes: self.bytes.saturating_add(PIECE_BYTES), depth: self.depth + 1, ..self }
    }
}

impl Folded {
    pub(crate) fn is_empty(&self) -> bool {
        self.variables.is_empty() && self.assumed.is_empty()
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.variables.extend(other.variables.iter().cloned());
        self.assumed.extend(other.assumed.iter().cloned());
    }

    /// Adds everything that `value` depends on. Call this when only the value's text is used further.
    pub(crate) fn consume(&mut self, value: &Value) {
        value.visit(&mut |inner| {
            self.add(&inner.folded);
            for piece in &inner.pieces {
                if let Piece::Variable(binding) = piece {
                    self.variables.insert(binding.name.clone());
                }
            }
        });
    }
}

impl Binding {
    pub(crate) fn new(name: Rc<str>, value: Value) -> Rc<Self> {
        Rc::new(Self { name, extent: value.extent().wrapped(), value })
    }
}

impl Piece {
    pub(crate) fn extent(&self) -> Extent {
        match self {
            Self::Text(text) => Extent { bytes: text.len(), ..Extent::default() },
            Self::Variable(binding) => binding.extent,
            Self::Probe(call) => {
                let inner = call.arguments.iter().map(Value::extent).fold(Extent::default(), Extent::beside);
                Extent { has_probe: true, ..inner.wrapped() }
            }
        }
    }
}

impl From<Piece> for Value {
    fn from(piece: Piece) -> Self {
        Self { pieces: vec![piece], folded: Folded::default() }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        if text.is_empty() { Self::default() } else { Piece::Text(text.into()).into() }
    }
}

impl Value {
    /// This character stands for a probe in [`Value::outline`].
    pub(crate) const HOLE: char = '\u{FFFC}';

    pub(crate) fn probe(function: &'static str, arguments: Vec<Self>) -> Self {
        Piece::Probe(Rc::new(Call { function, arguments })).into()
    }

    pub(crate) fn extent(&self) -> Extent {
        self.pieces.iter().map(Piece::extent).fold(Extent::default(), Extent::beside)
    }

    /// Gives the text, if no probe is left in it.
    pub(crate) fn known(&self) -> Option<String> {
        (!self.extent().has_probe).then(|| self.outline())
    }

    /// Gives the text on this host, by running the probes.
    pub(crate) fn force(&self, host: &dyn Host) -> Result<String> {
        self.known().map_or_else(|| evaluate(&self.expression(&mut |_| false), &|_| None, host), Ok)
    }

    /// Gives everything that was folded into this value or into any piece of it, at any depth.
    pub(crate) fn all_folded(&self) -> Folded {
        let mut folded = Folded::default();
        self.visit(&mut |inner| folded.add(&inner.folded));
        folded
    }

    /// Calls `visitor` with this value and each one inside it, arguments of probes included.
    pub(crate) fn visit(&self, visitor: &mut dyn FnMut(&Self)) {
        visitor(self);
        for piece in &self.pieces {
            match piece {
                Piece::Text(_) => {}
                Piece::Variable(binding) => binding.value.visit(visitor),
                Piece::Probe(call) => call.arguments.iter().for_each(|argument| argument.visit(visitor)),
            }
        }
    }

    /// Appends the text, and has `probe` write each probe.
    pub(crate) fn write(&self, text: &mut String, probe: &mut dyn FnMut(&mut String, &Rc<Call>)) {
        for piece in &self.pieces {
            match piece {
                Piece::Text(piece) => text.push_str(piece),
                Piece::Variable(binding) => binding.value.write(text, probe),
                Piece::Probe(call) => probe(text, call),
            }
        }
    }

    /// Gives the text with a [`Value::HOLE`] for each probe.
    pub(crate) fn outline(&self) -> String {
        let mut text = String::new();
        self.write(&mut text, &mut |text, _| text.push(Self::HOLE));
        text
    }
}
