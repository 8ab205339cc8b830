//! Reads lines in order: assignments, conditionals, and the recipe lines of the open rule.

use super::evaluator::Evaluator;
use super::rule_line::OpenRule;
use super::source::{Source, SourceLine};
use super::statement::{Assignment, Condition, Statement};
use super::text::{Stage, first_word, join_lines, split_unquoted};
use super::truth::Truth;
use super::variable::consume_parts;
use crate::error::{Error, Location, Result};
use crate::template::functions::is_space;
use crate::template::{Folded, Value};

const MAX_CONDITIONAL_DEPTH: usize = 500;

pub(super) struct Reader<'a> {
    source: &'a Source,
    next: usize,
    /// Where the text starts. All lines of an `$(eval)` count as the line that calls it.
    start: Location,
    counts_lines: bool,
    rule: Option<OpenRule>,
    /// A guess read a line that ends `rule`.
    rule_ended: bool,
}

impl<'a> Reader<'a> {
    pub(super) fn new(source: &'a Source, start: Location, counts_lines: bool) -> Self {
        Self { source, next: 0, start, counts_lines, rule: None, rule_ended: false }
    }

    fn line(&mut self) -> Option<SourceLine<'a>> {
        self.next += 1;
        self.source.line(self.next - 1)
    }
}

/// What ended a run of lines.
enum End {
    File,
    Endif,
    /// With the whole line.
    Else(String),
}

impl Evaluator<'_> {
    pub(super) fn read(&mut self, mut reader: Reader<'_>) -> Result<()> {
        let outer = self.location.clone();
        self.location = reader.start.clone();
        let result = self.block(&mut reader, true).and_then(|end| match end {
            End::File => self.end_rule(&mut reader),
            End::Endif => Err(Error::new("`endif` without `if`")),
            End::Else(_) => Err(Error::new("`else` without `if`")),
        });
        let result = result.map_err(|error| error.at(&self.location));
        self.location = outer;
        result
    }

    fn end_rule(&mut self, reader: &mut Reader<'_>) -> Result<()> {
        reader.rule_ended = !self.guesses.is_empty();
        reader.rule.take_if(|_| self.guesses.is_empty()).map_or(Ok(()), |rule| self.record(rule))
    }

    /// Reads up to the next `else` or `endif` of this level. Lines that are not `live` only leave doubts.
    fn block(&mut self, reader: &mut Reader<'_>, live: bool) -> Result<End> {
        while let Some(line) = reader.line() {
            self.location.line = reader.start.line + if reader.counts_lines { line.offset } else { 0 };
            self.spend(line.text.len())?;
            if let Some(command) = line.text.strip_prefix(self.recipe_prefix)
                && let Some(rule) = reader.rule.as_mut().filter(|_| !reader.rule_ended)
            {
                self.recipe_line(rule, live.then_some(command))?;
                continue;
            }
            if line.is_trivia {
                continue;
            }
            let joined = join_lines(line.text);
            let (code, _) = split_unquoted(&joined, b"#", Stage::Unexpanded);
            let code = code.trim_start_matches(is_space);
            match Statement::of(code) {
                _ if code.is_empty() => {}
                Statement::Endif => return Ok(End::Endif),
                Statement::Else(_) => return Ok(End::Else(code.to_owned())),
                Statement::If(condition) => self.conditional(reader, live.then_some(condition))?,
                statement if live => self.statement(reader, &statement, line.text)?,
                statement => {
                    if let Statement::Define(_) = statement {
                        skip_definition(reader, self.recipe_prefix);
                    }
                    self.doubt(&statement, code, line.text.starts_with(self.recipe_prefix));
                }
            }
        }
        Ok(End::File)
    }

    fn statement(&mut self, reader: &mut Reader<'_>, statement: &Statement<'_>, line: &str) -> Result<()> {
        self.end_rule(reader)?;
        let result = match *statement {
            Statement::Assign(assignment) => self.assign(&assignment),
            Statement::Define(header) => {
                let body = definition_body(reader, self.recipe_prefix)?;
                self.assign(&Assignment { name: header.name.trim_matches(is_space), value: &body, ..header })
            }
            Statement::Undefine(name, modifiers) => self.undefine(name, modifiers),
            Statement::Export { names, exported } => self.export(names, exported),
            Statement::Include { names, optional } => self.include(names, optional),
            Statement::Vpath(text) => self.vpath(text),
            Statement::Load => {
                self.problem(Error::new("`load` cannot be evaluated"));
                Ok(())
            }
            _ if line.starts_with(self.recipe_prefix) => {
                Err(Error::new("a recipe line comes before any rule")
                    .remedy("indent it with spaces, or move it under its rule"))
            }
            _ => self.rule_line(line).map(|rule| {
                if rule.is_some() {
                    reader.rule = rule;
                }
            }),
        };
        result.map_err(|error| error.at(&self.location))
    }

    /// Reads to the matching `endif`. There is no condition where the whole conditional is passed over.
    fn conditional(&mut self, reader: &mut Reader<'_>, condition: Option<Condition<'_>>) -> Result<()> {
        let start = self.location.clone();
        self.nested(|this| {
            this.conditional_depth += 1;
            if this.conditional_depth > MAX_CONDITIONAL_DEPTH {
                let message = format!("conditionals nest past the limit of {MAX_CONDITIONAL_DEPTH} levels");
                return Err(Error::new(message).remedy("split the conditional into several"));
            }
            let Some(condition) = condition else { return this.branches(reader, [false, false], &start) };
            let test = this.test(&condition)?;
            let truth = Truth::of(&test);
            if matches!(truth, Truth::When(_))
                && this.both_branches(reader, &truth, condition.negated, &start)
            {
                return if reader.rule_ended { this.end_rule(reader) } else { Ok(()) };
            }
            let mut cause = Folded::default();
            let first = this.decide(&test, &truth, &mut cause)? != condition.negated;
            this.because(&cause, |this| this.branches(reader, [first, !first], &start))
        })
    }

    /// `live` says which of the first branch and the rest count.
    fn branches(&mut self, reader: &mut Reader<'_>, live: [bool; 2], start: &Location) -> Result<()> {
        let end = match self.block(reader, live[0])? {
            End::Else(line) => match Statement::of(&line) {
                Statement::Else(Some(condition)) => {
                    return self.conditional(reader, live[1].then_some(condition));
                }
                _ => self.block(reader, live[1])?,
            },
            end => end,
        };
        match end {
            End::Endif => Ok(()),
            End::Else(_) => Err(Error::new("a conditional has a second `else`")),
            End::File => Err(Error::new("missing `endif`").at(start)),
        }
    }

    /// Evaluates the conditional both ways and merges the results. If a branch does more than assign, it leaves
    /// everything as it was and says so.
    fn both_branches(
        &mut self,
        reader: &mut Reader<'_>,
        truth: &Truth,
        negated: bool,
        start: &Location,
    ) -> bool {
        let (next, rule_ended) = (reader.next, reader.rule_ended);
        let (exports, problems) = (self.database.exports.clone(), self.database.problems.len());
        let mut ends_rule = false;
        let mut attempt = |first: bool| {
            (reader.next, reader.rule_ended) = (next, rule_ended);
            let journal = self.guess_assignments(|this| this.branches(reader, [first, !first], start));
            ends_rule |= reader.rule_ended;
            journal
        };
        let journals = attempt(!negated).and_then(|then| Some((then, attempt(negated)?)));
        let merged = journals.and_then(|(then, otherwise)| self.merge(truth, &then, &otherwise)).is_some();
        reader.rule_ended = if merged { ends_rule } else { rule_ended };
        if !merged {
            (reader.next, self.location, self.database.exports) = (next, start.clone(), exports);
            self.database.problems.truncate(problems);
        }
        merged
    }

    /// A value that has text exactly where `ifeq` or `ifdef` holds.
    fn test(&mut self, condition: &Condition<'_>) -> Result<Value> {
        let mut folded = Folded::default();
        let mut test = if condition.compares {
            let (left, right) = condition.sides()?;
            let sides = [self.expand_text(left)?, self.expand_text(right)?];
            let differ = |one: &Value, other: &Value| {
                matches!((Truth::of(one), Truth::of(other)), (Truth::Yes, Truth::No))
            };
            let [left, right] = &sides;
            if (left.extent().has_probe || right.extent().has_probe)
                && !differ(left, right)
                && !differ(right, left)
            {
                return Ok(Value::probe("eq", sides.into()));
            }
            self.spend(left.extent().bytes + right.extent().bytes)?;
            sides.iter().for_each(|side| folded.consume(side));
            Truth::from(left.outline() == right.outline()).value()
        } else {
            let name = self.expand_fully(condition.text, &mut folded)?;
            let (name, "") = first_word(&name) else {
                return Err(Error::new("invalid syntax in conditional").remedy("give `ifdef` one name"));
            };
            if let Some(local) = self.local(name) {
                Value::clone(&local)
            } else {
                let variable = self.consult(&name.into()).map(|(variable, _)| variable).unwrap_or_default();
                folded.variables.insert(name.into());
                folded.add(&variable.folded);
                consume_parts(&variable.parts, &mut folded);
                variable.filled.value()
            }
        };
        test.folded.add(&folded);
        Ok(test)
    }
}

/// The lines up to the matching `endef`.
fn definition_body(reader: &mut Reader<'_>, recipe_prefix: char) -> Result<String> {
    let mut lines = Vec::new();
    let mut depth = 1;
    while let Some(line) = reader.line() {
        let line = join_lines(line.text);
        match first_word(line.trim_start_matches(is_space)).0 {
            _ if line.starts_with(recipe_prefix) => {}
            "define" => depth += 1,
            "endef" if depth == 1 => return Ok(lines.join("\n")),
            "endef" => depth -= 1,
            _ => {}
        }
        lines.push(line);
    }
    Err(Error::new("missing `endef`"))
}

/// In a branch that is not taken, make does not count inner `define`s.
fn skip_definition(reader: &mut Reader<'_>, recipe_prefix: char) {
    while let Some(line) = reader.line() {
        let is_command = reader.rule.is_some() && line.text.starts_with(recipe_prefix);
        let (code, _) = split_unquoted(line.text, b"#", Stage::Unexpanded);
        if !is_command && code.trim_matches(is_space) == "endef" {
            return;
        }
    }
}
