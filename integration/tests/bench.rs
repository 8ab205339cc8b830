//! `bench`, `bench reduce` and `bench compare`. The logs are synthetic: `scripts/test-ebpf` measures a real verifier.

use crate::support::{Output, Project, expect};

/// The ticks are those that axiomos publishes.
const PUBLISHED: [(u64, u64); 5] = [(10, 1398), (50, 3974), (100, 7676), (500, 41533), (1000, 93551)];

/// What `bench reduce` prints for them.
const TABLE: &str = "\
shape     prog_id  insns  states          time  wcet  fits
straight        0     10      10   1398 cycles    20  4166
straight        1     50      50   3974 cycles   100   833
straight        2    100     100   7676 cycles   200   416
straight        3    500     500  41533 cycles  1000    83
straight        4   1000    1000  93551 cycles  2000    41

shape     cost    slope  exponent  tail exponent
straight  states  1.000      1.00           1.00
straight  wcet    2.000      1.00           1.00
straight  cycles  92.93      0.93           1.08

gate        verdict     profile embedded
log         holds       has measurements, and none is cut off
loads       holds       none failed
self-tests  not judged  the log has no self-test
sizes       not judged  no sizes are declared
states      holds       states <= (0 + 1) * insns
wcet        holds       wcet <= 166666
admission   not judged  no attachments are declared
growth      holds       exponent <= 1.3
baseline    not judged  there is no baseline to compare with
";

/// Keeps an output short where it repeats [`TABLE`]: each run of such lines becomes `…`.
fn brief(output: Output) -> Output {
    let lines = Vec::from_iter(TABLE.lines().filter(|line| !line.is_empty()).map(regex::escape)).join("|");
    output.masking(&format!(r"(?m)(^ *({lines})\n+)+"), "…\n").masking(r"\d+ at a time", "N at a time")
}

fn series(points: &[(u64, u64)]) -> String {
    let program = |(id, (n, cycles)): (usize, &(u64, u64))| {
        format!(
            "AXIOM VERIFIER COST prog_id={id} insns={n} states={n} cycles={cycles} wcet={}\r\n\
             straight n={n} prog_id={id}\r\n",
            2 * n
        )
    };
    points.iter().enumerate().map(program).collect()
}

fn with_log() -> Project {
    let project = Project::empty();
    project.write("uart.log", series(&PUBLISHED));
    project
}

#[test]
fn reduce_passes_the_published_figures_and_writes_each_format() {
    let project = with_log();
    let table = project.bootproof(&["bench", "reduce", "uart.log", "--csv", "a.csv", "--plot", "a.svg"]);
    assert_eq!(table.whole(), format!("status 0\n{TABLE}"));
    assert_eq!(project.read("a.csv").lines().nth(3), Some("2,100,100,7676,200,straight,100,,,416"));
    assert!(roxmltree::Document::parse(&project.read("a.svg")).unwrap().root_element().has_tag_name("svg"));
    let json = project.bootproof(&["bench", "reduce", "uart.log", "--json"]).passes().json();
    assert_eq!((&json["passed"], &json["programs"][4]["cycles"]), (&true.into(), &93551.into()));
}

#[test]
fn reduce_exits_1_and_names_the_program() {
    let project = with_log();
    project.write("quadratic.log", series(&PUBLISHED.map(|(n, _)| (n, 1000 + n * n))));
    let output = project.bootproof(&["bench", "reduce", "quadratic.log", "--json"]).exits(1);
    assert_eq!(output.json()["passed"], false);
    expect![[r#"
        broken gate growth: straight: cycles grows as size^1.96, over 1.3, to 1001000 at size 1000
    "#]]
    .assert_eq(&output.stderr);
    brief(project.bootproof(&["bench", "reduce", "/dev/null"])).exits(1).is(expect![[r#"
        status 1
        …
        log         BROKEN      has measurements, and none is cut off
        …
        states      not judged  the log has no states
        wcet        not judged  the log has no wcet
        …
        growth      not judged  no shape has costs at sizes a factor of 2 apart
        …
        --- stderr
        broken gate log: the log has no measurement: no cost line, Criterion result or match of a `pattern`
    "#]]);

    project.edit("uart.log", "states=100 ", "states=150 ");
    brief(project.bootproof(&["bench", "reduce", "uart.log"])).exits(1).is(expect![[r#"
        status 1
        …
        straight        2    100     150   7676 cycles   200   416
        …
        straight  states  0.984      0.99           0.81
        …
        states      BROKEN      states <= (0 + 1) * insns
        …
        --- stderr
        broken gate states: straight n=100 prog_id=2 has 150 states, over (0 + 1) * 100 = 100
    "#]]);
    project.bootproof(&["bench", "reduce", "uart.log", "--height", "1"]).passes();
    project.bootproof(&["bench", "reduce", "uart.log", "--profile", "cloud"]).passes();
}

#[test]
fn reduce_takes_flags_over_a_benchmark_over_the_defaults() {
    let project = Project::empty();
    project.write("other.log", "took 30 states for 10\n").write(
        "bootproof.toml",
        r"[bench.defaults]
pattern = 'took (?<states>\d+) states for (?<n>\d+)'
[bench.targets.bench-loops]
profile = 'mine'
[bench.profiles.mine]
height = 2
",
    );
    let reduce = |flags: &[&str]| project.bootproof(&[&["bench", "reduce", "other.log"], flags].concat());
    brief(reduce(&[])).exits(1).is(expect![[r#"
        status 1
        shape       insns  states       time
        unlabelled     10      30  not timed

        …
        states      BROKEN      states <= (0 + 1) * insns
        wcet        not judged  the log has no wcet
        …
        growth      not judged  no shape has costs at sizes a factor of 2 apart
        …
        --- stderr
        broken gate states: unlabelled n=10 has 30 states, over (0 + 1) * 10 = 10
    "#]]);
    reduce(&["--benchmark", "bench-loops"]).passes();
    reduce(&["--benchmark", "bench-loops", "--height", "1"]).exits(1);
    reduce(&["--pattern", r"took (?<n>\d+) states for (?<states>\d+)"]).passes();
}

#[test]
fn bad_input_exits_2_with_its_cause() {
    let project = with_log();
    let reduce =
        |flags: &[&str]| project.bootproof(&[&["bench", "reduce", "uart.log"], flags].concat()).exits(2);
    project.bootproof(&["bench", "reduce", "absent.log"]).exits(2).is(expect![[r#"
        status 2
        --- stderr
        error: cannot read absent.log: No such file or directory (os error 2)
    "#]]);
    project.bootproof(&["bench", "reduce", "/dev/zero"]).exits(2).is(expect![[r#"
        status 2
        --- stderr
        error: /dev/zero:1: the log is past the limit of 16 MiB in one line
        help: check that it is the right file, or split it
    "#]]);
    reduce(&["--profile", "tiny"]).is(expect![[r#"
        status 2
        --- stderr
        error: there is no verifier profile `tiny`
        help: use one of cloud, embedded, or add [bench.profiles.tiny] to bootproof.toml
    "#]]);
    reduce(&["--benchmark", "bench-x"]).is(expect![[r#"
        status 2
        --- stderr
        error: bootproof.toml has no [bench.targets.bench-x]
        help: leave out --benchmark, or add that table
    "#]]);
    reduce(&["--write-baseline"]).is(expect![[r#"
        status 2
        --- stderr
        error: there is no baseline to write
        help: name one with --baseline FILE
    "#]]);
    reduce(&["--csv", "./uart.log"]).is(expect![[r#"
        status 2
        --- stderr
        error: --csv would replace ./uart.log, which is no table of bootproof's
        help: name another file, or delete this one first
    "#]]);
    brief(reduce(&["--baseline", "uart.log", "--write-baseline"])).is(expect![[r#"
        status 2
        …
        --- stderr
        error: key with no value, expected `=`
         --> uart.log:1:7
          |
        1 | AXIOM VERIFIER COST prog_id=0 insns=10 states=10 cycles=1398 wcet=20
          |       ^
          |
        help: name another file, or delete this one
    "#]]);
    assert_eq!(project.read("uart.log"), series(&PUBLISHED));
    project.write("new.toml", "schema = 2\nmore = 1\n");
    reduce(&["--baseline", "new.toml"]).is(expect![[r#"
        status 2
        --- stderr
        error: new.toml has schema 2, and this bootproof reads schema 1
        help: use the bootproof that wrote it, or delete it and write it again
    "#]]);
    let outputs = [
        "heigth = 1",
        "max_exponent = nan",
        "require = ['grwth']",
        "attachments = [{ shape = 'a', n = 1, hz = 0 }]",
        "command = 'true'",
        "version_pattern = 'v'",
    ]
    .map(|keys| {
        project.write("bootproof.toml", format!("[bench.defaults]\n{keys}\n"));
        reduce(&[]).whole()
    });
    expect![[r#"
        status 2
        --- stderr
        error: unknown field `heigth`, expected one of `command`, `profile`, `height`, `heights`, `max_exponent`, `pattern`, `sizes`, `attachments`, `baseline`, `version_pattern`, `require`
         --> bootproof.toml:2:1
          |
        2 | heigth = 1
          | ^
          |
        help: did you mean `height`?
        status 2
        --- stderr
        error: expected a finite number above 0
         --> bootproof.toml:2:16
          |
        2 | max_exponent = nan
          |                ^
          |
        status 2
        --- stderr
        error: unknown variant `grwth`, expected one of `log`, `loads`, `self-tests`, `sizes`, `states`, `wcet`, `admission`, `growth`, `baseline`
         --> bootproof.toml:2:12
          |
        2 | require = ['grwth']
          |            ^
          |
        help: did you mean `growth`?
        status 2
        --- stderr
        error: invalid value: integer `0`, expected a nonzero u64
         --> bootproof.toml:2:43
          |
        2 | attachments = [{ shape = 'a', n = 1, hz = 0 }]
          |                                           ^
          |
        status 2
        --- stderr
        error: a command or a baseline belongs to one benchmark: move it to [bench.targets.NAME]
         --> bootproof.toml:1:1
          |
        1 | [bench.defaults]
          | ^
          |
        status 2
        --- stderr
        error: the pattern must have one group, around the version
         --> bootproof.toml:2:19
          |
        2 | version_pattern = 'v'
          |                   ^
          |
    "#]].assert_eq(&outputs.concat());
}

#[test]
fn reduce_writes_a_baseline_only_from_a_log_that_passes() {
    let project = with_log();
    let gate = ["bench", "reduce", "uart.log", "--baseline", "counts.toml"];
    let write = [&gate[..], &["--write-baseline"]].concat();
    brief(project.bootproof(&gate)).exits(1).is(expect![[r#"
        status 1
        …
        baseline    BROKEN      nothing to compare
        --- stderr
        broken gate baseline: counts.toml does not exist; write it with --write-baseline
    "#]]);
    project.bootproof(&write).passes();
    brief(project.bootproof(&gate)).passes().is(expect![[r#"
        status 0
        …
        baseline    holds       10 counts unchanged
    "#]]);
    project.edit("uart.log", "wcet=200\r", "wcet=201\r");
    brief(project.bootproof(&gate)).exits(1).is(expect![[r#"
        status 1
        …
        straight        2    100     100   7676 cycles   201   414
        …
        baseline    BROKEN      counts changed; accept them with --write-baseline
        --- stderr
        broken gate baseline: straight n=100: wcet rose from 200 to 201
    "#]]);
    project.bootproof(&write).passes();
    project.bootproof(&gate).passes();
    project.edit("uart.log", "wcet=201\r", "wcet=999999\r");
    brief(project.bootproof(&write)).exits(1).is(expect![[r#"
        status 1
        shape     prog_id  insns  states          time    wcet  fits
        straight        0     10      10   1398 cycles      20  4166
        straight        1     50      50   3974 cycles     100   833
        straight        2    100     100   7676 cycles  999999     0
        straight        3    500     500  41533 cycles    1000    83
        straight        4   1000    1000  93551 cycles    2000    41

        shape     cost     slope  exponent  tail exponent
        straight  states   1.000      1.00           1.00
        straight  wcet    -324.0      0.88          -2.98
        straight  cycles   92.93      0.93           1.08

        …
        wcet        BROKEN      wcet <= 166666
        …
        --- stderr
        broken gate wcet: straight n=100 prog_id=2 has wcet 999999, over the budget of 166666
        counts.toml is not written, because a gate is broken
    "#]]);
    assert!(project.read("counts.toml").contains("\"straight n=100\" = 201"));
}

/// `bench-verifier` boots a guest that prints the series, and `test-boot` is an ordinary proof.
fn with_guest() -> Project {
    let project = Project::with_guest(
        "bench-verifier: build/verifier.iso\n\
         \ttimeout 120 $(BOOT) -cdrom $< -serial file:build/verifier.log || true\n\
         test-boot: build/boot.iso\n\
         \ttimeout 120 $(BOOT) -cdrom $< -serial file:build/boot.log; test $$? -eq 1\n",
    );
    let lines: String = series(&PUBLISHED).lines().map(|line| format!("kernel {line}\n")).collect();
    project.write("manifests/verifier.manifest", lines + "exit 0\n");
    project.write("manifests/boot.manifest", "kernel up\nexit 0\n");
    project
}

/// Host benchmarks `old` and `new` print `old.log` and `new.log`, and record their turns in `order`.
fn with_commands(slowdown: u64) -> Project {
    let project = Project::new("all:\n");
    let command =
        |name| format!("[bench.targets.{name}]\ncommand = 'echo {name} >> order; cat {name}.log'\n");
    project.write("bootproof.toml", command("old") + &command("new"));
    project.write("old.log", series(&PUBLISHED));
    project.write("new.log", series(&PUBLISHED.map(|(n, cycles)| (n, cycles * slowdown))));
    project
}

#[test]
fn a_boot_is_reduced_and_kept_with_its_evidence() {
    let project = with_guest();
    brief(project.bootproof(&["bench", "--evidence", "kept"])).passes().is(expect![[r#"
        status 0
        running 1 target, N at a time
        PASS <time>  bench-verifier
        …
        evidence: kept
        The run succeeded: 1 test ran, with no failure.
        1 passed, 0 failed, 0 skipped
    "#]]);
    project.bootproof(&["evidence", "verify", "kept"]).passes();
    project.tool("sh", &["-c", "find kept -type f | LC_ALL=C sort"]).is(expect![[r#"
        status 0
        kept/journal.jsonl
        kept/logs/bench-verifier.figures.csv
        kept/logs/bench-verifier.figures.json
        kept/logs/bench-verifier.kernel.log
        kept/logs/bench-verifier.output.log
        kept/logs/bench-verifier.plot.svg
        kept/logs/bench-verifier.stderr.log
        kept/logs/bench-verifier.verifier.log
        kept/qualification.json
    "#]]);

    project.edit("manifests/verifier.manifest", "states=500 ", "states=501 ");
    brief(project.bootproof(&["bench", "bench-*"])).exits(1).is(expect![[r#"
        status 1
        running 1 target, N at a time
        FAIL <time>  bench-verifier
                       states: straight n=500 prog_id=3 has 501 states, over (0 + 1) * 500 = 500
        …
                       straight        3    500     501  41533 cycles  1000    83
        …
                       states      BROKEN      states <= (0 + 1) * insns
        …
        FAIL bench-verifier: states: straight n=500 prog_id=3 has 501 states, over (0 + 1) * 500 = 500
          the guest's last lines:
            AXIOM VERIFIER COST prog_id=1 insns=50 states=50 cycles=3974 wcet=100
            straight n=50 prog_id=1
            AXIOM VERIFIER COST prog_id=2 insns=100 states=100 cycles=7676 wcet=200
            straight n=100 prog_id=2
            AXIOM VERIFIER COST prog_id=3 insns=500 states=501 cycles=41533 wcet=1000
            straight n=500 prog_id=3
            AXIOM VERIFIER COST prog_id=4 insns=1000 states=1000 cycles=93551 wcet=2000
            straight n=1000 prog_id=4
          show the log:  bootproof log bench-verifier
          run it again:  bootproof bench bench-verifier

        evidence: .bootproof/evidence/<run>
        The run failed: 1 of 1 test did not pass.
        0 passed, 1 failed, 0 skipped
    "#]]);
    project.write("manifests/verifier.manifest", "kernel nothing to report\nexit 0\n");
    brief(project.bootproof(&["bench"])).exits(1).is(expect![[r#"
        status 1
        running 1 target, N at a time
        FAIL <time>  bench-verifier
                       log: the log has no measurement: no cost line, Criterion result or match of a `pattern`
        …
                       log         BROKEN      has measurements, and none is cut off
        …
                       states      not judged  the log has no states
                       wcet        not judged  the log has no wcet
        …
                       growth      not judged  no shape has costs at sizes a factor of 2 apart
        …
        FAIL bench-verifier: log: the log has no measurement: no cost line, Criterion result or match of a `pattern`
          the guest's last lines:
            nothing to report
          show the log:  bootproof log bench-verifier
          run it again:  bootproof bench bench-verifier

        evidence: .bootproof/evidence/<run>
        The run failed: 1 of 1 test did not pass.
        0 passed, 1 failed, 0 skipped
    "#]]);
}

#[test]
fn only_ninja_bench_measures_and_it_measures_every_time() {
    let project = with_guest();
    project.write("host.log", series(&PUBLISHED));
    project.write("bootproof.toml", "[bench.targets.host]\ncommand = 'echo ran >> runs; cat host.log'\n");
    project.bootproof(&["ninja"]).passes();
    // Ninja orders its own lines as the edges happen to end.
    project.tool("ninja", &[]).passes().never_says("bench-verifier");
    project.bootproof(&["run"]).passes();
    assert!(!project.path("runs").exists());
    for _ in 0..2 {
        project.tool("ninja", &["bench"]).passes().says("bench-verifier").says("93551 cycles");
    }
    assert_eq!(project.read("runs"), "ran\nran\n");
    project.edit("manifests/verifier.manifest", "wcet=20\n", "wcet=200000\n");
    project.tool("ninja", &["bench"]).exits(1).says("straight n=10 prog_id=0 has wcet 200000");
}

#[test]
fn a_host_command_that_fails_is_not_saved_by_its_output() {
    let project = with_commands(1);
    project.bootproof(&["bench", "old"]).passes();
    project.edit("bootproof.toml", "cat old.log", "cat old.log; exit 7");
    project.bootproof(&["bench", "old"]).exits(1);
}

#[test]
fn settings_for_a_misspelt_benchmark_are_refused() {
    let project = with_guest();
    project.write("bootproof.toml", "[bench.targets.bench-verifer]\nsizes = { straight = [4000] }\n");
    project.bootproof(&["bench"]).exits(2).is(expect![[r#"
        status 2
        --- stderr
        error: bootproof.toml has settings for `bench-verifer`, which is not a benchmark
        help: did you mean `bench-verifier`?
    "#]]);
    project.write("bootproof.toml", "[bench.targets.bench-verifier]\ncommand = 'true'\n");
    project.bootproof(&["bench"]).exits(2).is(expect![[r#"
        status 2
        --- stderr
        error: `bench-verifier` is both a Makefile target and a host command
        help: rename it under [bench.targets] in bootproof.toml
    "#]]);
}

#[test]
fn a_run_writes_its_baseline_and_is_then_held_to_it() {
    let project = with_commands(1);
    project.edit("bootproof.toml", "old.log'\n", "old.log'\nbaseline = 'old.toml'\nrequire = ['baseline']\n");
    brief(project.bootproof(&["bench", "old"])).exits(1).is(expect![[r#"
        status 1
        running 1 target, N at a time
        FAIL <time>  old
                       baseline: <temp>/old.toml does not exist; write it with --write-baseline
        …
                       baseline    BROKEN      nothing to compare

        FAIL old: baseline: <temp>/old.toml does not exist; write it with --write-baseline
          show the log:  bootproof log old
          run it again:  bootproof bench old

        evidence: .bootproof/evidence/<run>
        The run failed: 1 of 1 test did not pass.
        0 passed, 1 failed, 0 skipped
    "#]]);
    brief(project.bootproof(&["bench", "new", "--write-baseline"])).exits(2).is(expect![[r#"
        status 2
        running 1 target, N at a time
        PASS <time>  new
        …
        evidence: .bootproof/evidence/<run>
        The run succeeded: 1 test ran, with no failure.
        1 passed, 0 failed, 0 skipped
        --- stderr
        error: none of these benchmarks has a baseline
        help: set `baseline = "FILE"` under [bench.targets.NAME] in bootproof.toml
    "#]]);
    brief(project.bootproof(&["bench", "--write-baseline", "-j1"])).passes().is(expect![[r#"
        status 0
        running 2 targets, N at a time
        PASS <time>  old
        …
        PASS <time>  new
        …
        evidence: .bootproof/evidence/<run>
        The run succeeded: 2 tests ran, with no failure.
        2 passed, 0 failed, 0 skipped
        --- stderr
        wrote old.toml
    "#]]);
    project.bootproof(&["bench", "old"]).passes();
    project.edit("old.log", "wcet=20\r", "wcet=21\r");
    brief(project.bootproof(&["bench", "old"])).exits(1).is(expect![[r#"
        status 1
        running 1 target, N at a time
        FAIL <time>  old
                       baseline: straight n=10: wcet rose from 20 to 21
        …
                       straight        0     10      10   1398 cycles    21  3968
        …
                       straight  wcet    2.000      0.99           1.00
        …
                       baseline    BROKEN      counts changed; accept them with --write-baseline

        FAIL old: baseline: straight n=10: wcet rose from 20 to 21
          show the log:  bootproof log old
          run it again:  bootproof bench old

        evidence: .bootproof/evidence/<run>
        The run failed: 1 of 1 test did not pass.
        0 passed, 1 failed, 0 skipped
    "#]]);
    project.edit("old.log", "states=10 ", "states=11 ");
    brief(project.bootproof(&["bench", "--write-baseline", "-j1"])).exits(1).is(expect![[r#"
        status 1
        running 2 targets, N at a time
        FAIL <time>  old
                       states: straight n=10 prog_id=0 has 11 states, over (0 + 1) * 10 = 10
        …
                       straight        0     10      11   1398 cycles    21  3968
        …
                       straight  states  1.000      0.98           1.00
                       straight  wcet    2.000      0.99           1.00
        …
                       states      BROKEN      states <= (0 + 1) * insns
        …
        PASS <time>  new
        …
        FAIL old: states: straight n=10 prog_id=0 has 11 states, over (0 + 1) * 10 = 10
          show the log:  bootproof log old
          run it again:  bootproof bench old

        evidence: .bootproof/evidence/<run>
        The run failed: 1 of 2 tests did not pass.
        1 passed, 1 failed, 0 skipped
        --- stderr
        no baseline is written, because the run failed
    "#]]);
    assert!(project.read("old.toml").contains("\"straight n=10\" = 20\n"));
}

fn compare(project: &Project, flags: &[&str]) -> Output {
    project.bootproof(&[&["bench", "compare", "old", "new", "--repeats", "3"], flags].concat())
}

#[test]
fn compare_runs_both_orders_and_keeps_every_run() {
    let project = with_commands(2);
    let json = compare(&project, &["--max-ratio", "2", "--evidence", "kept", "--json"]).passes().json();
    assert_eq!((&json["verdict"], &json["programs"][0]["ratio"]["median"]), (&"within".into(), &2.0.into()));
    assert_eq!(project.read("order"), "old\nnew\nnew\nold\n".repeat(3));
    assert!(project.read("kept/comparison.json").contains("\"candidate\": \"new\""));
    for run in ["kept/001-a", "kept/006-b"] {
        project.bootproof(&["evidence", "verify", run]).passes();
    }
    compare(&project, &["--max-ratio", "2", "--evidence", "kept"]).exits(2).is(expect![[r#"
        status 2
        --- stderr
        error: kept already exists
        help: name a new folder
    "#]]);
}

#[test]
fn compare_fails_unless_it_is_within() {
    let project = with_commands(2);
    project.write("bootproof.toml", format!("keep_runs = 1\n{}", project.read("bootproof.toml")));
    compare(&project, &["--max-ratio", "1.9"]).exits(1).is(expect![[r#"
        status 1
        program              median A  spread       median B  spread    B/A        interval  verdict
        straight n=10     1398 cycles    0.0%    2796 cycles    0.0%  2.000  2.000 to 2.000   slower
        straight n=50     3974 cycles    0.0%    7948 cycles    0.0%  2.000  2.000 to 2.000   slower
        straight n=100    7676 cycles    0.0%   15352 cycles    0.0%  2.000  2.000 to 2.000   slower
        straight n=500   41533 cycles    0.0%   83066 cycles    0.0%  2.000  2.000 to 2.000   slower
        straight n=1000  93551 cycles    0.0%  187102 cycles    0.0%  2.000  2.000 to 2.000   slower
        slower: max ratio 1.9, 6 rounds
        --- stderr
        round 1 of 6
        round 2 of 6
        round 3 of 6
        round 4 of 6
        round 5 of 6
        round 6 of 6
        evidence: <temp>/.bootproof/comparisons/<run>
    "#]]);
    project.write("new.log", series(&PUBLISHED.map(|(n, _)| (n, 0))));
    compare(&project, &["--max-ratio", "9"]).exits(1).is(expect![[r#"
        status 1
        not compared: straight n=10 does not have its cycles in every run of both
        not compared: straight n=10 is not timed
        not compared: straight n=100 does not have its cycles in every run of both
        not compared: straight n=100 is not timed
        not compared: straight n=1000 does not have its cycles in every run of both
        not compared: straight n=1000 is not timed
        not compared: straight n=50 does not have its cycles in every run of both
        not compared: straight n=50 is not timed
        not compared: straight n=500 does not have its cycles in every run of both
        not compared: straight n=500 is not timed
        inconclusive: max ratio 9, 6 rounds
        --- stderr
        round 1 of 6
        round 2 of 6
        round 3 of 6
        round 4 of 6
        round 5 of 6
        round 6 of 6
        evidence: <temp>/.bootproof/comparisons/<run>
    "#]]);
    assert_eq!(std::fs::read_dir(project.path(".bootproof/comparisons")).unwrap().count(), 1);
    project.write("new.log", "");
    compare(&project, &["--max-ratio", "9"]).exits(1).is(expect![[r#"
        status 1

        FAIL new: log: the log has no measurement: no cost line, Criterion result or match of a `pattern`
          show the log:  bootproof log new
          run it again:  bootproof bench new

        evidence: .bootproof/comparisons/<run>/001-b
        The run failed: 1 of 1 test did not pass.
        0 passed, 1 failed, 0 skipped
        --- stderr
        round 1 of 6
        error: nothing is compared, because `new` did not pass
    "#]]);
    compare(&project, &["--max-ratio", "nan"]).exits(2).is(expect![[r#"
        status 2
        --- stderr
        error: invalid value 'nan' for '--max-ratio <R>': expected a finite number above 0

        For more information, try '--help'.
    "#]]);
}
