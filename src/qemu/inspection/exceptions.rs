//! Finds the exception that began a triple fault, in QEMU's log of an x86's interrupts.

const TRIPLE_FAULT: &str = "\nTriple fault";
/// QEMU writes this before an exception that does not come of delivering another.
const NEW_CHAIN: &str = "check_exception old: 0xffffffff";

pub(crate) const PAGE_FAULT: u8 = 14;

/// With these, a reset stops the machine as it is, and `log` tells what led to it.
pub(crate) fn options(log: &str) -> [String; 6] {
    ["-no-reboot", "-no-shutdown", "-d", "int,cpu_reset", "-D", log].map(String::from)
}

#[derive(Debug, PartialEq)]
pub(crate) struct Exception {
    pub(crate) vector: u8,
    /// The processor raised it. Otherwise it is a device's interrupt, or that of an `int`.
    pub(crate) is_a_fault: bool,
    /// Of its instruction.
    pub(crate) address: u64,
    /// The address that a page fault was about.
    pub(crate) accessed: Option<u64>,
    error_code: u64,
}

impl Exception {
    fn read(line: &str, is_a_fault: bool) -> Option<Self> {
        let field = |name: &str| {
            u64::from_str_radix(line.split_whitespace().find_map(|word| word.strip_prefix(name))?, 16).ok()
        };
        let (vector, accessed) = (field("v=")?.try_into().ok()?, field("CR2="));
        Some(Self { vector, is_a_fault, address: field("pc=")?, accessed, error_code: field("e=")? })
    }

    /// Whether it says that an interrupt has no valid entry in the table.
    fn is_of_a_missing_handler(&self) -> bool {
        const IN_THE_TABLE: u64 = 0b10;
        matches!(self.vector, 11 | 13) && self.error_code & IN_THE_TABLE != 0
    }
}

/// `None` unless the log has a triple fault.
pub(crate) fn first_of_a_triple_fault(log: &str) -> Option<Exception> {
    let (before, chain) = log.split_once(TRIPLE_FAULT)?.0.rsplit_once(NEW_CHAIN)?;
    let first = chain.lines().find_map(|line| Exception::read(line, true))?;
    // An interrupt that cannot be delivered is no exception to QEMU, so the chain begins after it.
    let interrupt = before.lines().rev().find_map(|line| Exception::read(line, false));
    let is_the_cause =
        |earlier: &Exception| first.is_of_a_missing_handler() && earlier.address == first.address;
    Some(interrupt.filter(is_the_cause).unwrap_or(first))
}
