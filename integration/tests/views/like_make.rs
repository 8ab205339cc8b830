//! A view passes what make passes, or else the test runs outside it.

use std::io::Write;
use std::os::unix::net::UnixListener;

use needs::needs;

use super::{elsewhere, notes, passes_as_under_make, project};
use crate::run::run;
use crate::support::{EXIT_DEVICE, Host, IDLE_MACHINE, Project};

const FELL_BACK: &str =
    "ran alone on the host, because it failed three times in its view, and passed three times outside";

fn after(line: &str) -> Project {
    project(Host::Native, &format!("test-a:\n\t{line}\n\t$(call prove,kernel)\n"))
}

#[needs(fakeroot)]
#[test]
fn fakeroot_works_in_a_users_view() {
    let project = after("fakeroot sh -c 'touch init && chown 0:0 init'").for_a_user();
    assert_eq!(notes(&passes_as_under_make(&project, "test-a")), [""; 0]);
}

#[needs(namespaces)]
#[test]
fn a_user_who_asks_for_the_owner_of_roots_files_gets_the_true_answer() {
    let project = after("test $$(stat -c %u /etc/passwd) = 0").for_a_user();
    assert_eq!(notes(&passes_as_under_make(&project, "test-a")), [FELL_BACK]);
}

#[test]
fn a_user_can_rename_a_folder() {
    let project = after("perl -e 'rename \"old\", \"new\" or die'").for_a_user();
    passes_as_under_make(project.write("old/file", ""), "test-a");
    assert!(project.path("old/file").exists());
}

#[test]
fn a_write_shows_under_both_names_of_a_file() {
    for host in Host::each() {
        for (text, status) in [("ok", 0), ("PANIC", 1)] {
            let project = project(host, &format!("test-a:\n\techo {text} > second\n\t$(call prove,first)\n"));
            project
                .write("first", if status == 0 { "PANIC\n" } else { "ok\n" })
                .tool("ln", &["first", "second"])
                .passes();
            run(&project, &[], status);
        }
    }
}

#[needs(socat)]
#[test]
fn a_socket_that_listens_in_tmp_or_in_the_project_is_the_real_one() {
    for host in Host::each() {
        let folder = tempfile::tempdir_in("/tmp").unwrap();
        let outside = folder.path().join("service");
        let ask = |socket: &str| format!("\tsocat -u UNIX-CONNECT:{socket} - | grep -q hello\n");
        let rules =
            format!("test-a:\n{}{}\t$(call prove,kernel)\n", ask(outside.to_str().unwrap()), ask("inside"));
        let project = project(host, &rules);
        for listener in [outside, project.path("inside")].map(|path| UnixListener::bind(path).unwrap()) {
            std::thread::spawn(move || {
                listener.incoming().for_each(|client| _ = client.unwrap().write_all(b"hello\n"))
            });
        }
        assert!(!notes(&run(&project, &[], 0)["test-a"]).contains(&FELL_BACK), "{host:?}");
    }
}

#[needs(namespaces)]
#[test]
fn guests_can_share_a_multicast_group() {
    let network = "-netdev socket,id=n,mcast=230.0.0.1:1234 -device e1000,netdev=n,romfile=";
    let boot = format!(
        "{IDLE_MACHINE} {EXIT_DEVICE} {network} -drive file=disk,format=raw,snapshot=on -serial file:$n.log"
    );
    let project = Project::new("test-a:\n\t./pair\n");
    project.write_script(
        "pair",
        &format!("#!/bin/sh\nfor n in 1 2; do {boot} & done; wait\ngrep ok 1.log && grep ok 2.log\n"),
    );
    assert_eq!(notes(&run(project.write_disk("disk", "ok"), &[], 0)["test-a"]), [""; 0]);
}

#[needs("[ $(uname -m) = x86_64 ] && [ -e /proc/sys/abi/vsyscall32 ]")]
#[test]
fn a_wrapper_may_run_a_32_bit_program() {
    let project = Project::new(
        "QEMU = ./wrap\ntest-a:\n\ttimeout 9 $(QEMU) -kernel kernel -serial file:log; grep -q ok log\n",
    );
    project
        .mock_qemu()
        .write("kernel", "ok\n")
        .write_script("wrap", "#!/bin/sh\n./sign || exit\nexec qemu-system-x86_64 \"$@\"\n");
    project.write("sign.s", ".globl _start\n_start: mov $1, %eax; xor %ebx, %ebx; int $0x80\n");
    project.tool("cc", &["-m32", "-nostdlib", "-static", "sign.s", "-o", "sign"]).passes();
    assert_eq!(
        notes(&passes_as_under_make(&project, "test-a")),
        ["never reused: one of its calls could not be read"]
    );
}

#[needs(namespaces)]
#[test]
fn a_test_that_needs_a_process_or_a_port_of_the_hosts_runs_outside_its_view() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let call = format!("bash -c ': <> /dev/tcp/127.0.0.1/{}'", server.local_addr().unwrap().port());
    for line in
        [format!("grep -qF {} /proc/{}/cmdline", std::env::args().next().unwrap(), std::process::id()), call]
    {
        assert_eq!(notes(&passes_as_under_make(&after(&line), "test-a")), [FELL_BACK], "{line}");
    }
}

#[test]
fn a_flaky_test_does_not_turn_green_outside_its_view() {
    // Each gives the numbers of the runs that fail.
    for failing in ["1", "1|3|5|7", "1|4|7", "1|2"] {
        for host in Host::each() {
            let project = project(host, "test-a:\n\t./flaky\n\t$(call prove,kernel)\n");
            let runs = format!("{}/runs", project.notes());
            let script =
                format!("#!/bin/sh\necho >> {runs}\ncase $(wc -l < {runs}) in {failing}) exit 1; esac\n");
            run(project.write_script("flaky", &script), &[], 1);
        }
    }
}

#[test]
fn a_failure_that_the_guests_log_explains_boots_once() {
    let project = project(Host::Native, "include rules.mk\n");
    project
        .write("rules.mk", format!("test-a:\n\techo >> {}/runs\n\t$(call prove,kernel)\n", project.notes()));
    run(project.write("kernel", "PANIC\n"), &[], 1);
    assert_eq!(project.noted("runs"), "\n");
}

/// It polls its child, and SIGALRM would kill it.
const OTHER_TIMEOUT: &str = r#"#!/usr/bin/env perl
use POSIX 'WNOHANG';
my $ticks = 50 * shift;
my $child = fork;
exec @ARGV or exit 127 unless $child;
while ($ticks-- > 0) {
  exit($? & 127 ? 128 + ($? & 127) : $? >> 8) if waitpid($child, WNOHANG) > 0;
  select undef, undef, undef, 0.02;
}
kill 'TERM', $child;
waitpid $child, 0;
exit 124;
"#;

#[test]
fn an_early_end_gives_the_recipe_the_status_of_its_own_timeout_whichever_that_is() {
    let tools = elsewhere();
    let by_path = tools.path().join("timeout");
    std::fs::write(&by_path, OTHER_TIMEOUT).unwrap();
    for (timeout, check, status) in
        [("timeout 600", "; test $$? = 124", 0), ("timeout 600", "", 1), ("$(TOOLS)/timeout 4", "", 1)]
    {
        let boot =
            format!("{timeout} {IDLE_MACHINE} -drive file=disk,format=raw,snapshot=on -serial file:log");
        let project =
            Project::new(&format!("TOOLS = {}\ntest-a:\n\t{boot}{check}\n", tools.path().display()));
        project.write_script("bin/timeout", OTHER_TIMEOUT).write_disk("disk", "ok");
        project.tool("chmod", &["+x", by_path.to_str().unwrap()]).passes();
        project
            .write("proofs/test-a.markers", "keep-recipe-checks\nrequire kernel text 'ok'\nstop-after 0.1\n");
        for _ in 0..2 - status {
            run(&project, &[], status);
        }
    }
}
