//! `bootproof debug`, on a real terminal and with a real gdb.

use std::fs::{self, File};
use std::io::Write;
use std::process::{Child, Stdio};

use needs::needs;
use nix::sys::signal::{Signal, kill};

use super::{FAILS, IDLES, PASSES, add_test, boot, kernel, script};
use crate::build_folders::{SAYS_HELLO, TOOLS};
use crate::support::{Host, IDLE_MACHINE, Output, Project, eventually, expect, nothing_is_left, processes};

/// `bootproof debug` on a terminal of its own.
struct Session<'a> {
    project: &'a Project,
    /// Holds the terminal's name, its text, and its modes before and after.
    files: Project,
    terminal: Child,
}

impl<'a> Session<'a> {
    fn start(project: &'a Project) -> Self {
        // QEMU opens gdb's port and takes the terminal only after the announcement.
        Self::until(project, "test-boot", Self::is_raw)
    }

    fn of_a_script(project: &'a Project, arguments: &str) -> Self {
        Self::until(project, arguments, |_| true)
    }

    fn until(project: &'a Project, arguments: &str, is_ready: fn(&Self) -> bool) -> Self {
        let (files, command) = (Project::empty(), project.bootproof_command(&["debug"]));
        let words = [command.get_program()].into_iter().chain(command.get_args());
        let debug = shlex::try_join(words.map(|word| word.to_str().unwrap())).unwrap();
        let line = format!(
            "trap : INT; tty >$FILES/name; stty -g >$FILES/before; {debug} {arguments}; status=$?; \
             stty -g >$FILES/after; exit $status"
        );
        let mut script = project.command("script", &["-qefc", &line, "/dev/null"]);
        script.env("FILES", files.root()).env("SHELL", "/bin/sh").stdin(Stdio::piped());
        let terminal = script.stdout(File::create(files.path("text")).unwrap()).spawn().unwrap();
        let mut session = Self { project, files, terminal };
        eventually(60, || {
            assert_eq!(session.terminal.try_wait().unwrap(), None, "{}", session.files.read("text"));
            (session.shows("The serial port follows") && is_ready(&session)).then_some(())
        });
        session
    }

    fn shows(&self, text: &str) -> bool {
        self.files.read("text").contains(text)
    }

    fn is_raw(&self) -> bool {
        self.files.tool("stty", &["-g", "-F", self.files.read("name").trim()]).stdout
            != self.files.read("before")
    }

    /// Runs the command that was printed, with these further ones.
    fn gdb(&self, commands: &[&str]) -> Output {
        let text = self.files.read("text");
        let mut words = shlex::split(text.lines().find(|line| line.starts_with("  gdb")).unwrap()).unwrap();
        words.extend(commands.iter().flat_map(|command| ["-ex".into(), (*command).into()]));
        Output::of(self.project.command(&words[0], &["-nx", "-batch"]).args(&words[1..]))
    }

    #[track_caller]
    fn ends_cleanly(mut self) {
        let status = eventually(60, || self.terminal.try_wait().unwrap());
        assert!(status.success(), "{}", self.files.read("text"));
        assert_eq!(self.files.read("after"), self.files.read("before"));
        nothing_is_left(self.project);
    }
}

/// `options` are QEMU's.
fn project(text: &str, seconds: &str, options: &str) -> Project {
    let project = kernel(&[]);
    let recipe =
        format!("timeout {seconds} $(BOOT) -initrd boot.txt -serial stdio {options}; test $$? -eq 33");
    add_test(project.write("boot.txt", text), "boot", &recipe);
    project
}

#[test]
fn gdb_stops_at_a_breakpoint_after_the_timeout_and_the_users_disk_is_untouched() {
    let project = project("!scribble\nall done\n", "$(SECONDS)", "-drive file=disk,format=raw");
    project.write("disk", [0; 4096]).edit("Makefile", "qemu-system-x86_64", "qemu-system-i386");
    let under_make = project.copy();
    under_make.tool("make", &["test-boot"]).passes();
    assert_ne!(fs::read(under_make.path("disk")).unwrap(), [0; 4096]);

    let session = Session::start(project.edit("Makefile", "SECONDS = 120", "SECONDS = 0.2"));
    let gdb = session.gdb(&["shell sleep 1.5", "break finish", "continue", "backtrace", "detach"]);
    let frames = Vec::from_iter(gdb.stdout.lines().filter(|line| line.starts_with('#')));
    assert!(frames.len() >= 2, "{}", gdb.text());
    assert!(
        frames[0].contains(" finish () at kernel.c:") && frames[1].contains(" kernel_main ("),
        "{frames:?}"
    );
    eventually(60, || session.shows("all done").then_some(()));
    session.ends_cleanly();
    assert_eq!(fs::read(project.path("disk")).unwrap(), [0; 4096]);
    assert!(!project.path("kernel.elf").exists());
}

#[test]
fn gdb_takes_a_32_bit_kernel_on_a_64_bit_machine_and_a_disk_elsewhere_is_untouched() {
    let elsewhere = Project::empty();
    let disk = elsewhere.write("disk", [0; 4096]).path("disk");
    let project = project("!scribble\n", "120", &format!("-drive file={},format=raw", disk.display()));
    project.tool("make", &["kernel.elf"]).passes();
    let session = Session::start(&project);
    assert!(session.shows(&format!("  gdb {} -ex", project.path("kernel.elf").display())));
    session.gdb(&["break finish", "continue", "kill"]).says("Breakpoint 1, finish () at kernel.c:");
    session.ends_cleanly();
    assert_eq!(fs::read(disk).unwrap(), [0; 4096]);
}

#[test]
fn the_terminal_is_restored_after_ctrl_c_and_after_qemu_is_killed() {
    let project = project(IDLES, "120", "");
    let mut session = Session::start(&project);
    session.terminal.stdin.as_mut().unwrap().write_all(b"\x03").unwrap();
    session.ends_cleanly();

    let session = Session::start(&project);
    session.gdb(&["detach"]).passes();
    eventually(60, || session.shows("waiting for the disk").then_some(()));
    processes(&project, "-gdb tcp:").into_iter().for_each(|qemu| kill(qemu, Signal::SIGKILL).unwrap());
    session.ends_cleanly();
}

#[test]
fn a_target_that_nothing_checks_gets_the_keyboard_and_the_kernel_behind_its_image() {
    let project = kernel(&[]);
    project.write_disk("disk.img", "waiting for the disk");
    add_test(&project, "boot", &format!("{IDLE_MACHINE} -drive file=disk.img,format=raw -serial mon:stdio"));
    let mut session = Session::start(&project);
    assert!(session.shows("/kernel.elf -ex"));
    session.gdb(&["detach"]).passes();
    eventually(60, || session.shows("waiting for the disk").then_some(()));
    session.terminal.stdin.as_mut().unwrap().write_all(b"\x01x").unwrap();
    session.ends_cleanly();
}

#[test]
fn the_keyboard_reaches_the_guest_after_a_scenarios_steps() {
    // It prints `>`, and then answers each byte with the next one in the alphabet.
    let guest =
        b"\xfa\xb0\x3e\xba\xf8\x03\xee\xba\xfd\x03\xec\xa8\x01\x74\xfb\xba\xf8\x03\xec\xfe\xc0\xeb\xec";
    let project = kernel(&[]);
    project.write("disk.img", crate::support::sector(guest));
    project
        .write("proofs/test-boot.markers", "require kernel text '>'\nsend 'HAL'\nthen kernel text 'IBM'\n");
    add_test(&project, "boot", &format!("{IDLE_MACHINE} -drive file=disk.img,format=raw -serial stdio"));
    let mut session = Session::start(&project);
    session.gdb(&["detach"]).passes();
    for (answer, keys) in [("IBM", &b"VMS"[..]), ("WNT", b"\x03")] {
        eventually(60, || session.shows(answer).then_some(()));
        session.terminal.stdin.as_mut().unwrap().write_all(keys).unwrap();
    }
    session.ends_cleanly();
}

#[test]
fn it_says_why_there_is_nothing_to_debug() {
    let project = project(PASSES, "120", "-device absent 2>/dev/null");
    project.bootproof(&["debug", "test-boat"]).exits(2).says("`test-boot`");
    project.bootproof(&["debug", "test-boot"]).exits(1).says("'absent' is not a valid device model name");
    let output = project.write("kernel.c", "#error unfinished\n").bootproof(&["debug", "test-boot"]).exits(1);
    output
        .says_line(
            "error: the build failed: kernel.c:1:2: error: #error unfinished (make exited with status 2)",
        )
        .says_line("  kernel.c:1:2: error: #error unfinished");
}

#[test]
fn it_says_why_there_is_no_such_boot() {
    project(PASSES, "120", "").bootproof(&["debug", "test-boot", "--boot=2"]).is(expect![[r#"
        status 2
        --- stderr
        error: test-boot is a proof, which boots once
        help: leave out --boot
    "#]]);
    script(&[PASSES]).bootproof(&["debug", "test-script", "--boot=2"]).is(expect![[r#"
        status 2
        booting
        all done
        --- stderr
        Running test-script up to its boot 2.
        error: test-script ended after 1 boot, so it has no boot 2
        help: after a run, `bootproof log TARGET` shows each boot with its number
    "#]]);
    script(&[FAILS]).bootproof(&["debug", "test-script", "--boot=2"]).is(expect![[r#"
        status 1
        booting
        --- stderr
        Running test-script up to its boot 2.
        error: test-script ended after 1 boot: the test said `FAIL: 1.txt never finished` (make exited with status 2)
          FAIL: 1.txt never finished
          make: *** [Makefile:13: test-script] Error 1
    "#]]);
}

/// Waits past every time limit, and then finds the guest at its start.
const STEPS: [&str; 4] = ["shell sleep 2", "break finish", "continue", "detach"];

#[test]
fn a_scripts_boot_waits_for_gdb_whatever_would_end_it_and_the_boots_before_it_run_as_usual() {
    let limits =
        ["timeout -s KILL 1 $second", "$second & sleep 1; kill $!; wait", "$second & sleep 1; kill $!"];
    for (host, limit) in Host::each()
        .zip([&limits[..], &limits[..1]])
        .flat_map(|(host, limits)| limits.iter().map(move |limit| (host, limit)))
    {
        let project = kernel(&[]).on(host);
        let qemu = format!("{} -serial stdio", boot().replace("x86_64", "i386"));
        let probe = boot();
        let script = format!(
            "#!/bin/sh\nsecond='{qemu} -initrd 2.txt'\n{probe} -device absent\ntimeout 1 {qemu} -initrd 1.txt\n\
             {limit}\nrm 1.txt\n"
        );
        project.write_script("boots.sh", &script).write("1.txt", IDLES).write("2.txt", "second boot\n");
        add_test(&project, "boot", "@./boots.sh");
        let session = Session::of_a_script(&project, "test-boot --boot 2");
        assert!(!session.shows("second boot"));
        session.gdb(&STEPS).says("Breakpoint 1, finish () at kernel.c:");
        eventually(60, || session.shows("second boot").then_some(()));
        session.ends_cleanly();
        assert!(project.path("1.txt").exists() && !project.path("kernel.elf").exists());
    }
}

#[needs(namespaces, ctest, meson)]
#[test]
fn the_timeouts_of_ctest_and_meson_are_lifted() {
    for (tool, limit) in TOOLS.into_iter().zip(["TIMEOUT 1", "timeout: 1"]) {
        let project = tool.configured(&tool.test("slow", SAYS_HELLO, limit));
        let session = Session::of_a_script(&project, "slow");
        session
            .gdb(&["shell sleep 2", "break *0x7c00", "continue", "detach"])
            .says("Breakpoint 1, 0x0000000000007c00");
        eventually(60, || session.shows("hello").then_some(()));
        session.ends_cleanly();
    }
}
