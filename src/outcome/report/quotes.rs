//! Finds a line of a log for a report to quote, and the boot that printed it.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use bstr::ByteSlice;
use bstr::io::BufReadExt;

use crate::markers::{Finding, Log};
use crate::outcome::event::{Attempt, Boot};
use crate::support::error::{Context, Result};
use crate::support::text::clipped;

const LONGEST_QUOTE: usize = 200;

/// The first line of a log for which `is_wanted` holds, given its number from 1 and its text.
pub(super) fn find_line(
    path: &Path,
    mut is_wanted: impl FnMut(u64, &[u8]) -> bool,
) -> Result<Option<(u64, String)>> {
    let (mut number, mut found) = (0, None);
    let search = |line: &[u8]| {
        number += 1;
        found = is_wanted(number, line).then(|| (number, plain(line).trim_start().to_owned()));
        Ok(found.is_none())
    };
    File::open(path).and_then(|file| BufReader::new(file).for_byte_line(search)).cannot("read", path)?;
    Ok(found)
}

/// Without colours, and not too long.
pub(super) fn plain(line: &[u8]) -> String {
    clipped(anstream::adapter::strip_str(&line.to_str_lossy()).to_string().trim_end(), LONGEST_QUOTE)
}

/// The line that broke a `forbid`.
pub(super) struct Quote {
    pub(super) log: Log,
    pub(super) text: String,
    /// Where the log joins those of a script's boots: the one that it came from, counted from 1.
    pub(super) boot: Option<usize>,
}

impl Quote {
    pub(super) fn forbidden(attempt: &Attempt, finding: &Finding) -> Option<Self> {
        let &(log, number) = finding.matches.first().filter(|_| finding.directive.starts_with("forbid"))?;
        let mut bytes = Vec::new();
        let is_it = |other, line: &[u8]| {
            bytes.extend_from_slice(if other == number { line } else { &[] });
            other == number
        };
        let (_, text) = find_line(attempt.log(log)?, is_it).ok()??;
        // It is the first line that matches, so no earlier boot has printed the same.
        let has_it = |path: Option<&Path>| {
            path.is_some_and(|path| matches!(find_line(path, |_, line| line == bytes), Ok(Some(_))))
        };
        let printed_it = |boot: &Boot| match log {
            Log::Kernel => has_it(boot.kernel_log.as_deref()),
            Log::Terminal => has_it(boot.terminal_log.as_deref()),
            Log::Machine => boot.machine.contains(&text),
            _ => false,
        };
        let index = attempt.joined_log.as_ref().and_then(|_| attempt.boots.iter().position(printed_it));
        Some(Self { log, text, boot: index.map(|index| index + 1) })
    }
}
