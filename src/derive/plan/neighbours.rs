//! Finds what a test's recipes reach beside or above the project, so that its view can keep that private too.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::pattern::pattern;
use super::steps::{Walk, Walker};
use super::sub_makefiles;
use crate::support::folders::{resolved, start_of};

pub(super) fn neighbours(walker: &mut Walker<'_>, walk: &Walk) -> BTreeSet<PathBuf> {
    let mut found = BTreeSet::new();
    for step in walk.steps() {
        let named = walker
            .mentions(step)
            .neighbours
            .iter()
            .chain(step.prerequisites.iter().filter(|name| name.starts_with("../")));
        // As in `cd build && cmake ../`, a folder above the project is seldom meant.
        let named = named.map(|name| resolved(&walker.project.join(name)));
        found.extend(Vec::from_iter(named.filter(|path| !walker.project.starts_with(path))));
        let entered = sub_makefiles::calls(&with_relative_paths(&step.text()), walker.project).into_iter();
        found.extend(entered.filter_map(|call| entered_beside(walker.project, &call.folder)));
    }
    let around = found.iter().filter_map(|path: &PathBuf| folder_with_script(walker.project, path));
    found.extend(Vec::from_iter(around));
    found
}

/// `$(CURDIR)/..` and `$(abspath ..)` as the plain paths that they stand for.
fn with_relative_paths(text: &str) -> String {
    static ABSOLUTE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$\((?:abspath|realpath) ([^()]*)\)"));
    let here = ["$(CURDIR)", "$(PWD)", "$(shell pwd)"]
        .iter()
        .fold(text.to_owned(), |text, name| text.replace(name, "."));
    ABSOLUTE.replace_all(&here, "$1").into_owned()
}

/// The folder of a sub-make, if that lies above or beside the project. One further off is a distribution's, as a rule.
fn entered_beside(project: &Path, folder: &Path) -> Option<PathBuf> {
    let real = resolved(folder);
    let is_near =
        folder.starts_with(project) || project.starts_with(&real) || real.starts_with(project.parent()?);
    (is_near && !real.starts_with(project)).then_some(real)
}

/// A script beside the project mostly works in the folder that holds them both. That is not so of the home folder.
fn folder_with_script(project: &Path, path: &Path) -> Option<PathBuf> {
    let both = project.ancestors().find(|folder| path.starts_with(folder))?;
    let is_home = std::env::home_dir().is_some_and(|home| home.starts_with(both));
    (!is_home && both != project && start_of(path, 2) == b"#!").then(|| both.to_owned())
}
