//! `bootproof log`

mod compare;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use super::{Folders, debug};
use crate::outcome::explain::blamed_output;
use crate::project::Project;
use crate::run::graph::kernel_logs;
use crate::run::record::{Moment, OUTPUT_LOG};
use crate::run::stored::{StoredOutcome, guest_logs};
use crate::run::test::Graph;
use crate::support::error::{Context, Error, Exit, Result, nearest};
use crate::support::folders::end_of;
use crate::support::folders::entries;
use crate::support::output::{note, say};
use crate::support::text::printable;

/// Print what the guest printed in a target's last boot
#[derive(clap::Args)]
pub(super) struct Args {
    /// Show how it differs from the last pass, without what differs from boot to boot anyway
    #[arg(long)]
    diff: bool,
    #[arg(value_name = "TARGET")]
    target: String,
}

/// What a target left when it last ran.
struct LastRun {
    graph: Graph,
    moment: Moment,
    is_finished: bool,
    is_script: bool,
    /// The log of each boot, with a heading.
    boots: Vec<(String, PathBuf)>,
    /// What make, or the test's command, printed.
    output: Option<PathBuf>,
}

impl LastRun {
    fn finished(graph: &Graph, target: &str) -> Option<Self> {
        let StoredOutcome { outcome, saved_at, .. } = StoredOutcome::of(graph, target)?;
        let record = outcome.deciding().map(|attempt| attempt.record.clone()).unwrap_or_default();
        let is_script = !outcome.attempts.is_empty() && !record.is_of_one_boot;
        let heading = |number: usize| format!("boot {number}: {}", record.boots[number - 1].argv.join(" "));
        let mut boots =
            Vec::from_iter(guest_logs(&record).into_iter().map(|(number, log)| (heading(number), log)));
        // A QEMU that did not start leaves an empty log, and its complaint is then all there is to show.
        let refused = record.boot().filter(|boot| !boot.started);
        boots.retain(|(_, log)| refused.is_none() || !end_of(log, 1).is_empty());
        let output = blamed_output(&outcome).or(refused.and_then(|boot| boot.stderr.as_deref()));
        let output = output.or(record.output.as_deref()).map(Path::to_owned);
        Some(Self { graph: graph.clone(), moment: saved_at, is_finished: true, is_script, boots, output })
    }

    /// A test that is still running, or was interrupted, has logs but no record.
    fn unfinished(graph: &Graph, target: &str) -> Option<Self> {
        let attempts = entries(&graph.job_folder(&Graph::slug(target)).join("attempts"));
        let (date, folder) = attempts
            .filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, entry.path())))
            .max()?;
        let logs = kernel_logs(&folder).into_iter().filter(|(_, log)| log.exists());
        Some(Self {
            graph: graph.clone(),
            moment: date.duration_since(UNIX_EPOCH).ok()?.as_millis().try_into().ok()?,
            is_finished: false,
            is_script: false,
            boots: logs.map(|(number, log)| (format!("boot {number}"), log)).collect(),
            output: Some(folder.join(OUTPUT_LOG)),
        })
    }
}

pub(super) fn run(place: &Folders, Args { diff, target }: Args) -> Result<Exit> {
    let LastRun { graph, is_finished, is_script, mut boots, output, .. } =
        latest(&place.project(&[])?, &target)?;
    let output = output.filter(|output| output.metadata().is_ok_and(|output| output.len() > 0));
    if !is_finished {
        note!("{} did not finish; this is what it had printed", printable(&target));
    }
    if boots.is_empty() {
        let output = output.ok_or_else(|| {
            Error::new(format!("{target} left no log"))
                .remedy("its QEMU never started, or has no serial port that can be read")
        })?;
        note!("no boot of {} left a log; this is what make printed", printable(&target));
        return print(&output).map(|()| Exit::Passed);
    }
    if diff {
        let logs = boots.into_iter().map(|(_, log)| log).collect();
        return compare::print(&graph.job_folder(&Graph::slug(&target)), logs, &target)
            .map(|()| Exit::Passed);
    }
    boots.extend(output.filter(|_| is_script).map(|output| ("the test's own output".into(), output)));
    let has_headings = is_script || boots.len() > 1;
    for (heading, log) in &boots {
        if has_headings {
            say!("==> {}", printable(heading));
        }
        print(log)?;
        if has_headings && !matches!(end_of(log, 1)[..], [] | [b'\n']) {
            say!();
        }
    }
    Ok(Exit::Passed)
}

/// From `run` or from plain Ninja, whichever ran the target last.
fn latest(project: &Project, target: &str) -> Result<LastRun> {
    let names = entries(&project.work_folder()).filter_map(|entry| entry.file_name().into_string().ok());
    let graphs =
        Vec::from_iter(names.filter(|name| name != debug::GRAPH).map(|name| Graph::of(project, &name)));
    let runs = graphs
        .iter()
        .filter_map(|graph| LastRun::finished(graph, target).or_else(|| LastRun::unfinished(graph, target)));
    runs.max_by_key(|run| run.moment).ok_or_else(|| {
        let jobs = graphs.iter().flat_map(|graph| entries(&graph.folder().join("jobs")));
        let names = Vec::from_iter(jobs.filter_map(|job| job.file_name().into_string().ok()));
        Error::new(format!("`{target}` has not been run here")).remedy(
            match nearest(target, names.iter().map(String::as_str)) {
                Some(meant) if !names.iter().any(|name| name == target) => format!("did you mean `{meant}`?"),
                _ => format!("run it first: `bootproof run {target}`"),
            },
        )
    })
}

/// As it is, byte for byte.
fn print(log: &Path) -> Result<()> {
    let mut file = std::fs::File::open(log).cannot("read", log)?;
    match std::io::copy(&mut file, &mut std::io::stdout()).and_then(|_| std::io::stdout().flush()) {
        Err(cause) if cause.kind() != std::io::ErrorKind::BrokenPipe => Err(cause).cannot("print", log),
        _ => Ok(()),
    }
}
