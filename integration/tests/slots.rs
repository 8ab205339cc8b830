//! A boot takes as many job slots as its processors can keep busy.

use needs::needs;

use crate::run::run;
use crate::support::{EXIT_DEVICE, IDLE_MACHINE, Project};

/// The most tests that were running at one moment, of three whose guests have these options.
fn most_at_once(options: &str, jobs: &str) -> i32 {
    let project = Project::empty();
    let (notes, boot) =
        (project.notes(), format!("{IDLE_MACHINE} {EXIT_DEVICE} {options} -drive file=disk,format=raw"));
    // Each waits a while for company, so that tests which may overlap do.
    let wait = format!("for try in $$(seq 40); do [ $$(wc -l < {notes}/turns) -ge 2 ] || sleep 0.1; done");
    project.write(
        "Makefile",
        format!(
            "test-a test-b test-c: enter\n\ttimeout 60 {boot} -serial file:log; test $$? = 33\n\techo -1 >> {notes}/turns\n\
             enter:\n\techo 1 >> {notes}/turns; {wait}\n"
        ),
    );
    run(project.write_disk("disk", "ok"), &[jobs], 0);
    let changes = Vec::from_iter(project.noted("turns").lines().map(|line| line.parse::<i32>().unwrap()));
    (0..=changes.len()).map(|count| changes[..count].iter().sum()).max().unwrap()
}

#[needs(namespaces)]
#[test]
fn guests_with_more_processors_run_fewer_at_a_time() {
    assert_eq!(most_at_once("-smp 2", "-j3"), 1);
    assert_eq!(most_at_once("-smp 2", "-j4"), 2);
    assert_eq!(most_at_once("-smp 8 -icount auto", "-j2"), 2);
}
