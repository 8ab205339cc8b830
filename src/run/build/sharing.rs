//! Builds a segment once for all the tests that come to it with the same layers.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::keeper::{self, BuildEnd, BuildOrder};
use crate::derive::plan::Segment;
use crate::host::process::{ChildRole, Supervised};
use crate::host::view::{Isolation, Scratch, tells_of_a_refusal};
use crate::project::Overrides;
use crate::run::events::{Events, Stage};
use crate::run::record::Mishap;
use crate::run::test::locks::{self, Mode};
use crate::run::test::{Foundation, Graph, Guard, Placement, Setup};
use crate::support::clock::now;
use crate::support::error::{Context, Result};
use crate::support::files;
use crate::support::folders::{
    create_folder, empty_folder, read_json, remove, write_json, write_json_afresh,
};

/// In the builds' folder: a line for each layer, in the order in which they were made.
pub(super) const LAYER_LIST: &str = "layers.jsonl";

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct BuildFailure {
    pub(crate) mishap: Mishap,
    pub(crate) log: PathBuf,
}

/// What has come of a segment.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct BuiltSegment {
    pub(super) added: Foundation,
    /// A step of it is not shared, and so no later one is.
    pub(super) is_cut_short: bool,
    pub(super) failure: Option<BuildFailure>,
}

pub(crate) struct Builder<'a> {
    pub(super) graph: &'a Graph,
    pub(super) setup: &'a Setup,
    events: Events,
    /// Holds this run's layers.
    pub(super) folder: PathBuf,
    /// Plain Ninja finishes each goal by itself, while the tests of another may stand on the layers.
    pub(super) in_use: File,
    _scratch: Scratch,
}

impl<'a> Builder<'a> {
    pub(crate) fn new(graph: &'a Graph, setup: &'a Setup) -> Result<Self> {
        let scratch = Scratch::of(&graph.project)?;
        let folder = scratch.room(&format!("builds of {} at {}", graph.name, setup.started));
        let in_use = locks::take(&graph.folder().join("layers.lock"), Mode::Shared)?;
        Ok(Self { graph, setup, events: Events::of(graph, setup), folder, in_use, _scratch: scratch })
    }

    pub(super) fn order<'b>(
        &'b self,
        variables: &'b Overrides,
        foundation: &'b Foundation,
        segment: &'b Segment,
    ) -> BuildOrder<'b> {
        let placement = self.setup.placement(self.setup.isolation, segment.is_tied_to_its_path);
        BuildOrder { setup: self.setup, variables, foundation, segment, placement }
    }

    /// Has a process of its own do `work`, which enters a view in `room`. `None` if that has not worked.
    pub(super) fn in_a_view<T: Serialize + DeserializeOwned>(
        &self,
        placement: Placement,
        room: &Path,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<Option<T>> {
        empty_folder(room)?;
        let result = room.join("result.json");
        let role =
            if placement.isolation.has_namespaces() { ChildRole::Contained } else { ChildRole::Script };
        let keep = || write_json_afresh(&result, &work()?);
        Supervised::fork(role, &room.join("keeper.log"), keep)?.wait(|| Ok(false))?;
        Ok(read_json(&result).ok())
    }

    /// The first test to ask builds it, and the others wait. With `is_for_all`, it may be built in the project.
    pub(super) fn segment(
        &self,
        number: usize,
        order: BuildOrder<'_>,
        is_for_all: bool,
    ) -> Result<BuiltSegment> {
        let identity = format!("{:?}", (&order.foundation.layers, order.variables));
        let name = format!("{number}-{}", &files::sha256(identity)[..12]);
        let result = self.folder.join(format!("{name}.json"));
        create_folder(&self.folder)?;
        let _first = locks::take(&self.folder.join(format!("{name}.lock")), Mode::Exclusive)?;
        if let Ok(built) = read_json(&result) {
            return Ok(built);
        }
        let _parts =
            locks::processors(self.graph, self.setup, locks::PARTS_OF_A_PROCESSOR * self.setup.build_jobs)?;
        let (started, _turn) = (now(), locks::turn(self.graph, Mode::Shared)?);
        let built = self.as_much_as_possible(order, &name, is_for_all)?;
        write_json(&result, &built)?;
        self.events.edge_ended(Stage::Image, &order.segment.label, started)?;
        Ok(built)
    }

    /// Finds the first step that cannot be shared by halving.
    fn as_much_as_possible(
        &self,
        order: BuildOrder<'_>,
        name: &str,
        is_for_all: bool,
    ) -> Result<BuiltSegment> {
        let log = self.graph.builds_folder().join(format!("{name}.log"));
        let end = match self.try_once(order, name, &log)? {
            BuildEnd::Failed(mishap, left) if !self.is_the_views_fault(order, &mishap)? => {
                self.list(&left, order)?;
                let failure = Some(BuildFailure { mishap, log });
                return Ok(BuiltSegment { added: left, is_cut_short: true, failure });
            }
            BuildEnd::Failed(..) | BuildEnd::NeedsHost
                if is_for_all && order.foundation.layers.is_empty() =>
            {
                self.try_once(BuildOrder { placement: Placement::IN_PLACE, ..order }, name, &log)?
            }
            BuildEnd::Failed(..) => BuildEnd::NeedsHost,
            end => end,
        };
        let mut built = BuiltSegment { is_cut_short: true, ..BuiltSegment::default() };
        match end {
            BuildEnd::Built(added) => {
                self.list(&added, order)?;
                (built.added, built.is_cut_short) = (added, false);
            }
            BuildEnd::Failed(mishap, _) => {
                return Ok(BuiltSegment { failure: Some(BuildFailure { mishap, log }), ..built });
            }
            BuildEnd::NeedsHost | BuildEnd::Unshareable => {
                let mut foundation = order.foundation.clone();
                for (half, letter) in order.segment.halves().iter().zip(['a', 'b']) {
                    let order = BuildOrder { foundation: &foundation, segment: half, ..order };
                    let part = self.as_much_as_possible(order, &format!("{name}{letter}"), false)?;
                    foundation.add(&part.added);
                    built.added.add(&part.added);
                    if part.is_cut_short {
                        return Ok(BuiltSegment { failure: part.failure, ..built });
                    }
                }
            }
        }
        remove(&log).map(|()| built)
    }

    fn try_once(&self, order: BuildOrder<'_>, name: &str, log: &Path) -> Result<BuildEnd> {
        if order.segment.goals().next().is_none() {
            return Ok(BuildEnd::Built(Foundation::default()));
        }
        // Only a fence keeps two builds from meeting in one file of `/tmp`.
        let is_open = order.placement.guard == Guard::Trace;
        let alone =
            is_open.then(|| locks::take(&self.folder.join("traced.lock"), Mode::Exclusive)).transpose()?;
        let room = self.folder.join(name);
        let end = self.in_a_view(order.placement, &room, || keeper::build(order, &room, log))?;
        drop(alone);
        if order.placement.guard == Guard::Fence && tells_of_a_refusal(log) {
            return self.try_once(
                BuildOrder { placement: Placement::copy(Guard::Trace), ..order },
                name,
                log,
            );
        }
        // Each test then builds it, and shows what is wrong.
        Ok(end.unwrap_or(BuildEnd::Unshareable))
    }

    /// Whether a build that has failed in its view passes outside, or reaches for the real tree. A build that fails
    /// only at times must fail its tests, so the view has to fail it a second time.
    fn is_the_views_fault(&self, order: BuildOrder<'_>, mishap: &Mishap) -> Result<bool> {
        let outside = BuildOrder { placement: Placement::copy(Guard::Trace), ..order };
        if !matches!(mishap, Mishap::SharedBuildFailed { .. }) || order.placement == outside.placement {
            return Ok(false);
        }
        let name = format!("trial-{}", std::process::id());
        let log = self.folder.join(format!("{name}.log"));
        let is_its_fault = match self.try_once(outside, &name, &log)? {
            BuildEnd::Failed(..) => false,
            // With namespaces it had the real path already.
            BuildEnd::NeedsHost => order.placement.isolation == Isolation::Copy,
            BuildEnd::Built(_) | BuildEnd::Unshareable => {
                matches!(self.try_once(order, &name, &log)?, BuildEnd::Failed(..))
            }
        };
        remove(&self.folder.join(name)).map(|()| is_its_fault)
    }

    /// Offers the layers to the project.
    fn list(&self, added: &Foundation, order: BuildOrder<'_>) -> Result<()> {
        let path = self.folder.join(LAYER_LIST);
        for layer in added.layers.iter().filter(|_| !order.segment.serves_a_matrix) {
            let line =
                serde_json::to_string(&(layer, &order.foundation.layers)).cannot("write", &path)? + "\n";
            let file = File::options().append(true).create(true).open(&path);
            file.and_then(|mut file| file.write_all(line.as_bytes())).cannot("write", &path)?;
        }
        Ok(())
    }
}
