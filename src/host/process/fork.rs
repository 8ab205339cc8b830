//! Does work in a process of its own, at a fraction of the cost of starting bootproof again.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

use nix::unistd::{ForkResult, Pid};

use super::signals::Signals;
use crate::support::error::{Context, Result};
use crate::support::output::note;

/// A thread that has been joined may take the kernel a moment longer to remove.
pub(in crate::host) fn require_one_thread() -> io::Result<()> {
    for _ in 0..2000 {
        if std::fs::read_dir("/proc/self/task")?.count() == 1 {
            return Ok(());
        }
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    Err(io::Error::other("a second thread is running"))
}

/// Returns in both processes. Every fork that goes on to run our code comes from here.
pub(in crate::host) fn split() -> io::Result<ForkResult> {
    require_one_thread()?;
    // SAFETY: there is no other thread, so the fork finds no lock taken.
    Ok(unsafe { nix::unistd::fork() }?)
}

/// The fork exits with 0 if `work` succeeds. It must supervise nothing itself.
pub(crate) fn fork(work: impl FnOnce() -> Result<()>) -> Result<Pid> {
    match split().context(|| "cannot fork".into())? {
        ForkResult::Child => {
            Signals::uninstall();
            // Neither an error nor a panic may return into the parent's code.
            let ended = catch_unwind(AssertUnwindSafe(|| work().map_err(|error| note!("{error}"))));
            std::process::exit(i32::from(!matches!(ended, Ok(Ok(())))))
        }
        ForkResult::Parent { child } => Ok(child),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_forked_beside_a_second_thread() {
        let refusal = std::thread::spawn(|| fork(|| Ok(()))).join().unwrap().unwrap_err();
        assert_eq!(refusal.message(), "cannot fork: a second thread is running");
    }
}
