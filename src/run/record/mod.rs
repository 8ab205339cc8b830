//! What execution observed. Nothing here is a verdict, or a message for the user.

mod attempt;
mod boot;
mod inspection;
mod mishap;
mod need;

pub(crate) use attempt::{Moment, OUTPUT_LOG, REPORT_FILE, Record};
pub(crate) use boot::{Boot, Ending, Miss, Passage, Program};
pub(crate) use inspection::{Inspection, Silence, Snapshot, SymbolFile, SymbolTie};
pub(crate) use mishap::{Interruption, Mishap};
pub(crate) use need::HostNeed;
