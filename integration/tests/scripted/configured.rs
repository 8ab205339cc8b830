//! Trees whose files spell the project's path, as `configure`, CMake and compilers leave them.

use super::{boots, hello, scripted, write_test};
use crate::run::run;
use crate::support::{Host, Project};

/// `generated.sh` goes to the project by its path, and boots there.
fn configured(host: Host, script: &str) -> Project {
    let project = scripted(host, script);
    let generated =
        format!("cd {}\n$boot -serial stdio | grep -x hello\nrm notes.txt", project.root().display());
    write_test(&project, "generated.sh", &generated);
    project.write("notes.txt", "mine");
    project
}

#[test]
fn the_test_boots_what_it_has_just_built() {
    for host in Host::each() {
        let project = configured(host, "cp source disk; ./generated.sh");
        run(project.write_disk("source", "PANIC"), &[], 1);
        project.tool("make", &["test-a"]).exits(2);
        let results = run(project.write_disk("source", "hello"), &[], 0);
        assert_eq!(boots(&project, &results["test-a"]), [hello(33)], "{host:?}");
    }
}

#[test]
fn the_users_files_stay_as_they_are_unless_the_test_can_run_only_among_them() {
    for host in Host::each() {
        let project = configured(host, "./generated.sh");
        let generated = project.read("generated.sh");
        let output = project.bootproof(&["run"]).passes().text();
        assert_eq!(project.read("generated.sh"), generated);
        let is_in_place = !host.has_namespaces();
        assert_eq!(
            [!project.path("notes.txt").exists(), output.contains("in the real tree")],
            [is_in_place; 2]
        );
    }
}

#[test]
fn a_path_through_the_link_that_the_user_came_by_leads_to_the_tests_own_tree() {
    for (host, image) in
        Host::each().flat_map(|host| ["$(cat root)/disk", "$TREE/disk", "link"].map(|it| (host, it)))
    {
        let script = format!("cp source {image}; $boot -serial stdio | grep -x PANIC");
        let (mut project, home) = (scripted(host, &script), Project::empty());
        let linked = home.path("linked").display().to_string();
        std::os::unix::fs::symlink(project.root(), &linked).unwrap();
        std::os::unix::fs::symlink(home.path("linked/disk"), project.path("link")).unwrap();
        project.write("root", &linked).write_disk("source", "PANIC");
        project.environment.insert("TREE".into(), linked.clone());
        let disk = std::fs::read(project.path("disk")).unwrap();
        project.bootproof(&["-C", &linked, "run"]).passes();
        // A file that spells the path leads out of a copy, so that test runs in the real tree.
        let is_private = host.has_namespaces() || !image.contains("root");
        assert_eq!(std::fs::read(project.path("disk")).unwrap() == disk, is_private, "{host:?}: {image}");
        project.tool("make", &["test-a"]).passes();
    }
}

#[test]
fn a_list_of_headers_with_absolute_paths_still_holds() {
    for host in Host::each() {
        let project = scripted(host, "make -f build.mk; $boot -serial stdio | grep -x hello");
        let root = project.root().display();
        project.write("build.mk", "$(CURDIR)/disk:\n\tcp header $@\ninclude disk.d\n");
        project.write("disk.d", format!("{root}/disk: {root}/header\n")).write_disk("header", "PANIC");
        project.tool("touch", &["-d", "1 hour ago", "disk"]).passes();
        run(&project, &[], 1);
        project.tool("make", &["test-a"]).exits(2);
    }
}

#[test]
fn a_path_in_the_environment_a_variable_or_a_command_leads_to_the_tests_own_tree() {
    for host in Host::each() {
        let script = "cp source disk; cd ${TREE:-$1}; $boot -serial stdio | grep -x PANIC";
        let mut project = scripted(host, script);
        let root = project.root().display().to_string();
        let settings = format!("[targets.own]\ncommand = './test.sh {root}'\n");
        run(project.write_disk("source", "PANIC").write("bootproof.toml", settings), &["own"], 0);
        run(&project, &["test-a", &format!("TREE={root}")], 0);
        project.environment.insert("TREE".into(), root);
        run(&project, &["test-a"], 0);
    }
}
