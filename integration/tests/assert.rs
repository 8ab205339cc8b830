//! `bootproof assert` on saved logs.

use crate::support::{BOOTPROOF, Output, Project, expect};

const MARKERS: &str = "\
outcome qemu-proof-outcome.sh
exit-status 1
# The kernel came up.
require kernel-clean regex '^boot [0-9]+$'
# It stayed up.
forbid either text-i 'panic'
";

fn saved(markers: &str, kernel: impl AsRef<[u8]>) -> Project {
    let project = Project::empty();
    project.write("a.markers", markers).write("kernel", kernel);
    project
}

fn judge(project: &Project, status: &str) -> Output {
    project.bootproof(&["assert", "a.markers", "kernel", "terminal", status])
}

/// Puts a `grep` on the PATH that runs `script` and then the real one.
fn wrap_grep(project: &Project, script: &str) {
    let grep = which::which("grep").unwrap();
    project.write_script("bin/grep", &format!("#!/bin/sh\n{script}\nexec '{}' \"$@\"\n", grep.display()));
}

#[test]
fn each_verdict_has_its_exit_code() {
    judge(&saved(MARKERS, "boot 1\r\n"), "1").is(expect![[r#"
        status 0
        a.markers: passed, 3 of 3 assertions hold
    "#]]);
    judge(&saved(MARKERS, "boot 1\r\n"), "124").is(expect![[r#"
        status 1
        a.markers: failed, 2 of 3 assertions hold
        --- stderr
        a.markers:2: exit-status 1
          the exit status is 124: the boot timed out
    "#]]);
    judge(&saved(MARKERS, ""), "124").is(expect![[r#"
        status 3
        a.markers: stalled
        --- stderr
        the boot stalled: it timed out before the guest's first sign of life
    "#]]);
    judge(&saved("require kernel regex '('", ""), "124").is(expect![[r#"
        status 2
        --- stderr
        error: grep rejects this regular expression: Unmatched ( or \(
         --> a.markers:1:23
          |
        1 | require kernel regex '('
          |                       ^
          |
        help: mend the expression, or use `text` to match these characters as they are
    "#]]);
}

#[test]
fn every_failed_marker_is_listed_with_its_comment_and_harmless_log_text() {
    judge(&saved(MARKERS, b"boot x\nPANIC \x1b]0;title\x07\xff\n"), "0").is(expect![[r#"
            status 1
            a.markers: failed, 0 of 3 assertions hold
            --- stderr
            a.markers:2: exit-status 1
              the exit status is 0
            a.markers:4: require kernel-clean regex '^boot [0-9]+$'
              # The kernel came up.
              no line matches
              the nearest is kernel log line 1: boot x
              the difference, from where it [-stops matching-]: ^boot [-[0-9]+$-]
            a.markers:6: forbid either text-i 'panic'
              # It stayed up.
              a forbidden line appears
              in the kernel log:
                    1 | boot x
              >     2 | PANIC \x1b]0;title\x07\xff
        "#]]);
}

#[test]
fn logs_may_be_pipes_or_the_null_device() {
    let project = saved(MARKERS, "boot 1\n");
    let shell = |script: &str| project.tool("bash", &["-c", script]);
    shell("cat kernel | bootproof assert a.markers /dev/stdin /dev/null 1").passes();
    shell("bootproof assert <(cat a.markers) <(cat kernel) <(echo panic) 1").is(expect![[r#"
        status 1
        /dev/fd/63: failed, 2 of 3 assertions hold
        --- stderr
        /dev/fd/63:6: forbid either text-i 'panic'
          # It stayed up.
          a forbidden line appears
          in the terminal log:
          >     1 | panic
    "#]]);
    shell("bootproof assert a.markers /dev/null /dev/null 124").exits(3);
}

#[test]
fn bad_arguments_are_errors_and_no_verdict() {
    let project = saved(MARKERS, "boot 1\n");
    for status in ["one", "256", "-1", ""] {
        judge(&project, status).exits(2).says("from 0 to 255");
    }
    project.bootproof(&["assert", "a.markers", "kernel", ".", "1"]).is(expect![[r#"
        status 2
        --- stderr
        error: . is a folder, not a log
        help: name a file, a pipe or /dev/null
    "#]]);
    project.bootproof(&["assert", "a.markers", "kernel", "/dev/zero", "1"]).is(expect![[r#"
        status 2
        --- stderr
        error: /dev/zero is a device or socket, not a log
        help: name a file, a pipe or /dev/null
    "#]]);
    project.bootproof(&["assert", "b.markers", "kernel", "terminal", "1"]).is(expect![[r#"
            status 2
            --- stderr
            error: cannot read b.markers: No such file or directory (os error 2)
        "#]]);
    project.tool("ln", &["-s", "terminal", "terminal"]).passes();
    judge(&project, "1").is(expect![[r#"
        status 2
        --- stderr
        error: cannot read terminal: Too many levels of symbolic links (os error 40)
    "#]]);
}

#[test]
fn settings_choose_the_locale_and_the_sign_of_life() {
    let project = saved("require kernel text-i 'é'", "É\n");
    judge(&project, "0").passes();
    judge(project.write("bootproof.toml", "locale = 'C'"), "0").exits(1);
    judge(project.write("bootproof.toml", "locale = 'xx_YY.UTF-8'"), "0").is(expect![[r#"
        status 2
        --- stderr
        error: this host has no locale `xx_YY.UTF-8` to run grep under
        help: install it, or set `locale` in bootproof.toml to one that `locale -a` lists
    "#]]);
    judge(project.write("bootproof.toml", "startup = '^boot'"), "124").exits(3);
}

#[test]
fn the_environment_changes_nothing() {
    let project = saved(
        "require kernel regex-i '^é$'\nthen kernel regex 'o.'\nforbid kernel regex 'x.y'",
        b"\xc3\x89\nok\nx\xffy\n",
    );
    let mut command = project.command(BOOTPROOF, &["assert", "a.markers", "kernel", "terminal", "0"]);
    command.envs([
        ("LC_ALL", "C"),
        ("GREP_OPTIONS", "-v"),
        ("GREP_COLORS", "ln=1"),
        ("POSIXLY_CORRECT", "1"),
    ]);
    Output::of(&mut command).passes();
}

#[test]
fn a_grep_that_fails_is_never_taken_for_no_match() {
    let project = saved("forbid kernel regex 'a.c'", "aéc\n");
    for failure in ["echo 0; echo 'grep: memory exhausted' >&2; exit 2", "echo 0; kill -KILL $$", "exit 1"] {
        wrap_grep(&project, failure);
        judge(&project, "0").exits(2).says("grep");
    }
}

#[test]
fn grep_runs_only_where_no_shortcut_answers() {
    let project = saved(
        &format!("{MARKERS}require kernel text 'boot'\nforbid kernel regex 'fault at [0-9]+'"),
        "boot 1\r\n",
    );
    wrap_grep(&project, "echo \"$*\" >>calls");
    project.write("calls", "");
    judge(&project, "1").passes();
    assert_eq!(project.read("calls"), "");
    // Outside ASCII the locale has a say.
    project.write("kernel", "boot é\nboot 1\r\n");
    judge(&project, "1").passes();
    assert_eq!(project.read("calls"), "-c -E -m1 -e ^boot [0-9]+$\n");
}

#[test]
fn an_included_marker_is_named_by_its_own_file() {
    let project = saved("exit-status 1\ninclude 'shared/b.markers'\n", "up\n");
    judge(&project, "1").is(expect![[r#"
        status 2
        --- stderr
        error: cannot include shared/b.markers: No such file or directory (os error 2)
         --> a.markers:2:9
          |
        2 | include 'shared/b.markers'
          |         ^
          |
        help: name a marker file, relative to the folder of the set that includes it
    "#]]);
    project.write("shared/b.markers", "require kernel text 'up'\n");
    judge(&project, "1").is(expect![[r#"
        status 0
        a.markers: passed, 2 of 2 assertions hold
    "#]]);
    project.write("kernel", "down\n");
    judge(&project, "1").is(expect![[r#"
        status 1
        a.markers: failed, 1 of 2 assertions hold
        --- stderr
        shared/b.markers:1: require kernel text 'up'
          no line matches
    "#]]);
}

#[test]
fn the_screen_and_machine_logs_are_named_by_options() {
    let project = saved("stop-after 1\nrequire screen text 'menu'\nforbid machine line 'reset'\n", "");
    project.write("screen", "menu\n").write("machine", "halt\n");
    judge(&project, "124").is(expect![[r#"
        status 1
        a.markers: failed, 1 of 3 assertions hold
        --- stderr
        a.markers:2: require screen text 'menu'
          the screen log does not exist
        a.markers:3: forbid machine line 'reset'
          the machine log does not exist
    "#]]);
    let all = ["assert", "a.markers", "kernel", "terminal", "124", "--screen=screen", "--machine=machine"];
    project.bootproof(&all).passes();
    project.write("machine", "reset\n");
    project.bootproof(&all).is(expect![[r#"
        status 1
        a.markers: failed, 2 of 3 assertions hold
        --- stderr
        a.markers:3: forbid machine line 'reset'
          a forbidden line appears
          in the machine log:
          >     1 | reset
    "#]]);
}

#[test]
fn cases_are_counted_and_a_failed_one_is_named() {
    let project = saved("cases kernel tap\n", "1..2\r\nok 1 alloc\r\nok 2 net # SKIP no card\r\n");
    judge(&project, "0").is(expect![[r#"
        status 0
        a.markers: passed, 2 of 2 assertions hold; cases: 1 passed, 0 failed, 1 skipped
    "#]]);
    project.write("kernel", "1..2\nok 1 alloc\nnot ok 2 fr\x07ee\n");
    judge(&project, "0").is(expect![[r#"
        status 1
        a.markers: failed, 1 of 2 assertions hold; cases: 1 passed, 1 failed, 0 skipped
        --- stderr
        a.markers:1: cases kernel tap
          case `fr\x07ee` failed, on kernel log line 3
    "#]]);
}
