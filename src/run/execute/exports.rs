//! Keeps the files that a test wrote, which would otherwise vanish with its view.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::host::view::View;
use crate::project::settings::Globs;
use crate::qemu::{self, Access};
use crate::run::record::Boot;
use crate::run::test::Test;
use crate::support::error::{Error, Result};
use crate::support::folders::{create_folder, duplicate};

/// In the attempt's folder: what the evidence gets, and what stays on this host.
const PUBLISHED: &str = "files";
pub(super) const WRITTEN: &str = "written";

const MOST_FILES: usize = 500;
const MOST_BYTES: u64 = 64 << 20;

/// The copies lie in the project, where a Makefile's `find` would take these for its own.
const BUILD_EXTENSIONS: [&str; 12] = ["S", "a", "asm", "c", "cc", "cpp", "d", "h", "mk", "o", "rs", "s"];

/// Returns the copies for the evidence, relative to `attempt`.
pub(super) fn export(test: &Test, view: &View, boots: &[Boot], attempt: &Path) -> Result<Vec<PathBuf>> {
    let keep = Globs::new(&test.job.keep).map_err(|cause| Error::new(cause.to_string()))?;
    let is_named = |name: &Path| {
        [name.as_os_str(), name.file_name().unwrap_or_default()]
            .iter()
            .any(|n| keep.matches(&n.to_string_lossy()))
    };
    let left_out = BTreeSet::from_iter(disks(boots).chain(test.job.hints.products.iter().map(PathBuf::from)));
    let is_a_by_product = |name: &Path| {
        [name.to_owned(), Path::new(".").join(name), test.graph.project.join(name)]
            .iter()
            .any(|n| left_out.contains(n))
            || name
                .extension()
                .is_some_and(|extension| BUILD_EXTENSIONS.iter().any(|known| extension == *known))
    };
    let size = |name: &PathBuf| fs::metadata(view.project.join(name)).map_or(u64::MAX, |file| file.len());
    let written = view.written().into_iter().filter(|name| name.to_str().is_some());
    let copy = |name: &Path, folder: &str| {
        let copy = attempt.join(folder).join(name);
        create_folder(copy.parent().unwrap_or(attempt))
            .and_then(|()| duplicate(&view.project.join(name), &copy))
    };

    let secrets = secret_values(test);
    let (mut exports, mut files, mut room) = (Vec::new(), 0, MOST_BYTES);
    for (size, name) in BTreeSet::from_iter(written.map(|name| (size(&name), name))) {
        let fits = files < MOST_FILES && size <= room && fs::File::open(view.project.join(&name)).is_ok();
        if is_named(&name) || (fits && may_be_published(&view.project.join(&name), attempt, &secrets)) {
            copy(&name, PUBLISHED)?;
            exports.push(Path::new(PUBLISHED).join(&name));
        }
        if is_named(&name) || (fits && !is_a_by_product(&name)) {
            copy(&name, WRITTEN)?;
            (files, room) = (files + 1, room.saturating_sub(size));
        }
    }
    exports.sort();
    Ok(exports)
}

fn disks(boots: &[Boot]) -> impl Iterator<Item = PathBuf> {
    let files = boots.iter().flat_map(|boot| qemu::usage(&boot.argv[1..]).files);
    files.filter(|(_, access)| *access == Access::ReadWrite).map(|(disk, _)| disk.path.into())
}

/// Whether it is a log or a test report, and shows no sign of holding a secret. JUnit and TAP are known by their start.
fn may_be_published(path: &Path, attempt: &Path, secrets: &[String]) -> bool {
    static REPORT: LazyLock<Regex> = LazyLock::new(|| {
        let junit = r"(?:<\?xml[^>]*>\s*)?(?:<!--.*?-->\s*)*<testsuites?[\s>]";
        let tap = r"K?TAP version \d|1\.\.\d+\s|(?:not )?ok \d+\s";
        Regex::new(&format!(r"(?s-u)\A(?:\xEF\xBB\xBF)?\s*(?:{junit}|{tap})")).expect("the pattern is valid")
    });
    let is_named_so = path.extension().is_some_and(|extension| extension == "log" || extension == "tap");
    // Our own folder shows what the user's umask lets others read.
    let [own, usual] = [path, attempt].map(|path| fs::metadata(path).map_or(0, |file| file.mode() & 0o044));
    let text = fs::read(path).unwrap_or_default();
    own & usual == usual
        && (is_named_so
            || (text.trim_ascii_start().first().is_some_and(|byte| b"<TK1no\xEF".contains(byte))
                && REPORT.is_match(&text)))
        && secrets.iter().all(|secret| memchr::memmem::find(&text, secret.as_bytes()).is_none())
}

/// The heading of a private key, and each line of the variables that are named like secrets.
fn secret_values(test: &Test) -> Vec<String> {
    const SHORTEST: usize = 6;
    let lossy = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
    let variables =
        std::env::vars_os().map(|(name, value)| (lossy(name), lossy(value))).chain(test.variables());
    let is_secret =
        |name: &str| ["CRED", "KEY", "PASS", "SECRET", "TOKEN"].iter().any(|word| name.contains(word));
    let values = variables.filter(|(name, _)| is_secret(&name.to_uppercase())).map(|(_, value)| value);
    let lines = values.flat_map(|value| Vec::from_iter(value.lines().map(str::to_owned)));
    lines.filter(|line| line.len() >= SHORTEST).chain(["PRIVATE KEY-----".into()]).collect()
}
