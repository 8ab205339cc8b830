//! Finds the CMake targets that make the files which tests name. ctest builds nothing, and `all` may leave them out.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::folder::BuildFolder;
use super::listed::ListedTest;
use crate::support::error::Result;
use crate::support::folders::resolved;

/// As `cmake --build --target` takes them.
pub(super) fn targets_named_by(tests: &[ListedTest], folder: &BuildFolder) -> Result<BTreeSet<String>> {
    let commands = tests.iter().filter(|test| !test.is_disabled).flat_map(|test| &test.commands);
    // A test that builds a file may be there to see that fail.
    let commands = commands.filter(|command| !command.words.iter().any(|word| word == "--build"));
    let words = commands.flat_map(|command| command.words.iter().map(|word| (&command.directory, word)));
    let paths = BTreeSet::from_iter(words)
        .into_iter()
        .flat_map(|(directory, word)| possible_paths(word).map(|path| directory.join(path)));
    let files = paths.filter(|path| path.is_file()).map(|file| resolved(&file));
    // A rule for a file among the sources may be one that renews a test's expected output.
    let named = BTreeSet::from_iter(files.filter(|file| file.starts_with(&folder.path)));
    if named.is_empty() {
        return Ok(BTreeSet::new());
    }
    let is_apart = folder.sources()? != folder.path;
    let names = BTreeSet::from_iter(named.iter().map(|file| file.file_name()));
    let products = match folder.cmake_variable("CMAKE_GENERATOR")?.contains("Ninja") {
        true => of_ninja(folder, is_apart)?,
        false => of_makefiles(&folder.path),
    };
    let wanted = products.into_iter().filter(|(file, _)| {
        names.contains(&file.file_name()) && named.contains(&resolved(&folder.path.join(file)))
    });
    Ok(wanted.map(|(_, target)| target).collect())
}

/// A word may be a whole shell command, or a list of QEMU's, and a path in it may hold what parts those.
fn possible_paths(word: &str) -> impl Iterator<Item = &str> {
    const MOST_PARTS_OF_A_PATH: usize = 8;
    let cuts = word.match_indices(|c: char| c.is_ascii_whitespace() || "=,:;'\"`|&<>()".contains(c));
    let ends = Vec::from_iter(cuts.map(|(at, _)| at).chain([word.len()]));
    let starts = Vec::from_iter([0].into_iter().chain(ends.iter().map(|end| end + 1)));
    let spans = (0..ends.len()).flat_map(move |first| {
        let start = starts[first];
        Vec::from_iter(ends[first..].iter().take(MOST_PARTS_OF_A_PATH).map(|end| start..*end))
    });
    spans.map(|span| &word[span]).chain([word])
}

/// Each file that Ninja can make, which is its own target. Unless the folder `is_apart` from the sources, only linked ones.
fn of_ninja(folder: &BuildFolder, is_apart: bool) -> Result<Vec<(PathBuf, String)>> {
    let manifest = folder.configuration().map_or("build.ninja".into(), |name| format!("build-{name}.ninja"));
    let ninja = folder.cmake_variable("CMAKE_MAKE_PROGRAM")?;
    let listing = folder.ask(&ninja, &["-f", &manifest, "-t", "targets", "all"])?;
    let listing = String::from_utf8_lossy(&listing);
    let edges = listing.lines().filter_map(|line| line.rsplit_once(": "));
    let is_wanted = |rule: &str| if is_apart { rule != "phony" } else { rule.contains("_LINKER_") };
    Ok(edges.filter(|(_, rule)| is_wanted(rule)).map(|(file, _)| (file.into(), file.into())).collect())
}

/// Each file that is linked, with its target. A custom target is left alone, since it may flash a board.
fn of_makefiles(folder: &Path) -> Vec<(PathBuf, String)> {
    let linked = |directory: &Path| {
        let rules = fs::read_to_string(directory.join("build.make")).ok()?;
        let (_, file) = rules.lines().find_map(|line| line.split_once(".dir/build: "))?;
        Some((file.replace("\\ ", " ").into(), directory.file_stem()?.to_str()?.to_owned()))
    };
    let directories = fs::read_to_string(folder.join("CMakeFiles/TargetDirectories.txt")).unwrap_or_default();
    directories.lines().map(Path::new).filter(|it| it.join("link.txt").exists()).filter_map(linked).collect()
}
