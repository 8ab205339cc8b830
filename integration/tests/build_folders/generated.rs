//! Random projects, in which one whole run of the real tool supplies each test's verdict.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use needs::needs;
use regex::Regex;

use super::{SAYS_HELLO, Tool, verdicts};
use crate::support::Project;

const ODD_NAMES: [&str; 10] =
    ["a b", "a.b", "a*", "a[1]", "-R", "^a$", "<a&\"b\">", "a/b", "größe", "twin#2"];

const SCRIPTS: [&str; 8] = [
    "echo good",
    "echo good; exit 1",
    "echo bad",
    "echo SKIP",
    "exit 77",
    "kill -ABRT $$",
    // What a test prints must not pass for its tool's report.
    r#"printf "\033\377<testcase name=\"a b\" status=\"run\">\n{\"result\": \"OK\"}\n"; exit 99"#,
    SAYS_HELLO,
];

/// `BOOTPROOF_SEEDS=FIRST..END` tries others.
fn seeds(usual: std::ops::Range<u64>) -> std::ops::Range<u64> {
    let Ok(range) = std::env::var("BOOTPROOF_SEEDS") else { return usual };
    let (first, end) = range.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}

fn names(rng: &mut Rng, plain: usize) -> Vec<String> {
    let mut names =
        Vec::from_iter(ODD_NAMES.map(String::from).into_iter().chain((0..plain).map(|n| format!("a{n}"))));
    rng.shuffle(&mut names);
    names
}

/// Test N leaves the file `N.made`, which those that depend on it or on its fixture look for.
fn ctest_project(rng: &mut Rng) -> (Project, Vec<String>) {
    const PROPERTIES: [&str; 10] = [
        "WILL_FAIL ON",
        "PASS_REGULAR_EXPRESSION good",
        "FAIL_REGULAR_EXPRESSION bad",
        "SKIP_REGULAR_EXPRESSION SKIP",
        "SKIP_RETURN_CODE 77",
        "SKIP_RETURN_CODE 1",
        "DISABLED ON",
        "REQUIRED_FILES absent",
        "RUN_SERIAL ON",
        "RESOURCE_LOCK board",
    ];
    let (mut names, mut lines, mut fixtures) = (names(rng, 8), String::new(), Vec::new());
    for (number, name) in names.iter().enumerate() {
        let (mut script, mut more) = (format!("touch {number}.made; "), String::new());
        (0..rng.usize(..3)).for_each(|_| more += &format!("{} ", rng.choice(PROPERTIES).unwrap()));
        let fixture = rng.choice(fixtures.clone());
        match (rng.usize(..6), fixture) {
            (0, _) => {
                more += &format!("FIXTURES_SETUP f{number}");
                fixtures.push(number);
            }
            (1 | 2, Some(fixture)) => {
                more += &format!("FIXTURES_REQUIRED f{fixture}");
                script += &format!("test -e {fixture}.made || exit 3; ");
            }
            // No later test may use the fixture, or the order of the tests would have a circle.
            (3, Some(fixture)) => {
                more += &format!("FIXTURES_CLEANUP f{fixture}");
                script += &format!("test -e {fixture}.made || exit 3; ");
                fixtures.retain(|other| *other != fixture);
            }
            (4, _) if number > 0 => {
                let earlier = rng.usize(..number);
                more += &format!("DEPENDS [=[{}]=]", names[earlier]);
                script += &format!("test -e {earlier}.made || exit 3; ");
            }
            _ => {}
        }
        script += if rng.bool() { "echo good" } else { rng.choice(SCRIPTS).unwrap() };
        if rng.usize(..12) == 0 {
            // It leaves no file, since that would be a race with its timeout.
            (script, more) = ("exec sleep 60".into(), more + " TIMEOUT 0.2");
        }
        lines += &Tool::Ctest.test(name, &script, &more);
    }
    lines += "add_test(NAME absent COMMAND ./absent)\nadd_subdirectory(one)\nadd_subdirectory(two)\n";
    let project = Tool::Ctest.sources(&lines);
    let mut twins = ["true", "false"];
    rng.shuffle(&mut twins);
    for (folder, program) in ["one", "two"].into_iter().zip(twins) {
        project
            .write(&format!("{folder}/CMakeLists.txt"), format!("add_test(NAME twin COMMAND {program})\n"));
    }
    names.extend(["absent", "twin", "twin#3"].map(String::from));
    (project, names)
}

fn meson_project(rng: &mut Rng) -> (Project, Vec<String>) {
    const TAP: [&str; 3] =
        ["echo 1..1; echo ok 1", "echo 1..2; echo ok 1; echo not ok 2", "echo '1..0 # SKIP'"];
    let (mut names, mut lines) = (names(rng, 2), String::new());
    for name in &names {
        let (script, more) = match rng.usize(..8) {
            0 => ("exec sleep 60", "timeout: 1, "),
            1 => (rng.choice(TAP).unwrap(), "protocol: 'tap', "),
            _ => (rng.choice(SCRIPTS).unwrap(), ""),
        };
        let more = format!("{more}should_fail: {}, is_parallel: {}", rng.usize(..3) == 0, rng.usize(..5) > 0);
        lines += &Tool::Meson.test(name, script, &more);
    }
    let mut twins = ["true", "false", "exit 77"];
    rng.shuffle(&mut twins);
    for (suites, script) in ["[]", "['one']", "['one', 'two']"].into_iter().zip(twins) {
        lines += &Tool::Meson.test("twin", script, &format!("suite: {suites}"));
    }
    names.extend(["twin", "twin#3", "twin#4"].map(String::from));
    (Tool::Meson.sources(&lines), names)
}

/// What the tool prints for people, which is not the report that bootproof reads. Each test has its number there.
fn real_verdicts(tool: Tool, project: &Project, names: &[String]) -> BTreeMap<String, String> {
    let (output, line) = match tool {
        Tool::Ctest => (
            project.tool("ctest", &["--test-dir", "build", "-j1"]),
            r"(?m)^ *\d+/\d+ Test +#(\d+): .*? \.{3,}[ *]*(Passed|Skipped|Not Run \(Disabled\)|)",
        ),
        Tool::Meson => (
            project.tool("meson", &["test", "-C", "build", "--num-processes=1"]),
            r"(?m)^ *(\d+)/\d+ .* ([A-Z]+) +\d+\.\d\ds",
        ),
    };
    let verdict = |found: regex::Captures<'_>| {
        let verdict = match &found[2] {
            "Passed" | "OK" => "passed",
            "Skipped" | "Not Run (Disabled)" | "SKIP" => "skipped",
            "EXPECTEDFAIL" => "expected-failure",
            _ => "failed",
        };
        (names[found[1].parse::<usize>().unwrap() - 1].clone(), verdict.to_owned())
    };
    let verdicts = BTreeMap::from_iter(Regex::new(line).unwrap().captures_iter(&output.stdout).map(verdict));
    assert_eq!(verdicts.len(), names.len(), "{}", output.text());
    verdicts
}

fn agrees(
    tool: Tool,
    seeds: std::ops::Range<u64>,
    generate: fn(&mut Rng) -> (Project, Vec<String>),
) -> usize {
    let mut kinds = BTreeSet::new();
    for seed in seeds {
        let (project, names) = generate(&mut Rng::with_seed(seed));
        project.tool("sh", &["-c", &tool.configuring("build")]).passes();
        let run = project.bootproof(&["run", "--json"]).exits(1);
        assert_eq!(project.tool("find", &["-name", "*.made", "!", "-path", "./.bootproof/*"]).stdout, "");
        let real = real_verdicts(tool, &project, &names);
        assert_eq!(verdicts(&run), real, "seed {seed}:\n{}", run.stderr);
        let count = |verdict: &str| real.values().filter(|other| *other == verdict).count();
        let counts = &run.json()["counts"];
        assert!(["passed", "failed", "skipped"].iter().all(|kind| counts[kind] == count(kind)), "{counts}");
        let evidence = run.json()["evidence"].as_str().unwrap().to_owned();
        project
            .bootproof(&["evidence", "verify", &evidence])
            .says("the evidence is intact, but the run failed");
        kinds.extend(real.into_values());
    }
    kinds.len()
}

#[needs(namespaces, ctest)]
#[test]
fn each_test_has_ctests_verdict() {
    assert_eq!(agrees(Tool::Ctest, seeds(0..3), ctest_project), 3);
}

#[needs(namespaces, meson)]
#[test]
fn each_test_has_mesons_verdict() {
    assert_eq!(agrees(Tool::Meson, seeds(0..2), meson_project), 4);
}
