//! Finds the user's own source file behind a path in debug information.

use std::path::{Component, Path, PathBuf};

use crate::support::folders::resolved;

/// `None` for a file that this host lacks, and for one of a toolchain or a library.
pub(super) fn own_source(project: &Path, compiled: &str) -> Option<PathBuf> {
    let (compiled, real) = (Path::new(compiled), project.to_string_lossy());
    // A test's copy of the project lies at a path that ends in the real one.
    let text = compiled.to_string_lossy();
    let in_a_copy = text
        .match_indices(&format!("{real}/"))
        .map(|(start, _)| PathBuf::from(&text[start..]))
        .collect::<Vec<_>>();
    // A kernel that was built elsewhere, as in a container, has another folder in the project's place.
    let parts = Vec::from_iter(compiled.components());
    let is_foreign = compiled.is_absolute() && !compiled.exists();
    let endings = (1..parts.len().saturating_sub(1))
        .filter(|_| is_foreign)
        .map(|start| PathBuf::from_iter(&parts[start..]));
    let candidates = in_a_copy.into_iter().chain([compiled.to_owned()]).chain(endings);
    let file = candidates.map(|name| resolved(&project.join(name))).find(|file| file.is_file())?;
    let is_hidden = |part: Component<'_>| part.as_os_str().as_encoded_bytes().starts_with(b".");
    let (shared, _) = common_folder(project, &file);
    let is_beside = shared.parent().is_some() && !file.strip_prefix(shared).ok()?.components().any(is_hidden);
    (file.starts_with(project) || is_beside).then_some(file)
}

/// As reports name one of the user's own files.
pub(super) fn relative(project: &Path, file: &Path) -> String {
    let (shared, steps) = common_folder(project, file);
    format!("{}{}", "../".repeat(steps), file.strip_prefix(shared).unwrap_or(file).display())
}

/// With how far it lies above the project.
fn common_folder<'a>(project: &'a Path, file: &Path) -> (&'a Path, usize) {
    project.ancestors().zip(0..).find(|(folder, _)| file.starts_with(folder)).unwrap_or((project, 0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_is_found_wherever_it_was_compiled() {
        let folder = tempfile::tempdir().unwrap();
        let root = resolved(folder.path());
        for name in ["os/kernel/a.c", "os/string.h", "lib/b.c", ".cargo/c.rs"] {
            crate::support::files::replace(&root.join(name), b"").unwrap();
        }
        let project = root.join("os");
        let name = |compiled: &str| {
            let compiled = compiled.replace('@', &root.to_string_lossy());
            own_source(&project, &compiled).map(|file| relative(&project, &file))
        };
        for compiled in
            ["@/os/./kernel/a.c", "/scratch/copy@/os/kernel/a.c", "./kernel/a.c", "/absent/kernel/a.c"]
        {
            assert_eq!(name(compiled).as_deref(), Some("kernel/a.c"), "{compiled}");
        }
        assert_eq!(name("@/os/../lib/b.c").as_deref(), Some("../lib/b.c"));
        assert_eq!(["/absent/string.h", "@/.cargo/c.rs", "/etc/passwd"].map(name), [None, None, None]);
    }
}
