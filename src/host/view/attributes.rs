//! Extended attributes, in which an overlay notes what has become of a folder.

use std::ffi::CString;
use std::path::Path;
use std::ptr;

use nix::{NixPath, libc};

/// A symbolic link is not followed.
pub(super) fn has(path: &Path, name: &str) -> bool {
    let Ok(name) = CString::new(name) else { return false };
    // SAFETY: both strings end in a NUL, and with a size of zero nothing is written.
    let size = path
        .with_nix_path(|path| unsafe { libc::lgetxattr(path.as_ptr(), name.as_ptr(), ptr::null_mut(), 0) });
    size.is_ok_and(|size| size >= 0)
}

/// Says whether the file has taken it.
pub(super) fn set(path: &Path, name: &str) -> bool {
    let Ok(name) = CString::new(name) else { return false };
    // SAFETY: both strings end in a NUL, and the value has the length that is given.
    let status = path.with_nix_path(|path| unsafe {
        libc::setxattr(path.as_ptr(), name.as_ptr(), b"1".as_ptr().cast(), 1, 0)
    });
    status == Ok(0)
}
