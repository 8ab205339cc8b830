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
    let paths = commands.flat_map(|command| {
        let parts = command.words.iter().flat_map(|word| word.split(['=', ',', ' ']).chain([&**word]));
        parts.filter(|part| !part.is_empty()).map(|part| command.directory.join(part))
    });
    let files = BTreeSet::from_iter(paths).into_iter().filter(|path| path.is_file());
    let named =
        BTreeSet::from_iter(files.map(|file| resolved(&file)).filter(|it| it.starts_with(&folder.path)));
    if named.is_empty() {
        return Ok(BTreeSet::new());
    }
    let products = match folder.cmake_variable("CMAKE_GENERATOR")?.contains("Ninja") {
        true => of_ninja(folder)?,
        false => of_makefiles(&folder.path),
    };
    let wanted = products.into_iter().filter(|(file, _)| named.contains(&folder.path.join(file)));
    Ok(wanted.map(|(_, target)| target).collect())
}

/// Each file that Ninja can make, which is its own target.
fn of_ninja(folder: &BuildFolder) -> Result<Vec<(PathBuf, String)>> {
    let listing = folder.ask(&folder.cmake_variable("CMAKE_MAKE_PROGRAM")?, &["-t", "targets", "all"])?;
    let listing = String::from_utf8_lossy(&listing);
    let edges = listing.lines().filter_map(|line| line.rsplit_once(": "));
    Ok(edges.filter(|(_, rule)| *rule != "phony").map(|(file, _)| (file.into(), file.into())).collect())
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
