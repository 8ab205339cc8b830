//! Deals with a value that is not known, by guessing each way that it could go or by asking the host.

use std::cell::RefCell;
use std::rc::Rc;

use super::Evaluator;
use crate::make::state::globals::GuessJournal;
use crate::make::symbolic::installed;
use crate::make::symbolic::truth::Truth;
use crate::make::variable::Variable;
use crate::support::error::{Error, Result};
use crate::template::{Folded, Host, Value};

/// After this many conditionals on probes have shaped one variable, the host is asked instead.
const MAX_MERGES: usize = 400;

impl Evaluator<'_> {
    /// Fails during a guess. Whoever began the guess then asks the host, and evaluates the right branch for real.
    pub(crate) fn require_certainty(&self) -> Result<()> {
        if self.globals.is_guessing() { Err(Error::new("this depends on the host")) } else { Ok(()) }
    }

    /// Evaluates text that the host may never reach. It can neither run a probe nor define anything.
    pub(crate) fn guess<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Option<T> {
        self.globals.begin_guess(false);
        let result = self.nested(work);
        self.globals.end_guess();
        result.ok()
    }

    /// Evaluates a branch that may assign, undoes it, and gives the definitions that it made.
    pub(crate) fn guess_assignments(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Option<GuessJournal> {
        self.globals.begin_guess(true);
        let result = self.nested(work);
        self.globals.end_guess().filter(|_| result.is_ok())
    }

    /// Runs `guesses`. If they give `None`, the exports, the problems and the place are put back as they were.
    pub(crate) fn attempt<T>(&mut self, guesses: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let exports = self.collected.exports.by_name().clone();
        let (problems, location) = (self.problems.count(), self.location.clone());
        let result = guesses(self);
        if result.is_none() {
            self.collected.exports.restore(exports);
            self.problems.keep_first(problems);
            self.location = location;
        }
        result
    }

    /// Gives each variable the definition of `then` where the condition holds, and that of `otherwise` elsewhere.
    /// Changes nothing if it cannot.
    pub(crate) fn merge(
        &mut self,
        condition: &Truth,
        then: &GuessJournal,
        otherwise: &GuessJournal,
    ) -> Option<()> {
        let mut merged = Vec::new();
        for name in then.keys().chain(otherwise.keys().filter(|name| !then.contains_key(*name))) {
            let [left, right] = [then, otherwise].map(|branch| {
                branch
                    .get(name)
                    .cloned()
                    .unwrap_or_else(|| self.globals.get(name).cloned())
                    .unwrap_or_default()
            });
            self.budget.spend(size_of_val(left.parts.as_slice())).ok()?;
            let variable = Variable::merge(condition, &left, &right);
            let is_too_large =
                [&variable.defined, &variable.simple, &variable.filled].into_iter().any(Truth::is_too_large);
            if is_too_large
                || variable.merges > MAX_MERGES
                || left.resists_assignment() != right.resists_assignment()
            {
                return None;
            }
            merged.push((name, variable));
        }
        for (name, variable) in merged {
            *self.globals.edit(name) = variable;
        }
        Some(())
    }

    /// Gives the value's text on this host. What it depends on, and each probe that had to run, is added to
    /// `folded`.
    pub(crate) fn ask(&mut self, value: &Value, folded: &mut Folded) -> Result<String> {
        self.budget.spend(value.extent().bytes)?;
        folded.consume(value);
        if let Some(text) = value.known() {
            return Ok(text);
        }
        self.require_certainty()?;
        let host = RecordingHost { host: &*self.invocation.host, folded: RefCell::new(folded) };
        value.force(&host)
    }

    /// Fails if one of the values depends on something that could not be evaluated.
    pub(crate) fn check_evaluable<'v>(&self, values: impl IntoIterator<Item = &'v Value>) -> Result<()> {
        let inherited = self.loaded.map(|database| &database.problems);
        match self.problems.first_unevaluable(values, inherited) {
            Some(reason) => Err(Error::new(format!("it depends on {reason}")).at(&self.location)),
            None => Ok(()),
        }
    }
}

/// Writes down the host's answers as assumptions. The project's folder and the version of make are left out, so
/// that a registry does not differ between checkouts, or between versions of make that derive the same thing.
struct RecordingHost<'a> {
    host: &'a dyn Host,
    folded: RefCell<&'a mut Folded>,
}

impl Host for RecordingHost<'_> {
    fn probe(&self, function: &str, arguments: &[String]) -> Result<String> {
        let answer = self.host.probe(function, arguments)?;
        if arguments.iter().any(|command| installed::is_question(command)) {
            return Ok(answer);
        }
        if let Some(function) = ["shell", "wildcard", "file"].into_iter().find(|&name| name == function) {
            let call = Value::probe(function, arguments.iter().map(|text| text.as_str().into()).collect());
            let folder = self.host.probe("abspath", &[".".to_owned()])?;
            let portable = |text: &str| -> Rc<str> {
                if folder == "/" { text.into() } else { text.replace(&folder, "$(abspath .)").into() }
            };
            self.folded
                .borrow_mut()
                .assumed
                .insert((portable(&call.expression(&mut |_| false)), portable(&answer)));
        }
        Ok(answer)
    }
}
