//! Meson's list of tests, its command line and its JSON log.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::folder::BuildFolder;
use super::listed::{ListedCommand, ListedTest, Reported, ToolCall, ToolVerdict};
use crate::support::error::Result;
use crate::support::folders::entries;

/// From this version on, a name on the command line is a glob.
const TAKES_GLOBS: (u32, u32) = (1, 2);

#[derive(Deserialize)]
struct MesonEntry {
    name: String,
    cmd: Vec<String>,
    workdir: Option<PathBuf>,
    /// Each is `PROJECT` or `PROJECT:SUITE`.
    suite: Vec<String>,
    timeout: Option<f64>,
    is_parallel: bool,
}

impl MesonEntry {
    /// Whether `--suite` and `--no-suite` with this value mean it.
    fn is_in(&self, suite: &str) -> bool {
        self.suite.iter().any(|own| own == suite || own.splitn(2, ':').any(|part| part == suite))
    }
}

pub(super) fn list(folder: &BuildFolder) -> Result<Vec<ListedTest>> {
    let tests: Vec<MesonEntry> = folder.ask_for_json(&["introspect", "--tests", "."])?;
    let version = folder.meson_info()?.meson_version;
    let mut by_name = HashMap::<&str, Vec<&MesonEntry>>::new();
    tests.iter().for_each(|test| by_name.entry(&test.name).or_default().push(test));

    let (mut listed, mut seen) = (Vec::new(), HashSet::new());
    for test in &tests {
        let (mut selection, selected) = apart_from(test, &by_name[&*test.name]);
        let literal = |c: char| if "*?[".contains(c) { format!("[{c}]") } else { c.into() };
        let is_a_glob = (version.major, version.minor) >= TAKES_GLOBS;
        let name = if is_a_glob { test.name.chars().map(literal).collect() } else { test.name.clone() };
        // The colon stands for any project, and keeps the name from being read as an option.
        selection.push(format!(":{name}"));
        if !seen.insert(selection.clone()) {
            continue;
        }
        let timeout = |test: &&MesonEntry| Some((test.name.clone(), test.timeout.filter(|it| *it > 0.0)?));
        let is_disabled = is_excluded(folder, &selection, &test.name, selected.len())?;
        let command = |test: &&MesonEntry| ListedCommand {
            words: test.cmd.clone(),
            directory: test.workdir.clone().unwrap_or_else(|| folder.path.clone()),
        };
        let call = ToolCall {
            folder: folder.clone(),
            name: test.name.clone(),
            selection,
            namesakes: selected.len(),
            timeouts: selected.iter().filter_map(timeout).collect(),
            is_serial: selected.iter().any(|test| !test.is_parallel),
            locks: BTreeSet::new(),
        };
        listed.push(ListedTest { commands: selected.iter().map(command).collect(), is_disabled, call });
    }
    Ok(listed)
}

/// `--suite` overrides what the default setup excludes, so Meson is asked what it would run without that.
fn is_excluded(folder: &BuildFolder, selection: &[String], name: &str, selected: usize) -> Result<bool> {
    let (suites, others): (Vec<_>, Vec<_>) =
        selection.iter().map(String::as_str).partition(|flag| flag.starts_with("--suite="));
    if suites.is_empty() {
        return Ok(false);
    }
    let count = |flags: &[&str]| -> Result<usize> {
        let listing = folder.ask("meson", &[&["test", "--list", "--no-rebuild"], flags].concat())?;
        Ok(String::from_utf8_lossy(&listing).lines().filter(|line| line.ends_with(name)).count())
    };
    let outside = Vec::from_iter(suites.iter().map(|flag| flag.replacen("--", "--no-", 1)));
    let without = count(&Vec::from_iter(others.iter().copied().chain(outside.iter().map(String::as_str))))?;
    Ok(count(&others)? < without + selected)
}

/// The flags that tell a test from its namesakes as far as suites can, and the tests that they leave.
fn apart_from<'a>(test: &MesonEntry, namesakes: &[&'a MesonEntry]) -> (Vec<String>, Vec<&'a MesonEntry>) {
    let suites = namesakes.iter().flat_map(|other| &other.suite);
    let foreign = BTreeSet::from_iter(suites.filter(|suite| !test.is_in(suite)));
    let mut flags = Vec::from_iter(foreign.iter().map(|suite| format!("--no-suite={suite}")));
    let mut left = namesakes.to_vec();
    left.retain(|other| !foreign.iter().any(|suite| other.is_in(suite)));
    let members = |suite: &&String| left.iter().filter(|other| other.is_in(suite)).count();
    if let Some(suite) = test.suite.iter().min_by_key(members).filter(|suite| members(suite) < left.len()) {
        flags.push(format!("--suite={suite}"));
        left.retain(|other| other.is_in(suite));
    }
    (flags, left)
}

pub(super) fn arguments(call: &ToolCall, room: &Path, timeout_scale: Option<f64>) -> Vec<String> {
    let options = [
        "test".to_owned(),
        format!("-C{}", call.folder.path.display()),
        "--no-rebuild".into(),
        "--num-processes=1".into(),
        "--print-errorlogs".into(),
        // The log holds the whole environment, so it must not lie among the files that are kept.
        format!("--logbase={}", room.join("report").display()),
    ];
    let scale = timeout_scale.map(|scale| format!("--timeout-multiplier={scale}"));
    options.into_iter().chain(scale).chain(call.selection.clone()).collect()
}

#[derive(Deserialize)]
struct MesonResult {
    result: String,
}

/// `None` if the log cannot be read. Meson writes none for a test that its default setup excludes.
pub(super) fn report(room: &Path) -> Option<Reported> {
    // A setup's name may be part of the log's.
    let is_the_log = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "json");
    let log = entries(room).map(|entry| entry.path()).find(is_the_log);
    let text = log.map_or(Ok(Vec::new()), fs::read).ok()?;
    let verdict = |line: &str| {
        Some(match &*serde_json::from_str::<MesonResult>(line).ok()?.result {
            "OK" => ToolVerdict::Passed,
            "EXPECTEDFAIL" => ToolVerdict::FailedAsExpected,
            "SKIP" | "IGNORED" => ToolVerdict::Skipped,
            "TIMEOUT" => ToolVerdict::TimedOut,
            "UNEXPECTEDPASS" => ToolVerdict::PassedUnexpectedly,
            _ => ToolVerdict::Failed,
        })
    };
    let own = String::from_utf8_lossy(&text).lines().map(verdict).collect::<Option<Vec<_>>>()?;
    Some(Reported { own: if own.is_empty() { vec![ToolVerdict::Skipped] } else { own }, others: Vec::new() })
}
