//! When a saved boot stands for a new one.

use crate::run::{LAUNCH, SAYS_OK, boots, guest, passing, proof, run, wrap_qemu};
use crate::support::{Output, Project};

#[track_caller]
fn reused(project: &Project, arguments: &[&str], status: i32) -> bool {
    run(project, arguments, status)["test-a"]["reused"].as_bool().unwrap()
}

#[test]
fn a_pass_is_reused_even_if_make_rebuilt_the_image_unless_fresh() {
    let project = proof(&format!("{LAUNCH} -netdev user,id=n,restrict=on"), "kernel ok\nexit 0\n", SAYS_OK);
    wrap_qemu(&project, "");
    assert!(!reused(&project, &[], 0));
    std::fs::remove_file(project.path("build/a.iso")).unwrap();
    project.bootproof(&["run"]).passes().says("reused");
    assert_eq!(boots(&project), 1);
    assert!(!reused(&project, &["--fresh"], 0));
    assert_eq!(boots(&project), 2);
}

#[test]
fn whatever_shapes_the_boot_makes_it_boot_again() {
    let project = proof(&format!("MODE=1 {LAUNCH}\nexport SHARED = 1"), "kernel ok\nexit 0\n", SAYS_OK);
    wrap_qemu(&project, "# first");
    run(&project, &[], 0);
    for (file, old, new) in [
        ("manifests/a.manifest", "kernel ok", "kernel ok too"),
        ("Makefile", "$(BOOT)", "$(BOOT) -m 40M"),
        ("Makefile", "MODE=1", "MODE=2"),
        ("Makefile", "SHARED = 1", "SHARED = 2"),
        ("bin/qemu-system-x86_64", "# first", "# other"),
        ("proofs/test-a.markers", "exit-status", "timeout 70\nexit-status"),
    ] {
        assert!(!reused(project.edit(file, old, new), &[], 0), "{new}");
    }
    let with = |name| Output::of(project.command("bootproof", &["run"]).env(name, "none")).passes();
    // A wrapper may read any variable, and QEMU itself only its own.
    with("UNRELATED").never_says("reused");
    std::fs::remove_dir_all(project.path("bin")).unwrap();
    assert!(!reused(&project, &[], 0));
    with("UNRELATED").says("reused");
    with("QEMU_AUDIO_DRV").never_says("reused");
}

#[test]
fn a_file_that_the_boot_read_or_looked_for_makes_it_boot_again() {
    let project = passing();
    wrap_qemu(project.write("data/read", "one"), "cat data/read data/absent >/dev/null 2>&1");
    run(&project, &[], 0);
    assert!(reused(project.write("data/unrelated", ""), &[], 0));
    assert!(!reused(project.write("data/read", "two"), &[], 0));
    assert!(!reused(project.write("data/absent", ""), &[], 0));
}

#[test]
fn an_edited_marker_judges_the_saved_boot_and_a_failure_otherwise_boots_again() {
    let project = passing();
    run(&project, &[], 0);
    assert!(reused(project.edit("proofs/test-a.markers", "'ok'", "'absent'"), &[], 1));
    assert!(!reused(&project, &[], 1));
    assert!(reused(project.edit("proofs/test-a.markers", "'absent'", "'ok'"), &[], 0));
}

#[test]
fn a_saved_log_that_was_changed_is_not_reused() {
    let project = passing();
    run(&project, &[], 0);
    project
        .tool("sh", &["-c", "for file in .bootproof/boots-2/files/*; do echo edited >> $file; done"])
        .passes();
    assert!(!reused(&project, &[], 0));
}

#[test]
fn a_launch_that_reads_what_cannot_be_tracked_is_never_reused() {
    for recipe in [
        format!("{LAUNCH} -readconfig machine.cfg"),
        format!("{LAUNCH} -drive file=fat:guest,format=raw,if=none,readonly=on"),
        format!("cat machine.cfg | {LAUNCH}"),
    ] {
        let project = proof(&recipe, "kernel ok\nexit 0\n", SAYS_OK);
        run(project.write("machine.cfg", "[memory]\n  size = \"40\"\n"), &[], 0);
        let result = &run(&project, &[], 0)["test-a"];
        assert!(
            result["reused"] == false && result["notes"].to_string().contains("never reused"),
            "{result}"
        );
    }
}

#[test]
fn failed_proofs_start_first_and_then_long_ones() {
    let project = Project::with_guest(&format!("test-a test-b test-c: test-%: build/%.iso\n\t{LAUNCH}\n"));
    guest(&project, "a", "kernel ok\nexit 0\n", SAYS_OK);
    guest(&project, "b", "kernel ok\nexit 0\n", SAYS_OK);
    guest(&project, "c", "kernel wrong\nexit 0\n", SAYS_OK);
    let script = "echo \"$*\" | grep -o '[abc].iso' >>$notes/order\ncase $* in *b.iso*) sleep 2;; esac\n\
                  case $* in *c.iso*) exit 3;; esac\n";
    wrap_qemu(&project, &format!("{script}{}", crate::run::PRINT_OK));
    run(&project, &["-j1"], 1);
    run(&project, &["-j1", "--fresh"], 1);
    assert_eq!(project.noted("order"), "a.iso\nb.iso\nc.iso\nc.iso\nb.iso\na.iso\n");
}

#[test]
fn the_work_folder_stays_bounded_and_out_of_git() {
    let project = passing();
    project.write("bootproof.toml", "keep_runs = 1\nmax_cache_bytes = 1\n");
    let files_after = |round: usize| {
        guest(&project, &round.to_string(), "", SAYS_OK);
        project.write("Makefile", format!("include guest.mk\ntest-{round}: build/a.iso\n\t{LAUNCH}\n"));
        project
            .write("manifests/a.manifest", format!("kernel ok {round}\nexit 0\n"))
            .bootproof(&["run"])
            .passes();
        project.tool("find", &[".bootproof", "-type", "f"]).stdout.lines().count()
    };
    let counts = [1, 2, 3, 4].map(files_after);
    assert_eq!(counts[2], counts[3], "{counts:?}");
    project.tool("git", &["init", "-q"]).passes();
    project.tool("git", &["status", "--short"]).passes().never_says(".bootproof");
}
