//! `prompt`, `run`, `status` and `within`: what a command's output is, and when a running boot is cued.

use super::watching::Running;
use super::{Saved, set};
use crate::markers::logs::CUT_LINE;
use crate::markers::{Cue, MarkerSet, Matching};

const ASK: &str = "echo \"[?=$?]\"";

/// The lines of the assertions that fail.
fn failures(markers: &str, log: &str) -> Vec<usize> {
    let log = log.replace("ASK", ASK).replace("CUT", CUT_LINE);
    let judgement = Saved::kernel(log).judge(markers, 0);
    judgement.assertions.iter().filter(|finding| !finding.held).map(|finding| finding.location.line).collect()
}

fn send(text: &str) -> [Cue; 1] {
    [Cue::Send(format!("{text}\n"))]
}

#[test]
fn only_a_commands_own_output_meets_its_steps() {
    let markers = "prompt '$ '\nrun 'echo one'\nthen kernel text 'one'\nrun 'next'";
    for (log, failed) in [
        ("$ echo one\r\none\r\n$ next\r\n$ ", &[][..]),
        ("$ echo one\none$ next\n$ ", &[]),
        ("$ echo one\ncosts 1$ each\n$ none\n$ next\n$ ", &[]),
        ("$ echo one\n$ next\n$ ", &[3]),
        ("one\n$ echo one\n$ next\none\n$ ", &[3]),
        ("$ echo one\none\n", &[2, 4]),
        ("$ echo one\none\n$ next\n", &[4]),
        ("$ one\n$ \n$ ", &[2, 3, 4]),
        ("booting $ fast\none\n$ ", &[2, 3, 4]),
    ] {
        assert_eq!(failures(markers, log), failed, "{log}");
    }
}

#[test]
fn a_prompt_with_no_command_must_appear() {
    assert_eq!(["up\n/ # ", "up\n"].map(|log| failures("prompt '# '", log)), [vec![], vec![1]]);
}

#[test]
fn no_shape_of_echo_is_taken_for_output() {
    let markers = "prompt '# '\nrun 'test -e /a/long/name && echo found'\nthen kernel text 'found'";
    for echo in [
        "/ # \x1b[6ntest -e /a/long\r\r\n/name && echo found\r\n",
        "/ # test -e /a/long/name && echo \r\r\nfound\r\r\n\r\n",
        "\x1b[?2004hsh# test -e /a/long/n \rame && echo found\r\n\x1b[?2004l\r",
        "sh# test -e /a/lo\rong/name && echo found\r\n",
        "sh# test -e /a/lo\r<ame && echo found   \x08\x08\x08\r\n",
        "/ # test -e [    1.500000] eth0: up\r\n/a/long/name && echo found\r\n",
        "/ #[    1.500000] eth0: up\r\n test -e /a/long/name && echo found[    1.600000] again\r\n\r\n",
        "/ # tehart 1 starting\nand more\nst -e /a/long/name && echo found\n",
        "sh# [    1.500000] eth0: up\r\n\r<ame && echo found\r\n",
        "sh# test -e /a/lo\r<ame && ec[    1.500000] eth0: up\r\nho found\r\n",
        "sh# test -e /a/lo\r\x1b[Ksh# test -e /a/long/name && echo found\r\n",
        "/ # tick\ntest -e /a/long/name && echo found\n",
    ] {
        assert_eq!(failures(markers, &format!("{echo}found\r\n/ # ")), [0; 0], "{echo:?}");
        assert_eq!(failures(markers, &format!("{echo}/ # ")), [3], "{echo:?}");
    }
}

#[test]
fn a_line_that_a_kernel_message_cut_in_two_is_whole_again() {
    let log = "# cat n\n1[   12.000001] eth0: up\r\n0\r\n# [   12.000002] eth1: up\r\n";
    let meets =
        |step: &str| failures(&format!("prompt '# '\nrun 'cat n'\nthen kernel {step}"), log).is_empty();
    assert_eq!(
        ["line '10'", "line '0'", "text 'eth0: up'", "text 'eth1: up'"].map(meets),
        [true, false, true, false]
    );
    let markers = "prompt '# '\nrun 'echo \"[    1.000000] a\"'\nthen kernel line '[    1.000000] a'";
    assert_eq!(failures(markers, "# echo \"[    1.000000] a\"\n[    1.000000] a\n# "), [0; 0]);
}

#[test]
fn a_status_must_be_listed_and_must_come_from_the_shell() {
    let markers = "prompt '# '\nshell posix\nrun 'a'\nrun 'b'\nstatus 1-2";
    for (log, failed) in [
        ("# a\n# ASK\n[?=0]\n# b\n# ASK\n[?=2]\n# ", &[][..]),
        ("# a\n# ASK\n[?=0]\n# b\n# ASK\n[?=0]\n# ", &[4]),
        ("# a\n# ASK\n[?=[    1.000000] late\n127]\n# ", &[3, 4]),
        ("# a\n[?=0]\n# ASK\n[?=1]\n# b\n# ASK\n[?=1]\n# ", &[3]),
        ("# a\n# ASK\n\"[?=$?]\"\n# ", &[3, 4]),
        // It was asked too early, at output that looked like a prompt.
        ("# a\n# ASK\nmore\n# ASK\n[?=0]\n# b\n# ASK\n# [?=1]\n# ", &[]),
    ] {
        assert_eq!(failures(markers, log), failed, "{log}");
    }
}

#[test]
fn a_send_and_a_power_cut_each_end_a_commands_output() {
    let typed = "prompt '$ '\nrun 'a'\nthen kernel line 'x'\nsend 'b'\nthen kernel line 'y'";
    assert_eq!(failures(typed, "$ a\nx\n$ b\ny\n$ "), [0; 0]);
    assert_eq!(failures(typed, "$ a\ny\n$ b\nx\n$ "), [3, 5]);
    let cut = "prompt '$ '\nrun 'a'\npower-cycle\nrun 'a'\nthen kernel line 'kept'";
    assert_eq!(failures(cut, "$ a\n$ \nCUT\n$ a\nkept\n$ "), [0; 0]);
    assert_eq!(failures(cut, "$ a\n$ a\nkept\n$ \nCUT\n$ "), [4, 5]);
}

#[test]
fn a_failure_shows_the_command_and_its_output_and_each_command_is_a_case() {
    let markers =
        "prompt '# '\nshell posix\nrun 'true'\nrun 'cat n'\nthen kernel line 'count 1'\nrun 'later'";
    let saved = Saved::kernel(format!("# true\n# {ASK}\n[?=0]\n# cat n\ncount 2\n# {ASK}\n[?=3]\n# "));
    let expected = [
        "set:4: run 'cat n'",
        "  it ended with status 3, and must end with 0",
        "  `cat n` printed:",
        "        5 | count 2",
        "set:5: then kernel line 'count 1'",
        "  no line of its output matches",
        "  the nearest is kernel log line 5: count 2",
        "  the difference, [-expected-]{+found+}: count [-1-]{+2+}",
    ];
    assert_eq!(saved.judge(markers, 0).describe(), expected);
    assert_eq!(saved.cases(markers), "true Passed 1-1, cat n Failed 4-5, later Skipped 8-8");
}

#[test]
fn a_command_that_was_never_taken_says_why() {
    for (log, reason) in [
        ("toy> ls", "help: if its Enter is a carriage return, add `enter cr`"),
        ("toy> a b\ntoy> ", "help: `run` needs a shell that echoes; type at another with `send`"),
        ("toy$ ", "help: `prompt` must be the end of what the shell prints, with any blank after it"),
    ] {
        assert_eq!(Saved::kernel(log).judge("prompt '> '\nrun 'ls'", 0).describe()[2].trim(), reason);
    }
}

#[test]
fn a_running_shell_is_typed_at_prompt_by_prompt_and_refuted_by_a_wrong_answer() {
    let markers = "prompt '# '\nshell posix\nrun 'a'\nthen kernel line '1'\nrun 'b'";
    for (answer, last) in [("1", Cue::Send("b\n".into())), ("2", Cue::Refuted)] {
        let mut boot = Running::new(markers);
        assert_eq!(boot.print_and_wait("booting\n/ # "), send("a"));
        assert_eq!(boot.print(format!("a\n{answer}\n")), []);
        assert_eq!(boot.print_and_wait("/ # "), send(ASK));
        assert_eq!(boot.print_and_wait(format!("{ASK}\n[?=0]\n/ # ")), [last]);
    }
    let mut boot = Running::new("prompt '$ '\nrun 'a'\nsend 'b'\nthen kernel line 'x'");
    assert_eq!(boot.print_and_wait("$ tick\n"), send("a"));
    assert_eq!(boot.print_and_wait("a\nx\n$ "), send("b"));
    assert_eq!(boot.print("b\nx\n"), [Cue::Complete]);
}

#[test]
fn a_shell_that_ignores_a_command_or_the_question_for_its_status_is_not_waited_for() {
    let mut boot = Running::new("prompt '$ '\nrun 'a'");
    assert_eq!(boot.print_and_wait("$ "), send("a"));
    assert_eq!(boot.print_and_wait("no echo\n$ "), [Cue::Refuted]);
    let mut boot = Running::new("prompt '$ '\nshell posix\nrun 'a'");
    assert_eq!(boot.print_and_wait("$ "), send("a"));
    assert_eq!(boot.print_and_wait("a\n$ "), send(ASK));
    assert_eq!(boot.print_and_wait(format!("{ASK}\n\"[?=$?]\"\n$ ")), [Cue::Refuted]);
}

#[test]
fn within_counts_from_the_step_above() {
    let markers = "require kernel text 'a'\nwithin 0.001\nthen kernel text 'b'\nstop-after 0";
    assert_eq!(Running::new(markers).print_and_wait("a\n"), [Cue::Late]);
    assert_eq!(Running::new("within 0.001\nrequire kernel text 'a'").print_and_wait("b\n"), [Cue::Late]);
    let mut boot = Running::new(markers);
    std::thread::sleep(std::time::Duration::from_millis(5));
    assert_eq!((boot.print("early\n"), boot.print("a\nb\n")), (vec![], vec![Cue::Complete]));
    let description = Saved::kernel("a\n").judge(markers, 124).describe();
    assert_eq!(description.last().unwrap(), "  it had to be met within 0.001 s of set:1");

    let mut boot =
        Running::new("prompt '$ '\nrun 'a'\nthen kernel line '1'\nwithin 0.001\nthen kernel line '2'");
    assert_eq!(boot.print_and_wait("$ "), send("a"));
    assert_eq!(boot.print_and_wait("a\n1\n"), [Cue::Late]);
}

#[test]
fn each_misuse_names_its_line_and_has_a_remedy() {
    for (markers, cause) in [
        ("run 'ls'", "`run` has no `prompt` above it to wait for"),
        ("prompt '$ '\nrun 'ls'\nstatus 1", "`status` needs a shell that knows `$?`"),
        ("prompt '$ '\nshell posix\nstatus 1", "`status` has no `run` above it"),
        ("prompt '$ '\nshell posix\nrun 'a'\nstatus 1\nstatus 2", "this `run` has a `status` already"),
        ("prompt '$ '\nrun 'ls'\nshell posix", "this comes too late for the `run` at set:2"),
        ("shell bash", "unknown shell `bash`"),
        ("prompt ' '", "the prompt is empty"),
        ("prompt '$ '\nrun 'a\tb'", "the command holds a tab or another control character"),
        ("require kernel text 'a'\nwithin 2", "no step comes below this `within`"),
        ("within 1\nwithin 2", "the step below has a `within` already"),
        ("\nuse linx", "unknown built-in set `linx`"),
        ("use linux\nuse linux zephyr", "there is text after the directive"),
        ("measure t kernel 'took [0-9]+'", "the pattern has no group to take the number from"),
        ("measure t kernel max 5ms '(.)'", "expected a number"),
        ("measure t kernel min 2 max 1 '(.)'", "`min` is above `max`, so no number can pass"),
        (
            "measure t kernel '(.)'\nmeasure t any '(.)'",
            "the set already has a measure of this name, at set:1",
        ),
    ] {
        let error = MarkerSet::parse(markers, "set").unwrap_err();
        assert_eq!((error.message(), error.location().unwrap().line), (cause, markers.lines().count()));
        assert!(error.to_string().contains("\nhelp: "), "{error}");
    }
}

#[test]
fn the_gate_breaks_every_command_step_and_measure() {
    let markers = "use linux\nprompt '# '\nshell posix\nrun 'a'\nthen kernel line '1'\nthen any regex '^x+$'\nrun 'b'\n\
                   status 1\nmeasure t kernel min 1 max 500 'took ([0-9.]+) us'\nsend 'c'\nthen kernel text 'y'\n\
                   power-cycle\nwithin 5\nrun 'a'\nthen kernel line '1'\nstop-after 0.1";
    let audit = |markers: &str| {
        let audit = set(markers).audit(&Matching::default()).unwrap();
        Vec::from_iter(audit.failures.into_iter().chain(audit.warnings).map(|remark| remark.message))
    };
    assert_eq!(audit(markers), [""; 0]);
    assert_eq!(audit("prompt '$ '\nrun 'a'\nthen kernel text ''\nrun 'a'\nsend 'b'\nrun 'c'"), [""; 0]);
    for (markers, remark) in [
        (
            "prompt '$ '\nrun 'a'\nthen kernel line 'x'\nforbid any text 'x'",
            "`then kernel line 'x'` cannot hold, so nothing can satisfy the set: every line that was tried for it breaks set:4",
        ),
        (
            "prompt '$ '\nrun 'grep x'\nforbid any text 'x'",
            "`run 'grep x'` cannot hold, so nothing can satisfy the set: its echo breaks set:3",
        ),
        (
            "measure t kernel min 10 't=([0-9])$'",
            "`measure t kernel min 10 't=([0-9])$'` cannot hold: no line was found whose first group is a number within the bounds",
        ),
        (
            "measure t kernel max 9 't=([0-9])$'",
            "`measure t kernel max 9 't=([0-9])$'` matched no number past its `max`, of those that were tried",
        ),
        (
            "timeout 5\nwithin 5\nrequire kernel text 'up!'",
            "`within 5` has no effect, as the set's `timeout` comes first",
        ),
    ] {
        assert_eq!(audit(markers), [remark]);
    }
}
