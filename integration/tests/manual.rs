//! The examples in the README and the manual, run as a reader would run them.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{Project, REPOSITORY};

fn pages() -> Vec<(PathBuf, String)> {
    let root = Path::new(REPOSITORY);
    let manual = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = manual.filter(|path| path.is_file()).chain([root.join("README.md")]);
    pages.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

/// Times vary, so they count as equal.
fn timeless(line: &str) -> String {
    let is_time = |word: &str| word.strip_suffix('s').is_some_and(|number| number.parse::<f64>().is_ok());
    line.split_whitespace().filter(|word| !is_time(word)).collect::<Vec<_>>().join(" ")
}

/// A page's sessions follow each other in one copy of the demo. Each line that is shown must be printed.
#[test]
fn each_session_prints_what_the_page_shows() {
    let mut commands = 0;
    for (path, page) in pages() {
        let session = format!("\n{}", blocks(&page, "console").concat());
        let project = Project::fixture("x86");
        for step in session.split("\n$ ").skip(1) {
            let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
            let output = project.tool("sh", &["-c", command]).exits(shown.contains("FAIL").into());
            let printed: Vec<String> = output.text().lines().map(timeless).collect();
            for line in shown.lines().filter(|line| *line != "…") {
                assert!(printed.contains(&timeless(line)), "{path:?}: no {line:?} in:\n{}", output.text());
            }
            commands += 1;
        }
    }
    assert!(commands > 10);
}

#[test]
fn each_marker_set_passes_the_gate() {
    let project = Project::empty();
    let pages = pages();
    let sets: Vec<&str> = pages.iter().flat_map(|(_, page)| blocks(page, "markers")).collect();
    assert!(!sets.is_empty());
    for set in sets {
        project.write("example.markers", set).bootproof(&["mutate", "example.markers"]).passes();
    }
}

#[test]
fn each_settings_example_is_accepted() {
    let project = Project::new("all: ; true\n");
    let pages = pages();
    let examples = pages.iter().flat_map(|(_, page)| blocks(page, "toml"));
    let settings: Vec<&str> = examples.filter(|example| !example.starts_with("schema")).collect();
    assert!(settings.len() > 2);
    for example in settings {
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
