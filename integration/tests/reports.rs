//! What a real run shows: on a terminal, in a pipe, as JUnit, JSON and annotations.

mod causes;
mod leaks;

use crate::evidence::three_proofs;
use crate::support::{BOOTPROOF, Output, Project, expect};

/// `test-b` fails, on a line that tries to command whatever shows it.
fn hostile() -> Project {
    let project = three_proofs();
    project.write(
        "manifests/b.manifest",
        b"kernel ready\nkernel ::error::panic \x1b[2J \xff ]]> ##[group] 5%\nexit 0\n",
    );
    project
}

#[test]
fn a_pipe_gets_plain_lines_then_the_failures_and_the_counts() {
    let project = hostile();
    project.bootproof(&["run", "-j1"]).is(expect![[r#"
        status 1
        running 3 targets, 1 at a time
        PASS <time>  test-a
        FAIL <time>  test-b
                       the guest printed `::error::panic  � ]]> #\x23[group] 5%` (`forbid kernel text 'panic'` failed)
        PASS <time>  test-c

        FAIL test-b: the guest printed `::error::panic  � ]]> #\x23[group] 5%` (`forbid kernel text 'panic'` failed)
          proofs/test-b.markers:4: forbid kernel text 'panic'
            a forbidden line appears
            in the kernel log:
                  1 | ready
            >     2 | ::error::panic \x1b[2J \xff ]]> #\x23[group] 5%
          the guest's last lines:
            ready
            \x3a:error::panic  � ]]> #\x23[group] 5%
          see kernel log, line 2: ::error::panic  � ]]> #\x23[group] 5%
          show the log:  bootproof log test-b
          run it again:  bootproof run test-b
          debug it:      bootproof debug test-b

        marker files replace these checks of the recipes:
          test-a and 2 more: exit-status 0

        evidence: .bootproof/evidence/<run>
        The run failed: 1 of 3 tests did not pass.
        2 passed, 1 failed, 0 skipped
    "#]]);
    project.bootproof(&["run", "-j1", "test-a"]).is(expect![[r#"
            status 0
            running 1 target, 1 at a time
            PASS           test-a (reused)

            marker files replace these checks of the recipes:
              test-a: exit-status 0

            evidence: .bootproof/evidence/<run>
            The run succeeded: 1 test ran, with no failure.
            1 passed, 0 failed, 0 skipped, 1 reused
        "#]]);
}

#[test]
fn a_terminal_gets_a_bar_and_colour_but_no_escape_from_a_log() {
    let project = hostile();
    let on_terminal = |no_color| {
        let mut command =
            project.command("script", &["-qec", "stty cols 100 rows 40; bootproof run", "/dev/null"]);
        Output::of(command.env("TERM", "xterm").env("NO_COLOR", no_color).env_remove("CLICOLOR"))
    };
    on_terminal("")
        .exits(1)
        .says("] 0/3")
        .says("\x1b[32mPASS")
        .says_line("\u{1b}[1m\u{1b}[31m2 passed, 1 failed, 0 skipped\u{1b}[0m")
        .never_says("\x1b[2J");
    on_terminal("1").exits(1).says("PASS").never_says("\x1b[32m");
}

#[test]
fn junit_and_json_agree_and_stdout_is_json_alone() {
    let project = hostile();
    let output =
        project.bootproof(&["run", "--json", "--junit", "new/junit.xml", "--html", "new/page.html"]).exits(1);
    assert!(output.stderr.lines().any(|line| line.starts_with("2 passed, 1 failed, ")), "{output:?}");
    let json = output.json();
    assert!(json["passed"] == false && json["exit"] == 1 && json["counts"]["failed"] == 1, "{json}");
    let failed = &json["results"][1];
    assert!(failed["target"] == "test-b" && failed["failure"]["cause"] == "markers", "{failed}");
    assert!(project.read(failed["attempts"][0]["kernel_log"].as_str().unwrap()).contains("panic \x1b[2J"));

    let xml = project.read("new/junit.xml");
    let document = roxmltree::Document::parse(&xml).unwrap();
    let totals = ["tests", "failures"].map(|name| document.root_element().attribute(name));
    assert_eq!(totals, [Some("3"), Some("1")]);
    let log = document.descendants().find(|node| node.has_tag_name("system-out")).unwrap();
    assert_eq!(log.parent().unwrap().attribute("name"), Some("test-b"));
    assert!(log.text().unwrap().contains("panic \\x1b[2J \u{fffd} ]]>"), "{xml}");
    assert_eq!(project.read("new/page.html").matches("</script>").count(), 2);
}

#[test]
fn github_gets_one_annotation_on_the_failed_marker() {
    let project = hostile();
    let mut command = project.command(BOOTPROOF, &["run"]);
    let output =
        Output::of(command.env("GITHUB_ACTIONS", "true").env("GITHUB_WORKSPACE", project.root())).exits(1);
    let commands: Vec<&str> =
        output.stdout.lines().filter(|line| line.trim_start().starts_with("::")).collect();
    let [annotation] = commands[..] else { panic!("{output:?}") };
    expect![[r#"::error file=proofs/test-b.markers,line=4,title=test-b failed::the guest printed `::error::panic  � ]]> #\x23[group] 5%25` (`forbid kernel text 'panic'` failed)%0Asee kernel log, line 2: ::error::panic  � ]]> #\x23[group] 5%25%0Aproofs/test-b.markers:4: forbid kernel text 'panic'%0A  a forbidden line appears%0A  in the kernel log:%0A        1 | ready%0A  >     2 | ::error::panic \x1b[2J \xff ]]> #\x23[group] 5%25"#]].assert_eq(annotation);
}

#[test]
fn a_boot_that_was_stopped_early_is_marked_everywhere() {
    let project = three_proofs();
    project.write("manifests/a.manifest", "kernel ready\nhang\n");
    project.edit(
        "proofs/test-a.markers",
        "exit-status 1",
        "outcome qemu-startup-stall-guard.sh\nexit-status 124\nstop-after 0.1",
    );
    let arguments =
        ["run", "test-a", "--json", "--junit", "junit.xml", "--html", "page.html", "--evidence", "record"];
    let output = project
        .bootproof(&arguments)
        .passes()
        .says("test-a (stopped early)")
        .says_line("1 passed, 0 failed, 0 skipped, 1 stopped early");
    assert_eq!(output.json()["results"][0]["stopped_early"], true);
    assert!(project.read("junit.xml").contains("<property name=\"stopped-early\" value=\"true\"/>"));
    assert!(project.read("page.html").contains("\"remarks\":[\"stopped early\"]"));
    project.bootproof(&["evidence", "verify", "record"]).masking("[0-9a-f]{64}", "<digest>").is(expect![[
        r#"
        status 0
        record: intact record of a run that passed: 1 passed, 0 failed, 0 skipped, 1 stopped early
          digest: <digest>
        coverage: partial, 1 of the registry's 3 targets, selected by test-a
        verified: the evidence is intact, and the run passed
    "#
    ]]);
}

#[test]
fn a_bad_report_path_fails_before_anything_is_built() {
    let project = three_proofs();
    for (flag, path, reason) in [
        ("--junit", "Makefile/junit.xml", "cannot write"),
        ("--html", "proofs", "cannot write"),
        ("--html", "record/page.html", "lies in the evidence folder"),
    ] {
        project.bootproof(&["run", "--evidence", "record", flag, path]).exits(2).says(reason);
        assert!(!project.path("build").exists() && !project.path("record").exists());
    }
}
