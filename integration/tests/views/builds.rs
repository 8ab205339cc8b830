//! Shared builds, and the two remedies for what a test builds in its view.

use needs::needs;

use super::{passes_as_under_make, project};
use crate::run::run;
use crate::support::{Host, Project, expect, nothing_is_left};

/// A recipe line that leaves one line in a note each time that it runs.
fn tally(project: &Project, name: &str) -> String {
    format!("echo >> {}/{name}", project.notes())
}

fn times(project: &Project, name: &str) -> usize {
    project.noted(name).lines().count()
}

#[test]
fn a_step_runs_once_for_all_its_tests_and_the_project_keeps_what_it_made() {
    for host in Host::each() {
        let project = project(host, "include rules.mk\n");
        let [for_all, for_two] = ["all", "two"].map(|name| tally(&project, name));
        let rules = format!(
            "base: kernel\n\t{for_all}; cp kernel $@\nimage: base\n\t{for_two}; cp base $@\n\
             test-a test-b: image\n\t$(call prove,image)\ntest-c: base\n\ttest ! -e image\n\t$(call prove,base)\n"
        );
        run(project.write("rules.mk", rules), &[], 0);
        assert_eq!([times(&project, "all"), times(&project, "two")], [1, 1], "{host:?}");
        project.tool("make", &["--question", "image"]).passes();
        run(&project, &["test-a", "test-b"], 0);
        assert_eq!([times(&project, "all"), times(&project, "two")], [1, 1], "{host:?}");
    }
}

#[test]
fn a_goal_of_ninjas_that_ends_first_leaves_another_its_builds() {
    let project = project(Host::Native, "include rules.mk\n");
    // The build ends only once the other goal has had time to finish.
    let rules = format!(
        "image: kernel\n\tuntil test -e {0}/ended; do sleep 0.1; done; sleep 1; cp kernel $@\n\
         test-slow test-idle: image\n\t$(call prove,image)\n\
         test-quick:\n\t$(call prove,kernel)\n\ttouch {0}/ended\n",
        project.notes()
    );
    project.write("rules.mk", rules).bootproof(&["ninja"]).passes();
    project.tool("ninja", &["-j3", "test-quick", "test-slow"]).passes();
    assert!(project.path("image").exists());
}

#[test]
fn a_step_after_others_that_are_up_to_date_is_built_once() {
    let project = project(Host::Native, "include rules.mk\n");
    let rules = format!(
        "a b:\n\ttouch $@\nimage: kernel\n\t{}; cp kernel $@\ntest-a: a image\ntest-b: b image\n\
         test-a test-b:\n\t$(call prove,image)\n",
        tally(&project, "image")
    );
    project.write("rules.mk", rules).tool("make", &["a", "b"]).passes();
    run(&project, &[], 0);
    assert_eq!(times(&project, "image"), 1);
}

#[test]
fn a_step_that_starts_a_helper_runs_with_each_test_and_leaves_the_project_nothing() {
    for host in Host::each() {
        let project = project(
            host,
            "image: kernel\n\tcp kernel $@\nhelper.pid:\n\tmkdir state; sleep 20 > /dev/null 2>&1 & echo $$! > $@\n\
             test-a test-b: image helper.pid\n\ttest -d /proc/$$(cat helper.pid)\n\t$(call prove,image)\n",
        );
        for _ in 0..2 {
            run(&project, &[], 0);
        }
        nothing_is_left(&project);
        let kept = ["image", "helper.pid", "state"].map(|name| project.path(name).exists());
        assert_eq!(kept, [true, false, false], "{host:?}");
    }
}

#[test]
fn a_step_that_starts_a_machine_unannounced_is_not_shared() {
    let project = project(
        Host::Native,
        "first.log:\n\t./start > $@; true\ntest-a: first.log\n\t$(call prove,kernel)\n",
    );
    project.write_script("start", "#!/bin/sh\nq=qemu\nexec $q-system-x86_64 -kernel kernel\n");
    let result = passes_as_under_make(&project, "test-a");
    assert_eq!(result["attempts"][0]["boots"].as_array().map(Vec::len), Some(2), "{result}");
    assert!(!project.path("first.log").exists());
}

#[test]
fn a_large_disk_that_one_tests_step_changes_is_there_unchanged_for_the_others() {
    for host in Host::each() {
        let project = project(
            host,
            "stamp:\n\techo app | dd of=disk conv=notrunc && touch $@\ntest-a: stamp\n\t$(call prove,kernel)\n\
             test-b:\n\ttest \"$$(head -c 3 disk)\" = old\n\t$(call prove,kernel)\n",
        );
        project.write("disk", "old").tool("fallocate", &["-l", "300M", "disk"]).passes();
        run(&project, &["-j1"], 0);
    }
}

#[test]
fn a_file_that_the_user_saves_during_the_run_is_not_replaced() {
    let project = project(Host::Native, "include rules.mk\n");
    let notes = project.notes();
    let rules = format!(
        "image:\n\tcp kernel $@\ntest-a: image\n\ttouch {notes}/built; until test -e {notes}/saved; do sleep 0.05; done\n\
         \t$(call prove,image)\ntest-b:\n\t$(call prove,kernel)\n"
    );
    let mut running = project.write("rules.mk", rules).bootproof_command(&["run"]).spawn().unwrap();
    project.tool("sh", &["-c", &format!("until test -e {notes}/built; do sleep 0.05; done")]).passes();
    project.write("image", "mine").tool("touch", &[&format!("{notes}/saved")]).passes();
    assert!(running.wait().unwrap().success());
    assert_eq!(project.read("image"), "mine");
}

#[test]
fn the_build_command_runs_once_in_the_project_with_the_runs_variables() {
    for host in Host::each() {
        let project = project(
            host,
            "TEXT = PANIC\nimage:\n\techo $(TEXT) > $@\ntest-a test-b:\n\t$(call prove,image)\n",
        );
        project.write("bootproof.toml", format!("build = '{}; make image'\n", tally(&project, "build")));
        run(&project, &["TEXT=ok at last"], 0);
        assert_eq!(
            (project.read("image").as_str(), times(&project, "build")),
            ("ok at last\n", 1),
            "{host:?}"
        );
    }
}

#[test]
fn no_test_runs_after_the_build_command_has_failed() {
    let project = project(Host::Native, "test-a:\n\t$(call prove,kernel)\n");
    project.write("bootproof.toml", "build = 'echo main.c:1: error; false'\n");
    project.bootproof(&["run"]).is(expect![[r#"
        status 1
        --- stderr
        Running the `build` command.
        error: the `build` command failed, so no test ran
          main.c:1: error
        help: mend the build, or `build` in bootproof.toml
    "#]]);
}

#[needs(ccache)]
#[test]
fn ccache_hits_in_views_and_in_copies() {
    for host in Host::each() {
        let mut project = project(
            host,
            "test-a: FLAGS = -DA\ntest-a: main.o\n\t$(call prove,kernel)\nmain.o: main.c\n\tccache cc $(FLAGS) -c $<\n",
        );
        project.environment.insert("CCACHE_DIR".into(), format!("{}/ccache", project.notes()));
        project
            .write("main.c", "int main(void) { return 0; }\n")
            .tool("touch", &["-d", "yesterday", "main.c"])
            .passes();
        for _ in 0..2 {
            run(&project, &[], 0);
        }
        project
            .tool("ccache", &["--print-stats"])
            .says_line("cache_miss\t1")
            .says_line("direct_cache_hit\t1");
        assert!(!project.path("main.o").exists());
    }
}

#[test]
fn a_run_that_builds_for_long_in_its_views_names_both_remedies() {
    let tests = Vec::from_iter((1..=5).map(|number| format!("test-{number}"))).join(" ");
    let rules = format!(
        "{tests}: PAUSE = 2\n{tests}: image\n\t$(call prove,image)\nimage:\n\tsleep $(PAUSE); cp kernel $@\n"
    );
    let output = project(Host::Native, &rules).bootproof(&["run", "-j5"]).passes();
    output.masking(r"\d+ s ", "N s ").says_line(
        "help: tests spent N s building in their views, and the next run will build that again. Compile with ccache, or \
         build it beforehand with `build = \"COMMAND\"` in bootproof.toml",
    );
}

#[test]
fn a_second_run_waits_before_it_generates_a_makefile() {
    let project = project(Host::Native, "include rules.mk\n");
    let notes = project.notes();
    let rules = format!(
        "include mode.mk\nmode.mk: FORCE\n\t@echo 'TEXT = $(MODE)' > new; cmp -s new $@ && rm new || mv new $@\nFORCE:\n\
         image: mode.mk\n\ttouch {notes}/building; sleep 1; echo $(TEXT) > $@\ntest-a: image\n\t$(call prove,image)\n"
    );
    let mut first = project.write("rules.mk", rules).bootproof_command(&["run", "MODE=ok"]).spawn().unwrap();
    project.tool("sh", &["-c", &format!("until test -e {notes}/building; do sleep 0.05; done")]).passes();
    project.bootproof(&["run", "MODE=PANIC"]).exits(1);
    assert!(first.wait().unwrap().success());
}

#[test]
fn the_project_gets_a_steps_files_as_make_leaves_them() {
    let step = "rm shelf; mkdir shelf; cp kernel shelf/new; mkdir -m 700 keys; ln shelf/new keys/twin; rm -r old; \
                mkdir old; touch old/fresh; ln -s kernel link; touch $@";
    let listing = "find . -path ./.bootproof -prune -o ! -name serial.log ! -type d -printf '%p %y %m %n\\n' -o -type d -printf '%p %m\\n' | sort";
    for host in Host::each() {
        let ours = project(host, &format!("stamp:\n\t{step}\ntest-a: stamp\n\t$(call prove,kernel)\n"));
        ours.write("store/mine", "safe")
            .write("old/stale", "")
            .tool("ln", &["-s", "store", "shelf"])
            .passes();
        let theirs = ours.copy();
        theirs.tool("make", &["test-a"]).passes();
        run(&ours, &[], 0);
        let [ours, theirs] = [ours, theirs].map(|project| project.tool("sh", &["-c", listing]).stdout);
        assert_eq!(Vec::from_iter(ours.lines().skip(1)), Vec::from_iter(theirs.lines().skip(1)), "{host:?}");
    }
}

#[test]
fn a_test_has_the_values_that_its_build_had() {
    for value in ["date +%s%N", "echo >> count; wc -l < count"] {
        let rules = format!(
            "ID := $(shell {value})\nid:\n\techo $(ID) > $@\ntest-a: id\n\tgrep -x $(ID) id\n\t$(call prove,kernel)\n"
        );
        passes_as_under_make(&project(Host::Native, &rules), "test-a");
    }
}

#[test]
fn a_members_variables_reach_every_recipe_in_each_run() {
    let print = "awk 'BEGIN { print ENVIRON[\"TEXT\"] }'";
    for rules in [
        format!("image:\n\t{print} > $@\n"),
        format!(
            "include text.mk\ntext.mk:\n\t{print} | sed 's/^/WORD = /' > $@\nimage:\n\techo $(WORD) > $@\n"
        ),
    ] {
        let project = project(Host::Native, &format!("{rules}test-a: image\n\t$(call prove,image)\n"));
        project.write("bootproof.toml", "[targets.test-a]\nmatrix = { TEXT = ['ok', 'PANIC'] }\n");
        let results = run(&project, &[], 1);
        assert_eq!(
            ["ok", "PANIC"].map(|text| results[&format!("test-a@TEXT-{text}")]["verdict"].clone()),
            ["passed", "failed"]
        );
        assert!(!project.path("image").exists());
    }
}

#[test]
fn a_step_may_write_beside_the_project_whether_or_not_it_heeds_a_refusal() {
    for host in Host::each() {
        let log = tempfile::NamedTempFile::new_in("/tmp").unwrap().path().display().to_string();
        let project = project(host, "test-a: image\n\t$(call prove,image)\nimage:\n\tsh build\n");
        for (text, status) in [("warning", 1), ("fine", 0)] {
            let check = "grep -q warning $LOG && exit 1; cp kernel image";
            project.write("build", format!("LOG=$(cat name); echo {text} | tee $LOG | cat; {check}\n"));
            run(project.write("name", &log), &[], status);
            let _ = [&log[..], project.path("image").to_str().unwrap()].map(std::fs::remove_file);
        }
    }
}

#[test]
fn a_steps_extended_attributes_reach_its_test_and_the_project() {
    let has_it = "python3 -c \"import os; os.getxattr('image', 'user.label')\"";
    let sets_it = "python3 -c \"import os; os.setxattr('image', 'user.label', b'1')\"";
    for host in Host::each() {
        let makefile = format!(
            "test-a: image\n\t{has_it}\n\t$(call prove,image)\nimage:\n\tcp kernel $@\n\t{sets_it}\n"
        );
        let project = project(host, &makefile);
        super::passes_as_under_make(&project, "test-a");
        project.tool("sh", &["-c", has_it]).passes();
    }
}
