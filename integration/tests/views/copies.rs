//! What stays private, with namespaces and without.

use std::fs;

use needs::needs;

use super::{elsewhere, notes, passes_as_under_make, project};
use crate::run::run;
use crate::support::{Host, Project, eventually, nothing_is_left};

#[test]
fn what_a_link_leads_to_is_as_private_as_the_link() {
    for host in Host::each() {
        for (target, link) in [("images/disk", "images/disk"), ("images", "images")] {
            let outside = elsewhere();
            let disk = outside.path().join("images/disk");
            fs::create_dir(disk.parent().unwrap()).unwrap();
            fs::write(&disk, "blank\n").unwrap();
            let project = project(
                host,
                "test-a test-b:\n\t$(call prove,kernel,-hda images/disk)\n\ttest $$(wc -l < images/disk) = 2\n",
            );
            fs::create_dir_all(project.path(link).parent().unwrap()).unwrap();
            std::os::unix::fs::symlink(outside.path().join(target), project.path(link)).unwrap();
            run(&project, &["-j1"], 0);
            assert_eq!(fs::read_to_string(&disk).unwrap(), "blank\n", "{host:?}, {link}");
        }
    }
}

#[test]
fn a_copy_holds_each_file_as_it_is() {
    let project = project(Host::NoNamespaces, "test-a:\n\tsha256sum -c SUMS\n\t$(call prove,kernel)\n");
    project.tool("sh", &["-c", "pwd > notes.txt; sha256sum notes.txt > SUMS"]).passes();
    assert_eq!(notes(&passes_as_under_make(&project, "test-a")), [""; 0]);
}

#[test]
fn a_test_that_needs_the_real_path_runs_there_after_the_others_and_says_so() {
    let project = project(
        Host::NoNamespaces,
        "test-a:\n\t./install\n\t$(call prove,disk)\ntest-b test-c:\n\t$(call prove,disk)\n",
    );
    let disk = project.path("disk");
    // No reading of the project finds this path.
    let reversed = String::from_iter(disk.to_str().unwrap().chars().rev());
    project
        .write_script("install", &format!("#!/bin/sh\necho PANIC > $(echo {reversed} | rev)\n"))
        .write("disk", "ok\n");
    let results = run(&project, &["-j1"], 1);
    assert_eq!(
        ["a", "b", "c"].map(|name| results[&format!("test-{name}")]["verdict"].clone()),
        ["failed", "passed", "passed"]
    );
    assert_eq!(
        notes(&results["test-a"]),
        [format!("ran alone in the real tree, because it uses {} by that path", disk.display())]
    );
}

#[test]
fn a_copy_cannot_reach_the_real_tree_even_where_the_test_takes_no_notice() {
    let project = project(Host::NoNamespaces, "test-a:\n\t-./scribble\n\t$(call prove,kernel)\n");
    let reversed = String::from_iter(project.path("mine").to_str().unwrap().chars().rev());
    project
        .write_script("scribble", &format!("#!/bin/sh\necho lost > $(echo {reversed} | rev)\n"))
        .write("mine", "safe");
    let result = run(&project, &[], 0)["test-a"].clone();
    // A host without Landlock traces the copy, and so learns that the test wants the real tree.
    assert_eq!(project.read("mine"), if notes(&result).is_empty() { "safe" } else { "lost\n" });
}

fn files_under(folder: &std::path::Path) -> usize {
    walkdir::WalkDir::new(folder).into_iter().flatten().filter(|entry| entry.file_type().is_file()).count()
}

#[test]
fn the_scratch_folder_is_empty_after_a_run_and_after_the_run_that_follows_a_killed_one() {
    for host in Host::each() {
        let scratch = elsewhere();
        let [mut killed, mut other] = ["sleep 60", "true"].map(|pause| {
            let rules = format!(
                "image:\n\tcp kernel $@\ntest-a: image\ntest-a test-b:\n\t$(call prove,kernel)\n\t{pause}\n"
            );
            project(host, &rules)
        });
        for project in [&mut killed, &mut other] {
            project.environment.insert("TMPDIR".into(), scratch.path().display().to_string());
        }
        let mut running = killed.bootproof_command(&["run", "test-a", "test-b"]).spawn().unwrap();
        eventually(60, || {
            killed.path(".bootproof/run/jobs/test-a/attempts/1/kernel.log").exists().then_some(())
        });
        let live = files_under(scratch.path());
        run(&other, &[], 0);
        assert!(files_under(scratch.path()) >= live, "{host:?}: a live run has lost files");
        running.kill().and_then(|()| running.wait()).unwrap();
        nothing_is_left(&killed);
        eventually(60, || {
            (other.bootproof(&["run"]).status == 0 && files_under(scratch.path()) == 0).then_some(())
        });
    }
}

#[needs(namespaces)]
#[test]
fn a_scratch_folder_without_extended_attributes_serves_too() {
    let scratch = elsewhere();
    let project = project(
        Host::Native,
        "test-a:\n\trm -r old; mkdir old; test ! -e old/file\n\t$(call prove,kernel)\n",
    );
    let script = "mount -t ramfs none \"$0\" && TMPDIR=$0 exec bootproof run";
    project
        .write("old/file", "")
        .tool("unshare", &["-Urm", "sh", "-c", script, scratch.path().to_str().unwrap()])
        .passes()
        .never_says("ran alone");
    assert!(project.path("old/file").exists());
}

#[test]
fn a_copy_of_a_folder_beside_the_project_is_no_link_to_it() {
    let outer = project(Host::NoNamespaces, "");
    let rules = "include ../Makefile\ntest-a:\n\tcp -r ../base stage; echo ok > stage/kernel\n\t$(call prove,stage/kernel)\n";
    outer.write("base/kernel", "mine").write("inner/Makefile", rules);
    outer.bootproof(&["-C", "inner", "run"]).passes();
    assert_eq!(outer.read("base/kernel"), "mine");
}

#[test]
fn a_script_that_shrugs_off_a_refused_log_still_fails_on_what_it_holds() {
    for host in Host::each() {
        let project = project(host, "test-a:\n\tsh suite\n");
        let log = tempfile::NamedTempFile::new_in("/tmp").unwrap().path().display().to_string();
        let boot = "qemu-system-x86_64 -kernel kernel -serial file:serial.log";
        project.write(
            "suite",
            format!("{boot}; LOG=$(cat name); tee $LOG < serial.log; ! grep -q PANIC $LOG\n"),
        );
        run(project.write("name", &log).write("kernel", "PANIC\n"), &[], 1);
        let _ = std::fs::remove_file(log);
    }
}

#[needs(namespaces)]
#[test]
fn a_folder_above_the_project_is_private_if_a_link_a_sub_make_or_a_script_leads_there() {
    for (set_up, recipe) in [
        ("ln -s .. source", "echo lost > source/note"),
        (":", "$(MAKE) -C .."),
        (":", "$(MAKE) -C $(abspath ..)"),
        (":", "$(MAKE) -C $(CURDIR)/.."),
        (":", "../tools/run"),
    ] {
        let project = Project::new("all:\n\techo lost > note\n");
        project.write_script("tools/run", "#!/bin/sh\necho lost > $(dirname $0)/../note\n");
        project.write("tests/Makefile", format!("test-a:\n\t{recipe}\n")).write("note", "mine");
        // `/tmp` is private in any case.
        let script = format!("mount --bind . /mnt && cd /mnt/tests && {set_up} && bootproof run");
        project.tool("unshare", &["-Urm", "sh", "-c", &script]).passes();
        assert_eq!(project.read("note"), "mine", "{recipe}");
    }
}

#[test]
fn a_link_in_a_guests_root_file_system_keeps_its_target() {
    let project =
        project(Host::NoNamespaces, "test-a:\n\ttest $$(readlink init) = /bin/sh\n\t$(call prove,kernel)\n");
    project.tool("ln", &["-s", "/bin/sh", "init"]).passes();
    assert_eq!(notes(&run(&project, &[], 0)["test-a"]), [""; 0]);
}

#[test]
fn a_link_within_a_linked_folder_keeps_its_target() {
    let project = project(
        Host::NoNamespaces,
        "test-a:\n\ttest $$(readlink root/sh) = busybox\n\t$(call prove,kernel)\n",
    );
    let root = Project::empty();
    root.write("busybox", "").tool("ln", &["-s", "busybox", "sh"]).passes();
    project.tool("ln", &["-s", root.root().to_str().unwrap(), "root"]).passes();
    assert_eq!(notes(&run(&project, &[], 0)["test-a"]), [""; 0]);
}
