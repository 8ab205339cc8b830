//! Defines the registry, reads and writes its file, and rebuilds a launch from it alone.

mod file;
mod resolve;
mod select;
#[cfg(test)]
mod tests;
mod types;

use std::collections::BTreeMap;
use std::path::Path;

pub(crate) use file::{DEFAULT_FILE, SCHEMA, toml_entry};
pub(crate) use resolve::{ISO, KERNEL_LOG, Launch, PROFILE, Resolver, TERMINAL_LOG, seconds};
pub(crate) use select::{select, unknown_target};
pub use types::Registry;
pub(crate) use types::{Expression, LogSource, Proof, Reason, Reentry, Skipped, Timeout};

use crate::markers::MarkerSet;
use crate::support::error::Result;
use crate::support::text::counted;
use crate::template::Overrides;
use crate::template::probe::Prober;

impl Registry {
    /// The targets under `[proofs]`, sorted.
    pub fn proof_names(&self) -> impl Iterator<Item = &str> {
        self.proofs.keys().map(String::as_str)
    }

    /// A proof's QEMU command on this host, binary first. This runs the registry's probes in `folder`, the
    /// Makefile's. A log that the recipe makes with `mktemp` reads `{kernel_log}` or `{terminal_log}`.
    pub fn command(&self, proof: &str, folder: &Path) -> Result<Vec<String>> {
        Ok(self.resolver(proof, &Overrides::new(), &Prober::new(folder))?.launch()?.argv)
    }

    /// Lists the proofs, and then the benchmarks.
    pub(crate) fn boots(&self) -> impl Iterator<Item = (&String, &Proof)> {
        self.proofs.iter().chain(&self.benchmarks)
    }

    /// The marker file of each proof and benchmark that has one.
    pub(crate) fn marker_files(&self) -> impl Iterator<Item = &str> {
        self.boots().filter_map(|(_, proof)| proof.markers.as_deref())
    }

    /// Lists the names of the proofs, the benchmarks and the skipped targets, in that order.
    pub(crate) fn targets(&self) -> impl Iterator<Item = &str> {
        self.boots().map(|(name, _)| name).chain(self.skipped.keys()).map(String::as_str)
    }

    /// Finds the proof or benchmark of this name.
    pub(crate) fn boot(&self, name: &str) -> Option<&Proof> {
        self.proofs.get(name).or_else(|| self.benchmarks.get(name))
    }

    /// Whether it has an entry for this goal, or for a scenario or a member of a matrix of it.
    pub(crate) fn has_goal(&self, goal: &str) -> bool {
        let has_variant = |table: &BTreeMap<String, Proof>| {
            let after = table.range(goal.to_owned()..).take_while(|(name, _)| name.starts_with(goal));
            after.into_iter().any(|(name, proof)| proof.goal(name) == goal)
        };
        self.skipped.contains_key(goal)
            || self.boot(goal).is_some()
            || has_variant(&self.proofs)
            || has_variant(&self.benchmarks)
    }

    /// Counts the entries, as in `3 proofs, 2 script tests, 1 benchmark, 2 skipped`.
    pub(crate) fn census(&self) -> String {
        let scripts = self.skipped.values().filter(|entry| entry.delegated).count();
        let [scripts_text, benchmarks] = [(scripts, "script test"), (self.benchmarks.len(), "benchmark")]
            .map(|(count, noun)| if count == 0 { String::new() } else { counted(count, noun) + ", " });
        let (proofs, skipped) = (counted(self.proofs.len(), "proof"), self.skipped.len() - scripts);
        format!("{proofs}, {scripts_text}{benchmarks}{skipped} skipped")
    }
}

impl Proof {
    /// Gives the goal that make is asked for, from the proof's own name.
    pub(crate) fn goal<'a>(&'a self, name: &'a str) -> &'a str {
        self.target.as_deref().unwrap_or(name)
    }

    /// Gives the text of the proof's marker set, with all that it includes, and the name that messages use for it.
    /// There is none if a hand-written harness decides, or a benchmark has no checks.
    pub(crate) fn marker_source(&self, name: &str, folder: &Path) -> Result<Option<(String, String)>> {
        Ok(match &self.markers {
            Some(path) => Some((MarkerSet::expand(folder, Path::new(path))?.0, path.clone())),
            None if self.inline_markers.is_empty() => None,
            None => Some((self.inline_markers.join("\n") + "\n", format!("{name} (inline checks)"))),
        })
    }

    pub(crate) fn marker_set(&self, name: &str, folder: &Path) -> Result<Option<MarkerSet>> {
        self.marker_source(name, folder)?.map(|(text, origin)| MarkerSet::parse(&text, &origin)).transpose()
    }
}
