//! `--follow`: reads what the running tests' guests print, as it comes.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use crate::run::events::Event;
use crate::run::test::{Graph, attempt_folder};
use crate::support::folders::entries;

/// The most that one look takes from a log, so that a flood cannot hold up the verdicts.
const MOST_BYTES: u64 = 1 << 20;

/// Where the kernel log of each boot lies in an attempt's folder, by the boot's number.
pub(crate) fn kernel_logs(folder: &Path) -> BTreeMap<usize, PathBuf> {
    let number = |folder: &Path| folder.file_name()?.to_str()?.strip_prefix("boot-")?.parse().ok();
    let boots = entries(folder).filter_map(|entry| Some((number(&entry.path())?, entry.path())));
    // A proof's first boot has no folder of its own. Beside a script's, the attempt's log only joins theirs.
    let all = [(1, folder.to_owned())].into_iter().chain(boots);
    all.map(|(number, folder)| (number, folder.join("kernel.log"))).collect()
}

/// The kernel log of each boot in an attempt's folder, with how much of it has been shown.
pub(crate) struct Growing {
    folder: PathBuf,
    shown: BTreeMap<PathBuf, u64>,
}

impl Growing {
    pub(crate) fn in_folder(folder: PathBuf) -> Self {
        Self { folder, shown: BTreeMap::new() }
    }

    /// What is new in each log. With `whole_lines`, a line that has not ended yet is left for a later look.
    pub(crate) fn news(&mut self, whole_lines: bool) -> Vec<Vec<u8>> {
        let mut news = Vec::new();
        for log in kernel_logs(&self.folder).into_values() {
            let (shown, mut bytes) = (self.shown.entry(log.clone()).or_default(), Vec::new());
            // A log that is not there yet has no news.
            let _ = File::open(&log).and_then(|mut file| {
                file.seek(SeekFrom::Start(*shown))?;
                file.take(MOST_BYTES).read_to_end(&mut bytes)
            });
            if whole_lines && (bytes.len() as u64) < MOST_BYTES {
                bytes.truncate(bytes.rfind_byte(b'\n').map_or(0, |end| end + 1));
            }
            *shown += bytes.len() as u64;
            news.extend(Some(bytes).filter(|bytes| !bytes.is_empty()));
        }
        news
    }
}

pub(crate) struct Follower<'a> {
    graph: &'a Graph,
    running: BTreeMap<String, Growing>,
}

impl<'a> Follower<'a> {
    pub(crate) fn new(graph: &'a Graph) -> Self {
        Self { graph, running: BTreeMap::new() }
    }

    /// The new lines, each with its target. `event` is the one that has just come, if any.
    pub(crate) fn lines(&mut self, event: Option<&Event>) -> Vec<(String, String)> {
        let ended = match event {
            Some(Event::Launching { target, attempt, .. }) => {
                let folder = self.graph.job_folder(&Graph::slug(target)).join(attempt_folder(*attempt));
                self.running.insert(target.clone(), Growing::in_folder(folder));
                None
            }
            Some(Event::Exited { target, .. }) => Some(target),
            _ => None,
        };
        let mut lines = Vec::new();
        for (target, logs) in &mut self.running {
            let has_ended = ended == Some(target);
            let looks = std::iter::repeat_with(|| logs.news(!has_ended)).take_while(|news| !news.is_empty());
            for news in looks.take(if has_ended { usize::MAX } else { 1 }).flatten() {
                lines.extend(news.lines().map(|line| (target.clone(), line.to_str_lossy().into_owned())));
            }
        }
        ended.map(|target| self.running.remove(target));
        lines
    }
}
