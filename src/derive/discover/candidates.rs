//! Lists the names that may be proofs: explicit targets, and the targets that pattern rules stand for.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::path::Path;

use super::reach::BootFinder;
use super::target::{assume, may_boot};
use crate::support::error::{Error, Result};
use crate::template::Folded;

const EXTENSION: &str = ".markers";

/// Lists the marker files under `proofs`, by the target that each is for. Anything that cannot be read is an error,
/// because a target whose marker file went unseen would be judged by weaker checks, or not at all.
pub(crate) fn adopted(folder: &Path, proofs: &Path) -> Result<BTreeMap<String, String>> {
    let root = folder.join(proofs);
    let mut adopted = BTreeMap::new();
    if root.symlink_metadata().is_err_and(|cause| cause.kind() == ErrorKind::NotFound) {
        return Ok(adopted);
    }
    for entry in walkdir::WalkDir::new(&root).follow_links(true).sort_by_file_name() {
        let path = entry.as_ref().map_or_else(|cause| cause.path().unwrap_or(&root), |entry| entry.path());
        let relative = path.strip_prefix(&root).unwrap_or(path);
        let file = if path == root { proofs.to_owned() } else { proofs.join(relative) };
        // Emacs locks a file that it edits with a dangling link, `.#NAME`.
        let is_lock = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".#"));
        let target = relative.to_str().and_then(|name| name.strip_suffix(EXTENSION)).filter(|_| !is_lock);
        let file = file.to_string_lossy().into_owned();
        let is_dangling = || path.is_symlink() && path.try_exists().is_ok_and(|exists| !exists);
        match (&entry, target) {
            (Ok(entry), Some(target)) if entry.file_type().is_file() => {
                _ = adopted.insert(target.to_owned(), file)
            }
            (Ok(_), Some(_)) => {
                return Err(Error::new(format!("the marker file {file} is not a plain file"))
                    .remedy("put a plain file in its place, or remove it"));
            }
            (Ok(_), None) => {}
            (Err(_), None) if path != root && is_dangling() => {}
            (Err(_), _) if is_dangling() => {
                return Err(Error::new(format!("{file} is a link to something that does not exist"))
                    .remedy("mend the link, or remove it"));
            }
            // An error without an I/O cause is a link back to a folder above. That hides no file, so it is ignored.
            (Err(cause), _) => {
                if let Some(cause) = cause.io_error() {
                    return Err(Error::new(format!("cannot read {file}: {cause}"))
                        .remedy("make it readable: the marker files there decide verdicts"));
                }
            }
        }
    }
    Ok(adopted)
}

impl BootFinder<'_> {
    /// Lists the names that may be proofs. Each probe that had to be run to learn a name is added to `folded`.
    pub(crate) fn candidates(
        &self,
        adopted: &BTreeMap<String, String>,
        folded: &mut Folded,
    ) -> BTreeSet<String> {
        let makefile = &self.makefile;
        let mut patterns = makefile.patterns();
        patterns.retain(|pattern| {
            makefile.rule(pattern).is_ok_and(|rule| rule.is_some_and(|r| may_boot(makefile, &r)))
        });
        patterns.retain(|pattern| self.booting_among([pattern.to_string()]).is_some());
        let targets = makefile.targets();
        let mut names: BTreeSet<String> =
            targets.iter().chain(&patterns).map(|name| name.to_string()).collect();
        // A scenario's folder may name a target that only a pattern rule makes.
        let goals = adopted.keys().filter_map(|name| Some(name.rsplit_once('/')?.0.to_owned()));
        names.extend(adopted.keys().cloned().chain(goals));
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
