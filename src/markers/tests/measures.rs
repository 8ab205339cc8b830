//! `measure`

use super::Saved;
use super::watching::Running;
use crate::markers::Cue;

const MEASURE: &str = "measure t kernel min 1 max 500 't=([^ ]+)'";

#[test]
fn every_match_is_taken_and_must_lie_within_the_bounds() {
    for (log, values, fault) in [
        ("t=1\r\nt=500 t=0x10\n", &[1.0, 500.0, 16.0][..], ""),
        ("t=2 t=500.5\n", &[2.0, 500.5], "500.5 on kernel log line 1 is above the maximum of 500"),
        ("t=2\nt=-3\n", &[2.0, -3.0], "-3 on kernel log line 2 is below the minimum of 1"),
        (
            "t=12[    1.000000] eth0: up\n34\n",
            &[1234.0],
            "1234 on kernel log line 2 is above the maximum of 500",
        ),
        ("t=1,5\n", &[], "`1,5` on kernel log line 1 is not a number"),
        ("t=NaN\n", &[], "`NaN` on kernel log line 1 is not a number"),
        ("none\n", &[], "no line matches"),
    ] {
        let judgement = Saved::kernel(log).judge(MEASURE, 0);
        assert_eq!(Vec::from_iter(judgement.measures.iter().map(|measure| measure.value)), values);
        assert_eq!(
            (judgement.passed(), &*judgement.assertions[0].explanation.concat()),
            (fault.is_empty(), fault)
        );
    }
}

#[test]
fn a_number_that_a_timeout_may_have_cut_short_is_not_taken() {
    let passes =
        |status| Saved::kernel("t=12").judge(&format!("{MEASURE}\nexit-status any"), status).passed();
    assert_eq!([0, 124].map(passes), [true, false]);
    let mut boot = Running::new(MEASURE);
    assert_eq!((boot.print("t=12"), boot.print("\n")), (vec![], vec![Cue::Complete]));
}

#[test]
fn below_a_command_the_number_must_come_before_the_prompt_and_not_from_the_echo() {
    let markers = format!("prompt '$ '\nrun 'bench t=5'\n{MEASURE}\nrun 'next'");
    let passes = |log| Saved::kernel(log).passes(&markers);
    let logs = ["$ bench t=5\nt=7\n$ next\n$ ", "$ bench t=5\n$ next\n$ ", "$ bench t=5\n$ next\nt=7\n$ "];
    assert_eq!(logs.map(passes), [true, false, false]);
    let mut boot = Running::new(&markers);
    assert_eq!(boot.print_and_wait("$ "), [Cue::Send("bench t=5\n".into())]);
    assert_eq!(boot.print_and_wait("bench t=5\nt=900\n$ "), [Cue::Refuted]);
}
