//! What execution observed. Nothing here is a verdict, or a message for the user.

mod attempt;
mod boot;
mod mishap;

pub(crate) use attempt::{HostNeed, Moment, OUTPUT_LOG, REPORT_FILE, Record};
pub(crate) use boot::{Boot, Ending, Program};
pub(crate) use mishap::{Interruption, Mishap};
