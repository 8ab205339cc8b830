//! Turns `test`, `[[ ]]` and the patterns of `case` into sets of outcomes.

use globset::GlobBuilder;

use super::wrappers::SimpleCommand;
use crate::recipe::characters::{OPAQUE, is_literal, is_symbol};
use crate::recipe::model::atoms::Meaning;
use crate::recipe::model::diagram::{Atom, Set};
use crate::recipe::model::outcomes::OutcomeSpace;
use crate::recipe::model::state::{Content, State, Status};
use crate::recipe::model::symbols::{Symbol, SymbolTable};
use crate::recipe::record::data_flow::CommandRun;
use crate::recipe::record::observations::Act;
use crate::recipe::record::transcript::Transcript;
use crate::recipe::syntax::tree::{Bytes, FragmentKind, Token};
use crate::recipe::words::captures::Captures;
use crate::recipe::words::expand::WordExpander;
use crate::recipe::{Grep, Stream, Syntax};

const DETAIL: &str = "a test of something other than QEMU's status and logs decides the verdict";
const OPERANDS: usize = 256;

/// Why a test cannot be turned into a set of outcomes.
enum Undecided {
    /// The shell complains and gives status 2.
    Error,
    Unknown,
}

type TestResult = Result<Set, Undecided>;

#[derive(Clone, Copy)]
enum Number {
    Known(i64),
    Of(Atom),
}

/// Tells in which outcomes a condition holds.
pub(crate) struct ConditionModel<'a, 't> {
    space: &'a mut OutcomeSpace,
    symbols: &'a mut SymbolTable,
    transcript: &'a mut Transcript<'t>,
}

impl<'a, 't> ConditionModel<'a, 't> {
    pub(crate) fn new(
        space: &'a mut OutcomeSpace,
        symbols: &'a mut SymbolTable,
        transcript: &'a mut Transcript<'t>,
    ) -> Self {
        Self { space, symbols, transcript }
    }

    fn value(&mut self, token: &Token, state: &State, captures: &Captures) -> String {
        WordExpander::new(self.symbols, self.transcript).value(token, state, captures)
    }

    pub(crate) fn test(&mut self, call: &SimpleCommand, state: State) -> Vec<State> {
        let mut words: Vec<&str> = call.arguments().collect();
        let outcome = if call.name() == "[" && words.pop() != Some("]") {
            Err(Undecided::Error)
        } else if words.len() > OPERANDS {
            Err(Undecided::Unknown)
        } else {
            self.expression(&words, &state)
        };
        self.conclude_test(outcome, &words, &call.bytes, state)
    }

    pub(crate) fn extended_test(
        &mut self,
        operator: &str,
        operands: &[Token],
        bytes: &Bytes,
        state: State,
        captures: &Captures,
    ) -> Vec<State> {
        let values: Vec<String> =
            operands.iter().map(|operand| self.value(operand, &state, captures)).collect();
        let values: Vec<&str> = values.iter().map(String::as_str).collect();
        if !state.shell.is_bash {
            return vec![
                self.space
                    .unknown_status(state, "the recipe uses `[[ ]]`, which needs `SHELL := bash`".into()),
            ];
        }
        let outcome = match (operator, &values[..]) {
            ("==", [left, _]) => Ok(self.matches(left, &operands[1], &state)),
            ("!=", [left, _]) => {
                let matching = self.matches(left, &operands[1], &state);
                Ok(self.space.diagram().minus(Set::ALL, matching))
            }
            // The operands of `[[ ]]` are arithmetic, so much that `test` rejects is valid here.
            (_, [left, right]) if !values.iter().any(|value| value.len() > 1 && value.starts_with('0')) => {
                self.binary(left, operator, right, &state).map_err(|_| Undecided::Unknown)
            }
            (_, [operand]) => self.unary(operator, operand, &state),
            _ => Err(Undecided::Unknown),
        };
        self.conclude_test(outcome, &[&values[..], &[operator]].concat(), bytes, state)
    }

    fn conclude_test(
        &mut self,
        outcome: TestResult,
        words: &[&str],
        bytes: &Bytes,
        mut state: State,
    ) -> Vec<State> {
        self.transcript.add_effect();
        words.iter().for_each(|word| self.inspect(word, bytes, &state));
        match outcome {
            Ok(holding) if self.space.trusts(&state) => self.space.decide(state, holding),
            Err(Undecided::Error) if self.space.trusts(&state) => vec![state.with_status(2)],
            _ => {
                let atom = self.space.unknown_atom(&mut state, DETAIL.into());
                // Before the launch, knowing a file's name would not tell whether the file exists.
                let compares = words.iter().any(|word| is_binary(word) || ["-n", "-z"].contains(word));
                if state.has_launched() || compares {
                    words.iter().for_each(|word| self.transcript.needed_probes().hides_condition(atom, word));
                }
                vec![State { status: Status::Of(atom), ..state }]
            }
        }
    }

    /// Notes that the recipe looks at a status or a count.
    fn inspect(&mut self, value: &str, bytes: &Bytes, state: &State) {
        if let Some(&Symbol::Number(atom)) = self.symbols.sole(value) {
            self.transcript.observe(Act::Check { atom, is_silent: true }, bytes, state, self.space.diagram());
            self.transcript.make_calls().mark_checked(atom);
        }
    }

    fn expression(&mut self, words: &[&str], state: &State) -> TestResult {
        let joint = |operator| (1..words.len().saturating_sub(1)).rev().find(|&at| words[at] == operator);
        match *words {
            [] => Ok(Set::NONE),
            [word] => self.unary("-n", word, state),
            [left, operator, right] if is_binary(operator) => self.binary(left, operator, right, state),
            ["!", ref rest @ ..] if words.len() <= 4 || joint("-a").or(joint("-o")).is_none() => {
                let holding = self.expression(rest, state)?;
                Ok(self.space.diagram().minus(Set::ALL, holding))
            }
            [operator, operand] => self.unary(operator, operand, state),
            _ if words.contains(&"(") => Err(Undecided::Unknown),
            _ => {
                let at = joint("-o").or(joint("-a")).ok_or(Undecided::Unknown)?;
                let left = self.expression(&words[..at], state).map_err(|_| Undecided::Unknown)?;
                let right = self.expression(&words[at + 1..], state).map_err(|_| Undecided::Unknown)?;
                Ok(if words[at] == "-o" {
                    self.space.diagram().or(left, right)
                } else {
                    self.space.diagram().and(left, right)
                })
            }
        }
    }

    fn unary(&mut self, operator: &str, operand: &str, state: &State) -> TestResult {
        let stream = state.raw_log(operand);
        let meaning = match (operator, stream, state.content(operand)) {
            ("-n" | "-z", ..) => {
                let is_number = matches!(self.symbols.sole(operand), Some(Symbol::Number(_)));
                let is_known = is_literal(operand) || is_number;
                return is_known
                    .then(|| truth(operand.is_empty() == (operator == "-z")))
                    .ok_or(Undecided::Unknown);
            }
            ("-e" | "-f" | "-r", Some(stream @ Stream::File(_)), _) => Meaning::Exists(stream),
            ("-e" | "-f" | "-r", _, Some(Content::Log(_))) => return Ok(Set::ALL),
            ("-e" | "-f" | "-r" | "-s", _, Some(Content::Missing)) if state.has_launched() => {
                return Ok(Set::NONE);
            }
            ("-s", Some(stream), _) => Meaning::NonEmpty(stream),
            _ if is_literal(operator) && !operator.starts_with('-') && is_literal(operand) => {
                return Err(Undecided::Error);
            }
            _ if is_binary(operator) && is_literal(operand) => return Err(Undecided::Error),
            _ => return Err(Undecided::Unknown),
        };
        let atom = self.space.atom(meaning, true);
        Ok(self.space.diagram().within(atom, 1..=1))
    }

    fn binary(&mut self, left: &str, operator: &str, right: &str, state: &State) -> TestResult {
        if operator == "==" && !state.shell.is_bash {
            return Err(Undecided::Unknown);
        }
        let (holding, negated) = match operator {
            "=" | "==" | "!=" => (self.equal_text(left, right).ok_or(Undecided::Unknown)?, operator == "!="),
            "-eq" | "-ne" => {
                let (at_most, at_least) = (self.at_most(left, right)?, self.at_most(right, left)?);
                (self.space.diagram().and(at_most, at_least), operator == "-ne")
            }
            "-le" | "-gt" => (self.at_most(left, right)?, operator == "-gt"),
            "-ge" | "-lt" => (self.at_most(right, left)?, operator == "-lt"),
            _ => return Err(Undecided::Unknown),
        };
        Ok(if negated { self.space.diagram().minus(Set::ALL, holding) } else { holding })
    }

    fn equal_text(&mut self, left: &str, right: &str) -> Option<Set> {
        if is_literal(left) && is_literal(right) {
            return Some(truth(left == right));
        }
        let (symbolic, text) = if is_literal(right) { (left, right) } else { (right, left) };
        // A literal prefix is allowed, as in `[ "x$status" = x1 ]`.
        let prefix = symbolic.trim_end_matches(is_symbol);
        let Some(&Symbol::Number(atom)) = self.symbols.sole(&symbolic[prefix.len()..]) else { return None };
        let digits = text.strip_prefix(prefix).unwrap_or_default();
        let number = digits.parse::<u64>().ok().filter(|number| number.to_string() == digits);
        (is_literal(text) && is_literal(prefix))
            .then(|| number.map_or(Set::NONE, |number| self.space.diagram().within(atom, number..=number)))
    }

    fn number(&self, text: &str) -> Result<Number, Undecided> {
        let text = text.trim_matches([' ', '\t']);
        match (text.parse(), self.symbols.sole(text)) {
            (Ok(number), _) => Ok(Number::Known(number)),
            (_, Some(&Symbol::Number(atom))) => Ok(Number::Of(atom)),
            // `grep -c … || echo 0` prints two lines when nothing matches.
            _ if is_literal(text) || text.ends_with("\n0") && text.len() > 2 => Err(Undecided::Error),
            _ => Err(Undecided::Unknown),
        }
    }

    fn at_most(&mut self, left: &str, right: &str) -> TestResult {
        match (self.number(left)?, self.number(right)?) {
            (Number::Known(left), Number::Known(right)) => Ok(truth(left <= right)),
            (Number::Of(atom), Number::Known(most)) => {
                Ok(u64::try_from(most).map_or(Set::NONE, |most| self.space.diagram().within(atom, 0..=most)))
            }
            (Number::Known(least), Number::Of(atom)) => {
                Ok(self.space.diagram().within(atom, u64::try_from(least).unwrap_or(0)..=u64::MAX))
            }
            (Number::Of(_), Number::Of(_)) => Err(Undecided::Unknown),
        }
    }

    /// Gives the outcomes in which `value` matches a shell pattern.
    pub(crate) fn matches(&mut self, value: &str, pattern: &Token, state: &State) -> Set {
        self.inspect(value, &pattern.bytes, state);
        self.known_matches(value, pattern, state).filter(|_| self.space.trusts(state)).unwrap_or_else(|| {
            let atom = self.space.atom(Meaning::Undecided(DETAIL), state.has_launched());
            let words = vec![value.to_owned(), OPAQUE.into()];
            self.transcript.add_run(
                &pattern.bytes,
                CommandRun { words, state: state.clone(), status: Some(atom), writes: false },
            );
            self.transcript.needed_probes().hides_condition(atom, value);
            let source = self.transcript.text().source(&pattern.bytes);
            self.transcript.needed_probes().hides_condition(atom, source);
            self.space.diagram().within(atom, 0..=0)
        })
    }

    fn known_matches(&mut self, value: &str, pattern: &Token, state: &State) -> Option<Set> {
        let text = self.value(pattern, state, &Captures::default());
        let mut glob = String::new();
        for piece in &pattern.pieces {
            match &piece.kind {
                FragmentKind::Text(text) if piece.quoted => glob += &globset::escape(text),
                // The matcher reads these forms otherwise than the shell does.
                FragmentKind::Text(text)
                    if !["[:", "[^", "{", "}"].iter().any(|form| text.contains(form)) =>
                {
                    glob += text
                }
                _ if text.contains(['*', '?', '[', '\\']) => return None,
                _ => return self.equal_text(value, &text),
            }
        }
        if glob == "*" {
            return Some(Set::ALL);
        }
        if !is_literal(&glob) || glob.contains("**") {
            return None;
        }
        let is_plain = !glob.contains(['*', '?', '[']);
        let matcher =
            || Some(GlobBuilder::new(&glob).backslash_escape(false).build().ok()?.compile_matcher());
        match self.symbols.sole(value).cloned() {
            None if !is_literal(value) || value.len() > OPERANDS => None,
            None | Some(Symbol::Number(_)) if is_plain => self.equal_text(value, &text),
            // The matcher counts bytes, where a shell may count characters.
            None if !value.is_ascii() && glob.contains(['?', '[']) => None,
            None => Some(truth(matcher()?.is_match(value))),
            Some(Symbol::Number(atom)) if atom.largest <= u8::MAX.into() => {
                let matcher = matcher()?;
                let matching = (0..=atom.largest).filter(|number| matcher.is_match(number.to_string()));
                Some(matching.fold(Set::NONE, |set, number| {
                    let one = self.space.diagram().within(atom, number..=number);
                    self.space.diagram().or(set, one)
                }))
            }
            Some(Symbol::Output(log)) => {
                let inner = text.strip_prefix('*')?.strip_suffix('*')?;
                let is_substring =
                    glob == format!("*{}*", globset::escape(inner)) && !inner.contains(['\n', '\r']);
                let without_carriage_returns = log.without_carriage_returns;
                let grep = Grep {
                    pattern: inner.into(),
                    syntax: Syntax::Fixed,
                    ignore_case: false,
                    without_carriage_returns,
                };
                let count = (is_substring && grep.is_plain_text())
                    .then(|| Meaning::Count { logs: vec![log.stream], grep })?;
                let atom = self.space.atom(count, true);
                Some(self.space.diagram().within(atom, 1..=u64::MAX))
            }
            Some(_) => None,
        }
    }
}

fn truth(holds: bool) -> Set {
    if holds { Set::ALL } else { Set::NONE }
}

fn is_binary(operator: &str) -> bool {
    ["=", "==", "!=", "-eq", "-ne", "-lt", "-le", "-gt", "-ge"].contains(&operator)
}
