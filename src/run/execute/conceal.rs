//! Takes the launches' secrets out of a record, and out of the output that repeats a command line.
//!
//! What a guest has printed stays as it is, because its markers judge that.

use std::borrow::Cow;
use std::fs;
use std::path::Path;

use crate::project::Overrides;
use crate::qemu::secrets::{Mask, Secrets};
use crate::run::record::{Mishap, Passage, Record};
use crate::run::test::Difference;
use crate::run::test::ExpectedLaunch;
use crate::support::error::{Context, Result};
use crate::support::files;

pub(super) fn conceal(
    record: &mut Record,
    expected: Option<&ExpectedLaunch>,
    variables: &Overrides,
) -> Result<()> {
    let launches = record.boots.iter().filter_map(|boot| boot.argv.get(1..));
    let secrets = Secrets::of(launches.chain(expected.map(ExpectedLaunch::arguments)));
    let Some(mask) = secrets.mask() else { return Ok(()) };
    let secret_variables = variables.iter().filter(|(_, value)| secrets.come_from(value));
    record.secret_variables = secret_variables.map(|(name, _)| name.clone()).collect();

    let mut texts = Vec::from_iter(record.argv.iter_mut().chain(record.probes.values_mut()));
    if let Some(Mishap::Error { message, help }) = &mut record.mishap {
        texts.extend(help.iter_mut().chain([message]));
    }
    let mut outputs = Vec::from_iter(record.output.iter().chain(&record.exports).cloned());
    for boot in &mut record.boots {
        outputs.extend(boot.stderr.iter().chain(&boot.stdout).cloned());
        // A recipe that joins QEMU's two streams puts its complaints into the guest's log.
        boot.logs.iter().try_for_each(|(_, log)| cover_lines(&mask, log, b"qemu"))?;
        texts.extend(boot.argv.iter_mut().chain(&mut boot.unsaved).chain(&mut boot.failed_make));
        if let Some(Passage::Cold { reason }) = &mut boot.checkpoint {
            texts.push(reason);
        }
        if let Some(Difference { real, expected }) = &mut boot.difference {
            texts.extend(real.iter_mut().chain(expected));
        }
    }
    texts.into_iter().for_each(|text| mask.cover(text));
    outputs.iter().try_for_each(|file| cover_lines(&mask, file, b""))
}

/// Covers the lines that begin with `start`. The file is replaced, because a saved boot may have a link to it.
fn cover_lines(mask: &Mask, path: &Path, start: &[u8]) -> Result<()> {
    let text = fs::read(path).cannot("read", path)?;
    let covered = match start {
        [] => mask.over_bytes(&text),
        _ => {
            let cover =
                |line| if <[u8]>::starts_with(line, start) { mask.over_bytes(line) } else { Cow::from(line) };
            bstr::concat(text.split_inclusive(|byte| *byte == b'\n').map(cover)).into()
        }
    };
    if covered == text { Ok(()) } else { files::replace(path, &covered) }
}
