//! Every console is recorded, and no log holds the text of an earlier boot.

use serde_json::json;

use super::{assemble, machine};
use crate::run::run;
use crate::support::Host;

#[test]
fn any_hears_each_console_wherever_it_leads() {
    for (options, port) in [
        ("-debugcon file:debug.log", "0xe9"),
        ("-chardev null,id=d -device isa-debugcon,chardev=d", "0xe9"),
        ("-serial null", "0x2f8"),
        ("-serial file:two -serial file:three", "0x3e8"),
        ("-serial null -serial null -serial pty", "0x2e8"),
    ] {
        let markers = "require kernel line 'up'\nforbid any text 'PANIC'\nexit-status 1\n";
        let project = machine(&format!("-serial stdio {options}"), markers);
        let guest = |line: &str| format!("say \"up\"; say \"{line}\", {port}; quit");
        run(assemble(&project, &guest("fine")), &[], 0);
        let result = &run(assemble(&project, &guest("PANIC: lost")), &[], 1)["test-a"];
        assert!(
            result["failure"]["headline"].as_str().unwrap().starts_with("the guest printed `PANIC: lost`"),
            "{options}"
        );
    }
}

#[test]
fn a_forbid_warns_of_its_text_on_a_console_that_it_does_not_read_and_a_saved_boot_keeps_that_console() {
    let project = machine("-serial stdio -debugcon null", "forbid either text 'PANIC'\nexit-status 1\n");
    assemble(&project, "say \"up\"; say \"PANIC: lost\", 0xe9; quit");
    let warning = "proofs/test-a.markers:1: `forbid either text 'PANIC'` holds, but `any` would match debugcon log line 1: PANIC: lost";
    for is_reused in [false, true] {
        let result = &run(&project, &[], 0)["test-a"];
        assert_eq!((&result["warnings"], &result["reused"]), (&json!([warning]), &json!(is_reused)));
    }
}

#[test]
fn without_a_first_port_the_kernel_log_is_the_console_that_the_user_sees_and_counts_once() {
    for (options, port, name) in
        [("-serial null -serial stdio", "0x2f8", "either"), ("-debugcon stdio", "0xe9", "debugcon")]
    {
        let markers = ["kernel", "any", name].map(|log| format!("count-eq-1 {log} line 'up'\n")).concat();
        let project = machine(options, &format!("{markers}exit-status 1\n"));
        run(assemble(&project, &format!("say \"up\", {port}; quit")), &["--evidence", "evidence"], 0);
        project.bootproof(&["evidence", "verify", "evidence"]).passes();
    }
}

#[test]
fn no_way_of_appending_lends_a_boot_the_text_of_an_earlier_one() {
    for host in Host::each() {
        for device in [
            "file,path=log,append=on",
            "file,path=log,append=yes",
            "file,path=log,append",
            "null,logfile=log,logappend=on",
            "file,path=log -set chardev.s.append=on",
            "file,path=log",
        ] {
            let device = device.replacen(',', ",id=s,", 1);
            let project = machine(
                &format!("-chardev {device} -serial chardev:s"),
                "count-eq-1 kernel line 'ready'\nexit-status 1\n",
            )
            .on(host);
            project.write("log", "ready\n");
            run(assemble(&project, "say \"ready\"; quit"), &[], 0);
            run(assemble(&project, "say \"other\"; quit"), &[], 1);
            run(assemble(&project, "quit"), &[], 1);
            assert_eq!(project.read("log"), "ready\n");
        }
    }
}

#[test]
fn a_recorded_set_forbids_a_panic_on_the_debug_console_and_follows_a_goal_that_forwards() {
    let project = machine("-serial stdio -debugcon file:debug.log", "");
    project.tool("rm", &["-r", "proofs"]).passes();
    project.edit("Makefile", "test-a:", "ARCH = x86\nrun: run-$(ARCH)\nrun-x86:");
    let guest = |line: &str| format!("say \"starting\"; say \"{line}\", 0xe9; quit");
    let recorded = assemble(&project, &guest("tracing")).bootproof(&["record", "run"]).passes();
    assert_eq!(
        recorded.stderr.lines().next(),
        Some("run only leads to run-x86, which is recorded in its place")
    );
    run(&project, &[], 0);
    run(assemble(&project, &guest("PANIC: lost")), &[], 1);
}
