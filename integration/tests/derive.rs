//! `refresh`, `list` and `explain`: what goes into the registry.

use toml::{Table, Value};

use crate::support::{BOOTPROOF, Output, Project, expect};

const CHECKED: &str = "timeout 5 qemu-system-x86_64 -kernel k -serial file:log; grep -q ok log";

fn registry(project: &Project) -> Value {
    project.bootproof(&["refresh"]).passes();
    Value::Table(project.read("proof-registry.toml").parse::<Table>().unwrap())
}

fn names(table: &Value) -> Vec<&str> {
    table.as_table().unwrap().keys().map(String::as_str).collect()
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

#[test]
fn the_suite_gives_every_field() {
    let registry = registry(&Project::suite(8));
    assert_eq!(names(&registry["proofs"]).len(), 8);
    let net = &registry["proofs"]["test-net-001"];
    let fields = ["manifest", "iso", "profile", "timeout", "harness", "markers", "statuses"]
        .map(|key| text(&net[key]));
    assert_eq!(
        fields.join(" "),
        "manifests/net-001.manifest build/net-001.iso common-net 20 tools/qemu-net-001-smoke.sh \
         tools/proofs/qemu-net-001-smoke.markers [1]"
    );
    assert!(text(&registry["profiles"]["common-net"]).contains(r#""-m $(QEMU_MEM)", "$(QEMU_ACCEL)""#));
    assert_eq!(text(&registry["variables"]["QEMU_MEM"]), "64M");
    assert_eq!(names(&registry["host_probed"]), ["HAVE_KVM", "QEMU_ACCEL"]);
    assert_eq!(text(&registry["proofs"]["test-memory-002"]["overrides"]), r#"{ QEMU_MEM = "160M" }"#);
    for shape in ["shared-iso-003", "submake-006"] {
        assert_eq!(
            text(&registry["proofs"][&format!("test-{shape}")]["manifest"]),
            format!("manifests/{shape}.manifest")
        );
    }
    assert!(registry["proofs"]["test-script-007"].get("markers").is_none());
    let skipped =
        names(&registry["skipped"]).into_iter().map(|name| text(&registry["skipped"][name]["reason"]));
    assert_eq!(skipped.collect::<Vec<_>>(), ["no-assertion", "custom-assertion", "multi-boot"]);
}

#[test]
fn the_registry_is_the_same_bytes_whatever_the_host() {
    let refreshed = |project: &Project, arguments: &[&str]| {
        let mut command = project.command(BOOTPROOF, arguments);
        Output::of(command.env("QEMU_MEM", arguments.len().to_string())).passes();
        project.read("proof-registry.toml")
    };
    let (project, elsewhere) = (Project::suite(8), Project::suite(8));
    let first = refreshed(&project, &["refresh"]);
    elsewhere.write("kvm", "").edit("Makefile", "BUILD        :=", "# A new comment.\nBUILD :=");
    elsewhere.tool("make", &["build/net-001.iso", "build/system.iso"]).passes();
    assert_eq!(refreshed(&elsewhere, &["refresh", "QEMU_TIMEOUT=1"]), first);
}

#[test]
fn absolute_paths_do_not_tie_the_registry_to_its_folder() {
    let makefile = "TOP := $(shell pwd)\nOUT := $(CURDIR)/out\n$(OUT)/k $(TOP)/disk: ; touch $@\n\
                    test: $(OUT)/k $(TOP)/disk\n\ttimeout 5 qemu-system-arm -kernel $< -hda $(word 2,$^) -dtb $(abspath x)\n";
    let (one, other) = (Project::new(makefile), Project::new(makefile));
    assert_eq!(registry(&one), registry(&other));
    one.bootproof(&["check"]).passes();
}

#[test]
fn adding_a_proof_renames_no_profile() {
    let rule = |name: &str, option: &str| {
        format!("{name}:\n\ttimeout 5 qemu-system-arm $(COMMON) {option} -kernel k\n")
    };
    let project = Project::new(&format!("COMMON = -M virt -m 1G\n{}", rule("test-z", "-smp 2")));
    let before = registry(&project)["proofs"]["test-z"]["profile"].clone();
    project.write("Makefile", project.read("Makefile") + &rule("test-a", "-smp 4"));
    let after = registry(&project);
    assert_eq!(after["proofs"]["test-z"]["profile"], before);
    assert_ne!(after["proofs"]["test-a"]["profile"], before);
}

#[test]
fn a_probe_that_no_proof_needs_never_runs_and_is_not_recorded() {
    let project = Project::new(&format!("CC := $(shell touch ran)\nk: ; $(CC) k.c\ntest: k\n\t{CHECKED}\n"));
    assert!(names(&registry(&project)["host_probed"]).is_empty());
    assert!(!project.path("ran").exists());
}

#[test]
fn a_probe_that_decides_structure_is_recorded_as_assumed() {
    let project =
        Project::new("include $(shell cat board).mk\ntest:\n\ttimeout 5 qemu-system-arm -M $(MACHINE)\n");
    project.write("board", "a").write("a.mk", "MACHINE = virt\n").write("b.mk", "MACHINE = raspi2b\n");
    assert_eq!(names(&registry(&project)["assumed"]).len(), 1);
    project.write("board", "b");
    project.bootproof(&["check"]).exits(1).is(expect![[r#"
        status 1
        registry: proof-registry.toml is stale (- registry, + Makefile)
          [variables]
        -   MACHINE = "virt"
        +   MACHINE = "raspi2b"
          [assumed]
        -   "$(shell cat board)" = "a"
        +   "$(shell cat board)" = "b"
        note: a probe under [assumed] decides part of the registry, and answers differently on this host
        help: run `bootproof refresh` and commit the result
        violated: test: word 2 (after `-M`) is `raspi2b` for make, `virt` in the registry
        launch: 0 holds, 0 not attempted, 1 violated
    "#]]);
}

#[test]
fn a_missing_cross_compiler_does_not_hide_the_registry() {
    let guard = "ifeq ($(shell which no-such-gcc),)\n$(error install no-such-gcc)\nendif\n";
    let project = Project::new(&format!("{guard}test:\n\t{CHECKED}\n"));
    assert_eq!(names(&registry(&project)["proofs"]), ["test"]);
    project.bootproof(&["check"]).exits(1).is(expect![[r#"
        status 1
        registry: proof-registry.toml matches the Makefile (1 proof, 0 skipped)
        not attempted: test: Makefile:2: *** install no-such-gcc.  Stop.
        failed: no launch holds, so nothing was checked; `bootproof list` says what would make a proof
        launch: 0 holds, 1 not attempted, 0 violated
    "#]]);
}

#[test]
fn what_cannot_be_evaluated_skips_only_the_targets_that_need_it() {
    let project = Project::new(&format!("test-a:\n\tqemu-system-arm $(guile 1)\ntest-b:\n\t{CHECKED}\n"));
    let registry = registry(&project);
    assert_eq!((names(&registry["proofs"]), names(&registry["skipped"])), (vec!["test-b"], vec!["test-a"]));
}

#[test]
fn every_launch_is_listed_and_nothing_else_is() {
    let project = Project::new(&format!(
        "version:\n\tqemu-system-arm -version\n\t@echo run qemu-system-arm -M virt\n\
         dtb:\n\tqemu-system-arm -M virt,dumpdtb=x.dtb\n\
         debug:\n\tqemu-system-arm -M virt -s -S\n\
         test-background:\n\tqemu-system-arm -M virt & sleep 1; grep ok log\n\
         test-one:\n\t{CHECKED}\n\
         test-after: test-one\n\t{CHECKED}\n\
         boot.log:\n\tqemu-system-arm -M virt -nographic > $@\n\
         test-log: boot.log\n\tgrep -q ok $<\n\
         run-%:\n\tqemu-system-arm -kernel $*\n\
         test-modes:\n\t$(MAKE) test-one A=1\n\t$(MAKE) test-one A=2\n\
         run:\n\tqemu-system-arm -M virt || exit $$(($$? >> 1))\n\
         test-one-more: test-one\n\tgrep -q more log\n\
         test-script:\n\tsh boot.sh\n\
         qemu:\n\tqemu-system-arm -M virt -nographic\ntest-by-eye: qemu\n\
         test-dist:\n\tcd dist; $(MAKE) qemu\n\
         test-host:\n\tsh host.sh\n\
         test-sub:\n\t$(MAKE) -C sub all\n\
         test-all-smp:\n\t$(MAKE) test SMP=2\n\
         test: test-one test-after\n\t@echo 'done (all; 2)'\n"
    ));
    project.write("boot.sh", "qemu-system-arm -M virt\n").write("host.sh", "true\n");
    project.write("sub/Makefile", format!("all: boot\nboot:\n\t{CHECKED}\n"));
    let registry = registry(&project);
    assert_eq!(names(&registry["proofs"]), ["test-one"]);
    let skipped = registry["skipped"].as_table().unwrap().iter().map(|(name, skip)| {
        assert!(!text(&skip["remedy"]).is_empty());
        format!("{name} {}{}", text(&skip["reason"]), skip.get("delegated").map_or("", |_| " delegated"))
    });
    assert_eq!(
        skipped.collect::<Vec<_>>(),
        [
            "boot.log no-assertion",
            "debug no-assertion",
            "qemu no-assertion",
            "run no-assertion",
            "run-% unsupported",
            "test-after multi-boot delegated",
            "test-all-smp unsupported delegated",
            "test-background background delegated",
            "test-by-eye no-assertion",
            "test-log custom-assertion delegated",
            "test-modes multi-boot delegated",
            "test-one-more custom-assertion delegated",
            "test-script unsupported delegated",
            "test-sub unsupported delegated",
        ]
    );
}

#[test]
fn a_pattern_rule_gives_a_proof_for_each_target_that_is_named() {
    let project = Project::new(
        "all: test-a $(patsubst %.k,test-%,b.k)\ntest-%: %.k\n\ttimeout 5 qemu-system-arm -kernel $< -nographic\n",
    );
    project
        .write("a.k", "")
        .write("b.k", "")
        .write("c.k", "")
        .write("proofs/test-c.markers", "exit-status 3\n");
    assert_eq!(names(&registry(&project)["proofs"]), ["test-a", "test-b", "test-c"]);
    project.bootproof(&["check"]).passes().is(expect![[r#"
        status 0
        registry: proof-registry.toml matches the Makefile (3 proofs, 1 skipped)
        launch: 3 holds, 0 not attempted, 0 violated
    "#]]);
}

#[test]
fn a_marker_file_replaces_the_recipes_checks_and_timeout() {
    let project = Project::new(&format!("test:\n\t{CHECKED}\nqemu:\n\tqemu-system-arm -M virt -nographic\n"));
    project
        .write("proofs/test.markers", "exit-status 1\ntimeout 7\n")
        .write("proofs/qemu.markers", "exit-status 0\n");
    let proofs = &registry(&project)["proofs"];
    assert_eq!(
        [&proofs["test"]["timeout"], &proofs["test"]["recipe_timeout"], &proofs["qemu"]["timeout"]].map(text),
        ["7", "5", "60"]
    );
    project.bootproof(&["explain", "test"]).passes().is(expect![[r#"
        status 0
        test: proof
          rule          Makefile:1
          launch line   Makefile:2
          iso           k
          command       qemu-system-x86_64 -kernel k -serial file:log
          timeout       7 s
          kernel log    log
          reads         k
          writes        log
          judged by     proofs/test.markers
          statuses      1
          replaces      outcome qemu-startup-stall-guard.sh
                        exit-status any
                        require kernel basic 'ok'
    "#]]);
    project.bootproof(&["check"]).passes();
}

#[test]
fn a_bad_marker_set_stops_refresh_and_keeps_the_old_registry() {
    let project = Project::new(&format!("test:\n\t{CHECKED}\n"));
    let before = registry(&project);
    project.write("proofs/test.markers", "exit-status 1\nrequier kernel text 'x'\n");
    project.bootproof(&["refresh"]).exits(2).is(expect![[r#"
        status 2
        --- stderr
        error: unknown directive `requier`
         --> proofs/test.markers:2:1
          |
        2 | requier kernel text 'x'
          | ^
          |
        help: did you mean `require`?
    "#]]);
    assert_eq!(Value::Table(project.read("proof-registry.toml").parse().unwrap()), before);
}

#[test]
fn refresh_overwrites_nothing_but_a_registry_that_it_can_read() {
    let project = Project::new(&format!("test:\n\t{CHECKED}\n"));
    project.bootproof(&["refresh", "--registry", "Makefile"]).exits(2).is(expect![[r#"
        status 2
        --- stderr
        error: Makefile exists and is not a registry
        help: name another path, or remove it
    "#]]);
    project.write("proof-registry.toml", "schema = 3\n");
    project.bootproof(&["refresh"]).exits(2).is(expect![[r#"
        status 2
        --- stderr
        error: the registry has schema 3, and this bootproof reads up to schema 2
         --> proof-registry.toml:1:10
          |
        1 | schema = 3
          |          ^
          |
        help: upgrade bootproof
    "#]]);
    project.write("proof-registry.toml", "<<<<<<< ours\n");
    project.bootproof(&["refresh"]).passes().is(expect![[r#"
        status 0
        proof-registry.toml: 1 proof, 0 skipped
    "#]]);
}

#[test]
fn settings_choose_benchmarks_and_permanent_variables() {
    let project = Project::new("M = 1G\nbench-a speed:\n\tqemu-system-arm -m $(M) -nographic\n");
    assert_eq!(names(&registry(&project)["benchmarks"]), ["bench-a"]);
    project.write("bootproof.toml", "benchmarks = ['speed']\n[variables]\nM = '2G'\n");
    let registry = registry(&project);
    assert_eq!(
        (names(&registry["benchmarks"]), text(&registry["variables"]["M"])),
        (vec!["speed"], "2G".into())
    );
    project.bootproof(&["check"]).passes().is(expect![[r#"
        status 0
        registry: proof-registry.toml matches the Makefile (0 proofs, 1 benchmark, 1 skipped)
        launch: 1 holds, 0 not attempted, 0 violated
    "#]]);
}

#[test]
fn a_mistyped_target_or_setting_gets_a_suggestion() {
    let project = Project::new(&format!("test-boot:\n\t{CHECKED}\n"));
    project.bootproof(&["explain", "test-bot"]).exits(2).is(expect![[r#"
        status 2
        --- stderr
        error: no target that starts QEMU matches `test-bot`
        help: did you mean `test-boot`?
    "#]]);
    project.write("bootproof.toml", "\nmin_hold = 1\n");
    project.bootproof(&["list"]).exits(2).is(expect![[r#"
        status 2
        --- stderr
        error: unknown field `min_hold`, expected one of `registry`, `variables`, `manifests`, `tests`, `benchmarks`, `min_holds`, `locale`, `startup`, `stall_retries`, `delegated_timeout`, `max_log_bytes`, `keep_runs`, `pins`, `bench`, `build`, `ctest`, `meson`, `build_jobs`, `max_cache_bytes`, `targets`
         --> bootproof.toml:2:1
          |
        2 | min_hold = 1
          | ^
          |
        help: did you mean `min_holds`?
    "#]]);
}

#[test]
fn list_names_each_target_with_what_judges_it() {
    let project = Project::suite(2);
    project.bootproof(&["list"]).passes().is(expect![[r#"
        status 0
        proof      test-net-001             tools/proofs/qemu-net-001-smoke.markers
        proof      test-plain-000           tools/proofs/qemu-plain-000-smoke.markers
        script     test-legacy-check        `awk` decides the verdict
        script     test-reboot-persistence  the recipe starts QEMU more than once
        skipped    run                      no-assertion: nothing checks the boot
        2 proofs, 2 script tests, 1 skipped
        `bootproof explain TARGET` says what would turn a skipped target into a proof.
    "#]]);
    let json = project.bootproof(&["list", "--json", "*net*"]).passes().json();
    assert_eq!(json["proofs"].as_object().unwrap().keys().collect::<Vec<_>>(), ["test-net-001"]);
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let project = Project::suite(2);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(Output::of(project.command(BOOTPROOF, &["list"]).stdout(writer)).passes().stderr, "");
}

#[test]
fn input_past_a_limit_is_refused_under_a_memory_cap() {
    let doubling: String = (0..40).map(|n| format!("V{} = $(V{n})$(V{n})\n", n + 1)).collect();
    let nested =
        format!("{}qemu-system-arm -M virt{}", "if true; then ".repeat(10_000), "; fi".repeat(10_000));
    let outputs = [
        "include Makefile\n".to_owned(),
        format!("V0 = x\n{doubling}test:\n\tqemu-system-arm $(V40)\n"),
        format!("test:\n\t{nested}\n"),
        format!("{}{}", "ifeq (a,a)\n".repeat(10_000), "endif\n".repeat(10_000)),
    ]
    .map(|makefile| {
        Project::new(&makefile).tool("sh", &["-c", "ulimit -v 1000000; exec bootproof list"]).whole()
    });
    expect![[r#"
        status 2
        --- stderr
        error: Makefile:1: includes and `$(eval)`s nest past the limit of 200 levels
        help: look for a file that includes itself
        status 0
        script     test  an expansion is past the limit of 16 MiB
        0 proofs, 1 script test, 0 skipped
        status 0
        script     test  commands are nested more than 32 deep
        0 proofs, 1 script test, 0 skipped
        status 2
        --- stderr
        error: Makefile:501: conditionals nest past the limit of 500 levels
        help: split the conditional into several
    "#]]
    .assert_eq(&outputs.concat());
}

#[test]
fn a_harness_may_be_given_a_terminal_log_that_nothing_writes() {
    let project = Project::new(
        "test:\n\ta=$$(mktemp); b=$$(mktemp); qemu-system-arm -serial file:$$a; ./judge.sh assert $$a $$b $$?\n",
    );
    assert_eq!(text(&registry(&project)["proofs"]["test"]["harness"]), "./judge.sh");
}

#[test]
fn object_files_do_not_each_read_a_makefile_that_looks_at_its_goals() {
    let objects: String = (0..40).map(|n| format!("{n}.o: ; cc -DQEMU -c makebuf.c\n")).collect();
    let project = Project::new(&format!(
        "include $(shell echo >>reads $(MAKECMDGOALS))\n{objects}test:\n\t{CHECKED}\n"
    ));
    registry(&project);
    assert_eq!(project.read("reads"), "\ntest\n");
}

fn many_targets() -> String {
    let boot = "$(shell echo >>asked; echo qemu-system-arm -M virt) -serial file:log; grep -q ok log";
    (0..200).map(|number| format!("test-{number}:\n\ttimeout 5 {boot}\n")).collect()
}

#[test]
fn a_probe_that_many_targets_share_runs_once() {
    let project = Project::new(&many_targets());
    project.bootproof(&["refresh"]).is(expect![[r#"
        status 0
        proof-registry.toml: 200 proofs, 0 skipped
    "#]]);
    assert_eq!(project.read("asked"), "\n");
}

#[test]
fn a_makefile_in_a_pipe_loses_no_target() {
    let project = Project::new(&many_targets());
    project.tool("sh", &["-c", "cat Makefile | bootproof refresh -f /dev/stdin"]).is(expect![[r#"
        status 0
        proof-registry.toml: 200 proofs, 0 skipped
    "#]]);
}
