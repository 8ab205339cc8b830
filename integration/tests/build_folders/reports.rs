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
    project.bootproof(&["list"]).is(expect![[""]]);
    project.bootproof(&["explain", "boot"]).is(expect![[""]]);
    project
        .bootproof(&["run", "-j1", "--retries=1", "--junit=junit.xml", "--evidence=evidence"])
        .is(expect![[""]]);
    let text = project.read("junit.xml");
    let junit = roxmltree::Document::parse(&text).unwrap();
    let skipped = junit.descendants().filter(|node| node.has_tag_name("skipped"));
    assert_eq!(
        Vec::from_iter(skipped.map(|node| node.parent().unwrap().attribute("name").unwrap())),
        ["shy", "off"]
    );
    project.bootproof(&["evidence", "verify", "evidence"]).passes();
    project.bootproof(&["run", "shy"]).is(expect![[""]]);
    project.bootproof(&["run", "off"]).is(expect![[""]]);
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
