//! What every test starts from, and what each adds to that.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::commit::commit;
use super::keeper;
use super::sharing::{BuildFailure, Builder};
use crate::derive::plan::Segment;
use crate::project::Overrides;
use crate::run::test::{Foundation, Test};
use crate::support::error::Result;
use crate::support::folders::{read_json, write_json};

/// Asking make about each of many segments would take longer than building them side by side.
const MOST_QUESTIONS: usize = 24;

/// The project as the tests find it.
#[derive(Default, Serialize, Deserialize)]
struct Groundwork {
    /// It has no layers, since the project holds them.
    foundation: Foundation,
    /// How many segments, from the first, that stands for.
    segments_done: usize,
    /// The later segments that may have something to build.
    stale: BTreeSet<usize>,
    is_cut_short: bool,
    failure: Option<BuildFailure>,
}

/// Builds the segments with which every test begins, and gives them to the project.
pub(crate) fn build_for_all(builder: &Builder<'_>) -> Result<()> {
    let read = |number| Some((number, read_json::<Segment>(&builder.graph.segment_file(number)).ok()?));
    let (segments, mut work) = (Vec::from_iter((0..).map_while(read)), Groundwork::default());
    let (variables, common) = (&builder.setup.variables, segments.iter().take_while(|(_, s)| s.is_for_all));
    work.stale = stale(builder, variables, &work.foundation, &segments, 1)?;
    let mut has_built = false;
    for (number, segment) in common {
        if has_built || work.stale.contains(number) {
            let order = builder.order(variables, &work.foundation, segment);
            let mut built = builder.segment(*number, order, true)?;
            let committed = commit(builder, false)?;
            if built.failure.is_none() && !built.added.layers.iter().all(|layer| committed.contains(layer)) {
                break;
            }
            has_built = true;
            built.added.layers.clear();
            work.foundation.add(&built.added);
            (work.is_cut_short, work.failure) = (built.is_cut_short, built.failure);
        }
        work.segments_done = number + 1;
        if work.is_cut_short {
            break;
        }
    }
    let rest = &segments[work.segments_done..];
    let is_in_doubt = |(number, segment): &(usize, Segment)| {
        segment.can_be_asked && (has_built || work.stale.contains(number))
    };
    if !work.is_cut_short && rest.iter().any(is_in_doubt) {
        work.stale = stale(builder, variables, &work.foundation, rest, MOST_QUESTIONS)?;
    }
    write_json(&builder.graph.groundwork_file(), &work)
}

/// The answer only saves time: a test builds for itself whatever the shared builds have left out.
fn stale(
    builder: &Builder<'_>,
    variables: &Overrides,
    foundation: &Foundation,
    segments: &[(usize, Segment)],
    questions: usize,
) -> Result<BTreeSet<usize>> {
    let (askable, others): (Vec<_>, Vec<_>) = segments.iter().cloned().partition(|(_, s)| s.can_be_asked);
    let mut stale = BTreeSet::from_iter(others.iter().map(|(number, _)| *number));
    if let Some((_, first)) = askable.first() {
        let (order, room) = (builder.order(variables, foundation, first), builder.folder.join("questions"));
        let answer =
            builder.in_a_view(order.placement, &room, || keeper::ask(order, &room, &askable, questions))?;
        stale.extend(answer.unwrap_or_else(|| askable.iter().map(|(number, _)| *number).collect()));
    }
    Ok(stale)
}

/// What the project holds for every test, and then that with the test's own layers.
pub(crate) fn foundations(
    builder: &Builder<'_>,
    test: &Test,
) -> Result<Result<[Foundation; 2], BuildFailure>> {
    let work: Groundwork = read_json(&builder.graph.groundwork_file())?;
    if let Some(failure) = work.failure {
        return Ok(Err(failure));
    }
    let (variables, mut foundation) = (test.variables(), work.foundation.clone());
    // Another host cannot see this one's layers.
    let is_local = test.setup.policy.launcher.is_none() || test.job.proof().is_none();
    let takes_layers = is_local
        && !work.is_cut_short
        && !test.job.runs_in_place()
        && test.makefiles_to_generate().is_empty();
    for &number in test.job.segments.iter().filter(|number| takes_layers && **number >= work.segments_done) {
        if foundation.layers.is_empty() && !work.stale.contains(&number) {
            continue;
        }
        let segment = read_json(&builder.graph.segment_file(number))?;
        let built = builder.segment(number, builder.order(&variables, &foundation, &segment), false)?;
        if let Some(failure) = built.failure {
            return Ok(Err(failure));
        }
        foundation.add(&built.added);
        if built.is_cut_short {
            break;
        }
    }
    Ok(Ok([work.foundation, foundation]))
}
