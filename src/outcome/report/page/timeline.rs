//! Lays the run's edges out on job slots, and says of each whether it is the step that failed.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::outcome::explain::{Cause, Explained, hung};
use crate::outcome::report::finished::FinishedRun;
use crate::run::events::{Edge, Stage};
use crate::support::text::visible;

#[derive(Serialize)]
pub(super) struct Bar {
    stage: Stage,
    label: String,
    /// Milliseconds from the start of the run.
    start: u64,
    milliseconds: u64,
    state: BarState,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
enum BarState {
    Done,
    Failed,
    /// An earlier step had failed, so the edge only passed that on.
    NotRun,
    /// The edge took a saved boot.
    Reused,
}

/// Ninja does not number its job slots, so each edge gets the first that is free.
pub(super) fn slots(run: &FinishedRun) -> Vec<Vec<Bar>> {
    let mut edges: Vec<&Edge> = run.edges.iter().collect();
    edges.sort_by_key(|edge| (edge.started, edge.ended));
    let mut slots: Vec<Vec<&Edge>> = Vec::new();
    for edge in edges {
        match slots.iter_mut().find(|slot| slot.last().is_some_and(|last| last.ended <= edge.started)) {
            Some(slot) => slot.push(edge),
            None => slots.push(vec![edge]),
        }
    }
    let results: BTreeMap<&str, &Explained> =
        run.results.iter().map(|result| (result.outcome.target.as_str(), result)).collect();
    let shared_build_failed = shared_build_failed(run);
    let bar = |edge: &&Edge| {
        let (stage, state) = match results.get(edge.label.as_str()) {
            Some(result) if failed_in_own_build(result) => match edge.stage {
                Stage::Image => (Stage::Image, BarState::Done),
                Stage::Assert | Stage::Reduce => (edge.stage, BarState::NotRun),
                _ => (Stage::Image, BarState::Failed),
            },
            Some(result) => (edge.stage, state(edge.stage, result)),
            None if edge.stage == Stage::Image && shared_build_failed => (edge.stage, BarState::Failed),
            None => (edge.stage, BarState::Done),
        };
        Bar {
            stage,
            label: visible(&edge.label),
            start: edge.started.saturating_sub(run.seal.qualification.started),
            milliseconds: edge.ended.saturating_sub(edge.started),
            state,
        }
    };
    slots.iter().map(|slot| slot.iter().map(bar).collect()).collect()
}

/// A target without an image edge of its own was built by the one that several share.
fn shared_build_failed(run: &FinishedRun) -> bool {
    let images = run.edges.iter().filter(|edge| edge.stage == Stage::Image);
    let built_alone: BTreeSet<&str> = images.map(|edge| edge.label.as_str()).collect();
    (run.results.iter().filter(|result| !built_alone.contains(result.outcome.target.as_str())))
        .any(|result| state(Stage::Image, result) == BarState::Failed)
}

/// A build that is not shared is part of the boot edge. When it fails, that edge has been a build and nothing else.
fn failed_in_own_build(Explained { outcome, diagnosis, .. }: &Explained) -> bool {
    outcome.deciding().is_some_and(|attempt| attempt.record.boots.is_empty())
        && diagnosis.as_ref().is_some_and(|diagnosis| diagnosis.cause == Cause::ImageBuild)
}

fn state(stage: Stage, Explained { outcome, diagnosis, .. }: &Explained) -> BarState {
    let (attempt, cause) = (outcome.deciding(), diagnosis.as_ref().map(|diagnosis| diagnosis.cause));
    let is_judging = matches!(stage, Stage::Assert | Stage::Reduce);
    let failed = match cause {
        None | Some(Cause::Unfinished) => false,
        Some(Cause::ImageBuild) if attempt.is_none() => stage == Stage::Image,
        Some(Cause::Gate | Cause::UnexpectedPass) => is_judging,
        // The markers refused what the guest printed, so both the boot and its judging are at fault.
        Some(Cause::Markers) if !attempt.is_some_and(hung) => stage != Stage::Image,
        Some(_) => stage != Stage::Image && !is_judging,
    };
    match stage {
        Stage::Boot if outcome.is_reused() => BarState::Reused,
        _ if failed => BarState::Failed,
        Stage::Image => BarState::Done,
        _ if attempt.is_none() && cause != Some(Cause::Unfinished) => BarState::NotRun,
        _ => BarState::Done,
    }
}
