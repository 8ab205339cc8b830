//! The keeper runs one attempt of one test, inside the test's view.
//!
//! It starts make, answers the stand-ins, follows each QEMU, and ends whatever is left. In a view with namespaces
//! it is process 1, so the kernel ends the test with it. It judges nothing: the edge does that, from its report.

use std::path::PathBuf;

use super::plan::AttemptPlan;
use super::{exports, stage, watch};
use crate::host::view::{Handle, Isolation, Scratch};
use crate::run::machine::Scene;
use crate::run::machine::site::{Company, Site};
use crate::run::record::{Mishap, REPORT_FILE, Record};
use crate::run::reuse::BootStore;
use crate::run::test::{Test, attempt_folder};
use crate::suite;
use crate::support::error::Result;
use crate::support::folders::{Stamp, empty_folder, write_json_afresh};

/// The scratch folder of a job's view. The edge removes it, because the keeper may be killed.
pub(crate) fn room(test: &Test) -> Result<PathBuf> {
    Ok(Scratch::of(&test.graph.project)?.room(&format!("{}/{}", test.graph.name, test.slug)))
}

/// Runs one attempt. This process must have one thread, and is left inside the view.
pub(crate) fn keep(test: &Test, number: u32, plan: &AttemptPlan<'_>) -> Result<()> {
    let folder = Handle::open(&test.file(&attempt_folder(number)))?;
    let record = observe(test, number, plan)
        .unwrap_or_else(|error| Record { mishap: Some(Mishap::from(&error)), ..Record::default() });
    write_json_afresh(&folder.path().join(REPORT_FILE), &record)
}

fn observe(test: &Test, number: u32, plan: &AttemptPlan<'_>) -> Result<Record> {
    let work = Handle::open(&test.graph.work_folder())?;
    let job_folder = work.path().join(&test.graph.name).join("jobs").join(&test.slug);
    let cache = test.setup.policy.cache.as_deref().map(Handle::open).transpose()?;
    let (set, room, layers) = (test.marker_set()?, room(test)?, plan.foundation.read_layers()?);
    empty_folder(&room)?;
    let tests_began = Stamp::of(&test.graph.groundwork_file());

    let company = Company { has_neighbours: !plan.is_alone, uses_tmp: test.job.hints.names_tmp };
    let install = |stand_ins: &mut _| stage::install(test, plan, stand_ins);
    let (site, shell) = Site::enter(&test.setup, plan.placement, company, (&room, &layers), install)?;
    let command = stage::command(test, &site, plan, shell.as_deref())?;
    let inspections = test.graph.inspections_folder();
    let scene = Scene {
        test,
        expected: plan.expected.as_ref(),
        gdb: plan.gdb,
        set: set.as_ref(),
        view: &site.view,
        stand_ins: &site.stand_ins,
        room: &room,
        attempt_folder: job_folder.join(attempt_folder(number)),
        inspections_folder: work
            .path()
            .join(inspections.strip_prefix(test.graph.work_folder()).unwrap_or(&inspections)),
        scrutiny: plan.scrutiny,
    };
    let mut store =
        BootStore::open(plan.reuse, &work.path(), &job_folder, cache.as_ref().map(Handle::path).as_deref())?;
    store.digests.tests_began = tests_began;
    store.checkpoints.clone_from(&plan.checkpoints);
    store.circumstances.clone_from(&plan.circumstances);
    let mut record = watch::run(&site, &scene, &store, &plan.parts, command)?;
    let ended = test.job.tool_call().zip(record.recipe_status);
    record.tool_verdict = ended.and_then(|(call, status)| suite::verdict(call, &room, status));
    if plan.placement.isolation != Isolation::InPlace {
        record.exports = exports::export(test, &site.view, &record.boots, &scene.attempt_folder)?;
    }
    Ok(record)
}
