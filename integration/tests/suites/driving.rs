//! Power cuts, keys, the screen and the machine's log.

use super::{kernel, suite};
use crate::run::run;
use crate::support::{IDLE_MACHINE, Project};

#[test]
fn a_power_cut_keeps_what_reached_the_disk_and_loses_the_rest() {
    let project = suite();
    project.edit("Makefile", "-serial stdio", "-serial file:build/serial.log -snapshot");
    let results = run(&project, &["run/power-cut"], 0);
    let log =
        std::fs::read_to_string(results["run/power-cut"]["attempts"][0]["kernel_log"].as_str().unwrap());
    let log = log.unwrap();
    let (before, after) = log.split_once("--- bootproof: power-cycle ---\n").unwrap();
    assert!(before.contains("\nwritten\n") && after.starts_with("toy kernel booting\n"), "{log}");

    // The note now stays in memory, where `read` finds it until the power goes.
    project.edit("kernel.c", "    move_note(1);\n", "").edit(
        "kernel.c",
        "    move_note(0);\n    say",
        "    say",
    );
    project.write(
        "proofs/run/power-cut.markers",
        project.read("proofs/run/power-cut.markers") + "forbid kernel line 'note: '\n",
    );
    project.bootproof(&["run", "run/power-cut"]).exits(1).says("no line matches after");
}

#[test]
fn the_recipes_checks_read_the_boot_before_a_power_cut_too() {
    let project = kernel();
    let recipe = "-display none -serial file:log -append 'read;write kept'; ! grep -qx 'note: ' log";
    project.edit("Makefile", "-serial stdio", recipe);
    let markers = "keep-recipe-checks\nenter cr\nrequire kernel text 'toy> '\npower-cycle\n\
                   then kernel line 'note: kept'\nthen kernel text 'toy> '\nsend 'poweroff'\n";
    project.write("proofs/run.markers", markers);
    assert_eq!(run(&project, &["run"], 1)["run"]["failure"]["summary"], "make exited with status 2");
}

#[test]
fn the_power_is_never_cut_on_the_users_own_disk() {
    let project = suite();
    project.write("bootproof.toml", "[targets.'run/power-cut']\nalone = true\n");
    let refusal =
        "FAIL run/power-cut: `power-cycle` would write to build/disk.img, which is not the test's own";
    project.bootproof(&["run", "run/power-cut"]).exits(1).says_line(refusal);
    assert!(project.read("build/disk.img").bytes().all(|byte| byte == 0));
}

#[test]
fn a_snapshot_is_not_dropped_from_a_disk_that_the_command_does_not_name_plainly() {
    for disk in [
        "-drive format=raw,file=blkdebug::disk",
        "-readconfig drives.cfg",
        "-hda flat.vmdk",
        "-hda split.qcow2",
    ] {
        let project =
            Project::new(&format!("test-a:\n\ttimeout 60 {IDLE_MACHINE} -snapshot {disk} -serial stdio\n"));
        project.write_disk("disk", "up").write("drives.cfg", "[drive]\nfile = \"disk\"\n");
        project.write("flat.vmdk", "version=1\ncreateType=\"monolithicFlat\"\nRW 1 FLAT \"disk\" 0\n\0");
        project.write("split.qcow2", [&b"QFI\xfb\0\0\0\x03"[..], &[0; 71], &[4]].concat());
        project.write("proofs/test-a.markers", "require kernel text 'up'\npower-cycle\nstop-after 0.1\n");
        let refusal = "FAIL test-a: `power-cycle` would write to a disk that may not be the test's own";
        project.bootproof(&["run"]).exits(1).says_line(refusal);
    }
}

#[test]
fn a_guest_that_polls_slowly_loses_nothing_from_its_port_or_its_keyboard() {
    let (project, text) = (kernel(), "ABCDEFGHIJKL");
    let keys = format!(
        "require screen text 'toy>'\ntype 'echo {text}'\npress ret\nthen screen line '{text}'\nstop-after 0.1\n"
    );
    let line = text.repeat(3);
    let port = format!(
        "enter cr\nrequire kernel text 'toy> '\nsend 'echo {line}'\nthen kernel line '{line}'\nstop-after 0.1\n"
    );
    project.write("proofs/run/keys.markers", keys).write("proofs/run/port.markers", port);
    project.edit("Makefile", "-serial stdio", "-nographic -append slow");
    project.bootproof(&["run", "run"]).passes().says_line("2 passed, 0 failed, 0 skipped, 2 stopped early");
}

#[test]
fn a_boot_is_not_stopped_before_its_last_key_and_its_failure_keeps_a_screenshot() {
    let project = kernel();
    let markers = "require screen text 'toy>'\ntype 'panic in the end of a line'\npress ret\n\
                   forbid screen text 'PANIC'\nstop-after 1\n";
    project.write("proofs/run-vga.markers", markers);
    let result = &run(&project, &["run-vga", "--html", "page.html"], 1)["run-vga"];
    assert_eq!(
        result["failure"]["summary"],
        "`forbid screen text 'PANIC'` failed, so the boot was ended early"
    );
    let picture = std::fs::read(result["artifacts"][0].as_str().unwrap()).unwrap();
    assert!(picture.starts_with(b"\x89PNG"));
    assert!(project.read("page.html").contains("data:image/png;base64,iVBOR"));
}

#[test]
fn the_machines_log_tells_of_a_halt_though_a_monitor_could_end_it() {
    let project = kernel();
    project.edit("Makefile", "-serial none", "-serial none -monitor stdio -append halt");
    project.write(
        "proofs/run-vga.markers",
        "require screen text 'toy'\nforbid machine line 'halt'\nstop-after 30\n",
    );
    project.bootproof(&["run", "run-vga"]).exits(1).says("`forbid machine line 'halt'` failed");
}

#[test]
fn a_forbid_fails_on_a_machine_that_has_no_text_screen() {
    let project = Project::fixture("riscv64");
    project
        .write("proofs/qemu.markers", project.read("proofs/qemu.markers") + "forbid screen text 'PANIC'\n");
    project.bootproof(&["run", "qemu"]).exits(1).says("`forbid screen text 'PANIC'` failed");
}

#[test]
fn typing_into_a_scripts_boot_is_refused() {
    let project = kernel();
    project.write(
        "proofs/test-twice.markers",
        "require kernel text 'toy'\nsend 'panic'\nforbid kernel text 'PANIC'\n",
    );
    for command in ["run", "mutate"] {
        let refusal = "`send 'panic'` cannot reach a guest that a script starts";
        project
            .bootproof(&[command, "test-twice"])
            .exits(2)
            .says(refusal)
            .says("proofs/test-twice.markers:2");
    }
}
