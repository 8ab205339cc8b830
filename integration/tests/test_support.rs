//! The tests' own gates: the comparison of whole outputs, and `#[needs]`.

use needs::needs;

use crate::support::{Host, Project, REPOSITORY, expect};

#[test]
fn a_whole_output_holds_the_status_and_both_streams_without_times_or_scratch_paths() {
    let script =
        "echo \"PASS    0.12s  a (1.5 s of 10 s), version 7.2 sets $PWD/log\"; printf bad >&2; exit 3";
    Project::empty().tool("sh", &["-c", script]).is(expect![[r#"
        status 3
        PASS <time>  a (<time> of 10 s), version 7.2 sets <temp>/log
        --- stderr
        bad"#]]);
}

#[test]
fn outputs_that_differ_in_any_part_are_told_apart() {
    let scripts = ["echo a", "echo a; exit 1", "echo a >&2", "echo a; echo >&2", "echo 'a '", "printf a"];
    let wholes = scripts.map(|script| Project::empty().tool("sh", &["-c", script]).whole());
    assert_eq!(std::collections::BTreeSet::from(wholes).len(), scripts.len());
}

/// A test that loops over [`Host::each`] takes the kinds that there are, so this one tells when a kind is missing.
#[needs(namespaces)]
#[test]
fn both_kinds_of_host_are_tested() {
    assert_eq!(Vec::from_iter(Host::each()), [Host::Native, Host::NoNamespaces]);
}

#[test]
fn a_test_that_lacks_something_is_ignored_and_fails_in_ci() {
    let project = Project::empty();
    project.write(
        "sample.rs",
        "#[needs::needs(sh, \"test -e met\")] #[test] fn met() {}\n\
         #[needs::needs(sh, no_such_program)] #[test] fn unmet() {}\n",
    );
    let source = format!("{REPOSITORY}/integration/needs/lib.rs");
    let compile = "--edition=2024 --crate-type=proc-macro --crate-name=needs --extern=proc_macro";
    project.write("met", "").tool("sh", &["-c", &format!("rustc {compile} \"$0\""), &source]).passes();
    let compile = "rustc --edition=2024 --test --extern=needs=libneeds.so sample.rs";
    let verdicts = |before: &str| {
        project
            .tool("sh", &["-c", &format!("{before} && ./sample --test-threads=1 | grep ' [.][.][.] '")])
            .whole()
    };
    assert_eq!(
        verdicts(&format!("env -u CI {compile}")),
        "status 0\ntest met ... ok\ntest unmet ... ignored, needs no_such_program\n"
    );
    assert_eq!(verdicts(&format!("CI=true {compile}")), "status 0\ntest met ... ok\ntest unmet ... FAILED\n");
    assert_eq!(verdicts("rm met"), "status 0\ntest met ... FAILED\ntest unmet ... FAILED\n");
}
