//! Tests that are no proofs: they boot from scripts, and their own command decides.

mod boots;
mod configured;
mod discovery;
mod hidden_boots;
mod listing;
mod on_the_host;
mod recording;
mod reports;
mod settings;
mod side_by_side;
mod surroundings;
mod transparency;
mod without_makefile;

use serde_json::Value;

use crate::support::{EXIT_DEVICE, Host, IDLE_MACHINE, Project};

/// Writes a shell script in which `$idle` boots `disk` and `$boot` also ends, with status 33. Neither has a serial
/// port. `await COMMAND` waits until the command passes, and files in `$notes` outlive the test.
fn write_test(project: &Project, name: &str, script: &str) {
    let text = format!(
        "#!/bin/sh\nset -e\nnotes={}\nidle='{IDLE_MACHINE} -drive file=disk,format=raw,snapshot=on'\n\
         boot=\"$idle {EXIT_DEVICE}\"\nawait() {{ until \"$@\" 2>/dev/null; do sleep 0.02; done; }}\n{script}\n",
        project.notes()
    );
    project.write_script(name, &text);
}

/// A project whose `test-a` runs this script, and whose guest prints `hello`.
fn scripted(host: Host, script: &str) -> Project {
    let project = Project::new("test-a:\n\t@./test.sh\n").on(host);
    write_test(&project, "test.sh", script);
    project.write_disk("disk", "hello").write("bootproof.toml", "delegated_timeout = 60\n");
    project
}

/// The status and the kernel log of each boot of a result.
fn boots(project: &Project, result: &Value) -> Vec<(Option<u64>, String)> {
    let log = |boot: &Value| boot["kernel_log"].as_str().map(|log| project.read(log)).unwrap_or_default();
    result["boots"].as_array().unwrap().iter().map(|boot| (boot["status"].as_u64(), log(boot))).collect()
}

fn hello(status: u64) -> (Option<u64>, String) {
    (Some(status), "hello\n".into())
}
