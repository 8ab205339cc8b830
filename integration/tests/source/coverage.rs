//! `run --coverage`

use std::collections::BTreeMap;

use expect_test::expect;
use needs::needs;

use super::{ARM, CORTEX_M, Machine, RISCV, X86, X86_64, add_proof, add_rule};
use crate::support::{Output, Project};

/// In `kernel.c`: the body of `spin` after its lock, that of `divide`, the branch of `pass` and what follows it, and
/// the first statement of `kernel_main`.
const LINES: [u32; 5] = [22, 30, 55, 56, 61];

/// By test, the count of each of [`LINES`].
fn counts(lcov: &str) -> BTreeMap<String, [usize; 5]> {
    let test = |section: &str| {
        let record = section
            .split("SF:")
            .find(|record| record.lines().next().unwrap().ends_with("/kernel.c"))
            .unwrap();
        let count = |line| {
            record
                .lines()
                .find_map(|entry| entry.strip_prefix(&format!("DA:{line},")))
                .unwrap()
                .parse()
                .unwrap()
        };
        (section.lines().next().unwrap().to_owned(), LINES.map(count))
    };
    lcov.split("TN:").skip(1).map(test).collect()
}

fn cover(project: &Project, words: &[&str]) -> Output {
    project.bootproof(&[&["run", "--coverage=out", "-j1"], words].concat())
}

fn check(machine: Machine) {
    let project = machine.project(&[]);
    add_rule(&project, "qemu: pass.elf\n\t$(BOOT) -kernel $<");
    project
        .write("proofs/qemu.markers", "outcome qemu-startup-stall-guard.sh\nexit-status 33 124\nrequire kernel text 'all done'\nstop-after 0.1\n");
    cover(&project, &[]).exits(0);
    assert_eq!(counts(&project.read("out/lcov.info")), [("qemu".into(), [0, 0, 0, 1, 1])].into());
}

#[test]
fn on_x86() {
    [X86, X86_64].into_iter().for_each(check);
}

#[needs("command -v arm-none-eabi-gcc")]
#[test]
fn on_arm() {
    [ARM, CORTEX_M].into_iter().for_each(check);
}

#[needs("command -v riscv64-unknown-elf-gcc")]
#[test]
fn on_riscv() {
    check(RISCV);
}

#[needs(genhtml)]
#[test]
fn each_test_has_its_section_and_genhtml_takes_them() {
    let project = X86.project(&["pass"]);
    project.write_script(
        "boots.sh",
        "#!/bin/sh\n$BOOT -kernel divide.elf\n$BOOT -kernel pass.elf\ntest $? -eq 33\n",
    );
    add_rule(&project, "export BOOT\ntest_pass: pass.elf divide.elf\n\t@./boots.sh");
    // A saved boot has no record of its code, so it must not stand for the next.
    project.bootproof(&["run", "test?pass"]).exits(0);
    let output = cover(&project, &["test?pass"]).exits(0).text();
    let expected = [("test_pass".into(), [0, 0, 0, 1, 1]), ("test_pass_2".into(), [0, 1, 0, 1, 1])];
    assert_eq!(counts(&project.read("out/lcov.info")), expected.into());
    assert_eq!(counts(&project.read("out/total.info")), [(String::new(), [0, 1, 0, 2, 2])].into());

    // genhtml has the figures of the summary, whatever the compiler has made them.
    let page = std::process::Command::new("genhtml")
        .args(["-o", "html", "out/lcov.info"])
        .current_dir(project.path(""))
        .output()
        .unwrap();
    assert_eq!((page.status.code(), String::from_utf8(page.stderr).unwrap()), (Some(0), String::new()));
    let figures = |pattern: &str, text: &str| {
        regex::Regex::new(pattern).unwrap().captures(text).unwrap().extract::<2>().1.map(String::from)
    };
    assert_eq!(
        figures(r"(\d+) of +(\d+)  in all", &output),
        figures(r"(\d+) of (\d+) lines", &String::from_utf8(page.stdout).unwrap())
    );
    let summary = &output[output.find("lines that ran").unwrap()..output.find("in all").unwrap()];
    expect![[r#"
        lines that ran, as in out/lcov.info:
         N% N of N  kernel.c
         N% N of N  machine.h
         N% N of N  "#]]
    .assert_eq(&regex::Regex::new(r" +\d+").unwrap().replace_all(summary, " N"));
}

#[test]
fn code_that_ran_at_the_same_addresses_is_not_credited() {
    let project = X86.project(&["pass"]);
    add_rule(
        &project,
        "other: kernel.c\n\t$(MAKE) divide.elf COMPILER='cc -m32 -falign-functions=64 -fpatchable-function-entry=64'; mv divide.elf $@\ntest-pass: other",
    );
    project.write("bootproof.toml", "[targets.\"*\"]\nsymbols = [\"other\"]\n");
    expect![[r#"
        error: no coverage could be measured
          test-pass: none of the code in its ELF files ran at the addresses that they give
    "#]]
    .assert_eq(&cover(&project, &[]).exits(2).stderr);
}

#[test]
fn tests_that_share_a_checkpoint_each_count_the_whole_boot() {
    let project = Project::fixture("x86");
    let start = "require kernel text 'booting'\nprompt 'toy> '\ncheckpoint\n";
    for command in ["echo", "primes"] {
        project.write(
            &format!("proofs/run/{command}.markers"),
            format!("{start}run '{command}'\nstop-after 0.1\n"),
        );
    }
    let words = ["run/*", "HAVE_KVM=no"];
    assert!(project.bootproof(&[&["run"], &words[..]].concat()).exits(0).text().contains("resumed"));
    cover(&project, &words).exits(0);
    let lcov = project.read("out/lcov.info");
    let has_run =
        |section: &str| ["start", "primes"].map(|function| section.contains(&format!("FNDA:1,{function}\n")));
    assert_eq!(Vec::from_iter(lcov.split("TN:").skip(1).map(has_run)), [[true, false], [true, true]]);
}

#[test]
fn what_cannot_be_counted_is_said_with_its_remedy() {
    let project = X86.project(&["pass"]);
    add_proof(&project, "logs", "pass.elf", "-kernel pass.elf -d guest_errors");
    add_proof(&project, "kvm", "pass.elf", "-kernel pass.elf");
    add_rule(&project, "test-kvm: BOOT := $(subst tcg,kvm,$(BOOT))");
    let output = cover(&project, &["test-pass", "test-logs"]).exits(0).text();
    expect!["warning: coverage leaves out test-logs: QEMU has one log, and the launch uses it; leave out its -d, -D and -trace"].assert_eq(output.lines().find(|line| line.contains("leaves out")).unwrap());

    let failure = &cover(&project, &["test-kvm", "--json"]).exits(1).json()["results"][0]["failure"];
    expect![[r#"
        "--coverage needs TCG, and this launch uses kvm"
        ["help: have the Makefile or the script give QEMU `-accel tcg`, and no other accelerator"]"#]]
    .assert_eq(&format!("{}\n{}", failure["headline"], failure["detail"]));
    assert_eq!(project.read("out/lcov.info") + &project.read("out/total.info"), "");

    let bare = X86.project(&["pass"]);
    expect![[r#"
        error: no coverage could be measured
          test-pass: no ELF file with source lines was found; build with -g, or name the file in bootproof.toml: symbols = ["PATH"]
    "#]].assert_eq(&cover(&bare, &["DEBUG="]).exits(2).stderr);
    cover(bare.write("out/total.info", "my notes"), &[]).is(expect![[r#"
        status 2
        --- stderr
        error: out/total.info exists, and is no lcov file
        help: name another folder with --coverage
    "#]]);
    assert_eq!(bare.read("out/total.info"), "my notes");
}
