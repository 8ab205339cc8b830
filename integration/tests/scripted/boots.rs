//! Every boot is recorded, however it is started and wherever its serial port leads.

use needs::needs;

use super::{boots, hello, scripted};
use crate::run::run;
use crate::support::{Host, Project};

/// On each kind of host the script passes, and has one boot, which prints `hello` and ends with this status.
#[track_caller]
fn records(script: &str, status: u64) {
    for host in Host::each() {
        let project = scripted(host, script);
        let result = &run(&project, &[], 0)["test-a"];
        assert_eq!(boots(&project, result), [hello(status)], "{host:?}: {result:#}");
        assert_eq!((&result["kind"], &result["boots"][0]["started"]), (&"delegated".into(), &true.into()));
    }
}

#[test]
fn on_stdio() {
    records("$boot -serial stdio | grep -x hello", 33);
}

#[test]
fn in_a_file_that_the_script_removes() {
    records("log=$(mktemp); $boot -serial file:$log || grep -x hello $log; rm $log", 33);
}

#[test]
fn from_python() {
    records(
        "python3 -c 'import subprocess, sys\nboot = subprocess.run(sys.argv[1:], capture_output=True)\n\
         assert (boot.returncode, boot.stdout, boot.stderr) == (33, b\"hello\\n\", b\"\"), boot' $boot -serial stdio",
        33,
    );
}

#[test]
fn on_a_terminal_of_the_scripts() {
    for host in Host::each() {
        let project = scripted(host, "script -qec \"$boot -serial stdio\" /dev/null </dev/null | grep hello");
        assert_eq!(boots(&project, &run(&project, &[], 0)["test-a"]), [hello(33)], "{host:?}");
    }
}

#[test]
fn on_a_pty_of_qemus() {
    records(
        "mkfifo keys; $idle -S -monitor stdio -serial pty <keys >said 2>&1 & exec 3>keys\n\
         await grep -q /dev/pts said; exec 4<\"$(grep -o '/dev/pts/[0-9]*' said)\"\n\
         # QEMU looks for a reader once a second, and drops what it prints before.\n\
         sleep 1.5; echo cont >&3; head -n 1 <&4 | grep hello; echo quit >&3; wait $!",
        0,
    );
}

#[test]
fn on_a_socket() {
    records(
        "$boot -serial unix:port,server=on & await test -S port\n\
         await python3 -c 'import socket\nport = socket.socket(socket.AF_UNIX)\nport.connect(\"port\")\n\
         print(port.makefile().read())' >heard\nwait $! || grep -x hello heard",
        33,
    );
}

#[test]
fn in_the_background_and_ended_by_kill() {
    records(
        "$idle -serial file:log & await grep -qx hello log; sleep 0.1; kill -KILL $!; wait $! || test $? = 137",
        137,
    );
}

#[test]
fn as_a_daemon() {
    records(
        "$idle -serial file:log -daemonize -pidfile $PWD/pid; await grep -qx hello log; sleep 0.1\n\
         kill $(cat pid); await test ! -e pid; sleep 0.1",
        0,
    );
}

#[test]
fn one_that_the_script_leaves_running() {
    for host in Host::each() {
        let project = scripted(host, "$idle -serial file:log >/dev/null 2>&1 & await grep -qx hello log");
        let recorded = boots(&project, &run(&project, &[], 0)["test-a"]);
        assert!(matches!(&recorded[..], [(_, log)] if log.starts_with("hello")), "{host:?}: {recorded:?}");
        crate::support::nothing_is_left(&project);
    }
}

#[test]
fn by_its_path_and_with_no_environment() {
    let real = which::which("qemu-system-x86_64").unwrap();
    let folder = real.parent().unwrap().display();
    for launch in
        [format!("{folder}/$boot"), format!("env -i {folder}/$boot"), format!("env -i PATH={folder} $boot")]
    {
        for host in Host::each() {
            let project = scripted(host, &format!("{launch} -serial stdio | grep -x hello"));
            let result = &run(&project, &[], 0)["test-a"];
            let recorded = boots(&project, result);
            let is_admitted = recorded.is_empty() && result["warnings"].to_string().contains("out of sight");
            assert!(
                recorded == [hello(33)] || (is_admitted && !host.has_namespaces()),
                "{launch}: {result:#}"
            );
        }
    }
}

/// Prints a line by semihosting, and exits with status 0.
const SEMIHOSTED: &str = "\
.option norvc
.macro host number, argument
  li a0, \\number
  la a1, \\argument
  .balign 16
  slli x0, x0, 0x1f
  ebreak
  srai x0, x0, 7
.endm
.globl _start
_start:
  host 4, text
  host 0x18, ending
.data
ending: .dword 0x20026, 0
text: .string \"hello\\n\"
";

#[test]
fn by_semihosting_in_a_script_and_in_a_proof() {
    let launch = "qemu-system-riscv64 -M virt -accel tcg -bios none -nographic -semihosting -kernel guest";
    let build = "riscv64-unknown-elf-as -mno-relax guest.S -o guest.o\n\
                 riscv64-unknown-elf-ld -Ttext=0x80000000 guest.o -o guest";
    for host in Host::each() {
        let project = scripted(host, &format!("{launch} 2>&1 | grep -x hello"));
        project.write("guest.S", SEMIHOSTED).tool("sh", &["-ec", build]).passes();
        assert_eq!(boots(&project, &run(&project, &[], 0)["test-a"]), [hello(0)], "{host:?}");
        project.write("Makefile", format!("test-a:\n\t{launch}\n"));
        run(project.write("proofs/test-a.markers", "exit-status 0\nrequire kernel line 'hello'\n"), &[], 0);
        run(project.edit("proofs/test-a.markers", "require kernel", "forbid either"), &[], 1);
    }
}

#[test]
fn probes_are_no_boots_and_a_bad_option_on_purpose_is_no_failure() {
    let script = "qemu-system-x86_64 --version; qemu-system-x86_64 -machine help; qemu-system-x86_64 -device help\n\
                  if $boot -device absent; then exit 1; fi\n$boot -serial stdio | grep -x hello";
    for host in Host::each() {
        let project = scripted(host, script);
        let result = &run(&project, &[], 0)["test-a"];
        assert_eq!(boots(&project, result).last(), Some(&hello(33)));
        let started = Vec::from_iter(result["boots"].as_array().unwrap().iter().map(|boot| &boot["started"]));
        assert_eq!(started, [true], "{result:#}");
    }
}

#[test]
fn a_script_that_passes_without_a_machine_fails() {
    for script in [
        "command -v qemu-system-absent || exit 0\nqemu-system-absent",
        "qemu-system-x86_64 --version",
        "$boot -device absent || true",
        "$boot -kernel absent 2>/dev/null || true",
    ] {
        for host in Host::each() {
            // Without namespaces, a QEMU that anyone on the host starts meanwhile could be this test's.
            let result = &scripted(host, script).bootproof(&["run", "--json"]).json()["results"][0];
            let is_in_doubt = result["warnings"][0] == "no boot was seen, but one may have been out of sight";
            let is_isolated = host.has_namespaces();
            assert!(
                result["attempts"][0]["fault"]["cause"] == "no-boot" || (is_in_doubt && !is_isolated),
                "{result:#}"
            );
        }
    }
}

#[test]
fn a_test_that_does_not_name_qemu_is_a_host_test() {
    for host in Host::each() {
        let project = Project::new("test:\n\ttest -e fine\n").on(host);
        run(&project, &[], 1);
        let result = &run(project.write("fine", ""), &[], 0)["test"];
        assert_eq!(result["notes"][0], "a host test: it does not name QEMU, and booted nothing");
    }
}

const STRACE: &str = "strace -f -e trace=none -o /dev/null";

#[needs("strace -o /dev/null true")]
#[test]
fn a_boot_that_cannot_be_traced_is_still_recorded() {
    records(&format!("{STRACE} $boot -serial stdio >log || test $? = 33; grep -x hello log"), 33);
}

#[needs(namespaces, "strace -o /dev/null true")]
#[test]
fn a_run_that_is_itself_traced_still_records_its_boots() {
    let project = scripted(Host::Native, "$boot -serial stdio | grep -x hello");
    let report = project.tool("sh", &["-c", &format!("{STRACE} bootproof run --json")]).passes().json();
    assert_eq!(boots(&project, &report["results"][0]), [hello(33)]);
}
