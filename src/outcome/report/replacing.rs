//! Which files a report may replace, so that a mistyped flag never costs the user a file.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use regex::bytes::Regex;

use crate::support::error::{Context, Error, Result};

/// Every kind of report can be told by this much of its start.
const START_BYTES: u64 = 4096;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ReportKind {
    Junit,
    Page,
    Table,
    Plot,
}

impl ReportKind {
    /// Its flag, its name, and a pattern for the start of such a file.
    fn traits(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Junit => ("--junit", "JUnit report", r"(?:<\?xml[^>]*>)?\s*<testsuites?[\s/>]"),
            Self::Page => (
                "--html",
                "page of bootproof's",
                r"<!doctype html>\n.*<title>(?:Passed|Failed): [^<]*</title>\n<style>",
            ),
            Self::Table => ("--csv", "table of bootproof's", "prog_id,insns,states,cycles,wcet,shape,"),
            Self::Plot => (
                "--plot",
                "plot of bootproof's",
                r"<svg [^>]*>\s*<title>[^<]*: states and time against program size\s*</title>",
            ),
        }
    }

    /// Fails unless writing to `path` loses nothing but an earlier report of this kind.
    pub(crate) fn check_replaceable(self, path: &Path) -> Result<()> {
        // Writing says best what is wrong with a folder, or with a path that leads nowhere.
        let Ok(found) = path.metadata() else { return Ok(()) };
        if found.is_dir() || found.file_type().is_char_device() || found.file_type().is_fifo() {
            return Ok(());
        }
        let (flag, name, pattern) = self.traits();
        let mut start = Vec::new();
        File::open(path)
            .and_then(|file| file.take(START_BYTES).read_to_end(&mut start))
            .cannot("read", path)?;
        let pattern = Regex::new(&format!(r"(?s-u)\A{pattern}")).expect("the pattern is valid");
        if found.is_file() && (start.is_empty() || pattern.is_match(&start)) {
            return Ok(());
        }
        Err(Error::new(format!("{flag} would replace {}, which is no {name}", path.display()))
            .remedy("name another file, or delete this one first"))
    }
}
