//! Lists the names that may be proofs: explicit targets, and the targets that pattern rules stand for.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::Deriver;
use super::target::{assume, may_boot};
use crate::template::Folded;

/// The marker files under `proofs`, by the target that each adopts.
pub(super) fn adopted(folder: &Path, proofs: &Path) -> BTreeMap<String, String> {
    let root = folder.join(proofs);
    let files = walkdir::WalkDir::new(&root).follow_links(true).into_iter().flatten();
    let adoptions = files.filter_map(|file| {
        let relative = file.path().strip_prefix(&root).ok()?;
        let target = relative.to_str()?.strip_suffix(".markers")?;
        Some((target.to_owned(), proofs.join(relative).to_str()?.to_owned()))
    });
    adoptions.collect()
}

impl Deriver<'_> {
    /// `folded` takes the probes that had to be run to learn a name.
    pub(super) fn candidates(&self, folded: &mut Folded) -> BTreeSet<String> {
        let makefile = &self.makefile;
        let mut patterns = makefile.patterns();
        patterns.retain(|pattern| {
            makefile.rule(pattern).is_ok_and(|rule| rule.is_some_and(|r| may_boot(makefile, &r)))
        });
        patterns.retain(|pattern| self.booting_among([pattern.to_string()]).is_some());
        let targets = makefile.targets();
        let mut names: BTreeSet<String> =
            targets.iter().chain(&patterns).map(|name| name.to_string()).collect();
        names.extend(self.adopted.keys().cloned());
        if patterns.is_empty() {
            return names;
        }
        let is_instance = |name: &&str| {
            let mut affixes = patterns.iter().filter_map(|pattern| pattern.split_once('%'));
            affixes.any(|(prefix, suffix)| {
                name.ends_with(suffix) && (name.starts_with(prefix) || name.contains('/'))
            })
        };
        for rule in targets.iter().filter_map(|target| makefile.rule(target).ok()?) {
            let is_test = self.project.settings.tests.matches(&rule.target);
            for prerequisite in rule.prerequisites.iter().filter(|name| is_test || name.known().is_some()) {
                let mut used = Folded::default();
                let text = assume(prerequisite, &*self.host, &mut used).unwrap_or_default();
                let before = names.len();
                names.extend(text.split_whitespace().filter(is_instance).map(str::to_owned));
                if names.len() > before {
                    folded.add(&used);
                }
            }
        }
        names
    }
}
