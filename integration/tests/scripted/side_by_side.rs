//! Scripts that would collide under `make -j`.

use needs::needs;

use super::{boots, hello, scripted};
use crate::run::run;
use crate::support::{Host, Project};

/// `test-a` and `test-b` run the script, with their letter in `$1`.
fn two(host: Host, script: &str) -> Project {
    let project = scripted(host, script);
    project.write("Makefile", "test-a:\n\t./test.sh a\ntest-b:\n\t./test.sh b\n");
    project
}

#[needs(namespaces)]
#[test]
fn they_share_a_port_a_file_and_tmp() {
    let unused = tempfile::NamedTempFile::new_in("/tmp").unwrap().path().to_owned();
    let project = two(
        Host::Native,
        &format!(
            "echo $1 >mine; echo $1 >{0}; $idle -gdb tcp:127.0.0.1:1234 -serial file:log &\n\
             await grep -qx hello log; touch $notes/$1; await test -e $notes/a -a -e $notes/b; sleep 0.1\n\
             [ $(cat mine)$(cat {0}) = $1$1 ]; kill $!; wait $!",
            unused.display()
        ),
    );
    let results = run(&project, &["-j2"], 0);
    for name in ["test-a", "test-b"] {
        assert_eq!(boots(&project, &results[name]), [hello(0)]);
    }
    assert!(!project.path("mine").exists() && !unused.exists());
}

/// `pgrep` shows what `pkill` would end, so a broken view cannot cost this machine a process.
#[needs(namespaces)]
#[test]
fn the_name_of_qemu_finds_only_the_tests_own() {
    let script = "$idle -serial file:log & await grep -qx hello log\n\
                  touch $notes/$1; await test -e $notes/a -a -e $notes/b; sleep 0.1\n\
                  [ \"$(pgrep qemu-system)\" = $! ]\n\
                  if [ $1 = a ]; then kill -KILL $!; wait $! || touch $notes/killed\n\
                  else await test -e $notes/killed; kill $!; wait $!; fi";
    let project = two(Host::Native, script);
    let results = run(&project, &["-j2"], 0);
    assert_eq!(boots(&project, &results["test-a"]), [hello(137)]);
    assert_eq!(boots(&project, &results["test-b"]), [hello(0)]);
}

#[test]
fn without_namespaces_they_take_turns() {
    let script = "mkdir $notes/busy; $boot -serial stdio | grep -x hello; sleep 0.3; rmdir $notes/busy";
    run(&two(Host::NoNamespaces, script), &["-j2"], 0);
}

#[test]
fn without_namespaces_plain_proofs_still_boot_at_once() {
    let recipe = "timeout 60 qemu-system-x86_64 -kernel $@ -serial file:log\n\tgrep -qx $@ log";
    let project = Project::new(&format!("test-a test-b:\n\t{recipe}\n")).on(Host::NoNamespaces);
    let meet = "echo $2 >log; touch $notes/$2\n\
                until [ -e $notes/test-a ] && [ -e $notes/test-b ]; do sleep 0.02; done; exit";
    crate::run::wrap_qemu(&project, meet);
    project.bootproof(&["run", "-j2"]).passes().says_line("2 passed, 0 failed, 0 skipped");
}
