//! Copies the files that an outcome names into the evidence folder.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::format::LOGS;
use super::journal::Hashes;
use crate::run::judge::{Attempt, Outcome};
use crate::support::error::{Context, Result};

const LONGEST_NAME_PART: usize = 100;

/// Every file that an outcome names, with the end of the name that its copy gets.
pub(super) fn named_files(outcome: &mut Outcome) -> Vec<(String, &mut PathBuf)> {
    let mut files = Vec::new();
    let is_only = outcome.attempts.len() == 1;
    let own_name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    for (Attempt { record, .. }, number) in outcome.attempts.iter_mut().zip(1..) {
        let number = if is_only { String::new() } else { format!("{number}.") };
        let subject = record.boot_index();
        for (index, boot) in record.boots.iter_mut().enumerate() {
            let place =
                if subject == Some(index) { number.clone() } else { format!("{number}boot-{}.", index + 1) };
            files.extend(boot.files_mut().into_iter().map(|(name, path)| (format!("{place}{name}"), path)));
        }
        files.extend(record.joined.iter_mut().map(|(log, path)| (format!("{number}{log}.log"), path)));
        files.extend(record.output.as_mut().map(|path| (format!("{number}output.log"), path)));
        files.extend(record.exports.iter_mut().map(|path| (format!("{number}{}", own_name(path)), path)));
    }
    files.extend(outcome.build_log.as_mut().map(|path| ("build.log".into(), path)));
    files.extend(outcome.artifacts.iter_mut().map(|path| (own_name(path), path)));
    files
}

/// A path, with the inode, size and time of change that its file had.
type Version = (PathBuf, u64, u64, i64, i64);

#[derive(Default)]
pub(super) struct Copies {
    /// Many proofs name the log of one shared build.
    made: HashMap<Version, PathBuf>,
    /// In lower case, so that the folder survives a file system that ignores case.
    names: HashSet<String>,
}

impl Copies {
    /// Leaves the outcome naming the copies, relative to `folder`.
    pub(super) fn keep(&mut self, folder: &Path, outcome: &mut Outcome) -> Result<Hashes> {
        let target = portable(&outcome.target);
        let mut hashes = Hashes::new();
        for (ending, path) in named_files(outcome) {
            let source = File::open(&*path).cannot("read", path)?;
            let state = source.metadata().cannot("read", path)?;
            let version = (path.clone(), state.ino(), state.len(), state.ctime(), state.ctime_nsec());
            if !self.made.contains_key(&version) {
                let name = self.unused_name(&target, &portable(&ending));
                let destination = folder.join(&name);
                hashes.insert(name.clone(), copy(source, &destination).cannot("write", &destination)?);
                self.made.insert(version.clone(), name.into());
            }
            path.clone_from(&self.made[&version]);
        }
        Ok(hashes)
    }

    fn unused_name(&mut self, target: &str, ending: &str) -> String {
        let mut name = format!("{LOGS}/{target}.{ending}");
        let mut number = 1;
        while !self.names.insert(name.to_ascii_lowercase()) {
            number += 1;
            name = format!("{LOGS}/{target}-{number}.{ending}");
        }
        name
    }
}

/// A name that shells, archives and CI uploads leave alone. A leading dot would hide the file from the last.
fn portable(name: &str) -> String {
    let is_safe = |position, character: char| {
        character.is_ascii_alphanumeric() || position > 0 && "-.".contains(character)
    };
    let characters = name.chars().take(LONGEST_NAME_PART).enumerate();
    characters
        .map(|(position, character)| if is_safe(position, character) { character } else { '_' })
        .collect()
}

/// Gives the SHA-256 of what was written.
fn copy(mut source: File, destination: &Path) -> io::Result<String> {
    let mut destination = File::create_new(destination)?;
    let mut hasher = Sha256::new();
    let mut buffer = [0; 64 << 10];
    loop {
        let length = source.read(&mut buffer)?;
        if length == 0 {
            return Ok(format!("{:x}", hasher.finalize()));
        }
        hasher.update(&buffer[..length]);
        destination.write_all(&buffer[..length])?;
    }
}
