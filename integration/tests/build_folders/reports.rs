//! What the reports say of a tool's verdicts, and what the settings and markers add to them.

use needs::needs;

use super::{SAYS_HELLO, TOOLS, Tool};
use crate::run::run;
use crate::support::expect;

#[needs(namespaces, ctest, meson)]
#[test]
fn a_failure_is_told_in_the_tests_words_and_not_in_the_tools() {
    for tool in TOOLS {
        let lines =
            tool.test("loud", "boot; echo FAIL: no disk; exit 1", "") + &tool.test("quiet", "false", "");
        let results = run(&tool.configured(&lines), &[], 1);
        let summary = format!("{} says that it failed", tool.setting());
        assert_eq!(
            results["loud"]["failure"]["headline"],
            format!("the test said `FAIL: no disk` ({summary})")
        );
        assert_eq!(results["quiet"]["failure"]["headline"], summary);
    }
}

#[needs(namespaces, ctest)]
#[test]
fn a_skip_is_no_pass_in_any_report() {
    let test = |name, script, more| Tool::Ctest.test(name, script, more);
    let lines = [
        test("boot", SAYS_HELLO, ""),
        test("off", "true", "DISABLED ON"),
        test("shy", "exit 77", "SKIP_RETURN_CODE 77"),
    ];
    let project = Tool::Ctest.configured(&lines.concat());
    project.bootproof(&["list"]).is(expect![[r#"
        status 0
        script     boot  ctest: step 'boot | grep -x hello'
        script     shy   ctest: step 'exit 77'
        skipped    off   disabled: ctest does not run it
        0 proofs, 2 script tests, 1 skipped
        `bootproof explain TARGET` says what would turn a skipped target into a proof.
    "#]]);
    project.bootproof(&["explain", "boot"]).is(expect![[r#"
        status 0
        boot: script test
          why no proof  ctest: step 'boot | grep -x hello'
          remedy        nothing: it runs as it is
          command       ctest --test-dir build -I 0,0,0,1
          judged by     ctest
    "#]]);
    project.bootproof(&["run", "-j1", "--retries=1", "--junit=junit.xml", "--evidence=evidence"]).is(
        expect![[r#"
            status 0
            running 2 targets, 1 at a time
            PASS <time>  boot (script test)
                           1 boot
            SKIP <time>  shy (script test)

            skipped: off (disabled): ctest does not run it
            evidence: evidence
            The run succeeded: 1 test ran, with no failure.
            1 passed, 0 failed, 2 skipped, 2 script tests
        "#]],
    );
    let text = project.read("junit.xml");
    let junit = roxmltree::Document::parse(&text).unwrap();
    let skipped = junit.descendants().filter(|node| node.has_tag_name("skipped"));
    assert_eq!(
        Vec::from_iter(skipped.map(|node| node.parent().unwrap().attribute("name").unwrap())),
        ["shy", "off"]
    );
    project.bootproof(&["evidence", "verify", "evidence"]).passes();
    project.bootproof(&["run", "shy"]).is(expect![[r#"
        status 1
        running 1 target on <processors>
        SKIP <time>  shy (script test)

        nothing is proved: every test of the selection or shard was skipped
        evidence: .bootproof/evidence/<run>
        The run failed: no test ran.
        0 passed, 0 failed, 1 skipped, 1 script test
    "#]]);
    project.bootproof(&["run", "off"]).is(expect![[r#"
        status 1
        --- stderr
        error: nothing to run: `off` selects no proof
          off is skipped (disabled): ctest does not run it; remove its DISABLED property
        help: `bootproof record TARGET` makes a test of a target that only starts the guest, `bootproof explain TARGET` says what else would, and any other goal runs when it is named: `bootproof run GOAL`
    "#]]);
}

#[needs(namespaces, ctest)]
#[test]
fn markers_settings_and_shards_apply_to_a_tools_tests() {
    let lines = Tool::Ctest.test("boot", SAYS_HELLO, "") + &Tool::Ctest.test("sized", "test $SIZE = 1", "");
    let project = Tool::Ctest.configured(&lines);
    project.write("bootproof.toml", "ctest = 'build'\n[targets.sized]\nmatrix = { SIZE = [1, 2] }");
    assert_eq!(
        Vec::from_iter(run(&project, &["--shard=2/2"], 0).as_object().unwrap().keys()),
        ["sized@SIZE-1"]
    );
    run(&project, &["sized@SIZE-2"], 1);
    project.bootproof(&["record", "boot"]).passes();
    run(&project, &["boot"], 0);
    project.write_disk("guest", "hello\nKernel panic");
    assert_eq!(run(&project, &["boot"], 1)["boot"]["failure"]["cause"], "markers");
}

#[needs(ctest)]
#[test]
fn a_test_that_should_fail_does_not_pass_because_qemu_refused_to_start() {
    let project = Tool::Ctest.configured(&Tool::Ctest.test("panics", "cd /; boot", "WILL_FAIL ON"));
    project.tool("ctest", &["--test-dir", "build"]).passes();
    assert_eq!(run(&project, &[], 1)["panics"]["failure"]["cause"], "no-boot");
}
