//! The marks with which a test keeps others away, and the timeouts that it sets.

use needs::needs;

use super::{TOOLS, Tool, verdicts};
use crate::run::run;

/// It fails if another such test runs at the same time.
const IS_ALONE: &str = "mkdir $notes/busy && sleep 0.4 && rmdir $notes/busy";

#[needs(namespaces, ctest, meson)]
#[test]
fn tests_without_a_mark_run_side_by_side() {
    for tool in TOOLS {
        let meets = |own: &str, other: &str| {
            tool.test(
                own,
                &format!("touch $notes/{own}; until test -e $notes/{other}; do sleep 0.02; done"),
                "",
            )
        };
        run(&tool.configured(&(meets("a", "b") + &meets("b", "a"))), &["-j2"], 0);
    }
}

#[needs(namespaces, ctest, meson)]
#[test]
fn a_test_with_a_mark_has_no_rival_beside_it() {
    for (tool, marks) in [
        (Tool::Ctest, ["RUN_SERIAL ON", "", "RUN_SERIAL ON"]),
        (Tool::Ctest, ["RESOURCE_LOCK board", "RESOURCE_LOCK \"cable;board\"", "RESOURCE_LOCK board"]),
        // A fixture runs once for each test that needs it, and keeps its lock there.
        (Tool::Ctest, ["RESOURCE_LOCK board FIXTURES_SETUP f", "FIXTURES_REQUIRED f", "RESOURCE_LOCK board"]),
        (Tool::Meson, ["is_parallel: false", "", "is_parallel: false"]),
    ] {
        let lines =
            ["a", "b", "c"].into_iter().zip(marks).map(|(name, mark)| tool.test(name, IS_ALONE, mark));
        run(&tool.configured(&String::from_iter(lines)), &["-j3"], 0);
    }
}

#[needs(ctest)]
#[test]
fn a_fixture_is_cleaned_up_each_time_that_it_is_set_up() {
    let lines = [
        Tool::Ctest.test("up", "mkdir $notes/server", "FIXTURES_SETUP f"),
        Tool::Ctest.test("use", "test -d $notes/server", "FIXTURES_REQUIRED f"),
        Tool::Ctest.test("down", "rmdir $notes/server", "FIXTURES_CLEANUP f"),
    ];
    let project = Tool::Ctest.configured(&lines.concat());
    for name in ["up", "use", "down"] {
        run(&project, &[name], 0);
        project.tool("test", &["-d", &format!("{}/server", project.notes())]).exits(1);
    }
}

#[needs(ctest, meson)]
#[test]
fn a_tests_own_timeout_is_scaled_and_outlasts_ours() {
    for (tool, limit) in TOOLS.into_iter().zip(["TIMEOUT 1", "timeout: 1"]) {
        let project = tool.configured(&tool.test("a \"$b\"", "sleep 1.5", limit));
        let summary = run(&project, &[], 1)["a \"$b\""]["failure"]["summary"].clone();
        assert_eq!(summary, format!("{} says that it timed out", tool.setting()));
        project.write("bootproof.toml", project.read("bootproof.toml") + "delegated_timeout = 0");
        run(&project, &["--timeout-scale=60"], 0);
    }
}

#[needs(meson)]
#[test]
fn a_test_that_mesons_setup_excludes_is_skipped_and_twins_pass_only_together() {
    let test = |name, script, more| Tool::Meson.test(name, script, more);
    let lines = [
        "add_test_setup('quick', exclude_suites: ['slow'], is_default: true)\n".into(),
        test("quick", "true", ""),
        test("slow", "true", "suite: 'slow'"),
        test("twin", "true", ""),
        test("twin", "false", ""),
    ];
    let run = Tool::Meson.configured(&lines.concat()).bootproof(&["run", "--json"]).exits(1);
    assert_eq!(Vec::from_iter(verdicts(&run).into_values()), ["passed", "skipped", "failed"]);
}

#[needs(namespaces, ctest)]
#[test]
fn a_test_that_ctest_ignores_does_not_shift_the_others_and_a_failure_of_ctests_own_fails() {
    let tests = [("ignored", "true"), ("bad", "false"), ("good", "touch ran")];
    let project =
        Tool::Ctest.configured(&tests.map(|(name, script)| Tool::Ctest.test(name, script, "")).concat());
    project.write("build/CTestCustom.cmake", "set(CTEST_CUSTOM_TESTS_IGNORE ignored)");
    for flag in ["-v", "--timeout-scale=2"] {
        let run = project.bootproof(&["run", "--json", flag]).exits(1);
        assert_eq!(Vec::from_iter(verdicts(&run).into_values()), ["failed", "passed"]);
    }
    project.write("build/CTestCustom.cmake", "set(CTEST_CUSTOM_POST_TEST \"test ! -e ran\")");
    run(&project, &["good"], 1);
    assert_ne!(project.tool("ctest", &["--test-dir", "build", "-R", "good"]).status, 0);
}

#[needs(ctest)]
#[test]
fn a_fixture_outside_the_views_is_not_cleaned_up_under_another_test() {
    let lines = [
        Tool::Ctest.test("up", "mkdir -p $notes/server", "FIXTURES_SETUP f"),
        Tool::Ctest.test("quick", "test -d $notes/server", "FIXTURES_REQUIRED f"),
        Tool::Ctest.test("slow", "sleep 1; test -d $notes/server", "FIXTURES_REQUIRED f"),
        Tool::Ctest.test("down", "rmdir $notes/server", "FIXTURES_CLEANUP f"),
    ];
    run(&Tool::Ctest.configured(&lines.concat()), &["-j4"], 0);
}

#[needs(ctest)]
#[test]
fn a_test_that_depends_on_a_clean_up_comes_after_the_users_of_its_fixture() {
    let lines = [
        Tool::Ctest.test("boot", "echo LEAK > log", "FIXTURES_REQUIRED f"),
        Tool::Ctest.test("collect", "cat log > all; rm -f log", "FIXTURES_CLEANUP f"),
        Tool::Ctest.test("no-leaks", "! grep LEAK all", "DEPENDS collect"),
    ];
    let project = Tool::Ctest.configured(&lines.concat());
    run(&project, &["no-leaks"], 1);
    project.tool("ctest", &["--test-dir", "build"]).exits(8);
}

#[needs(meson)]
#[test]
fn a_namesake_that_mesons_setup_excludes_does_not_run() {
    let lines = [
        "add_test_setup('emulated', exclude_suites: ['board'], is_default: true)\n".into(),
        Tool::Meson.test("boot", "true", ""),
        Tool::Meson.test("boot", "false", "suite: 'board'"),
    ];
    let run = Tool::Meson.configured(&lines.concat()).bootproof(&["run", "--json"]).passes();
    assert_eq!(Vec::from_iter(verdicts(&run).into_values()), ["passed", "skipped"]);
}

#[needs(ctest, meson)]
#[test]
fn a_timeout_that_the_project_gives_all_its_tests_outlasts_ours() {
    for (tool, heading, mark) in [
        (Tool::Ctest, "include(CTest)\n", ""),
        (Tool::Meson, "add_test_setup('slow', timeout_multiplier: 60, is_default: true)\n", "timeout: 1"),
    ] {
        let project = tool.configured(&(heading.to_owned() + &tool.test("a", "sleep 2", mark)));
        run(
            project.write("bootproof.toml", project.read("bootproof.toml") + "delegated_timeout = 0"),
            &[],
            0,
        );
    }
    let lines = "include(CTest)\n".to_owned() + &Tool::Ctest.test("a", "sleep 1.5", "TIMEOUT 1");
    run(&Tool::Ctest.configured(&lines), &["--timeout-scale=60"], 0);
}

#[needs(ctest)]
#[test]
fn a_hook_of_ctests_runs_in_the_build_folder_when_timeouts_are_scaled() {
    let project = Tool::Ctest.configured(&Tool::Ctest.test("a", "test -e prepared", ""));
    project.write("build/CTestCustom.cmake", "set(CTEST_CUSTOM_PRE_TEST \"touch prepared\")");
    run(&project, &["--timeout-scale=2"], 0);
}
