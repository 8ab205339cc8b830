//! `bootproof ninja`, and the manifest under the real Ninja.

use crate::run::{LAUNCH, SAYS_OK, boots, guest, passing, proof, wrap_qemu};
use crate::support::{Output, Project};

const MEMORY: &str = "exit-status 1\nrequire kernel text '[mem] 48 MiB'\n";

#[test]
fn plain_ninja_runs_every_proof_and_names_a_failure() {
    let project = Project::suite(8);
    project.bootproof(&["ninja"]).passes();
    let commands = project.tool("ninja", &["-t", "commands"]).passes().stdout;
    assert_eq!(commands.matches(" edge boot ").count(), 10, "eight proofs and two delegated targets");
    project.tool("ninja", &["-j4"]).passes();
    project.edit("manifests/submake-006.manifest", "F_GETFL=2", "F_GETFL=\u{1b}[31m");
    let output = project.tool("ninja", &["-k0"]).exits(1).says("test-submake-006 failed").says("F_GETFL=2");
    assert_eq!(output.never_says("\u{1b}").stdout.matches("FAILED:").count(), 1);
}

#[test]
fn the_manifest_parses_holds_no_recipe_and_is_the_same_each_time() {
    let project = Project::suite(8);
    project.bootproof(&["ninja"]).passes();
    let text = project.read("build.ninja");
    let statements: Result<Vec<_>, _> = ninja_build_syntax::parse(text.as_bytes()).collect();
    let is_edge = |statement: &&_| matches!(statement, ninja_build_syntax::Statement::Build(_));
    let edges = statements.unwrap().iter().filter(is_edge).count();
    assert_eq!(edges, project.tool("ninja", &["-t", "targets", "all"]).passes().stdout.lines().count());
    assert!(!text.contains("qemu-system") && !text.contains("mktemp"));
    project.bootproof(&["ninja"]).passes();
    assert_eq!(project.read("build.ninja"), text);
}

#[test]
fn one_target_builds_only_what_it_needs() {
    let project = Project::suite(3);
    project.bootproof(&["ninja"]).passes();
    project.tool("ninja", &["test-net-001"]).passes();
    assert!(project.path("build/net-001.iso").exists() && !project.path("build/plain-000.iso").exists());
}

#[test]
fn a_manifest_of_someone_elses_is_never_overwritten() {
    let project = passing();
    project.write("build.ninja", "rule mine\n").bootproof(&["ninja"]).exits(2).says("-o FILE");
    assert_eq!(project.read("build.ninja"), "rule mine\n");
    project.bootproof(&["ninja", "-o", "out/proofs.ninja"]).passes();
    project.tool("ninja", &["-f", "out/proofs.ninja"]).passes();
    project.tool("ninja", &["-C", "out", "-f", "proofs.ninja"]).passes().says("ASSERT test-a");
}

#[test]
fn the_manifest_regenerates_and_keeps_its_variables() {
    let project = proof(&format!("{LAUNCH} -m $(MEMORY)\n\t@true"), "memory\nexit 0\n", MEMORY);
    let odd = "ODD=it's   $$(touch hacked); a|b";
    project
        .edit("Makefile", "test-a:", "MEMORY = 32M\ntest-a:")
        .bootproof(&["ninja", "MEMORY=48M", odd])
        .passes();
    project.tool("ninja", &[]).passes();
    guest(&project, "b", "memory\nexit 0\n", MEMORY);
    let rules = "test-a: build/a.iso\nodd:\n\t@printenv ODD >$@\ntest-b: build/b.iso odd\ntest-a test-b:";
    project.edit("Makefile", "test-a: build/a.iso", rules);
    project.tool("ninja", &[]).passes().says("ASSERT test-b");
    assert_eq!(project.read("odd"), "it's   $(touch hacked); a|b\n");
    std::fs::remove_dir_all(project.path(".bootproof")).unwrap();
    project.tool("ninja", &[]).passes();
}

#[test]
fn the_environment_of_ninja_counts_as_it_would_under_make() {
    let project = proof(&format!("{LAUNCH} -m $(MEMORY)\nMEMORY ?= 32M"), "memory\nexit 0\n", MEMORY);
    project.bootproof(&["ninja"]).passes();
    Output::of(project.command("ninja", &[]).env("MEMORY", "48M")).passes();
    project.tool("ninja", &[]).exits(1);
}

#[test]
fn plain_ninja_reuses_boots_and_sees_an_edited_marker() {
    let project = passing();
    wrap_qemu(&project, "");
    project.bootproof(&["ninja"]).passes();
    project.tool("ninja", &[]).passes();
    project.edit("proofs/test-a.markers", "'ok'", "'absent'").tool("ninja", &[]).exits(1).says("absent");
    assert_eq!(boots(&project), 1);
}

#[test]
fn plain_ninja_enforces_pins() {
    let project = passing();
    project.bootproof(&["ninja"]).passes();
    project.write("bootproof.toml", "[pins.make]\nversion = \"0.1\"\n");
    // Newer Ninjas pass the edge's own status on.
    assert_ne!(project.tool("ninja", &[]).says("0.1").never_says("BOOT").status, 0);
    project.bootproof(&["run"]).says("0.1").never_says("PASS");
}

#[test]
fn nothing_to_run_is_a_failure() {
    Project::new("run:\n\tqemu-system-x86_64 -kernel k\n")
        .bootproof(&["ninja"])
        .exits(1)
        .says("no-assertion");
}

const COST: &str = "kernel AXIOM VERIFIER COST prog_id=1 insns=10 states=10 cycles=0 wcet=20\nexit 0\n";

#[test]
fn benchmarks_run_only_on_request_are_never_reused_and_are_gated() {
    let project = Project::with_guest(&format!("bench-cost: build/cost.iso\n\t{LAUNCH} || true\n"));
    wrap_qemu(project.write("manifests/cost.manifest", COST), "");
    project.bootproof(&["ninja"]).passes();
    project.tool("ninja", &[]).exits(1).says("no proof to run").never_says("BENCH");
    project.tool("ninja", &["bench"]).passes();
    project.tool("ninja", &["bench"]).passes();
    assert_eq!(boots(&project), 2);
    project
        .edit("manifests/cost.manifest", "states=10", "states=99")
        .tool("ninja", &["bench"])
        .exits(1)
        .says("99");
}

#[test]
fn benchmarks_have_nothing_beside_them() {
    let project = Project::with_guest(&format!(
        "test-a test-b test-c: build/a.iso\n\t{LAUNCH}\nbench-cost: build/cost.iso\n\t{LAUNCH} -name alone || true\n\
         test-twice: build/a.iso\n\t$(BOOT) -cdrom $<; test $$? = 1\n\t$(BOOT) -cdrom $<; test $$? = 1\n"
    ));
    for name in ["a", "b", "c"] {
        guest(&project, name, "kernel ok\nexit 0\n", SAYS_OK);
    }
    let script = "case $* in *alone) kind=alone;; *) kind=other;; esac\n\
                  echo +$kind >>$notes/order; sleep 0.3; echo -$kind >>$notes/order";
    wrap_qemu(project.write("manifests/cost.manifest", COST), script);
    project.bootproof(&["ninja"]).passes();
    project.tool("ninja", &["-j8", "all", "bench"]).passes();
    let order = project.noted("order");
    assert_eq!(order.matches("+alone\n-alone\n").count(), 1, "{order}");
    for (at, _) in order.match_indices("+alone") {
        assert_eq!(order[..at].matches('+').count(), order[..at].matches('-').count(), "{order}");
    }
}

#[test]
fn a_test_named_all_does_not_take_the_goal_of_every_test() {
    let project = Project::empty();
    project.write("bootproof.toml", "[targets.all]\ncommand = 'true'\n[targets.bad]\ncommand = 'false'\n");
    project.bootproof(&["ninja"]).passes();
    project.tool("ninja", &["all"]).exits(1).says("bad failed");
}
