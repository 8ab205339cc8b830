//! The examples in the README and the manual, run as a reader would run them.

use std::fs;
use std::path::{Path, PathBuf};

use needs::needs;

use crate::support::{Project, REPOSITORY};

fn pages() -> Vec<(PathBuf, String)> {
    let root = Path::new(REPOSITORY);
    let manual = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = manual.filter(|path| path.is_file()).chain([root.join("README.md")]);
    pages.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

/// Each fenced block, with its language.
fn fenced(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'))
}

fn blocks<'a>(page: &'a str, wanted: &str) -> Vec<&'a str> {
    fenced(page).filter(|(language, _)| *language == wanted).map(|(_, block)| block).collect()
}

/// Times and the width of columns vary, so they count as equal.
fn timeless(line: &str) -> String {
    let is_time = |word: &str| word.strip_suffix('s').is_some_and(|number| number.parse::<f64>().is_ok());
    line.split_whitespace().filter(|word| !is_time(word)).collect::<Vec<_>>().join(" ")
}

/// A `…` stands for the rest of its line.
fn is_printed(shown: &str, output: &str) -> bool {
    let mut printed = output.lines().map(timeless);
    match shown.strip_suffix('…') {
        Some(start) => printed.any(|line| line.starts_with(&timeless(start))),
        None => printed.any(|line| line == timeless(shown)),
    }
}

/// Follows a page, and returns how many commands it ran. `cd fixtures/NAME` enters a new copy of that fixture, and a
/// block that opens with `# FILE` is saved there. A command must exit 1 if the page shows `FAIL`, and otherwise 0.
fn follow(path: &Path, page: &str) -> usize {
    let (mut project, mut commands) = (Project::empty(), 0);
    for (language, block) in fenced(page) {
        if let ("markers" | "toml", Some(named)) = (language, block.strip_prefix("# ")) {
            project.write(named.lines().next().unwrap(), block);
        }
        for step in format!("\n{block}").split("\n$ ").skip(1).filter(|_| language == "console") {
            let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
            if let Some(fixture) = command.strip_prefix("cd fixtures/") {
                project = Project::fixture(fixture);
                // Nested KVM is slower than emulation for guests this small.
                project.environment.insert("HAVE_KVM".into(), "no".into());
                continue;
            }
            let output = project.tool("sh", &["-c", command]).exits(shown.contains("FAIL").into()).text();
            for line in shown.lines() {
                assert!(is_printed(line, &output), "{path:?}: `{command}` prints no {line:?}:\n{output}");
            }
            commands += 1;
        }
    }
    commands
}

/// Of the page on Linux, or else of all the others.
fn commands_followed(of_linux: bool) -> usize {
    let pages = pages().into_iter().filter(|(path, _)| path.ends_with("linux.md") == of_linux);
    pages.map(|(path, page)| follow(&path, &page)).sum()
}

#[needs(namespaces, ctest)]
#[test]
fn each_session_prints_what_the_page_shows() {
    assert!(commands_followed(false) > 20);
}

#[test]
#[ignore = "it downloads a kernel, so scripts/test-linux runs it"]
fn the_page_on_linux_prints_what_it_shows() {
    assert!(commands_followed(true) > 3);
    let read = |name: &str| fs::read_to_string(Path::new(REPOSITORY).join(name)).unwrap();
    assert!(read("fixtures/module/Makefile").contains(blocks(&read("docs/linux.md"), "make")[0]));
}

#[test]
fn a_line_that_was_not_printed_is_noticed() {
    let output = "PASS    1.20s  test-a (reused)\n11 passed\n";
    assert!(is_printed("PASS 0.10s test-a …", output));
    assert!(!is_printed("PASS 0.10s test-a", output) && !is_printed("1 passed …", output));
}

#[test]
fn each_marker_set_passes_the_gate() {
    let project = Project::empty();
    let pages = pages();
    let sets: Vec<&str> = pages.iter().flat_map(|(_, page)| blocks(page, "markers")).collect();
    assert!(!sets.is_empty());
    for set in sets {
        let named = set.strip_prefix("# ").and_then(|set| set.lines().next());
        let file = named.unwrap_or("example.markers");
        project.write(file, set).bootproof(&["mutate", file]).passes();
    }
}

/// A Makefile with a proof for each of the example's `[targets]` tables that needs one.
fn proofs_for(example: &str) -> String {
    let settings: toml::Table = example.parse().unwrap();
    let tables = settings.get("targets").and_then(toml::Value::as_table).into_iter().flatten();
    let goals = tables.filter(|(_, table)| table.get("command").is_none());
    let rule = |goal: &str| format!("{goal}: ; timeout 5 qemu-system-x86_64 -nographic | grep -q ready\n");
    goals.map(|(glob, _)| rule(&glob.replace('*', ""))).chain([rule("test")]).collect()
}

#[test]
fn each_settings_example_is_accepted() {
    let project = Project::empty();
    let pages = pages();
    let examples = pages.iter().flat_map(|(_, page)| blocks(page, "toml"));
    // The others are a baseline, and the files that a session uses.
    let is_reference = |example: &&str| !example.starts_with("schema") && !example.starts_with("# ");
    let settings: Vec<&str> = examples.filter(is_reference).collect();
    assert!(settings.len() > 2);
    for example in settings {
        project.write("Makefile", proofs_for(example));
        project.write("bootproof.toml", example).bootproof(&["list"]).passes();
    }
}

#[test]
fn each_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        let kept = heading
            .trim_start_matches(['#', ' '])
            .replace(|c: char| !c.is_alphanumeric() && !" -".contains(c), "");
        kept.to_lowercase().replace(' ', "-")
    };
    for (path, page) in pages() {
        let links = page.split("](").skip(1).filter_map(|rest| rest.split_once(')')).map(|(link, _)| link);
        for link in links.filter(|link| !link.contains("://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let file = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            assert!(file.exists(), "{path:?} links to {link}");
            let text = fs::read_to_string(file).unwrap_or_default();
            let mut headings = text.lines().filter(|line| line.starts_with('#')).map(anchor);
            assert!(heading.is_empty() || headings.any(|found| found == heading), "{path:?} links to {link}");
        }
    }
}
