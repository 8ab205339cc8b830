use super::printed::{AddressForm, addresses, may_show_a_crash};
use super::*;
use crate::qemu::inspection::{GuestMemory, Processor};

/// Each number of a line, with whether it is taken for the program counter.
fn numbers(line: &str) -> Vec<(u64, bool)> {
    let number = |found: printed::PrintedAddress| match found.target {
        AddressForm::Number(number) | AddressForm::Named { offset: number, .. } => (number, found.is_counter),
    };
    addresses(line).into_iter().map(number).collect()
}

#[test]
fn a_counter_is_found_as_kernels_print_it() {
    for line in [
        "scause=0xf sepc=0x801234 stval=0x0",
        "EIP: 0008:00801234 EFLAGS: 00000246",
        "RIP=0000000000801234 RSP=0000000000090000",
        "pc : [<00801234>]    lr : [<00800100>]",
        "E: Faulting instruction address (r15/pc): 0x00801234",
        "    instruction_pointer: 0x801234, instruction pointer: 0x801234",
        "EXCEPTION 13 at 0x801234",
        "[    1.200000] RIP: 0010:f.isra.0+0x801234/0x900000 [my_disk]",
    ] {
        assert_eq!(numbers(line), [(0x80_1234, true)], "{line}");
        assert!(may_show_a_crash(line), "{line}");
    }
}

#[test]
fn a_dump_or_a_guess_of_the_kernels_is_no_backtrace() {
    assert_eq!(numbers("Call stack: 0xc0106eff 0xc01102fb."), [(0xc010_6eff, false), (0xc011_02fb, false)]);
    assert_eq!(numbers("page fault at 0x801234"), [(0x80_1234, false)]);
    for line in ["00801234 00805678", "ra=0x801234", " ? stale+0x1/0x10", "lr : f+0x1/0x10"] {
        assert_eq!(numbers(line), [], "{line}");
    }
    assert!(!may_show_a_crash("default heap at 0x801234\n") && !may_show_a_crash("page fault: ok\n"));
}

#[test]
fn names_are_demangled() {
    let names = [
        "_ZN4core9panicking5panic17h0123456789abcdefE",
        "_ZNK2fs4Disk4readEPvm",
        "_ZL4initv",
        "_ZN4DiskC1Ev",
        "main",
    ];
    let expected = ["core::panicking::panic", "fs::Disk::read", "init", "_ZN4DiskC1Ev", "main"];
    assert_eq!(names.map(dwarf::demangled), expected);
}

fn compiled(flags: &[&str]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let source = "void inner(void) {\n}\nvoid _start(void) {\n    inner();\n    inner();\n}\n";
    std::fs::write(folder.path().join("k.c"), source).unwrap();
    duct::cmd("cc", [&["-m32", "-g", "-fno-pic", "k.c", "-o", "k"], flags].concat())
        .dir(folder.path())
        .run()
        .unwrap();
    std::fs::read(folder.path().join("k")).unwrap()
}

const LINKED: [&str; 3] = ["-nostdlib", "-static", "-Wl,-n,--no-warn-rwx-segments"];

/// The callers of a processor that has just entered `inner`, with this word on top of its stack.
fn callers(elf: &Elf, top: u64) -> Vec<u64> {
    let inner = elf.functions.first().map_or(0, |function| function.addresses.start);
    let dump =
        format!("CPU#0\nESP=00001000 EBP=00000000 EIP={inner:x}\nCS =0008 00000000\nSS =0010 00000000\n");
    return_addresses(
        elf,
        (&Processor::all(&dump)[0], inner),
        &GuestMemory::from_answers(&format!("1000: {top:#x}")),
    )
}

#[test]
fn only_an_address_behind_a_call_is_a_caller() {
    let elf = Elf::parse(compiled(&LINKED)).unwrap();
    let believed = elf.code_ranges().flatten().filter(|address| callers(&elf, *address) == [*address]);
    let lines = Vec::from_iter(believed.map(|address| DebugInfo::of(&elf).frames(address - 1)[0].line));
    assert_eq!(lines, [Some(4), Some(5)]);
}

#[test]
fn no_damage_to_a_file_causes_a_panic() {
    let mut random = fastrand::Rng::with_seed(1);
    for whole in [compiled(&LINKED), compiled(&["-c"])] {
        for _ in 0..2000 {
            let mut bytes = whole.clone();
            for _ in 0..4 {
                bytes[random.usize(..whole.len())] = [0, 0xff, random.u8(..)][random.usize(..3)];
            }
            let Some(elf) = Elf::parse(bytes) else { continue };
            let info = DebugInfo::of(&elf);
            for address in elf.code_ranges().flat_map(|range| range.take(24).step_by(4)) {
                let _ = (info.frames(address), callers(&elf, address), elf.likeness(address, &[0; 8]));
            }
            let _ = (elf.address_of("inner", 6), elf.main_code());
            DebugInfo::for_each_statement(&elf, |_, _, _| {});
        }
    }
}
