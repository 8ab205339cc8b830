//! How many tests run at once, and that a crowd fails none.

use needs::needs;

use crate::support::{EXIT_DEVICE, IDLE_MACHINE, Project};

/// Tests that each note when they begin and end, and wait a while for `company` so that those which may overlap do.
fn waiting_tests(count: usize, company: usize) -> Project {
    let project = Project::empty();
    let (notes, boot) =
        (project.notes(), format!("{IDLE_MACHINE} {EXIT_DEVICE} -smp 3 -drive file=disk,format=raw"));
    let wait =
        format!("for try in 1 2 3 4 5 6; do [ $$(wc -l < {notes}/turns) -ge {company} ] || sleep 0.5; done");
    let tests = Vec::from_iter((0..count).map(|number| format!("test-{number}"))).join(" ");
    let rules = format!(
        "{tests}: enter\n\ttimeout 60 {boot} -serial file:log; test $$? = 33\n\techo -1 >> {notes}/turns\n\
         enter:\n\techo 1 >> {notes}/turns; {wait}; sleep 1\n"
    );
    project.write("Makefile", rules).write_disk("disk", "ok");
    project
}

/// On one processor.
fn most_at_once(project: &Project, flags: &[&str]) -> i32 {
    let script =
        "rm -f $0/turns; exec taskset -c $(taskset -pc $$ | grep -o '[0-9]*$') bootproof run --fresh \"$@\"";
    project.tool("sh", &[&["-c", script, &project.notes()], flags].concat()).passes();
    let changes = Vec::from_iter(project.noted("turns").lines().map(|line| line.parse::<i32>().unwrap()));
    (0..=changes.len()).map(|count| changes[..count].iter().sum()).max().unwrap()
}

#[needs(namespaces)]
#[test]
fn jobs_is_the_number_of_tests_whatever_their_guests_are() {
    assert_eq!(most_at_once(&waiting_tests(3, 2), &["-j2"]), 2);
}

#[needs(namespaces)]
#[test]
fn without_jobs_tests_that_left_the_processor_idle_share_it_next_time() {
    let project = waiting_tests(3, 3);
    assert_eq!([(); 2].map(|()| most_at_once(&project, &[])), [1, 3]);
}

/// The first QEMU of `test-a` never ends, and has `rivals` for the one processor. A later one does some `work`.
fn verdict_after_a_crowd(rivals: usize, work: usize) -> serde_json::Value {
    let project = Project::new(
        "test-a:\n\ttimeout $(LIMIT) qemu-system-x86_64 -kernel k -serial file:log; grep -q ok log\n",
    );
    let qemu = format!(
        "#!/bin/bash\necho start > log\nif mkdir {}/first; then while :; do :; done; fi\n\
         for ((i = 0; i < {work}; i++)); do :; done; echo ok > log\n",
        project.notes()
    );
    project.write_script("bin/qemu-system-x86_64", &qemu).write("k", "");
    let script = format!(
        "taskset -pc $(taskset -pc $$ | grep -o '[0-9]*$') $$ > /dev/null\n\
         for rival in $(seq {rivals}); do setsid timeout 4 sh -c 'while :; do :; done' > /dev/null 2>&1 & done\n\
         exec bootproof run -j2 --json LIMIT=4"
    );
    project.tool("sh", &["-c", &script]).json()["results"][0].clone()
}

#[test]
fn a_test_that_runs_out_of_time_in_a_crowd_runs_again_alone() {
    let result = verdict_after_a_crowd(24, 100_000);
    assert_eq!(result["verdict"], "passed", "{result}");
    assert_eq!(result["notes"][0], "ran again alone, because it ran out of time among other tests");
}

#[test]
fn a_hang_in_a_crowd_stands_if_it_had_the_time_that_a_pass_takes() {
    assert_eq!(verdict_after_a_crowd(1, 0)["verdict"], "failed");
}
