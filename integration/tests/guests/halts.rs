//! A guest that halts with its interrupts off is waited for if, and only if, it has arranged to be woken.

use super::{assemble, machine};
use crate::run::run;

const SLEEP: &str = "say \"waiting\"; 1: hlt; jmp 1b\nwoken: say \"woken\"; quit";

#[test]
fn an_nmi_that_the_guest_has_arranged_is_waited_for() {
    let cmos = |(register, value): (u8, u8)| {
        format!("mov ${register}, %al; out %al, $0x70; mov ${value}, %al; out %al, $0x71\n")
    };
    // The clock's alarm comes three seconds on, and the I/O APIC delivers it as an NMI.
    let alarm = [(0, 0), (1, 3), (3, 0xff), (5, 0xff), (0x0b, 0x22)].map(cmos).concat();
    let route = "mov $0xfec00000, %ebx; movl $0x20, (%ebx); movl $0x400, 0x10(%ebx)\n";
    let project = machine("-serial stdio", "require kernel line 'woken'\nexit-status 1\n");
    run(assemble(&project, &format!("cli; movl $woken, 8\n{alarm}{route}{SLEEP}")), &[], 0);
    let result = &run(assemble(&project, &format!("cli; movl $woken, 8\n{alarm}{SLEEP}")), &[], 1)["test-a"];
    assert_eq!(result["attempts"][0]["ending"], "halted");
}

/// Newer QEMUs let that watchdog reset the machine, which ends it here. In older ones it only counts.
#[test]
fn the_watchdog_of_q35_is_waited_for_once_the_guest_has_started_it() {
    let start = "mov $0x672, %dx; mov $3, %ax; out %ax, %dx; mov $0x660, %dx; out %ax, %dx\n";
    for (before, is_waited_for) in [(start, true), ("", false)] {
        let project = machine("-M q35 -serial stdio", "require kernel line 'woken'\ntimeout 10\n");
        let result = &run(assemble(&project, &format!("cli\n{before}{SLEEP}")), &[], 1)["test-a"];
        assert_eq!(result["attempts"][0]["ending"] != "halted", is_waited_for);
    }
}
