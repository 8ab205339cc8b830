//! Reads a rule line, whose colon may come from an expansion, and records the rule once its recipe is complete.

use std::rc::Rc;

use super::{assign, target_variables};
use crate::make::evaluator::Evaluator;
use crate::make::rules::prerequisites::{ExpandedWords, prerequisites};
use crate::make::rules::store::{Clause, Prerequisite, StoredRecipeLine, is_pattern};
use crate::make::state::collected::Collected;
use crate::make::symbolic::marks::is_mark;
use crate::make::symbolic::shape;
use crate::make::symbolic::truth::Truth;
use crate::make::syntax::statement::Statement;
use crate::make::syntax::text::{
    ExpansionStage, file_names, first_word, join_lines, join_lines_in_references, split_unquoted,
    unexpanded_word,
};
use crate::make::variable::Deferred;
use crate::support::error::{Error, Result};
use crate::template::Folded;
use crate::template::functions::is_space;

/// A rule that may still get recipe lines.
pub(super) struct OpenRule {
    targets: Vec<String>,
    clause: Clause,
}

impl OpenRule {
    /// Reads a line that is no assignment and no directive. It opens no rule if it assigns for a target, or expands to
    /// nothing.
    pub(super) fn read(evaluator: &mut Evaluator<'_>, line: &str) -> Result<Option<Self>> {
        let (head, tail) = split_unquoted(line, b";#", ExpansionStage::Unexpanded);
        let mut command = tail.strip_prefix(';').map(str::to_owned);
        let head = join_lines(&head);
        let mut folded = Folded::default();
        let (expanded, mut rest) = expand_to_colon(evaluator, &head, &mut folded)?;
        let (targets, after) = split_unquoted(&expanded, b":", ExpansionStage::Expanded);
        let Some(after) = after.strip_prefix(':') else {
            return line_without_colon(evaluator, line, &expanded).map(|()| None);
        };
        evaluator.require_certainty()?;
        let double_colon = after.starts_with(':');
        let mut after = after.strip_prefix(':').unwrap_or(after).to_owned();
        let targets: Vec<String> = file_names(targets.strip_suffix('&').unwrap_or(&targets)).collect();
        let mut whole = [after.as_str(), rest].concat();
        if matches!(Statement::about_variable(&whole), Some(Statement::Assign(_))) && !after.contains(';') {
            whole.extend(command.iter().flat_map(|command| [";".into(), join_lines(command)]));
            if let Some(Statement::Assign(assignment)) = Statement::about_variable(&whole) {
                evaluator.because(&folded, |evaluator| {
                    target_variables::assign_to_each(evaluator, &targets, &assignment)
                })?;
            }
            return Ok(None);
        }
        if evaluator.is_question() {
            return Err(Error::new("a recipe cannot define a rule"));
        }
        let mut words = vec![(std::mem::take(&mut after), folded.clone())];
        while let (word, next) = unexpanded_word(rest)
            && !word.is_empty()
        {
            let value = evaluator.expand_text(&word.replace("\\=", "="))?;
            let mut word_folded = Folded::default();
            let space = if rest.starts_with(is_space) { " " } else { "" };
            words.push((space.to_owned() + &evaluator.mark(&value, &mut word_folded)?, word_folded));
            rest = next;
        }
        if command.is_none() {
            command = cut_command(&mut words, &mut folded);
        }
        folded.add(&evaluator.conditions().causes());
        let clause = clause(evaluator, words, double_colon, folded)?;
        let mut rule = Self { targets, clause };
        if let Some(command) = command {
            rule.add_recipe_line(evaluator, Some(&command))?;
        }
        rule.offer_default_goal(evaluator);
        Ok(Some(rule))
    }

    fn offer_default_goal(&self, evaluator: &mut Evaluator<'_>) {
        if evaluator.collected().in_preamble
            || evaluator.globals().get(".DEFAULT_GOAL").is_some_and(|goal| !matches!(goal.filled, Truth::No))
        {
            return;
        }
        let mut names = self.targets.iter().take_while(|target| !target.contains('%'));
        if let Some(goal) = names.find(|target| !target.starts_with('.') || target.contains('/')) {
            assign::append_word(evaluator, ".DEFAULT_GOAL", &evaluator.unmark(goal));
        }
    }

    /// Adds a line to the rule's recipe. `command` is `None` if the line is in a branch that is not taken.
    pub(super) fn add_recipe_line(
        &mut self,
        evaluator: &mut Evaluator<'_>,
        command: Option<&str>,
    ) -> Result<()> {
        evaluator.conditions().add_to(&mut self.clause.folded);
        if let Some(command) = command {
            evaluator.require_certainty()?;
            let text = join_lines_in_references(command)
                .replace(&format!("\n{}", evaluator.collected().recipe_prefix), "\n");
            self.clause.commands.push(StoredRecipeLine {
                text: Deferred::new(&text),
                location: evaluator.location().clone(),
            });
        }
        Ok(())
    }

    /// Stores the rule, now that its recipe is complete.
    pub(super) fn record(self, evaluator: &mut Evaluator<'_>) -> Result<()> {
        let Collected { rules, structural, .. } = evaluator.collected();
        let compared = rules.add_rule(self.targets, self.clause, structural)?;
        compared.map_or(Ok(()), |count| evaluator.budget().spend(count))
    }
}

/// Expands word by word, as make does, until a colon appears. Gives the expanded text and the unexpanded rest.
fn expand_to_colon<'t>(
    evaluator: &mut Evaluator<'_>,
    line: &'t str,
    folded: &mut Folded,
) -> Result<(String, &'t str)> {
    let mut expanded = String::new();
    let mut rest = line;
    while let (word, next) = unexpanded_word(rest)
        && !word.is_empty()
    {
        let value = evaluator.expand_text(word)?;
        let mut inner = shape::probes(&value).into_iter().flat_map(shape::branches);
        let hides_colon = inner.any(|branch| shape::can_be(branch, &|text| text.contains(':')));
        let text =
            if hides_colon { evaluator.ask(&value, folded)? } else { evaluator.mark(&value, folded)? };
        expanded.extend([if rest.starts_with(is_space) { " " } else { "" }, &text]);
        rest = next;
        if !split_unquoted(&text, b":", ExpansionStage::Expanded).1.is_empty() {
            break;
        }
    }
    Ok((expanded, rest))
}

/// Accepts a line that expands to nothing. A line such as `$(shell mkdir build)` is assumed to print nothing,
/// and is not run.
fn line_without_colon(evaluator: &mut Evaluator<'_>, line: &str, expanded: &str) -> Result<()> {
    if expanded.chars().all(|character| is_space(character) || is_mark(character) || character == ';') {
        return Ok(());
    }
    let remedy = match first_word(line.trim_start()).0 {
        word if word.starts_with("ifeq(") || word.starts_with("ifneq(") => {
            "put a space before the parenthesis"
        }
        _ if line.starts_with(' ') => "start a recipe line with a tab, not with spaces",
        _ => "a line must be a rule, an assignment or a directive",
    };
    let error = Error::new("missing separator").remedy(remedy);
    // After an `$(error)` or a missing include, make would not have come here with these values.
    if evaluator.problems().errors().is_empty() || evaluator.globals().is_guessing() {
        return Err(error);
    }
    evaluator.problem(error);
    Ok(())
}

fn clause(
    evaluator: &mut Evaluator<'_>,
    mut words: ExpandedWords,
    double_colon: bool,
    folded: Folded,
) -> Result<Clause> {
    let expands_twice = evaluator.collected().rules.has(".SECONDEXPANSION");
    let stage = if expands_twice { ExpansionStage::Unexpanded } else { ExpansionStage::Expanded };
    let whole: String = words.iter().map(|(text, _)| text.as_str()).collect();
    let (middle, after) = split_unquoted(&whole, b":", stage);
    let mut stem_pattern = None;
    if !after.is_empty() {
        let names: Vec<String> = file_names(&middle).collect();
        let [pattern] = names.as_slice() else {
            return Err(Error::new("a static rule needs one target pattern"));
        };
        if !is_pattern(pattern) {
            return Err(Error::new("the target pattern has no `%`"));
        }
        stem_pattern = Some(pattern.clone());
        let mut skip = whole.len() - after.len() + 1;
        for (text, _) in &mut words {
            let length = skip.min(text.len());
            text.drain(..length);
            skip -= length;
        }
    }
    let mut clause = Clause {
        prerequisites: Vec::new(),
        unexpanded: None,
        stem_pattern,
        commands: Vec::new(),
        double_colon,
        location: evaluator.location().clone(),
        folded,
    };
    if expands_twice && whole.contains('$') {
        let mut folded = Folded::default();
        words.iter().for_each(|(_, word)| folded.add(word));
        let name = words.iter().map(|(text, _)| text.as_str()).collect::<String>().into();
        clause.unexpanded = Some(Prerequisite { name, order_only: false, folded: Rc::new(folded) });
    } else {
        clause.prerequisites = prerequisites(words);
    }
    Ok(clause)
}

/// Takes away what follows a `;` that came from an expansion.
fn cut_command(words: &mut ExpandedWords, folded: &mut Folded) -> Option<String> {
    let index = words
        .iter()
        .position(|(text, _)| !split_unquoted(text, b";", ExpansionStage::Expanded).1.is_empty())?;
    words[index..].iter().for_each(|(_, word)| folded.add(word));
    let later: String = words.drain(index + 1..).map(|(text, _)| text).collect();
    let text = std::mem::take(&mut words[index].0);
    let (before, after) = split_unquoted(&text, b";", ExpansionStage::Expanded);
    words[index].0 = before.into_owned();
    Some(after[1..].to_owned() + &later)
}
