//! What the host's make and its environment add to a Makefile.

use crate::support::{BOOTPROOF, Output, Project, expect};

const RECIPE: &str = "\ttimeout 9 qemu-system-x86_64 -kernel $(KERNEL) -serial file:log\n\tgrep -q ok log\n";

/// Puts a make on the PATH that only gives this answer.
fn pretend_make_says(project: &Project, answer: &str) {
    project.write_script("bin/make", &format!("#!/bin/sh\necho {answer}\n"));
}

fn registry_where_make_says(project: &Project, answer: &str) -> String {
    pretend_make_says(project, answer);
    project.bootproof(&["refresh"]).passes();
    project.read("proof-registry.toml")
}

#[test]
fn one_registry_serves_every_version_of_make() {
    let project = Project::new(&format!(
        "KERNEL = for-$(MAKE_VERSION)\nifneq ($(filter 4.%,$(MAKE_VERSION)),)\ntest-a:\n{RECIPE}endif\n"
    ));
    project.bootproof(&["refresh"]).passes();
    project.bootproof(&["check"]).passes().is(expect![[r#"
        status 0
        registry: proof-registry.toml matches the Makefile (1 proof, 0 skipped)
        launch: 1 holds, 0 not attempted, 0 violated
    "#]]);
    let registry = project.read("proof-registry.toml");
    assert_eq!(registry_where_make_says(&project, "4.9"), registry);
    project.bootproof(&["launch", "test-a"]).passes().is(expect![[r#"
        status 0
        qemu-system-x86_64 -kernel for-4.9 -serial file:log
    "#]]);
    assert!(!registry_where_make_says(&project, "3.81").contains("test-a"));
}

#[test]
fn wait_is_a_prerequisite_only_where_make_would_miss_it() {
    let project = Project::new(&format!("KERNEL = k\ntest-a: a .WAIT b\n{RECIPE}a b:\n"));
    let new = registry_where_make_says(&project, "oneshell notintermediate");
    assert!(new.contains(r#"prerequisites = ["a", "b"]"#), "{new}");
    assert!(registry_where_make_says(&project, "oneshell").contains(r#"["a", ".WAIT", "b"]"#));
    project.edit("Makefile", "a b:\n", "a b .WAIT:\n");
    assert_eq!(registry_where_make_says(&project, "oneshell"), new);
}

#[test]
fn makefiles_and_gnumakeflags_reach_the_launch_and_not_the_registry() {
    let project = Project::new(&format!("KERNEL ?= usual\ntest-a:\n{RECIPE}"));
    project.write("site.mk", "KERNEL = other\n").bootproof(&["refresh"]).passes();
    for (name, value) in [("MAKEFILES", "site.mk"), ("GNUMAKEFLAGS", "--question KERNEL=other")] {
        let with = |arguments| Output::of(project.command(BOOTPROOF, arguments).env(name, value)).passes();
        with(&["launch", "test-a"]).is(expect![[r#"
            status 0
            qemu-system-x86_64 -kernel other -serial file:log
        "#]]);
        with(&["check"]).is(expect![[r#"
            status 0
            registry: proof-registry.toml matches the Makefile (1 proof, 0 skipped)
            launch: 1 holds, 0 not attempted, 0 violated
        "#]]);
    }
}
