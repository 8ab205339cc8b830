//! Guesses which recipes a call of make runs in another folder. That makefile is only skimmed, since it may need
//! variables and files that nothing but the call gives it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::pattern::pattern;

const NAMES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];

pub(super) struct SubMakeCall {
    pub(super) folder: PathBuf,
    pub(super) makefile: PathBuf,
    goals: Vec<String>,
}

/// The calls in a text that runs in `folder`, as far as they name a folder or a file.
pub(super) fn calls(text: &str, folder: &Path) -> Vec<SubMakeCall> {
    static CALL: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?:\bcd +([^\s;&]+) *(?:&&|;)\s*(?:\w+=\S* +)*|^|[\s;&|(@])(?:g?make|\$[({]?MAKE[)}]?)((?: +[^;&|<>\n]*)?)(?m:$|[;&|<>])"#,
        )
    });
    let text = text.replace("\\\n", " ");
    let call = |found: regex::Captures<'_>| {
        let mut inner = folder.join(found.get(1).map_or("", |name| name.as_str().trim_matches(['"', '\''])));
        let (mut file, mut goals) = (None, Vec::new());
        let mut words = shlex::split(found[2].trim_end_matches([')', ' ']))?.into_iter();
        while let Some(word) = words.next() {
            let mut value = |rest: &str| if rest.is_empty() { words.next() } else { Some(rest.to_owned()) };
            match (word.strip_prefix("-C"), word.strip_prefix("-f")) {
                (Some(rest), _) => inner.push(value(rest)?),
                (_, Some(rest)) => file = value(rest),
                _ if word.starts_with('-') || word.contains('=') || word.parse::<u32>().is_ok() => {}
                _ => goals.push(word),
            }
        }
        let makefile = match file {
            Some(file) => inner.join(file),
            None if inner == folder => return None,
            None => NAMES.iter().map(|name| inner.join(name)).find(|path| path.is_file())?,
        };
        Some(SubMakeCall { folder: inner, makefile, goals })
    };
    CALL.captures_iter(&text).filter_map(call).collect()
}

struct WrittenRule<'a> {
    targets: Vec<&'a str>,
    prerequisites: Vec<&'a str>,
    recipe: Vec<&'a str>,
}

fn rules(text: &str) -> Vec<WrittenRule<'_>> {
    let mut rules: Vec<WrittenRule<'_>> = Vec::new();
    for line in text.lines() {
        if let Some(command) = line.strip_prefix('\t') {
            rules
                .last_mut()
                .into_iter()
                .for_each(|rule| rule.recipe.push(command.trim_start_matches(['@', '-'])));
        } else if let Some((targets, rest)) = line.split_once(':')
            && !targets.contains('=')
            && !rest.trim_start_matches(':').starts_with('=')
        {
            let (prerequisites, command) = rest.split_once(';').unwrap_or((rest, ""));
            let [targets, prerequisites] =
                [targets, prerequisites].map(|list| list.split_whitespace().collect());
            rules.push(WrittenRule { targets, prerequisites, recipe: vec![command] });
        }
    }
    rules
}

impl SubMakeCall {
    /// Given the makefile's text, the recipes that the call surely runs, and those that a variable or a pattern may add.
    pub(super) fn recipes(&self, makefile: &str) -> [String; 2] {
        let text = makefile.replace("\\\n", " ");
        let rules = rules(&text);
        let first = rules
            .iter()
            .flat_map(|rule| &rule.targets)
            .find(|name| !name.starts_with('.') && !name.contains('%'));
        let mut pending = Vec::from_iter(self.goals.iter().map(String::as_str));
        pending.extend(first.filter(|_| self.goals.is_empty()));
        let (mut seen, mut surely) = (BTreeSet::new(), Vec::<&str>::new());
        while let Some(name) = pending.pop() {
            for rule in rules.iter().filter(|rule| rule.targets.contains(&name)) {
                surely.extend(&rule.recipe);
                pending.extend(rule.prerequisites.iter().filter(|name| seen.insert(**name)));
            }
        }
        let is_open = |rule: &&WrittenRule<'_>| rule.targets.iter().any(|name| name.contains(['%', '$']));
        let perhaps = rules.iter().filter(is_open).flat_map(|rule| rule.recipe.iter().copied());
        [surely.join("\n"), Vec::from_iter(perhaps).join("\n")]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_leads_to_the_recipes_of_its_goals_and_no_others() {
        let project = tempfile::tempdir().unwrap();
        std::fs::create_dir(project.path().join("k")).unwrap();
        let makefile = "A := b\n.PHONY: all\nall: image\nimage:\n\t@link\nrun: image; boot\n%.log:\n\tlog\n";
        std::fs::write(project.path().join("k/Makefile"), makefile).unwrap();
        for (line, expected) in [
            ("make -C k", "link"),
            ("make -j 2 -Ck V=1 run >log", "boot link"),
            ("(cd k && $(MAKE) run)", "boot link"),
            ("make -f k/Makefile image", "link"),
        ] {
            let [call] = &calls(line, project.path())[..] else { panic!("{line}") };
            let recipes =
                call.recipes(makefile).map(|text| Vec::from_iter(text.split_whitespace()).join(" "));
            assert_eq!(recipes, [expected, "log"], "{line}");
        }
        assert!(calls("make run; cmake -C k", project.path()).is_empty());
    }
}
