//! `bootproof check`

use std::collections::BTreeMap;

use super::Folders;
use crate::derive::plan::Plan;
use crate::derive::{self, Applied};
use crate::drift::{self, LaunchStanding, PrintedDatabase};
use crate::markers::MarkerSet;
use crate::project::Project;
use crate::registry::Registry;
use crate::support::error::{Context, Exit, Result};
use crate::support::output::say;
use crate::support::text::{counted, printable};

/// Fail if the registry is stale, or a launch differs from `make --dry-run`
#[derive(clap::Args)]
pub(super) struct Args {
    /// Compare only this many launches, spread over the registry
    #[arg(long, value_name = "N")]
    verify_launch: Option<usize>,
    /// Fail unless at least this many launches hold
    #[arg(long, value_name = "N")]
    min_holds: Option<usize>,
    /// Given to both sides of the launch check
    #[arg(value_name = "VAR=value")]
    variables: Vec<String>,
}

pub(super) fn run(place: &Folders, args: Args) -> Result<Exit> {
    let project = place.project(&args.variables)?;
    // A registry beside no Makefile has lost what it was made from.
    if project.needs_no_makefile() && !project.settings.registry.exists() && args.verify_launch.is_none() {
        return without_makefile(&project, args.min_holds.unwrap_or(project.settings.min_holds));
    }
    project.makefiles()?;
    if !project.settings.registry.exists() {
        return Registry::load(&project.settings.registry)
            .map(|_| Exit::Failed)
            .map_err(|e| e.exiting(Exit::Failed));
    }
    // Make's side needs nothing from our evaluator, so the two work side by side.
    let (fresh, compared) = std::thread::scope(|scope| {
        let builder = std::thread::Builder::new().stack_size(crate::support::stack::STACK_BYTES);
        let makes_side = builder.spawn_scoped(scope, || {
            let (stored, database) =
                (Registry::load(&project.settings.registry)?, PrintedDatabase::ask(&project)?);
            Ok((compare_launches(&project, stored.clone(), &database, &args), stored))
        });
        let makes_side = makes_side.context(|| "cannot start a thread".into())?;
        let fresh = derive::committed(&project)?;
        let compared: Result<_> = makes_side.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        Result::Ok((fresh, compared?))
    })?;
    let (launches, stored) = compared;
    fresh.check_patterns(&project.settings.matching())?;
    super::refresh::warn(&fresh);
    let is_fresh = report_staleness(&project, &stored, &fresh.registry);
    let (standings, floor) = launches?;
    // A project whose tests all live in scripts has no launch in its registry to compare.
    let has_only_scripts = standings.is_empty()
        && floor == 0
        && args.verify_launch.is_none()
        && fresh.registry.boots().next().is_none()
        && Plan::before_any_build(&project, Some(fresh))
            .map(|(plan, is_whole)| !is_whole || !plan.delegated.is_empty())?;
    let launches_hold = report_launches(&standings, floor, has_only_scripts);
    Ok(if is_fresh && launches_hold { Exit::Passed } else { Exit::Failed })
}

/// There is no registry and no launch, which leaves the settings and the marker files.
fn without_makefile(project: &Project, floor: usize) -> Result<Exit> {
    let (plan, is_whole) = Plan::before_any_build(project, None)?;
    let added = plan.tests.values().filter_map(|test| test.markers.as_deref());
    let sets = added.map(|file| MarkerSet::load(file.as_ref())).collect::<Result<Vec<_>>>()?;
    sets.iter().try_for_each(MarkerSet::check_as_addition)?;
    MarkerSet::check_patterns(&Vec::from_iter(&sets), &project.settings.matching())?;
    if is_whole {
        super::print_warnings(&plan.warnings());
        say!("settings: valid, with {}", counted(plan.delegated.len(), "script test"));
    } else {
        say!("settings: valid; the tests are known only once `build` has configured their folder");
    }
    Ok(if report_launches(&BTreeMap::new(), floor, floor == 0) { Exit::Passed } else { Exit::Failed })
}

/// Each launch's standing, and how many must hold.
fn compare_launches(
    project: &Project,
    stored: Registry,
    database: &PrintedDatabase,
    args: &Args,
) -> Result<(BTreeMap<String, LaunchStanding>, usize)> {
    let applied = Applied::new(project, stored)?;
    // The launches that a sample leaves out count towards the project's floor.
    let unsampled = applied.registry.boots().count().saturating_sub(args.verify_launch.unwrap_or(usize::MAX));
    let floor = args.min_holds.unwrap_or(project.settings.min_holds.saturating_sub(unsampled));
    Ok((drift::verify(project, &applied, database, args.verify_launch)?, floor))
}

fn report_staleness(project: &Project, stored: &Registry, fresh: &Registry) -> bool {
    let path = project.settings.registry.display();
    let differences = drift::differences(stored, fresh);
    if differences.is_empty() {
        say!("registry: {path} matches the Makefile ({})", fresh.census());
        return true;
    }
    say!("registry: {path} is stale (- registry, + Makefile)");
    differences.iter().for_each(|line| say!("{}", printable(line)));
    if stored.assumed != fresh.assumed {
        say!(
            "note: a probe under [assumed] decides part of the registry, and answers differently on this host"
        );
    }
    say!("help: run `{}` and commit the result", drift::refresh_command(project));
    false
}

fn report_launches(
    standings: &BTreeMap<String, LaunchStanding>,
    floor: usize,
    has_only_scripts: bool,
) -> bool {
    let (mut holds, mut not_attempted, mut violated) = (0, 0, 0);
    for (name, standing) in standings {
        let (count, line) = match standing {
            LaunchStanding::Holds => (&mut holds, None),
            LaunchStanding::NotAttempted(why) => {
                (&mut not_attempted, Some(format!("not attempted: {name}: {why}")))
            }
            LaunchStanding::Violated(how) => (&mut violated, Some(format!("violated: {name}: {how}"))),
        };
        *count += 1;
        line.inspect(|line| say!("{}", printable(line)));
    }
    if holds < floor {
        say!("failed: {holds} launches hold, and the floor is {floor}");
    } else if has_only_scripts {
        say!("note: no test is a proof, so there is no launch to compare; `bootproof run` runs the tests");
    } else if holds == 0 && violated == 0 {
        say!(
            "failed: no launch holds, so nothing was checked; `bootproof list` says what would make a proof"
        );
    }
    say!("launch: {holds} holds, {not_attempted} not attempted, {violated} violated");
    has_only_scripts || (violated == 0 && holds >= floor.max(1))
}
