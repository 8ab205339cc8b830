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

/// The script kills its first QEMU, whose processes fight over one processor. A later one runs for `ticks` of
/// processor time, and passes.
fn result_after_a_crowd(ticks: usize) -> serde_json::Value {
    let project = Project::new("test-a:\n\t./suite\n");
    let suite = format!(
        "#!/bin/sh\nif mkdir {}/first; then timeout 2 qemu-system-x86_64 -kernel crowd; else qemu-system-x86_64 -kernel k; fi\n",
        project.notes()
    );
    let qemu = format!(
        "#!/bin/bash\nif [ $2 = crowd ]; then for rival in 1 2 3; do while :; do :; done & done; while :; do :; done; fi\n\
         until read -a stat < /proc/$$/stat; ((stat[13] + stat[14] >= {ticks})); do :; done\n"
    );
    project.write_script("bin/qemu-system-x86_64", &qemu).write_script("suite", &suite);
    let script = "exec taskset -c $(taskset -pc $$ | grep -o '[0-9]*$') bootproof run -j2 --json";
    project.tool("sh", &["-c", script]).json()["results"][0].clone()
}

#[needs(namespaces)]
#[test]
fn a_test_that_runs_out_of_time_in_a_crowd_runs_again_alone() {
    let result = result_after_a_crowd(300);
    assert_eq!(result["verdict"], "passed", "{result}");
    assert_eq!(result["notes"][0], "ran again alone, because the host was busy when it ran out of time");
}

#[test]
fn a_hang_in_a_crowd_stands_if_it_had_the_time_that_a_pass_takes() {
    assert_eq!(result_after_a_crowd(0)["verdict"], "failed");
}
