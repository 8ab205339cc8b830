//! What a keeper is told about the attempt that it makes.

use crate::run::machine::{GdbStub, Scrutiny};
use crate::run::reuse::{CheckpointTerms, Reuse};
use crate::run::test::{ExpectedLaunch, Foundation, Placement};

pub(crate) struct AttemptPlan<'a> {
    pub(crate) placement: Placement,
    /// No other test runs meanwhile.
    pub(crate) is_alone: bool,
    pub(crate) foundation: &'a Foundation,
    /// The registry's launch, for a proof whose probes could be answered.
    pub(crate) expected: Option<ExpectedLaunch>,
    pub(crate) reuse: Reuse,
    pub(crate) scrutiny: Scrutiny,
    /// Only a script test has them.
    pub(crate) circumstances: Option<String>,
    /// The locks on its parts of the processors.
    pub(crate) parts: Vec<std::fs::File>,
    /// `None` for a cold boot.
    pub(crate) checkpoints: Option<CheckpointTerms>,
    pub(crate) gdb: Option<GdbStub>,
}
