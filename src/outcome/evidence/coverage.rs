//! How much of the registry a run, or the shards of one run, judged.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::journal::broken;
use super::verify::IntactRecord;
use crate::registry;
use crate::run::test::Kind;
use crate::support::error::Result;

const NAMES_SHOWN: usize = 5;

#[derive(Debug)]
pub(crate) struct Coverage {
    judged: usize,
    in_registry: usize,
    /// A run of benchmarks says nothing of the proofs.
    noun: &'static str,
    globs: Vec<String>,
    /// What the selection holds and no record does, in words.
    pub(crate) gaps: Vec<String>,
}

/// Of one record, or of shards. Records that are not parts of one partition are an error.
pub(crate) fn coverage(first: &IntactRecord, others: &[IntactRecord]) -> Result<Coverage> {
    let mut shards = BTreeSet::new();
    let mut owners = BTreeMap::new();
    for record in std::iter::once(first).chain(others) {
        let name = record.folder.display();
        if let Some(difference) = difference(first, record) {
            return Err(broken(format!(
                "{} and {name} differ in their {difference}",
                first.folder.display()
            )));
        }
        if let Some(shard) = record.plan.shard.filter(|shard| !shards.insert(shard.index)) {
            return Err(broken(format!("shard {shard} is given twice")));
        }
        for target in record.plan.targets.keys() {
            if let Some(owner) = owners.insert(target.as_str(), &record.folder) {
                return Err(broken(format!("{} and {name} overlap: both judged {target}", owner.display())));
            }
        }
    }
    require_one_tree(std::iter::once(first).chain(others))?;
    require_same_sources(std::iter::once(first).chain(others))?;
    let plan = &first.plan;
    let all: Vec<&str> = plan.all_targets.iter().map(String::as_str).collect();
    // One glob at a time, because a glob that names only skipped targets matches nothing here.
    let select = |glob| registry::select(&all, std::slice::from_ref(glob)).unwrap_or_default();
    let selected: BTreeSet<&str> = if plan.globs.is_empty() {
        all.iter().copied().collect()
    } else {
        plan.globs.iter().flat_map(select).collect()
    };
    let count = plan.shard.map_or(0, |shard| shard.count);
    let absent = (1..=count).filter(|index| !shards.contains(index)).map(|index| format!("{index}/{count}"));
    let unjudged = selected.into_iter().filter(|target| !owners.contains_key(target)).map(str::to_owned);
    Ok(Coverage {
        judged: all.iter().filter(|target| owners.contains_key(*target)).count(),
        in_registry: all.len(),
        noun: if plan.targets.values().any(|kind| *kind == Kind::Benchmark) {
            "benchmarks"
        } else {
            "targets"
        },
        globs: plan.globs.clone(),
        gaps: [gap("missing shards", absent), gap("not judged", unjudged)].into_iter().flatten().collect(),
    })
}

/// The bytes that were booted cannot be compared by name, since two tests may each build their own at one path.
/// The sources can. A record that does not say what had changed agrees with any other.
fn require_one_tree<'a>(records: impl Iterator<Item = &'a IntactRecord>) -> Result<()> {
    let mut known = records.filter_map(|record| {
        Some((record.folder.display(), record.qualification.origin.changes_sha256.as_ref()?))
    });
    let Some((first, changes)) = known.next() else { return Ok(()) };
    match known.find(|(_, others)| *others != changes) {
        Some((other, _)) => Err(broken(format!("{first} and {other} differ in their uncommitted changes"))
            .remedy("run every shard on the same files; `git status` shows what has changed")),
        None => Ok(()),
    }
}

/// This needs no git, and sees untracked files too. A file that only one shard names is passed over, because make
/// learns of headers only once it has compiled something.
fn require_same_sources<'a>(records: impl Iterator<Item = &'a IntactRecord>) -> Result<()> {
    let mut seen = BTreeMap::new();
    for record in records {
        for (name, digest) in &record.plan.sources {
            let (first, known) = *seen.entry(name).or_insert((&record.folder, digest));
            if known != digest {
                let message =
                    format!("{} and {} differ in their {name}", first.display(), record.folder.display());
                return Err(broken(message).remedy("run every shard on the same files"));
            }
        }
    }
    Ok(())
}

fn gap(heading: &str, names: impl Iterator<Item = String>) -> Option<String> {
    let mut names: Vec<String> = names.take(NAMES_SHOWN + 1).collect();
    if let Some(further) = names.get_mut(NAMES_SHOWN) {
        *further = "and more".into();
    }
    (!names.is_empty()).then(|| format!("{heading}: {}", names.join(", ")))
}

fn difference(one: &IntactRecord, other: &IntactRecord) -> Option<&'static str> {
    let count = |record: &IntactRecord| record.plan.shard.map(|shard| shard.count);
    let (plan, other_plan) = (&one.plan, &other.plan);
    [
        (count(one) != count(other), "number of shards"),
        (plan.overrides != other_plan.overrides, "VAR=value arguments"),
        (
            plan.registry_sha256 != other_plan.registry_sha256 || plan.all_targets != other_plan.all_targets,
            "registry",
        ),
        (plan.globs != other_plan.globs, "selection"),
        (one.qualification.origin.commit != other.qualification.origin.commit, "commit"),
    ]
    .into_iter()
    .find_map(|(differs, what)| differs.then_some(what))
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { judged, in_registry, noun, globs, gaps } = self;
        if judged == in_registry && *judged > 0 && gaps.is_empty() {
            return write!(f, "complete, all {in_registry} {noun} of the registry");
        }
        write!(f, "partial, {judged} of the registry's {in_registry} {noun}")?;
        if !globs.is_empty() {
            write!(f, ", selected by {}", globs.join(" "))?;
        }
        gaps.iter().try_for_each(|gap| write!(f, "; {gap}"))
    }
}
