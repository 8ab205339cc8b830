//! ctest's list of tests, its command line and its JUnit report.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use quick_xml::events::{BytesStart, Event};
use serde::Deserialize;
use serde_json::Value;

use super::folder::{BuildFolder, CTEST_FILE};
use super::listed::{ListedCommand, ListedTest, Reported, ToolCall, ToolVerdict};
use crate::support::error::{Context, Result};
use crate::support::folders::{create_folder, create_link};

const REPORT: &str = "report.xml";
const SCALED: &str = "scaled";
/// It holds the timeout of the tests that have none of their own.
const CONFIGURATION: &str = "DartConfiguration.tcl";

#[derive(Deserialize)]
struct CtestList {
    tests: Vec<CtestEntry>,
}

#[derive(Deserialize)]
struct CtestEntry {
    name: String,
    /// Missing if ctest cannot find the program.
    #[serde(default)]
    command: Vec<String>,
    #[serde(default)]
    properties: Vec<CtestProperty>,
}

#[derive(Deserialize)]
struct CtestProperty {
    name: String,
    value: Value,
}

impl CtestEntry {
    fn property(&self, name: &str) -> &Value {
        self.properties
            .iter()
            .find(|property| property.name == name)
            .map_or(&Value::Null, |found| &found.value)
    }

    fn words(&self, property: &str) -> impl Iterator<Item = &str> {
        self.property(property).as_array().into_iter().flatten().filter_map(Value::as_str)
    }

    /// Only one ctest can share out the resources of `RESOURCE_GROUPS`.
    fn is_serial(&self) -> bool {
        self.property("RUN_SERIAL") == true || !self.property("RESOURCE_GROUPS").is_null()
    }
}

pub(super) fn list(folder: &BuildFolder) -> Result<Vec<ListedTest>> {
    let CtestList { tests } = folder.ask_for_json(&["--show-only=json-v1"])?;
    let neighbours = Prerequisites::among(&tests);
    let listed = |(index, test): (usize, &CtestEntry)| {
        let selected = neighbours.selected_with(index);
        let entries = || selected.iter().map(|&index| &tests[index]);
        let timeout = |test: &CtestEntry| {
            Some((test.name.clone(), test.property("TIMEOUT").as_f64().filter(|seconds| *seconds > 0.0)?))
        };
        let command = |test: &CtestEntry| ListedCommand {
            words: test.command.clone(),
            directory: test.property("WORKING_DIRECTORY").as_str().map_or(folder.path.clone(), PathBuf::from),
        };
        // A number needs no quoting, and tells two tests of one name apart. The zeros select no range.
        let numbers = String::from_iter(selected.iter().map(|index| format!(",{}", index + 1)));
        let others = selected.iter().filter(|other| **other != index).map(|&other| &tests[other]);
        let call = ToolCall {
            folder: folder.clone(),
            name: test.name.clone(),
            selection: vec!["-I".into(), format!("0,0,0{numbers}")],
            namesakes: entries().filter(|other| other.name == test.name).count(),
            timeouts: entries().filter_map(timeout).collect(),
            is_serial: entries().any(CtestEntry::is_serial),
            locks: entries().flat_map(|test| test.words("RESOURCE_LOCK")).map(str::to_owned).collect(),
        };
        let commands = [test].into_iter().chain(others).map(command).collect();
        ListedTest { commands, is_disabled: test.property("DISABLED") == true, call }
    };
    Ok(tests.iter().enumerate().map(listed).collect())
}

/// What each test needs around it. In a view it finds nothing that other tests have left, so those run there too.
struct Prerequisites<'a> {
    tests: &'a [CtestEntry],
    by_name: HashMap<&'a str, Vec<usize>>,
    /// The tests that set each fixture up, or clean it up.
    by_fixture: HashMap<&'a str, Vec<usize>>,
}

impl<'a> Prerequisites<'a> {
    fn among(tests: &'a [CtestEntry]) -> Self {
        let mut all = Self { tests, by_name: HashMap::new(), by_fixture: HashMap::new() };
        for (index, test) in tests.iter().enumerate() {
            all.by_name.entry(&test.name).or_default().push(index);
            for fixture in test.words("FIXTURES_SETUP").chain(test.words("FIXTURES_CLEANUP")) {
                all.by_fixture.entry(fixture).or_default().push(index);
            }
        }
        all
    }

    fn selected_with(&self, index: usize) -> BTreeSet<usize> {
        let (mut selected, mut open) = (BTreeSet::new(), vec![index]);
        while let Some(next) = open.pop() {
            let test = &self.tests[next];
            if !selected.insert(next) {
                continue;
            }
            // What a set-up leaves outside the view would stay, if it ran for its own verdict without its clean-up.
            let own = test.words("FIXTURES_SETUP").filter(|_| next == index);
            let fixtures = test.words("FIXTURES_REQUIRED").chain(own);
            open.extend(fixtures.filter_map(|name| self.by_fixture.get(name)).flatten());
            // A clean-up is listed as depending on every user of its fixture. They run only for its own verdict.
            let cleans = BTreeSet::from_iter(test.words("FIXTURES_CLEANUP").filter(|_| next != index));
            let earlier = test.words("DEPENDS").filter_map(|name| self.by_name.get(name)).flatten();
            let is_a_user =
                |other: usize| self.tests[other].words("FIXTURES_REQUIRED").any(|it| cleans.contains(it));
            open.extend(earlier.filter(|other| !is_a_user(**other)));
        }
        selected
    }
}

pub(super) fn arguments(call: &ToolCall, room: &Path, timeout_scale: Option<f64>) -> Result<Vec<String>> {
    let folder = match timeout_scale {
        Some(scale) => with_scaled_timeouts(call, &room.join(SCALED), scale)?,
        None => call.folder.path.clone(),
    };
    let [folder, report] = [folder, room.join(REPORT)].map(|path| path.to_string_lossy().into_owned());
    let options = ["--test-dir", &folder, "-j1", "--output-on-failure", "--output-junit", &report];
    Ok(options.into_iter().map(String::from).chain(call.selection.clone()).collect())
}

/// No flag overrides a test's `TIMEOUT`. So this makes a folder that has the same tests, and then changes theirs.
fn with_scaled_timeouts(call: &ToolCall, folder: &Path, scale: f64) -> Result<PathBuf> {
    let mut script = format!("subdirs({})\n", quoted(&call.folder.path.to_string_lossy()));
    for (name, seconds) in &call.timeouts {
        let _ =
            writeln!(script, "set_tests_properties({} PROPERTIES TIMEOUT {})", quoted(name), seconds * scale);
    }
    let scaled = |line: &str| match line.strip_prefix("TimeOut:").map(|seconds| seconds.trim().parse::<f64>())
    {
        Some(Ok(seconds)) => format!("TimeOut: {}\n", (seconds * scale).ceil()),
        _ => format!("{line}\n"),
    };
    let configuration = fs::read(call.folder.path.join(CONFIGURATION)).unwrap_or_default();
    let configuration = String::from_iter(String::from_utf8_lossy(&configuration).lines().map(scaled));
    create_folder(folder)?;
    for (name, text) in [(CTEST_FILE, script), (CONFIGURATION, configuration)] {
        fs::write(folder.join(name), text).cannot("write", &folder.join(name))?;
    }
    let custom = "CTestCustom.cmake";
    create_link(&call.folder.path.join(custom), &folder.join(custom)).map(|()| folder.to_owned())
}

/// As one argument in CMake's language.
fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('$', "\\$"))
}

/// `None` if there is no whole report.
pub(super) fn report(call: &ToolCall, room: &Path) -> Option<Reported> {
    let text = fs::read(room.join(REPORT)).ok()?;
    let (mut reader, mut cases) = (quick_xml::Reader::from_reader(&text[..]), Vec::new());
    let attribute = |tag: &BytesStart<'_>, name: &str| {
        let value = tag.try_get_attribute(name).ok()??.value;
        Some(quick_xml::escape::unescape(str::from_utf8(&value).ok()?).ok()?.into_owned())
    };
    loop {
        match reader.read_event().ok()? {
            Event::Start(tag) | Event::Empty(tag) if tag.name().as_ref() == b"testcase" => {
                let (name, seconds) =
                    (attribute(&tag, "name")?, attribute(&tag, "time")?.parse().unwrap_or(0.0));
                let is_late = call.timeouts.iter().any(|(other, limit)| *other == name && seconds >= *limit);
                let verdict = match &*attribute(&tag, "status")? {
                    "run" => ToolVerdict::Passed,
                    "disabled" => ToolVerdict::Skipped,
                    "notrun" => ToolVerdict::NotRun,
                    _ if is_late && !room.join(SCALED).exists() => ToolVerdict::TimedOut,
                    _ => ToolVerdict::Failed,
                };
                cases.push((name, verdict));
            }
            // The report also has a test whose program or fixture is missing as skipped, though that fails the run.
            Event::Start(tag) | Event::Empty(tag) if tag.name().as_ref() == b"skipped" => {
                if attribute(&tag, "message")?.starts_with("SKIP_") {
                    cases.last_mut()?.1 = ToolVerdict::Skipped;
                }
            }
            Event::End(tag) if tag.name().as_ref() == b"testsuite" => break,
            Event::Eof => return None,
            _ => {}
        }
    }
    let mut reported = Reported::default();
    for (name, verdict) in cases {
        if name == call.name { &mut reported.own } else { &mut reported.others }.push(verdict);
    }
    Some(reported)
}
