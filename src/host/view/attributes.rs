//! Extended attributes: those in which an overlay notes what has become of a folder, and a file's own.

use std::path::Path;

/// A symbolic link is not followed.
pub(super) fn has(path: &Path, name: &str) -> bool {
    xattr::get(path, name).is_ok_and(|value| value.is_some())
}

/// Says whether the file has taken it.
pub(super) fn set(path: &Path, name: &str) -> bool {
    xattr::set(path, name, b"1").is_ok()
}

/// All but the overlay's own. One that this user or the file system cannot set is left out, as by `cp -a`.
pub(super) fn copy(original: &Path, copy: &Path) {
    let names = xattr::list(original).into_iter().flatten();
    for name in names.filter(|name| !name.to_string_lossy().contains(".overlay.")) {
        if let Ok(Some(value)) = xattr::get(original, &name) {
            let _ = xattr::set(copy, &name, &value);
        }
    }
}
