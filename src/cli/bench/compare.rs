//! `bootproof bench compare`

use std::fs;
use std::path::{Path, PathBuf};

use crate::bench::{Comparison, Figures, Positive, Round, Trend};
use crate::cli::Folders;
use crate::cli::run::{Options, execute};
use crate::project::Project;
use crate::run::graph::Wanted;
use crate::support::error::{Context, Error, Exit, Result};
use crate::support::files;
use crate::support::output::{note, say};

/// Measure two benchmarks side by side, and fail unless B is shown to be within a ratio of A
#[derive(clap::Args)]
pub(super) struct Args {
    /// The reference benchmark
    a: String,
    /// The candidate benchmark
    b: String,
    #[arg(value_name = "VAR=value")]
    overrides: Vec<String>,
    /// The most that B's time may be, as a multiple of A's
    #[arg(long, value_name = "R")]
    max_ratio: Positive,
    /// How often each order is measured
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u8).range(3..))]
    repeats: u8,
    /// Keep every run's evidence and the comparison in this folder, which must not exist yet
    #[arg(long, value_name = "DIR")]
    evidence: Option<PathBuf>,
    /// Print one JSON document in place of the table
    #[arg(long)]
    json: bool,
}

pub(super) fn run(place: &Folders, args: Args) -> Result<Exit> {
    let project = place.project(&args.overrides)?;
    let folder = match &args.evidence {
        Some(folder) => folder.clone(),
        None => next_folder(&project)?,
    };
    if folder.exists() {
        return Err(Error::new(format!("{} already exists", folder.display())).remedy("name a new folder"));
    }
    let total = 2 * usize::from(args.repeats);
    let mut rounds = Vec::new();
    for round in 1..=total {
        note!("round {round} of {total}");
        let measure = |name, side| measure(&project, name, &folder.join(format!("{round:03}-{side}")));
        // Whichever runs second may find the caches warm or the processor hot.
        rounds.push(if round % 2 == 1 {
            let reference = measure(&args.a, "a")?;
            Round { reference, candidate: measure(&args.b, "b")? }
        } else {
            let candidate = measure(&args.b, "b")?;
            Round { reference: measure(&args.a, "a")?, candidate }
        });
    }
    let comparison = Comparison::of(&rounds, args.max_ratio);
    let json = comparison.json([&args.a, &args.b]);
    files::replace(&folder.join("comparison.json"), json.as_bytes())
        .map_err(|error| error.exiting(Exit::EvidenceUnwritable))?;
    say!("{}", if args.json { json } else { comparison.table().join("\n") });
    note!("evidence: {}", folder.display());
    Ok(if comparison.verdict == Trend::Within { Exit::Passed } else { Exit::Failed })
}

fn measure(project: &Project, name: &str, evidence: &Path) -> Result<Figures> {
    let mut options = Options::default();
    options.outputs.evidence = Some(evidence.to_owned());
    options.outputs.quiet = true;
    match execute(project, Wanted::Benchmarks, &[globset::escape(name)], &options)? {
        (Exit::Passed, outcomes) if outcomes.len() == 1 => super::figures::figures(project, &outcomes[0]),
        (exit, _) => Err(Error::new(format!("nothing is compared, because `{name}` did not pass"))
            .exiting(if exit == Exit::Passed { Exit::Failed } else { exit })),
    }
}

/// Comparisons are kept apart from runs, so that pruning never takes half of one.
fn next_folder(project: &Project) -> Result<PathBuf> {
    let parent = project.work_folder().join("comparisons");
    let mut earlier: Vec<PathBuf> =
        fs::read_dir(&parent).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    earlier.sort();
    for oldest in earlier.iter().rev().skip(project.settings.keep_runs.saturating_sub(1)) {
        fs::remove_dir_all(oldest).cannot("remove", oldest)?;
    }
    Ok(parent.join(chrono::Utc::now().format("%Y%m%dT%H%M%S%.3fZ").to_string()))
}
