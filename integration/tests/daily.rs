//! A kernel developer's day: from a red line to its cause, a debugger and a rerun.

mod completions;
mod dead_guests;
mod debug;
mod failures;
mod flags;
mod interruptions;
mod log;
mod places;

use std::collections::BTreeMap;

use crate::support::{EXIT_DEVICE, IDLE_MACHINE, Output, Project};

/// `$(call prove,NAME)` boots the kernel with NAME.txt, which `daily/kernel.c` describes, and checks its log.
const RULES: &str = "\
SECONDS = 120
BOOT = $(MACHINE) -kernel kernel.elf
define prove
@timeout $(SECONDS) $(BOOT) -initrd $(1).txt -serial file:$(1).log; test $$? -eq 33
@grep -q 'all done' $(1).log
@! grep -q PANIC $(1).log
endef
kernel.elf: kernel.c
\t@cc -m32 -g -ffreestanding -fno-pic -fno-stack-protector -fno-diagnostics-show-caret -c kernel.c
\t@ld -m elf_i386 -Ttext 0x100000 -n -z noexecstack kernel.o -o $@
";

const PASSES: &str = "booting\nall done\n";
const FAILS: &str = "booting\n";
const IDLES: &str = "booting\nwaiting for the disk\n!idle\n";

/// Has a proof `test-NAME` for each name and text.
fn kernel(guests: &[(&str, &str)]) -> Project {
    let mut project = Project::new(&format!("MACHINE = {IDLE_MACHINE} {EXIT_DEVICE}\n{RULES}"));
    project.environment.insert("LC_ALL".into(), "C".into());
    project.write("kernel.c", include_str!("daily/kernel.c"));
    for (name, text) in guests {
        add_test(project.write(&format!("{name}.txt"), text), name, &format!("$(call prove,{name})"));
    }
    project
}

fn add_test(project: &Project, name: &str, recipe: &str) {
    project.write("Makefile", project.read("Makefile") + &format!("test-{name}: kernel.elf\n\t{recipe}\n"));
}

/// Has `test-script`, which boots each text in turn, and fails at the first that does not end well.
fn script(guests: &[&str]) -> Project {
    let project = kernel(&[]);
    add_test(&project, "script", "@./boots.sh");
    let script = "#!/bin/sh\nfor text in *.txt; do\n  $BOOT -initrd $text -serial file:log\n  \
                  grep -q 'all done' log || { echo \"FAIL: $text never finished\"; exit 1; }\ndone\n";
    project.write_script("boots.sh", &script.replace("$BOOT", &boot()));
    for (text, number) in guests.iter().zip(1..) {
        project.write(&format!("{number}.txt"), text);
    }
    project
}

fn boot() -> String {
    format!("{IDLE_MACHINE} {EXIT_DEVICE} -kernel kernel.elf")
}

/// Each target of a run with `--json`, and what `pointer` leads to in its result.
fn each(output: &Output, pointer: &str) -> BTreeMap<String, String> {
    let text = |result: &serde_json::Value, pointer| {
        result.pointer(pointer).and_then(|value| value.as_str()).unwrap_or_default().to_owned()
    };
    let results = output.json()["results"].as_array().unwrap().clone();
    results.iter().map(|result| (text(result, "/target"), text(result, pointer))).collect()
}

/// The terminal's text without what differs from one run to the next.
fn steady(output: &Output) -> String {
    let rules = [
        (r" +\d+\.\d\ds  ", " <time>  "),
        (r"evidence/[\d.-]+[0-9a-f]{4}", "evidence/<run>"),
        (r"silent for \d+ s", "silent for <time>"),
        (r"\) at 0x[0-9a-f]+", ") at <address>"),
    ];
    let text = output.text().replace(&boot(), "<qemu>");
    rules
        .iter()
        .fold(text, |text, (old, new)| regex::Regex::new(old).unwrap().replace_all(&text, *new).into())
}

/// Compares with `daily/screens/NAME.txt`, whose first three lines must hold the cause.
#[track_caller]
fn shows(output: &Output, name: &str, cause: &str) {
    let path = format!("{}/integration/tests/daily/screens/{name}.txt", crate::support::REPOSITORY);
    let screen = steady(output);
    expect_test::expect_file![path].assert_eq(&screen);
    assert!(screen.lines().take(3).any(|line| line.contains(cause)), "{screen}");
}
