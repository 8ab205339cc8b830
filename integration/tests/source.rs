//! From a guest's code to its source lines: where it failed, and what it has run.

mod coverage;
mod crashes;
mod files;
mod stops;

use crate::support::{Output, Project};

/// How to build `source/kernel.c` for a machine, and to boot that.
struct Machine {
    compiler: &'static str,
    linker: &'static str,
    qemu: &'static str,
}

const PC: &str = "qemu-system-x86_64 -no-reboot -device isa-debug-exit,iobase=0xf4,iosize=4";

const X86: Machine = Machine { compiler: "cc -m32", linker: "ld -m elf_i386 -Ttext 0x100000", qemu: PC };
/// QEMU loads only a Multiboot kernel that is an ELF file of 32 bits.
const X86_64: Machine = Machine { compiler: "cc -mno-sse -mno-red-zone", linker: "./link-64", qemu: PC };
const ARM: Machine = Machine {
    compiler: "arm-none-eabi-gcc -mcpu=cortex-a15",
    linker: "arm-none-eabi-ld -Ttext 0x40200000",
    qemu: "qemu-system-arm -M virt",
};
const CORTEX_M: Machine = Machine {
    compiler: "arm-none-eabi-gcc -mcpu=cortex-m3 -mthumb",
    linker: "arm-none-eabi-ld -Ttext 0 -Tdata 0x20000000",
    qemu: "qemu-system-arm -M lm3s6965evb",
};
const RISCV: Machine = Machine {
    compiler: "riscv64-unknown-elf-gcc -mcmodel=medany",
    linker: "riscv64-unknown-elf-ld --defsym=__global_pointer\\$$=0 -Ttext 0x80000000",
    qemu: "qemu-system-riscv64 -M virt -bios none -smp 3",
};

/// `test-BUG` boots the kernel that calls the function BUG.
const RULES: &str = "\
DEBUG = -g
BOOT = $(QEMU) -accel tcg -nodefaults -display none -serial stdio
.SECONDARY:
%.elf: kernel.c
\t@$(COMPILER) $(DEBUG) -O1 -ffreestanding -fno-pic -fno-stack-protector -fno-toplevel-reorder -DBUG=$* -c $< -o $*.o
\t@$(LINKER) -n -z noexecstack --no-warn-rwx-segments $*.o -o $@
";

impl Machine {
    fn project(&self, bugs: &[&str]) -> Project {
        let Self { compiler, linker, qemu } = self;
        let project =
            Project::new(&format!("COMPILER = {compiler}\nLINKER = {linker}\nQEMU = {qemu}\n{RULES}"));
        project
            .write("kernel.c", include_str!("source/kernel.c"))
            .write("machine.h", include_str!("source/machine.h"));
        let link = "#!/bin/sh\nfor last; do :; done\nld -Ttext 0x100000 \"$@\" && cp $last $last.64 && objcopy -S -O elf32-i386 $last\n";
        project.write_script("link-64", link);
        for bug in bugs {
            add_proof(&project, bug, &format!("{bug}.elf"), &format!("-kernel {bug}.elf"));
        }
        project
    }
}

fn add_rule(project: &Project, rule: &str) {
    project.write("Makefile", project.read("Makefile") + rule + "\n");
}

fn add_proof(project: &Project, name: &str, prerequisite: &str, options: &str) {
    // A busy host must not time out a guest that ends by itself, or that is seen to halt.
    let seconds = if ["pass", "halt", "divide", "stray", "logs", "kvm"].contains(&name) { 60 } else { 5 };
    let recipe =
        format!("@timeout {seconds} $(BOOT) {options} >log; test $$? -eq 33\n\t@grep -q 'all done' log");
    add_rule(project, &format!("test-{name}: {prerequisite}\n\t{recipe}"));
}

/// What a run with `--json` says of each failure's code: its headline, and the lines that are not about a marker.
/// The length of a silence is left out.
fn told(output: &Output) -> String {
    let starts = ["the guest", "the processor", "processor", "booted", "`", "  called", "help:", "only boot"];
    let source = regex::Regex::new(r"^    \d+ \| ").unwrap();
    let mut text = String::new();
    for result in output.json()["results"].as_array().unwrap() {
        let failure = &result["failure"];
        let headline = failure["headline"].as_str().unwrap_or("passed");
        text += &format!("{}: {headline}\n", result["target"].as_str().unwrap());
        let detail = failure["detail"].as_array().into_iter().flatten().map(|line| line.as_str().unwrap());
        let ours =
            detail.filter(|line| source.is_match(line) || starts.iter().any(|start| line.starts_with(start)));
        text.extend(ours.map(|line| format!("  {line}\n")));
    }
    regex::Regex::new(r"(for|in) \d+ s\n").unwrap().replace_all(&text, "$1 N s\n").into()
}

/// The same without addresses, which are the compiler's choice.
fn told_by_run(project: &Project, words: &[&str]) -> String {
    let output = project.bootproof(&[&["run", "--json", "-j2"], words].concat()).exits(1);
    regex::Regex::new("(at |=)0x[0-9a-f]+").unwrap().replace_all(&told(&output), "${1}ADDRESS").into()
}
