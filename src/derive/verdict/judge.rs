//! Decides what judges a boot. A marker file comes first, then a harness, and then the recipe's own checks.

use std::fs;
use std::path::Path;

use super::lift::{Lifted, lift};
use super::logs::LogStreams;
use crate::derive::discover::flat::is_known;
use crate::derive::discover::target::is_meant_to_end;
use crate::derive::skip::Skip;
use crate::derive::variants::Variant;
use crate::project::Project;
use crate::qemu::Usage;
use crate::recipe::{BootRecipe, Checks, Conjunction};

pub(crate) const SHIM: &str = "qemu-marker-proof.sh";

#[derive(Default)]
pub(crate) struct VerdictSource {
    pub(crate) logs: LogStreams,
    pub(crate) harness: Option<String>,
    pub(crate) markers: Option<String>,
    pub(crate) lifted: Vec<Lifted>,
    /// The recipe's own checks, where a marker file takes their place.
    pub(crate) replaced: Vec<String>,
}

pub(crate) fn judge(
    project: &Project,
    variant: &Variant,
    boot: &BootRecipe,
    usage: &Usage,
) -> Result<VerdictSource, Skip> {
    let name = variant.goal.as_str();
    if usage.detaches {
        return Err(Skip::Detached);
    }
    let own = judge_of_recipe(project, name, boot, usage);
    if let Some(markers) = &variant.markers {
        let (logs, replaced) = match own {
            Ok(own) => {
                let harness = own.harness.map(|harness| format!("{harness} assert"));
                (own.logs, own.lifted.into_iter().map(|(line, _)| line).chain(harness).collect())
            }
            Err(Skip::CustomAssertion(detail)) => (LogStreams::of_consoles(usage), vec![detail]),
            Err(_) => (LogStreams::of_consoles(usage), Vec::new()),
        };
        return Ok(VerdictSource {
            logs,
            markers: Some(markers.clone()),
            replaced,
            ..VerdictSource::default()
        });
    }
    match own {
        _ if usage.waits_for_client => Err(Skip::Debugger),
        _ if boot.launch.in_background => Err(Skip::Background),
        // A benchmark is judged by its gates.
        Err(_) if project.settings.benchmarks.matches(name) => {
            Ok(VerdictSource { logs: LogStreams::of_consoles(usage), ..VerdictSource::default() })
        }
        own => own,
    }
}

fn is_interactive(project: &Project, name: &str, boot: &BootRecipe) -> bool {
    name.split(['-', '_']).next().is_some_and(|verb| ["run", "qemu"].contains(&verb))
        && !project.settings.tests.matches(name)
        && !is_meant_to_end(boot)
}

fn judge_of_recipe(
    project: &Project,
    name: &str,
    boot: &BootRecipe,
    usage: &Usage,
) -> Result<VerdictSource, Skip> {
    let logs = LogStreams::of_checks(&boot.checks, usage).map_err(Skip::CustomAssertion)?;
    let clean_exit = Conjunction { statuses: Some(vec![0]), tests: Vec::new() };
    let conjunction = match &boot.checks {
        Checks::Harness { program, .. } if is_known(program) && boot.launch.directory.is_empty() => {
            let markers = shim_markers(&project.folder, program);
            return Ok(VerdictSource {
                logs,
                harness: Some(program.clone()),
                markers,
                ..VerdictSource::default()
            });
        }
        Checks::Harness { program, .. } => {
            return Err(Skip::CustomAssertion(format!(
                "the place of {program} depends on a `cd` or a probe"
            )));
        }
        // `|| exit $(($? >> 1))` on an interactive target only tidies the status.
        Checks::Inline(checks) if checks.tests.is_empty() && is_interactive(project, name, boot) => {
            return Err(Skip::NoAssertion);
        }
        Checks::Inline(conjunction) => conjunction,
        Checks::Unchecked if project.settings.tests.matches(name) && is_meant_to_end(boot) => &clean_exit,
        Checks::Unchecked => return Err(Skip::NoAssertion),
        Checks::CannotFail => return Err(Skip::CannotFail),
        Checks::Custom { detail, .. } => return Err(Skip::CustomAssertion(detail.clone())),
    };
    let lifted = lift(conjunction, &logs, boot.launch.timeout.is_some(), boot.launch.span.line)
        .map_err(Skip::CustomAssertion)?;
    Ok(VerdictSource { logs, lifted, ..VerdictSource::default() })
}

/// Gives `DIR/proofs/NAME.markers` if the harness `DIR/NAME.sh` is a link to [`SHIM`].
fn shim_markers(folder: &Path, harness: &str) -> Option<String> {
    let is_shim = |path: &Path| path.file_name().is_some_and(|name| name == SHIM);
    let link = folder.join(harness);
    if !is_shim(&fs::read_link(&link).ok()?) && !is_shim(&fs::canonicalize(&link).ok()?) {
        return None;
    }
    let (directory, file) = harness.rsplit_once('/')?;
    let markers = format!("{directory}/proofs/{}.markers", file.strip_suffix(".sh").unwrap_or(file));
    Some(markers.strip_prefix("./").unwrap_or(&markers).to_owned())
}
