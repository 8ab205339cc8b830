//! `bootproof evidence`

use std::path::PathBuf;

use super::Folders;
use crate::outcome::evidence::{self, IntactRecord};
use crate::support::error::{Error, Exit, Result};
use crate::support::output::{note, say};
use crate::support::text::printable;

/// Work with the record that a run leaves
#[derive(clap::Args)]
pub(super) struct Args {
    #[command(subcommand)]
    action: EvidenceCommand,
}

#[derive(clap::Subcommand)]
enum EvidenceCommand {
    /// Check that records are intact and their runs passed, and that shards leave no gap
    Verify {
        /// The evidence folder of a run, or that of each of its shards
        #[arg(required = true, value_name = "DIR")]
        folders: Vec<PathBuf>,
        /// Accept that some shards are not given
        #[arg(long)]
        partial: bool,
    },
}

pub(super) fn run(
    _: &Folders,
    Args { action: EvidenceCommand::Verify { folders, partial } }: Args,
) -> Result<Exit> {
    let is_sharded = |records: &[IntactRecord]| records.iter().any(|record| record.plan.shard.is_some());
    let mut records = Vec::new();
    let mut refusal = None;
    for folder in &folders {
        let name = printable(&folder.to_string_lossy());
        match evidence::verify(folder) {
            Ok(record) => {
                describe(&name, &record);
                records.push(record);
            }
            Err(error) => {
                say!("{name}: does not verify");
                refusal = Some(complain(&error));
            }
        }
    }
    if let Some(exit) = refusal {
        say!("not verified: a record is not intact, or cannot be read");
        return Ok(exit);
    }
    let mut has_gaps = false;
    for run in records.chunks(if is_sharded(&records) { records.len() } else { 1 }) {
        match evidence::coverage(&run[0], &run[1..]) {
            Ok(coverage) => {
                let of = if run.len() == records.len() {
                    String::new()
                } else {
                    format!(" of {}", run[0].folder.display())
                };
                say!("{}", printable(&format!("coverage{of}: {coverage}")));
                has_gaps |= !coverage.gaps.is_empty();
            }
            Err(error) => {
                let exit = complain(&error);
                say!("not verified: the folders are not the shards of one run");
                return Ok(exit);
            }
        }
    }
    let (verdict, exit) = if records.iter().any(|record| !record.qualification.passed) {
        ("not verified: the evidence is intact, but the run failed", Exit::Failed)
    } else if has_gaps && !partial {
        ("not verified: the shards leave a gap; give every shard's folder, or --partial", Exit::Failed)
    } else {
        ("verified: the evidence is intact, and the run passed", Exit::Passed)
    };
    say!("{verdict}");
    Ok(exit)
}

/// The message may quote a record that anyone could have written.
fn complain(error: &Error) -> Exit {
    error.to_string().lines().for_each(|line| note!("{}", printable(line)));
    error.exit()
}

fn describe(name: &str, IntactRecord { plan, qualification, digest, .. }: &IntactRecord) {
    let run = plan.shard.map_or("a run".into(), |shard| format!("shard {shard}"));
    let verdict = if qualification.passed { "passed" } else { "FAILED" };
    say!("{name}: intact record of {run} that {verdict}: {}", qualification.counts);
    for (target, _) in qualification.targets.iter().filter(|(_, standing)| standing.verdict.is_failure()) {
        say!("  failed: {}", printable(target));
    }
    if let Some(commit) = &qualification.origin.commit {
        let changes = if qualification.origin.dirty { ", with uncommitted changes" } else { "" };
        say!("  commit: {}{changes}", printable(commit));
    }
    say!("  digest: {digest}");
}
