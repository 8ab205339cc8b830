//! Expansion and shell parsing recurse. Their depth limits are sized for this stack.

use super::error::{Context, Result};

pub(crate) const STACK_BYTES: usize = 64 << 20;

/// The thread that does the work has ended when this returns.
pub(crate) fn on_a_large_stack<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    std::thread::scope(|scope| {
        let worker = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        let ended = worker.context(|| "cannot start a thread".into())?.join();
        ended.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
