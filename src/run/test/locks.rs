//! Lock files. The kernel drops each with its holder, however that ends.
//!
//! They are taken in this order: tree, work folder, job, layers, segment, lead, processors, turn, then the host's by name.

use std::collections::BTreeSet;
use std::fs::{File, TryLockError};
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use super::job::{Setup, Test};
use super::layout::Graph;
use crate::host::view::{Scratch, user_folder};
use crate::support::error::{Context, Error, Result};
use crate::support::files;
use crate::support::output::note;

/// Names the project whose edge a process descends from.
pub(crate) const RUNNING_IN: &str = "BOOTPROOF_RUNNING_IN";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    Shared,
    Exclusive,
}

fn open(path: &Path) -> Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).open(path).cannot("open", path)
}

pub(crate) fn take(path: &Path, mode: Mode) -> Result<File> {
    let file = open(path)?;
    if mode == Mode::Shared { file.lock_shared() } else { file.lock() }.cannot("lock", path)?;
    Ok(file)
}

/// One run at a time in a tree, whichever work folder each has. Its end clears the scratch folder.
pub(crate) struct TreeLock(Option<(Scratch, File)>);

impl Drop for TreeLock {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(|(scratch, _lock)| scratch.tidy());
    }
}

pub(crate) fn tree(project: &Path) -> Result<TreeLock> {
    // A recipe's own run would wait for the locks of the edge that waits for it.
    if std::env::var_os(RUNNING_IN).is_some_and(|running| project == running) {
        return Err(Error::new("a recipe that bootproof runs calls bootproof on the same project")
            .remedy("the two would wait for each other: keep that call out of the tests and of `build`"));
    }
    let scratch = Scratch::of(project)?;
    wait_for_run(&scratch.run_lock()).map(|lock| TreeLock(Some((scratch, lock))))
}

/// One `run` or `bench` at a time in a work folder.
pub(crate) fn work_folder(graph: &Graph) -> Result<File> {
    wait_for_run(&graph.work_folder().join("run.lock"))
}

fn wait_for_run(path: &Path) -> Result<File> {
    let file = open(path)?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => {
            note!("waiting for another run in this folder to end");
            file.lock().cannot("lock", path)?;
        }
        other => other.cannot("lock", path)?,
    }
    Ok(file)
}

/// Whatever builds or runs holds a turn, so an exclusive one has nothing beside it. Ninja's pools cannot promise that.
pub(crate) fn turn(graph: &Graph, mode: Mode) -> Result<File> {
    // Those who come later wait here, or an exclusive turn would never come.
    let _first_in_line = take(&graph.work_folder().join("line.lock"), Mode::Exclusive)?;
    take(&graph.work_folder().join("turn.lock"), mode)
}

/// A test takes a whole number of these.
pub(crate) const PARTS_OF_A_PROCESSOR: usize = 4;

/// Every test waits at times, for a disk or a timer, so half as much again is on offer as there is.
pub(crate) fn parts_on_offer(processors: usize) -> usize {
    processors * PARTS_OF_A_PROCESSOR * 3 / 2
}

/// Takes `wanted` parts of the processors, in a run that has no `-j`. Those who wait are served in turn, so a wide
/// boot is not starved.
pub(crate) fn processors(graph: &Graph, setup: &Setup, wanted: usize) -> Result<Vec<File>> {
    const PAUSE: Duration = Duration::from_millis(4);
    let Some(all) = setup.processors.map(parts_on_offer) else { return Ok(Vec::new()) };
    let _first_in_line = take(&graph.folder().join("parts.lock"), Mode::Exclusive)?;
    let part = |number| open(&graph.folder().join(format!("part-{number}.lock")));
    let (mut busy, mut taken) = ((0..all).map(part).collect::<Result<Vec<_>>>()?, Vec::new());
    loop {
        let missing = wanted.min(all) - taken.len();
        taken.extend(busy.extract_if(.., |part| part.try_lock().is_ok()).take(missing));
        if taken.len() >= wanted.min(all) {
            return Ok(taken);
        }
        std::thread::sleep(PAUSE);
    }
}

/// The lock of this name if no one has it. Otherwise `None`, once its holder has let it go.
pub(crate) fn lead(graph: &Graph, name: &str) -> Result<Option<Rc<File>>> {
    // Two names that share a file only wait for each other, and the files stay few.
    let path = graph.folder().join(format!("lead-{}.lock", &files::sha256(name)[..3]));
    let file = open(&path)?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => file.lock_shared().map(|()| None).cannot("lock", &path),
        other => other.map(|()| Some(file.into())).cannot("lock", &path),
    }
}

pub(crate) fn job(test: &Test) -> Result<File> {
    take(&test.file("lock"), Mode::Exclusive)
}

/// Ports, sockets and devices, across all of this user's projects. The fixed order rules out a deadlock.
pub(crate) fn host(names: &BTreeSet<String>) -> Result<Vec<File>> {
    // Two runs that want one port may set `TMPDIR` differently.
    let file =
        |name| Ok(user_folder(Path::new("/tmp"))?.join(format!("{}.lock", &files::sha256(name)[..16])));
    names.iter().map(|name| take(&file(name)?, Mode::Exclusive)).collect()
}
