//! `run`, `measure`, `within` and `exec`, from the marker file to the reports.

use serde_json::json;

use crate::run::run;
use crate::support::{Project, expect};

/// The kernel of `fixtures/scenarios`, whose shell does not know `$?`.
fn toy(markers: &str) -> Project {
    let project = Project::fixture("scenarios");
    project.tool("rm", &["-r", "proofs", "bootproof.toml", "proof-registry.toml"]).passes();
    project.write(
        "proofs/run.markers",
        format!("enter cr\nprompt 'toy> '\nstop-after 0\ntimeout 600\n{markers}"),
    );
    project
}

/// A real shell on a real terminal, in the place of QEMU.
fn shell(program: &str, markers: &str) -> Project {
    let project =
        Project::new("qemu: kernel\n\tqemu-system-x86_64 -display none -serial stdio -kernel kernel\n");
    let mock = format!(
        "#!/bin/sh\ncase $1 in -display) ;; *) exit ;; esac\n\
         exec script -qc 'stty cols 80 rows 24; PS1=\"sh# \" HISTFILE=/dev/null {program}' /dev/null\n"
    );
    project.write("kernel", "").write_script("bin/qemu-system-x86_64", &mock);
    project.write("proofs/qemu.markers", format!("prompt '# '\nshell posix\nstop-after 0\n{markers}"));
    project
}

#[test]
fn each_command_is_a_case_and_each_measure_is_reported_and_verified() {
    let project = toy(
        "run 'echo hi'\nthen kernel line 'hi'\nrun 'memory'\nmeasure ram kernel min 16 'memory: ([0-9]+)'\n",
    );
    let result =
        &run(&project, &["run", "--junit", "junit.xml", "--html", "page.html", "--evidence", "evidence"], 0)
            ["run"];
    let names = Vec::from_iter(result["cases"].as_array().unwrap().iter().map(|case| &case["name"]));
    assert_eq!(
        (json!(names), &result["measures"]),
        (json!(["echo hi", "memory"]), &json!([{ "name": "ram", "value": 32.0 }]))
    );
    assert!(
        project.read("junit.xml").contains("name=\"echo hi\"") && project.read("page.html").contains("ram")
    );
    project.bootproof(&["evidence", "verify", "evidence"]).passes();
    project.bootproof(&["run", "run", "MEMORY=8", "-j1"]).is(expect![[r#"
        status 1
        running 1 target, 1 at a time
        FAIL <time>  run
                       ram is 8, which is out of bounds (`measure ram kernel min 16 'memory: ([0-9]+)'` failed, so the boot was ended early)
                       case passed: echo hi
                       case failed: memory
                       2 cases: 1 passed, 1 failed, 0 skipped

        FAIL run: ram is 8, which is out of bounds (`measure ram kernel min 16 'memory: ([0-9]+)'` failed, so the boot was ended early)
          proofs/run.markers:8: measure ram kernel min 16 'memory: ([0-9]+)'
            8 on kernel log line 6 is below the minimum of 16
          the lines of the case memory:
            toy> memory
            memory: 8 MiB
          see kernel log, line 6: memory: 8 MiB
          show the log:  bootproof log run
          run it again:  bootproof run run 'MEMORY=8'
          debug it:      bootproof debug run 'MEMORY=8'

        evidence: .bootproof/evidence/<run>
        The run failed: 1 of 1 test did not pass.
        0 passed, 1 failed, 0 skipped
    "#]]);
}

#[test]
fn a_wrong_answer_ends_the_boot_and_is_shown_with_its_command() {
    let project = toy("run 'echo count 2'\nthen kernel line 'count 1'\nrun 'memory'\n");
    project.bootproof(&["run", "run", "-j1"]).is(expect![[r#"
        status 1
        running 1 target, 1 at a time
        FAIL <time>  run
                       `echo count 2` did not print 'count 1' (`then kernel line 'count 1'` failed, so the boot was ended early)
                       case failed: echo count 2
                       case skipped: memory
                       2 cases: 0 passed, 1 failed, 1 skipped

        FAIL run: `echo count 2` did not print 'count 1' (`then kernel line 'count 1'` failed, so the boot was ended early)
          proofs/run.markers:6: then kernel line 'count 1'
            no line of its output matches
            the nearest is kernel log line 4: count 2
            the difference, [-expected-]{+found+}: count [-1-]{+2+}
            `echo count 2` printed:
                  4 | count 2
          see kernel log, line 4: count 2
          show the log:  bootproof log run
          run it again:  bootproof run run
          debug it:      bootproof debug run

        evidence: .bootproof/evidence/<run>
        The run failed: 1 of 1 test did not pass.
        0 passed, 1 failed, 0 skipped
    "#]]);
}

#[test]
fn a_step_that_is_late_ends_the_boot_as_a_timeout_would() {
    let project = toy("run 'echo hi'\nwithin 0.5\nrequire kernel text 'never'\n");
    let attempt = &run(&project, &["run"], 1)["run"]["attempts"][0];
    assert_eq!((&attempt["ending"], &attempt["status"]), (&json!("timed-out"), &json!(124)));
}

#[test]
fn real_shells_give_their_statuses_and_their_echo_of_a_long_line_meets_nothing() {
    let long = format!("true {} && echo done | tr a-z A-Z", "padding ".repeat(20));
    for program in ["busybox sh", "dash", "TERM=xterm bash --norc", "TERM=dumb bash --norc"] {
        let project = shell(
            program,
            &format!("run '{long}'\nthen kernel line 'DONE'\nrun '(exit 3) # a comment'\nstatus 3\n"),
        );
        run(&project, &[], 0);
        let headline = |old, new| {
            run(project.edit("proofs/qemu.markers", old, new), &[], 1)["qemu"]["failure"]["headline"].clone()
        };
        assert!(
            headline("status 3", "status 4")
                .as_str()
                .unwrap()
                .starts_with("`(exit 3) # a comment` ended with status 3")
        );
        assert!(
            headline("line 'DONE'", "text 'A-Z'").as_str().unwrap().contains("` did not print 'A-Z'"),
            "{program}"
        );
    }
}

#[test]
fn exec_prints_only_the_commands_output_and_exits_with_its_status() {
    let project = shell("busybox sh", "forbid any text 'FAIL'\nrun 'false'\n");
    project.write("proofs/qemu/other.markers", "include '../qemu.markers'\n");
    let output = project.bootproof(&["exec", "A=1", "qemu", "b=FAIL; echo $A $b; printf end; (exit 7)"]);
    assert_eq!((output.status, &*output.stdout, &*output.stderr), (7, "1 FAIL\nend", ""));
    let output = toy("").bootproof(&["exec", "run", "memory"]);
    assert_eq!((output.status, &*output.stdout, &*output.stderr), (0, "memory: 32 MiB\n", ""));
}

#[test]
fn exec_says_why_it_has_no_answer() {
    let project = toy("");
    project.bootproof(&["exec", "run", "panic now"]).is(expect![[r#"
        status 125
        PANIC: now
        --- stderr
        error: the prompt never came back after `panic now`; it gave up in `execute` (`run 'panic now'` failed)
          proofs/run.markers:5: run 'panic now'
            the prompt 'toy> ' did not come back
            `panic now` printed:
                  4 | PANIC: now
          the processor was halted in `panic`
            called from `execute`
            called from `shell`
            called from `start`
            called from `_start`
          help: for source lines, build build/kernel.elf with -g, and do not strip or compress that
          the lines of the case panic now:
            toy> panic now
            PANIC: now
          see kernel log, line 4: PANIC: now
    "#]]);
    project.bootproof(&["exec", "run"]).is(expect![[r#"
        status 2
        --- stderr
        error: name one target and one command
        help: quote the command, as in `bootproof exec qemu 'ls /'`
    "#]]);
    project.bootproof(&["exec", "run-vga", "ls"]).is(expect![[r#"
        status 2
        --- stderr
        error: run-vga has no marker file to say what its prompt is
        help: `bootproof record run-vga` writes proofs/run-vga.markers
    "#]]);
    project.write("proofs/run.markers", "require kernel text 'toy'\n").bootproof(&["exec", "run", "ls"]).is(
        expect![[r#"
            status 2
            --- stderr
            error: proofs/run.markers does not say what the guest's shell prints when it waits
            help: add that to it, as in `prompt '# '`
        "#]],
    );
}

#[test]
fn record_writes_the_prompt_for_a_scenario_to_use_and_warns_of_a_used_disk() {
    let project = toy("");
    project.tool("sh", &["-c", "rm -r proofs && make -s"]).passes();
    project.tool("sh", &["-c", "sleep 0.1 && printf x 1<>build/disk.img"]).passes();
    project
        .bootproof(&["record", "run", "--timeout-scale", "0.5"])
        .masking("timeout [0-9]+", "timeout N")
        .masking("booting it once more.*\n", "")
        .is(expect![[r#"
            status 0
            # Recorded from 3 boots of `run`. Edit it freely.

            # The guest printed these each time.
            require kernel-plain text 'toy kernel booting'
            require kernel-plain text 'shell ready'

            # It then waits at a prompt, where `run` can type.
            prompt 'toy> '

            # The usual signs of a panic, on every console.
            forbid any regex '[Kk]ernel [Pp]anic|PANIC|[Pp]anic(ked at|:|!)|Oops|(^|[^E])BUG:|[Uu]nhandled (exception|interrupt|trap)|[Dd]ouble [Ff]ault|[Aa]ssertion .*failed'
            # A test of the guest's own can fail without ending the boot.
            forbid any regex '(^|[^A-Za-z])FAIL([^A-Za-z]|$)|FAILED'
            # A triple fault resets the machine.
            forbid machine regex 'reset|panic'

            # The guest does not end, so it is stopped a second after the last of those lines.
            stop-after 1
            timeout N

            wrote proofs/run.markers; `bootproof run run` runs it
            to test a command, write a scenario, proofs/run/NAME.markers:
              include '../run.markers'
              run     'COMMAND'
              then    kernel text 'OUTPUT'
            --- stderr
            booting run 3 times, each until it ends or goes quiet, or for 15 seconds
            warning: the boots started from build/disk.img, which has been written to since it was made, as by `make run`; a clean checkout may print something else, so remove it and record again with --force
        "#]]);
    project.write(
        "proofs/run/echo.markers",
        "include '../run.markers'\nenter cr\nrun 'echo hi'\nthen kernel line 'hi'\n",
    );
    run(&project, &["run/echo"], 0);
}

#[needs::needs("command -v qemu-system-riscv64 && command -v riscv64-unknown-elf-as")]
#[test]
fn a_command_that_resets_the_machine_gets_no_status_from_the_next_boot() {
    // A line that ends in a quote is the question for the status, and one that ends in `x` resets the machine.
    let shell = r#"
prompt: li a0, '#'; call say; li a0, 32; call say
key:    mv s2, a0
1:      lbu t0, 5(s0); andi t0, t0, 1; beqz t0, 1b; lbu a0, (s0); call say; li t0, 10; bne a0, t0, key
        li t0, 'x'; bne s2, t0, 2f; li t0, 0x7777; sw t0, (s1); j .
2:      li t0, 34; bne s2, t0, prompt
        .irp c, 91, 63, 61, 48, 93, 10
        li a0, \c; call say
        .endr
        j prompt"#;
    let project = super::checkpoints::risc_v("QEMU", shell);
    for (command, status) in [("fine", 0), ("x", 1)] {
        let set = format!("prompt '# '\nshell posix\nstop-after 0\nrun '{command}'\n");
        run(project.write("proofs/qemu.markers", set), &["qemu"], status);
    }
}
