//! Does work in a process of its own, at a fraction of the cost of starting bootproof again.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

use rustix::process::Pid;

use super::signals::Signals;
use crate::support::error::{Context, Result};
use crate::support::output::note;

/// A thread that has been joined may take the kernel a moment longer to remove.
fn require_one_thread() -> io::Result<()> {
    for _ in 0..2000 {
        if std::fs::read_dir("/proc/self/task")?.count() == 1 {
            return Ok(());
        }
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    Err(io::Error::other("a second thread is running"))
}

/// The fork exits with 0 if `work` succeeds. It must supervise nothing itself.
pub(crate) fn fork(work: impl FnOnce() -> Result<()>) -> Result<Pid> {
    require_one_thread().context(|| "cannot fork".into())?;
    // SAFETY: there is no other thread, so the fork finds no lock taken.
    match unsafe { libc::fork() } {
        0 => {
            Signals::uninstall();
            // Neither an error nor a panic may return into the parent's code.
            let ended = catch_unwind(AssertUnwindSafe(|| work().map_err(|error| note!("{error}"))));
            std::process::exit(i32::from(!matches!(ended, Ok(Ok(())))))
        }
        child => {
            Pid::from_raw(child.max(0)).ok_or_else(io::Error::last_os_error).context(|| "cannot fork".into())
        }
    }
}
