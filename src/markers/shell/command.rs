//! A command that a set runs, and how a shell is asked for its status.

use bstr::ByteSlice;

/// It is typed as a line of its own, so that the command reaches the shell exactly as it was written.
pub(crate) const STATUS_QUERY: &str = "echo \"[?=$?]\"";

#[derive(Clone, Debug)]
pub(crate) struct ShellCommand {
    pub(crate) text: String,
    pub(crate) prompt: String,
    /// Those that pass. `None` for a shell that does not know `$?`.
    pub(crate) statuses: Option<Vec<u8>>,
    /// How many power cuts come before it.
    pub(crate) boot: usize,
    /// What a `send` or a `type` enters at the prompt that ends it.
    pub(crate) next_typing: Option<String>,
}

/// How a shell answers [`STATUS_QUERY`].
pub(crate) fn status_answer(status: u8) -> String {
    format!("[?={status}]")
}

/// The status that this line gives, if it is such an answer.
pub(super) fn status_in(line: &[u8]) -> Option<u8> {
    let (_, digits) = line.trim_end().strip_suffix(b"]")?.rsplit_once_str("[?=")?;
    digits.to_str().ok()?.parse().ok()
}
