//! Puts a saved boot's files and output where its launch would have left them.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;
use std::time::Instant;

use nix::unistd::{AccessFlags, access};

use super::digests::WORTH_REMEMBERING;
use super::pace::Track;
use super::saved::Saved;
use super::stores::BootStore;
use super::trace::PathAliases;
use crate::run::machine::recording::{STDERR_LOG, STDOUT_LOG};
use crate::run::record::Boot;
use crate::support::error::{Context, Result};
use crate::support::folders::{create_folder, duplicate, has_large_holes, remove, share};

pub(crate) struct ReplayFiles {
    saved: Saved,
    /// Each file that the boot changed, and each of its logs: where it is kept, and where it goes.
    outputs: Vec<(PathBuf, PathBuf)>,
    logs: Vec<(PathBuf, PathBuf)>,
    folder: PathBuf,
    /// It must take as long as the boot did.
    pub(crate) is_paced: bool,
}

impl ReplayFiles {
    /// Fails, before anything has changed, if a file is damaged or cannot be put back. `folder` is for the logs.
    pub(super) fn of(
        store: &BootStore,
        saved: Saved,
        names: &PathAliases,
        folder: &Path,
        is_paced: bool,
    ) -> Result<Self> {
        let (mut outputs, mut logs) = (Vec::new(), Vec::new());
        for (name, digest) in &saved.outputs {
            let place = PathBuf::from(names.real(name));
            let guard = if place.exists() { &place } else { place.parent().unwrap_or(&place) };
            access(guard, AccessFlags::W_OK).map_err(io::Error::from).cannot("write", &place)?;
            outputs.push((store.kept(digest)?, place));
        }
        for (name, digest) in &saved.logs {
            logs.push((store.kept(digest)?, folder.join(name)));
        }
        Ok(Self { saved, outputs, logs, folder: folder.to_owned(), is_paced })
    }

    /// Plays the logs to the launch's stdout and stderr, and to the files of its `consoles`, which go by the logs' names.
    pub(crate) fn play(
        &self,
        streams: Vec<OwnedFd>,
        consoles: Vec<(String, PathBuf)>,
        born: Instant,
    ) -> Result<JoinHandle<()>> {
        let streams = [STDOUT_LOG, STDERR_LOG].map(String::from).into_iter().zip(streams);
        let streams = streams.map(|(name, stream)| (name, Ok(File::from(stream))));
        let consoles = consoles.into_iter().filter(|(name, _)| self.saved.pace.length_of(name) > 0);
        let mut tracks = Vec::new();
        for (name, destination) in
            streams.chain(consoles.map(|(name, file)| (name, File::create(&file).cannot("write", &file))))
        {
            if let Some((kept, _)) = self.logs.iter().find(|(_, log)| log.ends_with(&name)) {
                tracks.push(Track {
                    name,
                    saved: File::open(kept).cannot("read", kept)?,
                    destination: destination?,
                });
            }
        }
        self.saved.pace.play(tracks, born, self.saved.seconds).context(|| "cannot start a thread".into())
    }

    /// Returns what was seen of the boot, and what its stdout and stderr have still to get.
    pub(super) fn finish(self, store: &BootStore, number: usize) -> Result<(Boot, Vec<OwnedFd>)> {
        self.saved.write(&store.last_boot(number))?;
        self.outputs.iter().try_for_each(|(kept, place)| put_back(kept, place))?;
        create_folder(&self.folder)?;
        for (kept, log) in &self.logs {
            // A new name changes a file's stamp, and a large one would then be hashed again.
            match kept.metadata().is_ok_and(|log| log.len() < WORTH_REMEMBERING) {
                true => share(kept, log),
                false => remove(log).and_then(|()| duplicate(kept, log)),
            }?;
        }
        let rest = |name: &str| {
            let (log, played) =
                (self.folder.join(name), if self.is_paced { self.saved.pace.length_of(name) } else { 0 });
            let open = |mut file: File| file.seek(SeekFrom::Start(played)).map(|_| OwnedFd::from(file));
            log.exists().then(|| File::open(&log).and_then(open).cannot("read", &log))
        };
        let streams = [STDOUT_LOG, STDERR_LOG].into_iter().filter_map(rest).collect::<Result<_>>()?;
        Ok((self.saved.boot, streams))
    }
}

pub(super) fn put_back(kept: &Path, place: &Path) -> Result<()> {
    if has_large_holes(&fs::metadata(kept).cannot("read", kept)?) {
        return duplicate(kept, place);
    }
    // In place, as QEMU wrote it, because the recipe may have the file open.
    let copy = File::open(kept).and_then(|mut kept| io::copy(&mut kept, &mut File::create(place)?));
    copy.map(drop).cannot("write", place)
}
