//! Completes a keeper's record with what can be seen only from outside the view.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::conceal::conceal;
use crate::markers::Log;
use crate::run::record::{OUTPUT_LOG, Record};
use crate::run::test::{ExpectedLaunch, Test};
use crate::support::error::{Context, Result};
use crate::support::folders::{create_log, end_of};

/// `folder` is the attempt's.
pub(crate) fn complete(
    record: &mut Record,
    test: &Test,
    expected: Option<&ExpectedLaunch>,
    folder: &Path,
) -> Result<()> {
    record.is_of_one_boot = test.job.proof().is_some();
    record.host = nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned();
    record.probes = expected.map(|expected| expected.probed.clone()).unwrap_or_default();
    let output = record.output.take().unwrap_or_else(|| folder.join(OUTPUT_LOG));
    record.output =
        output.metadata().is_ok_and(|log| log.len() > 0 || !record.is_of_one_boot).then_some(output);
    record.exports.iter_mut().for_each(|file| *file = folder.join(&file));
    for boot in &mut record.boots {
        // A machine's stdout is in its logs. Without a machine it may list what QEMU would have accepted.
        boot.stdout.take_if(|_| boot.started);
        boot.files_mut().into_iter().for_each(|(_, file)| *file = folder.join(&file));
    }
    if let Some((index, output)) = record.boot_index().zip(record.output.as_ref()) {
        record.boots[index].failed_make = failed_make(output, record.boots[index].output_before)?;
    }
    if record.boots.is_empty() && !test.job.hints.sets_path {
        let program = expected.map(|expected| expected.argv[0].clone());
        record.missing_program = program.filter(|name| !name.contains('/') && which::which(name).is_err());
    }
    conceal(record, expected, &test.variables())?;
    if !record.is_of_one_boot {
        drop_probing_launches(record);
        if test.job.markers.is_some() {
            join_logs(record, folder)?;
        }
    }
    Ok(())
}

/// The line with which a make of the recipe's own gave up, in the first bytes of the output.
fn failed_make(path: &Path, bytes: u64) -> Result<Option<String>> {
    const LONGEST_LINE: u64 = 4096;
    // The stars are the same in every language.
    static GAVE_UP: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^g?make\[\d+\]: \*\*\* ").expect("the pattern is valid"));
    let mut output = BufReader::new(File::open(path).cannot("read", path)?.take(bytes));
    let mut line = Vec::new();
    while output.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line).cannot("read", path)? > 0 {
        if memchr::memmem::find(&line, b"]: *** ").is_some() && GAVE_UP.is_match(&line) {
            return Ok(Some(String::from_utf8_lossy(&line).trim_end().to_owned()));
        }
        line.clear();
    }
    Ok(None)
}

/// A script that goes on to boot after a launch has failed was most likely probing with that one.
fn drop_probing_launches(record: &mut Record) {
    let last_started = record.boots.iter().rposition(|boot| boot.started).unwrap_or(0);
    let mut index = 0..;
    record.boots.retain(|boot| index.next() >= Some(last_started) || boot.started || boot.mishap.is_some());
}

/// Only the kernel log exists even where no boot has one.
fn join_logs(record: &mut Record, folder: &Path) -> Result<()> {
    let mut joined: Vec<(Vec<&Path>, Log, PathBuf)> = Vec::new();
    for log in Log::ALL {
        let parts = Vec::from_iter(record.boots.iter().filter_map(|boot| boot.logs.path(log)));
        if parts.is_empty() && log != Log::Kernel {
            continue;
        }
        // Two names of one console keep one path, which is how markers know not to count its lines twice.
        let path = match joined.iter().find(|(others, ..)| *others == parts) {
            Some((.., path)) => path.clone(),
            None => join(&parts, folder.join(format!("{log}.log")))?,
        };
        joined.push((parts, log, path));
    }
    record.joined = joined.into_iter().map(|(_, log, path)| (log, path)).collect();
    Ok(())
}

fn join(parts: &[&Path], path: PathBuf) -> Result<PathBuf> {
    let mut joined = create_log(&path)?;
    for part in parts {
        // A boot that ends in the middle of a line must not lend that to the next one's first.
        let ending: &[u8] = if matches!(end_of(part, 1)[..], [] | [b'\n']) { b"" } else { b"\n" };
        File::open(part)
            .and_then(|part| io::copy(&mut part.chain(ending), &mut joined))
            .cannot("write", &path)?;
    }
    Ok(path)
}
