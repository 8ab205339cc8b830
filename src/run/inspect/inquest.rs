//! Which failure is worth a second boot, made only to find a triple fault.

use bstr::ByteSlice;

use crate::qemu;
use crate::run::judge::Alarm;
use crate::run::record::{Boot, Record};
use crate::run::test::Test;
use crate::support::folders::end_of;
use crate::support::iterators::only;

/// The one boot of a failed test that may have had a triple fault. Only TCG logs an x86's exceptions.
pub(crate) fn boot_that_reset<'a>(test: &Test, record: &'a mut Record) -> Option<&'a mut Boot> {
    let has_reset = |boot: &&mut Boot| matches!(Alarm::of(boot), Some(Alarm::Reset | Alarm::Loop { .. }));
    let boot =
        only(record.boots.iter_mut().filter(has_reset)).filter(|_| test.job.expected_failure.is_none())?;
    let (program, arguments) = boot.argv.split_first()?;
    let is_x86 =
        ["x86_64", "i386"].iter().any(|name| program.rsplit('/').next().unwrap_or(program).contains(name));
    // A kernel that reboots after its panic has said why.
    let has_panicked =
        boot.logs.iter().any(|(_, log)| end_of(log, 1 << 10).to_ascii_lowercase().contains_str("panic"));
    (is_x86 && !has_panicked && qemu::usage(arguments).accelerator == "tcg").then_some(boot)
}
