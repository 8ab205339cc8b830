//! Scenarios and the members of a matrix, under each command that knows tests by name.

use serde_json::json;

use super::{kernel, suite, verdicts};
use crate::run::run;
use crate::support::{Project, REPOSITORY};

#[test]
fn check_and_mutate_turn_red_for_a_scenario_and_a_member() {
    let project = suite();
    project.edit("bootproof.toml", "\"64\"", "\"128\"");
    project.bootproof(&["check"]).exits(1).says("run/selftest@MEMORY-128");
    project.write("proofs/run/idle.markers", "include '../shell.markers'\ncount-ge-0 kernel text 'x'\n");
    project.bootproof(&["mutate", "run/selftest"]).passes();
    project.bootproof(&["mutate", "run/*"]).exits(1).says("error: proofs/run/idle.markers:2: ");
}

#[test]
fn a_member_in_the_real_tree_never_passes_on_the_build_of_another() {
    let project = |rule: &str| {
        let boot = "timeout 60 qemu-system-x86_64 -kernel kernel -m $(N) -serial file:log; test $$? = 33";
        let project = Project::new(&format!("test-a: kernel\n\t{boot}\n\tgrep -q 1 log\n{rule}\nFORCE:\n"));
        let settings = "[targets.test-a]\nalone = true\nmatrix = { N = ['1', '2'] }\n";
        project.mock_qemu().write("bootproof.toml", settings);
        project
    };
    for (rule, cause) in [
        ("kernel:\n\techo $(N) > $@", json!("markers")),
        ("kernel: FORCE\n\techo $(N) > $@", json!("markers")),
        ("kernel:\n\techo 1 > $@", json!(null)),
    ] {
        let project = project(rule);
        let status = project.copy().tool("make", &["test-a", "N=2"]).status.min(1);
        let results = run(&project, &["-j1"], status);
        assert_eq!(results["test-a@N-1"]["verdict"], "passed");
        assert_eq!(results["test-a@N-2"]["failure"]["cause"], cause);
    }
}

#[test]
fn no_member_passes_on_a_makefile_that_was_generated_for_other_values() {
    let boot = "timeout 60 qemu-system-x86_64 -kernel kernel -serial file:log; test $$? = 33";
    let project = Project::new(&format!(
        "N = 1\n-include config.mk\ntest-a: kernel\n\t{boot}\n\tgrep -q 1 log\nkernel: config.mk\n\techo $(SET) > $@\n\
         config.mk:\n\techo SET = $(N) | cmp -s - $@ || echo SET = $(N) > $@\nFORCE:\n"
    ));
    project.mock_qemu().write("bootproof.toml", "[targets.test-a]\nmatrix = { N = ['1', '2'] }\n");
    project.copy().tool("make", &["test-a", "N=2"]).exits(2);
    project.bootproof(&["run"]).exits(2).says("make generates config.mk differently for test-a@N-2");

    let by_goal = project.copy();
    by_goal.write("bootproof.toml", "").edit(
        "Makefile",
        "N = 1",
        "N = $(if $(filter test-a,$(MAKECMDGOALS)),2,1)",
    );
    by_goal.copy().tool("make", &["test-a"]).exits(2);
    by_goal.bootproof(&["run"]).exits(2).says("make generates config.mk differently for test-a,");

    project.edit("Makefile", "config.mk:", "config.mk: FORCE");
    project.copy().tool("make", &["test-a", "N=2"]).exits(2);
    assert_eq!(verdicts(&run(&project, &[], 1)), ["test-a@N-1 passed", "test-a@N-2 failed"]);

    project.edit("Makefile", "config.mk: FORCE", "config.mk:").edit(
        "Makefile",
        "kernel: config.mk",
        "kernel:",
    );
    project.copy().tool("make", &["test-a", "N=2"]).passes();
    project.bootproof(&["run"]).passes().says("the matrix changes how config.mk is built");
}

#[test]
fn globs_select_members_and_shards_share_them_out() {
    let project = suite();
    let shards = ["1/2", "2/2"].map(|shard| verdicts(&run(&project, &["*@MEMORY-16", "--shard", shard], 0)));
    assert_eq!(shards, [["run/selftest@MEMORY-16 passed"], ["test-memory@MEMORY-16 passed"]]);
}

#[test]
fn each_member_agrees_with_make_and_both_its_recipe_and_its_markers_can_fail() {
    let project = suite();
    project.edit("kernel.c", "print_number(mebibytes)", "print_number(mebibytes > 32 ? 32 : mebibytes)");
    project.tool("make", &["test-memory", "MEMORY=16"]).passes();
    project.tool("make", &["test-memory", "MEMORY=64"]).exits(2);
    let expected = ["test-memory@MEMORY-16 passed", "test-memory@MEMORY-64 failed"];
    assert_eq!(verdicts(&run(&project, &["test-memory"], 1)), expected);

    project.edit("Makefile", "'memory;", "'typo;memory;");
    project.tool("make", &["test-memory", "MEMORY=16"]).passes();
    project
        .bootproof(&["run", "test-memory@MEMORY-16"])
        .exits(1)
        .says("`forbid kernel text 'unknown command'` failed");
}

#[test]
fn the_reference_runner_boots_a_member() {
    let (project, runner) = (suite(), format!("{REPOSITORY}/registry/runner.py"));
    project.tool("make", &[]).passes();
    project.tool("python3", &["-B", &runner, "test-memory@MEMORY-64", "--logs", "logs"]).exits(1);
    assert_eq!(project.read("logs/kernel.log"), "toy kernel booting\nmemory: 64 MiB\n");
    let argv = project.tool("python3", &["-B", &runner, "run/selftest@MEMORY-16", "--argv"]).passes().json();
    assert_eq!(argv, project.bootproof(&["launch", "run/selftest@MEMORY-16", "--json"]).passes().json());
    assert_eq!(argv.as_array().unwrap()[5..7], [json!("-m"), json!("16")]);
}

#[test]
fn a_script_and_a_command_have_scenarios_and_members_too() {
    let project = kernel();
    project.edit("tests/twice.sh", "selftest 'write kept;disktest'", "memory").tool("make", &[]).passes();
    let settings = "[targets.unit]\ncommand = 'tests/twice.sh'\n\
                    [targets.'*/small']\nmatrix = { MEMORY = [16, 64] }\n";
    project.write("bootproof.toml", settings);
    for goal in ["test-twice", "unit"] {
        project.write(&format!("proofs/{goal}/small.markers"), "require kernel line 'memory: 16 MiB'\n");
    }
    let expected = ["test-twice", "unit"]
        .map(|goal| ["16 passed", "64 failed"].map(|end| format!("{goal}/small@MEMORY-{end}")));
    assert_eq!(verdicts(&run(&project, &["*/small@*"], 1)), expected.concat());
    project.bootproof(&["mutate", "*/small@*"]).passes().says("mutate: 2 sets, ");
}

#[test]
fn a_member_that_is_no_proof_still_runs() {
    let project = kernel();
    let rule = "test-mode: all\nifeq ($(MODE),broken)\n\tfalse\nelse\n\
                \t$(QEMU) -display none -serial stdio -append poweroff | grep -q toy\nendif\n";
    project.write("Makefile", project.read("Makefile") + rule);
    project.write("bootproof.toml", "[targets.test-mode]\nmatrix = { MODE = ['fine', 'broken'] }\n");
    project.tool("make", &["test-mode", "MODE=broken"]).exits(2);
    let expected = ["test-mode@MODE-broken failed", "test-mode@MODE-fine passed"];
    assert_eq!(verdicts(&run(&project, &["test-mode"], 1)), expected);
}

#[test]
fn the_scenarios_and_the_matrix_of_a_list_run() {
    let project = kernel();
    project.write("Makefile", project.read("Makefile") + "test: test-memory\ncheck: test-memory\n");
    project.write("proofs/test/small.markers", "require kernel line 'memory: 16 MiB'\n");
    project.write("bootproof.toml", "[targets.check]\nmatrix = { MEMORY = ['none'] }\n");
    // These lines are no scenario of `all`.
    project.write("proofs/all/calm.markers", "forbid kernel text 'PANIC'\n");
    project.write("proofs/test-memory.markers", "include 'all/calm.markers'\n");
    let expected = ["check@MEMORY-none failed", "test/small failed"];
    assert_eq!(verdicts(&run(&project, &["--exclude", "test-*"], 1)), expected);
}

#[test]
fn a_matrix_that_cannot_make_a_difference_is_warned_of() {
    let project = kernel();
    project.edit("Makefile", "-O1", "-O$(or $(LEVEL),1)").tool("make", &[]).passes();
    project.write("bootproof.toml", "[targets.test-memory]\nmatrix = { LEVEL = [0], MEMROY = [16] }\n");
    let report = project.bootproof(&["run", "test-memory", "--json"]).passes().json();
    let expected = [
        "Makefile:25: the matrix sets MEMROY, which the Makefile never mentions",
        "Makefile:25: the matrix changes how build/kernel.elf is built, but make keeps the one in the tree while it \
         is up to date; remove it, or put the matrix's values in its path",
    ];
    assert_eq!(report["weaknesses"], json!({ "test-memory@LEVEL-0@MEMROY-16": expected }));
}

#[test]
fn a_matrix_past_the_limit_and_a_circle_of_includes_are_refused() {
    let project = kernel();
    let values = format!("{:?}", Vec::from_iter(0..17));
    project.write(
        "bootproof.toml",
        format!("[targets.test-memory]\nmatrix = {{ A = {values}, B = {values} }}\n"),
    );
    project.bootproof(&["run"]).exits(2).says("past the limit of 256 members").says("bootproof.toml:2");

    let project = suite();
    project.write("proofs/shell.markers", "include 'run.markers'\n");
    project.bootproof(&["run"]).exits(2).says("circle");
}
