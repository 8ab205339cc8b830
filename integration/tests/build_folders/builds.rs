//! Finding a build folder, and bringing it up to date.

use needs::needs;

use super::{SAYS_HELLO, TOOLS, Tool, verdicts};
use crate::run::run;
use crate::support::{Host, Project, expect};

#[needs(namespaces, ctest, meson)]
#[test]
fn an_old_image_never_passes_and_an_unchanged_boot_is_reused() {
    for tool in TOOLS {
        let project = tool.configured(&tool.test("boot", SAYS_HELLO, ""));
        assert_eq!(
            [run(&project, &[], 0), run(&project, &[], 0)].map(|it| it["boot"]["reused"].clone()),
            [false, true]
        );
        run(project.write_disk("guest", "PANIC"), &[], 1);
        assert_eq!(run(project.write_disk("guest", "hello"), &[], 0)["boot"]["reused"], true);
        std::fs::remove_file(project.path("guest")).unwrap();
        project.bootproof(&["run"]).exits(1).says_line("error: the build in `build` failed, so no test ran");
    }
}

#[needs(namespaces, ctest, meson)]
#[test]
fn a_saved_boot_does_not_meet_a_shorter_timeout_of_the_tools_or_of_a_script_among_the_sources() {
    for (tool, file, [long, short]) in [
        (Tool::Ctest, "CMakeLists.txt", ["TIMEOUT 90", "TIMEOUT 1"]),
        (Tool::Meson, "meson.build", ["timeout: 90", "timeout: 1"]),
    ] {
        let project = tool.configured(&tool.test("boot", SAYS_HELLO, long));
        project.edit(
            "step",
            "{ qemu-system-x86_64",
            "{ timeout 90 qemu-system-x86_64 -boot menu=on,splash-time=1500",
        );
        for (file, long, short) in [("step", "timeout 90", "timeout 1"), (file, long, short)] {
            run(&project, &["-Cbuild"], 0);
            run(project.edit(file, long, short), &["-Cbuild"], 1);
            project.edit(file, short, long);
        }
    }
}

#[needs(ctest, meson)]
#[test]
fn a_test_that_was_added_since_the_last_build_runs() {
    for (tool, file) in TOOLS.into_iter().zip(["CMakeLists.txt", "meson.build"]) {
        let project = tool.configured(&tool.test("old", "true", ""));
        project.write(file, project.read(file) + &tool.test("new", "false", ""));
        assert_eq!(run(&project, &[], 1)["new"]["verdict"], "failed");
    }
}

#[needs(ctest)]
#[test]
fn a_program_that_is_no_default_target_is_built_too_where_a_test_names_it() {
    for generator in ["Ninja", "Unix Makefiles"] {
        let project = Tool::Ctest.sources(
            "enable_language(C)\nadd_executable(unit EXCLUDE_FROM_ALL unit.c)\nadd_test(NAME unit COMMAND unit)\n\
             add_custom_target(flash COMMAND false)\n",
        );
        project.write("unit.c", "int main(void) { return 0; }");
        project.tool("cmake", &["-B", "build", "-G", generator]).passes();
        project.tool("cmake", &["--build", "build", "--target", "unit"]).passes();
        run(&project, &[], 0);
        assert_eq!(run(project.edit("unit.c", "0", "1"), &[], 1)["unit"]["verdict"], "failed");
    }
}

#[needs(namespaces, ctest, meson)]
#[test]
fn a_build_folder_may_lie_anywhere_and_no_test_changes_it_or_the_sources() {
    for tool in TOOLS {
        let script = format!("touch left \"$sources/left\"; {SAYS_HELLO}");
        let (project, elsewhere) = (tool.sources(&tool.test("boot", &script, "")), Project::empty());
        for folder in [project.path("in side"), elsewhere.path("build")] {
            let folder = folder.to_str().unwrap();
            project.tool("sh", &["-c", &tool.configuring(folder)]).passes();
            project.write("bootproof.toml", format!("{} = '{folder}'", tool.setting()));
            for arguments in [&["run", "--json"][..], &["run", "--json", "-C", folder]] {
                assert_eq!(Vec::from_iter(verdicts(&project.bootproof(arguments).passes()).keys()), ["boot"]);
                assert!(!project.path("left").exists() && !project.path(folder).join("left").exists());
            }
        }
    }
}

#[needs(ctest)]
#[test]
fn cmakes_own_makefile_is_passed_over_and_the_users_is_not() {
    let project = Tool::Ctest.sources(&Tool::Ctest.test("smoke", "true", ""));
    project.tool("cmake", &["-B", "build", "-G", "Unix Makefiles"]).passes();
    project.bootproof(&["list", "-C", "build", "--names"]).is(expect![[r#"
        status 0
        smoke
    "#]]);
    project.write("Makefile", "smoke:\n\t./step true\n");
    project.write("proofs/smoke#2.markers", "forbid kernel text 'a'").write("proofs/smoke2.markers", "");
    project.bootproof(&["list"]).is(expect![[r#"
        status 0
        script     smoke    QEMU is started inside ./step
        script     smoke#2  ctest: step true
        0 proofs, 2 script tests, 0 skipped
        --- stderr
        warning: proofs/smoke2.markers: no test uses this marker file
    "#]]);
}

#[needs(ctest, meson)]
#[test]
fn without_namespaces_the_tests_run_in_the_build_folder_itself() {
    for tool in TOOLS {
        let lines = tool.test("good", SAYS_HELLO, "") + &tool.test("bad", "boot | grep -x goodbye", "");
        let run = tool.configured(&lines).on(Host::NoNamespaces).bootproof(&["run", "--json"]).exits(1);
        assert_eq!(Vec::from_iter(verdicts(&run).into_values()), ["failed", "passed"]);
        let good = &run.json()["results"][1];
        assert_eq!(good["boots"][0]["status"], 33);
        assert!(good["notes"][0].as_str().unwrap().starts_with("ran alone in the real tree"), "{good}");
    }
}

#[needs(ctest, meson)]
#[test]
fn a_folder_that_cannot_be_tested_gets_a_clear_error() {
    let errors = TOOLS.map(|tool| {
        let project = tool.sources("");
        let unconfigured = ["run", "list", "check"].map(|command| project.bootproof(&[command]).whole());
        assert!(unconfigured.iter().all(|error| *error == unconfigured[0]), "{unconfigured:?}");
        project.tool("sh", &["-c", &tool.configuring("build")]).passes();
        let [empty, copied] = [&project, &project.copy()].map(|project| project.bootproof(&["run"]).whole());
        let unnamed = project.write("bootproof.toml", "").bootproof(&["run"]).whole();
        [&*unconfigured[0], &empty, &copied, &unnamed].concat()
    });
    expect![[r#"
        status 2
        --- stderr
        error: `build` is not a configured CMake build folder
        help: run `cmake -B build`, or have each run do that: put the command into `build` in bootproof.toml
        status 1
        --- stderr
        error: ctest finds no test in `build`
        help: configure the project with its tests turned on
        status 2
        --- stderr
        error: `build` was configured as <temp>/build, and would test the files there
        help: remove the build folder, and configure it again
        status 2
        --- stderr
        error: there is no Makefile in <temp>
        help: name the build folder with -C DIR, or put `ctest = "DIR"` in bootproof.toml
        status 2
        --- stderr
        error: `build` is not a configured Meson build folder
        help: run `meson setup build`, or have each run do that: put the command into `build` in bootproof.toml
        status 1
        --- stderr
        error: meson finds no test in `build`
        help: configure the project with its tests turned on
        status 2
        --- stderr
        error: `build` was configured as <temp>/build, and would test the files there
        help: remove the build folder, and configure it again
        status 2
        --- stderr
        error: there is no Makefile in <temp>
        help: name the build folder with -C DIR, or put `meson = "DIR"` in bootproof.toml
    "#]].assert_eq(&errors.concat());
}

#[needs(ctest)]
#[test]
fn a_file_that_a_command_names_is_built_however_it_is_spelled() {
    for (folder, product, script) in [
        ("my build", "kernel", "echo -drive file=${CMAKE_BINARY_DIR}/kernel,format=raw; grep good ker?el"),
        ("build", "kernel", "grep good '${CMAKE_BINARY_DIR}/kernel'"),
        ("build", "kernel", "cat<kernel|grep good"),
    ] {
        let project = Tool::Ctest.sources(&format!(
            "add_custom_command(OUTPUT {product} COMMAND cp ${{CMAKE_SOURCE_DIR}}/text {product} DEPENDS text)\n\
             add_custom_target(extra DEPENDS {product})\nadd_test(NAME a COMMAND sh -c \"{script}\")\n"
        ));
        project.write("text", "good").tool("sh", &["-c", &Tool::Ctest.configuring(folder)]).passes();
        project.tool("ninja", &["-C", folder, "extra"]).passes();
        run(&project, &["-C", folder], 0);
        run(project.write("text", "bad"), &["-C", folder], 1);
    }
}

#[needs(ctest)]
#[test]
fn a_folder_with_several_configurations_has_the_tests_of_its_default() {
    let project =
        Tool::Ctest.sources("set(CMAKE_CONFIGURATION_TYPES Checked Release)\nadd_test(old true)\nadd_test(NAME new COMMAND test $<CONFIG> != Checked)\n");
    project.tool("cmake", &["-B", "build", "-G", "Ninja Multi-Config"]).passes();
    project.tool("ctest", &["--test-dir", "build", "-C", "Checked"]).exits(8);
    let run = project.bootproof(&["run", "--json"]).exits(1);
    assert_eq!(Vec::from_iter(verdicts(&run).into_values()), ["failed", "passed"]);
}

#[needs(ctest)]
#[test]
fn a_list_leaves_ctests_last_log_and_runs_none_of_its_hooks() {
    let project = Tool::Ctest.configured(&Tool::Ctest.test("a", "echo mine", ""));
    project.tool("ctest", &["--test-dir", "build"]).passes();
    let log = project.read("build/Testing/Temporary/LastTest.log");
    project.write("build/CTestCustom.cmake", "set(CTEST_CUSTOM_POST_TEST \"echo done\")");
    project.bootproof(&["list", "--names"]).is(expect![[r#"
        status 0
        a
    "#]]);
    assert_eq!(project.read("build/Testing/Temporary/LastTest.log"), log);
}

#[needs(namespaces, ctest)]
#[test]
fn seen_from_the_build_folder_the_sources_are_as_private_as_a_project() {
    // Each is outside `/tmp`, which is private in any case.
    for (sources, layout) in [
        ("/mnt/os", "mkdir /mnt/images && ln -s ../images images"),
        ("/mnt/os", "mkdir images build && mount -t tmpfs volume build"),
        ("/run/media/disk/os", "mkdir images"),
    ] {
        let project = Tool::Ctest.sources(&Tool::Ctest.test("a", "echo lost > $sources/images/disk", ""));
        let script = format!(
            "mount -t tmpfs a /mnt && mount -t tmpfs b /run && mkdir -p {sources} && cp * {sources} && cd {sources} && \
             {layout} && echo mine > images/disk && cmake -B build && bootproof -C build run && grep mine images/disk"
        );
        project.tool("unshare", &["-Urm", "sh", "-c", &script]).passes();
    }
}

#[needs(ctest)]
#[test]
fn a_folder_that_the_build_command_has_yet_to_configure_points_to_that() {
    let project = Tool::Ctest.sources("");
    project.write("bootproof.toml", "ctest = 'build'\nbuild = 'cmake -B build -G Ninja'");
    project.bootproof(&["list"]).is(expect![[r#"
        status 2
        --- stderr
        error: `build` is not a configured CMake build folder
        help: `bootproof run` starts with `cmake -B build -G Ninja`, which must configure it
    "#]]);
}

#[needs(ctest)]
#[test]
fn a_name_that_reads_as_a_variable_is_not_passed_over() {
    let project = Tool::Ctest
        .configured(&(Tool::Ctest.test("a", "true", "") + &Tool::Ctest.test("smp=2", "false", "")));
    project.bootproof(&["run", "a", "smp=2"]).is(expect![[r#"
        status 2
        --- stderr
        error: `smp=2` is a test's name, but it reads as a variable
        help: to select the test, write 'smp?2'
    "#]]);
    run(&project, &["a", "smp?2"], 1);
}

#[needs(root, namespaces, ctest)]
#[test]
fn a_user_can_write_to_a_source_file_of_another_group_and_that_stays_in_the_view() {
    let project = Tool::Ctest.sources(&Tool::Ctest.test("a", "echo lost > $sources/note", "")).for_a_user();
    project.write("note", "mine").tool("cmake", &["-B", "build"]).passes();
    std::os::unix::fs::chown(project.path("note"), None, Some(100)).unwrap();
    run(&project, &["-Cbuild"], 0);
    assert_eq!(project.read("note"), "mine");
}

#[needs(ctest)]
#[test]
fn a_rule_that_renews_an_expected_output_is_left_alone() {
    for folder in ["build", "."] {
        let project = Tool::Ctest.sources(
            "set(golden ${CMAKE_SOURCE_DIR}/expected)\nadd_custom_command(OUTPUT ${golden} COMMAND cp disk ${golden} DEPENDS disk)\n\
             add_custom_target(renew DEPENDS ${golden})\nadd_test(NAME a COMMAND cmp disk ${golden})\n",
        );
        project.write("expected", "mine").tool("sh", &["-c", &Tool::Ctest.configuring(folder)]).passes();
        run(project.write("bootproof.toml", format!("ctest = '{folder}'")), &[], 1);
        assert_eq!(project.read("expected"), "mine");
    }
}
