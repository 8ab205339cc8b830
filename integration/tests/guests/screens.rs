//! The screen is what the card displays, to the very end.

use super::{assemble, machine};
use crate::run::run;

/// Has the display start at this row of the card's memory.
fn scroll_to(row: u32) -> String {
    let (high, low) = ((row * 80) & 0xff00, (row * 80) & 0xff);
    format!(
        "mov $0x3d4, %dx; mov ${}, %ax; out %ax, %dx; mov ${}, %ax; out %ax, %dx\n",
        high | 0x0c,
        low << 8 | 0x0d
    )
}

fn draw(row: u32, text: &str) -> String {
    let cells = text.bytes().zip(0..).map(|(byte, column)| {
        format!("movw ${}, %es:{}\n", 0x0700 | u32::from(byte), row * 160 + column * 2)
    });
    format!("push $0xb800; pop %es\n{}", String::from_iter(cells))
}

#[test]
fn only_the_rows_that_the_card_displays_count_even_if_the_guest_ends_at_once() {
    let project =
        machine("-vga std", "require screen line 'SHOWN'\nforbid screen text 'HIDDEN'\nexit-status 1\n");
    let guest = |top| [draw(20, "HIDDEN"), scroll_to(top), draw(60, "SHOWN"), "quit".into()];
    let [hidden, scroll, shown, quit] = guest(40);
    run(assemble(&project, &[scroll, hidden, shown, quit].concat()), &[], 0);
    let result = &run(assemble(&project, &guest(0).concat()), &[], 1)["test-a"];
    assert_eq!(result["failure"]["summary"], "2 of 3 assertions failed");
}

#[test]
fn the_last_screen_is_read_after_a_picture_and_after_a_power_cut() {
    let picture = "mov $0x13, %ax; int $0x10; push $0xa000; pop %es; xor %di, %di; mov $64000, %cx; mov $9, %al; rep stosb\n\
                   mov $3, %ax; int $0x10\n";
    // The disk remembers the first boot, which waits for the cut. The second goes straight on.
    let second_boot = "cmpb $0, 0x7df0; jne 1f; incb 0x7df0; push %ds; pop %es\n\
                       mov $0x0301, %ax; mov $0x7c00, %bx; mov $1, %cx; mov $0x80, %dx; int $0x13\n\
                       say \"up\"; 2: sti; hlt; jmp 2b\n1:\n";
    for (before, steps) in [(picture, ""), (second_boot, "require kernel line 'up'\npower-cycle\n")] {
        let project =
            machine("-vga std -serial stdio", &format!("{steps}require screen line 'LAST'\nexit-status 1\n"));
        run(assemble(&project, &format!("{before}{}quit", draw(20, "LAST"))), &[], 0);
    }
}

#[test]
fn a_set_that_reads_only_the_screen_ends_by_itself() {
    let project = machine("-vga cirrus", "require screen line 'UP'\ntimeout 600\n");
    assert_eq!(run(assemble(&project, &draw(20, "UP")), &[], 0)["test-a"]["stopped_early"], true);
}
