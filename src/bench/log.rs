//! What has been read from a verifier's log, and one line of it.

use std::collections::HashMap;

use regex::Regex;

use super::program::VerifiedProgram;

pub(super) const UNFINISHED: &str = "it is cut off: the log ends here without a newline";

pub(super) fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the built-in patterns are valid")
}

pub(super) struct VerifierLine<'a> {
    pub(super) number: usize,
    /// The line without its colours or its ending.
    pub(super) text: &'a str,
    /// Whether the line has an ending. Without one, a number at its end may have lost digits.
    pub(super) ended: bool,
}

/// Whether a reader took the line, or why the line is faulty.
pub(super) type Taken = Result<bool, String>;

#[derive(Debug, Default)]
pub(super) struct VerifierLog {
    pub(super) programs: Vec<VerifiedProgram>,
    /// The index of the latest program with each `prog_id`, since a kernel may reuse them.
    pub(super) latest: HashMap<u64, usize>,
    /// Measurements that are cut off, garbled or lost.
    pub(super) faults: Vec<String>,
    pub(super) failed_loads: Vec<String>,
    /// Each self-test's name, and whether it passed.
    pub(super) self_tests: Vec<(String, bool)>,
    pub(super) version: Option<String>,
}

impl VerifierLog {
    pub(super) fn add(&mut self, program: VerifiedProgram) -> Result<(), String> {
        if program.insns == Some(0) {
            return Err("a program cannot have 0 instructions".into());
        }
        self.latest.extend(program.prog_id.map(|id| (id, self.programs.len())));
        self.programs.push(program);
        Ok(())
    }
}
