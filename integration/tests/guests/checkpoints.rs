//! `checkpoint`: who shares a boot, what each test gets of it, and when a test boots cold instead.

use needs::needs;
use serde_json::{Value, json};

use crate::run::run;
use crate::support::{Host, Project, expect};

const SHARED: &str = "enter cr\nprompt 'toy> '\nstop-after 0\ntimeout 600\nrun 'write shared'\nthen kernel line 'written'\ncheckpoint\n";
const READS: &str = "run 'read'\nthen kernel line 'note: shared'\n";

/// The kernel of `fixtures/scenarios`, which keeps a note on its disk. `run` itself only boots to the checkpoint.
fn toy(scenarios: &[(&str, &str)]) -> Project {
    let project = Project::fixture("scenarios");
    project.tool("rm", &["-r", "proofs", "bootproof.toml", "proof-registry.toml"]).passes();
    project.write("proofs/run.markers", SHARED);
    for (name, lines) in scenarios {
        project.write(&format!("proofs/run/{name}.markers"), format!("include '../run.markers'\n{lines}"));
    }
    project
}

/// The verdict of one test, whether it was resumed, and its notes.
fn way(project: &Project, arguments: &[&str], status: i32) -> Value {
    let result = &run(project, arguments, status)[arguments[0]];
    json!([result["verdict"], result["resumed"], result["notes"]])
}

fn resumed() -> Value {
    json!(["passed", true, []])
}

fn booted() -> Value {
    json!(["passed", false, []])
}

/// Has these lines of shell run before each QEMU of the toy that is to be resumed.
fn before_resuming(project: &Project, lines: &str) {
    let real = which::which("qemu-system-x86_64").unwrap();
    let wrapper =
        format!("#!/bin/sh\ncase \"$*\" in *-incoming*) {lines} ;; esac\nexec {} \"$@\"\n", real.display());
    project.write_script("bin/qemu-system-i386", &wrapper);
}

#[test]
fn tests_that_start_together_share_one_boot_and_each_has_its_own_disk() {
    let qcow2 = [("truncate -s 64K $@", "qemu-img create -q -f qcow2 $@ 1M"), ("format=raw", "format=qcow2")];
    let snapshot = [("format=raw", "format=raw,snapshot=on")];
    let file = [("-serial stdio", "-serial file:build/serial.log")];
    for (host, edits) in
        Host::each().flat_map(|host| [&file[..], &qcow2, &snapshot].map(|edits| (host, edits)))
    {
        let writes =
            |note| format!("{READS}run 'write {note}'\nrun 'read'\nthen kernel line 'note: {note}'\n");
        let once =
            "count-eq-1 kernel text 'toy kernel booting'\ncount-eq-1 screen text 'toy kernel booting'\n";
        let [a, b, c] = ["a", "b", "c"].map(|note| writes(note) + once);
        let project = toy(&[("a", &a), ("b", &b), ("c", &c)]).on(host);
        edits.iter().for_each(|(old, new)| _ = project.edit("Makefile", old, new));
        let results = run(&project, &["run/*", "-j3", "--evidence", "evidence"], 0);
        let results = results.as_object().unwrap().values();
        let mut ways = Vec::from_iter(
            results.map(|result| json!([result["verdict"], result["resumed"], result["notes"]])),
        );
        ways.sort_by_key(Value::to_string);
        assert_eq!(ways, [booted(), resumed(), resumed()], "{host:?} {edits:?}");
        project.bootproof(&["evidence", "verify", "evidence"]).passes();
    }
}

#[test]
fn a_checkpoint_serves_later_runs_and_other_checkouts_until_its_inputs_change() {
    let (project, cache) = (toy(&[("a", READS)]), tempfile::tempdir().unwrap());
    let cache = format!("--cache={}", cache.path().display());
    assert_eq!(way(&project, &["run", &cache], 0), booted());
    assert_eq!(way(&project.copy(), &["run/a", &cache], 0), resumed());
    assert_eq!(way(&project, &["run/a"], 0), resumed());
    assert_eq!(run(&project, &["run/a"], 0)["run/a"]["reused"], true);
    for cold in ["--repeat=1", "--fresh"] {
        assert_eq!(way(&project, &["run/a", cold], 0), booted(), "{cold}");
    }

    // QEMU looks for its firmware in the current folder first, which only a trace shows.
    project.edit("proofs/run/a.markers", "run 'read'", "run 'memory'\nrun 'read'");
    assert_eq!(way(&project, &["run/a"], 0), resumed());
    project.write("vgabios-stdvga.bin", [0; 512]);
    assert_eq!(way(&project, &["run/a"], 0), booted());
    assert_eq!(way(project.edit("kernel.c", "shell ready", "shell is ready"), &["run/a"], 0), booted());
    project.edit("proofs/run.markers", "write shared", "write other");
    assert_eq!(way(&project, &["run/a"], 1), json!(["failed", false, []]));
}

#[test]
fn markers_and_the_recipe_judge_the_shared_part_and_a_failure_is_booted_cold_once() {
    let project = toy(&[("forbids", "forbid kernel text 'shell ready'\n")]);
    run(&project, &["run"], 0);
    let result = &run(&project, &["run/forbids"], 1)["run/forbids"];
    let attempts =
        Vec::from_iter(result["attempts"].as_array().unwrap().iter().map(|attempt| &attempt["verdict"]));
    assert_eq!(
        json!([attempts, result["resumed"], result["notes"]]),
        json!([["failed", "failed"], false, ["booted cold: it failed after resuming from its checkpoint"]])
    );

    for serial in ["file:log", "stdio >log"] {
        let checked = format!(
            "-display none -serial {serial}; test $$? = 1\n\tgrep -q 'shell ready' log\n\tgrep -q bye log"
        );
        let project = toy(&[]);
        project.edit("Makefile", "-serial stdio", &checked);
        let set = |word: &str| {
            format!(
                "keep-recipe-checks\nenter cr\nprompt 'toy> '\ncheckpoint\nrun 'echo {word}'\nsend 'poweroff'\n"
            )
        };
        assert_eq!(way(project.write("proofs/run.markers", set("bye")), &["run"], 0), booted());
        assert_eq!(way(project.write("proofs/run.markers", set("bye now")), &["run"], 0), resumed());
    }
}

#[test]
fn a_test_that_fails_only_after_resuming_is_flaky() {
    let project = toy(&[("a", READS)]);
    before_resuming(&project, "echo PANIC");
    project.edit("proofs/run.markers", "checkpoint", "checkpoint\nforbid kernel text 'PANIC'");
    run(&project, &["run"], 0);
    let note = "booted cold: it failed after resuming from its checkpoint";
    assert_eq!(way(&project, &["run/a"], 0), json!(["flaky", false, [note]]));
    assert_eq!(way(&project, &["run/a"], 0), booted());
}

#[test]
fn a_state_that_does_not_load_is_tried_once_until_an_input_changes() {
    for (spoiler, reason) in [
        ("set -- \"$@\" -m 48", "Size mismatch: pc.ram"),
        ("sleep 600", "QEMU hangs on it"),
        (
            "truncate -s 0 build/disk.img; truncate -s 64K build/disk.img",
            "a disk is changed before the machine starts",
        ),
    ] {
        let project = toy(&[("a", READS), ("b", READS)]);
        before_resuming(&project, &format!("echo tried >>{}/tries; {spoiler}", project.notes()));
        run(&project, &["run"], 0);
        for test in ["run/a", "run/b"] {
            let way = way(&project, &[test], 0).to_string();
            let start =
                format!("[\"passed\",false,[\"booted cold: the saved machine does not load: {reason}");
            assert!(way.starts_with(&start), "{way}");
        }
        assert_eq!(project.noted("tries"), "tried\n");
        assert_eq!(way(project.edit("kernel.c", "shell ready", "shell is ready"), &["run/a"], 0), booted());
    }
}

#[test]
fn a_machine_that_cannot_be_saved_goes_on_and_says_why() {
    for (options, reason) in [
        ("-d guest_errors -D build/qemu.log", "build/qemu.log, which is neither a disk nor a console"),
        ("-device nvme,serial=a", "the machine cannot be saved: State blocked"),
        ("-nic user,hostfwd=tcp:127.0.0.1:0-:22", "it forwards a port"),
    ] {
        let project = toy(&[("a", READS)]);
        project.edit("Makefile", "-serial stdio", &format!("-serial stdio {options}"));
        for test in ["run", "run/a"] {
            let way = way(&project, &[test], 0);
            let note = way[2].as_array().unwrap().last().unwrap().as_str().unwrap();
            assert!(way[1] == false && note.starts_with("booted cold: ") && note.contains(reason), "{way}");
        }
    }
}

#[test]
fn exec_goes_on_from_the_checkpoint_and_leaves_it_as_it_was() {
    let project = toy(&[("a", READS)]);
    before_resuming(&project, &format!("echo resumed >>{}/starts", project.notes()));
    for (command, answer) in
        [("write other", "written\n"), ("read", "note: shared\n"), ("read", "note: shared\n")]
    {
        let output = project.bootproof(&["exec", "run", command]);
        assert_eq!((output.status, &*output.stdout, &*output.stderr), (0, answer, ""));
    }
    assert_eq!(project.noted("starts"), "resumed\nresumed\n");
    assert_eq!(way(&project, &["run/a"], 0), resumed());
}

/// The guest prints a digit that it counts up, first at its start and then for each line that is typed. `expected` is
/// the way of each test after the first.
fn counts_on(build: &str, machine: &str, source: &str, expected: &Value) {
    let project = Project::new(&format!(
        "qemu: guest\n\t{machine} -accel tcg -m 32M -nic none -nographic -kernel guest\nguest: guest.s\n\t{build}\n"
    ));
    let shared = "stop-after 0\nrequire kernel line '0'\nsend ''\nthen kernel line '1'\ncheckpoint\n";
    project.write("guest.s", source).write("proofs/qemu.markers", shared);
    assert_eq!(way(&project, &["qemu"], 0), booted());
    for name in ["a", "b"] {
        let lines = "include '../qemu.markers'\nsend ''\nthen kernel line '2'\ncount-eq-1 kernel line '0'\n";
        project.write(&format!("proofs/qemu/{name}.markers"), lines);
        assert_eq!(way(&project, &[&format!("qemu/{name}")], 0), *expected);
    }
}

#[needs("command -v qemu-system-arm && command -v arm-none-eabi-as")]
#[test]
fn an_arm_guest_resumes_with_its_own_flash() {
    counts_on(
        "arm-none-eabi-as guest.s -o guest.o && arm-none-eabi-ld -Ttext=0x40010000 guest.o -o guest && truncate -s 64M flash",
        "qemu-system-arm -M virt -drive if=pflash,unit=1,format=raw,file=flash",
        "
.globl _start
_start: mov r4, #0x09000000; mov r5, #0x04000000; ldr r0, =0x301; str r0, [r4, #0x30]
print:  ldr r6, [r5]; add r0, r6, #48; str r0, [r4]; mov r0, #10; str r0, [r4]
wait:   ldr r0, [r4, #0x18]; tst r0, #0x10; bne wait; ldr r0, [r4]
        ldr r6, [r5]; add r6, r6, #1
        ldr r0, =0x400040; str r0, [r5]; str r6, [r5]; ldr r0, =0xff00ff; str r0, [r5]; b print
",
        &resumed(),
    );
}

#[needs("command -v qemu-system-riscv64 && command -v riscv64-unknown-elf-as")]
#[test]
fn a_risc_v_guest_resumes_unless_qemu_leaves_a_device_broken() {
    let build = "riscv64-unknown-elf-as guest.s -o guest.o && riscv64-unknown-elf-ld -Ttext=0x80000000 guest.o -o guest";
    let machine = "qemu-system-riscv64 -M virt -bios none -global virtio-mmio.force-legacy=false \
                   -device virtio-rng-device,bus=virtio-mmio-bus.0";
    let counter = "
        li s0, 0x10000000; li s1, 48; li s2, 10
print:  sb s1, (s0); sb s2, (s0)
wait:   lbu t0, 5(s0); andi t0, t0, 1; beqz t0, wait; lbu t0, (s0); addi s1, s1, 1; j print
";
    counts_on(build, machine, &format!(".globl _start\n_start:{counter}"), &resumed());

    // Like xv6, it uses a queue without having negotiated VERSION_1.
    let request = "
        li s0, 0x10001000; li s1, 0x80100000; li s2, 0x80104000; li s3, 0x80108000; li t1, 1
        li t0, 8; sw t0, 0x38(s0); sw s1, 0x80(s0); sw s2, 0x90(s0); sw s3, 0xa0(s0); sw t1, 0x44(s0)
        li t0, 15; sw t0, 0x70(s0)
        li t0, 0x80110000; sd t0, (s1); sw t1, 8(s1); li t0, 2; sh t0, 12(s1); sh t1, 2(s2); sw zero, 0x50(s0)
answer: lhu t0, 2(s3); beqz t0, answer";
    let note = "booted cold: the saved machine does not load: \
                VQ 0 size 0x8 Guest index 0x0 inconsistent with Host index 0x1: delta 0xffff";
    counts_on(
        build,
        machine,
        &format!(".globl _start\n_start:{request}{counter}"),
        &json!(["passed", false, [note]]),
    );
}

#[test]
fn a_misplaced_checkpoint_is_refused_with_its_line_and_a_remedy() {
    let refusal = |set: &str| {
        let project = Project::empty();
        project.write("a.markers", set).bootproof(&["mutate", "a.markers"])
    };
    refusal("checkpoint\nrequire kernel text 'a'\n").is(expect![[r#"
        status 2
        mutate: 1 set, 0 assertions, 0 mutants; 1 failure, 0 warnings, 0 outside the gate
        --- stderr
        error: `checkpoint` has nothing to wait for
         --> a.markers:1:1
          |
        1 | checkpoint
          | ^
          |
        help: put it below the `prompt`, or a `require` of the line that ends the boot
    "#]]);
    refusal("require kernel text 'login'\nsend 'root'\ncheckpoint\n").is(expect![[r#"
        status 2
        mutate: 1 set, 0 assertions, 0 mutants; 1 failure, 0 warnings, 0 outside the gate
        --- stderr
        error: `checkpoint` has nothing to wait for
         --> a.markers:3:1
          |
        3 | checkpoint
          | ^
          |
        help: wait with `then` for the guest's answer to `send 'root'`
    "#]]);
    refusal("prompt '# '\ncheckpoint\nrun 'ls'\ncheckpoint\n").is(expect![[r#"
        status 2
        mutate: 1 set, 0 assertions, 0 mutants; 1 failure, 0 warnings, 0 outside the gate
        --- stderr
        error: the set already has `checkpoint`, on line 2
         --> a.markers:4:1
          |
        4 | checkpoint
          | ^
          |
        help: keep one of the two
    "#]]);
}

#[test]
fn record_writes_a_checkpoint_for_a_slow_boot_unless_its_state_does_not_load() {
    for loads in [true, false] {
        let project = toy(&[]);
        project.tool("rm", &["-r", "proofs"]).passes();
        // The wait takes no processor, so a busy host does not change what it counts for.
        let resumes = if loads { ":" } else { "set -- \"$@\" -m 48" };
        before_resuming(&project, &format!("{resumes} ;; *-kernel*) sleep 2.5"));
        project.bootproof(&["record", "run"]).passes().says("to try a checkpoint");
        assert_eq!(project.read("proofs/run.markers").ends_with("\ncheckpoint\n"), loads);
    }
}

#[test]
fn a_disk_with_a_name_outside_the_project_keeps_its_snapshot() {
    for host in Host::each() {
        let (project, outside) = (toy(&[]).on(host), tempfile::tempdir_in("/var/tmp").unwrap());
        let golden = outside.path().join("golden");
        std::fs::write(&golden, [0; 65536]).unwrap();
        project.edit("Makefile", "format=raw", "format=raw,snapshot=on");
        project.edit(
            "Makefile",
            "truncate -s 64K $@",
            &format!("ln {} $@ || truncate -s 64K $@", golden.display()),
        );
        run(&project, &["run"], 0);
        assert!(std::fs::read(&golden).unwrap() == [0; 65536], "{host:?}");
    }
}

/// The guest's `code` may `call say` with a character in a0, and `call wait` with tenths of microseconds there.
pub(super) fn risc_v(recipe: &str, code: &str) -> Project {
    let machine =
        "qemu-system-riscv64 -M virt -accel tcg -m 32M -bios none -nic none -nographic -kernel guest";
    let build = "riscv64-unknown-elf-as guest.s -o guest.o && riscv64-unknown-elf-ld -Ttext=0x80000000 guest.o -o guest";
    let project = Project::new(&format!(
        "qemu: guest\n\t{}\nguest: guest.s\n\t{build}\n",
        recipe.replace("QEMU", machine)
    ));
    let library = "
say:    sb a0, (s0); ret
wait:   rdtime t0; add t0, t0, a0
1:      rdtime t1; bltu t1, t0, 1b; ret
";
    project.write(
        "guest.s",
        format!(".globl _start\n_start: li s0, 0x10000000; li s1, 0x100000\n{code}{library}"),
    );
    project
}

const TWO_LINES: &str = "
        li a0, 6000000; call wait; li a0, 'a'; call say; li a0, 10; call say
        li a0, 29500000; call wait; li a0, 'b'; call say; li a0, 10; call say; li t0, 0x5555; sw t0, (s1)";
const BETWEEN_THEM: &str = "keep-recipe-checks\nrequire kernel line 'a'\ncheckpoint\nthen kernel line 'b'\n";

#[needs("command -v qemu-system-riscv64 && command -v riscv64-unknown-elf-as")]
#[test]
fn a_resumed_boot_gets_no_longer_than_the_recipes_timeout() {
    let project = risc_v("timeout 600 QEMU", TWO_LINES);
    run(project.write("proofs/qemu.markers", BETWEEN_THEM), &["qemu"], 0);
    project.edit("Makefile", "timeout 600", "timeout 3").tool("make", &["qemu"]).exits(2);
    run(&project, &["qemu"], 1);
}

#[needs("command -v qemu-system-riscv64 && command -v riscv64-unknown-elf-as")]
#[test]
fn a_guest_with_semihosting_boots_cold() {
    let project = risc_v("QEMU -semihosting", &TWO_LINES.replace("29500000", "1"));
    let note = "booted cold: QEMU does not save what the guest has opened by semihosting";
    assert_eq!(
        way(project.write("proofs/qemu.markers", BETWEEN_THEM), &["qemu"], 0),
        json!(["passed", false, [note]])
    );
}
