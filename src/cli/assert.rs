//! `bootproof assert`

use std::path::{Path, PathBuf};

use super::Folders;
use crate::markers::{Case, CaseVerdict, Log, Logs, MarkerSet};
use crate::run::judge::{Judge, Verdict};
use crate::run::record::{Boot, Record};
use crate::run::test::{Criteria, MarkerRole};
use crate::support::error::{Error, Exit, Result};
use crate::support::output::{note, say};
use crate::support::text::printable;

/// Judge saved logs against a marker set
#[derive(clap::Args)]
pub(super) struct Args {
    /// The marker set
    markers: PathBuf,
    /// What the first serial port printed
    kernel_log: PathBuf,
    /// What the second serial port printed; a path that does not exist if there is none
    terminal_log: PathBuf,
    /// QEMU's exit status, or 124 after a timeout
    #[arg(value_parser = status, allow_negative_numbers = true)]
    status: u8,
    /// The lines of the text screen, for markers on `screen`
    #[arg(long, value_name = "FILE")]
    screen: Option<PathBuf>,
    /// The machine's resets, shutdowns, panics and halts, for markers on `machine`
    #[arg(long, value_name = "FILE")]
    machine: Option<PathBuf>,
    /// What the debug console printed, for markers on `debugcon`
    #[arg(long, value_name = "FILE")]
    debugcon: Option<PathBuf>,
    /// What one more console printed, for markers on `any`; it may be repeated
    #[arg(long, value_name = "FILE")]
    console: Vec<PathBuf>,
}

fn status(text: &str) -> Result<u8, &'static str> {
    text.parse().map_err(|_| "an exit status is a number from 0 to 255")
}

pub(super) fn run(place: &Folders, args: Args) -> Result<Exit> {
    let matching = place.project(&[])?.settings.matching();
    // A file that is named for both ports counts for both, so the two spellings are kept apart.
    let terminal =
        if args.terminal_log == args.kernel_log { respelled(&args.terminal_log) } else { args.terminal_log };
    let named = [(Log::Screen, args.screen), (Log::Machine, args.machine), (Log::Debugcon, args.debugcon)];
    let mut logs = Logs::from_iter([(Log::Kernel, args.kernel_log), (Log::Terminal, terminal)]);
    named
        .into_iter()
        .filter_map(|(log, path)| Some((log, path?)))
        .for_each(|(log, path)| logs.insert(log, path));
    if args.console.len() > Log::FURTHER.len() {
        return Err(Error::new(format!("--console may be given {} times at most", Log::FURTHER.len()))
            .remedy("join the others into one file"));
    }
    Log::FURTHER.iter().zip(args.console).for_each(|(log, path)| logs.insert(*log, path));
    let boot = Boot { started: true, status: Some(args.status), logs, ..Boot::default() };
    let record = Record { is_of_one_boot: true, boots: vec![boot], ..Record::default() };
    let criteria = Criteria { marker_role: MarkerRole::ReplacesChecks, ..Criteria::default() };
    let set = MarkerSet::load(&args.markers)?;
    let attempt = Judge { criteria: &criteria, set: Some(&set), matching: &matching }.try_attempt(record)?;
    let judgement = attempt.judgement.unwrap_or_default();
    for line in judgement.describe() {
        note!("{}", printable(&line));
    }
    let name = printable(&args.markers.to_string_lossy());
    let total = judgement.assertions.len();
    let held = judgement.assertions.iter().filter(|finding| finding.held).count();
    let (exit, summary) = match attempt.verdict {
        Verdict::Stalled => (Exit::Stalled, "stalled".to_owned()),
        Verdict::Passed => (Exit::Passed, format!("passed, {held} of {total} assertions hold")),
        _ => (Exit::Failed, format!("failed, {held} of {total} assertions hold")),
    };
    say!("{name}: {summary}{}", tally(&judgement.cases));
    Ok(exit)
}

fn respelled(path: &Path) -> PathBuf {
    path.parent().zip(path.file_name()).map_or(path.to_owned(), |(folder, name)| folder.join(".").join(name))
}

/// `; cases: 3 passed, 1 failed, 0 skipped`, or nothing for a boot with no case.
fn tally(cases: &[Case]) -> String {
    if cases.is_empty() {
        return String::new();
    }
    let [passed, failed, skipped] = [CaseVerdict::Passed, CaseVerdict::Failed, CaseVerdict::Skipped]
        .map(|verdict| cases.iter().filter(|case| case.verdict == verdict).count());
    format!("; cases: {passed} passed, {failed} failed, {skipped} skipped")
}
