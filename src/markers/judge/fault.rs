//! The ways in which one assertion can fail.

use crate::markers::logs::Log;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum MarkerFault {
    Status,
    NoLog,
    EmptyLog,
    /// A case failed, or the report is not whole.
    Cases,
    /// This many lines match.
    Count(u64),
    /// No line matches after this one, which satisfied the step before.
    NotAfter(Log, u64),
    /// The step before, the assertion with this index, has no line to come after.
    Unreached(usize),
    /// The log has no echo of the command.
    NotTyped,
    /// The prompt did not come back after the command.
    Unfinished,
    /// The prompt came back, and no status followed.
    NoStatus,
    /// The command ended with this status.
    CommandStatus(u8),
    OutputPastLimit,
    /// No line of the command's output matches, from the one with this index on.
    NotInOutput(usize),
    Measure,
}
