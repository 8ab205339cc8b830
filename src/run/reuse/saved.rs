//! A saved boot: a folder with what the boot depended on, how it ended and everything that it wrote.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::trace::{PathState, Traced};
use super::{Digests, PathAliases};
use crate::support::error::{Context, Result};
use crate::support::files;
use crate::support::folders::{duplicate, empty_folder, has_large_holes, share};

/// In a job's folder.
pub(crate) const SAVED_FOLDER: &str = "saved";

/// Its first line is the digest of the rest.
const MANIFEST: &str = "boot";

/// A larger file takes longer to put back than most boots take.
const LARGEST_OUTPUT: u64 = 64 << 20;

/// `T` is what the caller knows of the boot's end.
#[derive(Serialize, Deserialize)]
pub(crate) struct Saved<T> {
    pub(crate) key: String,
    inputs: BTreeMap<String, PathState>,
    /// The general names of the files that the boot wrote. Each is kept under its index.
    outputs: Vec<String>,
    /// By the name of each file beside the manifest.
    digests: BTreeMap<String, String>,
    pub(crate) end: T,
    #[serde(skip)]
    pub(crate) folder: PathBuf,
}

impl<T: Serialize + DeserializeOwned> Saved<T> {
    /// Copies the outputs into `folder`, before the recipe can remove them. Without `needs_all`, large ones are
    /// left out. The inner error says why the boot cannot be saved.
    pub(crate) fn begin(
        folder: &Path,
        key: String,
        Traced { inputs, outputs }: Traced,
        names: &PathAliases,
        needs_all: bool,
        end: T,
    ) -> Result<Result<Self, String>> {
        empty_folder(folder)?;
        let (digests, folder) = (BTreeMap::new(), folder.to_owned());
        let mut saved = Self { key, inputs, outputs: Vec::new(), digests, end, folder };
        for path in outputs {
            if fs::metadata(&path).cannot("read", &path)?.blocks() * 512 <= LARGEST_OUTPUT {
                duplicate(&path, &saved.folder.join(saved.outputs.len().to_string()))?;
                saved.outputs.push(names.general(&path.to_string_lossy()));
            } else if needs_all {
                return Ok(Err(format!("it writes {}, which is too large to keep", path.display())));
            }
        }
        Ok(Ok(saved))
    }

    /// Adds the boot's logs under their own names, and makes the folder count.
    pub(crate) fn finish(mut self, logs: &[PathBuf], digests: &Digests) -> Result<()> {
        let mut names = Vec::from_iter((0..self.outputs.len()).map(|index| index.to_string()));
        for log in logs {
            let name = log.file_name().unwrap_or_default().to_string_lossy().into_owned();
            share(log, &self.folder.join(&name))?;
            names.push(name);
        }
        for name in names {
            self.digests.insert(name.clone(), digests.of(&self.folder.join(name))?);
        }
        let path = self.folder.join(MANIFEST);
        let text = serde_json::to_string(&self).cannot("write", &path)?;
        fs::write(&path, format!("{}\n{text}", files::sha256(&text))).cannot("write", &path)
    }

    /// `None` unless the manifest is there and whole.
    pub(crate) fn open(folder: &Path) -> Option<Self> {
        let text = fs::read_to_string(folder.join(MANIFEST)).ok()?;
        let (digest, text) = text.split_once('\n')?;
        let saved: Self = serde_json::from_str(text).ok().filter(|_| files::sha256(text) == digest)?;
        Some(Self { folder: folder.to_owned(), ..saved })
    }

    /// Whether a new boot would meet the same files, and what was kept is unaltered.
    pub(crate) fn holds(&self, digests: &Digests, names: &PathAliases) -> bool {
        let is_intact = |(name, digest): (&String, &String)| {
            digests.of(&self.folder.join(name)).is_ok_and(|found| found == *digest)
        };
        self.inputs.iter().all(|(name, state)| state.holds(name, digests, names))
            && self.digests.iter().all(is_intact)
    }

    /// Writes each output where the boot wrote it.
    pub(crate) fn restore_outputs(&self, names: &PathAliases) -> Result<()> {
        for (index, name) in self.outputs.iter().enumerate() {
            let (kept, place) = (self.folder.join(index.to_string()), PathBuf::from(names.real(name)));
            if has_large_holes(&fs::metadata(&kept).cannot("read", &kept)?) {
                duplicate(&kept, &place)?;
            } else {
                // In place, as QEMU wrote it, because the recipe may have the file open.
                let copy =
                    File::open(&kept).and_then(|mut kept| io::copy(&mut kept, &mut File::create(&place)?));
                copy.cannot("write", &place)?;
            }
        }
        Ok(())
    }

    /// Puts each log into `folder`.
    pub(crate) fn restore_logs(&self, folder: &Path) -> Result<()> {
        let mut logs = self.digests.keys().filter(|name| name.ends_with(".log"));
        logs.try_for_each(|name| share(&self.folder.join(name), &folder.join(name)))
    }
}
