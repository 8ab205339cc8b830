//! The shape of `src/`: imports run one way, no folder is crowded, no type is spread wide, and a name means one thing.

mod imports;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use self::imports::Modules;
use crate::support::REPOSITORY;

/// Lowest first. A module may import only those before it.
const ORDER: [&str; 17] = [
    "support", "host", "template", "make", "recipe", "qemu", "symbols", "markers", "registry", "bench",
    "suite", "project", "derive", "drift", "run", "outcome", "cli",
];

/// A folder with more Rust files than this is hard to take in, and should be split by subject.
const MOST_FILES: usize = 20;

/// Small files that share one large `self` are still one large file, so a type's methods may lie in only this many.
const MOST_FILES_OF_A_TYPE: usize = 5;

/// Each Rust file under `src/` that is no test: its path there, and its text.
fn product_files() -> Vec<(String, String)> {
    let root = Path::new(REPOSITORY).join("src");
    let is_product = |entry: &walkdir::DirEntry| !entry.file_name().to_str().unwrap().starts_with("tests");
    let paths = walkdir::WalkDir::new(&root)
        .into_iter()
        .filter_entry(is_product)
        .map(|file| file.unwrap().into_path());
    let read = |path: PathBuf| {
        (path.strip_prefix(&root).unwrap().display().to_string(), fs::read_to_string(path).unwrap())
    };
    paths.filter(|path| path.extension() == Some("rs".as_ref())).map(read).collect()
}

fn product_sources() -> Vec<String> {
    product_files().into_iter().map(|(_, text)| text).collect()
}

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

#[test]
fn no_module_has_a_circle_of_imports_inside() {
    let files = product_files();
    let circles = Modules::new(files.iter().map(|(path, text)| (path.as_str(), text.as_str()))).circles();
    let circles = Vec::from_iter(circles);
    assert!(circles.is_empty(), "move what both sides need into a file below them:\n{}", circles.join("\n"));
}

#[test]
fn a_circle_of_imports_is_found() {
    let circles = |last: &str| {
        Modules::new([
            ("m/mod.rs", "pub use a::A;\npub use types::*;\nfn own() { b::inner::go() }"),
            ("m/types.rs", "pub struct Plain;"),
            (
                "m/a.rs",
                "use std::{fs, io::{Read as _, Write}};\nuse super::{Plain, b::{inner::go}};\npub struct A;",
            ),
            ("m/b/mod.rs", ""),
            ("m/b/inner.rs", last),
        ])
        .circles()
    };
    for harmless in [
        "use crate::m::Plain;",
        "// use crate::m::A;\nconst TEXT: &str = \"crate::m::A\";",
        "#[cfg(test)]\nmod tests {\n    use crate::m::A;\n}",
    ] {
        assert_eq!(circles(harmless), [""; 0], "{harmless}");
    }
    let back = "m::a imports super::b::inner::go";
    assert_eq!(circles("use crate::m::A;"), [back, "m::b::inner imports crate::m::A"]);
    assert_eq!(circles("fn go(_: super::super::a::A) {}"), [back, "m::b::inner imports super::super::a::A"]);
    assert_eq!(
        circles("use crate::m::own;"),
        ["m imports a::A", "m imports b::inner::go", back, "m::b::inner imports crate::m::own"]
    );
}

/// The types that have methods in more than [`MOST_FILES_OF_A_TYPE`] of `sources`, each with its count.
fn spread_types(sources: &[String]) -> Vec<(&str, usize)> {
    let block = regex::Regex::new(r"(?m)^impl(?:<[^>]*>)? (?:\w+::)*(\w+)(?:<[^>]*>)? \{").unwrap();
    let mut counts = BTreeMap::<_, usize>::new();
    for source in sources {
        let names =
            BTreeSet::from_iter(block.captures_iter(source).map(|found| found.get(1).unwrap().as_str()));
        names.into_iter().for_each(|name| *counts.entry(name).or_default() += 1);
    }
    counts.into_iter().filter(|(_, count)| *count > MOST_FILES_OF_A_TYPE).collect()
}

#[test]
fn no_type_is_spread_over_many_files() {
    assert_eq!(spread_types(&product_sources()), [], "give parts of these their own types");
}

#[test]
fn a_type_that_is_spread_over_many_files_is_found() {
    let mut sources =
        vec!["impl<'a> Wide<'a> {}\nimpl Narrow {}\nimpl Narrow {}".to_owned(); MOST_FILES_OF_A_TYPE];
    sources.push("impl super::Wide<'_> {}\nimpl Display for Narrow {}".into());
    assert_eq!(spread_types(&sources), [("Wide", MOST_FILES_OF_A_TYPE + 1)]);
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
    assert_eq!(shared_type_names(&product_sources()), [""; 0]);
}

#[test]
fn a_type_name_with_two_meanings_is_found() {
    let sources = ["pub(crate) struct Step;\nenum Place {}", "type Step = u8;"].map(String::from);
    assert_eq!(shared_type_names(&sources), ["Step"]);
}
