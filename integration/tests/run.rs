//! `bootproof run`: selection, builds, verdicts, retries, shards and launchers.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::{Output, Project};

/// Boots the first prerequisite, with the kernel log in a file.
pub const LAUNCH: &str = "$(BOOT) -cdrom $< -serial file:build/kernel.log";
pub const SAYS_OK: &str = "exit-status 1\nrequire kernel text 'ok'\n";
pub const IDLES: &str = "outcome qemu-startup-stall-guard.sh\nexit-status 124\n";
/// A stand-in for QEMU that prints `ok` on the log that `-serial file:` names, and passes.
pub const PRINT_OK: &str =
    "for word; do case $word in file:*) echo ok >\"${word#file:}\";; esac; done; exit 1";

/// A project whose proof `test-a` boots `manifest` with `recipe`, and is judged by `markers`.
pub fn proof(recipe: &str, manifest: &str, markers: &str) -> Project {
    let project = Project::with_guest(&format!("test-a: build/a.iso\n\t{recipe}\n"));
    guest(&project, "a", manifest, markers);
    project
}

pub fn passing() -> Project {
    proof(LAUNCH, "kernel ok\nexit 0\n", SAYS_OK)
}

pub fn guest(project: &Project, name: &str, manifest: &str, markers: &str) {
    project.write(&format!("manifests/{name}.manifest"), manifest);
    project.write(&format!("proofs/test-{name}.markers"), markers);
}

/// Puts `script` in front of QEMU. It runs for each boot, with the boot's number in `$boots`.
/// What it writes in `$notes` outlives the test.
pub fn wrap_qemu(project: &Project, script: &str) {
    let real = which::which("qemu-system-x86_64").expect("QEMU is installed");
    project.write_script(
        "bin/qemu-system-x86_64",
        &format!(
            "#!/bin/sh\nnotes='{}' qemu='{}'\ncase $1 in --version | -L) exec \"$qemu\" \"$@\";; esac\n\
             echo >>\"$notes/boots\"; boots=$(wc -l <\"$notes/boots\")\n{script}\nexec \"$qemu\" \"$@\"\n",
            project.notes(),
            real.display()
        ),
    );
}

pub fn boots(project: &Project) -> usize {
    project.noted("boots").lines().count()
}

/// The results of `run --json`, by target.
#[track_caller]
pub fn run(project: &Project, arguments: &[&str], status: i32) -> Value {
    let report = project.bootproof(&[&["run", "--json"], arguments].concat()).exits(status).json();
    let results = report["results"].as_array().unwrap().iter();
    Value::Object(results.map(|result| (result["target"].as_str().unwrap().into(), result.clone())).collect())
}

/// The failure of `test-a`, which must have this cause.
#[track_caller]
pub fn fails_with(project: &Project, cause: &str) -> String {
    let failure = &run(project, &[], 1)["test-a"]["failure"];
    assert_eq!(failure["cause"], cause, "{failure}");
    failure.to_string()
}

fn failed(results: &Value) -> Vec<&str> {
    let results = results.as_object().unwrap().iter();
    results.filter(|(_, result)| result["verdict"] != "passed").map(|(name, _)| name.as_str()).collect()
}

#[test]
fn the_suite_passes_and_a_broken_guest_fails_only_its_proof() {
    let project = Project::suite(16);
    project.bootproof(&["run", "-j4"]).passes().says_line("18 passed, 0 failed, 1 skipped, 2 script tests");
    project.edit("manifests/shared-iso-003.manifest", "F_GETFL=2", "F_GETFL=3");
    assert_eq!(failed(&run(&project, &["-j4", "test-*-0*"], 1)), ["test-shared-iso-003"]);
}

#[test]
fn a_selection_with_nothing_to_run_fails_and_says_why() {
    let project = Project::suite(1);
    project.bootproof(&["run", "run"]).exits(1).says("run is skipped (no-assertion)").says("explain");
    project.bootproof(&["run", "run", "test-plain-000"]).exits(1).says("`run` selects no proof");
    project.bootproof(&["run", "test-plain-00"]).exits(2).says("test-plain-000");
    Project::new("all:\n\ttrue\n").bootproof(&["run"]).exits(1).says("nothing to run");
}

#[test]
fn shards_partition_the_selection_and_an_empty_one_fails() {
    let project = Project::suite(2);
    let mut seen = Vec::new();
    for shard in ["1/2", "2/2"] {
        seen.extend(run(&project, &["test-*-0*", "--shard", shard], 0).as_object().unwrap().keys().cloned());
    }
    assert_eq!(seen, ["test-net-001", "test-plain-000"]);
    project.bootproof(&["run", "test-*-0*", "--shard", "3/3"]).exits(1).says("nothing ran");
}

#[test]
fn a_stale_registry_is_named_and_the_makefile_is_what_runs() {
    let project = passing();
    project.bootproof(&["refresh"]).passes();
    project.edit("Makefile", "$(BOOT)", "$(BOOT) -no-such-option");
    project.bootproof(&["run"]).exits(1).says("stale").says("no-such-option");
}

#[test]
fn a_failed_build_fails_only_its_proofs_and_boots_no_old_image() {
    let project = Project::with_guest(&format!(
        "test-a: build/a.iso gate\n\t{LAUNCH}\ntest-b: build/b.iso\n\t{LAUNCH}\n\
         gate: input\n\t@grep -q good input || {{ echo compiler says no; exit 1; }}\n"
    ));
    for name in ["a", "b"] {
        guest(&project, name, "kernel ok\nexit 0\n", SAYS_OK);
    }
    project.write("input", "good").bootproof(&["run"]).passes();
    project.write("input", "bad");
    assert!(fails_with(&project, "image-build").contains("compiler says no"));
    project
        .bootproof(&["run"])
        .says_line("1 passed, 1 failed, 0 skipped, 1 reused")
        .never_says("overriding recipe");
}

#[test]
fn a_failed_make_in_the_set_up_fails_even_where_the_recipe_ignores_it() {
    let project =
        proof(&format!("$(MAKE) extra; {LAUNCH}\nextra:\n\ttest -e fine"), "kernel ok\nexit 0\n", SAYS_OK);
    assert!(fails_with(&project, "image-build").contains("make extra"));
    project.write("fine", "").bootproof(&["run"]).passes();
}

#[test]
fn a_set_up_line_may_fail_only_where_make_ignores_it() {
    let project = proof(&format!("-@test -e missing\n\t{LAUNCH}"), "kernel ok\nexit 0\n", SAYS_OK);
    project.bootproof(&["run"]).passes();
    fails_with(project.edit("Makefile", "-@test", "@test"), "image-build");
}

#[test]
fn a_makefile_that_is_not_safe_in_parallel_still_builds() {
    let project = Project::with_guest(&format!(
        "test-a: build/a.iso first second\n\t{LAUNCH}\ntest-b: build/b.iso first second\n\t{LAUNCH}\n\
         first:\n\tsleep 1; touch $@\nsecond:\n\tcp first $@\n"
    ));
    for name in ["a", "b"] {
        guest(&project, name, "kernel ok\nexit 0\n", SAYS_OK);
    }
    project.bootproof(&["run", "-j4"]).passes();
}

#[test]
fn a_file_that_two_scopes_build_differently_is_rebuilt_for_each() {
    for prerequisite in ["guest/guest.c", ""] {
        let project = Project::with_guest(&format!(
            "test-a: WORD = alpha\ntest-b: WORD = beta\ntest-a test-b: build/one.iso\n\t{LAUNCH}\n\
             build/one.iso: WORD += extra\nbuild/one.iso: word.txt build/guest.bin\n\t$(call pack-iso,$<)\n\
             word.txt: {prerequisite}\n\tprintf 'kernel $(WORD)\\nexit 0\\n' > $@\n"
        ));
        guest(&project, "a", "", "exit-status 1\nrequire kernel text 'alpha extra'\n");
        guest(&project, "b", "", "exit-status 1\nrequire kernel text 'beta extra'\n");
        project.bootproof(&["run"]).passes();
        project.bootproof(&["run", "test-a"]).passes();
        project
            .write("word.txt", "kernel by hand\nexit 0\n")
            .bootproof(&["run", "test-a"])
            .exits(1)
            .says("by hand");
    }
}

#[test]
fn odd_makefiles_and_targets_build() {
    let project = Project::with_guest(&format!(
        "SHELL := /bin/bash\n.SHELLFLAGS := -euc\n.ONESHELL:\n.RECIPEPREFIX := >\n\
         test-a: build/a.iso last\n>{LAUNCH}\n\
         test-colon:: build/a.iso\n>{LAUNCH}\n\
         test-pattern: \ntest-pat%: build/a.iso\n>{LAUNCH}\n\
         test-é$$x\\:y: build/a.iso\n>{LAUNCH}\n\
         last:\n>test $(lastword $(MAKEFILE_LIST)) = guest.mk\n"
    ));
    let names = ["a", "colon", "pattern", "é$x:y"];
    for name in names {
        guest(&project, name, "kernel ok\nexit 0\n", SAYS_OK);
    }
    wrap_qemu(&project, "");
    project.bootproof(&["run", "test-pattern"]).passes();
    project.write("test-a", "a file that is up to date");
    project.bootproof(&["run", "--fresh"]).passes().says_line("4 passed, 0 failed, 1 skipped");
    assert_eq!(boots(&project), 5, "make itself boots nothing");
}

#[test]
fn a_target_that_reenters_make_builds_with_its_variables() {
    let project = Project::with_guest(&format!(
        "NAME = other\ntest-a:\n\t@touch outer\n\t$(MAKE) boot NAME=a\n\
         boot: build/$(NAME).iso\n\t@cp outer inner\n\t{LAUNCH}\n"
    ));
    guest(&project, "a", "kernel ok\nexit 0\n", SAYS_OK);
    assert_eq!(run(&project, &["test-a"], 0)["test-a"]["kind"], "proof");
    project.tool("rm", &["-rf", "manifests", "build/a.iso"]).passes();
    fails_with(&project, "image-build");
}

#[test]
fn an_outer_make_passes_on_its_variables_and_not_its_flags() {
    let project = proof(
        &format!("{LAUNCH}\ntest-a: gate\ngate:\n\ttest $(MODE) = good"),
        "kernel ok\nexit 0\n",
        SAYS_OK,
    );
    project.write("outer.mk", "go:\n\t@bootproof run; echo status $$?\n");
    project.tool("make", &["-f", "outer.mk", "-j2", "MODE=good"]).says("status 0").never_says("jobserver");
    project.tool("make", &["-f", "outer.mk", "-i", "MODE=bad"]).says("status 1");
}

#[test]
fn qemu_and_the_harness_get_the_recipes_environment_and_no_secret_is_saved() {
    let project = Project::with_guest(
        "test-a: export SCOPED = scope\ntest-a: build/a.iso\n\
         \t@log=$$(mktemp); term=$$(mktemp); PREFIX=prefix $(BOOT) -cdrom $< -serial file:$$log \
         -serial file:$$term; tools/judge.sh assert $$log $$term $$?\n",
    );
    project.write("manifests/a.manifest", "kernel ok\nexit 0\n");
    project.write_script(
        "tools/judge.sh",
        &format!("#!/bin/sh\necho \"$SCOPED $4\" >>{}/judged; grep -q ok \"$2\" && rm \"$2\" \"$3\" && test ! -e veto\n", project.notes()),
    );
    wrap_qemu(&project, "echo \"$SCOPED $PREFIX $SECRET\" >\"$notes/seen\"");
    Output::of(project.command("bootproof", &["run"]).env("SECRET", "hunter2")).passes();
    assert_eq!(project.noted("seen"), "scope prefix hunter2\n");
    project.tool("grep", &["-r", "hunter2", ".bootproof"]).exits(1);
    assert!(fails_with(project.write("veto", ""), "harness").contains("tools/judge.sh"));
    assert_eq!((boots(&project), project.noted("judged").as_str()), (3, "scope 1\nscope 1\nscope 1\n"));
}

#[test]
fn a_harness_that_hangs_fails() {
    let project = Project::with_guest(
        "test-a: build/a.iso\n\t$(BOOT) -cdrom $< -serial file:log -serial file:term; ./judge.sh assert log term $$?\n",
    );
    project
        .write("manifests/a.manifest", "kernel ok\nexit 0\n")
        .write("bootproof.toml", "delegated_timeout = 1\n");
    assert!(
        fails_with(project.write_script("judge.sh", "#!/bin/sh\nsleep 600\n"), "harness")
            .contains("did not end")
    );
}

#[test]
fn a_delegated_target_decides_by_make_and_has_a_timeout() {
    let project = Project::with_guest(
        "test-a: build/a.iso\n\t$(BOOT) -cdrom $<; test $$? = 1\n\t$(BOOT) -cdrom $<; test $$? = 1\n",
    );
    project
        .write("manifests/a.manifest", "exit 0\n")
        .bootproof(&["run"])
        .passes()
        .says_line("1 passed, 0 failed, 0 skipped, 1 script test");
    fails_with(project.write("manifests/a.manifest", "exit 1\n"), "command");
    project.write("manifests/a.manifest", "hang\n").write("bootproof.toml", "delegated_timeout = 1\n");
    assert!(fails_with(&project, "command").contains("timed out"));
}

#[test]
fn a_recipe_that_calls_bootproof_fails_and_does_not_wait_for_itself() {
    let project = proof(&format!("bootproof run\n\t{LAUNCH}"), "kernel ok\nexit 0\n", SAYS_OK);
    assert!(fails_with(&project, "image-build").contains("calls bootproof on the same project"));
}

#[test]
fn stalls_are_retried_and_every_attempt_is_kept() {
    let project = proof(LAUNCH, "", &format!("{SAYS_OK}timeout 1\n"));
    wrap_qemu(&project, &format!("[ $boots -gt 5 ] || exec sleep 600\n{PRINT_OK}"));
    assert_eq!(run(&project, &[], 3)["test-a"]["verdict"], "stalled");
    assert_eq!(boots(&project), 3);
    let result = &run(&project, &[], 0)["test-a"];
    assert_eq!(result["verdict"], "flaky");
    let logs: BTreeSet<_> =
        result["attempts"].as_array().unwrap().iter().map(|a| a["kernel_log"].as_str()).collect();
    assert_eq!(logs.len(), 3);
}

#[test]
fn a_failure_is_retried_only_on_request_and_then_counts_as_flaky() {
    let project = passing();
    wrap_qemu(&project, &format!("[ $boots -gt 4 ] || exit 3\n{PRINT_OK}"));
    run(&project, &[], 1);
    run(&project, &["--retries", "1"], 1);
    assert_eq!(run(&project, &["--retries", "5"], 0)["test-a"]["verdict"], "flaky");
    assert_eq!(boots(&project), 5);
    assert_eq!(run(&project, &[], 0)["test-a"]["reused"], false);
}

#[test]
fn repeat_fails_on_any_failure() {
    let project = passing();
    wrap_qemu(&project, &format!("[ $boots != 5 ] || exit 3\n{PRINT_OK}"));
    run(&project, &["--repeat", "3"], 0);
    run(&project, &["--repeat", "3"], 1);
    assert_eq!(boots(&project), 6);
}

#[test]
fn timeouts_scale() {
    let project =
        proof(&format!("timeout 0.2 {LAUNCH}"), "kernel start\nsleep 700\nkernel ok\nexit 0\n", SAYS_OK);
    assert_ne!(project.bootproof(&["run"]).status, 0);
    project.bootproof(&["run", "--timeout-scale", "300"]).passes();
    project.bootproof(&["run", "--timeout-scale", "0"]).exits(2);
}

#[test]
fn a_launcher_runs_each_boot_and_the_probes_are_asked_there() {
    let project = proof(
        &format!("{LAUNCH} -m $(shell echo $${{NODE_MEMORY:-32}})M"),
        "memory\nexit 0\n",
        "exit-status 1\nrequire kernel text '[mem] 48 MiB'\n",
    );
    project.write_script(
        "bin/node",
        "#!/bin/sh\necho queued; cd /; NODE_MEMORY=$1; export NODE_MEMORY; shift; \"$@\"\n",
    );
    project.bootproof(&["run", "--launcher", "node 48", "--evidence", "record"]).passes();
    project.bootproof(&["evidence", "verify", "record"]).passes();
    project.bootproof(&["run", "--launcher", "node 64"]).exits(1);
    project.bootproof(&["run", "--launcher", "node 48"]).passes();
    project.bootproof(&["run", "--launcher", "true"]).exits(1).says("the launcher ended before the boot did");
    project.bootproof(&["run", "--launcher", "sh -c 'echo no nodes; exit 9'"]).exits(1).says("no nodes");
    project.bootproof(&["run", "--launcher", "no-such-launcher"]).exits(1).says("no-such-launcher");
}

#[test]
fn a_folder_with_awkward_characters_works() {
    let project = proof(
        "disk=$$(mktemp); truncate -s 1M $$disk; log=$$(mktemp); \
         $(BOOT) -cdrom $< -drive file=$$disk,format=raw -serial file:$$log",
        "disk\nexit 0\n",
        "exit-status 1\nrequire kernel text 'boots=1'\n",
    );
    let folder = "it's a $(dir), é: \"x\"";
    project.tool("sh", &["-c", "mkdir .new && mv * .new && mv .new \"$0\"", folder]).passes();
    project.bootproof(&["-C", folder, "run"]).passes();
    project.bootproof(&["-C", folder, "ninja"]).passes();
    project.tool("ninja", &["-C", folder]).passes();
}

#[test]
fn no_more_proofs_boot_at_once_than_jobs() {
    let project = Project::with_guest(&format!("test-a test-b test-c test-d: build/a.iso\n\t{LAUNCH}\n"));
    for name in ["a", "b", "c", "d"] {
        guest(&project, name, "", "exit-status 1\n");
    }
    let take_a_slot = "for slot in 1 2 3; do mkdir $notes/$slot && break; done 2>/dev/null";
    wrap_qemu(
        &project,
        &format!("{take_a_slot}; sleep 0.5; rmdir $notes/$slot; [ $slot = 3 ] && exit 9; exit 1"),
    );
    project.bootproof(&["run", "-j2"]).passes().says_line("4 passed, 0 failed, 0 skipped");
}
