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
    reduce(&["--csv", "./uart.log"]).says("is the log itself");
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
