//! A boot is reused only where its trace shows that to be safe.

use needs::needs;

use super::{elsewhere, notes, project};
use crate::run::run;
use crate::support::{EXIT_DEVICE, Host, IDLE_MACHINE, Project};

/// A proof whose QEMU is this bash script.
fn with_qemu(script: &str) -> Project {
    let project = project(Host::Native, "test-a:\n\t$(call prove,kernel)\n");
    let script = script.replace("NOTES", &project.notes());
    project.write_script(
        "bin/qemu-system-x86_64",
        &format!("#!/bin/bash\nexec > serial.log\n{script}\nexit 33\n"),
    );
    project
}

fn misses(project: &Project, more: &[&str]) -> Vec<String> {
    let text = project.bootproof(&[&["run", "-v"], more].concat()).text();
    let listed = text.lines().skip_while(|line| *line != "not reused:").skip(1);
    listed.map_while(|line| line.strip_prefix("  test-a: ")).map(str::to_owned).collect()
}

#[test]
fn a_boot_that_opened_a_socket_is_not_saved() {
    let project = with_qemu("echo hello > /dev/udp/127.0.0.1/9; echo ok");
    assert_eq!(notes(&run(&project, &[], 0)["test-a"]), ["never reused: it uses a network or a socket"]);
}

#[test]
fn a_guest_with_the_default_network_card_that_sends_nothing_is_reused() {
    let machine = IDLE_MACHINE.replace("-nodefaults ", "");
    let boot = format!("timeout 60 {machine} {EXIT_DEVICE} -drive file=disk,format=raw -serial file:log");
    let project = Project::new(&format!("test-a:\n\t{boot}; grep -q ok log\n"));
    run(project.write_disk("disk", "ok"), &[], 0);
    assert_eq!(run(&project, &[], 0)["test-a"]["reused"], true);
}

#[needs(namespaces)]
#[test]
fn a_file_that_changes_during_the_boot_saves_nothing() {
    let project =
        with_qemu("exec 3< disk; touch NOTES/open; until [ -e NOTES/edited ]; do sleep 0.05; done; cat <&3");
    let mut running = project.write("disk", "PANIC\n").bootproof_command(&["run"]).spawn().unwrap();
    let edit = "until [ -e $0/open ]; do sleep 0.05; done; echo ok > disk; touch $0/edited";
    project.tool("sh", &["-c", edit, &project.notes()]).passes();
    assert!(running.wait().unwrap().success());
    run(project.write("disk", "PANIC\n"), &[], 1);
}

#[test]
fn a_boot_beside_a_helper_of_the_tests_is_not_saved() {
    let project = project(Host::Native, "test-a:\n\tsleep 0.9 &\n\t$(call prove,kernel)\n");
    assert_eq!(
        notes(&run(&project, &[], 0)["test-a"]),
        ["never reused: another process of the test runs beside it"]
    );
}

#[needs(namespaces)]
#[test]
fn a_file_under_usr_is_compared_by_content() {
    let (project, place) = (with_qemu("cat /usr/local/disk"), elsewhere());
    let script = "mount --bind \"$0\" /usr/local && echo $1 > /usr/local/disk && touch -d @1 /usr/local/disk && exec bootproof run";
    for (text, status) in [("ok", 0), ("no", 1)] {
        project
            .tool("unshare", &["-Urm", "sh", "-c", script, place.path().to_str().unwrap(), text])
            .exits(status);
    }
}

#[test]
fn a_failure_removes_the_pass_from_the_cache_and_from_other_checkouts() {
    let (cache, luck) = (elsewhere(), elsewhere());
    // A path through /proc stays out of the trace, as chance does.
    let [first, second] = [(); 2]
        .map(|()| with_qemu(&format!("[ -e /proc/self/root{}/bad ] || echo ok", luck.path().display())));
    let words = ["--cache", cache.path().to_str().unwrap()];
    run(&first, &words, 0);
    assert_eq!(run(&second, &words, 0)["test-a"]["reused"], true);
    std::fs::write(luck.path().join("bad"), "").unwrap();
    run(&second, &[&words[..], &["--repeat", "2"]].concat(), 1);
    assert_eq!(misses(&first, &words), ["this boot has failed"]);
}

#[test]
fn verbose_names_the_input_behind_each_miss_and_an_edit_that_is_undone_costs_no_boot() {
    for host in Host::each() {
        let project = with_qemu("cat kernel firmware").on(host);
        assert_eq!(misses(project.write("firmware", ""), &[]), ["no pass of it is saved"]);
        assert_eq!(misses(&project, &[]), [""; 0]);
        assert_eq!(misses(project.write("firmware", "new"), &[]), ["firmware has changed"]);
        assert_eq!(misses(project.write("kernel", "ok too\n"), &[]), ["kernel has changed"]);
        assert_eq!(misses(project.write("kernel", "ok\n").write("firmware", ""), &[]), [""; 0]);
    }
}

#[test]
fn a_disk_that_no_guest_changed_is_not_stored() {
    let project = with_qemu(": <> disk; echo ok");
    run(project.write("disk", vec![7; 1 << 20]), &[], 0);
    project.tool("find", &[".bootproof/boots-2", "-size", "+900k"]).passes().never_says(".bootproof");
}

/// A script that boots twice from a temporary folder. The mock leaves a note for each real boot.
fn with_script(host: Host, launch: &str) -> Project {
    let project = project(host, "test-a:\n\t./suite\n");
    let qemu = format!("#!/bin/sh\necho >> {}/boots; sleep 0.2; cat \"$2\"\n", project.notes());
    let suite = format!(
        "#!/bin/sh -e\nfolder=$(mktemp -d); cp kernel $folder\n\
         for round in 1 2; do {launch} -kernel $folder/kernel -serial stdio | grep -f wanted; done; rm -r $folder\n"
    );
    project
        .write_script("bin/qemu-system-x86_64", &qemu)
        .write_script("suite", &suite)
        .write("wanted", "ok\n");
    project
}

#[test]
fn a_scripts_boots_are_reused_and_the_script_still_decides() {
    for host in Host::each() {
        let project = with_script(host, "qemu-system-x86_64");
        run(&project, &[], 0);
        assert_eq!(run(&project, &[], 0)["test-a"]["reused"], true, "{host:?}");
        assert_eq!(project.noted("boots"), "\n\n");
        run(project.write("wanted", "more\n"), &[], 1);
        run(project.write("wanted", "ok\n").write("kernel", "PANIC\n"), &[], 1);
    }
}

#[test]
fn a_replay_meets_no_time_limit_that_its_boot_would_miss() {
    // The script takes no notice of the status, so only the missing line can fail it.
    let project = with_script(Host::Native, "sh -c 'timeout $(cat limit) \"$@\"; :' sh qemu-system-x86_64");
    run(project.write("limit", "60"), &[], 0);
    assert_eq!(run(project.write("limit", "50"), &[], 0)["test-a"]["reused"], true);
    project.write("limit", "0.1").copy().tool("make", &[]).exits(2);
    run(&project, &[], 1);
}

#[test]
fn a_replay_meets_no_time_limit_that_is_kept_in_a_linked_folder() {
    let project =
        with_script(Host::Native, "sh -c 'timeout $(cat tools/limit) \"$@\"; :' sh qemu-system-x86_64");
    let tools = Project::empty();
    project.tool("ln", &["-s", tools.write("limit", "60").root().to_str().unwrap(), "tools"]).passes();
    run(&project, &[], 0);
    tools.write("limit", "0.1");
    run(&project, &[], 1);
}

#[needs(namespaces)]
#[test]
fn a_replay_meets_no_limit_between_two_lines_that_its_boot_would_miss() {
    let on_a_pipe =
        "qemu-system-x86_64 -serial stdio | { read first; read -t $(cat limit) second; test $second = two; }";
    let in_a_file = "qemu-system-x86_64 -serial file:log & until grep -q one log; do sleep 0.05; done\n\
                     timeout $(cat limit) sh -c 'until grep -q two log; do sleep 0.05; done' && wait";
    for (script, output) in [(on_a_pipe, ""), (in_a_file, "exec > log")] {
        let project = project(Host::Native, "test-a:\n\t./suite\n");
        project.write_script("suite", &format!("#!/bin/bash\n{script}\n"));
        project.write_script(
            "bin/qemu-system-x86_64",
            &format!("#!/bin/sh\n{output}\necho one; sleep 3; echo two\n"),
        );
        run(project.write("limit", "60"), &[], 0);
        assert_eq!(run(project.write("limit", "50"), &[], 0)["test-a"]["reused"], true, "{script}");
        project.write("limit", "0.3").copy().tool("make", &[]).exits(2);
        run(&project, &[], 1);
    }
}

/// A script test that hands its QEMU this shell text to run, and then runs `check`.
fn with_steps(host: Host, before: &str, qemu: &str, after: &str) -> Project {
    let project = project(host, "test-a:\n\t./suite\n");
    let launch = "qemu-system-x86_64 -kernel $folder/kernel -serial stdio";
    let suite = format!(
        "#!/bin/sh -e\nfolder=$(mktemp -d); cp kernel $folder\n{before}\n{launch} {after}\n. ./check\n"
    );
    let qemu = format!("#!/bin/sh -e\nfolder=${{2%/*}}\necho ok\n{qemu}\n");
    project.write_script("bin/qemu-system-x86_64", &qemu).write_script("suite", &suite).write("check", "");
    project
}

#[test]
fn a_replay_stands_for_all_that_its_boot_read_and_wrote() {
    for (before, qemu, after, (file, edit)) in [
        ("cp data $folder", "grep good $folder/data", "", ("data", "bad")),
        ("", "echo error > $folder/log", "", ("check", "! grep error $folder/log || exit 1")),
        ("", "echo error > /dev/fd/3", "3> log", ("check", "! grep error log || exit 1")),
        ("", "! truncate --no-create -s 1 optional 2>&- || [ ! -s optional ]", "", ("optional", "there")),
    ] {
        for host in Host::each() {
            let project = with_steps(host, before, qemu, after);
            run(project.write("data", "good"), &[], 0);
            project.write(file, edit).copy().tool("make", &[]).exits(2);
            run(&project, &[], 1);
        }
    }
}

#[test]
fn a_replay_that_cannot_write_one_file_leaves_the_others_to_the_boot() {
    let qemu = "echo x >> count; (echo x > later/log) || :; [ $(wc -l < count) = 2 ]";
    let project = with_steps(Host::Native, "", qemu, "");
    run(project.write("count", "x\n").write("later/old", ""), &[], 0);
    project.tool("rm", &["-r", "later"]).passes();
    super::passes_as_under_make(&project, "test-a");
}

#[needs(namespaces)]
#[test]
fn a_path_that_a_file_holds_does_not_move_with_the_project() {
    let (project, cache) = (with_qemu("cat \"$(cat pointer)\""), elsewhere());
    let words = ["--cache", cache.path().to_str().unwrap()];
    run(project.write("base", "ok\n").write("pointer", project.path("base").to_str().unwrap()), &words, 0);
    let moved = project.copy();
    project.write("base", "PANIC\n");
    moved.copy().tool("make", &[]).exits(2);
    run(&moved, &words, 1);
}

#[test]
fn a_scripts_boot_is_not_reused_if_it_is_fed() {
    let fed = with_script(Host::Native, "echo keys | qemu-system-x86_64");
    run(&fed, &[], 0);
    assert_eq!(run(&fed, &[], 0)["test-a"]["reused"], false);
}
