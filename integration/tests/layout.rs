//! The order in which the top modules of `src/` may import each other, the size of a folder, and the names of types.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::support::REPOSITORY;

/// Lowest first. A module may import only those before it.
const ORDER: [&str; 15] = [
    "support", "template", "make", "recipe", "qemu", "markers", "registry", "bench", "project", "derive",
    "drift", "host", "run", "outcome", "cli",
];

/// A folder with more Rust files than this is hard to take in, and should be split by subject.
const MOST_FILES: usize = 20;

/// The modules that `source`, a file of `module`, imports against the order.
fn upward_imports<'a>(module: &str, source: &'a str) -> Vec<&'a str> {
    let rank = |name: &str| ORDER.iter().position(|listed| *listed == name);
    let paths = source.split("crate::").skip(1);
    let first = |path: &'a str| path.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
    // A braced list gives the empty name. It would hide its modules, so it is refused too.
    paths.map(first).filter(|name| name.is_empty() || rank(name) > rank(module)).collect()
}

#[test]
fn imports_run_one_way() {
    for entry in fs::read_dir(Path::new(REPOSITORY).join("src")).unwrap() {
        let module = entry.as_ref().unwrap().file_name().into_string().unwrap();
        if ["lib.rs", "main.rs"].contains(&module.as_str()) {
            continue;
        }
        assert!(ORDER.contains(&module.as_str()), "src/{module} has no place in the order");
        for file in walkdir::WalkDir::new(entry.unwrap().path()).into_iter().map(Result::unwrap) {
            if file.path().extension().is_some_and(|extension| extension == "rs") {
                let source = fs::read_to_string(file.path()).unwrap();
                assert_eq!(upward_imports(&module, &source), [""; 0], "in {}", file.path().display());
            }
        }
    }
}

#[test]
fn an_import_against_the_order_is_found() {
    let source = "use crate::project::Project;\nuse crate::support::files;\nuse crate::{cli, run};";
    assert_eq!(upward_imports("registry", source), ["project", ""]);
}

/// The folders under `root` that hold more than [`MOST_FILES`] Rust files of their own, each with its count.
fn crowded_folders(root: &Path) -> Vec<(PathBuf, usize)> {
    let mut counts = BTreeMap::new();
    for file in walkdir::WalkDir::new(root).into_iter().map(Result::unwrap) {
        if file.path().extension().is_some_and(|extension| extension == "rs") {
            *counts.entry(file.path().parent().unwrap().to_owned()).or_default() += 1;
        }
    }
    counts.into_iter().filter(|(_, count)| *count > MOST_FILES).collect()
}

#[test]
fn no_folder_is_crowded() {
    assert_eq!(crowded_folders(&Path::new(REPOSITORY).join("src")), [], "split these by subject");
}

#[test]
fn a_crowded_folder_is_found() {
    let root = tempfile::tempdir().unwrap();
    for (folder, count) in [("full", MOST_FILES), ("full/crowded", MOST_FILES + 1)] {
        let folder = root.path().join(folder);
        fs::create_dir(&folder).unwrap();
        (0..count).for_each(|index| fs::write(folder.join(format!("{index}.rs")), "").unwrap());
    }
    assert_eq!(crowded_folders(root.path()), [(root.path().join("full/crowded"), MOST_FILES + 1)]);
}

/// The names that more than one of `sources` gives to a type. Each command has its own `Args`.
fn shared_type_names(sources: &[String]) -> Vec<&str> {
    let definition =
        regex::Regex::new(r"(?m)^(?:pub(?:\(\w+\))? )?(?:struct|enum|trait|type) (\w+)").unwrap();
    let mut counts = BTreeMap::<_, usize>::new();
    for found in sources.iter().flat_map(|source| definition.captures_iter(source)) {
        *counts.entry(found.get(1).unwrap().as_str()).or_default() += 1;
    }
    counts.into_iter().filter(|&(name, count)| count > 1 && name != "Args").map(|(name, _)| name).collect()
}

#[test]
fn a_type_name_means_one_thing() {
    let is_product = |entry: &walkdir::DirEntry| !entry.file_name().to_str().unwrap().starts_with("tests");
    let files = walkdir::WalkDir::new(Path::new(REPOSITORY).join("src")).into_iter().filter_entry(is_product);
    let sources =
        files.map(|file| file.unwrap().into_path()).filter(|path| path.extension() == Some("rs".as_ref()));
    let sources = Vec::from_iter(sources.map(|path| fs::read_to_string(path).unwrap()));
    assert_eq!(shared_type_names(&sources), [""; 0]);
}

#[test]
fn a_type_name_with_two_meanings_is_found() {
    let sources = ["pub(crate) struct Step;\nenum Place {}", "type Step = u8;"].map(String::from);
    assert_eq!(shared_type_names(&sources), ["Step"]);
}
