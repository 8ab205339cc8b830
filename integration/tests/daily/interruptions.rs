//! An interrupted run still reports, and no report can be read as a pass.

use std::fs::File;
use std::os::unix::process::{CommandExt, ExitStatusExt};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use super::{IDLES, PASSES, each, kernel, steady};
use crate::support::{Output, eventually, nothing_is_left, pid_of};

const CAUSE: &str = "the run was interrupted before it was judged";

/// `send` gets the run's process, which leads a group of its own.
fn interrupt(signal: Signal, send: fn(Pid, Signal) -> nix::Result<()>) {
    let project = kernel(&[("quick", PASSES), ("slow", IDLES)]);
    let mut command =
        project.bootproof_command(&["run", "-j2", "--json", "--junit", "junit.xml", "--html", "page.html"]);
    let file = |name| File::create(project.path(name)).unwrap();
    let mut run = command.process_group(0).stdout(file(".json")).stderr(file(".screen")).spawn().unwrap();
    let log = || project.bootproof(&["log", "test-slow"]);
    let is_waiting = || log().stdout == "booting\nwaiting for the disk\n";
    eventually(60, || (project.read(".screen").contains("PASS") && is_waiting()).then_some(()));
    send(pid_of(&run), signal).unwrap();
    assert_eq!(run.wait().unwrap().signal(), Some(signal as i32));
    nothing_is_left(&project);

    let screen = Output { status: 1, stdout: String::new(), stderr: project.read(".screen") };
    assert_eq!(steady(&screen), include_str!("screens/interrupted.txt"));
    assert!(is_waiting());
    log().says_line("test-slow did not finish; this is what it had printed");

    let json = Output { stdout: project.read(".json"), ..screen };
    assert_eq!((&json.json()["passed"], &json.json()["exit"]), (&false.into(), &1.into()));
    assert_eq!(Vec::from_iter(each(&json, "/verdict").into_values()), ["passed", "failed"]);
    assert_eq!(each(&json, "/failure/cause")["test-slow"], "unfinished");

    let junit = project.read("junit.xml");
    let junit = roxmltree::Document::parse(&junit).unwrap();
    assert_eq!(junit.root_element().attribute("failures"), Some("1"));
    let failure = junit.descendants().find(|node| node.has_tag_name("failure")).unwrap();
    assert_eq!(failure.parent().unwrap().attribute("name"), Some("test-slow"));
    assert_eq!(failure.attribute("message"), Some(CAUSE));

    let page = project.read("page.html");
    assert!(page.trim_end().ends_with("</html>") && page.contains(CAUSE), "{page}");
    let title = page.split_once("<title>").unwrap().1.split_once("</title>").unwrap().0;
    assert!(title.starts_with("Failed: "), "{title}");
    project.bootproof(&["evidence", "verify", ".bootproof/evidence/latest"]).exits(1);
}

#[test]
fn by_ctrl_c() {
    interrupt(Signal::SIGINT, killpg);
}

#[test]
fn by_term() {
    interrupt(Signal::SIGTERM, kill);
}
