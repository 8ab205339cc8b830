//! What a release promised: its documented commands, flags, exit statuses and JSON keys, and the files that it stored.
//!
//! `released/stored/` was written by a release, working on `released/project/`. It also wrote the registry in
//! `released/schema-2/`, and `every-verdict/` on a project of its own. Never change any of them.

use std::path::Path;

use serde_json::Value;

use crate::support::{Project, REPOSITORY};

/// The flags that every command takes.
const GLOBAL_FLAGS: &str = "-C -f --registry --work-dir";

/// The flags of both `run` and `bench`.
const RUN_FLAGS: &str = "-j --jobs --fresh --retries --repeat --timeout-scale --stop-after --shard --launcher \
                         --evidence --junit --html --json";

const COMMANDS: &[(&str, &str)] = &[
    ("run", RUN_FLAGS),
    ("run", "--failed --exclude --fail-fast --follow -v --cache --build-jobs"),
    ("list", "--json --names"),
    ("explain", "--markers"),
    ("record", "--force"),
    ("log", "--diff"),
    ("debug", ""),
    ("refresh", ""),
    ("check", "--verify-launch --min-holds"),
    ("launch", "--json"),
    ("ninja", "-o"),
    ("assert", "--screen --machine"),
    ("mutate", "--shard"),
    ("bench", RUN_FLAGS),
    ("bench", "--write-baseline"),
    (
        "bench reduce",
        "--benchmark --profile --height --pattern --baseline --write-baseline --json --csv --plot",
    ),
    ("bench compare", "--max-ratio --repeats --evidence --json"),
    ("evidence verify", "--partial"),
    ("init", "--force"),
    ("doctor", ""),
    ("completions", ""),
    ("man", ""),
];

/// The project, with the files that the release stored in it.
fn project() -> Project {
    let project = Project::empty();
    for folder in ["project/.", "stored/."] {
        let source = Path::new(REPOSITORY).join("integration/tests/released").join(folder);
        project.tool("cp", &["-R", source.to_str().unwrap(), "."]).passes();
    }
    project
}

fn bootproof(project: &Project, words: &str) -> crate::support::Output {
    project.bootproof(&Vec::from_iter(words.split_whitespace()))
}

/// The words of `flags` that head no entry of this `--help`.
fn missing_flags<'a>(help: &str, flags: &'a str) -> Vec<&'a str> {
    let heads =
        help.lines().flat_map(|line| line.split_whitespace().take_while(|word| word.starts_with('-')));
    let known = Vec::from_iter(heads.map(|word| word.trim_end_matches([',', '.'])));
    flags.split_whitespace().filter(|flag| !known.contains(flag)).collect()
}

/// The words of `keys` that this object lacks.
fn missing_keys<'a>(object: &Value, keys: &'a str) -> Vec<&'a str> {
    keys.split_whitespace().filter(|key| object.get(key).is_none()).collect()
}

/// The first place where `now` has lost something that `stored` holds. An object may gain keys.
fn loss(path: &str, stored: &Value, now: &Value) -> Option<String> {
    match (stored, now) {
        (Value::Object(stored), Value::Object(now)) => stored.iter().find_map(|(key, value)| {
            let path = format!("{path}.{key}");
            now.get(key).map_or_else(|| Some(path.clone()), |now| loss(&path, value, now))
        }),
        (Value::Array(stored), Value::Array(now)) if stored.len() == now.len() => {
            stored.iter().zip(now).find_map(|(stored, now)| loss(&format!("{path}[]"), stored, now))
        }
        _ => (stored != now).then(|| path.to_owned()),
    }
}

#[test]
fn every_documented_command_and_flag_exists() {
    let project = Project::empty();
    for (command, flags) in COMMANDS {
        let help = bootproof(&project, &format!("{command} --help")).passes().stdout;
        assert_eq!(missing_flags(&help, &format!("{GLOBAL_FLAGS} {flags}")), [""; 0], "of `{command}`");
    }
}

/// `a_stall_has_a_status_of_its_own` has status 3, which takes a boot that waits.
#[test]
fn the_documented_exit_statuses_stay() {
    let project = project();
    for (words, status) in [
        ("assert proofs/test-marked.markers guests/ready.manifest /dev/null 1", 0),
        ("assert proofs/test-marked.markers guests/panic.manifest /dev/null 1", 1),
        ("evidence verify shard-1", 1),
        ("run test-inlin", 2),
        ("run --no-such-flag", 2),
        ("run test-inline --evidence Makefile/below", 74),
    ] {
        bootproof(&project, words).exits(status);
    }
}

#[test]
fn the_documented_json_keys_exist() {
    let project = project();
    let has = |object: &Value, keys| assert_eq!(missing_keys(object, keys), [""; 0], "in {object:#}");
    has(&bootproof(&project, "list --json").passes().json(), "proofs benchmarks skipped");
    assert_eq!(bootproof(&project, "launch test-inline --json").passes().json()[0], "qemu-system-x86_64");

    let run = bootproof(&project, "run test-panic --json").exits(1).json();
    has(&run, "schema run_id commit shard passed exit counts covers_registry evidence digest");
    has(&run, "results skipped weaknesses");
    has(&run["counts"], "passed failed skipped stalled flaky reused stopped_early");
    let result = &run["results"][0];
    has(
        result,
        "target kind verdict failure seconds reused stopped_early argv accelerator boots cases attempts",
    );
    has(result, "markers harness replaced warnings notes expected_failure build_log artifacts exports");
    has(&result["failure"], "cause headline summary detail");
    has(&result["boots"][0], "argv status started machine kernel_log terminal_log stderr");
}

#[test]
fn the_stored_registry_and_settings_pass_the_check() {
    bootproof(&project(), "check").passes();
}

#[test]
fn a_stored_registry_with_scenarios_and_each_kind_of_skip_passes_the_check() {
    let project = Project::empty();
    project.tool("cp", &["-R", &format!("{REPOSITORY}/integration/tests/released/schema-2/."), "."]).passes();
    bootproof(&project, "check").passes();
    project.edit("proof-registry.toml", "give each boot", "give every boot");
    bootproof(&project, "check").exits(1);
}

#[test]
fn refresh_changes_only_the_version_of_a_stored_registry() {
    let project = project();
    let stored = project.read("proof-registry.toml");
    bootproof(&project, "refresh").passes();
    assert_ne!(project.read("proof-registry.toml"), stored);
    assert_eq!(project.read("proof-registry.toml"), stored.replace("schema = 1", "schema = 2"));
}

#[test]
fn the_stored_baseline_holds_and_can_fail() {
    let project = project();
    let reduce = "bench reduce guests/costs.manifest --baseline baseline.toml";
    bootproof(&project, reduce).passes();
    project.edit("guests/costs.manifest", "wcet=20\n", "wcet=21\n");
    bootproof(&project, reduce).exits(1);
}

#[test]
fn the_stored_reports_open_and_agree_with_their_evidence() {
    let project = project();
    let open = |name| serde_json::from_str::<Value>(&project.read(name)).unwrap();
    bootproof(&project, "evidence verify shard-1 shard-2").passes();
    let verified = bootproof(&project, "evidence verify shard-1 --partial").passes();
    verified.says(&format!("digest: {}\n", open("run.json")["digest"].as_str().unwrap()));

    bootproof(&project, "bench compare old new --repeats 3 --max-ratio 11 --evidence new").passes();
    assert_eq!(loss("", &open("comparison.json"), &open("new/comparison.json")), None);
}

#[test]
fn a_lost_flag_key_or_value_is_found() {
    let help = "  -j, --jobs <N>\n          Unlike --fresh, it takes a number\n";
    assert_eq!(missing_flags(help, "-j --jobs --job --fresh"), ["--job", "--fresh"]);
    let stored = serde_json::json!({ "a": [{ "b": 1 }], "c": null });
    assert_eq!(missing_keys(&stored, "a b c"), ["b"]);
    for (now, lost) in [
        (serde_json::json!({ "a": [{ "b": 1, "new": 2 }], "c": null }), None),
        (serde_json::json!({ "a": [{ "b": 2 }], "c": null }), Some(".a[].b")),
        (serde_json::json!({ "a": [{ "b": 1 }] }), Some(".c")),
    ] {
        assert_eq!(loss("", &stored, &now).as_deref(), lost);
    }
}

#[test]
fn stored_evidence_of_every_verdict_is_intact() {
    let output = bootproof(&project(), "evidence verify every-verdict");
    output.is(crate::support::expect![[r#"
        status 1
        every-verdict: intact record of a run that FAILED: 5 passed, 3 failed, 0 skipped, 2 script tests, 1 stalled, 1 flaky, 1 stopped early, 1 expected failure
          failed: test-script-fails
          failed: test-stall
          failed: test-unbuilt
          digest: f5ef38931cebcae8c2b64159061508f4a4b0e6f10bac22c2df7c27961e9cc5fc
        coverage: partial, 9 of the registry's 14 targets, selected by test-cases test-known test-stall test-flaky test-lifted test-script test-script-fails test-unbuilt test-early
        not verified: the evidence is intact, but the run failed
    "#]]);
}
