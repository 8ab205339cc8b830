//! One request to the kernel about a followed process.

use std::ffi::c_long;
use std::io;

pub(crate) type ProcessId = libc::pid_t;

pub(super) fn request(
    request: c_long,
    process: ProcessId,
    address: usize,
    data: usize,
) -> io::Result<c_long> {
    // SAFETY: callers pass a pointer only with a request that fills it, and then it points to enough room.
    match unsafe { libc::ptrace(request as _, process, address, data) } {
        -1 => Err(io::Error::last_os_error()),
        answer => Ok(answer),
    }
}
