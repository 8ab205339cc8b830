//! Waits for children. nix's own `waitpid` loses the status of one that a real-time signal has ended.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use nix::errno::Errno;
use nix::libc;
use nix::sys::wait::WaitPidFlag;
use nix::unistd::Pid;

pub(super) const ANY_CHILD: Pid = Pid::from_raw(-1);

/// `None` if it is still running, and `flags` say not to wait.
pub(crate) fn reap(child: Pid, flags: WaitPidFlag) -> io::Result<Option<ExitStatus>> {
    let mut status = 0;
    // SAFETY: the call writes one `int`.
    let reaped = Errno::result(unsafe { libc::waitpid(child.as_raw(), &raw mut status, flags.bits()) })?;
    Ok((reaped != 0).then(|| ExitStatus::from_raw(status)))
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn an_end_by_a_real_time_signal_is_reported() {
        let child = Command::new("sh").args(["-c", "kill -40 $$"]).spawn().map(|child| child.id()).unwrap();
        let status = reap(Pid::from_raw(child.cast_signed()), WaitPidFlag::empty()).unwrap();
        assert_eq!(status.unwrap().signal(), Some(40));
    }
}
