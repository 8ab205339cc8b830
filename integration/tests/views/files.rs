//! What a test writes can be had afterwards, and is published only where that is meant.

use super::project;
use crate::run::run;
use crate::support::{Host, Project, expect};

const WRITER: &str = "\
test-a: FLAVOUR = own
test-a: image
\t@printf '%s\\n' \"$$SIGNING_KEY\" | tee key key.txt key.json > env.log
\t@umask 077; echo hidden > private.log
\techo counters > kernel.gcda; touch -d 2020-01-01 kernel.gcda; echo fine > suite.log; echo '<testsuite/>' | tr / ' ' > results.xml; echo 'int x;' > made.c
\t$(call prove,image,-hda disk)
image:
\techo ok $(FLAVOUR) > $@
";

fn writer(host: Host) -> Project {
    let mut project = project(host, WRITER);
    project.environment.insert("SIGNING_KEY".into(), "CANARY0123".into());
    project.write("disk", "");
    project
}

fn names(project: &Project, folder: &str) -> String {
    let found = project.tool("find", &[folder, "-type", "f", "-printf", "%f\n"]).passes().stdout;
    Vec::from_iter(std::collections::BTreeSet::from_iter(found.lines())).join(" ")
}

fn exports(project: &Project) -> Vec<String> {
    let result = run(project, &["--evidence", ".bootproof/proof"], 0)["test-a"].clone();
    project.tool("grep", &["-r", "CANARY", ".bootproof/proof"]).exits(1);
    let name =
        |path: &serde_json::Value| path.as_str().unwrap().rsplit(['/', '.']).nth(1).unwrap().to_owned();
    result["exports"].as_array().unwrap().iter().map(name).collect()
}

#[test]
fn all_but_products_and_disks_is_kept_and_only_logs_and_reports_are_published() {
    for project in Host::each().map(writer) {
        assert_eq!(exports(&project), ["results", "serial", "suite", "output"]);
        assert_eq!(
            names(&project, ".bootproof/files/test-a"),
            "env.log kernel.gcda key key.json key.txt private.log results.xml serial.log suite.log"
        );
    }
}

#[test]
fn keep_publishes_the_files_that_it_names() {
    let project = writer(Host::Native);
    project.write("bootproof.toml", "[targets.test-a]\nkeep = ['*.gcda']\n");
    assert_eq!(exports(&project), ["kernel", "results", "serial", "suite", "output"]);
    project.write("bootproof.toml", "[targets.test-a]\nkeep = ['[']\n").bootproof(&["run"]).is(expect![[
        r#"
        status 2
        --- stderr
        error: error parsing glob '[': unclosed character class; missing ']'
         --> bootproof.toml:2:8
          |
        2 | keep = ['[']
          |        ^
          |
    "#
    ]]);
}

#[test]
fn the_files_are_those_of_the_last_run() {
    let project = project(Host::Native, "test-a:\n\ttouch $(NAME)\n\t$(call prove,kernel)\n");
    for name in ["first", "second"] {
        run(&project, &[&format!("NAME={name}")], 0);
    }
    assert_eq!(names(&project, ".bootproof/files"), "second serial.log");
}
