//! The requests about a followed process that nix lacks, on some C library or for real-time signals.

use std::ffi::c_int;

use nix::libc;

pub(crate) type ProcessId = libc::pid_t;

/// The words of `struct ptrace_syscall_info`.
pub(super) fn syscall_info(process: ProcessId) -> Option<[u64; 11]> {
    const GET_SYSCALL_INFO: u16 = 0x420e;
    let mut info = [0; 11];
    // SAFETY: the kernel writes no more than the size that it is given.
    let answer =
        unsafe { libc::ptrace(GET_SYSCALL_INFO.into(), process, size_of_val(&info), info.as_mut_ptr()) };
    (answer != -1).then_some(info)
}

/// Lets it go on with this signal, or with none for 0. With `stays_stopped` it only goes on to wait for SIGCONT.
pub(super) fn release(process: ProcessId, signal: c_int, stays_stopped: bool) {
    let request = if stays_stopped { libc::PTRACE_LISTEN } else { libc::PTRACE_CONT };
    // SAFETY: neither request reads or writes memory.
    unsafe { libc::ptrace(request, process, 0_usize, signal as usize) };
}
