//! From a marker file to a set.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::{built_in, grammar, include};
use crate::markers::set::MarkerSet;
use crate::support::error::Result;

impl MarkerSet {
    pub(crate) fn load(path: &Path) -> Result<Self> {
        Self::parse(&Self::expand(Path::new(""), path)?.0, &path.to_string_lossy())
    }

    /// Checks the grammar and starts no process. `origin` names the set in messages. The text of a set
    /// with includes must come from [`Self::expand`].
    pub(crate) fn parse(text: &str, origin: &str) -> Result<Self> {
        grammar::parse(&built_in::write_out(text), origin)
    }

    /// The text of the set at `path` with all that it includes and uses, and the files that were read, `path` first.
    /// Paths are relative to `folder`. A set that does neither comes back byte for byte.
    pub(crate) fn expand(folder: &Path, path: &Path) -> Result<(String, Vec<PathBuf>)> {
        let (text, read) = include::expand(folder, path)?;
        Ok((built_in::write_out(&text).into_owned(), read))
    }

    /// The `candidates` that are not among the `used` files, and that none of either includes.
    pub(crate) fn unused_files(used: &BTreeSet<PathBuf>, candidates: BTreeSet<PathBuf>) -> Vec<PathBuf> {
        let mut unused = Vec::from_iter(candidates.difference(used).cloned());
        if !unused.is_empty() {
            let expanded = used.union(&candidates).flat_map(|file| Self::expand(Path::new(""), file));
            let included = expanded.flat_map(|(_, read)| read.into_iter().skip(1));
            let real = BTreeSet::from_iter(included.chain(used.iter().cloned()).flat_map(fs::canonicalize));
            unused.retain(|file| !fs::canonicalize(file).is_ok_and(|file| real.contains(&file)));
        }
        unused
    }
}
