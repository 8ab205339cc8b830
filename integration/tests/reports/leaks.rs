//! A report costs the user no file, and publishes no secret.

use super::causes::SHELL_QEMU;
use crate::support::{Project, expect};

const SECRET: &str = "CANARY0123";

fn project(makefile: &str) -> Project {
    let project =
        Project::new(&format!("BOOT = timeout 120 qemu-system-sh -display none -serial stdio\n{makefile}"));
    project.write_script("bin/qemu-system-sh", SHELL_QEMU).write("kernel", "echo ready\n");
    project
}

#[test]
fn a_report_replaces_only_an_empty_file_or_one_of_its_kind() {
    let project = project("test-a:\n\t@$(BOOT) -kernel kernel > log\n\t@grep -q ready log\n");
    project.write("costs", "AXIOM VERIFIER COST prog_id=1 insns=10 states=10 cycles=10 wcet=10\n");
    project.write("own.html", "<!doctype html>\n<title>My kernel</title>\n").write("own.svg", "<svg></svg>");
    project.tool("ln", &["-s", "Makefile", "link"]).passes();
    let reduce = ["bench", "reduce", "costs"];
    let kinds = [
        (&["run"][..], "--junit", "JUnit report"),
        (&["run"], "--html", "page of bootproof's"),
        (&reduce, "--csv", "table of bootproof's"),
        (&reduce, "--plot", "plot of bootproof's"),
    ];
    let write = |command: &[&str], flag, file: &str| project.bootproof(&[command, &[flag, file]].concat());
    for (command, flag, _) in kinds {
        project.write(&flag[2..], "");
        (0..2).for_each(|_| _ = write(command, flag, &flag[2..]).passes());
    }
    project.tool("rm", &["-r", ".bootproof"]).passes();
    for (command, flag, name) in kinds {
        let files = ["Makefile", "link", "own.html", "own.svg", "junit", "html", "csv", "plot"];
        for file in files.into_iter().filter(|file| *file != &flag[2..]) {
            let before = project.read(file);
            assert_eq!(
                write(command, flag, file).whole(),
                format!(
                    "status 2\n--- stderr\nerror: {flag} would replace {file}, which is no {name}\n\
                     help: name another file, or delete this one first\n"
                )
            );
            assert_eq!(project.read(file), before);
        }
    }
    assert!(!project.path(".bootproof").exists());
}

/// Runs with every report, and has grep look for the secret in all that was published.
fn published(project: &Project, arguments: &[&str], status: i32) -> serde_json::Value {
    let out = Project::empty();
    let place = |flag: &str| format!("--{flag}={}", out.path(flag).display());
    let places = ["evidence", "html", "junit", "cache"].map(place);
    let flags = Vec::from_iter(places.iter().map(String::as_str));
    let output = project.bootproof(&[&["run", "--json", "-v"], arguments, &flags].concat()).exits(status);
    out.write("terminal", output.text());
    for result in output.json()["results"].as_array().unwrap() {
        let target = result["target"].as_str().unwrap();
        for command in ["log", "explain"] {
            out.write(&format!("{command}-{target}"), project.bootproof(&[command, target]).text());
        }
    }
    assert_eq!(out.tool("grep", &["-r", SECRET, "."]).whole(), "status 1\n");
    let verified = out.bootproof(&["evidence", "verify", "evidence"]);
    assert!(verified.stdout.starts_with("evidence: intact record"), "{}", verified.text());
    output.json()
}

const SECRETIVE: &str = r#"
test-silent:
	@$(BOOT) -kernel kernel -object secret,id=s0,data=$$DISK_KEY > log
	@grep -q ready log
test-echoed:
	$(BOOT) -kernel kernel -spice port=1,password='$(DISK_KEY)' > log
	grep -q ready log
test-refused:
	$(BOOT) -kernel absent -object '{"qom-type":"secret","id":"s0","data":"$(DISK_KEY)"}' > log 2>&1
	grep -q ready log
test-script:
	KEY=$(DISK_KEY) ./boot.sh
test-unrelated:
	@./boot.sh
"#;

#[test]
fn no_secret_on_a_command_line_is_published() {
    let mut project = project(SECRETIVE);
    let script = "#!/bin/sh -x\nqemu-system-sh -serial stdio -kernel kernel ${KEY:+-iscsi password=$KEY}\n";
    project.write_script("boot.sh", script);
    let as_variable = published(&project, &[&format!("DISK_KEY={SECRET}"), "MEMORY=64"], 1);
    project.environment.insert("DISK_KEY".into(), SECRET.into());
    let from_environment = published(&project, &[], 1);
    let launches = |json: serde_json::Value| {
        let launch =
            |result: &serde_json::Value| format!("{} {}\n", result["verdict"], result["boots"][0]["argv"]);
        String::from_iter(json["results"].as_array().unwrap().iter().map(launch))
    };
    let shown = launches(as_variable);
    assert_eq!(launches(from_environment), shown);
    expect![[r#"
        "passed" ["qemu-system-sh","-display","none","-serial","stdio","-kernel","kernel","-spice","port=1,password=***"]
        "failed" ["qemu-system-sh","-display","none","-serial","stdio","-kernel","absent","-object","{\"qom-type\":\"secret\",\"id\":\"s0\",\"data\":\"***\"}"]
        "passed" ["qemu-system-sh","-serial","stdio","-kernel","kernel","-iscsi","password=***"]
        "passed" ["qemu-system-sh","-display","none","-serial","stdio","-kernel","kernel","-object","secret,id=s0,data=***"]
        "passed" ["qemu-system-sh","-serial","stdio","-kernel","kernel"]
    "#]].assert_eq(&shown);
}

#[test]
fn only_the_variables_that_held_a_secret_are_withheld() {
    let project = project(SECRETIVE);
    let arguments =
        ["run", "test-refused", &format!("DISK_KEY={SECRET}"), "MEMORY=64", "--evidence", "record"];
    project
        .bootproof(&arguments)
        .exits(1)
        .says_line("  run it again:  bootproof run test-refused 'DISK_KEY=***' 'MEMORY=64'");
    let qualification: serde_json::Value =
        serde_json::from_str(&project.read("record/qualification.json")).unwrap();
    assert_eq!(qualification["overrides"], serde_json::json!({ "DISK_KEY": "***", "MEMORY": "64" }));
}

#[test]
fn markers_still_see_a_secret_that_the_guest_prints() {
    let project = project("test-a:\n\t@$(BOOT) -kernel kernel -object secret,id=s0,data=hunter2\n");
    project
        .write("kernel", "echo key hunter2\n")
        .write("proofs/test-a.markers", "forbid kernel text 'hunter2'\n");
    assert_eq!(
        project.bootproof(&["run", "--json"]).exits(1).json()["results"][0]["failure"]["cause"],
        "markers"
    );
}
