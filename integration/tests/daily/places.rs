//! `-C` and `--work-dir`.

use super::{FAILS, PASSES, add_test, kernel};
use crate::support::{BOOTPROOF, Output, Project};

#[test]
fn the_folder_can_be_named_anywhere_and_the_printed_commands_keep_it() {
    let (project, elsewhere) = (kernel(&[("boot", FAILS)]), Project::empty());
    let folder = project.root().to_str().unwrap();
    let output = elsewhere.bootproof(&["run", "test-boot", "-C", folder]).exits(1);
    let (_, command) = output.stdout.lines().find_map(|line| line.split_once("show the log:  ")).unwrap();
    assert_eq!(elsewhere.tool("sh", &["-c", command]).passes().text(), FAILS);

    let (parent, name) = folder.rsplit_once('/').unwrap();
    assert_eq!(elsewhere.bootproof(&["-C", parent, "log", "-C", name, "test-boot"]).passes().text(), FAILS);
    project.write("boot.txt", PASSES).bootproof(&["run"]).passes();
    elsewhere.bootproof(&["evidence", "-C", folder, "verify", ".bootproof/evidence/latest"]).passes();
}

#[test]
fn a_work_folder_takes_over_none_of_the_users_files_and_stays_out_of_the_tests_sight() {
    let (project, home) = (kernel(&[("boot", PASSES)]), Project::empty());
    let work = home.write("run/jobs/notes", "mine").root().to_str().unwrap();
    let refusal = format!("error: {work}/run holds files that are not bootproof's");
    project.bootproof(&["run", "--work-dir", work]).exits(2).says_line(&refusal);
    assert_eq!(home.read("run/jobs/notes"), "mine");
    project.bootproof(&["run", "--work-dir", "out"]).exits(2).says("out lies in the project");
    assert!(!project.path("out").exists());
    project.bootproof(&["run", "--work-dir", ".bootproof/other"]).passes();
}

#[test]
fn runs_in_one_tree_take_turns_though_their_work_folders_differ() {
    let (project, home) = (Project::empty(), Project::empty());
    let command = format!("cd {}; mkdir busy && sleep 1 && rmdir busy", project.notes());
    project.write("bootproof.toml", format!("[targets.unit]\ncommand = '{command}'\n"));
    std::thread::scope(|scope| {
        for work in ["one", "other"].map(|name| home.path(name).display().to_string()) {
            let project = &project;
            scope.spawn(move || project.bootproof(&["run", "--work-dir", &work]).passes());
        }
    });
}

#[test]
fn an_ordinary_user_runs_a_read_only_checkout_with_a_work_folder() {
    let (project, home) = (kernel(&[]), Project::empty());
    add_test(project.write("a.txt", PASSES), "good", "@$(BOOT) -initrd a.txt -serial stdio | grep -q done");
    add_test(&project, "bad", "@$(BOOT) -initrd a.txt -serial stdio | grep -q absent");
    project.tool("make", &["kernel.elf"]).passes();
    // That user may be unable to enter the folder of the build.
    home.tool("sh", &["-c", "{ ln \"$0\" . || cp \"$0\" .; } && chmod 777 .", BOOTPROOF]).passes();
    project.tool("chmod", &["-R", "a+rX,a-w", "."]).passes();
    let listing = || project.tool("ls", &["-lAR", "--full-time"]).passes().stdout;
    let (before, work) = (listing(), home.path("work").display().to_string());
    let for_a_user = |arguments: &[&str]| {
        let unprivileged = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"];
        let mut command =
            project.command("env", if nix::unistd::geteuid().is_root() { &unprivileged } else { &[] });
        Output::of(command.arg(home.path("bootproof")).args(arguments).env("TMPDIR", home.root()))
    };

    for_a_user(&["run"]).exits(2).says_line("help: name a folder that you can write to with --work-dir DIR");
    for_a_user(&["run", "--work-dir", &work])
        .exits(1)
        .says_line(&format!("  show the log:  bootproof --work-dir {work} log test-bad"))
        .says_line("1 passed, 1 failed, 0 skipped");
    assert_eq!(for_a_user(&["--work-dir", &work, "log", "test-bad"]).passes().text(), PASSES);
    for_a_user(&["run", "--failed", "--work-dir", &work]).exits(1).says_line("0 passed, 1 failed, 0 skipped");
    assert!(home.path("work/evidence/latest/qualification.json").exists());
    assert_eq!(listing(), before);
    project.tool("chmod", &["-R", "u+w", "."]).passes();
}
