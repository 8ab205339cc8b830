//! Which QEMU a boot used, for the evidence.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use crate::host::process::{ChildRole, Supervised};
use crate::run::record::Program;
use crate::run::reuse::Digests;
use crate::run::test::Test;
use crate::support::folders::end_of;
use crate::support::folders::remove;

/// How long QEMU gets to tell its version.
const PATIENCE: Duration = Duration::from_secs(20);

/// `None` for a program that existed only in the test's view.
pub(super) fn describe(test: &Test, path: &Path) -> Option<Program> {
    let learn = || {
        // A script of the project's may do anything when it is asked, and here it would be outside any view.
        let mut version = String::new();
        if !path.starts_with(&test.graph.project) {
            let (answer, started) = (test.file("answer"), Instant::now());
            let asked = Supervised::start(Command::new(path).arg("--version"), ChildRole::Script, &answer)?;
            asked.wait(|| Ok(started.elapsed() > PATIENCE))?;
            version =
                String::from_utf8_lossy(&end_of(&answer, 8 << 10)).lines().next().unwrap_or_default().into();
            remove(&answer)?;
        }
        Ok(version.replace('\t', " "))
    };
    let digests = Digests::in_folder(&test.graph.work_folder());
    let version = digests.remember("version", path, learn).ok()?;
    Some(Program { path: path.to_owned(), sha256: digests.of(path).ok()?, version })
}
