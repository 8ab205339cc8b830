//! How large and how deep an expansion may grow.

use crate::support::error::Error;

/// One expansion may hold at most this many bytes. A reference or a call counts as [`PIECE_BYTES`].
pub(crate) const MAX_EXPANSION_BYTES: usize = 16 << 20;
pub(crate) const PIECE_BYTES: usize = 64;
/// `$(` may nest this deep in one text.
pub(crate) const MAX_NESTING: usize = 500;

pub(crate) fn too_large() -> Error {
    Error::new(format!("an expansion is past the limit of {} MiB", MAX_EXPANSION_BYTES >> 20))
        .remedy("look for a variable that holds several copies of another, level upon level")
}
