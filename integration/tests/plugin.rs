//! `bootproof init`, and the make targets, the shim and the hook that come with it.

use crate::support::{Output, Project, REPOSITORY, expect};

const MAKEFILE: &str = "\
first:
\t@echo the default goal
test-boot:
\ttimeout 5 qemu-system-x86_64 -m $(MEMORY) -kernel kernel -serial file:log
\tgrep -q ready log
";

const INCLUDE: &str = "include $(firstword $(wildcard $(addsuffix bootproof.mk,$(dir $(MAKEFILE_LIST)) ./)))";

const TARGETS: [(&str, &str); 6] = [
    ("proof-registry-refresh", "refresh"),
    ("proof-registry-check", "check"),
    ("proof-ninja", "ninja"),
    ("proof-run", "run"),
    ("proof-marker-mutation-check", "mutate"),
    ("proof-bench", "bench"),
];

fn initialised(makefile: &str) -> Project {
    let project = Project::new(makefile);
    project.bootproof(&["init"]).passes();
    project
}

/// The arguments with which make calls bootproof.
fn calls(project: &Project, arguments: &[&str]) -> Vec<String> {
    project.write_script("record", "#!/bin/sh\nprintf '%s\\n' \"$@\" > called\n");
    project.tool("make", &[&["BOOTPROOF=./record"], arguments].concat()).passes();
    project.read("called").lines().map(String::from).collect()
}

#[test]
fn a_second_init_changes_nothing() {
    let project = initialised(MAKEFILE);
    project.bootproof(&["init"]).passes().is(expect![[r#"
        status 0
        next: `make proof-registry-refresh`, then `make proof-run`
    "#]]);
    assert_eq!(project.read("Makefile"), format!("{MAKEFILE}\n{INCLUDE}\n"));
    assert_eq!(project.read(".gitignore"), ".bootproof/\n/build.ninja\n");
}

#[test]
fn init_adds_to_files_as_people_save_them() {
    let project = Project::new("\u{feff}A = 1\r\nall: ; @echo made$(B)\r\nB = -it");
    project.write(".gitignore", "\u{feff}/.bootproof\r\n*.o");
    project.bootproof(&["init"]).passes();
    project.bootproof(&["init"]).passes();
    assert!(project.read("Makefile").ends_with(&format!("B = -it\r\n\r\n{INCLUDE}\r\n")));
    assert_eq!(project.read(".gitignore"), "\u{feff}/.bootproof\r\n*.o\r\n/build.ninja\r\n");
    project.tool("make", &[]).passes().is(expect![[r#"
        status 0
        made-it
    "#]]);
    assert_eq!(calls(&project, &["proof-run"])[0], "run");
}

#[test]
fn an_open_continuation_does_not_swallow_the_include() {
    assert_eq!(calls(&initialised("FILES = a \\\n"), &["proof-run"])[0], "run");
}

#[test]
fn the_include_works_from_another_folder() {
    let project =
        Project::new(&format!("-include $(dir $(lastword $(MAKEFILE_LIST)))mk/more.mk\n{MAKEFILE}"));
    project.write("mk/more.mk", "").write("build/Makefile", "include ../Makefile\n");
    project.bootproof(&["init"]).passes();
    for (arguments, makefile) in [(&["-f", "../Makefile"][..], "../Makefile"), (&[], "Makefile")] {
        let make =
            |goal| project.tool("make", &[&["-sC", "build", "BOOTPROOF=echo", goal], arguments].concat());
        assert_eq!(make("first").passes().text(), "the default goal\n");
        assert_eq!(make("proof-run").passes().text(), format!("run -f {makefile}\n"));
    }
}

#[test]
fn a_makefile_in_another_folder_finds_the_plugin() {
    let project = Project::empty();
    project.write("mk/kernel.mk", MAKEFILE).bootproof(&["init", "-f", "mk/kernel.mk"]).passes();
    assert_eq!(calls(&project, &["-f", "mk/kernel.mk", "proof-run"]), ["run", "-f", "mk/kernel.mk"]);
}

#[test]
fn a_plain_include_is_kept_and_its_limit_is_named() {
    let makefile = format!("{MAKEFILE}include bootproof.mk\n");
    let project = Project::new(&makefile);
    project.bootproof(&["init"]).passes().is(expect![[r#"
        status 0
        wrote bootproof.mk
        wrote tools/qemu-marker-proof.sh
        added .bootproof/ and /build.ninja to .gitignore
        next: `make proof-registry-refresh`, then `make proof-run`
        --- stderr
        note: `include bootproof.mk` fails when make runs in another folder; this does not:
          include $(firstword $(wildcard $(addsuffix bootproof.mk,$(dir $(MAKEFILE_LIST)) ./)))
    "#]]);
    project.bootproof(&["init"]).passes().is(expect![[r#"
        status 0
        next: `make proof-registry-refresh`, then `make proof-run`
        --- stderr
        note: `include bootproof.mk` fails when make runs in another folder; this does not:
          include $(firstword $(wildcard $(addsuffix bootproof.mk,$(dir $(MAKEFILE_LIST)) ./)))
    "#]]);
    assert_eq!(project.read("Makefile"), makefile);
    assert_eq!(calls(&project, &["proof-run"])[0], "run");
}

#[test]
fn a_target_of_the_user_is_not_overridden() {
    for rule in [
        "proof-run: ; @echo mine",
        "other proof-run:: ; @echo mine",
        "NAME = run\nproof-$(NAME): ; @echo mine",
        "ifdef CI_ONLY\nproof-run: ; @echo mine\nendif",
    ] {
        let project = Project::new(&format!("{MAKEFILE}# proof-ninja: not a rule\ninclude own.mk\n"));
        project.write("own.mk", format!("{rule}\n"));
        project.bootproof(&["init"]).passes().is(expect![[r#"
            status 0
            wrote bootproof.mk
            wrote tools/qemu-marker-proof.sh
            added `include bootproof.mk` to Makefile
            kept your own `proof-run` target; run `bootproof run` for bootproof's
            added .bootproof/ and /build.ninja to .gitignore
            next: `make proof-registry-refresh`, then `bootproof run`
        "#]]);
        assert_eq!(project.tool("make", &["proof-run", "CI_ONLY=1"]).passes().text(), "mine\n", "{rule}");
        for (target, command) in TARGETS.into_iter().filter(|(target, _)| *target != "proof-run") {
            assert_eq!(calls(&project, &[target])[0], command);
        }
        project.tool("make", &["proof-registry-refresh", "proof-registry-check"]).passes().is(expect![[r#"
            status 0
            proof-registry.toml: 1 proof, 0 skipped
            registry: proof-registry.toml matches the Makefile (1 proof, 0 skipped)
            launch: 1 holds, 0 not attempted, 0 violated
        "#]]);
    }
}

#[test]
fn init_runs_nothing_of_the_project() {
    let project = Project::new("include $(shell touch ran; echo own.mk)\nproof-run: ; @echo mine\n");
    project.bootproof(&["init"]).passes().is(expect![[r#"
        status 0
        wrote bootproof.mk
        wrote tools/qemu-marker-proof.sh
        added `include bootproof.mk` to Makefile
        kept your own `proof-run` target; run `bootproof run` for bootproof's
        added .bootproof/ and /build.ninja to .gitignore
        next: `make proof-registry-refresh`, then `bootproof run`
    "#]]);
    assert!(!project.path("ran").exists());
}

#[test]
fn init_keeps_a_differing_file_unless_forced() {
    let project = Project::new(MAKEFILE);
    project.write("tools/qemu-marker-proof.sh", "mine\n");
    project.bootproof(&["init"]).passes().is(expect![[r#"
        status 0
        wrote bootproof.mk
        added `include bootproof.mk` to Makefile
        added .bootproof/ and /build.ninja to .gitignore
        next: `make proof-registry-refresh`, then `make proof-run`
        --- stderr
        warning: kept your tools/qemu-marker-proof.sh, which differs from this version's; `--force` replaces it
    "#]]);
    assert_eq!(project.read("tools/qemu-marker-proof.sh"), "mine\n");
    project.bootproof(&["init", "--force"]).passes();
    project.tool("sh", &["-c", "tools/qemu-marker-proof.sh"]).exits(2).is(expect![[r#"
        status 2
        --- stderr
        usage: tools/qemu-marker-proof.sh assert KERNEL_LOG TERMINAL_LOG STATUS
    "#]]);
}

#[test]
fn init_without_a_makefile_writes_nothing() {
    let project = Project::empty();
    project.bootproof(&["init"]).exits(2).is(expect![[r#"
        status 2
        --- stderr
        error: there is no Makefile in <temp>
        help: name the folder with -C DIR, or the file with -f FILE
    "#]]);
    project.bootproof(&["init", "-f", "absent.mk"]).exits(2).is(expect![[r#"
        status 2
        --- stderr
        error: cannot read absent.mk: No such file or directory (os error 2)
    "#]]);
    assert_eq!(std::fs::read_dir(project.root()).unwrap().count(), 0);
}

#[test]
fn the_plugin_changes_neither_the_default_goal_nor_the_registry() {
    let project = Project::new(MAKEFILE);
    project.bootproof(&["refresh"]).passes();
    let registry = project.read("proof-registry.toml");
    project.bootproof(&["init"]).passes();
    for makefile in [project.read("Makefile"), format!("include bootproof.mk\n{MAKEFILE}")] {
        project.write("Makefile", makefile);
        project.tool("make", &[]).passes().is(expect![[r#"
            status 0
            the default goal
        "#]]);
        project.tool("make", &["proof-registry-refresh", "MEMORY=1G"]).passes();
        assert_eq!(project.read("proof-registry.toml"), registry);
    }
}

#[test]
fn each_target_calls_its_command_and_a_dry_run_calls_none() {
    let project = initialised(".RECIPEPREFIX = >\n%:\n> @echo remade $@ >> remade\nMakefile: ;\n");
    for (target, _) in TARGETS {
        project.tool("make", &["-n", "BOOTPROOF=false", target]).passes();
    }
    for (target, command) in TARGETS {
        assert_eq!(calls(&project, &[target]), [command, "-f", "Makefile"]);
    }
    assert!(!project.path("remade").exists());
}

#[test]
fn variables_and_the_makefile_are_passed_on_unchanged() {
    let project = Project::empty();
    project.write("other.mk", "override FLAGS += -g\n");
    project.bootproof(&["init", "-f", "other.mk"]).passes();
    let variables = ["EMPTY=", "FLAGS=-O2  -x", "TEXT=it's \"a\"\t\\s\\ \\\\ $$HOME $(FLAGS); `false` é, #"];
    let called =
        calls(&project, &[&["-f", "other.mk", "proof-run", "BOOTPROOF_FLAGS=-j4"], &variables[..]].concat());
    let (command, passed) = called.split_at(4);
    assert_eq!(command, ["run", "-f", "other.mk", "-j4"]);
    let mut passed = passed.to_vec();
    passed.sort();
    assert_eq!(passed, variables);
}

#[test]
fn a_stale_registry_fails_the_make_target() {
    let project = initialised(MAKEFILE);
    project.tool("make", &["-j2", "proof-registry-refresh"]).passes();
    project.tool("make", &["-j2", "proof-registry-check", "MEMORY=1G"]).passes().is(expect![[r#"
        status 0
        registry: proof-registry.toml matches the Makefile (1 proof, 0 skipped)
        launch: 1 holds, 0 not attempted, 0 violated
    "#]]);
    project.edit("Makefile", "timeout 5", "timeout 6");
    project.tool("make", &["proof-registry-check"]).exits(2).is(expect![[r#"
        status 2
        registry: proof-registry.toml is stale (- registry, + Makefile)
          [proofs.test-boot]
        -   timeout = 5
        +   timeout = 6
        help: run `bootproof refresh -f Makefile` and commit the result
        violated: test-boot: the timeout is 6 s for make, 5 s in the registry
        launch: 0 holds, 0 not attempted, 1 violated
        --- stderr
        make: *** [bootproof.mk:41: proof-registry-check] Error 1
    "#]]);
}

#[test]
fn the_shim_judges_by_the_markers_named_after_its_link() {
    let project = initialised(MAKEFILE);
    project.tool("ln", &["-s", "qemu-marker-proof.sh", "tools/qemu-a b.sh"]).passes();
    project.write("tools/proofs/qemu-a b.markers", "exit-status 1\nrequire kernel text 'ready'\n");
    project.write("good", "ready\n").write("bad", "panic\n").write("empty", "");
    let shim = |log, status| project.tool("sh", &["tools/qemu-a b.sh", "assert", log, "empty", status]);
    shim("good", "1").passes();
    shim("bad", "1").exits(1).is(expect![[r#"
        status 1
        tools/proofs/qemu-a b.markers: failed, 1 of 2 assertions hold
        --- stderr
        tools/proofs/qemu-a b.markers:2: require kernel text 'ready'
          no line matches
    "#]]);
    shim("good", "0").exits(1);
    shim("empty", "124").exits(3);
}

fn git(project: &Project, arguments: &[&str]) -> Output {
    let identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=no"];
    project.tool("git", &[&identity, &["-c", "core.hooksPath=hooks"][..], arguments].concat())
}

fn template(name: &str) -> String {
    std::fs::read_to_string(format!("{REPOSITORY}/integration/ci/{name}")).unwrap()
}

fn commit_with_the_hook(project: &Project) {
    git(project, &["init"]).passes();
    project.write_script("hooks/pre-commit", &template("pre-commit")).bootproof(&["refresh"]).passes();
    git(project, &["add", "."]).passes();
    git(project, &["commit", "-m", "Start"]).passes();
}

#[test]
fn the_hook_judges_what_is_staged() {
    let project = initialised(MAKEFILE);
    commit_with_the_hook(&project);

    project.edit("Makefile", "timeout 5", "timeout 6").bootproof(&["refresh"]).passes();
    git(&project, &["add", "Makefile"]).passes();
    git(&project, &["commit", "-m", "Forget the registry"]).exits(1).is(expect![[r#"
        status 1
        --- stderr
        registry: proof-registry.toml is stale (- registry, + Makefile)
          [proofs.test-boot]
        -   timeout = 5
        +   timeout = 6
        help: run `bootproof refresh` and commit the result
        violated: test-boot: the timeout is 6 s for make, 5 s in the registry
        launch: 0 holds, 0 not attempted, 1 violated
    "#]]);
    git(&project, &["commit", "-am", "Remember it"]).passes();
}

#[test]
fn the_hook_reads_submodules_whose_names_git_quotes() {
    let project = Project::new("include bibliothèque/rules.mk\n");
    for submodule in ["bibliothèque", "a \"b\""] {
        project.write(&format!("{submodule}/rules.mk"), MAKEFILE);
        for step in [&["init"][..], &["add", "."], &["commit", "-m", "Start"]] {
            git(&project, &[&["-C", submodule], step].concat()).passes();
        }
    }
    commit_with_the_hook(&project);
    project.edit("bibliothèque/rules.mk", "timeout 5", "timeout 6");
    git(&project, &["commit", "--allow-empty", "-m", "Stale"]).exits(1).is(expect![[r#"
        status 1
        --- stderr
        registry: proof-registry.toml is stale (- registry, + Makefile)
          [proofs.test-boot]
        -   timeout = 5
        +   timeout = 6
        help: run `bootproof refresh` and commit the result
        violated: test-boot: the timeout is 6 s for make, 5 s in the registry
        launch: 0 holds, 0 not attempted, 1 violated
    "#]]);
}

/// Runs the script of a named step of the GitHub workflow, in the shell that GitHub gives `shell: bash`.
fn workflow_step(project: &Project, name: &str) -> Output {
    let workflow = template("github-actions.yml");
    assert!(workflow.contains("\ndefaults:\n  run:\n    shell: bash\n") && !workflow.contains("vars."));
    let step = workflow.split_once(&format!("name: {name}\n")).unwrap().1.split_once("run: |\n").unwrap().1;
    let script: Vec<&str> = step.lines().map_while(|line| line.strip_prefix("          ")).collect();
    let mut bash =
        project.command("bash", &["--noprofile", "--norc", "-eo", "pipefail", "-c", &script.join("\n")]);
    bash.envs([("GITHUB_ACTIONS", "true"), ("GITHUB_STEP_SUMMARY", "summary.md"), ("SHARD", "1/1")]);
    Output::of(bash.env("RUNNER_TEMP", project.root()).env("BOOTPROOF_GIT", ""))
}

#[test]
fn the_workflow_fails_with_the_run_and_sums_it_up_as_plain_text() {
    let project = crate::evidence::three_proofs();
    project.write("manifests/b.manifest", "kernel ready\nkernel panic ``` <img src=x>\nexit 0\n");
    workflow_step(&project, "Run the proofs").exits(1).says("::error ");
    workflow_step(&project, "Write the job summary").passes();
    let summary = project.read("summary.md");
    for expected in ["test-b", "panic ``` <img src=x>", "2 passed, 1 failed"] {
        assert!(summary.contains(expected), "{summary}");
    }
    assert!(
        summary.lines().all(|line| line.starts_with("    ")) && !summary.contains("::error"),
        "{summary}"
    );
}

#[test]
fn a_workflow_that_is_not_filled_in_says_what_it_lacks() {
    workflow_step(&Project::empty(), "Install bootproof").exits(1).masking("line \\d+: ", "").is(expect![[
        r#"
            status 1
            --- stderr
            bash: BOOTPROOF_GIT: set it in the workflow
        "#
    ]]);
}
