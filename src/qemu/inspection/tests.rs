use super::*;

#[test]
fn a_real_mode_address_includes_its_segment_and_has_no_stack() {
    let dump = "\r\nCPU#1\r\nESP=00006c40\r\nEIP=0000e05b EFL=00000046 HLT=1\r\nCS =f000 000f0000 0000ffff\r\nSS =0000 00000000\r\n";
    let [processor] = &Processor::all(dump)[..] else { panic!() };
    assert_eq!((processor.index, processor.counter), (1, 0xfe05b));
    assert_eq!(processor.questions(), ["x /3xw 0xfe050", "x /11xw 0xfe050"]);
    assert!(Processor::all("CPU#0\nNIP 00000100 LR 00000000\n").is_empty());
}

#[test]
fn memory_ends_where_the_monitor_could_not_read() {
    let memory = GuestMemory::from_answers("0ff8: 0x04030201 0x08070605\r\n1000: Cannot access memory\r\n");
    assert_eq!(memory.bytes(0xffe, 4), [7, 8]);
    assert_eq!([memory.number(0xff9, 2), memory.number(0xffe, 4)], [Some(0x0302), None]);
}

#[test]
fn the_first_exception_is_that_of_the_last_chain() {
    let entry = |vector: u8, code: u8, address: u32| {
        format!("  1: v={vector:02x} e={code:04x} i=0 cpl=0 IP=0008:{address:08x} pc={address:08x}\nEAX=0\n")
    };
    let fresh =
        |vector, code, address| format!("check_exception old: 0xffffffff\n{}", entry(vector, code, address));
    let first = |log: String| {
        let log = format!("{log}check_exception old: 0xd new 0xd\n{}\nTriple fault\n", entry(8, 0, 0x20));
        exceptions::first_of_a_triple_fault(&log).map(|first| (first.vector, first.is_a_fault, first.address))
    };
    assert_eq!(first(fresh(14, 2, 0x10) + &fresh(0, 0, 0x20)), Some((0, true, 0x20)));
    assert_eq!(first(entry(32, 0, 0x20) + &fresh(13, 0x02, 0x20)), Some((32, false, 0x20)));
    // A timer's interrupt that was handled at the same place is not to blame.
    assert_eq!(first(entry(32, 0, 0x20) + &fresh(13, 0, 0x20)), Some((13, true, 0x20)));
    assert_eq!(exceptions::first_of_a_triple_fault(&fresh(14, 2, 0x10)), None);
}

#[test]
fn blocks_are_read_in_each_of_qemus_forms() {
    let log = "IN: \n0x0010:  00 c0   addb %al, %al\n\nIN: main\nPriv: 3\n0x20:  f000 f801  bl #2\n0x24:  00000297    auipc\n\
               IN: \n0x30:  \nOBJD-T: 0102\nOBJD-T: 03\n";
    let mut blocks = Vec::new();
    translated::for_each_block(log.as_bytes(), |block| {
        blocks.extend((!block.is_empty()).then(|| block.to_vec()))
    })
    .unwrap();
    let expected = [
        vec![(0x10, vec![0, 0xc0])],
        vec![(0x20, vec![0, 0xf0, 1, 0xf8]), (0x24, vec![0x97, 2, 0, 0])],
        vec![(0x30, vec![1, 2]), (0x32, vec![3])],
    ];
    assert_eq!(blocks, expected);
}

#[test]
fn a_processor_that_has_just_taken_an_interrupt_is_where_it_was_before() {
    let hart = |counter: u32, cause: &str| {
        let dump =
            format!("CPU#0\n pc {counter:x}\n mstatus 00000000\n mtvec 100\n mepc 200\n mcause {cause}\n");
        Processor::all(&dump)[0].counter
    };
    assert_eq!(
        [hart(0x100, "80000007"), hart(0x100, "00000007"), hart(0x104, "80000007")],
        [0x200, 0x100, 0x104]
    );

    let x86 = &Processor::all("CPU#0\nESP=00001000 EIP=00000100\nCS =0008 00000000\nSS =0010 00000000\n")[0];
    let before = |stack: &str| {
        let before = x86.before_its_interrupt(&GuestMemory::from_answers(stack))?;
        Some((before.counter, before.registers[&4]))
    };
    assert_eq!(before("1000: 0x200 0x8 0x246"), Some((0x200, 0x100c)));
    assert_eq!(
        ["1000: 0x200 0x8 0x46", "1000: 0x200 0x9 0x246", "1000: 0x200 0x8 0x208"].map(before),
        [None; 3]
    );
}
