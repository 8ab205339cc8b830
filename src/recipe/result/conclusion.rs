//! Decides what a recipe is: one boot, no boot, something that is refused, or a question for the caller.

use super::checks::CheckReader;
use super::weakness::find_weaknesses;
use crate::recipe::model::diagram::{Diagram, Set};
use crate::recipe::model::state::LaunchPhase;
use crate::recipe::record::finished::FinishedRecipe;
use crate::recipe::record::launches::{FirstLaunch, Obstacle};
use crate::recipe::record::trail::Approach;
use crate::recipe::{Analysis, BootRecipe, Checks, Conjunction, Refusal, RefusalKind, Weakness, WordKind};

/// The outcomes in which the recipe succeeds, by how far it has come.
struct Successes {
    /// It came to no launch.
    unbooted: Set,
    /// It passed over the launch because the command before an `&&` failed.
    skipping: Set,
    booted: Set,
}

/// Reads the analysis from what the run has written down.
pub(crate) fn conclude(mut run: FinishedRecipe<'_>) -> Analysis {
    let states = std::mem::take(&mut run.states);
    let [unbooted, skipping, booted] = [LaunchPhase::Before, LaunchPhase::Skipped, LaunchPhase::Launched]
        .map(|progress| {
            let guards = states.iter().filter(|state| state.progress == progress).map(|state| state.guard);
            guards.fold(Set::NONE, |all, guard| run.diagram.or(all, guard))
        });
    let has_launch = run.recorded.launches.arrivals() > 0;
    let can_skip = has_launch && unbooted != Set::NONE;
    if run.budget.is_spent(&run.atoms, &run.diagram) {
        give_up(&mut run);
    } else if run.is_searching && (can_skip || skipping != Set::NONE) {
        let line = run.recorded.launches.first().map_or(0, |launch| launch.span.line);
        let detail = "QEMU is only started in a branch that is never taken";
        return Analysis::Refused(Refusal {
            never_boots: true,
            ..Refusal::new(RefusalKind::Unsupported, detail, line)
        });
    } else if can_skip || run.recorded.launches.obstacle() == Some(Obstacle::ChosenAtRunTime) {
        let goes_on = run.diagram.or(unbooted, run.recorded.launches.reached());
        if let Some(unknown) = run.recorded.needed_probes.for_choice(goes_on, &mut run.diagram) {
            return Analysis::Needs(unknown);
        }
    }
    match (run.recorded.launches.take(), run.recorded.needed_probes.for_launch()) {
        ((_, Some(Refusal { kind: RefusalKind::Unsupported, .. })), Some(unknown)) => {
            Analysis::Needs(unknown)
        }
        ((_, Some(refusal)), _) => {
            let cannot_fail = has_launch
                && booted == run.recorded.launches.reached()
                && run.recorded.launches.lost_track().is_none();
            Analysis::Refused(Refusal { cannot_fail, ..refusal })
        }
        ((Some(first), None), _) => {
            let needed = run.recorded.needed_probes.for_checks();
            let boot = boot(run, first, Successes { unbooted, skipping, booted });
            let could_help =
                matches!(boot.checks, Checks::Custom { .. }) && !boot.launch.in_background && !can_skip;
            needed.filter(|_| could_help).map_or_else(|| Analysis::Single(Box::new(boot)), Analysis::Needs)
        }
        ((None, None), _) => {
            let setup = |approach: &Approach, diagram: &Diagram| {
                (!run.budget.is_spent(&run.atoms, diagram))
                    .then(|| run.recorded.trail.setup(approach, run.lines))
            };
            Analysis::NoLaunch(run.recorded.make_calls.into_all(unbooted, &mut run.diagram, setup))
        }
    }
}

/// A launch that was found still stands, if the part of the recipe that was not followed cannot hold another.
fn give_up(run: &mut FinishedRecipe<'_>) {
    const DETAIL: &str = "the recipe has too many commands or branches to follow";
    let mentions: Vec<usize> = run.lines.iter().map(|line| run.dialect.mentions_qemu(line.text)).collect();
    let Some(line) = mentions.iter().position(|count| *count > 0) else { return };
    run.recorded.launches.give_up(DETAIL, line);
    let is_named_outright =
        run.recorded.launches.first().is_some_and(|launch| launch.words[0].kind == WordKind::Verbatim);
    if !is_named_outright || mentions.iter().sum::<usize>() > 1 || run.has_functions {
        run.recorded.launches.refuse(RefusalKind::Unsupported, DETAIL, line);
    }
}

fn boot(mut run: FinishedRecipe<'_>, first: FirstLaunch, successes: Successes) -> BootRecipe {
    let FirstLaunch { launch, approach, is_piped } = first;
    let mut reader = CheckReader::new(&mut run);
    let (passing, existence) = reader.assume_logs_exist(successes.booted);
    let custom = |detail: &str| Checks::Custom { detail: detail.into(), line: launch.span.line };
    let checks = match reader.checks(passing, launch.span.line) {
        Checks::CannotFail => Checks::CannotFail,
        _ if launch.in_background => custom("the recipe starts QEMU in the background"),
        _ if successes.unbooted != Set::NONE => {
            custom("a condition that is only decided at run time can skip the launch")
        }
        Checks::Inline(Conjunction { statuses, tests }) => {
            Checks::Inline(Conjunction { statuses, tests: existence.into_iter().chain(tests).collect() })
        }
        checks => checks,
    };
    let mut weaknesses = match run.recorded.launches.lost_track() {
        None => find_weaknesses(&mut run, passing, &launch.span, is_piped),
        Some(_) => Vec::new(),
    };
    if successes.skipping != Set::NONE && !matches!(checks, Checks::CannotFail) {
        let detail = "if a command before the launch fails, the recipe can pass without booting".into();
        weaknesses.push(Weakness { detail, span: launch.span.clone() });
    }
    let setup = run.recorded.trail.setup(&approach, run.lines);
    BootRecipe { setup, sub_makes: run.recorded.make_calls.into_setup(), launch, checks, weaknesses }
}
