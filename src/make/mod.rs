//! Evaluates Makefiles into rules and variables. A *probe* is a call such as `$(shell)` or `$(wildcard)` that only
//! the host can answer. Probes stay unevaluated wherever they can, so that the result is the same on every host.
//!
//! `read` takes the lines in order, and has the `evaluator` expand them. What it stores is the `database`, about which
//! a `makefile` answers questions.

mod builtin;
mod database;
mod evaluator;
mod invocation;
mod makefile;
mod mentions;
mod prepared;
mod read;
mod rules;
mod state;
mod symbolic;
mod syntax;
#[cfg(test)]
mod tests;
mod variable;

pub(crate) use invocation::Invocation;
pub(crate) use makefile::recipe::Recipe;
pub(crate) use makefile::{Makefile, Rule};
pub(crate) use state::target::Scope;
pub(crate) use variable::Settable;
