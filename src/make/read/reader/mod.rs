//! Reads lines in order: assignments, conditionals, and the recipe lines of the open rule.

mod conditional;
mod include;

use super::rule_line::OpenRule;
use super::{assign, untaken};
use crate::make::evaluator::Evaluator;
use crate::make::syntax::source::{Source, SourceLine};
use crate::make::syntax::statement::{Assignment, Statement};
use crate::make::syntax::text::{ExpansionStage, first_word, join_lines, split_unquoted};
use crate::support::error::{Error, Location, Result};
use crate::template::Folded;
use crate::template::functions::is_space;

/// Where one file, or the text of one `$(eval)`, has been read up to.
pub(crate) struct Reader<'a> {
    source: &'a Source,
    next: usize,
    /// Where the text starts. All lines of an `$(eval)` count as the line that calls it.
    start: Location,
    counts_lines: bool,
    rule: Option<OpenRule>,
    /// A line that ends `rule` was read during a guess, when the rule could not be stored yet.
    rule_ended: bool,
}

/// What ended a run of lines.
enum BlockEnd {
    File,
    Endif,
    /// An `else` did, and this is its whole line.
    Else(String),
}

impl<'a> Reader<'a> {
    fn new(source: &'a Source, start: Location, counts_lines: bool) -> Self {
        Self { source, next: 0, start, counts_lines, rule: None, rule_ended: false }
    }

    fn line(&mut self) -> Option<SourceLine<'a>> {
        self.next += 1;
        self.source.line(self.next - 1)
    }

    fn read(mut self, evaluator: &mut Evaluator<'_>) -> Result<()> {
        let outer = evaluator.location().clone();
        evaluator.go_to(self.start.clone());
        let result = self.block(evaluator, true).and_then(|end| match end {
            BlockEnd::File => self.end_rule(evaluator),
            BlockEnd::Endif => Err(Error::new("`endif` without `if`")),
            BlockEnd::Else(_) => Err(Error::new("`else` without `if`")),
        });
        let result = result.map_err(|error| error.at(evaluator.location()));
        evaluator.go_to(outer);
        result
    }

    fn end_rule(&mut self, evaluator: &mut Evaluator<'_>) -> Result<()> {
        self.rule_ended = evaluator.globals().is_guessing();
        self.rule
            .take_if(|_| !evaluator.globals().is_guessing())
            .map_or(Ok(()), |rule| rule.record(evaluator))
    }

    /// Reads up to the next `else` or `endif` of evaluator level. Lines that are not `live` are not carried out, but
    /// what they would have changed is noted.
    fn block(&mut self, evaluator: &mut Evaluator<'_>, live: bool) -> Result<BlockEnd> {
        while let Some(line) = self.line() {
            let offset = if self.counts_lines { line.offset } else { 0 };
            evaluator.go_to(Location { line: self.start.line + offset, ..self.start.clone() });
            evaluator.budget().spend(line.text.len())?;
            let recipe_prefix = evaluator.collected().recipe_prefix;
            if let Some(command) = line.text.strip_prefix(recipe_prefix)
                && let Some(rule) = self.rule.as_mut().filter(|_| !self.rule_ended)
            {
                rule.add_recipe_line(evaluator, live.then_some(command))?;
                continue;
            }
            if line.is_trivia {
                continue;
            }
            let joined = join_lines(line.text);
            let (code, _) = split_unquoted(&joined, b"#", ExpansionStage::Unexpanded);
            let code = code.trim_start_matches(is_space);
            match Statement::of(code) {
                _ if code.is_empty() => {}
                Statement::Endif => return Ok(BlockEnd::Endif),
                Statement::Else(_) => return Ok(BlockEnd::Else(code.to_owned())),
                Statement::If(condition) => self.conditional(evaluator, live.then_some(condition))?,
                statement if live => self.statement(evaluator, &statement, line.text)?,
                statement => {
                    if let Statement::Define(_) = statement {
                        self.skip_definition(recipe_prefix);
                    }
                    untaken::note_untaken(evaluator, &statement, code, line.text.starts_with(recipe_prefix));
                }
            }
        }
        Ok(BlockEnd::File)
    }

    fn statement(
        &mut self,
        evaluator: &mut Evaluator<'_>,
        statement: &Statement<'_>,
        line: &str,
    ) -> Result<()> {
        self.end_rule(evaluator)?;
        let result = match *statement {
            Statement::Assign(assignment) => assign::assign(evaluator, &assignment),
            Statement::Define(header) => {
                let body = self.definition_body(evaluator.collected().recipe_prefix)?;
                assign::assign(
                    evaluator,
                    &Assignment { name: header.name.trim_matches(is_space), value: &body, ..header },
                )
            }
            Statement::Undefine(name, modifiers) => assign::undefine(evaluator, name, modifiers),
            Statement::Export { names, exported } => assign::export(evaluator, names, exported),
            Statement::Include { names, optional } => Self::include(evaluator, names, optional),
            Statement::Vpath(text) => vpath(evaluator, text),
            Statement::Load => {
                evaluator.problem(Error::new("`load` cannot be evaluated"));
                Ok(())
            }
            _ if line.starts_with(evaluator.collected().recipe_prefix) => {
                Err(Error::new("a recipe line comes before any rule")
                    .remedy("indent it with spaces, or move it under its rule"))
            }
            _ => OpenRule::read(evaluator, line).map(|rule| {
                if rule.is_some() {
                    self.rule = rule;
                }
            }),
        };
        result.map_err(|error| error.at(evaluator.location()))
    }

    /// Reads the lines up to the matching `endef`.
    fn definition_body(&mut self, recipe_prefix: char) -> Result<String> {
        let mut lines = Vec::new();
        let mut depth = 1;
        while let Some(line) = self.line() {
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

    /// Passes over a `define` in a branch that is not taken. There, make does not count the `define`s inside it.
    fn skip_definition(&mut self, recipe_prefix: char) {
        while let Some(line) = self.line() {
            let is_command = self.rule.is_some() && line.text.starts_with(recipe_prefix);
            let (code, _) = split_unquoted(line.text, b"#", ExpansionStage::Unexpanded);
            if !is_command && code.trim_matches(is_space) == "endef" {
                return;
            }
        }
    }
}

fn vpath(evaluator: &mut Evaluator<'_>, text: &str) -> Result<()> {
    evaluator.require_certainty()?;
    let value = evaluator.expand_text(text)?;
    let text = evaluator.mark(&value, &mut Folded::default())?;
    let (pattern, folders) = first_word(text.trim_start_matches(is_space));
    evaluator.collected().rules.set_search_path(pattern, folders);
    Ok(())
}
