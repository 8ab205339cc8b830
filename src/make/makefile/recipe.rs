//! Expands a recipe into the texts that make hands to the shell.

use super::{Makefile, Rule};
use crate::make::evaluator::Evaluator;
use crate::make::mentions::SearchFor;
use crate::make::rules::automatic::BoundRecipe;
use crate::make::state::target::Scope;
use crate::make::symbolic::shape;
use crate::make::symbolic::spacing::spaced;
use crate::make::syntax::text::trailing_backslashes;
use crate::support::error::{Error, Location, Result};
use crate::template::functions::{is_space, words};
use crate::template::{Binding, Call, Folded, Piece, Value, ValueBuilder};

const PREFIXES: [char; 5] = ['@', '-', '+', ' ', '\t'];

/// An expanded recipe.
pub(crate) struct Recipe {
    pub(crate) lines: Vec<RecipeLine>,
    /// `SHELL` followed by `.SHELLFLAGS`, split into words.
    pub(crate) shell: Vec<String>,
    /// The variables and probes that decided on these lines, through conditionals or computed target names.
    pub(crate) folded: Folded,
}

/// The text that make hands to one shell, without its `@`, `-` and `+`. A macro with several lines gives several
/// of these, and `.ONESHELL` gives one. Backslash-newlines are kept, as make keeps them.
pub(crate) struct RecipeLine {
    /// `$(MAKE)` is a variable named `MAKE` whose text is `make`.
    pub(crate) text: Value,
    pub(crate) ignore_errors: bool,
    pub(crate) location: Location,
}

impl Makefile {
    /// Whether the unexpanded recipe, or the name or definition of a variable that it can reach, holds `word` in
    /// any letter case. It is cheap, runs no probe, and errs towards `true`.
    pub(crate) fn mentions(&self, rule: &Rule, word: &str) -> bool {
        self.evaluator().search(SearchFor::Word(word)).finds_in_recipes(&rule.recipes)
    }

    /// Expands the recipe, running no probe that can stay symbolic. Double-colon recipes follow each other.
    /// An error here concerns this target alone.
    pub(crate) fn recipe(&self, rule: &Rule, scope: &Scope) -> Result<Recipe> {
        let mut recipe = Recipe { lines: Vec::new(), shell: Vec::new(), folded: rule.folded.clone() };
        recipe.folded.add(&self.database.structural);
        let mut evaluator = self.evaluator();
        evaluator.enter_target(scope, None);
        evaluator.go_to(rule.location.clone());
        for bound in &rule.recipes {
            evaluator.enter_recipe(bound);
            self.add_lines(&mut evaluator, bound, &mut recipe)
                .map_err(|error| error.at(evaluator.location()))?;
        }
        evaluator.go_to(rule.location.clone());
        let shell = evaluator.interpreter().and_then(|shell| evaluator.ask(&shell, &mut recipe.folded));
        recipe.shell = words(&shell.map_err(|error| error.at(&rule.location))?).map(str::to_owned).collect();
        recipe.folded.variables.retain(|name| !matches!(&**name, "SHELL" | ".SHELLFLAGS"));
        let decided = Value { pieces: Vec::new(), folded: recipe.folded };
        evaluator.check_evaluable(recipe.lines.iter().map(|line| &line.text).chain([&decided]))?;
        Ok(Recipe { folded: decided.folded, ..recipe })
    }

    fn add_lines(
        &self,
        evaluator: &mut Evaluator<'_>,
        bound: &BoundRecipe,
        recipe: &mut Recipe,
    ) -> Result<()> {
        let rules = &self.database.rules;
        let ignores_all = rules.ignores_errors_of(&bound.target);
        let mut lines = Vec::new();
        for command in &bound.clause.commands {
            evaluator.go_to(command.location.clone());
            let mut value = evaluator.expand(command.text.nodes())?;
            if value.extent().has_probe {
                value = settle(evaluator, &value, &mut true, &mut recipe.folded)?;
            }
            let outline = value.outline();
            if outline.contains(char::REPLACEMENT_CHARACTER) {
                return Err(Error::new("the recipe is not UTF-8").remedy("save the Makefile as UTF-8"));
            }
            let ignores = ignores_all || prefix(&command.text.text).contains('-');
            for (start, text) in shell_lines(&outline) {
                let bytes = start + prefix(text).len()..start + text.len();
                let is_blank = outline[bytes.clone()].trim_matches(is_space).is_empty();
                let mut line = value.slice(bytes.clone());
                if is_blank || bytes.start > start {
                    // With other values of its variables, the dropped text could be a command or another prefix.
                    let dropped = value.slice(start..if is_blank { bytes.end } else { bytes.start });
                    (if is_blank { &mut recipe.folded } else { &mut line.folded }).consume(&dropped);
                }
                if !is_blank {
                    let ignore_errors = ignores || prefix(text).contains('-');
                    lines.push(RecipeLine {
                        text: spaced(line),
                        ignore_errors,
                        location: command.location.clone(),
                    });
                }
            }
        }
        if rules.has(".ONESHELL") {
            lines = Vec::from_iter(lines.into_iter().reduce(|mut script, line| {
                script.text.pieces.push(Piece::Text("\n".into()));
                script.text.pieces.extend(line.text.pieces);
                script.text.folded.add(&line.text.folded);
                script
            }));
        }
        recipe.lines.extend(lines);
        Ok(())
    }
}

fn prefix(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches(PREFIXES).len()]
}

/// Splits an expanded command into lines, each with its offset. A backslash-newline does not end a line.
fn shell_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let breaks = text.match_indices('\n').map(|(at, _)| at);
    let mut start = 0;
    let ends = breaks.filter(|&at| trailing_backslashes(&text[..at]).is_multiple_of(2)).chain([text.len()]);
    ends.map(move |end| {
        let line = (start, &text[start..end]);
        start = end + 1;
        line
    })
}

/// Runs the probes that decide where a line ends or what its prefix is. `in_prefix` says that the line has had
/// only prefix characters so far.
fn settle(
    evaluator: &mut Evaluator<'_>,
    value: &Value,
    in_prefix: &mut bool,
    folded: &mut Folded,
) -> Result<Value> {
    let mut output = ValueBuilder::default();
    output.folded = value.folded.clone();
    for piece in &value.pieces {
        match piece {
            Piece::Variable(binding) if piece.extent().has_probe => {
                let inner = settle(evaluator, &binding.value, in_prefix, folded)?;
                output.piece(&Piece::Variable(Binding::new(binding.name.clone(), inner)));
            }
            Piece::Probe(call) if *in_prefix && only_silences(call) => {
                output.folded.consume(&piece.clone().into())
            }
            Piece::Probe(call) if shapes_lines(call, *in_prefix) => {
                let chosen = match call.arguments.as_slice() {
                    [condition, then, otherwise] if call.function == "if" => {
                        if evaluator.ask(condition, folded)?.is_empty() { otherwise } else { then }.clone()
                    }
                    _ => evaluator.ask(&piece.clone().into(), folded)?.as_str().into(),
                };
                output.value(&settle(evaluator, &chosen, in_prefix, folded)?);
            }
            _ => {
                let text = Value::from(piece.clone()).outline();
                let (start, last) = shell_lines(&text).last().unwrap_or((0, ""));
                *in_prefix = (*in_prefix || start > 0) && prefix(last) == last;
                output.piece(piece);
            }
        }
    }
    Ok(output.finish())
}

/// Whether the probe can only add an `@`, as `$(if $(VERBOSE),,@)` does.
fn only_silences(call: &Call) -> bool {
    let is_loud = |text: &str| !text.trim_matches(['@', ' ']).is_empty();
    call.function == "if" && !shape::branches(call).iter().any(|branch| is_loud(&branch.outline()))
}

fn shapes_lines(call: &Call, in_prefix: bool) -> bool {
    let test = |text: &str| shell_lines(text).count() > 1 || (in_prefix && !prefix(text).trim().is_empty());
    shape::branches(call).iter().any(|branch| shape::can_be(branch, &test))
}
