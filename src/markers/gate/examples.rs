//! Makes up lines that a pattern is likely to match. grep has the last word on each.

use std::collections::HashSet;

use crate::markers::matching::pattern::Pattern;
use crate::markers::matching::regex::RegexNode;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Effort {
    Quick,
    Thorough,
}

impl Effort {
    /// How many members of a class are tried, and how many examples of an expression are kept.
    fn limits(self) -> (usize, usize) {
        match self {
            Self::Quick => (4, 24),
            Self::Thorough => (100, 200),
        }
    }
}

/// Never empty. The plainest comes first.
pub(super) fn of(pattern: &Pattern, effort: Effort) -> Vec<String> {
    let mut examples = pattern.reading().map(|reading| expand(&reading.tree, effort)).unwrap_or_default();
    if examples.is_empty() {
        examples.push(pattern.text.clone());
    }
    if pattern.fold {
        let first = examples[0].clone();
        let mut letters = first.chars();
        let capitalised = letters
            .next()
            .map(|initial| format!("{}{}", initial.to_uppercase(), letters.as_str().to_lowercase()));
        examples.extend([first.to_uppercase(), first.to_lowercase()].into_iter().chain(capitalised));
    }
    examples
}

fn expand(node: &RegexNode, effort: Effort) -> Vec<String> {
    let (members, kept) = effort.limits();
    let examples = match node {
        RegexNode::Literal(character) => return vec![character.to_string()],
        RegexNode::Start | RegexNode::End | RegexNode::WordEdge => return vec![String::new()],
        RegexNode::Class { negated, ranges } => {
            class(*negated, ranges).into_iter().take(members).map(String::from).collect()
        }
        RegexNode::Choice(branches) => {
            let branches = Vec::from_iter(branches.iter().map(|branch| expand(branch, effort)));
            let rounds =
                (0..kept).flat_map(|round| branches.iter().filter_map(move |branch| branch.get(round)));
            rounds.take(kept).cloned().collect()
        }
        RegexNode::Sequence(nodes) => {
            sequence(&Vec::from_iter(nodes.iter().map(|node| expand(node, effort))), kept)
        }
        RegexNode::Repeat { node, least, most } => {
            let once = expand(node, effort);
            let counts =
                [*least, least + 1, most.unwrap_or(least + 12)].map(|count| count.min(most.unwrap_or(count)));
            let repeats = once.iter().flat_map(|text| counts.map(|count| text.repeat(count as usize)));
            (*least == 0).then(String::new).into_iter().chain(repeats).collect()
        }
    };
    let mut seen = HashSet::new();
    let fresh = |example: &String| example.len() <= MAX_BYTES && seen.insert(example.clone());
    examples.into_iter().filter(fresh).take(kept).collect()
}

/// Enough for the largest expression that the grammar admits.
const MAX_BYTES: usize = 16 << 10;

/// All parts vary in step, and then each varies alone.
fn sequence(parts: &[Vec<String>], kept: usize) -> Vec<String> {
    if parts.iter().any(Vec::is_empty) {
        return Vec::new();
    }
    let join = |pick: &dyn Fn(usize) -> usize| -> String {
        parts.iter().enumerate().map(|(index, part)| part[pick(index) % part.len()].as_str()).collect()
    };
    let longest = parts.iter().map(Vec::len).max().unwrap_or(1);
    let in_step = (0..longest).map(|round| join(&|_| round));
    let varying = (1..longest).flat_map(|round| {
        (0..parts.len()).filter(move |&index| round < parts[index].len()).map(move |index| (index, round))
    });
    let alone = varying.map(|(varied, round)| join(&|index| if index == varied { round } else { 0 }));
    in_step.chain(alone).take(kept).collect()
}

/// The most telling members come first: the ends of each range.
fn class(negated: bool, ranges: &[(char, char)]) -> Vec<char> {
    let listed = |character: &char| ranges.iter().any(|&(low, high)| (low..=high).contains(character));
    let ends = ranges.iter().flat_map(|&(low, high)| [low, high]);
    let others = "x0 Z".chars().chain(' '..='~').chain("\t\x01é€".chars());
    let mut seen = HashSet::from(['\n', '\0']);
    ends.chain(others).filter(|character| listed(character) != negated && seen.insert(*character)).collect()
}

/// Lines so unlike each other that a pattern which matches them all matches anything.
pub(super) fn probes() -> [String; 6] {
    let every_character = ('\x01'..='\x7f').filter(|character| !"\n\x1b".contains(*character)).chain(['é']);
    ["~".into(), String::new(), " ".into(), "q7".into(), every_character.collect(), "~q 7".repeat(80)]
}
