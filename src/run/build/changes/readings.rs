//! Notices when a build opens a file that was made for other tests, as it does where a rule lacks a prerequisite.

use std::collections::{BTreeSet, HashMap};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

use super::RealTreeRun;

pub(crate) struct Readings {
    project: PathBuf,
    /// It is created on first need, because closing one takes the kernel several milliseconds.
    inotify: Option<OwnedFd>,
    /// What each change wrote, with the tests that it was for, until a build comes that is for another test.
    waiting: Vec<(BTreeSet<String>, Vec<PathBuf>)>,
    watched: HashMap<i32, PathBuf>,
    /// The host has refused to watch these, so they count as opened.
    unwatched: BTreeSet<PathBuf>,
}

impl Readings {
    pub(crate) fn new(project: &Path) -> Self {
        let (waiting, watched, unwatched) = Default::default();
        Self { project: project.to_owned(), inotify: None, waiting, watched, unwatched }
    }

    pub(crate) fn note(&mut self, change: &RealTreeRun) {
        // make opens every list of headers that a compiler has left, whatever it builds.
        let is_header_list = |path: &Path| path.extension().is_some_and(|extension| extension == "d");
        let files = change.written.keys().filter(|path| !is_header_list(path));
        self.waiting.push((change.tests.clone(), files.cloned().collect()));
    }

    /// Watches the files that one of these tests has not asked for.
    pub(crate) fn watch_for(&mut self, tests: &BTreeSet<String>) {
        let foreign = self.waiting.extract_if(.., |(owners, _)| !tests.is_subset(owners));
        for name in Vec::from_iter(foreign.flat_map(|(_, files)| files)) {
            self.watch(name);
        }
        // What was opened between two builds belongs to neither.
        self.take_opened();
    }

    fn watch(&mut self, name: PathBuf) {
        let path = self.project.join(&name);
        if !path.is_file() {
            return;
        }
        if self.inotify.is_none() {
            self.inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok();
        }
        let flags = WatchFlags::OPEN | WatchFlags::DONT_FOLLOW;
        match self.inotify.as_ref().and_then(|inotify| inotify::add_watch(inotify, &path, flags).ok()) {
            Some(watch) => _ = self.watched.insert(watch, name),
            None => _ = self.unwatched.insert(name),
        }
    }

    /// The watched files that have been opened since the last call.
    pub(crate) fn take_opened(&mut self) -> BTreeSet<PathBuf> {
        let mut opened = self.unwatched.clone();
        let Some(inotify) = &self.inotify else { return opened };
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(inotify, &mut buffer);
        while let Ok(event) = events.next() {
            if event.events().contains(ReadFlags::QUEUE_OVERFLOW) {
                opened.extend(self.watched.values().cloned());
            }
            opened.extend(self.watched.get(&event.wd()).cloned());
        }
        opened
    }
}
