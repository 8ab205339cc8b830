//! What bootproof hears of a guest, and does to it.

mod checkpoints;
mod consoles;
mod halts;
mod screens;
mod shells;

use crate::support::{EXIT_DEVICE, IDLE_MACHINE, Project};

/// `say TEXT, PORT` prints a line, and `quit` ends QEMU with status 1. A guest that does neither idles.
const FRAME: &str = r#"
.macro say text, port=0x3f8
  mov $8f, %si; mov $(9f - 8f), %cx; mov $\port, %dx; rep outsb; jmp 9f
8: .ascii "\text\n"
9:
.endm
.macro quit
  mov $0, %al; out %al, $0xf4
.endm
.code16
  xor %ax, %ax; mov %ax, %ds; cld
.include "body.s"
0: sti; hlt; jmp 0b
.org 510
.word 0xaa55
"#;

/// A project whose target `test-a` boots `disk` with these options, and is judged by these markers.
fn machine(options: &str, markers: &str) -> Project {
    let project = Project::new(&format!(
        "test-a:\n\t{IDLE_MACHINE} {EXIT_DEVICE} -drive file=disk,format=raw {options}\n"
    ));
    project.write("proofs/test-a.markers", markers);
    project
}

/// Makes `disk` a boot sector with these instructions.
fn assemble<'a>(project: &'a Project, body: &str) -> &'a Project {
    project.write("body.s", format!("{body}\n")).write("frame.s", FRAME);
    let script = "as --32 frame.s -o frame.o && ld -m elf_i386 -Ttext 0x7c00 -e 0x7c00 --oformat binary frame.o -o disk && truncate -s 1M disk";
    project.tool("sh", &["-c", script]).passes();
    project
}
