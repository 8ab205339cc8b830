//! `bench`, `bench reduce` and `bench compare`. The logs are synthetic: `scripts/test-ebpf` measures a real verifier.

use crate::support::Project;

/// The ticks are those that axiomos publishes.
const PUBLISHED: [(u64, u64); 5] = [(10, 1398), (50, 3974), (100, 7676), (500, 41533), (1000, 93551)];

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
    let table =
        project.bootproof(&["bench", "reduce", "uart.log", "--csv", "a.csv", "--plot", "a.svg"]).passes();
    table.says("93551 cycles").says("92.93      0.93           1.08");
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
    assert_eq!(output.says("growth: straight: cycles").json()["passed"], false);
    project.bootproof(&["bench", "reduce", "/dev/null"]).exits(1).says("no measurement");

    project.edit("uart.log", "states=100 ", "states=150 ");
    project
        .bootproof(&["bench", "reduce", "uart.log"])
        .exits(1)
        .says("straight n=100 prog_id=2 has 150 states");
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
    reduce(&[]).exits(1).says("has 30 states");
    reduce(&["--benchmark", "bench-loops"]).passes();
    reduce(&["--benchmark", "bench-loops", "--height", "1"]).exits(1);
    reduce(&["--pattern", r"took (?<n>\d+) states for (?<states>\d+)"]).passes();
}

#[test]
fn bad_input_exits_2_with_its_cause() {
    let project = with_log();
    let reduce =
        |flags: &[&str]| project.bootproof(&[&["bench", "reduce", "uart.log"], flags].concat()).exits(2);
    project.bootproof(&["bench", "reduce", "absent.log"]).exits(2).says("cannot read absent.log");
    project.bootproof(&["bench", "reduce", "/dev/zero"]).exits(2).says("past the limit");
    reduce(&["--profile", "tiny"]).says("cloud, embedded");
    reduce(&["--benchmark", "bench-x"]).says("no [bench.targets.bench-x]");
    reduce(&["--write-baseline"]).says("--baseline FILE");
    reduce(&["--csv", "./uart.log"]).says("--csv would replace ./uart.log, which is no table of bootproof's");
    reduce(&["--baseline", "uart.log", "--write-baseline"]).says("name another file");
    assert_eq!(project.read("uart.log"), series(&PUBLISHED));
    project.write("new.toml", "schema = 2\nmore = 1\n");
    reduce(&["--baseline", "new.toml"]).says("has schema 2");
    for (keys, cause) in [
        ("heigth = 1", "did you mean `height`?"),
        ("max_exponent = nan", "a finite number"),
        ("require = ['grwth']", "did you mean `growth`?"),
        ("attachments = [{ shape = 'a', n = 1, hz = 0 }]", "nonzero"),
        ("command = 'true'", "belongs to one benchmark"),
        ("version_pattern = 'v'", "must have one group"),
    ] {
        project.write("bootproof.toml", format!("[bench.defaults]\n{keys}\n"));
        reduce(&[]).says("bootproof.toml:").says(cause);
    }
}

#[test]
fn reduce_writes_a_baseline_only_from_a_log_that_passes() {
    let project = with_log();
    let gate = ["bench", "reduce", "uart.log", "--baseline", "counts.toml"];
    let write = [&gate[..], &["--write-baseline"]].concat();
    project.bootproof(&gate).exits(1).says("does not exist");
    project.bootproof(&write).passes();
    project.bootproof(&gate).passes().says("10 counts unchanged");
    project.edit("uart.log", "wcet=200\r", "wcet=201\r");
    project.bootproof(&gate).exits(1).says("straight n=100: wcet rose from 200 to 201");
    project.bootproof(&write).passes();
    project.bootproof(&gate).passes();
    project.edit("uart.log", "wcet=201\r", "wcet=999999\r");
    project.bootproof(&write).exits(1).says("counts.toml is not written");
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
    project.bootproof(&["bench", "--evidence", "kept"]).passes().says("93551 cycles").never_says("test-boot");
    project.bootproof(&["evidence", "verify", "kept"]).passes();
    let kept = project.tool("find", &["kept", "-type", "f"]);
    kept.says("figures.json").says("figures.csv").says("plot.svg");

    project.edit("manifests/verifier.manifest", "states=500 ", "states=501 ");
    project.bootproof(&["bench", "bench-*"]).exits(1).says("straight n=500 prog_id=3 has 501 states");
    project.write("manifests/verifier.manifest", "kernel nothing to report\nexit 0\n");
    project.bootproof(&["bench"]).exits(1).says("no measurement");
}

#[test]
fn only_ninja_bench_measures_and_it_measures_every_time() {
    let project = with_guest();
    project.write("host.log", series(&PUBLISHED));
    project.write("bootproof.toml", "[bench.targets.host]\ncommand = 'echo ran >> runs; cat host.log'\n");
    project.bootproof(&["ninja"]).passes();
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
    project.bootproof(&["bench"]).exits(2).says("did you mean `bench-verifier`?");
    project.write("bootproof.toml", "[bench.targets.bench-verifier]\ncommand = 'true'\n");
    project.bootproof(&["bench"]).exits(2).says("both a Makefile target and a host command");
}

#[test]
fn a_run_writes_its_baseline_and_is_then_held_to_it() {
    let project = with_commands(1);
    project.edit("bootproof.toml", "old.log'\n", "old.log'\nbaseline = 'old.toml'\nrequire = ['baseline']\n");
    project.bootproof(&["bench", "old"]).exits(1).says("old.toml does not exist");
    project.bootproof(&["bench", "new", "--write-baseline"]).exits(2).says("none of these benchmarks");
    project.bootproof(&["bench", "--write-baseline"]).passes().says("wrote old.toml");
    project.bootproof(&["bench", "old"]).passes();
    project.edit("old.log", "wcet=20\r", "wcet=21\r");
    project.bootproof(&["bench", "old"]).exits(1).says("wcet rose from 20 to 21");
    project.edit("old.log", "states=10 ", "states=11 ");
    project.bootproof(&["bench", "--write-baseline"]).exits(1).says("no baseline is written");
    assert!(project.read("old.toml").contains("\"straight n=10\" = 20\n"));
}

fn compare(project: &Project, flags: &[&str]) -> crate::support::Output {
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
    compare(&project, &["--max-ratio", "2", "--evidence", "kept"]).exits(2).says("already exists");
}

#[test]
fn compare_fails_unless_it_is_within() {
    let project = with_commands(2);
    project.write("bootproof.toml", format!("keep_runs = 1\n{}", project.read("bootproof.toml")));
    compare(&project, &["--max-ratio", "1.9"]).exits(1).says("slower: max ratio 1.9, 6 rounds");
    project.write("new.log", series(&PUBLISHED.map(|(n, _)| (n, 0))));
    compare(&project, &["--max-ratio", "9"]).exits(1).says("not timed").says("inconclusive: ");
    assert_eq!(std::fs::read_dir(project.path(".bootproof/comparisons")).unwrap().count(), 1);
    project.write("new.log", "");
    compare(&project, &["--max-ratio", "9"]).exits(1).says("no measurement").says("`new` did not pass");
    compare(&project, &["--max-ratio", "nan"]).exits(2).says("a finite number");
}
