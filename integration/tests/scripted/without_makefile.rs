//! Each command, and the CI templates, in a project that has only commands, ctest or Meson.

use needs::needs;

use super::write_test;
use crate::build_folders::{SAYS_HELLO, TOOLS};
use crate::support::{Project, REPOSITORY, expect};

fn commands() -> Project {
    let project = Project::empty();
    write_test(&project, "test.sh", "$boot -serial stdio | grep -x hello");
    project.write_disk("disk", "hello");
    project.write("bootproof.toml", "targets.a.command = './test.sh'\ntargets.b.command = './test.sh'\n");
    project
}

/// Runs the commands of the GitLab template, which are those of GitHub's too. Each job has a fresh checkout.
fn pipeline_passes(checkout: impl Fn() -> Project) {
    let template = std::fs::read_to_string(format!("{REPOSITORY}/integration/ci/gitlab-ci.yml")).unwrap();
    let template = template.replace("\n      --", " --");
    let steps = template.lines().filter_map(|line| line.strip_prefix("    - "));
    let steps = Vec::from_iter(steps.filter(|step| step.starts_with("bootproof ")));
    let [check, mutate, run, verify] = steps[..] else { panic!("{steps:?}") };
    let (first, last) = (checkout(), checkout());
    first.tool("sh", &["-c", &format!("{check} && {mutate} && bootproof doctor")]).passes();
    for shard in [1, 2] {
        let script =
            format!("shard={shard} CI_NODE_TOTAL=2; {run} && cp -R evidence-* {}", last.root().display());
        checkout().tool("sh", &["-c", &script]).passes();
    }
    last.tool("sh", &["-c", verify]).passes();
}

#[test]
fn the_pipeline_passes_with_commands() {
    pipeline_passes(commands);
}

#[needs(ctest, meson)]
#[test]
fn the_pipeline_passes_with_a_folder_that_the_build_command_configures() {
    for tool in TOOLS {
        pipeline_passes(|| {
            let project = tool.sources(&["a", "b"].map(|name| tool.test(name, SAYS_HELLO, "")).concat());
            let more = format!("build = {:?}\n[targets.a]\nretries = 1\n", tool.configuring("build"));
            project.write("bootproof.toml", project.read("bootproof.toml") + &more);
            project
        });
    }
}

#[test]
fn each_command_says_what_it_had_to_do() {
    let project = commands();
    let outputs =
        ["init", "refresh", "check", "mutate", "list"].map(|command| project.bootproof(&[command]).whole());
    expect![[r#"
        status 0
        added .bootproof/ and /build.ninja to .gitignore
        there is no Makefile to add targets to; next: `bootproof run`
        status 0
        there is no Makefile, so there is no registry to write; `bootproof run` needs none
        status 0
        settings: valid, with 2 script tests
        note: no test is a proof, so there is no launch to compare; `bootproof run` runs the tests
        launch: 0 holds, 0 not attempted, 0 violated
        status 0
        mutate: there is no marker set to check; each test has its own verdict
        status 0
        script     a  a command of the settings: ./test.sh
        script     b  a command of the settings: ./test.sh
        0 proofs, 2 script tests, 0 skipped
    "#]]
    .assert_eq(&outputs.concat());
    project.tool("ls", &["-A"]).is(expect![[r#"
        status 0
        .gitignore
        bootproof.toml
        disk
        test.sh
    "#]]);
    project.bootproof(&["doctor"]).passes().says("qemu-system-x86_64 (named by a)").never_says("make:");
}

#[test]
fn check_and_mutate_still_fail_on_what_is_wrong() {
    let project = commands();
    project.bootproof(&["check", "--min-holds=1"]).is(expect![[r#"
        status 1
        settings: valid, with 2 script tests
        failed: 0 launches hold, and the floor is 1
        launch: 0 holds, 0 not attempted, 0 violated
    "#]]);
    project.write("proofs/c.markers", "require kernel text 'hello'").bootproof(&["mutate"]).is(expect![[
        r#"
        status 1
        --- stderr
        warning: proofs/c.markers: no test uses this marker file
        error: there is no marker set to check
        help: name marker files, or write proofs/TARGET.markers in the project's folder
    "#
    ]]);
    project.write("proofs/a.markers", "require kernel txt 'hello'").bootproof(&["check"]).is(expect![[r#"
        status 2
        --- stderr
        error: unknown match kind `txt`
         --> proofs/a.markers:1:16
          |
        1 | require kernel txt 'hello'
          |                ^
          |
        help: did you mean `text`?
    "#]]);
    project.write("bootproof.toml", project.read("bootproof.toml") + "targets.c.retries = 1");
    project.bootproof(&["check"]).is(expect![[r#"
        status 2
        --- stderr
        error: bootproof.toml:1: [targets."c"] matches no test
        help: did you mean `a`?
    "#]]);
}

#[test]
fn a_registry_whose_makefile_is_gone_does_not_pass_the_check() {
    commands().write("proof-registry.toml", "schema = 1\n").bootproof(&["check"]).is(expect![[r#"
        status 2
        --- stderr
        error: there is no Makefile in <temp>
        help: name the folder with -C DIR, or the file with -f FILE
    "#]]);
}

#[needs(ctest)]
#[test]
fn the_gate_takes_the_marker_files_of_a_folder_that_is_not_configured_yet() {
    let project = TOOLS[0].sources("");
    project.write("bootproof.toml", "ctest = 'build'\nbuild = 'cmake -B build'");
    project.bootproof(&["check"]).is(expect![[r#"
        status 0
        settings: valid; the tests are known only once `build` has configured their folder
        note: no test is a proof, so there is no launch to compare; `bootproof run` runs the tests
        launch: 0 holds, 0 not attempted, 0 violated
    "#]]);
    project
        .write("proofs/a.markers", "require kernel regex '.*'")
        .bootproof(&["mutate"])
        .exits(1)
        .says("1 set");
}
