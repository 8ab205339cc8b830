//! Checks written in the recipe: lifted into markers, and giving make's verdict on real boots.

use crate::support::Project;

const RECIPES: [(&str, &str); 7] = [
    (
        "file",
        "timeout 60 $(BOOT) -cdrom $< -serial file:log; test $$? -eq 1\n\t@grep -q 'boot ok' log && ! grep -qi panic log",
    ),
    ("tee", "timeout 60 $(BOOT) -cdrom $< -serial stdio | tee out\n\ttest $$(grep -c 'ok' out) -eq 2"),
    ("pipe", "timeout 60 $(BOOT) -cdrom $< -serial stdio 2>&1 | tr -d '\\r' | grep -x 'boot ok'"),
    (
        "captured",
        "out=$$(timeout 60 $(BOOT) -cdrom $< -serial stdio); echo \"$$out\" | grep -qE '^boot (ok|fine)'",
    ),
    (
        "second",
        "-timeout 60 $(BOOT) -cdrom $< -serial file:a -serial file:b\n\tgrep -F ready b\n\tgrep 'boot ok' a",
    ),
    (
        "folder",
        "cd build && timeout 60 $(BOOT) -cdrom guest.iso -serial file:c || true\n\tgrep -q 'boot ok' build/c",
    ),
    (
        "case",
        "timeout 60 $(BOOT) -cdrom $< -serial null; case $$? in 1|33) echo PASS;; *) echo FAIL; exit 1;; esac",
    ),
];

#[test]
fn lifted_checks_give_makes_verdict_on_a_good_and_a_bad_guest() {
    let rules: String =
        RECIPES.iter().map(|(name, recipe)| format!("test-{name}: build/guest.iso\n\t{recipe}\n")).collect();
    let project = Project::with_guest(&rules);
    for (manifest, make_status, summary) in [
        ("kernel boot ok\nkernel map ok\nterminal ready\nexit 0\n", 0, "7 passed, 0 failed, 0 skipped"),
        ("kernel PANIC\nterminal ready\nexit 3\n", 2, "0 passed, 7 failed, 0 skipped"),
    ] {
        project.write("manifests/guest.manifest", manifest);
        project.bootproof(&["run"]).exits(make_status / 2).says_line(summary);
        for (name, _) in RECIPES {
            project.tool("make", &[&format!("test-{name}")]).exits(make_status);
        }
    }
}

#[test]
fn the_printed_markers_can_be_saved_as_a_file() {
    let project = Project::with_guest(&format!("test: build/guest.iso\n\t{}\n", RECIPES[0].1));
    project.write("manifests/guest.manifest", "kernel boot ok\nexit 0\n");
    let markers = project.bootproof(&["explain", "test", "--markers"]).passes().stdout;
    assert_eq!(markers, "exit-status 1\nrequire kernel basic 'boot ok'\nforbid kernel basic-i 'panic'\n");
    project
        .write("proofs/test.markers", markers)
        .bootproof(&["run"])
        .passes()
        .says_line("1 passed, 0 failed, 0 skipped");
}

#[test]
fn a_recipe_with_no_timeout_never_accepts_ours() {
    let project = Project::new("test:\n\t-qemu-system-arm -M virt -serial file:log\n\tgrep -q ok log\n");
    project.bootproof(&["explain", "test", "--markers"]).passes().says("exit-status 0-123 125-255\n");
}

#[test]
fn a_check_of_a_file_that_the_launch_does_not_write_is_not_lifted() {
    let project =
        Project::new("test:\n\ttimeout 5 qemu-system-arm -M virt -serial file:log; grep -q ok old.log\n");
    project.bootproof(&["explain", "test"]).passes().says("test: script test").says("from this boot");
}

#[test]
fn a_target_that_cannot_fail_is_reported_with_its_line_and_never_passes() {
    let project = Project::with_guest(
        "test: build/guest.iso\n\t-timeout 60 $(BOOT) -cdrom $< -serial file:log\n\
         \t@echo checking; \\\n\tif grep -q ok log; then echo PASS; else echo FAIL; fi\n",
    );
    project.write("manifests/guest.manifest", "kernel ok\nexit 0\n");
    project
        .bootproof(&["refresh"])
        .passes()
        .says("warning: Makefile:5:")
        .says_line("proof-registry.toml: 0 proofs, 1 skipped");
    let run = project.bootproof(&["run", "test"]).says("cannot fail").never_says("1 passed");
    assert_ne!(run.status, 0);
}

#[test]
fn a_dropped_check_is_reported_and_not_strengthened() {
    let project = Project::new(
        "test:\n\ttimeout 5 qemu-system-arm -serial file:log\n\tgrep -q one log; grep -q two log\n",
    );
    project.bootproof(&["explain", "test"]).passes().says("warning       Makefile:3:");
    project.bootproof(&["explain", "test", "--markers"]).passes().says("'two'").never_says("'one'");
}

#[test]
fn an_image_rule_that_ignores_its_failure_is_reported() {
    for (line, is_reported) in
        [("-cp $< $@", true), ("cat $< >$@ || true", true), ("-rm $@\n\tcp $< $@", false)]
    {
        let project = Project::with_guest(&format!(
            "copy.iso: build/guest.iso\n\t{line}\n\
             test: copy.iso\n\t-timeout 60 $(BOOT) -cdrom $< -serial file:log\n\tgrep -q ok log\n"
        ));
        project.write("manifests/guest.manifest", "kernel ok\nexit 0\n");
        let output = project.bootproof(&["run"]).passes().text();
        assert_eq!(
            output.contains("Makefile:3: a failure to build copy.iso is ignored"),
            is_reported,
            "{output}"
        );
    }
}

#[test]
fn a_limit_that_qemu_would_not_inherit_leaves_the_test_to_make() {
    for (limit, census) in [
        ("-t 5", "0 proofs, 1 script test, 0 skipped"),
        ("-S -v 100000", "0 proofs, 1 script test, 0 skipped"),
        ("100", "0 proofs, 1 script test, 0 skipped"),
        ("-v unlimited", "1 proof, 0 skipped"),
        ("-c 0", "1 proof, 0 skipped"),
    ] {
        let recipe = format!("test:\n\tulimit {limit}; qemu-system-arm -serial file:log\n\tgrep -q ok log\n");
        Project::new(&recipe)
            .bootproof(&["refresh"])
            .passes()
            .says_line(&format!("proof-registry.toml: {census}"));
    }
}

#[test]
fn a_marker_file_that_adopts_nothing_is_pointed_out() {
    let project = Project::new("qemu:\n\tqemu-system-arm\ntwice:\n\tqemu-system-arm; qemu-system-arm\n");
    for name in ["qeum", "twice"] {
        project.write(&format!("proofs/{name}.markers"), "require kernel text 'ok'\n");
    }
    for command in ["list", "refresh", "run"] {
        let output = project.bootproof(&[command]);
        output
            .says("qeum.markers: no proof uses this marker file; did you mean `qemu`?")
            .says("explain twice");
    }
    std::fs::rename(project.path("proofs/qeum.markers"), project.path("proofs/qemu.markers")).unwrap();
    project.bootproof(&["list"]).passes().never_says("qemu.markers: no proof");
}

#[test]
fn proofs_whose_image_rules_share_a_staging_folder_boot_their_own_images() {
    let project = Project::with_guest(
        "staged-%.iso: manifests/%.manifest build/guest.bin\n\tcp $< stage\n\tsleep 0.3\n\t$(call pack-iso,stage)\n\
         test-a: staged-a.iso\ntest-b: staged-b.iso\n\
         test-a test-b:\n\ttimeout 60 $(BOOT) -cdrom $< -serial stdio | grep 'I am $@'\n",
    );
    project.write("manifests/a.manifest", "kernel I am test-a\nexit 0\n");
    project.write("manifests/b.manifest", "kernel I am test-b\nexit 0\n");
    project.bootproof(&["run", "-j", "2"]).passes().says_line("2 passed, 0 failed, 0 skipped");
}

#[test]
fn an_exported_variable_is_part_of_a_proofs_scope() {
    for (export, image) in
        [("export GUEST", ".PHONY: image.iso"), ("export", ""), (".EXPORT_ALL_VARIABLES:", "")]
    {
        let project = Project::with_guest(&format!(
            "GUEST = good\n{export}\n{image}\nimage.iso: build/good.iso build/bad.iso\n\tcp build/$$GUEST.iso $@\n\
             test-b: GUEST = bad\n\
             test-a test-b: image.iso\n\ttimeout 60 $(BOOT) -cdrom $< -serial stdio | grep good\n\
             test: test-a test-b\n"
        ));
        project.write("manifests/good.manifest", "kernel good\nexit 0\n");
        project.write("manifests/bad.manifest", "kernel bad\nexit 0\n");
        let run = project.bootproof(&["run", "test-a", "test-b"]).exits(1);
        run.says("FAIL test-b").says_line("1 passed, 1 failed, 0 skipped");
        // For the list, make builds the image once, in the scope of its first member.
        project.bootproof(&["run", "test"]).passes().says("`test` runs whole");
    }
}

#[test]
fn a_notice_from_qemu_fails_no_boot_and_a_usage_error_on_stdout_does() {
    let rule = |name: &str, options: &str| {
        format!(
            "{name}: build/a.iso\n\ttimeout 60 $(BOOT) -cdrom $< {options} -serial stdio >log; test $$? = 1 && ! grep PANIC log\n"
        )
    };
    let project =
        Project::with_guest(&(rule("test-sound", "-device AC97") + &rule("test-typo", "-d guest_error")));
    project.write("manifests/a.manifest", "kernel ok\nexit 0\n");
    project
        .bootproof(&["run"])
        .exits(1)
        .says_line("FAIL test-typo: QEMU did not start the machine")
        .says_line("  Use \"-d trace:help\" to get a list of trace events.")
        .never_says("the guest's last lines")
        .says_line("1 passed, 1 failed, 0 skipped");
}
