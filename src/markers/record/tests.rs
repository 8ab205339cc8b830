//! What is kept of recorded boots, and what is refused.

use super::signs::FAILURE_SIGNS;
use super::*;
use crate::markers::MarkerSet;

fn text(serial: [&str; 2], screen: &str) -> Result<String, String> {
    let samples = serial.map(|serial| RecordedBoot {
        serial: serial.into(),
        consoles: Vec::new(),
        screen: screen.into(),
        is_monitored: true,
        status: None,
        seconds: 1.0,
    });
    marker_text("run", &samples, &FittingSets::default())
        .inspect(|text| drop(MarkerSet::parse(text, "run").unwrap()))
}

fn required(serial: [&str; 2], screen: &str) -> Vec<String> {
    let text = text(serial, screen).unwrap();
    text.lines().filter_map(|line| line.strip_prefix("require ")).map(Into::into).collect()
}

#[test]
fn only_what_the_guest_itself_printed_each_time_is_kept() {
    let boot = |time, harts| {
        format!(
            "SeaBIOS (version 1)\nBooting from ROM..my-os v1.2 starts\r\n[{time}] heap at 0x{time}, 64 MiB\n{harts}\x1b[1mlogin:\x1b[0m "
        )
    };
    let logs = [boot("11", "hart one up\n"), boot("27", "")];
    let expected = ["starts", "heap at", "login:"].map(|text| format!("kernel-plain text '{text}'"));
    assert_eq!(required([&logs[0], &logs[1]], ""), expected);
}

#[test]
fn a_text_that_an_earlier_line_holds_is_no_sign_of_progress() {
    assert_eq!(
        required(["Booting from ROM..\nready in 5 steps or thereabouts\nBooting\nready\n"; 2], ""),
        ["kernel-plain text 'steps or thereabouts'"]
    );
    assert_eq!(required(["hart 1 starting\nstarting sh\n"; 2], ""), ["kernel-plain text 'starting sh'"]);
}

#[test]
fn the_last_screen_adds_what_the_port_did_not_print() {
    let screen = "Loading\n\nHello, VGA\nBooting from Floppy...\nstarted\n";
    assert_eq!(required(["", ""], screen), ["screen text 'Hello, VGA'", "screen text 'started'"]);
    assert_eq!(
        required(["started\n"; 2], screen),
        ["kernel-plain text 'started'", "screen text 'Hello, VGA'"]
    );
}

#[test]
fn a_panic_silence_and_a_boot_loader_that_is_stuck_are_refused() {
    let refusal = |serial, screen| text(["", serial], screen).unwrap_err();
    assert_eq!(refusal("up\nPANIC: no root\n", ""), "the guest panics: it printed `PANIC: no root`");
    assert_eq!(refusal("", "grub rescue>\n"), "no kernel was started: `grub rescue>`");
    assert!(refusal("SeaBIOS (version 1)\n", "").contains("shows nothing"));
    assert!(refusal("", "GNU GRUB\nUse the arrow keys\n").contains("shows nothing"));
}

#[test]
fn boots_that_end_differently_are_refused_and_a_failure_in_all_is_pointed_out() {
    let refusal = text(["booting\nlogin:\n", "booting\n1 test failed\n"], "").unwrap_err();
    assert_eq!(refusal, "the guest does not get equally far each time: only some boots end with `login:`");
    let doubt = "# Make sure that this was a good boot. It printed: clock: FAIL";
    assert!(text(["booting\nclock: FAIL\n"; 2], "").unwrap().lines().any(|line| line == doubt));
}

#[test]
fn a_failure_is_never_required_and_is_forbidden_unless_a_boot_printed_one() {
    let failing = ["booting\nFAIL 2 clock runs slow\n"; 2];
    assert_eq!(required(failing, ""), ["kernel-plain text 'booting'"]);
    let forbidden = |serial| {
        let text = text(serial, "").unwrap();
        FAILURE_SIGNS.map(|sign| text.contains(sign))
    };
    assert_eq!(forbidden(["booting\n"; 2]), [true, true]);
    assert_eq!(forbidden(failing), [false, true]);
    assert_eq!(forbidden(["booting\n0 failed\n"; 2]), [true, false]);
}

#[test]
fn a_sign_that_a_good_boot_prints_is_neither_refused_nor_forbidden() {
    let text = text(["DEBUG: starting\nDouble fault handler installed\n"; 2], "").unwrap();
    let forbidden = text.lines().find(|line| line.starts_with("forbid any")).unwrap();
    assert!(forbidden.contains("BUG:") && !forbidden.contains("ouble"), "{forbidden}");
}

#[test]
fn a_linux_at_its_prompt_gets_its_crash_signs_and_its_shell() {
    let boot =
        "[    0.100000] Command line: panic=-1\r\n/ # \x1b[6n[    2.000000] random: crng init done\r\n";
    let text = text([boot; 2], "").unwrap();
    let wanted = ["prompt '# '", "shell posix", "use linux"];
    assert_eq!(Vec::from_iter(text.lines().filter(|line| wanted.contains(line))), wanted);
    let judge = |log: String| {
        crate::markers::tests::Saved::kernel(log).and(crate::markers::Log::Machine, "").judge(&text, 124)
    };
    assert_eq!(judge(boot.into()).describe(), [""; 0]);
    assert!(!judge(format!("{boot}[    3.000000] WARNING: CPU: 0 PID: 1 at init/main.c:1\r\n")).passed());
}
