//! For every cause of failure, each report gives the same headline and the same line of a log.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::{BOOTPROOF, Output, Project, REPOSITORY, expect};

/// It runs its `-kernel` as a shell script, whose output is the serial port's.
pub const SHELL_QEMU: &str = r#"#!/bin/sh
command=$*
while [ $# -gt 0 ]; do
  case $1 in
    --version | -version) echo 'QEMU emulator version 7.2.0'; exit ;;
    -kernel) kernel=$2 ;;
  esac
  shift
done
[ -r "$kernel" ] || { echo "qemu-system-sh: $command: could not open the kernel" >&2; exit 1; }
. "./$kernel"
"#;

const MAKEFILE: &str = "\
BOOT = qemu-system-sh -display none -serial stdio
test-markers test-case test-stall test-killed test-unexpected-pass:
\t@$(BOOT) -kernel $@.sh
test-qemu-error:
\t@qemu-system-x86_64 -accel tcg -display none -serial stdio -device absent
test-log-cap:
\t@./flood.sh
test-harness:
\t@timeout 120 $(BOOT) -kernel good.sh > log; ./judge.sh assert log /dev/null $$?
test-command:
\t@./suite.sh
test-no-boot:
\t@./skip.sh
test-launch:
\t@qemu-system-absent -display none -serial stdio -kernel good.sh
test-image-build: kernel.bin
\t@$(BOOT) -kernel $<
kernel.bin:
\t@seq 40; echo 'k.c:3:5: error: oops'; seq 40; exit 1
bench-crash:
\t@timeout 2 $(BOOT) -kernel $@.sh
bench-gate:
\t@timeout 120 $(BOOT) -kernel $@.sh
";

const SETTINGS: &str =
    "max_log_bytes = 5000\nstall_retries = 0\n[targets.test-unexpected-pass]\nexpect_failure = \"a bug\"\n";

fn project() -> Project {
    let mut project = Project::new(MAKEFILE);
    project.environment.insert("LC_ALL".into(), "C".into());
    let suite = "#!/bin/sh\nfor kernel in good.sh test-markers.sh good.sh; do\n\
                 qemu-system-sh -serial stdio -kernel $kernel > log\n\
                 grep -q ready log || echo 'FAIL: a suite'\nseq 50\ndone\nexit 1\n";
    project
        .write("bootproof.toml", SETTINGS)
        .write_script("bin/qemu-system-sh", SHELL_QEMU)
        .write_script("judge.sh", "#!/bin/sh\necho 'FAIL: no heartbeat'\nexit 1\n")
        .write_script("skip.sh", "#!/bin/sh\nqemu-system-sh --version > /dev/null\necho 'skipping: no KVM'\n")
        .write_script("flood.sh", "#!/bin/sh\nqemu-system-sh -kernel good.sh > log\nseq 5000\n")
        .write_script("suite.sh", suite);
    for (name, script) in [
        ("good", "echo ready"),
        ("test-markers", "echo booting; echo 'PANIC: no memory'; echo halting"),
        ("test-case", "echo ready; echo 1..3; echo ok 1 a; echo not ok 2 b; echo ok 3 c"),
        ("test-stall", "exec sleep 120"),
        ("test-killed", "echo booting; kill -SEGV $$"),
        ("test-unexpected-pass", "echo ready"),
        ("bench-crash", "echo measuring; exec sleep 120"),
        ("bench-gate", "echo AXIOM VERIFIER COST prog_id=1 insns=10 states=999 cycles=10 wcet=10"),
    ] {
        project.write(&format!("{name}.sh"), script);
    }
    let ready = "exit-status 0\nrequire kernel text 'ready'\n";
    for name in ["qemu-error", "killed", "unexpected-pass", "launch", "image-build"] {
        project.write(&format!("proofs/test-{name}.markers"), ready);
    }
    for (name, more) in
        [("markers", "forbid kernel text 'PANIC'"), ("case", "cases kernel tap"), ("stall", "timeout 1")]
    {
        project.write(&format!("proofs/test-{name}.markers"), format!("{ready}{more}\n"));
    }
    project
}

/// A failure's headline, and the line that it points at.
type Account = (String, Option<String>);

fn account<'a>(headline: &str, lines: impl Iterator<Item = &'a str>) -> Account {
    (
        headline.to_owned(),
        lines.filter_map(|line| line.trim_start().strip_prefix("see ")).last().map(Into::into),
    )
}

fn on_the_terminal(text: &str, target: &str) -> Account {
    let mut blocks = text
        .split("\n\n")
        .filter_map(|block| block.split_once(' ')?.1.strip_prefix(target)?.strip_prefix(": "));
    let mut lines = blocks.next().unwrap_or_else(|| panic!("no {target} in {text}")).lines();
    account(lines.next().unwrap(), lines)
}

fn in_an_annotation(text: &str, target: &str) -> Account {
    let message = text.lines().find_map(|line| Some(line.split_once(&format!("title={target} failed::"))?.1));
    let mut lines = message.unwrap().split("%0A");
    account(lines.next().unwrap(), lines)
}

fn in_junit(xml: &str, target: &str, cause: &str) -> Account {
    let document = roxmltree::Document::parse(xml).unwrap();
    let case = document.descendants().find(|node| node.attribute("name") == Some(target)).unwrap();
    let failure = case.children().find(|node| node.has_tag_name("failure")).unwrap();
    assert_eq!(failure.attribute("type"), Some(cause));
    account(failure.attribute("message").unwrap(), failure.text().unwrap_or_default().lines())
}

/// The text is that of the line which the page holds and opens at.
fn on_the_page(html: &str, target: &str) -> Account {
    let data = html.split_once("id=\"run\">").unwrap().1.split_once("</script>").unwrap().0;
    let data: Value = serde_json::from_str(data).unwrap();
    let find = |list: &Value, key: &str, wanted: &Value| {
        list.as_array()?.iter().find(|item| item[key] == *wanted).cloned()
    };
    let result = find(&data["results"], "target", &target.into()).unwrap();
    let output =
        result["deciding"].as_u64().map_or(&result["build"], |index| &result["attempts"][index as usize]);
    let line = find(&output["logs"], "name", &output["focus"]["log"]).map(|log| {
        let line =
            log["lines"].as_array().unwrap().iter().find(|line| line[0] == output["focus"]["line"]).unwrap();
        format!("{}, line {}: {}", log["name"].as_str().unwrap(), line[0], line[1].as_str().unwrap())
    });
    (result["headline"].as_str().unwrap().into(), line)
}

/// Each failure as `CAUSE TARGET: HEADLINE`, and its line below that.
fn agreed_failures(project: &Project, arguments: &[&str]) -> Vec<String> {
    let arguments = [arguments, &["--json", "--junit", "junit.xml", "--html", "page.html"]].concat();
    let output = Output::of(project.command(BOOTPROOF, &arguments).env("GITHUB_ACTIONS", "true")).exits(1);
    let json = output.json();
    let agreed = json["results"].as_array().unwrap().iter().map(|result| {
        let text =
            |pointer: &str| result.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned();
        let (target, cause) = (text("/target"), text("/failure/cause"));
        let line = result["failure"]["log_line"]["number"].as_u64().map(|number| {
            let quoted = text("/failure/log_line/text");
            let log = project.read(&text("/failure/log_line/file"));
            assert_eq!(log.lines().nth(number as usize - 1), Some(&*quoted));
            format!("{}, line {number}: {quoted}", text("/failure/log_line/log"))
        });
        let expected = (text("/failure/headline"), line);
        let others = [
            on_the_terminal(&output.stderr, &target),
            in_an_annotation(&output.stderr, &target),
            in_junit(&project.read("junit.xml"), &target, &cause),
            on_the_page(&project.read("page.html"), &target),
        ];
        assert_eq!(others, [(); 4].map(|()| expected.clone()), "{target}");
        format!("{cause} {target}: {}\n    {}\n", expected.0, expected.1.as_deref().unwrap_or("no line"))
    });
    agreed.collect()
}

#[test]
fn every_report_gives_one_headline_and_one_line_for_each_cause() {
    let project = project();
    let mut failures = agreed_failures(&project, &["run", "-j2"]);
    failures.extend(agreed_failures(&project, &["bench"]));
    project
        .write("test-case.sh", "echo booting; exec sleep 120")
        .write("proofs/test-case.markers", "exit-status 0\n");
    failures.extend(agreed_failures(&project, &["run", "-j2", "--fail-fast", "test-case", "test-markers"]));
    expect![[r#"
        markers test-case: the case b failed (`cases kernel tap` failed)
            kernel log, line 4: not ok 2 b
        command test-command: the test said `FAIL: a suite` (make exited with status 2)
            output, line 51: FAIL: a suite
        harness test-harness: the test said `FAIL: no heartbeat` (./judge.sh or its recipe failed: make exited with status 2)
            output, line 1: FAIL: no heartbeat
        image-build test-image-build: the build failed: k.c:3:5: error: oops (make exited with status 2)
            build log, line 41: k.c:3:5: error: oops
        killed test-killed: QEMU was killed by SIGSEGV
            kernel log, line 1: booting
        launch test-launch: cannot find the program `qemu-system-absent`
            no line
        log-cap test-log-cap: output.log grew past the cap of 5000 bytes (`max_log_bytes`)
            output, line 1222: 12
        markers test-markers: the guest printed `PANIC: no memory` (2 of 3 assertions failed)
            kernel log, line 2: PANIC: no memory
        no-boot test-no-boot: it passed, but no machine was started
            output, line 1: skipping: no KVM
        qemu-error test-qemu-error: QEMU did not start the machine: qemu-system-x86_64: -device absent: 'absent' is not a valid device model name
            stderr, line 1: qemu-system-x86_64: -device absent: 'absent' is not a valid device model name
        stall test-stall: it timed out before the guest showed a sign of life
            no line
        unexpected-pass test-unexpected-pass: it passed, but is expected to fail: a bug
            no line
        crash bench-crash: the guest hung until its timeout
            kernel log, line 1: measuring
        gate bench-gate: states: unlabelled n=10 prog_id=1 has 999 states, over (0 + 1) * 10 = 10
            no line
        unfinished test-case: the run stopped at the first failure, before it was judged
            no line
        markers test-markers: the guest printed `PANIC: no memory` (2 of 3 assertions failed)
            kernel log, line 2: PANIC: no memory
    "#]].assert_eq(&failures.concat());

    let manual = std::fs::read_to_string(format!("{REPOSITORY}/docs/failures.md")).unwrap();
    let table = manual.split_once("| Cause |").unwrap().1.split("\n\n").next().unwrap();
    let documented = table
        .lines()
        .filter_map(|row| row.split('|').nth(1))
        .flat_map(|cell| cell.split('`').skip(1).step_by(2));
    let shown = failures.iter().filter_map(|failure| failure.split(' ').next());
    assert_eq!(BTreeSet::from_iter(shown), BTreeSet::from_iter(documented));
}
