//! The keeper runs one attempt of one test, inside the test's view.
//!
//! It starts make, answers the stand-ins, follows each QEMU, and ends whatever is left. In a view with namespaces
//! it is process 1, so the kernel ends the test with it. It judges nothing: the edge does that, from its report.

use std::path::PathBuf;

use super::plan::AttemptPlan;
use super::stage::Preparation;
use super::{exports, watch};
use crate::host::view::{Handle, Isolation, Scratch, View};
use crate::run::build::changes::Changes;
use crate::run::machine::Scene;
use crate::run::record::{Mishap, REPORT_FILE, Record};
use crate::run::reuse::{BootStore, Digests, SAVED_FOLDER, SharedCache};
use crate::run::test::{Task, attempt_folder};
use crate::support::error::Result;
use crate::support::folders::{empty_folder, write_json_afresh};

/// The scratch folder of a job's view. The edge removes it, because the keeper may be killed.
pub(crate) fn room(task: &Task) -> Result<PathBuf> {
    Ok(Scratch::of(&task.graph.project)?.room(&format!("{}/{}", task.graph.name, task.slug)))
}

/// Runs one attempt. This process must have one thread, and is left inside the view.
pub(crate) fn keep(task: &Task, number: u32, brief: &AttemptPlan) -> Result<()> {
    let folder = Handle::open(&task.file(&attempt_folder(number)))?;
    let record = observe(task, number, brief)
        .unwrap_or_else(|error| Record { mishap: Some(Mishap::from(&error)), ..Record::default() });
    write_json_afresh(&folder.path().join(REPORT_FILE), &record)
}

fn observe(task: &Task, number: u32, brief: &AttemptPlan) -> Result<Record> {
    let work = Handle::open(&task.graph.work_folder())?;
    let job_folder = work.path().join(&task.graph.name).join("jobs").join(&task.slug);
    let attempt_folder = job_folder.join(attempt_folder(number));
    let cache = task.setup.policy.cache.as_deref().map(Handle::open).transpose()?;
    let hidden = Changes::of(&task.graph)?.hidden_from(&task.job.target);
    let set = task.marker_set()?;
    let room = room(task)?;
    empty_folder(&room)?;

    let outside = &task.job.habits.outside;
    let prepare = |view: &View| Preparation::new(task, brief, view, &room);
    let linked = task.setup.linked_folder.as_deref();
    let (view, stage) = View::enter(&task.graph.project, linked, outside, &room, brief.isolation, prepare)?;
    let command = stage.command(task, &view, &hidden)?;
    let scene = Scene {
        task,
        expected: brief.expected.as_ref(),
        gdb_port: brief.gdb_port,
        set: set.as_ref(),
        view: &view,
        stand_ins: &stage.stand_ins,
        room: &room,
        attempt_folder,
    };
    let store = BootStore {
        reuse: brief.reuse,
        own: job_folder.join(SAVED_FOLDER),
        digests: Digests::in_folder(&work.path()),
        cache: cache.as_ref().map(|cache| SharedCache::open(&cache.path())).transpose()?,
    };
    let mut report = watch::run(&scene, &store, command)?;
    report.out_of_sight = stage.may_have_missed_a_boot(task);
    if brief.isolation != Isolation::InPlace {
        report.exports = exports::export(&view, &scene.attempt_folder)?;
    }
    Ok(report)
}
