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
use crate::support::folders::create_folder;

const REPORT: &str = "report.xml";
const SCALED: &str = "scaled";
/// It holds the timeout of the tests that have none of their own.
const CONFIGURATION: &str = "DartConfiguration.tcl";
const HOOKS: [&str; 2] = ["CTEST_CUSTOM_PRE_TEST", "CTEST_CUSTOM_POST_TEST"];
/// ctest reads the first that it finds.
const CUSTOM_SETTINGS: [&str; 2] = ["CTestCustom.cmake", "CTestCustom.ctest"];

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
    let configuration =
        Vec::from_iter(folder.configuration().into_iter().flat_map(|name| ["-C".into(), name]));
    // Even for a list, ctest replaces the log of its last run, and runs the hooks that go around one.
    let proxy = tempfile::tempdir().context(|| "cannot create a temporary folder".into())?;
    write_proxy(folder, proxy.path(), "", &HOOKS.map(|hook| format!("set({hook} \"\")\n")).concat())?;
    let proxy = proxy.path().to_string_lossy();
    let arguments = ["--show-only=json-v1", "--test-dir", &proxy].into_iter();
    let CtestList { tests } =
        folder.ask_for_json(&Vec::from_iter(arguments.chain(configuration.iter().map(String::as_str))))?;
    let (neighbours, usual_timeout) = (Prerequisites::among(&tests), default_timeout(folder));
    let listed = |(index, test): (usize, &CtestEntry)| {
        let selected = neighbours.selected_with(index);
        let entries = || selected.iter().map(|&index| &tests[index]);
        let timeout = |test: &CtestEntry| {
            let seconds = test.property("TIMEOUT").as_f64().or(usual_timeout);
            Some((test.name.clone(), seconds.filter(|seconds| *seconds > 0.0)?))
        };
        // What needs cleaning up may lie outside every view, where one test would take it from another.
        let fixtures =
            entries().flat_map(|test| test.words("FIXTURES_CLEANUP")).map(|name| format!("fixture {name}"));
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
            selection: [&configuration[..], &["-I".into(), format!("0,0,0{numbers}")]].concat(),
            namesakes: entries().filter(|other| other.name == test.name).count(),
            timeouts: entries().filter_map(timeout).collect(),
            is_serial: entries().any(CtestEntry::is_serial),
            locks: entries()
                .flat_map(|test| test.words("RESOURCE_LOCK"))
                .map(str::to_owned)
                .chain(fixtures)
                .collect(),
        };
        let commands = [test].into_iter().chain(others).map(command).collect();
        ListedTest { commands, is_disabled: test.property("DISABLED") == true, call }
    };
    Ok(tests.iter().enumerate().map(listed).collect())
}

fn default_timeout(folder: &BuildFolder) -> Option<f64> {
    let settings = fs::read(folder.path.join(CONFIGURATION)).ok()?;
    String::from_utf8_lossy(&settings)
        .lines()
        .find_map(|line| line.strip_prefix("TimeOut:")?.trim().parse().ok())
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
        // Each has whether it was asked for by name, and not only as a part of a fixture.
        let (mut seen, mut open) = (BTreeSet::new(), vec![(index, true)]);
        while let Some((next, is_named)) = open.pop() {
            let test = &self.tests[next];
            if !seen.insert((next, is_named)) {
                continue;
            }
            // What a set-up leaves outside the view would stay, if it ran for its own verdict without its clean-up.
            let own = test.words("FIXTURES_SETUP").filter(|_| next == index);
            let fixtures = test.words("FIXTURES_REQUIRED").chain(own);
            open.extend(
                fixtures.filter_map(|name| self.by_fixture.get(name)).flatten().map(|part| (*part, false)),
            );
            // A clean-up is listed as depending on every user of its fixture. They run only where it is named.
            let cleans = BTreeSet::from_iter(test.words("FIXTURES_CLEANUP").filter(|_| !is_named));
            let earlier = test.words("DEPENDS").filter_map(|name| self.by_name.get(name)).flatten();
            let is_a_user =
                |other: usize| self.tests[other].words("FIXTURES_REQUIRED").any(|it| cleans.contains(it));
            open.extend(earlier.filter(|other| !is_a_user(**other)).map(|other| (*other, true)));
        }
        seen.into_iter().map(|(index, _)| index).collect()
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

/// No flag overrides a test's `TIMEOUT`.
fn with_scaled_timeouts(call: &ToolCall, proxy: &Path, scale: f64) -> Result<PathBuf> {
    let mut script = String::new();
    for (name, seconds) in &call.timeouts {
        let _ =
            writeln!(script, "set_tests_properties({} PROPERTIES TIMEOUT {})", quoted(name), seconds * scale);
    }
    // ctest runs these in its own folder.
    let prefix = quoted(&format!("cmake -E chdir \"{}\" ", call.folder.path.display()));
    let hooks = HOOKS.map(|hook| format!("list(TRANSFORM {hook} PREPEND {prefix})\n"));
    write_proxy(&call.folder, proxy, &script, &hooks.concat()).map(|()| proxy.to_owned())
}

/// Makes a folder that has the same tests and the same custom settings, each followed by more of CMake's language.
fn write_proxy(folder: &BuildFolder, proxy: &Path, after_tests: &str, after_settings: &str) -> Result<()> {
    let path = |name: &str| quoted(&folder.path.join(name).to_string_lossy());
    let own = CUSTOM_SETTINGS.into_iter().find(|name| folder.path.join(name).is_file());
    let settings = String::from_iter(own.map(|name| format!("include({})\n", path(name)))) + after_settings;
    let tests = format!("subdirs({})\n{after_tests}", quoted(&folder.path.to_string_lossy()));
    create_folder(proxy)?;
    let write = |(name, text)| fs::write(proxy.join(name), text).cannot("write", &proxy.join(name));
    [(CTEST_FILE, tests), (CUSTOM_SETTINGS[0], settings)].into_iter().try_for_each(write)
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
            Event::Start(tag) | Event::Empty(tag)
                if tag.name().as_ref() == b"skipped" && attribute(&tag, "message")?.starts_with("SKIP_") =>
            {
                cases.last_mut()?.1 = ToolVerdict::Skipped;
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
